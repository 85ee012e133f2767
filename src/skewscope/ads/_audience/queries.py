"""Pair each of a collection's reach estimates with the estimate of its relevant audience.

Estimates overlap (a city lies in its region, and "13+" holds "18-24"), so they are added up only
where their settings prove that nobody is in two of them.
"""

from itertools import combinations

import polars as pl

from skewscope.ads._formats.estimates import ESTIMATES
from skewscope.ads._formats.social_watcher import ALL, FIELDS, Queries, Setting
from skewscope.errors import InputError
from skewscope.people.predicates import literal, names_in, select
from skewscope.tables.read import read_table
from skewscope.text import count, listing

_COUNTS = ("value", "low", "high")
_SETTING_ONLY = ("gender", "age", "location", "location_types", "publisher_platforms")


def pair_queries(
    queries: Queries, sensitive: list[str], target: str | None, relevant: str | None
) -> tuple[pl.DataFrame, list[str]]:
    """A table of estimates, and warnings. Without `target`, each interest or behaviour is an audience."""
    table = read_table(queries.rows.drop(_COUNTS), role="estimates")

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
                .agg(pl.sum(*_COUNTS), parts=pl.len())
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
