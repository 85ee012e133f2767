"""Did these accounts get different feeds?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Unpack

from skewscope.feed._options import TOP, FeedOptions, feed_command
from skewscope.options import SEED, Tables
from skewscope.report import Report


@feed_command("feed compare")
def compare(
    impressions: Tables,
    *,
    groups: tuple[str, str] | None = None,
    by: str = "source",
    split: str | None = None,
    reposts: Literal["author", "sharer"] = "author",
    top: Sequence[int] = TOP,
    seed: int = SEED,
    **options: Unpack[FeedOptions],
) -> Report:
    """Test whether two groups of viewers, or two periods, got different feeds.

    Args:
        groups: A and B: labels of viewers, or their names. One label twice checks a group against itself.
        by: Compare the shares of each source, label, or value of any other column.
        split: A date or time. Alone, it compares before with after; with groups, how each group changed.
        reposts: Whose a repost is: its author's, or that of the account that shared it.
    """
    from skewscope.feed._compare.comparison import compare_feeds
    from skewscope.feed._depths import depths
    from skewscope.feed._load import load_feed

    feed = load_feed(impressions, columns=[] if by.lower() == "source" else [by], **options)
    return compare_feeds(depths(top), feed, groups, by.lower(), split, reposts, seed)
