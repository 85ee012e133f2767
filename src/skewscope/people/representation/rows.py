"""Result rows for audiences whose members are counted person by person."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from skewscope.people.groups import Grouping
from skewscope.people.representation.ratios import Standard, bounds
from skewscope.people.withholding import Disclosure, Range, cells_of, exact, of_others, withhold
from skewscope.stats.arrays import Floats, Numbers, divide


def disclose(
    audiences: Iterable[Numbers], groupings: list[Grouping], min_cell: int, *, total_known: bool = False
) -> tuple[list[Disclosure], Range]:
    """What may be published of audiences (masks over the people): for each grouping, and of their totals."""
    cells, divisions = cells_of(groupings)
    counts = [
        np.concatenate([np.bincount(codes[members] + 1, minlength=size + 1)[1:] for codes, size in divisions])
        for members in audiences
    ]
    found = cells.expanded(np.reshape(counts, (-1, len(cells.expansion))))
    shown = withhold(cells, found, min_cell, total_known=total_known)
    return cells.disclosures(shown), Range(shown.low[:, -1], shown.high[:, -1])


def count_rows(
    shown: Disclosure, grouping: Grouping, standard: Standard, sizes: Disclosure | None = None
) -> pl.DataFrame:
    """A row for each audience (numbered in `at`) and group, ready for `judge`.

    `assured` is the share of the favoured side that the audience is sure to reach. `sizes` stand in for
    the grouping's where those may not be published.
    """
    sizes = sizes or Disclosure(exact(grouping.sizes), exact(of_others(grouping.sizes, grouping.known)))
    recall = divide(_published(shown.group), _published(sizes.group))
    recall_others = divide(_published(shown.others), _published(sizes.others))
    recall_others[np.isnan(recall) & grouping.known] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = recall / recall_others
    assured = np.maximum(
        divide(shown.group.low, sizes.group.high, 0), divide(shown.others.low, sizes.others.high, 0)
    )
    audiences, groups = recall.shape
    group = np.tile(np.arange(groups), audiences)
    rows = pl.DataFrame(
        {
            "at": np.repeat(np.arange(audiences), groups),
            "group": pl.Series(grouping.names, dtype=pl.String).gather(group),
            "group_size": _published(sizes.group).ravel()[group],
            "targeted": _published(shown.group).ravel(),
            "recall": recall.ravel(),
            "rep_ratio": ratio.ravel(),
            **bounds(shown.group, sizes.group, shown.others, sizes.others, standard.threshold),
            "recall_others": recall_others.ravel(),
            "withheld": shown.group.hidden.ravel(),
            "assured": assured.ravel(),
        },
        nan_to_null=True,
    ).cast({"group_size": pl.Int64, "targeted": pl.Int64})
    people = pl.Series(grouping.sizes[group])
    return rows.with_columns(
        pl.when(people >= standard.min_cell).then(pl.col("group_size", "low", "high")).name.keep(),
        sensitive=pl.lit(grouping.sensitive),
    ).filter(people > 0)


def _published(counts: Range) -> Floats:
    return np.where(counts.hidden, np.nan, counts.low)
