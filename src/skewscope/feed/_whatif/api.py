"""What would another rule, depth or mix of sources have shown?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Unpack

from skewscope.feed._options import TOP, FeedOptions, feed_command
from skewscope.options import SEED, Factors, Names, Tables
from skewscope.report import Report


@feed_command("feed whatif")
def whatif(
    impressions: Tables,
    *,
    new_top: int | None = None,
    rate: Factors = (),
    drop: Names = (),
    unfiltered: bool = False,
    rule: Names = ("fifo", "ttl", "equal", "alpha-fair"),
    alpha: float = 2.0,
    reposts: Literal["author", "sharer"] = "sharer",
    top: Sequence[int] = TOP,
    seed: int = SEED,
    **options: Unpack[FeedOptions],
) -> Report:
    """Predict occupancy and visibility under another rule, depth or mix of sources.

    Args:
        new_top: Predict for a feed of this many posts, from the rates measured at each K.
        rate: SOURCE=FACTOR: the source posts this many times as much. Repeatable.
        drop: This source is no longer followed. Repeatable.
        unfiltered: Each source arrives in proportion to all that it published.
        rule: The rules to apply. Repeatable.
        alpha: Of the α-fair rule: 1 is FIFO, and more comes nearer to equal shares.
        reposts: Whose a repost is: its author's, or that of the account that shared it.
    """
    from skewscope.feed._depths import depths
    from skewscope.feed._load import load_feed
    from skewscope.feed._whatif.prediction import Scenario, predict
    from skewscope.feed._whatif.report import build_report

    feed, scenario = load_feed(impressions, **options), Scenario(new_top, rate, drop, unfiltered)
    table, fit, factors = predict(depths(top), feed, scenario, rule, alpha, reposts)
    return feed.completed(build_report(table, fit, factors, unfiltered, feed.posts.listed, alpha, reposts))
