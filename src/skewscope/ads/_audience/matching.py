"""Match a customer list with people: how much of it can be targeted, and how well it bears out its groups."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.people.contacts import Contacts, digested, forms_of, usual_calling_code
from skewscope.people.groups import Grouping, levels, meaning
from skewscope.stats.arrays import Bools, Ints
from skewscope.stats.intervals import clopper_pearson
from skewscope.tables.read import Table

KEYS = {
    "e-mail": ("email",),
    "phone": ("phone",),
    "name and postcode": ("first_name", "last_name", "postcode"),
}

ALL = "all"


@dataclass(frozen=True, slots=True)
class Matches:
    person: Ints  # for each record of the list; −1 where there is no match
    by_key: dict[str, int]
    ambiguous: int


def match(listed: Contacts, people: Contacts, calling_code: str | None) -> Matches:
    usable = {
        name: fields
        for name, fields in KEYS.items()
        if all(side.fields[field] for side in (listed, people) for field in fields)
    }
    if not usable:
        raise InputError(
            f"{listed.name} and {people.name} share no way of matching. Both need email, or phone, or "
            "first_name, last_name and postcode. Name a column with --column email=NAME."
        )
    code = (calling_code or usual_calling_code(listed, people)).strip().lstrip("+0")
    if not (code.isdigit() and len(code) <= 3):
        raise InputError(f'--calling-code is "{calling_code}", but must be a code such as 1, 44 or 353.')

    person, by_key = np.full(listed.rows, -1), {}
    several = np.zeros(listed.rows, np.bool_)
    for name, fields in usable.items():
        hashed = {field for field in fields if listed.hashed(field) or people.hashed(field)}
        records = _keys(listed, fields, hashed, code).filter(pl.col("row").is_in(np.flatnonzero(person < 0)))
        found = records.join(_keys(people, fields, hashed, code), on=fields, suffix="_person")
        found = found.group_by("row").agg(first=pl.min("row_person"), last=pl.max("row_person"))
        row, first, last = (column.to_numpy() for column in found)
        person[row[first == last]], several[row] = first[first == last], True
        by_key[name] = int((first == last).sum())
    return Matches(person, by_key, int((several & (person < 0)).sum()))


def _keys(contacts: Contacts, fields: tuple[str, ...], hashed: set[str], calling_code: str) -> pl.DataFrame:
    """Every combination of the forms of each row's `fields`."""
    keys = None
    for field in fields:
        parts = []
        for values in contacts.fields[field]:
            first, *others = forms_of(field, values, calling_code, hashing=field in hashed)
            parts += [
                first,
                *(form.zip_with(form.ne_missing(first), form.clear(len(form))) for form in others),
            ]
        forms = pl.concat(part.rename(field).to_frame().with_row_index("row").drop_nulls() for part in parts)
        if field in hashed:
            forms = forms.with_columns(digested(forms[field]))
        keys = forms if keys is None else keys.join(forms, on="row")
    assert keys is not None
    return keys


def match_table(
    listed: Table,
    records: Ints,
    person: Ints,
    groupings: list[Grouping],
    withheld: set[tuple[str, str]],
    min_cell: int,
) -> pl.DataFrame:
    """Speicher et al.'s percentages: `targetable` of the listed, and `validation` of the matched.

    `records` are the rows of `listed` to count, and `person` their matches.
    Where the list has a sensitive column of its own, each group's records are a list by themselves.
    Otherwise every group is tried as the one that the whole list was meant to reach.
    """
    rows: list[tuple[str, str, int, int, int | None]] = [
        (ALL, ALL, len(person), int((person >= 0).sum()), None)
    ]
    for grouping in groupings:
        found = np.where(person >= 0, grouping.codes[person], -1)
        column = listed.find(grouping.sensitive)
        claims, claim = levels(listed.frame[column].gather(records)) if column else ([], person)
        for code in np.flatnonzero(grouping.known):
            name = grouping.names[code]
            alike = [at for at, other in enumerate(claims) if meaning(other) == meaning(name)]
            if column and not alike:
                continue
            chosen: Bools = np.isin(claim, alike) if column else np.ones(len(person), np.bool_)
            agree = None if (grouping.sensitive, name) in withheld else int((found[chosen] == code).sum())
            rows.append(
                (grouping.sensitive, name, int(chosen.sum()), int((person[chosen] >= 0).sum()), agree)
            )

    schema = {
        "sensitive": pl.String,
        "group": pl.String,
        "listed": pl.Int64,
        "matched": pl.Int64,
        "validated": pl.Int64,
    }
    table = pl.DataFrame(rows, schema=schema, orient="row")
    disagree = (pl.col("matched") - pl.col("validated")).is_between(1, min_cell - 1)
    table = table.with_columns(validated=pl.when(~disagree).then("validated"))
    for name in ("listed", "matched", "validated"):
        table = table.with_columns(pl.when(~pl.col(name).is_between(1, min_cell - 1)).then(name).alias(name))
    for share, hits, trials in (("targetable", "matched", "listed"), ("validation", "validated", "matched")):
        interval = clopper_pearson(table[hits].to_numpy(), table[trials].to_numpy())
        columns = {share: interval.estimate, f"{share}_low": interval.low, f"{share}_high": interval.high}
        known = np.isfinite(interval.estimate)
        table = table.hstack(
            [pl.Series(name, np.where(known, v, np.nan), nan_to_null=True) for name, v in columns.items()]
        )
    return table
