"""Everything that people could be targeted by: 0/1 columns, categories, ranges of numbers and interests."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.people.columns import (
    MOST_MISSING_MARKS,
    distinct_values,
    flags_in,
    is_plain,
    numbers_in,
)
from skewscope.people.contacts import are_contacts, personal_columns
from skewscope.people.groups import Grouping, levels
from skewscope.people.matrix import Matrix, count_by, in_threads, pack, words_for
from skewscope.people.people import PERSON, People
from skewscope.people.predicates import literal, quoted
from skewscope.people.withholding import (
    Cells,
    Disclosure,
    cells_of,
    with_weights,
    withhold,
    withhold_partition,
)
from skewscope.stats.arrays import Bools, Floats, Ints, Numbers
from skewscope.tables.frames import is_frame
from skewscope.tables.read import Table
from skewscope.text import count, listing

# Numbers with up to this many values are a scale, and are cut at each. Longer ones are cut at their deciles.
MOST_LEVELS = 30
# Whole numbers may be codes, such as census tracts. A value that this many people share is tried alone.
SHARED_BY = 10
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


@dataclass(frozen=True, slots=True)
class Partition:
    """The attributes of one column. `codes` gives each person's part of it, numbered in order.

    The attribute `name` holds the parts from `spans[name][0]` up to `spans[name][1]`.
    """

    codes: Ints
    spans: dict[str, tuple[int, int]]


@dataclass(frozen=True, slots=True)
class Attributes:
    """`origins` holds the column that each attribute comes from; a 0/1 column or an interest is its own.

    `with_gaps` are the origins in which some people have no value to compare.
    """

    names: list[str]
    origins: list[str]
    matrix: Matrix
    notes: list[str]
    with_gaps: frozenset[str]
    partitions: list[Partition]

    def disclose(self, groupings: list[Grouping], min_cell: int) -> list[Disclosure]:
        """What may be published of each attribute's holders, for each grouping."""
        cells, divisions = cells_of(groupings)
        counts = cells.expanded(np.hstack(self.matrix.counts_by(divisions)))
        shown = withhold(cells, counts, min_cell)
        for attributes, parts, spans in self._partitions(cells, divisions, counts) if min_cell > 1 else ():
            found = withhold_partition(cells, parts, spans, min_cell)
            shown.low[attributes], shown.high[attributes] = found.low, found.high
        return [
            with_weights(
                part, grouping, partial(self.matrix.sums, grouping.codes, len(grouping.names)), min_cell
            )
            for part, grouping in zip(cells.disclosures(shown), groupings, strict=True)
        ]

    def _partitions(
        self, cells: Cells, divisions: list[tuple[Ints, int]], counts: Ints
    ) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Sets of attributes whose counts add up to the groups' sizes, the counts of their parts, and spans."""
        names = pl.Series(self.names, dtype=pl.String)
        for partition in self.partitions:
            parts = int(partition.codes.max()) + 1
            by_part = [count_by(partition.codes, parts, codes, size) for codes, size in divisions]
            attributes = names.is_in(list(partition.spans)).arg_true()
            spans = np.array([partition.spans[name] for name in names.gather(attributes)])
            yield attributes.to_numpy(), cells.expanded(np.hstack(by_part)), spans
        # A column that was spread over 0/1 columns or interests: neighbours by name that add up to everyone.
        order = names.arg_sort().to_numpy()
        order = order[(names == pl.Series(self.origins, dtype=pl.String)).to_numpy()[order]]
        running = np.append(0, counts[order, -1].cumsum())
        ends = np.searchsorted(running, running + cells.sizes[-1]).clip(max=len(order))
        for start in np.flatnonzero(running[ends] - running == cells.sizes[-1]):
            attributes = order[start : ends[start]]
            if (counts[attributes].sum(0) == cells.sizes).all():
                yield attributes, counts[attributes], np.arange(len(attributes))[:, None] + np.arange(2)

    def sql(self, at: int, negated: bool = False) -> str:
        name, origin = self.names[at], self.origins[at]
        text = quoted(name) if name == origin else name
        if not negated:
            return text
        # SQL's NOT would leave out the people without a value, who do not have the attribute either.
        return f"({text}) IS NOT TRUE" if origin in self.with_gaps else f"NOT {text}"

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

    def shuffled(
        self, groupings: list[Grouping], seed: int, *marks: Bools, weights: Floats | None = None
    ) -> Ints:
        """The people in an order that the seed fixes, whatever the order of the file's rows and columns."""
        keys = np.empty(len(self.names), np.int64)
        by_name = pl.Series(self.names, dtype=pl.String).str.to_lowercase().arg_sort().to_numpy()
        keys[by_name] = np.random.default_rng(0).integers(1 << 44, size=len(keys))
        labels: list[Numbers] = [*(grouping.codes for grouping in groupings), *marks]
        labels += [] if weights is None else [weights]
        # People who tie on the sum of their attributes' random keys, and on all labels, are interchangeable.
        return np.random.default_rng(seed).permutation(np.lexsort([*labels, self.matrix.weighted_sum(keys)]))

    def start_digest(self, source: object, groupings: list[Grouping]) -> Callable[[], dict[str, Any]]:
        """Begin to hash what was read from a data frame: hashing its rows would outlast the scan.

        The function that is returned waits for the entry of the report's provenance.
        """
        if not is_frame(source):
            return dict
        digest = hashlib.sha256(repr([self.names, [grouping.names for grouping in groupings]]).encode())
        arrays: list[Numbers] = [self.matrix.bits, self.matrix.starts, self.matrix.holders]
        arrays += [part for one in groupings for part in (one.codes, one.weights) if part is not None]
        hasher = ThreadPoolExecutor(1)
        for array in arrays:
            hasher.submit(digest.update, array.ravel().view(np.uint8).data)
        done = hasher.submit(digest.hexdigest)
        hasher.shutdown(wait=False)
        return lambda: {"inputs": {"people": [{"rows": self.matrix.people, "sha256": done.result()}]}}


