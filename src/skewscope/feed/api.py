"""Audit a feed: a real one, a public one or a simulated one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from skewscope.options import SEED, Columns, DateOrder, Executor, TableLike, Tables
from skewscope.report import Report, command

if TYPE_CHECKING:
    from skewscope.feed._simulate import Simulation

TOP = (1, 3, 5, 10)
INPUTS = ("posts", "sources", "viewers", "lookup")  # the loader hashes the impressions, which may be a study
READING = {
    "impressions": "What the viewers saw: tables, captures, a folder of them, or a study.",
    "posts": "All that the sources published. Without it, the pool is every post that any viewer saw.",
    "sources": "The followed sources, with their labels and aliases.",
    "viewers": "The viewers, with their labels.",
    "top": "The depths K. Repeatable.",
    "column": "NAME=COLUMN, for a column that is called something else. Repeatable.",
    "lookup": "A table from link to source, for impressions that have only links.",
    "viewer": "The viewer of files that name none. By default, each file's name.",
    "feed": "Only this feed, when the viewers have several.",
    "date_order": "Settles dates such as 01/02/2024.",
    "timezone": "The zone of times that state none, and in which days are counted. By default, UTC.",
    "seed": "The same seed gives the same result.",
}


@command("feed audit", inputs=INPUTS, shared=READING)
def audit(
    impressions: Tables,
    *,
    posts: Tables | None = None,
    sources: TableLike | None = None,
    viewers: TableLike | None = None,
    top: Sequence[int] = TOP,
    method: Literal["replay", "paper", "none"] = "replay",
    column: Columns = (),
    lookup: Tables | None = None,
    viewer: str | None = None,
    feed: str | None = None,
    date_order: DateOrder | None = None,
    timezone: str | None = None,
    seed: int = SEED,
    executor: Executor | None = None,
) -> Report:
    """Measure which sources a feed boosts or buries.

    Args:
        method: The baseline: a replayed newest-first feed, the paper's share of all posts, or none.
        executor: Measures batches of viewers on other processes or machines.
    """
    from skewscope.feed._audit.auditing import audit_feed
    from skewscope.feed._depths import depths
    from skewscope.feed._load.loading import load_feed

    return audit_feed(depths(top), load_feed(impressions, locals()), method, seed, executor)


@command("feed sample", shared=READING)
def sample(feed: str = "discover", *, top: Sequence[int] = (10, 100), server: str | None = None) -> Report:
    """Take one snapshot of a public feed, with no account, and report who fills it.

    Args:
        feed: `discover` or the link of any other Bluesky feed, or `trends` for Mastodon's.
        server: Another server than public.api.bsky.app or mastodon.social.
    """
    from skewscope.collect.public import sample_public
    from skewscope.feed._depths import depths

    impressions, warnings = sample_public(feed, depth=depths(top)[-1], server=server)
    report = audit(impressions, top=top, method="none")
    report.warnings += [
        *warnings,
        "One snapshot shows one moment. For shares with intervals, run a study for some days.",
    ]
    report.provenance = {}
    return report


@command("demo")
def demo(*, seed: int = SEED) -> Report:
    """Audit a simulated feed, and show the planted truth beside the findings.

    Args:
        seed: Seeds the simulation.
    """
    from skewscope.feed._audit.demonstration import BOOST, with_truth

    study = simulate(boost=BOOST, hidden=0.1, gaps=0.03, sponsored=0.05, days=28, seed=seed)
    report = audit(
        study.impressions, posts=study.posts, sources=study.sources, viewers=study.viewers, seed=seed
    )
    return with_truth(report, study.truth)


def simulate(
    *,
    viewers: int = 6,
    sources: int = 12,
    days: int = 14,
    snapshots_per_day: int = 13,
    depth: int = 20,
    posts_per_day: float = 300,
    boost: Mapping[str, float] | None = None,
    treated: int | None = None,
    from_day: int = 0,
    video: float = 1,
    engagement: float = 0,
    leaning: float = 1,
    taste: float = 0,
    hidden: float = 0,
    gaps: float = 0,
    sponsored: float = 0,
    clock: Mapping[str, float] | None = None,
    seed: int = SEED,
) -> Simulation:
    """Simulate a study of a platform whose sources have daily rhythms and busy days.

    The platform sorts recent posts by their age divided by a factor, so a post with a factor of 3 ranks
    as if it were a third as old. With every factor at 1, the feed is newest first.

    Args:
        viewers: How many accounts, named `v01` and so on.
        sources: How many sources, from the busiest, `source 01`, to the quietest.
        days: How long the study runs.
        snapshots_per_day: Spread from 7:05 to 19:05.
        depth: Positions in a snapshot.
        posts_per_day: Of all sources together.
        boost: The factor of each named source: above 1 boosts it, below 1 demotes it, and 0 hides it.
        treated: Only the first so many viewers get `boost`. They are labelled `treated`, and the rest `control`.
        from_day: The day, counted from 0, on which `boost` begins.
        video: The factor of videos.
        engagement: The logarithm of the factor of a post whose likes are one standard deviation above the rest.
        leaning: The factor of sources that have the viewer's label.
        taste: The standard deviation of the logarithm of each viewer's own factor for each source.
        hidden: The chance that a post is never shown to a viewer.
        gaps: The chance that a position is not recorded.
        sponsored: The chance that a position holds an ad.
        clock: The hours by which a named viewer's clock is ahead; negative for behind.
        seed: The same seed gives the same study.

    Returns:
        The frames `impressions`, `posts`, `sources` and `viewers`, and the planted `truth`.
    """
    arguments = dict(locals())
    from skewscope.feed._simulate import Platform

    return Platform(**arguments).run()
