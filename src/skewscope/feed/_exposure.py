"""What one viewer's top K held, at the positions that were recorded."""

from dataclasses import dataclass

import numpy as np

from skewscope.feed._depths import bands, count_by_depth
from skewscope.feed._load import Impressions, highest
from skewscope.feed._replay.pool import HOUR
from skewscope.stats.arrays import Floats, Ints, divide, run_starts
from skewscope.stats.blocks import days_in_block
from skewscope.stats.clustered import effective_number, merge_blocks, share_interval
from skewscope.stats.intervals import Interval


@dataclass(frozen=True, slots=True)
class Exposure:
    """Counts by depth, for each of `sources`, which are those that the viewer saw at any depth."""

    sources: Ints
    impressions: Ints
    unique_posts: Ints
    present: Ints  # snapshots with a post of the source
    sponsored: Ints
    share: Interval  # with two more columns: any source that was never seen, and all sponsored posts
    turnover: Floats
    blocks: list[int]  # the days that make one independent unit
    effective_sources: Interval  # the inverse of Simpson's index, with jackknife bounds over those units
    hours_on_show: Floats  # of the mean post, while snapshots were taken


def measure_exposure(line: Impressions, top: tuple[int, ...], credit: Ints) -> Exposure:
    """`credit` is the source that each impression counts for."""
    sources = np.flatnonzero(np.bincount(credit))
    width, days, rows = len(sources), len(line.dates), np.flatnonzero(line.position <= top[-1])
    local = np.zeros(sources[-1] + 1, np.intp)
    local[sources] = np.arange(width)
    source, day, paid = local[credit[rows]], line.day[line.snapshot[rows]], line.sponsored[rows]
    band = bands(line.position[rows], top)
    hits = count_by_depth(band, day * (width + 2) + source, top, days, width + 2)
    slots = hits.sum(2)
    hits[..., -1] = count_by_depth(band[paid], day[paid], top, days)
    sponsored = count_by_depth(band[paid], source[paid], top, width)
    showings = _Showings(line, rows, source, band)
    present, unique_posts = showings.present(top, width), showings.unique(top, width)
    ages, turnover, hours = zip(*map(showings.staying, range(len(top)), top), strict=True)
    blocks = list(map(days_in_block, ages))
    repeats = divide(slots.sum(1), unique_posts.sum(1), 1)[:, None]
    hits = merge_blocks(hits, line.dates, blocks)
    share = share_interval(hits, merge_blocks(slots, line.dates, blocks), least_effect=repeats)
    effective = effective_number(hits[..., :width])
    return Exposure(
        sources,
        hits.sum(1)[:, :width],
        unique_posts,
        present,
        sponsored,
        share,
        np.array(turnover),
        blocks,
        effective,
        np.array(hours),
    )


def count_top(line: Impressions, top: tuple[int, ...], width: int, credited: Ints) -> Ints:
    """Impressions, snapshots present and distinct posts, each by depth and the source that is `credited`."""
    rows = np.flatnonzero(line.position <= top[-1])
    source, band = credited[rows], bands(line.position[rows], top)
    showings = _Showings(line, rows, source, band)
    return np.array(
        [count_by_depth(band, source, top, width), showings.present(top, width), showings.unique(top, width)]
    )


def fifo_model(rates: Floats, k: int | Ints) -> tuple[Floats, Floats]:
    """Occupancy and visibility in a first-in, first-out list of `k` posts (Hargreaves et al., equation 3)."""
    share = divide(rates, rates.sum(-1, keepdims=True), 0)
    return k * share, 1 - (1 - share) ** k


def gini(counts: Ints) -> float:
    """0 when all sources have the same count; near 1 when one has everything."""
    ordered = np.sort(counts)
    return float(
        divide((2 * np.arange(len(ordered)) + 1 - len(ordered)) @ ordered, len(ordered) * ordered.sum())
    )


class _Showings:
    """Each post's appearances, one after another in time. A post counts once in a snapshot, at its highest."""

    def __init__(self, line: Impressions, rows: Ints, source: Ints, band: Ints) -> None:
        post = line.post[rows].astype(np.int64) * (source.max(initial=0) + 1) + source
        snapshot = line.snapshot[rows]
        once, by_source = highest(post, snapshot), highest(source, snapshot)
        self._line, self._post, self._snapshot = line, post[once], snapshot[once]
        self._source, self._band = source[once], band[once]
        self._presence = band[by_source], source[by_source]
        # A pause at night is no time on show, so each snapshot stands for the usual time between two.
        self._usual_hours = np.median(np.diff(line.started)) / HOUR if len(line.started) > 1 else np.nan

    def present(self, top: tuple[int, ...], width: int) -> Ints:
        """By depth and source, the snapshots that hold a post."""
        return count_by_depth(*self._presence, top, width)

    def unique(self, top: tuple[int, ...], width: int) -> Ints:
        """By depth and source, the distinct posts."""
        debuts = np.flatnonzero(run_starts(self._post))
        return count_by_depth(np.minimum.reduceat(self._band, debuts), self._source[debuts], top, width)

    def staying(self, depth: int, k: int) -> tuple[float, float, float]:
        """The mean days since a post first showed, the share that the snapshot before lacked, and hours on show."""
        line, within = self._line, np.flatnonzero(self._band <= depth)
        when, again = self._snapshot[within], np.flatnonzero(~run_starts(self._post[within]))
        if not len(when):
            return 0, np.nan, np.nan
        date = line.date[when]
        debut = np.arange(len(when))
        debut[again] = 0
        age = (date - date[np.maximum.accumulate(debut)]).mean()
        comparable = np.count_nonzero(np.append(False, line.position[line.first] <= k)[when])
        stayed = np.count_nonzero(when[again] - when[again - 1] == 1)
        hours = self._usual_hours * len(when) / (len(when) - len(again))
        return float(age), 1 - stayed / comparable if comparable else np.nan, float(hours)
