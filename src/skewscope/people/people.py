"""Read a table of people: one row each, or a long table with a row for each person and attribute."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.options import TableLike, column_map
from skewscope.people.columns import flags_in, read_weights
from skewscope.people.groups import Grouping, grouping_of, intersection, levels, pool_small
from skewscope.people.matrix import Matrix, words_for
from skewscope.people.predicates import quoted, select
from skewscope.people.reading import Reading
from skewscope.stats.arrays import Bools, Ints
from skewscope.tables.read import Table
from skewscope.tables.sheet import key
from skewscope.text import count

PERSON = ("person", "person_id", "user", "user_id", "viewer", "id", "customer_id", "respondent_id")
ATTRIBUTE = ("attribute", "interest")
VALUE = ("value", "has")
_TEXT = "'(?:[^']|'')*'"
_ASKS_FOR_ROWS = re.compile(
    rf"{_TEXT}|\b(?P<column>attribute|interest)\s*(?P<names>=\s*{_TEXT}|IN\s*\((?:\s*{_TEXT}\s*,?)+\))",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Interests:
    """The attributes of a long table, in the order of their names."""

    names: list[str]
    matrix: Matrix

    def holders(self, name: str) -> Bools | None:
        at = pl.Series(self.names, dtype=pl.String).str.to_lowercase().index_of(name.strip().lower())
        return None if at is None else self.matrix.flags(at)


@dataclass(frozen=True, slots=True)
class People:
    table: Table
    interests: Interests
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of_rows(cls, table: Table) -> "People":
        """Each row as a person."""
        return cls(table, _interests([], table.frame.height))

    def __len__(self) -> int:
        return self.table.frame.height

    def select(self, predicate: str, option: str) -> Bools:
        """Who matches. A predicate that nobody matches is taken for a mistake."""
        found = select(self.table, self._spelled_out(predicate), option, self.interests.holders)
        if not found.members.any():
            cause = " ".join(found.warnings) or "Check its values against the file."
            raise InputError(f'{option} "{predicate}" is true of nobody in {self.table.name}. {cause}')
        self.warnings.extend(found.warnings)
        return found.members

    def _spelled_out(self, predicate: str) -> str:
        """`attribute = 'Golf'` and `attribute IN (…)` ask for a person's rows in the long table.

        A name alone needs no quotes, since that is how a table of proxies prints it.
        """
        if self.table.find(predicate) or self.interests.holders(predicate) is not None:
            return quoted(predicate.strip())

        def flags(found: re.Match[str]) -> str:
            if not found["names"] or self.table.find(found["column"]) or not self.interests.names:
                return found[0]
            names = [text[1:-1].replace("''", "'") for text in re.findall(_TEXT, found["names"])]
            return f"({' OR '.join(map(quoted, names))})"

        return _ASKS_FOR_ROWS.sub(flags, predicate)

    def relevant(self, predicate: str | None) -> Bools:
        return np.ones(len(self), np.bool_) if predicate is None else self.select(predicate, "--relevant")

    def sensitive_columns(self, sensitive: list[str]) -> list[str]:
        if not sensitive:
            raise InputError("Name the column of the groups to compare, such as --sensitive sex.")
        return list(dict.fromkeys(self.table.require(name, option=False) for name in sensitive))

    def groupings(
        self, sensitive: list[str], relevant: Bools, intersect: bool, min_cell: int, weight: str | None = None
    ) -> list[Grouping]:
        """Someone with a weight of 0 stands for nobody, and is outside the relevant audience."""
        if (weights := read_weights(self.table, weight)) is not None:
            relevant = relevant & (weights > 0)
        found = [
            grouping_of(name, self.table.frame[name], relevant) for name in self.sensitive_columns(sensitive)
        ]
        if intersect and len(found) < 2:
            raise InputError("--intersect needs at least two --sensitive columns.")
        found = [
            replace(pool_small(grouping, min_cell), weights=weights)
            for grouping in found + ([intersection(found)] if intersect else [])
        ]
        for grouping in found:
            if not grouping.known.any():
                raise InputError(
                    f'Nobody in the relevant audience has a known "{grouping.sensitive}". Check that column.'
                )
            if grouping.known.sum() < 2:
                self.warnings.append(
                    f'The relevant audience has fewer than two known groups of "{grouping.sensitive}" '
                    "that are large enough to show, so there is nothing to compare."
                )
        return found


def open_people(
    source: TableLike,
    sensitive: list[str],
    reading: Reading,
    only: Sequence[str] | None = None,
    also: Callable[[str], bool] | None = None,
) -> Table:
    """The file as it is. With `only`, just those columns are loaded, and those that `also` picks."""
    expect = [*sensitive, *PERSON, *ATTRIBUTE, *VALUE, *(only or ())]
    wanted = set(
        map(key, [*expect, *(name for names in column_map(reading.column).values() for name in names)])
    )

    def keep(names: list[str]) -> list[str]:
        return [name for name in names if only is None or key(name) in wanted or (also and also(name))]

    return reading.table(source, "people", expect, keep=keep, coded=also is None)


def people_of(table: Table, attributes: TableLike | None, reading: Reading) -> People:
    """One row for each person, with the attributes of a long table set apart."""
    person, attribute = table.find(*PERSON), table.find(*ATTRIBUTE)
    if attribute and key(attribute) != "attribute" and "attribute" not in table.renamed:
        # "interest" is an ordinary column where each person has one row.
        attribute = attribute if person and table.frame[person].is_duplicated().any() else None
    if attribute and not person:
        raise InputError(
            f'{table.name} has a column "{attribute}", so a row is taken for a person and an attribute, but '
            "no column names the person. Add --column person=NAME; or rename it if each row is a person."
        )
    if attributes is None and not attribute and not (person and _repeats(table, person)):
        return People.of_rows(table)

    pairs, warnings = [], []
    ids = table.ids(table.require(*PERSON), required=True)
    everyone = ids.unique(maintain_order=True)
    row = _index(ids, everyone)
    if attribute:
        pairs.append((row, _held(table, attribute)))
    elif repeats := len(ids) - len(everyone):
        warnings.append(f"{count(repeats, 'row')} of {table.name} repeat a person, who counts once.")
    if attributes is not None:
        long = reading.table(attributes, "attributes", [*PERSON, *ATTRIBUTE])
        holder = _index(long.ids(long.require(*PERSON), required=True), everyone)
        if strangers := int((holder < 0).sum()):
            if strangers == len(holder):
                raise InputError(
                    f"No person of {long.name} is in {table.name}. Check that they use the same ids."
                )
            warnings.append(
                f"{count(strangers, 'row')} of {long.name} name a person who is not in {table.name}."
            )
        pairs.append((holder, _held(long, long.require(*ATTRIBUTE))))
    of_rows = [name for name in (attribute, attribute and table.find(*VALUE)) if name]
    return People(
        _one_row_each(table, row, len(everyone), of_rows), _interests(pairs, len(everyone)), warnings
    )


def _held(long: Table, attribute: str) -> pl.Series:
    """The attribute of each row. A melted table also has rows for what a person lacks, with the value 0."""
    names = long.frame[attribute]
    if (value := long.find(*VALUE)) is None:
        return names
    if (flags := flags_in(long, value)) is None:
        raise InputError(
            f'In {long.name}, "{value}" holds more than yes and no, but a row can only say that a person has '
            f'an attribute. Make the value part of "{attribute}", or remove the column.'
        )
    return names.zip_with(flags.cast(pl.Boolean).fill_null(False), names.clear(len(names)))


def _repeats(table: Table, person: str) -> bool:
    """Whether someone has several rows. A column called "user" may well be a flag."""
    ids = table.frame[person].drop_nulls()
    return 2 < ids.n_unique() < len(ids)


def _index(ids: pl.Series, everyone: pl.Series) -> Ints:
    """Where each of `ids` stands in `everyone`, or −1."""
    places = pl.int_range(len(everyone), eager=True)
    return ids.cast(pl.String).replace_strict(everyone.cast(pl.String), places, default=-1).to_numpy()


def _one_row_each(table: Table, person: Ints, people: int, dropped: list[str]) -> Table:
    frame = table.frame.drop(dropped)
    first = np.empty(people, np.int64)
    first[person[::-1]] = np.arange(len(person))[::-1]
    columns = []
    for values in frame:
        # A person's details may stand on any one of their rows, but must not differ between them.
        filled, chosen = values.is_not_null().arg_true().to_numpy(), first.copy()
        chosen[person[filled]] = filled
        kept = values.gather(chosen)
        differs = values != kept.gather(person)
        if differs.any():
            codes = levels(values)[1]
            differs &= pl.Series(codes != codes[chosen][person])
        if differs.any():
            raise InputError(
                f'{table.place(differs.arg_true()[0])}: "{values.name}" differs from another row of the same '
                f'person, as "{table.find(*PERSON)}" names them. Correct it or remove the column; or, if each row '
                "adds one of the person's attributes, name their column with --column attribute=NAME."
            )
        columns.append(kept)
    kept_names = [name for name in table.sheet.columns if name not in dropped]
    sheet = replace(
        table.sheet,
        frame=pl.DataFrame(columns),
        columns=kept_names,
        place=lambda row: table.place(first[row]),
    )
    return replace(table, sheet=sheet)


def _interests(pairs: list[tuple[Ints, pl.Series]], people: int) -> Interests:
    names, cells = list[str](), pl.DataFrame(schema={"interest": pl.Int32, "holder": pl.Int64})
    if pairs:
        holder = np.concatenate([holders for holders, _ in pairs])
        names, codes = levels(
            pairs[0][1] if len(pairs) == 1 else pl.concat(name.cast(pl.String) for _, name in pairs)
        )
        cells = pl.DataFrame({"interest": codes, "holder": holder}).filter((holder >= 0) & (codes >= 0))
    interest, holders = (column.to_numpy() for column in cells.unique().sort("interest", "holder"))
    starts = np.searchsorted(interest, np.arange(len(names) + 1))
    return Interests(names, Matrix(people, np.zeros((0, words_for(people)), np.uint64), starts, holders))
