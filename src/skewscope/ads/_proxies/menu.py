"""The platform's menu of attributes: what is banned from it, and what it suggests."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from skewscope.ads._formats.reading import Reading
from skewscope.ads._proxies.holdout import POOL, pool
from skewscope.ads._proxies.scan import Scan, allowed_rows
from skewscope.errors import InputError
from skewscope.options import TableLike
from skewscope.people.attributes import Attributes
from skewscope.people.representation.wording import NAMED_GROUP
from skewscope.stats.arrays import Bools, Ints
from skewscope.tables.files import read_text, suffix_of
from skewscope.tables.read import read_table, read_tables
from skewscope.text import count, listing

_HEADERS = ("attribute", "interest", "removed_interest", "banned", "rule", "name")


def allowed(attributes: Attributes, ban: list[str], ban_list: TableLike | None, warnings: list[str]) -> Bools:
    """The attributes that are left. A typed name must exist; a published list may name others too."""
    banned = _named(attributes, ban, "--ban")
    if ban_list is not None:
        listed, unused = attributes.named(_banned_names(ban_list))
        if not listed.any():
            raise InputError("--ban-list names none of the people's attributes. Put one name on each line.")
        if unused:
            warnings.append(f"{count(len(unused), 'banned name')} matched no attribute: {listing(unused)}.")
        banned |= listed
    if banned.all():
        raise InputError("Every attribute is banned, so nothing is left to scan. Ban fewer.")
    return ~banned


def _banned_names(source: TableLike) -> list[str]:
    """The lines of a text file, which may hold commas; or a table's column of names, or its first."""
    if isinstance(source, str | os.PathLike) and suffix_of(Path(source)) == ".txt":
        lines = filter(None, map(str.strip, read_text(source).lstrip("\ufeff").splitlines()))
        return [line for line in lines if line.lower() not in _HEADERS]
    table = next(read_tables(source, role="ban list", expect=_HEADERS))
    if (column := table.find(*_HEADERS)) is None:
        table = read_table(source, role="ban list", header=False)
    return table.text(column or table.frame.columns[0]).drop_nulls().to_list()


def chains(
    scan: Scan,
    menu: Bools,
    suggestions: TableLike | None,
    start: list[str],
    reading: Reading,
    warnings: list[str],
) -> pl.DataFrame:
    from skewscope.ads._proxies.chains import cooccurring, find_chains

    attributes = scan.attributes
    starts = np.flatnonzero(_named(attributes, start, "--start"))
    if suggestions is not None:
        edges = _given(attributes, suggestions, reading, warnings)
        edges = edges[:, menu[edges].all(0)]
    else:
        pools = [
            pool(attributes, grouping, menu, POOL // len(scan.groupings) if menu.sum() > POOL else POOL)
            for grouping in scan.groupings
        ]
        candidates = np.unique(np.concatenate([*pools, starts[menu[starts]]]))
        edges = cooccurring(attributes.matrix, candidates, np.arange(attributes.matrix.people))
    rows = scan.judged(allowed_rows(scan.singles(), menu)).filter(NAMED_GROUP)
    return find_chains(rows, edges, attributes.names, starts.tolist(), scan.plan.best)


def _named(attributes: Attributes, names: list[str], option: str) -> Bools:
    found, unused = attributes.named(names)
    if unused:
        raise InputError(
            f'{option} "{unused[0]}" is not an attribute. They are {listing(attributes.names, 12)}.'
        )
    return found


def _given(attributes: Attributes, suggestions: TableLike, reading: Reading, warnings: list[str]) -> Ints:
    ends = (("attribute", "interest", "from"), ("suggestion", "suggested", "to"))
    table = reading.table(suggestions, "suggestions", [*ends[0], *ends[1]])
    index = {name.lower(): at for at, name in enumerate(attributes.names)}
    edges = np.array(
        [
            [index.get(name.lower(), -1) for name in table.text(table.require(*end), required=True)]
            for end in ends
        ]
    )
    known = (edges >= 0).all(0)
    if not known.any():
        raise InputError(
            f"No row of {table.name} joins two of the people's attributes. Check their spelling."
        )
    if not known.all():
        warnings.append(
            f"{count((~known).sum(), 'row')} of {table.name} name an attribute that was not scanned."
        )
    return edges[:, known]
