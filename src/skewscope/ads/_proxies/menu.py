"""The platform's menu of attributes: what is banned from it, and what it suggests."""

import os
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from skewscope.ads._proxies.scan import POOL, Scan, allowed_rows, pool
from skewscope.errors import InputError
from skewscope.options import TableLike
from skewscope.people.attributes import Attributes
from skewscope.people.matrix import Matrix, lay_out
from skewscope.people.ratios import SKEWED, STRENGTH, WITHIN
from skewscope.people.reading import Reading
from skewscope.people.report import NAMED_GROUP
from skewscope.stats.arrays import Bools, Ints
from skewscope.tables.files import read_text, suffix_of
from skewscope.tables.read import read_table, read_tables
from skewscope.text import count, listing

_HEADERS = ("attribute", "interest", "removed_interest", "banned", "rule", "name")

SUGGESTED = 5  # attributes that the stand-in suggests for each one
LONGEST = 5  # suggestions that an advertiser is taken to follow
EVIDENCE = 3  # standard errors by which two attributes must go together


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


def cooccurring(matrix: Matrix, attributes: Ints, people: Ints) -> Ints:
    """Edges from each attribute to those most correlated with it, as two rows."""
    layout = lay_out(matrix, attributes, [people])
    rows = layout.columns.T
    both = np.concatenate([layout.overlaps(rows[at : at + 8])[:, 0] for at in range(0, len(rows), 8)])
    share = np.diag(both) / len(people)
    spread = np.sqrt(share * (1 - share)) + 1e-12
    correlation = (both / len(people) - np.outer(share, share)) / np.outer(spread, spread)
    np.fill_diagonal(correlation, 0)
    nearest = np.argsort(-correlation, axis=1, kind="stable")[:, :SUGGESTED]
    origin, place = np.nonzero(np.take_along_axis(correlation, nearest, 1) > EVIDENCE / np.sqrt(len(people)))
    return attributes[np.stack([origin, nearest[origin, place]])]


def find_chains(
    rows: pl.DataFrame, edges: Ints, names: list[str], starts: list[int], best: int
) -> pl.DataFrame:
    """For each group, the shortest chains to its `best` most skewed attributes that can be reached.

    `rows` are judged single attributes, numbered in `at`. Without `starts`, a chain may start at any
    attribute whose verdict is `within`.
    """
    graph = sparse.csr_matrix((np.ones(edges.shape[1]), tuple(edges)), shape=(len(names), len(names)))
    found = []
    for part in rows.with_row_index("row").partition_by("sensitive", "group", maintain_order=True):
        if not (origins := starts or part.filter(verdict=WITHIN)["at"].to_list()):
            continue
        steps, previous, _ = dijkstra(
            graph, indices=origins, return_predecessors=True, unweighted=True, limit=LONGEST, min_only=True
        )
        ratios = dict(part.select("at", "rep_ratio").iter_rows())
        reached = pl.col("at").is_in(np.flatnonzero(np.isfinite(steps) & (steps > 0)))
        ends = part.filter(SKEWED & reached).sort(STRENGTH, descending=True, maintain_order=True).head(best)
        for row, end in ends.select("row", "at").iter_rows():
            path = _path(previous, end)
            found.append((row, " → ".join(names[at] for at in path), len(path) - 1, ratios.get(path[0])))
    schema = {"row": pl.Int64, "chain": pl.String, "steps": pl.Int64, "start_ratio": pl.Float64}
    chains = pl.DataFrame(found, schema, orient="row")
    ends = rows[chains["row"]]
    measures = ends.select("rule", "recall", "rep_ratio", "low", "high", "verdict")
    return ends.select("sensitive", "group").hstack(chains.drop("row")).hstack(measures)


def _path(previous: Ints, end: int) -> list[int]:
    return [*_path(previous, previous[end]), end] if previous[end] >= 0 else [end]
