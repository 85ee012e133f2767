"""Everything that an audit measures of each viewer, in one pass over the impressions."""

import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from skewscope.feed._audit.bias import Bias, pair, paper_bias, replay_bias, tally_slots
from skewscope.feed._audit.groupings import Groupings
from skewscope.feed._audit.lift import Columns, Exposures, Totals, expose, measure_lifts, publication_days
from skewscope.feed._audit.network import Outsiders, outsiders_of
from skewscope.feed._audit.quality import Fault, Recording, faults
from skewscope.feed._audit.trend import FOLLOWED_OVER_TIME, Daily, add_daily, daily_of
from skewscope.feed._exposure import Exposure, measure_exposure
from skewscope.feed._load import Feed, Impressions, Posts, Viewer
from skewscope.feed._replay.pool import are_dates
from skewscope.feed._replay.replay import Lineup, line_up, stated_follows
from skewscope.options import Executor
from skewscope.parallel import ordered_map
from skewscope.stats.arrays import Bools, Ints, divide

THREADS = min(os.cpu_count() or 1, 4)  # more would mostly wait for the interpreter


@dataclass(slots=True)
class Measured:
    viewer: Viewer
    snapshots: int
    days: int
    first: int
    last: int
    impressions: int
    deepest: int
    ads_known: bool
    ads: Ints  # sponsored impressions of each of the exposure's sources, at any depth
    exposure: Exposure
    recording: Recording
    untimed: bool  # its snapshots have dates without a time of day
    faults: list[Fault] = field(default_factory=list)
    outsiders: Outsiders | None = None
    follows: Bools | None = None
    bias: Bias | None = None  # over `Groupings.sources`
    label_bias: Bias | None = None
    lifts: Columns | None = None
    flaws: dict[int, str] = field(default_factory=dict)  # by the code of their source
    in_order: bool = False  # strictly newest first
    descending: float = 0  # the share of neighbouring posts of which the upper is the newer
    closed_ranks: bool = False  # some posts were taken out above others


@dataclass(slots=True)
class Results:
    viewers: list[Measured]
    totals: Totals
    daily: Daily | None = None


