"""Design an experiment on a feed, and interpret it."""

from __future__ import annotations

from collections.abc import Sequence

from skewscope.feed._options import DESCRIBING as INPUTS
from skewscope.feed._options import HELP as READING
from skewscope.feed._options import TOP
from skewscope.options import SEED, Columns, DateOrder, Factors, Names, TableLike, Tables
from skewscope.report import Report, command


@command("feed compare", inputs=("sources", "viewers", "lookup"), shared=READING)
def compare(
    impressions: Tables,
    *,
    viewers: TableLike | None = None,
    groups: tuple[str, str] | None = None,
    by: str = "source",
    split: str | None = None,
    sources: TableLike | None = None,
    top: Sequence[int] = TOP,
    column: Columns = (),
    lookup: Tables | None = None,
    viewer: str | None = None,
    feed: str | None = None,
    date_order: DateOrder | None = None,
    timezone: str | None = None,
    seed: int = SEED,
) -> Report:
    """Test whether two groups of viewers, or two periods, got different feeds.

    Args:
        groups: A and B: labels of viewers, or their names. One label twice checks a group against itself.
        by: Compare the shares of each source, label, or value of any other column.
        split: A date or time. Alone, it compares before with after; with groups, how each group changed.
    """
    from skewscope.feed._compare.run import compare_feeds
    from skewscope.feed._depths import depths
    from skewscope.feed._load.loading import load_feed

    extra = [] if by.lower() == "source" or (by.lower() == "label" and sources is not None) else [by]
    return compare_feeds(
        depths(top), load_feed(impressions, locals(), extra=extra), groups, by.lower(), split, seed
    )


@command("feed whatif", inputs=INPUTS, shared=READING)
def whatif(
    impressions: Tables,
    *,
    new_top: int | None = None,
    rate: Factors = (),
    drop: Names = (),
    unfiltered: bool = False,
    rule: Names = ("fifo", "ttl", "equal", "alpha-fair"),
    alpha: float = 2.0,
    posts: Tables | None = None,
    sources: TableLike | None = None,
    viewers: TableLike | None = None,
    top: Sequence[int] = TOP,
    column: Columns = (),
    lookup: Tables | None = None,
    viewer: str | None = None,
    feed: str | None = None,
    date_order: DateOrder | None = None,
    timezone: str | None = None,
    seed: int = SEED,
) -> Report:
    """Predict occupancy and visibility under another rule, depth or mix of sources.

    Args:
        new_top: Predict for a feed of this many posts, from the rates measured at each K.
        rate: SOURCE=FACTOR: the source posts this many times as much. Repeatable.
        drop: This source is no longer followed. Repeatable.
        unfiltered: Each source arrives in proportion to all that it published.
        rule: The rules to apply. Repeatable.
        alpha: Of the α-fair rule: 1 is FIFO, and more comes nearer to equal shares.
    """
    from skewscope.feed._depths import depths
    from skewscope.feed._load.loading import load_feed
    from skewscope.feed._whatif.run import Scenario, predict

    return predict(
        depths(top), load_feed(impressions, locals()), Scenario(new_top, rate, drop, unfiltered), rule, alpha
    )


@command("feed explain", inputs=INPUTS, shared=READING)
def explain(
    impressions: Tables,
    *,
    posts: Tables | None = None,
    sources: TableLike | None = None,
    viewers: TableLike | None = None,
    top: Sequence[int] = (10,),
    column: Columns = (),
    lookup: Tables | None = None,
    viewer: str | None = None,
    feed: str | None = None,
    date_order: DateOrder | None = None,
    timezone: str | None = None,
    seed: int = SEED,
) -> Report:
    """Find what, besides age, takes a post to the top of the feed.

    Args:
        top: The one depth K that a post is to reach.
    """
    from skewscope.feed._depths import one_depth
    from skewscope.feed._explain.run import explain_feed
    from skewscope.feed._load.loading import load_feed

    k, keep = one_depth(top), ("type", "likes", "comments", "shares", "counted_at")
    return explain_feed(load_feed(impressions, locals(), keep=keep), k, seed)
