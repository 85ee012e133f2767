"""The public function of `feed plan`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

from skewscope.feed._options import PilotOptions, feed_command
from skewscope.options import SEED, Executor, Tables
from skewscope.report import Report


@feed_command("feed plan")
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
    appeal: float = 1,
    of: str | None = None,
    spread: float | None = None,
    correlation: float | None = None,
    seed: int = SEED,
    executor: Executor | None = None,
    **options: Unpack[PilotOptions],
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
        appeal: How much posts differ, as in `feed.simulate`, with half as much again for each viewer.
        of: Size `feed measure` and `feed compare` for this outcome, such as topic=health, from the pilot.
        spread: Or size them with no pilot: the standard deviation of the accounts' figures, such as 0.05.
        correlation: Of the two figures of a pair. By default 0.5.
        executor: Simulates on other processes or machines.
    """
    from dataclasses import replace

    from skewscope.feed._depths import one_depth
    from skewscope.feed._load import load_feed
    from skewscope.feed._plan.report import Designs, plan_study
    from skewscope.feed._plan.setting import default_setting, pilot_setting

    if of or spread is not None:
        from skewscope.feed._measure.sizing import plan_designs

        return plan_designs(pilot, of, effect, power, spread, correlation, [one_depth(top)], options)
    designs = Designs.of(viewers, days, snapshots_per_day, one_depth(top))
    loaded = None if pilot is None else load_feed(pilot, executor=executor, **options)
    setting = pilot_setting(loaded, designs.k) if loaded else default_setting(source_count, posts_per_day)
    stated: dict[str, Any] = {
        name: value for name, value in (("hidden", hidden), ("taste", taste)) if value is not None
    }
    report = plan_study(
        replace(setting, appeal=appeal, **stated), designs, source, effect, power, seed, executor
    )
    return loaded.completed(report) if loaded else report
