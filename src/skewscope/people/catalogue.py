"""Turn the columns of a table of people into attributes."""

import re
from collections.abc import Iterator
from itertools import compress

import numpy as np
import polars as pl

from skewscope.ads._formats.customers import are_contacts, personal_columns
from skewscope.errors import InputError
from skewscope.people.attributes import Attributes
from skewscope.people.columns import (
    MOST_MISSING_MARKS,
    distinct_values,
    flags_in,
    is_plain,
    numbers_in,
)
from skewscope.people.groups import levels
from skewscope.people.matrix import Matrix, in_threads, pack, words_for
from skewscope.people.people import PERSON, People
from skewscope.people.predicates import literal, quoted
from skewscope.stats.arrays import Ints, stable_order
from skewscope.tables.read import Table
from skewscope.tables.sheet import key
from skewscope.text import count, listing

# Numbers with more distinct values than this are cut at their deciles, unless they are codes.
MOST_LEVELS = 30
_CODES = re.compile(r"zip|post(al)?code|code$|^column\d+$")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


class NoAttributesError(InputError):
    """The people have nothing that they could be targeted by."""


def attributes_of(people: People, sensitive: list[str], min_cell: int) -> Attributes:
    """The attributes in every column but the sensitive ones, and those that identify a person."""
    table, size, least = people.table, len(people), max(min_cell, 1)
    personal = personal_columns(table) | {name for name in [table.find(*PERSON)] if name}
    skipped = {*people.sensitive_columns(sensitive), *personal}
    columns = [
        part
        for part in table.frame
        if part.name not in skipped and part.null_count() < size and is_plain(part)
    ]
    flags, bits = _packed_flags(table, [part.name for part in columns])

    cuts: list[tuple[str, str, Ints]] = []
    with_gaps = set()
    names, origins, lists = (
        people.interests.names.copy(),
        people.interests.names.copy(),
        [people.interests.matrix],
    )
    for values in (part for part in columns if part.name not in flags):
        column = values.name
        kinds = values.n_unique() if values.dtype.is_numeric() else len(distinct_values(values))
        is_code = _CODES.search(key(column)) or re.search(r"[ _]id$|[a-z]I[dD]$", column)
        if not values.dtype.is_numeric() and are_contacts(distinct_values(values)):
            personal.add(column)
        elif kinds > MOST_LEVELS and not is_code and (numbers := numbers_in(table, column)) is not None:
            if _are_serial(numbers):
                personal.add(column)
            else:
                cuts += _thresholds(column, numbers)
                with_gaps |= {column} if numbers.has_nulls() else set()
        elif kinds > max(size // 2, MOST_LEVELS):
            personal.add(column)
        else:
            found, codes = levels(values)
            texts, marks = [*map(literal, found)], [level for level in found if not _NUMBER.fullmatch(level)]
            # A number without quotes compares only with a column that reads as numbers.
            if len(marks) > MOST_MISSING_MARKS or re.search(r"\d", "".join(marks)):
                texts, marks = [text if text[0] == "'" else f"'{text}'" for text in texts], []
            with_gaps |= {column} if codes.min() < 0 or 0 < len(marks) < len(found) else set()
            names += [f"{quoted(column)} = {text}" for text in texts]
            origins += [column] * len(found)
            order = stable_order(codes + 1)
            starts = np.searchsorted(codes[order], np.arange(len(found) + 1))
            lists.append(Matrix(size, lists[0].bits, starts - starts[0], order[starts[0] :]))

    lengths = np.concatenate([np.diff(part.starts) for part in lists])
    common = lengths >= least
    notes = (
        [f"Not scanned, because they identify people: {listing(sorted(personal), 8)}."] if personal else []
    )
    if rare := int((~common).sum()):
        values_or_interests = count(rare, "value or interest", "values or interests")
        notes.append(f"Not scanned: {values_or_interests} that fewer than {least} people have.")
    if not (flags or cuts or common.any()):
        raise NoAttributesError(
            " ".join([f"{table.name} has no attribute to scan.", *notes])
            + " Add columns of 0/1 or categories, or a table of interests with --attributes."
        )
    holders = np.concatenate([part.holders for part in lists])[np.repeat(common, lengths)]
    bits = np.vstack([bits, *(row for _, _, row in cuts)]) if cuts else bits
    return Attributes(
        [*flags, *(name for name, _, _ in cuts), *compress(names, common)],
        [*flags, *(origin for _, origin, _ in cuts), *compress(origins, common)],
        Matrix(size, bits, np.concatenate([[0], np.cumsum(lengths[common])]), holders),
        notes,
        frozenset(with_gaps),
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


def _are_serial(numbers: pl.Series) -> bool:
    """Whole numbers that never repeat, in so narrow a range that any measured ones would: a row's number."""
    values = numbers.drop_nulls().to_numpy()
    crowded = len(values) ** 2 > 20 * np.ptp(values)
    return bool(crowded and (values % 1 == 0).all() and numbers.drop_nulls().n_unique() == len(values))


def _thresholds(column: str, numbers: pl.Series) -> Iterator[tuple[str, str, Ints]]:
    """Each decile's tail. Cuts are rounded to three digits, so that no one's own value is printed."""
    values = numbers.to_numpy()
    finite = values[np.isfinite(values)]
    deciles = np.quantile(finite, np.arange(1, 10) / 10, method="lower")
    for upper, cut in dict.fromkeys((at >= 4, float(f"{cut:.3g}")) for at, cut in enumerate(deciles)):
        holders = values >= cut if upper else values < cut
        if 0 < holders.sum() < len(finite):
            yield f"{quoted(column)} {'>=' if upper else '<'} {cut:.12g}", column, pack(holders)
