"""Design an experiment on a feed, and interpret it."""

from __future__ import annotations

from collections.abc import Sequence

from skewscope.feed.api import INPUTS, READING, TOP
from skewscope.options import SEED, Columns, DateOrder, Executor, Factors, Names, TableLike, Tables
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


@command("feed plan", inputs=("posts", "sources"), shared=READING)
def plan(
    pilot: Tables | None = None,
    *,
    effect: float = 0.1,
    power: float = 0.8,
    viewers: Sequence[int] = (2, 8, 12, 20),
    days: Sequence[int] = (7, 14, 28),
    snapshots_per_day: Sequence[int] = (4, 13),
    top: Sequence[int] = (10,),
    source: str | None = None,
    source_count: int = 12,
    posts_per_day: float = 300,
    hidden: float | None = None,
    taste: float | None = None,
    posts: Tables | None = None,
    sources: TableLike | None = None,
    column: Columns = (),
    feed: str | None = None,
    date_order: DateOrder | None = None,
    timezone: str | None = None,
    seed: int = SEED,
    executor: Executor | None = None,
) -> Report:
    """Find how many viewers, days and snapshots it takes to see an effect.

    Args:
        pilot: Impressions or a study, whose rates, rhythms and spread between viewers are simulated.
        effect: The shift in one source's share that must be found: 0.1 is ten points, and −0.1 a burial.
        power: The chance of finding it that is wanted.
        viewers: Numbers of accounts to try. A comparison splits them into halves. Repeatable.
        days: Lengths of the study to try. Repeatable.
        snapshots_per_day: Numbers of snapshots to try. Repeatable.
        top: The one depth K at which the effect is tested.
        source: The source that is shifted. By default, the one nearest to a tenth of the posts.
        source_count: Without a pilot: how many sources are followed.
        posts_per_day: Without a pilot: how much they publish together.
        hidden: The share of posts that the platform hides at random. By default the pilot's, or 0.3.
        taste: How much viewers differ, as in `feed.simulate`. By default the pilot's, or 0.3.
        executor: Simulates on other processes or machines.
    """
    from dataclasses import replace

    from skewscope.feed._depths import one_depth
    from skewscope.feed._load.loading import load_feed
    from skewscope.feed._plan.run import Designs, plan_study
    from skewscope.feed._plan.setting import default_setting, pilot_setting

    designs = Designs.of(viewers, days, snapshots_per_day, one_depth(top))
    loaded = None if pilot is None else load_feed(pilot, locals() | {"viewers": None})
    setting = pilot_setting(loaded, designs.k) if loaded else default_setting(source_count, posts_per_day)
    stated = {name: value for name, value in (("hidden", hidden), ("taste", taste)) if value is not None}
    report = plan_study(replace(setting, **stated), designs, source, effect, power, seed, executor)  # type: ignore[arg-type]
    return loaded.completed(report) if loaded else report
