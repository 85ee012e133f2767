"""How much of a customer list a platform can target, and how well the matches bear out its groups."""

import numpy as np
import polars as pl

from skewscope.people.groups import Grouping, levels, meaning
from skewscope.stats.arrays import Bools, Ints
from skewscope.stats.intervals import clopper_pearson
from skewscope.tables.read import Table

ALL = "all"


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
