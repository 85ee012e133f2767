"""Audit a feed: a real one, a public one or a simulated one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Unpack

from skewscope.errors import InputError
from skewscope.feed._options import HELP, TOP, FeedOptions, feed_command
from skewscope.options import SEED, Executor, Names, Tables, as_names, check_choice
from skewscope.report import Report, command

MARGIN = 1.25  # the inverse of the four-fifths rule
DEPTH = 20  # few scroll further, and with half of it a burial is found a third less often


@feed_command("feed audit")
def audit(
    impressions: Tables,
    *,
    by: Names = (),
    adjust: Names = (),
    margin: float = MARGIN,
    depth: int = DEPTH,
    top: Sequence[int] = TOP,
    method: Literal["replay", "paper", "none"] = "replay",
    reposts: Literal["author", "sharer"] | None = None,
    seed: int = SEED,
    executor: Executor | None = None,
    **options: Unpack[FeedOptions],
) -> Report:
    """Measure which sources a feed boosts or buries.

    Args:
        by: Also give the lift of each value of this column of the posts, such as their type. Repeatable.
        adjust: Hold this column equal, so that a source is set against posts of the same kind. Repeatable.
        margin: A lift whose whole interval is within this factor of 1 is no material difference.
        depth: The positions that count in lift.
        method: The baseline of the bias tables: a replayed newest-first feed, or the paper's share of all posts.
            `none` gives exposure alone.
        reposts: Whose a repost is. By default its author's in exposure, and its sharer's against a baseline.
        executor: Measures batches of viewers on other processes or machines.
    """
    from skewscope.feed._audit.groupings import Groupings
    from skewscope.feed._audit.measuring import Audit
    from skewscope.feed._audit.report import audit_report
    from skewscope.feed._depths import depths
    from skewscope.feed._load import load_feed

    check_choice("method", method, ("replay", "paper", "none"))
    check_choice("reposts", reposts or "sharer", ("sharer",) if method == "paper" else ("author", "sharer"))
    if not margin > 1 or depth < 1:
        raise InputError("--margin is a factor above 1, such as 1.25, and --depth a position from 1 up.")
    top, by, adjust = depths(top), as_names(by), as_names(adjust)
    feed = load_feed(impressions, columns=[*by, *adjust], executor=executor, **options)
    groupings, zone = Groupings.of(feed, reposts or "sharer", by, adjust), feed.reading.timezone or "UTC"
    settings = Audit(feed.posts, groupings, top, depth, margin, method, reposts, zone, seed)
    return feed.completed(audit_report(feed, settings, settings.run(feed, executor)))


@command("feed sample", shared=HELP)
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
    from skewscope.feed._simulate import simulate

    study = simulate(boost=BOOST, hidden=0.1, gaps=0.03, sponsored=0.05, days=28, seed=seed)
    report = audit(
        study.impressions, posts=study.posts, sources=study.sources, viewers=study.viewers, seed=seed
    )
    return with_truth(report, study.truth)
