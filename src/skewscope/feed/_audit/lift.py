"""Lift: the exposure of a group's posts over that of equally placed posts of the typical group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import polars as pl

from skewscope.feed._audit.groupings import Groupings
from skewscope.feed._audit.placement import choices_of, expected_exposure, position_weights
from skewscope.feed._load import Grouping
from skewscope.feed._replay.pool import MINUTE, Pool
from skewscope.feed._replay.replay import Lineup
from skewscope.stats.arrays import Bools, Floats, Ints, Numbers, divide
from skewscope.stats.intervals import ALPHA
from skewscope.stats.lift import LEAST_LIFT, Lifts, Sample, lifts, typical

# Sources crowd the others noticeably when each is this far from its due, as a factor and in standard errors,
# and together they take or leave this much of all exposure.
FAR, CLEARLY_OUTLYING, CROWDING = 1.3, 4, 0.03
FURTHEST, STEPS = 20, 2  # a source that is never shown counts as this far; more steps change little
LEAST_LEFT = 0.2  # of the slots, for the others to be judged among themselves; with less they are all buried
ABSORBED = 0.25  # of its exposure in a newest-first feed; a model that expects less has learnt the bias
FAINT = 2.0**-6  # of the mean expected exposure; all posts below it are alike
# Bands of the wait for each doubling, by the posts of the study, so that a stratum holds enough of them.
POSTS, FINENESS = (300, 10_000), (0.25, 1, 2)

Columns = dict[str, Numbers]


@dataclass(frozen=True, slots=True)
class Exposures:
    """Of the posts that were shown or could have been, for one viewer or added up over several."""

    rows: Ints  # in the pool of all viewers
    observed: Floats
    expected: Floats
    blind: Floats  # the expectation with no source taken out, which says how a post was placed
    wait: Floats  # log₂ of the minutes until the first snapshot that could have held it


def expose(lineup: Lineup, snapshot: Ints, depth: int, groupings: Groupings) -> tuple[Exposures, bool] | None:
    """One viewer's exposures, and whether its feed is newest first. `snapshot` is that of each of `lineup.row`."""
    pool, top = lineup.pool, lineup.rank <= depth
    if not top.any():
        return None
    snapshot, rank, post = snapshot[top], lineup.rank[top], lineup.post[top]
    weight, source = position_weights(rank), groupings.sources.codes[pool.rows]

    def fit(pool: Pool, *slots: Numbers) -> tuple[Floats, Floats, bool]:
        parts, size = choices_of(pool, lineup.moment, *slots), len(pool.time)
        observed = reduce(add, (part.observed(size) for part in parts))
        if sum(len(part.chosen) for part in parts) == len(slots[0]) and all(
            part.in_order() for part in parts
        ):
            return observed, observed, True
        factors = [grouping.codes[pool.rows] for grouping in groupings.adjust]
        expected = reduce(add, (expected_exposure(part, size, factors) for part in parts))
        # Where sources take strict turns, the model learns to skip the places of one that is hidden.
        if not (shown := np.bincount(pool.source, observed) > 0)[np.bincount(pool.source) > 0].all():
            due = reduce(add, (part.newest_first(size) for part in parts))
            learnt = ~shown & (np.bincount(pool.source, expected) < ABSORBED * np.bincount(pool.source, due))
            expected = np.where(learnt[pool.source], due, expected)
        return observed, expected, False

    observed, expected, in_order = fit(pool, snapshot, rank, post, weight)
    blind, size = expected.copy(), len(groupings.sources.names)
    # Step down: the sources that stand out most keep what they could expect, and the others are judged without them.
    others = np.ones(size, bool)
    for _ in range(0 if in_order else STEPS):
        seen, due = (
            np.where(others, np.bincount(source, values, size), 0.0) for values in (observed, expected)
        )
        if not _crowds(seen, due, far := _distance(seen, due) > np.log(FAR)):
            break
        posts = np.flatnonzero(others[source] & (expected > 0))
        sample = Sample(observed[posts], expected[posts], _bands(expected[posts], 1), np.zeros_like(posts))
        far &= ~typical(sample, source[posts], size, CLEARLY_OUTLYING)
        # Those that only gave or took their room lie nearer to their due.
        distance = _distance(seen, due) * far
        taken = distance > distance.max() / 2
        kept = (others & ~taken)[source[post]]
        if not _crowds(seen, due, far) or kept.mean() < LEAST_LEFT:
            break
        others &= ~taken
        expected[taken[source]] *= divide(seen @ others, due @ others, 1)
        above, left = np.cumsum(~kept), np.flatnonzero(others[source])
        closed = rank - above + (above - ~kept)[np.searchsorted(snapshot, snapshot)]
        slots = snapshot[kept], closed[kept], np.searchsorted(left, post[kept]), weight[kept]
        observed[left], expected[left], _ = fit(pool.only(left), *slots)
    if not len(posts := np.flatnonzero((blind > 0) | (expected > 0))):
        return None
    wait = waits(pool.time[posts], np.sort(lineup.moment))
    return Exposures(pool.rows[posts], observed[posts], expected[posts], blind[posts], wait), in_order


def waits(time: Ints, moments: Ints) -> Floats:
    """Both are sorted."""
    due = np.diff(np.searchsorted(time, moments[:-1], side="right"), prepend=0, append=len(time))
    return np.log2(np.maximum((np.repeat(moments, due) - time) / MINUTE, 1))


def _distance(seen: Floats, due: Floats) -> Floats:
    return np.abs(np.log(divide(seen, due, 1).clip(1 / FURTHEST, FURTHEST)))


