"""An audience that is known only from counts, or from a platform's rounded estimates of its reach."""

from itertools import combinations

import numpy as np
import polars as pl

from skewscope.ads._audience.report import report_estimates
from skewscope.ads._formats import estimates, social_watcher
from skewscope.ads._formats.estimates import ESTIMATES
from skewscope.ads._formats.social_watcher import ALL, FIELDS, Queries, Setting
from skewscope.errors import InputError
from skewscope.people.groups import NOT_KNOWN, SMALL, UNKNOWN
from skewscope.people.predicates import literal, names_in, select
from skewscope.people.ratios import Standard, bounds, judge
from skewscope.people.withholding import Cells, Range, withhold
from skewscope.report import Report
from skewscope.tables.read import Table, read_table
from skewscope.text import count, listing

COLUMNS = (*estimates.COLUMNS, *estimates.OVERLAP, *social_watcher.COLUMNS)

_AUDIENCE = ("rule", "relevant", "sensitive")
_COUNTS = [name + end for name in ("targeted", "group_size") for end in ("", "_low", "_high")]
_KNOWN = pl.col("group") != UNKNOWN

_ESTIMATE = ("value", "low", "high")
_SETTING_ONLY = ("gender", "age", "location", "location_types", "publisher_platforms")


def holds_counts(table: Table, target: str | None) -> bool:
    """With a `target`, columns such as `group`, `relevant` and `targeted` describe people."""
    return (
        social_watcher.is_social_watcher(table)
        or estimates.is_overlaps(table)
        or (target is None and estimates.is_counts(table))
    )


def report_counts(
    table: Table,
    sensitive: list[str],
    target: str | None,
    relevant: str | None,
    standard: Standard,
    *,
    digits: int | None,
    floor: int | None,
    total: int | None,
) -> Report:
    if min(digits or 0, floor or 0) < 0:
        raise InputError("--digits and --floor must be 0 (the counts are exact) or more.")
    warnings: list[str] = []
    if social_watcher.is_social_watcher(table):
        queries = social_watcher.read_queries(table, digits, floor)
        (found, warnings), assumed = pair_queries(queries, sensitive, target, relevant), queries.assumed
    elif target or relevant:
        raise InputError(f"{table.name} holds counts, not people: leave out --target and --relevant.")
    elif estimates.is_overlaps(table):
        found, assumed = estimates.read_overlaps(table, total), "given as ranges"
    else:
        found, assumed = estimates.read_counts(table, sensitive, digits, floor)
        if sensitive and table.find("sensitive"):
            found = found.filter(
                pl.col("sensitive").str.to_lowercase().is_in([name.lower() for name in sensitive])
            )
            if found.is_empty():
                raise InputError(
                    f'The column "sensitive" of {table.name} never says {sensitive[0]}. Check --sensitive.'
                )
    report = report_estimates(estimate_rows(found, standard), assumed, standard)
    report.warnings += warnings
    return report


def estimate_rows(estimates: pl.DataFrame, standard: Standard) -> pl.DataFrame:
    """Bounds that hold for any counts within the ranges. A count at a platform's floor gives no estimate."""
    floored = (pl.col("targeted_low") == 0) & (pl.col("targeted_high") > 0) | (pl.col("group_size_low") == 0)
    rows = _pooled(estimates, standard.min_cell).with_columns(floored=floored.cast(pl.Int64))
    rows = rows.with_columns(
        ((pl.col(name) * _KNOWN).sum().over(_AUDIENCE) - pl.col(name) * _KNOWN).alias(f"other_{name}")
        for name in (*_COUNTS, "floored")
    )
    rows = _withheld(rows, standard.min_cell)
    hits, size, other, other_size = [
        Range(rows[f"{name}_low"].to_numpy(), rows[f"{name}_high"].to_numpy())
        for name in ("targeted", "group_size", "other_targeted", "other_group_size")
    ]
    recall = pl.when(pl.col("floored") == 0).then(pl.col("targeted") / pl.col("group_size")).clip(0, 1)
    others = (
        pl.when(pl.col("other_floored") == 0)
        .then(pl.col("other_targeted") / pl.col("other_group_size"))
        .clip(0, 1)
    )
    rows = rows.select(
        *_AUDIENCE,
        "group",
        pl.col("group_size", "targeted", "targeted_low", "targeted_high").round().cast(pl.Int64),
        recall=recall.fill_nan(None),
        rep_ratio=(recall / others).fill_nan(None),
        recall_others=others.fill_nan(None),
        **{
            name: pl.Series(values)
            for name, values in bounds(hits, size, other, other_size, standard.threshold).items()
        },
        withheld="withheld",
    )
    rows = rows.with_columns(
        pl.when(~pl.col("group_size").is_between(1, standard.min_cell - 1))
        .then(pl.col("group_size", "targeted_low", "targeted_high", "low", "high"))
        .name.keep()
    )
    return judge(rows, standard.threshold, corrected=rows.select("rule", "relevant").n_unique() > 1)


