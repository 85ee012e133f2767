"""What has no place in a newest-first feed at all: sources that are not followed, and old or repeated posts."""

from dataclasses import dataclass

import numpy as np

from skewscope.feed._depths import bands, count_by_depth
from skewscope.feed._load import UNKNOWN, Impressions, Posts
from skewscope.stats.arrays import Bools, Ints

KINDS = STRANGERS, OLD_POSTS = "not followed", "old posts"


@dataclass(frozen=True, slots=True)
class Outsiders:
    """One viewer's. Positions are as they were recorded."""

    slots: Ints  # depth × day: recorded, and no ad
    from_strangers: Ints  # of those
    # kind, source, and its impressions: at any depth, in the deepest top K, and in position 1
    by_source: Ints
    topmost: int  # snapshots whose position 1 was recorded


def outsiders_of(
    line: Impressions, posts: Posts, follows: Bools, old: Bools | None, top: tuple[int, ...]
) -> Outsiders:
    strange = ~(follows[line.credited] & line.follows_at(line.snapshot, line.credited)) & ~line.sponsored
    parts = []
    for kind, marked in enumerate([strange] if old is None else [strange, old]):
        rows = np.flatnonzero(marked)
        sources, code = np.unique(line.credited[rows], return_inverse=True)
        depths = (np.inf, top[-1], 1)
        counts = [np.bincount(code[line.position[rows] <= k], minlength=len(sources)) for k in depths]
        parts.append(np.column_stack([np.full(len(sources), kind), sources, *counts]))
    # A post whose source was not recorded may well be of a followed one.
    known = (
        (line.position <= top[-1])
        & ~line.sponsored
        & (line.credited != posts.sources.code_of.get(UNKNOWN, -1))
    )
    cell = 2 * line.day[line.snapshot[known]] + strange[known]
    by_day = count_by_depth(bands(line.position[known], top), cell, top, len(line.dates), 2)
    return Outsiders(by_day.sum(2), by_day[..., 1], np.vstack(parts), int((line.position == 1).sum()))