class NoAttributesError(InputError):
    """The people have nothing that they could be targeted by."""


def attributes_of(
    people: People, apart: list[str], min_cell: int, categories: Sequence[str] = ()
) -> Attributes:
    """The attributes in every column but those set `apart`, and those that identify a person.

    The numbers in `categories` are only codes, and have no order.
    """
    table, size, least = people.table, len(people), max(min_cell, 1)
    personal = personal_columns(table) | {name for name in [table.find(*PERSON)] if name}
    skipped = {*(table.require(name, option=False) for name in apart), *personal}
    columns = [
        part
        for part in table.frame
        if part.name not in skipped and part.null_count() < size and is_plain(part)
    ]
    flags, bits = _packed_flags(table, [part.name for part in columns])
    coded = {table.require(name, option=False) for name in categories}

    found: dict[str, _Column] = {}
    for values in (part for part in columns if part.name not in flags):
        if column := _read_column(table, values.name, least, values.name in coded):
            found[values.name] = column
        else:
            personal.add(values.name)
    notes = [f"Not scanned, because they identify people: {listing(sorted(personal), 8)}."] * bool(personal)
    interests = people.interests.matrix
    common = np.diff(interests.starts) >= least
    if rare := int((~common).sum()) + sum(column.rare for column in found.values()):
        values_or_interests = count(rare, "value or interest", "values or interests")
        notes.append(f"Not scanned: {values_or_interests} that fewer than {least} people have.")

    cuts = [(name, origin) for origin, column in found.items() for name in column.cuts]
    listed = [(name, name) for name in compress(people.interests.names, common)]
    listed += [(name, origin) for origin, column in found.items() for name in column.values]
    if not (flags or cuts or listed):
        raise NoAttributesError(
            " ".join([f"{table.name} has no attribute to scan.", *notes])
            + " Add columns of 0/1 or categories, or a table of interests with --attributes."
        )
    lengths = [np.diff(interests.starts)[common]]
    holders = [interests.holders[np.repeat(common, np.diff(interests.starts))]]
    rows, partitions = [], []
    for column in found.values():
        rows += [pack((start <= column.codes) & (column.codes < end)) for start, end in column.cuts.values()]
        sizes = np.bincount(column.codes)
        scanned = np.isin(np.arange(len(sizes)), list(column.values.values()))
        lengths.append(sizes[scanned])
        holders.append(np.argsort(column.codes, kind="stable")[np.repeat(scanned, sizes)])
        if spans := column.cuts | {name: (code, code + 1) for name, code in column.values.items()}:
            partitions.append(Partition(column.codes, spans))
    names, origins = zip(*((name, name) for name in flags), *cuts, *listed, strict=True)
    starts = np.append(0, np.concatenate(lengths).cumsum())
    matrix = Matrix(size, np.vstack([bits, *rows]) if rows else bits, starts, np.concatenate(holders))
    with_gaps = frozenset(name for name, column in found.items() if column.has_gaps)
    return Attributes(list(names), list(origins), matrix, notes, with_gaps, partitions)


