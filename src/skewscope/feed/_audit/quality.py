"""What could make one viewer's result wrong, counted."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skewscope.feed._load.catalogue import Catalogue
from skewscope.feed._load.roster import UNKNOWN
from skewscope.feed._load.timeline import UNDATED, Timeline
from skewscope.feed._replay.pool import MINUTE
from skewscope.feed._replay.replay import Lineup
from skewscope.stats.arrays import Bools
from skewscope.text import listing

CLOCK_NOISE = 2 * MINUTE

# What each check counts, and what the audit does about it.
CHECKS = {
    "before_publication": (
        "impression",
        "timed before the post was published",
        "A wrong clock or time zone does that.",
    ),
    "clock_corrected": (
        "snapshot",
        "whose time does not fit the posts in them",
        "A wrong clock or time zone does that, as does a platform that holds all posts back. The replay "
        "uses the times that the posts imply.",
    ),
    "misdated_snapshots": (
        "snapshot",
        "with a post from the future that no clock error explains",
        "They are left out of the bias.",
    ),
    "uncovered_snapshots": (
        "snapshot",
        "at times that the pool of posts does not cover",
        "They are left out of the bias.",
    ),
    "outside_pool": (
        "impression",
        "of a post that is not in the pool, or has no id or time",
        "Such posts are taken out of both sides of the comparison.",
    ),
    "unknown_sources": (
        "impression",
        "from a source that is unknown or not followed",
        "They count in exposure, but not in any bias.",
    ),
    "own_sources": (
        "source",
        "that others saw and this viewer never did",
        "They are taken not to be followed. Say what is followed with --sources.",
    ),
    "missing_positions": (
        "position",
        "with no recorded post",
        "They are left out of both sides of the comparison.",
    ),
    "short_snapshots": (
        "snapshot",
        "shorter than usual and than the deepest K",
        "They lower occupancy, but not shares.",
    ),
    "missed_snapshots": ("snapshot", "missed or failed", "They are not counted as empty feeds."),
    "duplicates": ("row", "repeating another", "Each was counted once."),
    "clashing_positions": (
        "row",
        "in a position that another post has",
        "The post that was seen first was kept.",
    ),
    "repeated_posts": (
        "impression",
        "of a post that is further up in the same snapshot",
        "They count in exposure, but not in any bias.",
    ),
}


@dataclass(frozen=True, slots=True)
class Fault:
    check: str
    count: int
    out_of: int
    detail: str | None = None


def faults(
    line: Timeline, lineup: Lineup | None, follows: Bools | None, catalogue: Catalogue, deepest: int
) -> list[Fault]:
    """`lineup` is None where there is no replay, and `follows` where there is no baseline at all."""
    found = [
        *_of_recording(line, deepest),
        *_of_sources(line, follows, catalogue),
        *_of_times(line, lineup, catalogue),
    ]
    return sorted(
        (fault for fault in found if fault.count), key=lambda fault: list(CHECKS).index(fault.check)
    )


def _of_recording(line: Timeline, deepest: int) -> Iterator[Fault]:
    rows, snapshots = len(line.row), len(line.started)
    length = np.diff(line.first, append=rows)
    last = line.position[line.first + length - 1]
    gapped, topless = np.count_nonzero(last > length), np.count_nonzero(line.position[line.first] > 1)
    detail = f"in {gapped} of {snapshots} snapshots; {topless} lack position 1"
    yield Fault("missing_positions", int((last - length).sum()), int(last.sum()), detail)
    usual = min(deepest, int(np.median(length)))
    yield Fault("short_snapshots", int((length < usual).sum()), snapshots, f"under {usual} posts")
    missed, detail = line.viewer.failed, "as the study recorded"
    if not missed:
        # The first and last days may be short by design.
        inner = np.bincount(line.date - line.date[0])[1:-1]
        daily = int(np.median(inner)) if len(inner) else 0
        missed, detail = int(np.maximum(daily - inner, 0).sum()), f"on days with under the usual {daily}"
    yield Fault("missed_snapshots", missed, snapshots + missed, detail)
    yield Fault("duplicates", line.duplicates, line.viewer.rows)
    yield Fault("clashing_positions", line.clashes, line.viewer.rows)


def _of_sources(line: Timeline, follows: Bools | None, catalogue: Catalogue) -> Iterator[Fault]:
    sources = catalogue.sources
    if follows is None:
        unknown = line.source == sources.code_of.get(UNKNOWN, -1)
    else:
        unknown = ~follows[line.credited] & ~line.sponsored
        if catalogue.assumed:
            yield Fault("own_sources", int((sources.followed & ~follows).sum()), int(sources.followed.sum()))
    if unknown.any():
        counts = np.bincount(line.credited[unknown])
        names = sources.names.gather(np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)])
        yield Fault("unknown_sources", int(counts.sum()), len(line.row), listing(names, 3))


def _of_times(line: Timeline, lineup: Lineup | None, catalogue: Catalogue) -> Iterator[Fault]:
    rows, snapshots, published = len(line.row), len(line.started), line.published
    if catalogue.listed and len(catalogue.pool.time):
        published = np.where(
            (published == UNDATED) & (line.place >= 0), catalogue.pool.time[line.place], published
        )
    if (early := published > line.seen).any():
        most = (published[early] - line.seen[early]).max() / MINUTE
        yield Fault("before_publication", int(early.sum()), rows, f"by up to {most:,.0f} min")
    if lineup is None:
        yield Fault("repeated_posts", int(line.repeats(line.post).sum()), rows)
        return
    correction = lineup.clock.correction
    if (off := np.abs(correction) > CLOCK_NOISE).any():
        error = np.median(correction[off]) / MINUTE
        yield Fault(
            "clock_corrected",
            int(off.sum()),
            snapshots,
            f"about {abs(error):,.0f} min {'behind' if error > 0 else 'ahead'}",
        )
    yield Fault("misdated_snapshots", int((~lineup.clock.trusted).sum()), snapshots)
    yield Fault("uncovered_snapshots", int((lineup.clock.trusted & ~lineup.usable).sum()), snapshots)
    yield Fault("outside_pool", int(lineup.outside.sum()), rows)
    yield Fault("repeated_posts", int(lineup.repeated.sum()), rows)