@dataclass(frozen=True)
class Audit:
    """The settings of an audit, which every machine that takes part gets."""

    posts: Posts
    groupings: Groupings
    top: tuple[int, ...]
    depth: int
    margin: float
    method: str
    reposts: str | None
    timezone: str
    seed: int

    @cached_property
    def day(self) -> Ints:
        """On which each post of the pool was published."""
        return publication_days(self.posts.pool.time, self.timezone)

    @cached_property
    def over_time(self) -> Ints:
        """The places in `groupings.sources` of the largest sources, whose bias is followed over time."""
        codes = self.groupings.source_codes
        shown, published = self.posts.shown[codes], self.posts.published[codes]
        size = shown / max(shown.sum(), 1) + published / max(published.sum(), 1)
        return np.sort(np.argsort(-size, kind="stable")[:FOLLOWED_OVER_TIME])

    def run(self, feed: Feed, executor: Executor | None) -> Results:
        results = Results([], Totals(len(self.posts.pool.time)))
        for batch in feed.each_batch(self, executor):
            results.viewers += batch.viewers
            results.totals.sums += batch.totals.sums
            results.daily = add_daily(results.daily, batch.daily)
        return results

    def __call__(self, batch: Impressions) -> Results:
        results = Results([], Totals(len(self.posts.pool.time)))
        # NumPy lets other threads run during long steps. BLAS's own threads would only get in their way.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(THREADS) as threads:
            for measured, exposures, daily in ordered_map(self._measure, batch, threads, ahead=2 * THREADS):
                results.viewers.append(measured)
                results.daily = add_daily(results.daily, daily)
                if exposures:
                    results.totals.add(exposures)
        return results

    def _measure(self, line: Impressions) -> tuple[Measured, Exposures | None, Daily | None]:
        posts, credit = self.posts, line.credited if self.reposts == "sharer" else line.source
        has_baseline = self.method != "none" and posts.has_baseline(line.viewer.feed)
        exposure = measure_exposure(line, self.top, credit)
        measured = Measured(
            line.viewer,
            len(line.started),
            len(line.dates),
            int(line.started[0]),
            int(line.seen.max()),
            len(line),
            int(line.position.max()),
            "sponsored" in line.table.columns and line.column("sponsored").is_not_null().any(),
            np.bincount(credit[line.sponsored], minlength=len(posts.sources.names))[exposure.sources],
            exposure,
            Recording.of(line, self.top[-1]),
            are_dates(line.seen[line.first], self.timezone),
        )
        lineup = exposures = daily = None
        if has_baseline and posts.no_replay is None and not measured.untimed:
            lineup = line_up(line, posts)
            measured.follows, measured.flaws = lineup.follows, lineup.flaws
            exposures = self._lift(line, lineup, measured)
            if self.method == "replay":
                daily = self._by_replay(line, lineup, measured)
        if has_baseline and self.method == "paper":
            measured.follows = stated_follows(line, posts)
            self._by_paper(line, measured.follows, measured)
        follows = measured.follows if posts.assumed else stated_follows(line, posts)
        if follows is not None:
            old = None if lineup is None else lineup.left_out["old_posts"]
            measured.outsiders = outsiders_of(line, posts, follows, old, self.top)
        measured.faults = faults(line, lineup, follows, posts)
        return measured, exposures, daily

    def _lift(self, line: Impressions, lineup: Lineup, measured: Measured) -> Exposures | None:
        snapshot = line.snapshot[lineup.row]
        if exposed := expose(lineup, snapshot, self.depth, self.groupings):
            exposures, measured.in_order = exposed
            day = self.day[exposures.rows].clip(line.dates[0], line.dates[-1])
            measured.lifts = measure_lifts(exposures, self.groupings, day)
        neighbours = snapshot[1:] == snapshot[:-1]
        descending = np.count_nonzero(neighbours & (lineup.post[1:] < lineup.post[:-1]))
        measured.descending = float(divide(descending, np.count_nonzero(neighbours), 0))
        measured.closed_ranks = bool((lineup.rank != line.position[lineup.row]).any())
        return exposed[0] if exposed else None

    def _by_replay(self, line: Impressions, lineup: Lineup, measured: Measured) -> Daily | None:
        slots = pair(lineup, line.snapshot[lineup.row], self.top[-1])
        if not len(slots.rank):
            return None
        days, blocks, (sources, labels) = (
            len(line.dates),
            measured.exposure.blocks,
            self.groupings.compared[:2],
        )
        by_source = tally_slots(
            slots, line.day, sources.codes[lineup.pool.rows], (days, len(sources.names)), self.top
        )
        measured.bias = replay_bias(by_source, line.dates, blocks)
        if width := len(labels.names):
            by_label = tally_slots(
                slots, line.day, labels.codes[lineup.pool.rows], (days, width + 1), self.top
            )
            measured.label_bias = replay_bias(by_label, line.dates, blocks)
        return daily_of(by_source, line.dates, self.over_time, max(blocks))

    def _by_paper(self, line: Impressions, follows: Bools, measured: Measured) -> None:
        sources, codes = self.posts.sources, self.groupings.source_codes
        random = np.random.default_rng([self.seed, zlib.crc32(line.viewer.name.encode())])
        counted = follows[line.credited] & ~line.sponsored
        rank, published = line.ranks_without(~counted), self.posts.published * follows
        keys = line.post.astype(np.int64) * len(follows) + line.credited
        distinct = (np.unique(keys[counted & (rank <= k)]) for k in self.top)
        seen = np.array([np.bincount(key % len(follows), minlength=len(follows)) for key in distinct])
        measured.bias = paper_bias(seen[:, codes], published[codes], random)
        if labels := len(sources.label_names):
            by_label = np.array(
                [np.bincount(sources.label_codes, counts, labels + 1) for counts in (*seen, published)],
                np.int64,
            )
            measured.label_bias = paper_bias(by_label[:-1], by_label[-1], random)