def _pooled(estimates: pl.DataFrame, min_cell: int) -> pl.DataFrame:
    """One row for all the unknown, and one for the groups that are too small to name."""
    group = (
        pl.when(pl.col("group").str.to_lowercase().str.contains(NOT_KNOWN))
        .then(pl.lit(UNKNOWN))
        .when(pl.col("group_size_high").is_between(1, min_cell - 1))
        .then(pl.lit(SMALL))
        .otherwise("group")
    )
    rows = estimates.group_by(*_AUDIENCE, group=group).agg(pl.sum(*_COUNTS))
    return rows.sort(*_AUDIENCE, ~_KNOWN, pl.col("group") == SMALL, "group")


def _withheld(rows: pl.DataFrame, min_cell: int) -> pl.DataFrame:
    """Exact counts of a few people are withheld, as they are for a table of people."""
    targeted, size = pl.col("targeted"), pl.col("group_size")
    exact = (pl.col("targeted_low") == pl.col("targeted_high")).all()
    small = pl.any_horizontal(part.is_between(1, min_cell - 1) for part in (targeted, size - targeted)).any()

    def covered(part: pl.DataFrame) -> pl.DataFrame:
        columns = [column.select(targeted, size, _KNOWN) for column in part.partition_by("sensitive")]
        counts, sizes, known = zip(*(map(pl.Series.to_numpy, column) for column in columns), strict=True)
        cells = Cells(known, sizes)
        shown = cells.disclosures(withhold(cells, cells.expanded(np.concatenate(counts)[None]), min_cell))
        ranges = {
            f"{name}_{end}": pl.Series(np.hstack([getattr(one, end)[0] for one in found]), dtype=pl.Float64)
            for name, found in (
                ("targeted", [one.group for one in shown]),
                ("other_targeted", [one.others for one in shown]),
            )
            for end in ("low", "high")
        }
        return part.with_columns(
            **ranges, withheld=ranges["targeted_low"] != ranges["targeted_high"]
        ).with_columns(
            pl.when(~pl.col("withheld")).then(targeted),
            pl.when(pl.col("other_targeted_low") == pl.col("other_targeted_high")).then("other_targeted"),
        )

    rows = rows.with_row_index().with_columns(withheld=exact.over(_AUDIENCE) & small.over("rule", "relevant"))
    parts = map(covered, rows.filter("withheld").partition_by("rule", "relevant"))
    return pl.concat([rows.filter(~pl.col("withheld")), *parts]).sort("index")


