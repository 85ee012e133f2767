"""The groups of a sensitive column, within the relevant audience."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.stats.arrays import Bools, Ints, Numbers

UNKNOWN, SMALL, JOINER = "unknown", "(small groups)", " & "
NOT_KNOWN = (
    *("", "-", "--", "?", "n/a", "#n/a", "na", "nan", "null", "missing", "unknown", "not known"),
    *("undetermined", "unspecified", "not stated", "not given", "declined", "refused", "prefer not to say"),
)
MOST_GROUPS = 1000


@dataclass(frozen=True, slots=True)
class Grouping:
    """`codes` holds each person's index into `names`, or −1 outside the relevant audience.

    An intersection has `margins`: for each group of each column, the combinations that make it up.
    """

    sensitive: str
    names: list[str]
    codes: Ints
    margins: tuple[Bools, ...] = ()

    @property
    def known(self) -> Bools:
        return np.array([name != UNKNOWN for name in self.names], np.bool_)

    def count(self, members: Numbers | slice) -> Ints:
        """People of each group among `members`, a mask or indices."""
        return np.bincount(self.codes[members] + 1, minlength=len(self.names) + 1)[1:]

    def sizes(self) -> Ints:
        return self.count(slice(None))

    def among(self, members: Bools) -> "Grouping":
        return replace(self, codes=np.where(members, self.codes, -1))


def as_text(values: pl.Series) -> pl.Series:
    """Values as a person would write them: 2, not 2.0."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String).str.strip_chars()


def levels(values: pl.Series) -> tuple[list[str], Ints]:
    """The distinct values, whatever their letter case, and each row's index (−1 where not known)."""
    if values.dtype == pl.String:
        values = values.cast(pl.Categorical(pl.Categories.random()))
    distinct = values.rename("value").value_counts(name="rows")
    distinct = distinct.with_columns(text=as_text(distinct["value"]))
    key = pl.col("text").str.to_lowercase()
    known = (
        distinct.filter(~key.is_in(NOT_KNOWN))
        .sort("rows", "text", descending=[True, False])
        .with_columns(code=key.rank("dense").cast(pl.Int32) - 1)
    )
    names = known.unique("code", keep="first").sort("code")["text"].to_list()
    if isinstance(values.dtype, pl.Categorical):
        lookup = np.full(distinct.height + 1, -1, np.int32)
        lookup[known["value"].to_physical().to_numpy()] = known["code"].to_numpy()
        return names, lookup[values.to_physical().fill_null(distinct.height).to_numpy()]
    return names, values.replace_strict(known["value"], known["code"], default=-1).fill_null(-1).to_numpy()


def grouping_of(sensitive: str, values: pl.Series, relevant: Bools) -> Grouping:
    names, codes = levels(values)
    if len(names) > MOST_GROUPS:
        raise InputError(
            f'The sensitive column "{sensitive}" has {len(names):,} different values, and the limit is '
            f"{MOST_GROUPS:,}. Put them into bands first."
        )
    codes = np.where(codes < 0, len(names), codes).astype(np.int32)
    return Grouping(sensitive, [*names, UNKNOWN], codes).among(relevant)


def intersection(groupings: list[Grouping]) -> Grouping:
    """Every combination that occurs. Someone who is unknown in one column is unknown."""
    codes = np.stack([grouping.codes for grouping in groupings])
    relevant = codes[0] >= 0
    known = relevant & np.all([grouping.known[grouping.codes] for grouping in groupings], axis=0)
    shape = [len(grouping.names) for grouping in groupings]
    found, index = np.unique(np.ravel_multi_index(tuple(codes[:, known]), shape), return_inverse=True)
    if len(found) > MOST_GROUPS:
        raise InputError(
            f"The intersection has {len(found):,} groups (limit {MOST_GROUPS:,}). Use fewer columns."
        )
    cells = np.unravel_index(found, shape)
    margins = tuple(np.append(part == code, False) for part in cells for code in np.unique(part))
    names = [
        JOINER.join(grouping.names[code] for grouping, code in zip(groupings, cell, strict=True))
        for cell in zip(*cells, strict=True)
    ]
    joint = np.where(relevant, len(names), -1).astype(np.int32)
    joint[known] = index
    return Grouping(
        JOINER.join(grouping.sensitive for grouping in groupings), [*names, UNKNOWN], joint, margins
    )


def pool_small(grouping: Grouping, min_cell: int) -> Grouping:
    """Drop empty groups, and merge those so small that even their name could point to someone."""
    sizes = grouping.sizes()
    names = [
        None if size == 0 else SMALL if size < min_cell and name != UNKNOWN else name
        for name, size in zip(grouping.names, sizes, strict=True)
    ]
    kept = sorted(dict.fromkeys(filter(None, names)), key=lambda name: (name == UNKNOWN, name == SMALL))
    lookup = np.array([*(kept.index(name) if name else -1 for name in names), -1], np.int32)
    margins = tuple(np.isin(np.arange(len(kept)), lookup[:-1][margin]) for margin in grouping.margins)
    return Grouping(grouping.sensitive, kept, lookup[grouping.codes], margins)
