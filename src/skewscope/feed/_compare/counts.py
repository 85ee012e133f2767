"""What each viewer's top K held of each value, by day."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._depths import bands, count_by_depth
from skewscope.feed._load.roster import Sources, Viewer
from skewscope.feed._load.timeline import Timeline
from skewscope.stats.arrays import Floats, Ints

NONE = "(none)"
MOST_CELLS = 100_000_000


@dataclass(frozen=True, slots=True)
class Seen:
    """One viewer's impressions down to the deepest K."""

    viewer: Viewer
    value: pl.Series  # codes of sources, or text
    post: Ints
    position: Ints
    snapshot: Ints
    started: Ints  # for each snapshot
    date: Ints  # for each snapshot
    deepest: int  # of all positions


def seen_by(line: Timeline, by: str, depth: int, reposts: str) -> Seen:
    rows = np.flatnonzero(line.position <= depth)
    if by in ("source", "label"):
        value = pl.Series((line.credited if reposts == "sharer" else line.source)[rows])
    elif by in line.table.columns:
        value = line.column(by).gather(rows).cast(pl.String).fill_null(NONE)
    else:
        value = pl.repeat(NONE, len(rows), eager=True)
    return Seen(
        line.viewer,
        value,
        line.post_keys(rows),
        line.position[rows],
        line.snapshot[rows],
        line.started,
        line.date,
        int(line.position.max()),
    )


def pooled(feeds: list[Seen]) -> Seen:
    """Several feeds of one account as one, because the account is the independent unit."""
    if len(feeds) == 1:
        return feeds[0]
    started = np.concatenate([seen.started for seen in feeds])
    in_time = np.argsort(started, kind="stable")
    firsts = np.cumsum([0, *(len(seen.started) for seen in feeds[:-1])])
    snapshot = np.argsort(in_time)[
        np.concatenate([seen.snapshot + at for seen, at in zip(feeds, firsts, strict=True)])
    ]
    order = np.argsort(snapshot, kind="stable")
    return Seen(
        feeds[0].viewer,
        pl.concat([seen.value for seen in feeds]).gather(order),
        np.concatenate([seen.post for seen in feeds])[order],
        np.concatenate([seen.position for seen in feeds])[order],
        snapshot[order],
        started[in_time],
        np.concatenate([seen.date for seen in feeds])[in_time],
        max(seen.deepest for seen in feeds),
    )


def encode(viewers: list[Seen], by: str, sources: Sources) -> tuple[pl.Series, list[Ints]]:
    """The values that any of the viewers saw, and the code of each impression of each viewer."""
    values = pl.concat([seen.value for seen in viewers])
    if by in ("source", "label"):
        names = sources.names if by == "source" else sources.labels.fill_null(NONE)
        present = names.gather(values.unique()).unique().sort()
        codes = names.cast(pl.Enum(present), strict=False).to_physical().gather(values)
    else:
        present = values.unique().sort()
        codes = values.cast(pl.Enum(present)).to_physical()
    return present, np.split(
        codes.to_numpy().astype(np.intp), np.cumsum([len(seen.value) for seen in viewers])[:-1]
    )


def count_by(unit: Ints, code: Ints, position: Ints, shape: tuple[int, int], top: tuple[int, ...]) -> Floats:
    """Impressions as unit × depth × value."""
    if shape[0] * shape[1] * len(top) > MOST_CELLS:
        raise InputError(
            f"There are too many values to compare ({shape[1]:,}). Compare by label, or at fewer depths."
        )
    counts = count_by_depth(bands(position, top), unit * shape[1] + code, top, *shape)
    return counts.swapaxes(0, 1).astype(float, order="C")
