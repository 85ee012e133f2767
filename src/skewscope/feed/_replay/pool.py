"""The posts that a feed could have shown, and what a newest-first feed would have done with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from skewscope.stats.arrays import Bools, Floats, Ints, run_starts

DAY, HOUR, MINUTE = 86_400_000_000, 3_600_000_000, 60_000_000
NEVER = np.iinfo(np.int64).max


def are_dates(times: Ints, timezone: str = "UTC") -> bool:
    """Whether times are only dates: all at midnight, or most of them equal and all at one time of day.

    Summer time may move that time by an hour.
    """
    of_day = np.unique(times % DAY)
    if not len(times) or len(of_day) > 2 or np.ptp(of_day) not in (0, HOUR, DAY - HOUR):
        return False
    local = pl.Series(times).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(timezone)
    midnight = of_day[-1] == 0 or bool((local == local.dt.truncate("1d")).all())
    return (midnight and len(times) > 1) or len(np.unique(times)) <= len(times) / 2


class Holders(NamedTuple):
    """Which posts hold each slot. Posts with equal times share their slots, so a slot may have several."""

    slot: Ints
    post: Ints
    weight: Floats


@dataclass(frozen=True)
class Pool:
    """Posts from the oldest to the newest. Times are microseconds."""

    time: Ints
    source: Ints
    rows: Ints  # in the table of all posts
    available: Ints | None = None  # None when every post was there from its `time` on
    removed: Ints | None = None

    @classmethod
    def of(cls, posts: pl.DataFrame) -> "Pool":
        """From rows with time, code, available and removed, sorted by time."""
        time, code = posts["time"].to_numpy(), posts["code"].to_numpy().astype(np.intp)
        if posts["available"].is_null().all() and posts["removed"].is_null().all():
            return cls(time, code, np.arange(len(time)))
        return cls(
            time,
            code,
            np.arange(len(time)),
            posts["available"].fill_null(0).to_numpy(),
            posts["removed"].fill_null(NEVER).to_numpy(),
        )

    def only(self, kept: Bools | Ints) -> "Pool":
        window = [column[kept] for column in (self.available, self.removed) if column is not None]
        return Pool(self.time[kept], self.source[kept], self.rows[kept], *window)

    def while_followed(self, spells: Sequence[tuple[int, int, int]]) -> "Pool":
        """The pool of a viewer that follows some sources for a time only: each spell's source, start and end."""
        if not spells:
            return self
        start, end = np.zeros_like(self.time), np.full_like(self.time, NEVER)
        start[np.isin(self.source, [spell[0] for spell in spells])] = NEVER
        for source, since, until in sorted(spells, key=lambda spell: -spell[2]):
            posts = self.posts_of(source)
            start[posts[self.time[posts] < until]], end[posts[self.time[posts] < until]] = since, until - 1
        if self.available is not None and self.removed is not None:
            start, end = np.maximum(start, self.available), np.minimum(end, self.removed)
        return replace(self, available=start, removed=end)

    def posts_of(self, source: int) -> Ints:
        return np.flatnonzero(self.source == source)

    @cached_property
    def ordinal(self) -> Ints:
        """For each post, how many of its source's come before it."""
        return (
            pl.Series(self.source)
            .to_frame("code")
            .select(pl.int_range(pl.len()).over("code"))[:, 0]
            .to_numpy()
        )

    @cached_property
    def undated_sources(self) -> list[int]:
        """Those with dates for times. Every midnight is on a quarter of an hour in UTC."""
        posts = np.bincount(self.source)
        round_times = np.bincount(self.source[self.time % (15 * MINUTE) == 0], minlength=len(posts))
        suspects = np.flatnonzero((posts > 2) & (round_times == posts)).tolist()
        return [code for code in suspects if are_dates(self.time[self.posts_of(code)])]

    def exists(self, post: Ints, moment: Ints) -> Bools:
        """Whether the platform had each post at each moment, given that its time had come."""
        if self.available is None or self.removed is None:
            return np.ones(post.shape, bool)
        return (self.available[post] <= moment) & (moment <= self.removed[post])

    def newest(self, moments: Ints, depth: int) -> Ints:
        """For each moment, the `depth` newest posts, and −1 where there are no more."""
        top = np.searchsorted(self.time, moments, side="right") - 1
        if self.available is None:
            return np.maximum(top[:, None] - np.arange(depth), -1)
        posts = np.empty((len(moments), depth), np.intp)
        for rank in range(depth):
            looking = np.flatnonzero(top >= 0)
            while len(looking := looking[~self.exists(top[looking], moments[looking])]):
                top[looking] -= 1
                looking = looking[top[looking] >= 0]
            posts[:, rank] = top
            top = np.maximum(top - 1, -1)
        return posts

    def holders(self, posts: Ints, moments: Ints) -> Holders:
        """Share each slot between its post and the others of the same time."""
        first, size = (bounds[posts] for bounds in self.ties)
        if not len(posts) or size.max() == 1:
            return Holders(np.arange(len(posts)), posts, np.ones(len(posts)))
        slot = np.repeat(np.arange(len(posts)), size)
        post = np.arange(len(slot)) + np.repeat(first - (np.cumsum(size) - size), size)
        if self.available is None:
            return Holders(slot, post, 1 / size[slot])
        there = self.exists(post, moments[slot])
        slot, post = slot[there], post[there]
        return Holders(slot, post, 1 / np.bincount(slot)[slot])

    @cached_property
    def ties(self) -> tuple[Ints, Ints]:
        """For each post, the first of those with its time, and how many they are."""
        first = np.flatnonzero(run_starts(self.time))
        size = np.diff(first, append=len(self.time))
        return np.repeat(first, size), np.repeat(size, size)
