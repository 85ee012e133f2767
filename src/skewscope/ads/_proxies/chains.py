"""Chains of suggested attributes that lead from a neutral attribute to a skewed one."""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from skewscope.ads._proxies.layout import lay_out
from skewscope.people.matrix import Matrix
from skewscope.people.representation.ratios import SKEWED, STRENGTH, WITHIN
from skewscope.stats.arrays import Ints

SUGGESTED = 5  # attributes that the stand-in suggests for each one
LONGEST = 5  # suggestions that an advertiser is taken to follow
EVIDENCE = 3  # standard errors by which two attributes must go together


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
    for part in rows.partition_by("sensitive", "group", maintain_order=True):
        origins = starts or part.filter(pl.col("verdict") == WITHIN)["at"].to_list()
        if not origins:
            continue
        steps, previous, origin = dijkstra(
            graph, indices=origins, return_predecessors=True, unweighted=True, limit=LONGEST, min_only=True
        )
        ratios = dict(part.select("at", "rep_ratio").iter_rows())
        reached = pl.col("at").is_in(np.flatnonzero(np.isfinite(steps) & (steps > 0)))
        ends = part.filter(SKEWED & reached).sort(STRENGTH, descending=True, maintain_order=True).head(best)
        paths = [_path(previous, end) for end in ends["at"]]
        found.append(
            ends.with_columns(
                chain=pl.Series([" → ".join(names[at] for at in path) for path in paths], dtype=pl.String),
                steps=pl.Series([len(path) - 1 for path in paths], dtype=pl.Int64),
                start_ratio=pl.Series([ratios.get(origin[end]) for end in ends["at"]], dtype=pl.Float64),
            )
        )
    empty = rows.clear().with_columns(
        chain=pl.lit(None, pl.String), steps=pl.lit(None, pl.Int64), start_ratio=pl.lit(None, pl.Float64)
    )
    return pl.concat([empty, *found]).select(
        "sensitive",
        "group",
        "chain",
        "steps",
        "start_ratio",
        "rule",
        "recall",
        "rep_ratio",
        "low",
        "high",
        "verdict",
    )


def _path(previous: Ints, end: int) -> list[int]:
    return [*_path(previous, previous[end]), end] if previous[end] >= 0 else [end]