def pair_queries(
    queries: Queries, sensitive: list[str], target: str | None, relevant: str | None
) -> tuple[pl.DataFrame, list[str]]:
    """A table of estimates, and warnings. Without `target`, each interest or behaviour is an audience."""
    table = read_table(queries.rows.drop(_ESTIMATE), role="estimates")

    def field(name: str) -> str:
        return table.require(FIELDS.get(name.lower(), name), option=False)

    rows = queries.rows.with_columns(
        **{
            f"is_{option}": pl.Series(select(table, predicate, f"--{option}").members)
            if predicate
            else pl.lit(True)
            for option, predicate in (("target", target), ("relevant", relevant))
        }
    )
    targets = (
        [sorted(set(map(field, names_in(target))))]
        if target
        else [[name] for name in queries.settings if name not in _SETTING_ONLY]
    )
    found, warnings, partial = [], [], 0
    if queries.unusable:
        warnings.append(
            f"Left out: {count(queries.unusable, 'estimate')} that are empty, or stand at the platform's "
            "floor in a file where daily users or narrower queries show that floor given for larger audiences."
        )
    for grouped in dict.fromkeys(map(field, sensitive or ["gender"])):
        groups = _disjoint(queries.settings[grouped])
        if overlapping := sorted(set(queries.settings[grouped]) - set(groups)):
            warnings.append(
                f"Left out of {grouped}, because they may overlap other groups: {listing(overlapping)}."
            )
        usable = rows.filter(pl.col(grouped).is_in(groups))
        needed = usable.filter("is_relevant")[grouped].n_unique()
        for fields in (fields for fields in targets if fields and grouped not in fields):
            paired = _paired(usable, queries, grouped, fields)
            # With a group missing, "the others" would be other people from one audience to the next.
            found.append(paired.filter(pl.len().over("rule", "relevant") == needed))
            partial += (
                paired.select("rule", "relevant").n_unique() - found[-1].select("rule", "relevant").n_unique()
            )
    if partial:
        warnings.append(f"Left out: {count(partial, 'audience')} without an estimate for every group.")
    estimates = pl.concat([ESTIMATES.to_frame(), *found])
    if estimates.is_empty():
        varying = {
            name: [ALL] * (ALL in rows[name]) + list(values) for name, values in queries.settings.items()
        }
        raise InputError(
            "No estimate has both a targeted audience and, for the same groups, the audience without that "
            "targeting. Check --target, --relevant and --sensitive against what was collected: "
            + "; ".join(
                f"{name}: {listing(values, 4)}" for name, values in varying.items() if len(values) > 1
            )
            + "."
        )
    return estimates, warnings


def _disjoint(settings: dict[str, Setting]) -> list[str]:
    """As many groups as can be had, the narrowest first, with nobody in two."""
    chosen: list[str] = []
    order = sorted(settings, key=lambda name: (settings[name].kind is None, _last(settings[name]), name))
    for name in order:
        if all(settings[name].excludes(settings[other]) for other in chosen):
            chosen.append(name)
    return chosen


def _last(setting: Setting) -> tuple[int, int, int]:
    # Of the ages that end together, 41-65 is worth more than 65+, and 13+ would crowd out all the rest.
    ages = setting.wanted if setting.kind == "age" and setting.wanted else {0}
    return max(ages), -len(setting.wanted) if setting.kind == "age" else 0, len(setting.wanted)


def _paired(rows: pl.DataFrame, queries: Queries, grouped: str, fields: list[str]) -> pl.DataFrame:
    context = [name for name in queries.settings if name != grouped and name not in fields]
    unrestricted = pl.all_horizontal(pl.col(fields) == ALL)
    bases, among = rows.filter(unrestricted), []
    if bases.is_empty() and len(fields) == 1:
        # Without an unrestricted estimate, audiences that exclude each other make up the relevant one.
        settings = queries.settings[fields[0]]
        if len(settings) > 1 and all(one.excludes(two) for one, two in combinations(settings.values(), 2)):
            bases = (
                rows.group_by(*context, grouped)
                .agg(pl.sum(*_ESTIMATE), parts=pl.len())
                .filter(parts=len(settings))
            )
            among = [pl.lit(f"{fields[0]} IN ({', '.join(map(literal, settings))})")]
    sizes = bases.select(*context, grouped, group_size="value", group_size_low="low", group_size_high="high")
    paired = rows.filter(~unrestricted & pl.col("is_target") & pl.col("is_relevant")).join(
        sizes, on=[*context, grouped]
    )
    shown = [name for name in context if rows[name].n_unique() > 1 or name == "location"]
    return paired.select(
        "group_size",
        "group_size_low",
        "group_size_high",
        rule=_sql(fields, []),
        relevant=_sql(shown, among),
        sensitive=pl.lit(grouped),
        group=grouped,
        targeted="value",
        targeted_low="low",
        targeted_high="high",
    ).select(ESTIMATES.names())


def _sql(fields: list[str], more: list[pl.Expr]) -> pl.Expr:
    terms = [
        pl.when(pl.col(name) != ALL).then(f"{name} = '" + pl.col(name).str.replace_all("'", "''") + "'")
        for name in fields
    ]
    return pl.concat_str([*terms, *more], separator=" AND ", ignore_nulls=True).replace("", "everyone")
