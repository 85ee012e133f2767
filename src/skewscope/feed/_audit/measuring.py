"""Everything that an audit measures of one viewer."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from skewscope.feed._audit.bias import Bias, paper_bias, replay_bias, tally_slots
from skewscope.feed._audit.crowding import side_effects
from skewscope.feed._audit.quality import Fault, Recording, faults
from skewscope.feed._audit.trend import FOLLOWED_OVER_TIME, Daily, add_daily, daily_of
from skewscope.feed._exposure import Exposure, measure_exposure
from skewscope.feed._load import Feed, Impressions, Posts, Viewer
from skewscope.feed._replay.replay import Lineup, followed_by, line_up, pair
from skewscope.options import Executor
from skewscope.stats.arrays import Bools, Ints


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
    faults: list[Fault] = field(default_factory=list)
    strangers: Ints | None = None  # impressions of each source that is not followed
    follows: Bools | None = None
    bias: Bias | None = None  # over the followed sources
    label_bias: Bias | None = None
    side_effects: Bools | None = None
    units: int = 0  # independent days, or blocks of days, behind the bias


@dataclass(frozen=True)
class Audit:
    """The settings of an audit, which every machine that takes part gets."""

    posts: Posts
    top: tuple[int, ...]
    method: str
    reposts: str | None
    seed: int

    @cached_property
    def source_of(self) -> Ints:
        """Whose each post of the pool is."""
        column = self.posts.table["source" if self.reposts == "author" else "code"]
        return column.head(len(self.posts.pool.time)).to_numpy()

    @cached_property
    def columns(self) -> Ints:
        """The sources that a `Bias` has a column for."""
        return np.union1d(np.flatnonzero(self.posts.sources.followed), self.source_of)

    @cached_property
    def over_time(self) -> Ints:
        """The columns of the largest sources, whose bias is followed over time."""
        shown, published = (counts[self.columns] for counts in (self.posts.shown, self.posts.published))
        size = shown / max(shown.sum(), 1) + published / max(published.sum(), 1)
        return np.sort(np.argsort(-size, kind="stable")[:FOLLOWED_OVER_TIME])

    def run(self, feed: Feed, executor: Executor | None) -> tuple[list[Measured], Daily | None]:
        measured: list[Measured] = []
        daily = None
        for viewers, of_batch in feed.each_batch(self, executor):
            measured += viewers
            daily = add_daily(daily, of_batch) if of_batch else daily
        return measured, daily

    def __call__(self, lines: Impressions) -> tuple[list[Measured], Daily | None]:
        viewers, daily = [], None
        for line in lines:
            measured, of_viewer = self._measure(line)
            viewers.append(measured)
            daily = add_daily(daily, of_viewer) if of_viewer else daily
        return viewers, daily

    def _measure(self, line: Impressions) -> tuple[Measured, Daily | None]:
        credit = line.credited if self.reposts == "sharer" else line.source
        posts, exposure = self.posts, measure_exposure(line, self.top, credit)
        width = len(posts.sources.names)
        measured = Measured(
            line.viewer,
            len(line.started),
            len(line.dates),
            int(line.started[0]),
            int(line.seen.max()),
            len(line),
            int(line.position.max()),
            "sponsored" in line.table.columns and line.column("sponsored").is_not_null().any(),
            np.bincount(credit[line.sponsored], minlength=width)[exposure.sources],
            exposure,
            Recording.of(line, self.top[-1]),
        )
        lineup = daily = None
        if self.method != "none" and posts.has_baseline(line.viewer.feed):
            if self.method == "paper":
                measured.follows = followed_by(line, posts)
                self._by_paper(line, measured.follows, measured)
            elif posts.no_replay is None:
                lineup = line_up(line, posts)
                measured.follows = lineup.follows
                daily = self._by_replay(line, lineup, measured)
        follows = (
            measured.follows if posts.assumed or measured.follows is not None else followed_by(line, posts)
        )
        if follows is not None and (strange := ~follows[line.credited] & ~line.sponsored).any():
            measured.strangers = np.bincount(line.credited[strange])
        measured.faults = faults(line, lineup, follows, posts)
        return measured, daily

    def _by_replay(self, line: Impressions, lineup: Lineup, measured: Measured) -> Daily | None:
        slots = pair(line, lineup, self.top[-1])
        if not len(slots.rank):
            return None
        source = self.source_of[lineup.pool.rows]
        sources, labels = np.searchsorted(self.columns, source), self.posts.sources.label_codes[source]
        shape = len(line.dates), len(self.columns)
        by_source = tally_slots(slots, line.day, sources, shape, self.top)
        measured.bias = replay_bias(by_source, line.dates)

        def without(causes: Bools) -> Bias | None:
            others = ~causes[sources]
            rest = pair(line, lineup.only(line, others), self.top[-1])
            if not len(rest.rank):
                return None
            return replay_bias(tally_slots(rest, line.day, sources[others], shape, self.top), line.dates)

        measured.side_effects = side_effects(measured.bias, without)
        if width := len(self.posts.sources.label_names):
            by_label = tally_slots(slots, line.day, labels, (len(line.dates), width + 1), self.top)
            measured.label_bias = replay_bias(by_label, line.dates)
        days = line.dates[by_source.observed[0].any(1)]
        measured.units = len(np.unique((days - line.dates[0]) // by_source.blocks[0]))
        return daily_of(by_source, line.dates, self.over_time)

    def _by_paper(self, line: Impressions, follows: Bools, measured: Measured) -> None:
        sources = self.posts.sources
        random = np.random.default_rng([self.seed, zlib.crc32(line.viewer.name.encode())])
        counted = follows[line.credited] & ~line.sponsored
        rank, published = line.ranks_without(~counted), self.posts.published * follows
        keys = line.post.astype(np.int64) * len(follows) + line.credited
        distinct = (np.unique(keys[counted & (rank <= k)]) for k in self.top)
        seen = np.array([np.bincount(key % len(follows), minlength=len(follows)) for key in distinct])
        measured.bias = paper_bias(seen[:, self.columns], published[self.columns], random)
        measured.side_effects = side_effects(measured.bias)
        if labels := len(sources.label_names):
            by_label = np.array(
                [np.bincount(sources.label_codes, counts, labels + 1) for counts in (*seen, published)],
                np.int64,
            )
            measured.label_bias = paper_bias(by_label[:-1], by_label[-1], random)
