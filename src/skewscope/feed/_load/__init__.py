"""The one way in for a feed: `load_feed` gives its viewers, one table of posts, and its impressions."""

from skewscope.feed._load.feed import Feed, load_feed
from skewscope.feed._load.impressions import UNDATED, UNRANKED, Impressions, highest
from skewscope.feed._load.posts import UNKNOWN, Grouping, Posts, Sources
from skewscope.feed._load.viewers import Viewer

__all__ = [
    "UNDATED",
    "UNKNOWN",
    "UNRANKED",
    "Feed",
    "Grouping",
    "Impressions",
    "Posts",
    "Sources",
    "Viewer",
    "highest",
    "load_feed",
]