@dataclass(frozen=True, slots=True)
class _Column:
    """`codes` gives each person's part of the column. A value is one part, and a cut a span of them."""

    codes: Ints
    values: dict[str, int]
    cuts: dict[str, tuple[int, int]]
    rare: int  # values that too few people have to be scanned
    has_gaps: bool


def _read_column(table: Table, column: str, least: int, is_category: bool) -> _Column | None:
    """Its values decide how a column is read, never its name. None for a column that identifies people."""
    values = table.frame[column]
    if not values.dtype.is_numeric():
        if are_contacts(words := distinct_values(values)):
            return None
        is_category |= words.str.contains(r"^0\d+$").any()  # only a code is written with a leading zero
    numbers = None if is_category else numbers_in(table, column)
    if numbers is not None and numbers.drop_nulls().n_unique() > 2:
        return _numbers(column, numbers.to_numpy(), least)
    found, codes = levels(values)
    if len(found) > max(len(values) // 2, MOST_LEVELS):
        return None
    texts, marks = [*map(literal, found)], [level for level in found if not _NUMBER.fullmatch(level)]
    # A number without quotes compares only with a column that reads as numbers.
    if len(marks) > MOST_MISSING_MARKS or re.search(r"\d", "".join(marks)):
        texts, marks = [text if text[0] == "'" else f"'{text}'" for text in texts], []
    common = np.bincount(codes + 1, minlength=len(found) + 1)[1:] >= least
    part = np.append(np.where(common, common.cumsum() - 1, common.sum()), common.sum())
    return _Column(
        part.astype(np.min_scalar_type(len(found))).take(codes),
        {f"{quoted(column)} = {text}": at for at, text in enumerate(compress(texts, common))},
        {},
        int((~common).sum()),
        bool(codes.min() < 0 or 0 < len(marks) < len(found)),
    )


def _numbers(column: str, numbers: Floats, least: int) -> _Column | None:
    """Both readings: ranges, as of an age or a rating, and single values, as of an area's code."""
    values, index, holders = np.unique(numbers, return_inverse=True, return_counts=True)
    present = np.count_nonzero(~np.isnan(values))
    values, holders = values[:present], holders[:present]
    whole = bool((values == values.round()).all())
    if present <= MOST_LEVELS:
        alone, below_half = holders >= least, holders.cumsum() < holders.sum() / 2
        # The cuts beside the first and the last value would repeat those values.
        limits = [(False, value) for value in values[2:][below_half[1:-1]] if value != values[-1]]
        limits += [(True, value) for value in values[1:-1]]
        people = np.append(0, holders.cumsum())[np.searchsorted(values, [value for _, value in limits])]
        limits = list(compress(limits, np.minimum(people, holders.sum() - people) >= least))
    # Whole numbers that never repeat, in so narrow a range that any measured ones would, number the rows.
    elif whole and holders.max() == 1 and present**2 > 20 * np.ptp(values):
        return None
    else:
        alone = whole & (holders >= max(least, SHARED_BY))
        deciles = np.quantile(numbers[np.isfinite(numbers)], np.arange(1, 10) / 10, method="lower")
        # Rounded to three digits, so that no one's own value is printed.
        limits = [(at >= 4, float(f"{cut:.3g}")) for at, cut in enumerate(deciles)]
    places = {limit: at for limit in limits if 0 < (at := int(np.searchsorted(values, limit[1]))) < present}
    singles = np.flatnonzero(alone)
    edges = np.unique([0, present, *places.values(), *singles, *(singles + 1)])
    part, last = np.searchsorted(edges, np.arange(present + 1), "right") - 1, len(edges) - 1
    name = quoted(column)
    return _Column(
        part.astype(np.min_scalar_type(last)).take(index),
        {f"{name} = {values[at]:.15g}": int(part[at]) for at in singles},
        {
            f"{name} {'>=' if upper else '<'} {cut:.15g}": (part[at], last) if upper else (0, part[at])
            for (upper, cut), at in places.items()
        },
        int((~alone).sum()) if present <= MOST_LEVELS else 0,
        bool(holders.sum() < len(numbers)),
    )


def _packed_flags(table: Table, columns: list[str]) -> tuple[dict[str, None], Ints]:
    """The columns that hold flags, and their bits."""
    bits = np.empty((len(columns), words_for(table.frame.height)), np.uint64)

    def packed(at: int) -> bool:
        if (flags := flags_in(table, columns[at])) is not None:
            pack((flags.fill_null(False) if flags.has_nulls() else flags).to_numpy(), bits[at])
        return flags is not None

    found = in_threads(packed, range(len(columns)), table.frame.height)
    return dict.fromkeys(compress(columns, found)), bits if all(found) else bits[np.array(found)]
