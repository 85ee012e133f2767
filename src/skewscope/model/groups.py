"""What a model audit is told of each person: their group, what truly happened, and their survey weight.

Each is a column, a SQL condition on columns, or a separate Series.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.model.scoring import label_text
from skewscope.people.columns import flags_in
from skewscope.people.groups import JOINER, UNKNOWN, Grouping, grouping_of, intersection, levels, meaning
from skewscope.people.predicates import names_in, select
from skewscope.stats.arrays import Ints
from skewscope.tables.frames import to_polars
from skewscope.tables.read import Table
from skewscope.text import listing

# The rates in which groups are compared.
SELECTION, FALSE_POSITIVE, FALSE_NEGATIVE = "selection rate", "false positive rate", "false negative rate"
PRECISION, CALIBRATION, BASE, ODDS = "precision", "calibration", "base rate", "equalised odds"

MOST_TERMS = 10  # a longer list holds each person's group, and not terms to cross
_CONDITION = re.compile(r"[<>=]|\s(in|is|like|between|and|or)\s|^not\s", re.IGNORECASE)
_COMPARISON = re.compile(r"([^<>=!']+)(<=|>=|<>|!=|<|>|=)\s*(-?[\d.]+|'[^']*')")
_OPPOSITES = {"<": ">=", ">": "<=", "<=": ">", ">=": "<", "=": "<>", "<>": "=", "!=": "="}


def terms_of(group: Any) -> list[Any]:
    """Each column, condition or Series that `group` crosses. A frame gives its columns."""
    if group is None:
        return []
    if hasattr(group, "columns"):
        return [group[name] for name in group.columns]
    several = isinstance(group, list | tuple) and len(group) <= MOST_TERMS
    return list(group) if several else [group]


def columns_in(*terms: Any) -> list[str]:
    """Every name that may be a column in these terms."""
    texts = [term for term in terms if isinstance(term, str)]
    series = [str(term.name) for term in terms if getattr(term, "name", None)]
    return [*texts, *series, *(name for text in texts for name in (*names_in(text), *_crossed(text)))]


def with_terms(table: Table, **terms: Any) -> tuple[Table, list[Any]]:
    """The table and each term's text. A Series, which goes with the rows by position, becomes a column."""
    texts: list[Any] = []
    for option, term in terms.items():
        if term is None or isinstance(term, str):
            texts.append(term)
            continue
        values = (
            to_polars(term.to_frame("values")).to_series() if hasattr(term, "to_frame") else pl.Series(term)
        )
        if len(values) != table.frame.height:
            raise InputError(
                f"`{option}` has {len(values):,} values, and {table.name} has {table.frame.height:,} rows. "
                "Give the name of a column, or one value for each row."
            )
        name = str(getattr(term, "name", None) or option)
        texts.append(f"{name} ({option})" if table.find(name) and option != "group" else name)
        table = with_column(table, values.alias(texts[-1]))
    return table, texts


def with_column(table: Table, values: pl.Series) -> Table:
    columns = list(dict.fromkeys([*table.sheet.columns, values.name]))
    return replace(table, sheet=replace(table.sheet, frame=table.frame.with_columns(values), columns=columns))


def check_order(data: Any, *terms: Any) -> None:
    """pandas would align a Series by its index, so one in another order is a mistake."""
    for term in (term for term in terms if hasattr(data, "iloc") and hasattr(term, "iloc")):
        if not term.index.equals(data.index) and term.index.sort_values().equals(data.index.sort_values()):
            raise InputError(
                f'The Series "{term.name}" has the rows of the data in another order. Give series.loc[data.index].'
            )


def read_groups(table: Table, terms: Iterable[Any]) -> Grouping:
    """The groups of one term, or every combination of several."""
    found = []
    for term in terms:
        table, (text,) = with_terms(table, group=term)
        parts = [text] if table.find(text) else _crossed(text)
        found += [_groups(table, part) for part in parts]
    return found[0] if len(found) == 1 else intersection(found)


def is_derived(text: str) -> bool:
    """Whether a group is a cut or an intersection, and not just the name of a column."""
    return bool(_CONDITION.search(text)) or len(_crossed(text)) > 1


def _crossed(text: str) -> list[str]:
    """`race & sex` and `race,sex` are two terms."""
    separator = "&" if _CONDITION.search(text) else "[&,]"
    return [text] if "'" in text or '"' in text else [part.strip() for part in re.split(separator, text)]


def _groups(table: Table, text: str) -> Grouping:
    if table.find(text) or not _CONDITION.search(text):
        column = table.require(text, option=False)
        return grouping_of(column, table.frame[column], np.ones(table.frame.height, np.bool_))
    simple = _COMPARISON.fullmatch(text.strip())
    opposite = f"{simple[1].strip()} {_OPPOSITES[simple[2]]} {simple[3]}" if simple else f"NOT ({text})"
    return Grouping(text, [text, opposite, UNKNOWN], np.array([1, 0, 2]).take(_truth(table, text, "--group")))


def _truth(table: Table, condition: str, option: str) -> Ints:
    """1 where it is true, 0 where it is false, and −1 where a value is missing."""
    true, false = (select(table, text, option).members for text in (condition, f"NOT ({condition})"))
    return np.where(true, 1, np.where(false, 0, -1)).astype(np.int8)


def read_outcome(table: Table, text: str, option: str, positive: Any = None) -> Ints:
    """1 for yes, 0 for no and −1 for not known. `positive` is the label that means yes."""
    if table.find(text) is None and _CONDITION.search(text):
        return _truth(table, text, option)
    column = table.require(text, option=False)
    flags = flags_in(table, column)
    if flags is not None and (positive is None or meaning(label_text(positive)) != "no"):
        return flags.cast(pl.Int8).fill_null(-1).to_numpy()
    names, codes = levels(table.frame[column])
    is_yes = [positive is not None and meaning(name) == meaning(label_text(positive)) for name in names]
    if not any(is_yes):
        raise InputError(
            f'{option} "{column}" holds {listing(names, 4)}, not yes and no. Give a rule, such as '
            f'"{column} >= 5" or "{column} = \'high\'", or name the value that means yes with --positive.'
        )
    return np.array([*is_yes, -1], np.int8).take(codes)


def group_named(typed: Any, names: list[str], column: str) -> str:
    """The group that the user means, in any letter case or spelling, and any order of an intersection."""

    def parts(name: str) -> list[str]:
        return sorted(meaning(part.replace(" ", "")) for part in name.split(JOINER.strip()))

    text = label_text(typed).strip()
    for spelled in (str.casefold, parts):
        if found := [name for name in names if spelled(name) == spelled(text)]:
            return found[0]
    raise InputError(f'"{column}" has no group "{text}". Its groups are {listing(sorted(names), 12)}.')
