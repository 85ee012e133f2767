"""Match the records of a customer list with people, by the strongest identifier that names just one."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.ads._formats import customers
from skewscope.ads._formats.customers import Contacts
from skewscope.errors import InputError
from skewscope.stats.arrays import Ints

KEYS = {
    "e-mail": ("email",),
    "phone": ("phone",),
    "name and postcode": ("first_name", "last_name", "postcode"),
}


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
    code = (calling_code or customers.usual_calling_code(listed, people)).strip().lstrip("+0")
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
            first, *others = customers.forms_of(field, values, calling_code, hashing=field in hashed)
            parts += [
                first,
                *(form.zip_with(form.ne_missing(first), form.clear(len(form))) for form in others),
            ]
        forms = pl.concat(part.rename(field).to_frame().with_row_index("row").drop_nulls() for part in parts)
        if field in hashed:
            forms = forms.with_columns(customers.digested(forms[field]))
        keys = forms if keys is None else keys.join(forms, on="row")
    assert keys is not None
    return keys
