"""Names of outputs, groups and instances as codes that several tables share."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.stats.arrays import Ints
from skewscope.tables import cells
from skewscope.tables.read import Table
from skewscope.tables.sheet import coded_text


def name_key(name: str) -> str:
    """The name in any letter case and width. Punctuation counts, or `<=50K` would be `>50K`."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


@dataclass(frozen=True, slots=True)
class Coded:
    """Each row's place in `names`, or −1 for an empty cell."""

    codes: Ints
    names: list[str]

    @classmethod
    def of(cls, values: pl.Series) -> "Coded":
        codes, distinct = factorise(values)
        return cls(codes, cells.to_text(distinct).to_list())

    def among(self, names: list[str]) -> Ints:
        """The codes in another list of names, in any letter case; −1 for what it lacks."""
        places = {name_key(name): at for at, name in enumerate(names)}
        return np.array([*(places.get(name_key(name), -1) for name in self.names), -1], np.int32)[self.codes]


def shared_names(*lists: list[str]) -> list[str]:
    """The names of all lists in alphabetical order, each spelled as in the first list that has it."""
    spellings: dict[str, str] = {}
    for names in lists:
        for name in sorted(names):
            spellings.setdefault(name_key(name), name)
    return [spellings[key] for key in sorted(spellings)]


def read_instances(table: Table, column: str) -> tuple[Ints, pl.Series]:
    """Each row's instance, and the ids in order: as numbers if all are, so that 10 follows 9."""
    values = table.frame[column]
    codes, ids = factorise(
        values if values.dtype.is_integer() and not values.has_nulls() else table.ids(column, required=True)
    )
    if ids.dtype == pl.String and (whole := ids.cast(pl.Int64, strict=False)).cast(pl.String).equals(ids):
        ids = whole
    order = ids.arg_sort().to_numpy()
    return order.argsort().astype(np.int32)[codes], ids.gather(order).alias("instance")


def factorise(values: pl.Series) -> tuple[Ints, pl.Series]:
    """Codes, with −1 for an empty cell, and the distinct values that they stand for."""
    if values.dtype.is_integer() and not values.has_nulls():
        numbers = values.to_numpy()
        if numbers.min() >= 0 and numbers.max() <= 4 * len(numbers):
            return _compact(numbers, pl.int_range(int(numbers.max()) + 1, eager=True))
    if (known := cells.dictionary(values)) is None:
        values = cells.to_text(values).cast(coded_text())
        known = cells.dictionary(values)
    assert known is not None
    codes = values.to_physical().reinterpret(signed=True)
    return _compact((codes.fill_null(-1) if codes.has_nulls() else codes).to_numpy(), known)


def _compact(codes: Ints, known: pl.Series) -> tuple[Ints, pl.Series]:
    used = np.zeros(len(known) + 1, bool)
    used[codes[: 20 * len(known)]] = True  # common names have all been seen by then
    if not used[:-1].all():
        used[codes] = True
    if used[:-1].all():
        return codes, known
    return np.append(used[:-1].cumsum(dtype=np.int32) - 1, -1)[codes], known.filter(used[:-1])
