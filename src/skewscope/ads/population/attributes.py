"""Everything that people could be targeted by: 0/1 columns, categories, ranges of numbers and interests."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import polars as pl

from skewscope.ads.population.columns import distinct_values, flags_in, numbers_in
from skewscope.ads.population.groups import Grouping, levels
from skewscope.ads.population.matrix import Matrix, pack, shuffled, words_for
from skewscope.ads.population.people import PERSON, People
from skewscope.ads.population.predicates import literal, quoted
from skewscope.errors import InputError
from skewscope.formats.ads.customers import personal_columns
from skewscope.formats.frames import is_frame
from skewscope.formats.sheet import key
from skewscope.report.wording import count, listing
from skewscope.stats.arrays import Bools, Ints

MOST_LEVELS = (
    30  # numbers with more distinct values than this are cut at their deciles, unless they are codes
)
_CODES = re.compile(r"zip|post(al)?code|code$|id$")


class NoAttributesError(InputError):
    """The people have nothing that they could be targeted by."""


@dataclass(frozen=True, slots=True)
class Attributes:
    """`origins` holds the column that each attribute comes from; a 0/1 column or an interest is its own."""

    names: list[str]
    origins: list[str]
    matrix: Matrix
    notes: list[str]

    def sql(self, at: int) -> str:
        return quoted(self.names[at]) if self.names[at] == self.origins[at] else self.names[at]

    def named(self, patterns: list[str]) -> tuple[Bools, list[str]]:
        """The attributes that `patterns` name (singly, by column or with `*`), and the unused patterns."""
        places: dict[str, list[int]] = {}
        for at, (name, origin) in enumerate(zip(self.names, self.origins, strict=True) if patterns else ()):
            for label in {name.lower(), origin.lower()}:
                places.setdefault(label, []).append(at)
        found, unused = np.zeros(len(self.names), np.bool_), []
        for pattern in patterns:
            text = pattern.strip().lower()
            labels = (
                [text] if text in places or "*" not in text else [n for n in places if fnmatchcase(n, text)]
            )
            matches = [at for label in labels for at in places.get(label, ())]
            found[matches] = True
            unused += [] if matches else [pattern]
        return found, unused

    def shuffled(self, groupings: list[Grouping], seed: int, *marks: Bools) -> Ints:
        """The people in an order that the seed fixes, whatever the order of the file's rows and columns."""
        weights = np.empty(len(self.names), np.int64)
        weights[pl.Series(self.names, dtype=pl.String).str.to_lowercase().arg_sort().to_numpy()] = (
            np.random.default_rng(0).integers(1 << 44, size=len(weights))
        )
        labels = [*(grouping.codes for grouping in groupings), *(mark.view(np.int8) for mark in marks)]
        return shuffled(self.matrix, weights, labels, seed)

    def provenance(self, source: object, groupings: list[Grouping]) -> dict[str, Any]:
        """For a data frame, the SHA-256 of what was read from it: hashing its rows would outlast the scan."""
        if not is_frame(source):
            return {}
        digest = hashlib.sha256(repr([self.names, [grouping.names for grouping in groupings]]).encode())
        for array in (
            self.matrix.bits,
            self.matrix.starts,
            self.matrix.holders,
            *(g.codes for g in groupings),
        ):
            digest.update(array.view(np.uint8).ravel().data)
        return {"inputs": {"people": [{"rows": self.matrix.people, "sha256": digest.hexdigest()}]}}


def attributes_of(people: People, sensitive: list[str], min_cell: int) -> Attributes:
    """The attributes in every column but the sensitive ones, and those that identify a person."""
    table, size = people.table, len(people)
    personal = personal_columns(table) | {name for name in [table.find(*PERSON)] if name}
    skipped = {*people.sensitive_columns(sensitive), *personal}
    packed: list[tuple[str, str, Ints]] = []
    names, origins, lists = (
        list(people.interests.names),
        list(people.interests.names),
        [people.interests.matrix],
    )
    for column in table.frame.columns:
        values = table.frame[column]
        if column in skipped or values.dtype.is_nested() or values.null_count() == size:
            continue
        if (flags := flags_in(table, column)) is not None:
            packed.append(
                (column, column, pack((flags.fill_null(False) if flags.has_nulls() else flags).to_numpy()))
            )
            continue
        kinds = values.n_unique() if values.dtype.is_numeric() else len(distinct_values(values))
        numbers = (
            numbers_in(table, column) if kinds > MOST_LEVELS and not _CODES.search(key(column)) else None
        )
        if numbers is not None and not column.startswith("column_"):
            packed += _thresholds(column, numbers)
        elif kinds > max(size // 2, MOST_LEVELS):
            personal.add(column)
        else:
            found, codes = levels(values)
            names += [f"{quoted(column)} = {literal(level)}" for level in found]
            origins += [column] * len(found)
            order = np.argsort(codes.astype(np.int16) if len(found) < 1 << 15 else codes, kind="stable")
            starts = np.searchsorted(codes[order], np.arange(len(found) + 1))
            lists.append(Matrix(size, lists[0].bits, starts - starts[0], order[starts[0] :]))

    lengths = np.concatenate([np.diff(part.starts) for part in lists])
    common = lengths >= max(min_cell, 1)
    holders = np.concatenate([part.holders for part in lists])[np.repeat(common, lengths)]
    bits = np.array([row for _, _, row in packed], np.uint64).reshape(-1, words_for(size))
    notes = (
        [f"Not scanned, because they identify people: {listing(sorted(personal), 8)}."] if personal else []
    )
    if rare := int((~common).sum()):
        notes.append(
            f"Not scanned: {count(rare, 'value or interest', 'values or interests')} that fewer than "
            f"{max(min_cell, 1)} people have."
        )
    kept = np.flatnonzero(common)
    if not len(bits) + len(kept):
        raise NoAttributesError(
            f"{table.name} has no attribute to scan. {' '.join(notes)} "
            "Add columns of 0/1 or categories, or a table of interests with --attributes."
        )
    return Attributes(
        [name for name, _, _ in packed] + [names[at] for at in kept],
        [origin for _, origin, _ in packed] + [origins[at] for at in kept],
        Matrix(size, bits, np.concatenate([[0], np.cumsum(lengths[common])]), holders),
        notes,
    )


def _thresholds(column: str, numbers: pl.Series) -> Iterator[tuple[str, str, Ints]]:
    """Each decile's tail. Cuts are rounded to three digits, so that no one's own value is printed."""
    values = numbers.to_numpy()
    finite = values[np.isfinite(values)]
    for upper, cut in dict.fromkeys(
        (tenth >= 5, float(f"{cut:.3g}"))
        for tenth, cut in enumerate(np.quantile(finite, np.arange(1, 10) / 10, method="lower"), start=1)
    ):
        holders = values >= cut if upper else values < cut
        if 0 < holders.sum() < len(finite):
            yield f"{quoted(column)} {'>=' if upper else '<'} {cut:.12g}", column, pack(holders)
