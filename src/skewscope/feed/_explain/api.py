"""What drives this ranking?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Unpack

from skewscope.feed._options import FeedOptions, feed_command
from skewscope.options import SEED, Tables
from skewscope.report import Report


@feed_command("feed explain")
def explain(
    impressions: Tables,
    *,
    top: Sequence[int] = (10,),
    reposts: Literal["author", "sharer"] = "sharer",
    seed: int = SEED,
    **options: Unpack[FeedOptions],
) -> Report:
    """Find what, besides age, takes a post to the top of the feed.

    Args:
        top: The one depth K that a post is to reach.
        reposts: Whose a repost is: its author's, or that of the account that shared it.
    """
    from skewscope.feed._depths import one_depth
    from skewscope.feed._explain.candidates import COUNTS, gather_candidates
    from skewscope.feed._explain.learning import find_drivers
    from skewscope.feed._explain.report import build_report
    from skewscope.feed._load import load_feed

    k, feed = one_depth(top), load_feed(impressions, optional=["type", *COUNTS, "counted_at"], **options)
    candidates = gather_candidates(feed, k, reposts, seed)
    return feed.completed(build_report(*find_drivers(candidates, k, seed), candidates, feed, k, reposts))