def _crowds(seen: Floats, due: Floats, sources: Bools) -> bool:
    """Whether they take or leave so much room that the rest would seem buried or boosted.

    Gains and losses at unrelated hours partly cancel, so they add up as squares.
    """
    return bool(np.linalg.norm((seen - due)[sources]) > CROWDING * seen.sum())


def _bands(expected: Floats, fine: float) -> Ints:
    return (2 * fine * np.log2(np.maximum(expected / (FAINT * expected.mean()), 1), dtype=np.float32)).astype(
        np.intp
    )


def sample_of(exposures: Exposures, adjust: Sequence[Grouping], day: Ints) -> Sample:
    """Posts are alike when they expect a like exposure, waited as long for it, and agree in all that is held equal."""
    expected, fine = exposures.expected, FINENESS[np.searchsorted(POSTS, len(exposures.rows))]
    stratum = _bands(exposures.blind, fine)
    for codes in (
        (fine * exposures.wait).astype(np.intp),
        *(one.codes[exposures.rows] for one in adjust),
    ):
        stratum = stratum * (codes.max() + 1) + codes
    return Sample(exposures.observed, expected, _numbered(stratum)[1], _numbered(day - day.min())[1])


def _numbered(codes: Ints) -> tuple[Ints, Ints]:
    """The codes that occur, and each one's place among them."""
    occurs = np.bincount(codes) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[codes]


def measure_lifts(exposures: Exposures, groupings: Groupings, day: Ints) -> Columns:
    """A row for each group that has posts here. `item` is its row in `groupings.items`."""
    sample, rows = sample_of(exposures, groupings.adjust, day), exposures.rows
    codes, source = _numbered(groupings.sources.codes[rows])
    reference = typical(sample, source, len(codes))[source]
    parts = [_columns(sample, source, lifts(sample, source, len(codes), reference), codes)]
    if size := len(groupings.labels.names):
        label = groupings.labels.codes[rows]
        reference = reference & _typical_among(sample, label, size, reference)
        parts.append(_of_labels(sample, label, size, reference, codes[source], groupings.starts[1]))
    for (grouping, known), start in zip(groupings.columns, groupings.starts[2:], strict=False):
        group, size = grouping.codes[rows], len(grouping.names)
        reference = known[rows] & _typical_among(sample, group, size, known[rows])
        parts.append(_columns(sample, group, lifts(sample, group, size, reference), start + np.arange(size)))
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return {name: values[columns["posts"] > 0] for name, values in columns.items()}


def _typical_among(sample: Sample, group: Ints, size: int, among: Bools) -> Bools:
    """For each post, whether its group is typical. Posts with no group are a group of their own here."""
    return np.append(typical(sample, np.where(among, group, size + 1), size + 1), False)[group]


def _of_labels(sample: Sample, label: Ints, size: int, reference: Bools, source: Ints, start: int) -> Columns:
    """A label's lift counts only if it holds without the source that adds most to it."""
    whole = lifts(sample, label, size, reference)
    columns = _columns(sample, label, whole, start + np.arange(size))
    strongest, direction = np.full(size + 1, -1), np.sign(whole.interval.estimate - 1)
    for at in np.flatnonzero(whole.p <= ALPHA):
        sources, score = source[label == at], sample.score[label == at] * direction[at]
        strongest[at] = sources[np.bincount(sources, score)[sources].argmax()]
    if (strongest >= 0).any():
        out = source == strongest[label]
        rest = lifts(sample, np.where(out, size, label), size, reference & ~out)
        lift = rest.interval.estimate
        holds = np.where(direction > 0, lift > LEAST_LIFT, lift < 1 / LEAST_LIFT)
        columns["p_rest"] = np.where(
            strongest[:size] < 0, whole.p, np.where(holds, np.fmax(whole.p, rest.p), 1)
        )
        columns["p_days"] = np.fmax(whole.p_days, rest.p_days)
        columns["strongest"] = strongest[:size]
    return columns


def _columns(sample: Sample, group: Ints, found: Lifts, items: Ints) -> Columns:
    size, unshown = len(items), sample.expected * (sample.observed == 0)
    missed, due = (np.bincount(group, values, size + 1)[:size] for values in (unshown, sample.expected))
    return {
        "item": items,
        "posts": found.posts,
        "observed": found.observed,
        "expected": found.expected,
        "lift": found.interval.estimate,
        "low": found.interval.low,
        "high": found.interval.high,
        "p": found.p,
        "p_rest": found.p,
        "p_days": found.p_days,
        "days": found.days,
        "days_held": found.days_held,
        "strongest": np.full(size, -1),
        # How much more of its due than of the others' lay with posts that were never shown.
        "unshown": divide(missed, due, 0) - divide(unshown.sum() - missed, sample.expected.sum() - due, 0),
    }


class Totals:
    """Exposures added up over viewers, on a grid on which sums are the same in any order."""

    GRID = 2.0**-20

    def __init__(self, posts: int) -> None:
        self.sums = np.zeros((4, posts))

    def add(self, one: Exposures) -> None:
        for total, values in zip(
            self.sums, (one.observed, one.expected, one.blind, one.blind * one.wait), strict=True
        ):
            total[one.rows] += np.rint(values / self.GRID) * self.GRID

    def exposures(self, kept: Bools) -> Exposures:
        rows = np.flatnonzero((self.sums[1] + self.sums[2] > 0) & kept)
        observed, expected, blind, wait = self.sums[:, rows]
        return Exposures(rows, observed, expected, blind, divide(wait, blind, 0))


def publication_days(time: Ints, timezone: str) -> Ints:
    local = pl.Series(time).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(timezone)
    return local.dt.date().to_physical().to_numpy().astype(np.int64)
