"""pySocialWatcher's output: a reach estimate for each combination of gender, age, place and interests."""

import ast
import math
from dataclasses import dataclass
from typing import Any

import polars as pl

from skewscope.ads._formats.estimates import unrounded
from skewscope.tables.read import Table

ALL = "all"
# What the tool calls each field, and what a predicate calls it.
FIELDS = {"genders": "gender", "ages_ranges": "age", "geo_locations": "location"} | {
    name: name
    for name in (
        *("interests", "behavior", "scholarities", "languages", "family_statuses"),
        *("relationship_statuses", "household_composition", "publisher_platforms"),
    )
}
ESTIMATE = ("mau_audience", "audience")
RANGE = ("mau_audience_lower_bound", "mau_audience_upper_bound")
DAILY = "dau_audience"
COLUMNS = (*FIELDS, *ESTIMATE, *RANGE, DAILY)
OLDEST = 65  # Meta's highest age stands for "and older"


@dataclass(frozen=True, slots=True)
class Setting:
    """One value of a field. People with it have at least one of `wanted`, and none of `barred`."""

    label: str
    wanted: frozenset[Any] = frozenset()
    barred: frozenset[Any] = frozenset()
    kind: str | None = None  # set when each person has just one value of this kind, as with countries

    def excludes(self, other: "Setting") -> bool:
        """Whether nobody can have both."""
        if self.kind and self.kind == other.kind:
            return not self.wanted & other.wanted
        return any(one.wanted and one.wanted <= two.barred for one, two in ((self, other), (other, self)))


@dataclass(frozen=True, slots=True)
class Queries:
    """A column of labels for each field; then `value`, `low` and `high`."""

    rows: pl.DataFrame
    settings: dict[str, dict[str, Setting]]
    assumed: str
    unusable: int  # queries without an answer, or with a floor that cannot be trusted


def is_social_watcher(table: Table) -> bool:
    return bool(table.find("genders") and table.find("geo_locations") and table.find(*ESTIMATE, RANGE[0]))


def read_queries(table: Table, digits: int | None, floor: int | None) -> Queries:
    labels, settings = {}, {}
    # One cell holds both the place and whether people live there or were there lately.
    for field, name in [*FIELDS.items(), ("geo_locations", "location_types")]:
        if column := table.find(field):
            text = table.text(column).cast(pl.String)
            found = {cell: _setting(table, column, name, cell) for cell in text.drop_nulls().unique().sort()}
            names = _distinct_labels(found)
            settings[name] = {names[cell]: setting for cell, setting in found.items() if setting.label != ALL}
            labels[name] = text.replace_strict(names, default=ALL, return_dtype=pl.String).fill_null(ALL)
    if all(map(table.find, RANGE)):
        ends = pl.concat(table.numbers(table.require(name)) for name in RANGE)
        # The ends of a range are not rounded further, but the lowest range still hides all below it.
        low, high = ends.head(len(ends) // 2), ends.tail(len(ends) // 2)
        ranges = pl.DataFrame({"value": (low + high) / 2, "low": low * (low > (floor or 1000)), "high": high})
        assumed = "given as ranges"
    else:
        values = table.numbers(table.require(*ESTIMATE))
        ranges, assumed = unrounded(values, digits, floor)
        ranges = ranges.select(values.alias("value"), "low", "high")
    daily = table.find(DAILY)
    rows = pl.DataFrame(labels).hstack(ranges).with_columns(daily=table.numbers(daily) if daily else 0)
    rows = rows.drop_nulls("value")
    if rows.select(_false_floor(list(labels)).any()).item():
        rows = _without_floors(rows, list(labels))
    unusable = table.frame.height - rows.height
    # A query that was asked twice keeps the span of its answers.
    rows = rows.group_by(*labels).agg(pl.mean("value"), pl.min("low"), pl.max("high")).sort(*labels)
    return Queries(rows, settings, assumed, unusable)


def _false_floor(fields: list[str]) -> pl.Expr:
    """Meta's API at times answers with its floor for an audience of millions, as other numbers show."""
    least = [pl.col("daily").fill_null(0)]
    for field in fields:
        alike = [name for name in fields if name != field]
        least.append((pl.col(field) == ALL) * pl.max("low").over(alike))
        if field == "gender":
            # Few people have no gender on record, so women and men make up most of everyone.
            everyone = ((pl.col(field) == ALL) * pl.col("low")).max().over(alike)
            both = ((pl.col(field) != ALL) * pl.col("high")).sum().over(alike)
            complete = pl.col(field).n_unique().over(alike) == 3
            least.append(complete * (0.8 * everyone - both + pl.col("high")))
    return (pl.col("low") == 0) & (pl.max_horizontal(least) > pl.col("high"))


def _without_floors(rows: pl.DataFrame, fields: list[str]) -> pl.DataFrame:
    """Where some floors are false, none can be trusted. A gender still has at most what the other leaves."""
    alike, everyone, sound = (
        [name for name in fields if name != "gender"],
        pl.col("gender") == ALL,
        pl.col("low") > 0,
    )
    whole, other = (
        pl.col(end).filter(who & sound).max().over(alike)
        for end, who in (("high", everyone), ("low", ~everyone))
    )
    left = pl.when(~everyone, ~_false_floor(fields)).then(whole - other)
    high = pl.when(sound).then("high").when(left.is_not_null()).then(pl.max_horizontal(left, "high"))
    return rows.with_columns(high=high).drop_nulls("high")


def _distinct_labels(found: dict[str, Setting]) -> dict[str, str]:
    """Two places of one name, such as a city with two radii, must stay apart."""
    meanings: dict[str, list[Setting]] = {}
    for setting in dict.fromkeys(found.values()):
        meanings.setdefault(setting.label, []).append(setting)
    return {
        cell: setting.label + (f" ({at + 1})" if (at := meanings[setting.label].index(setting)) else "")
        for cell, setting in found.items()
    }


def _setting(table: Table, column: str, field: str, cell: str) -> Setting:
    try:
        return _understood(field, ast.literal_eval(cell[:100_000]))
    except (ValueError, SyntaxError, TypeError, KeyError, AttributeError, RecursionError, MemoryError):
        row = table.text(column).cast(pl.String).index_of(cell) or 0
        raise table.error(
            row, column, "is not as pySocialWatcher writes it. Use the file that it saved."
        ) from None


def _understood(field: str, value: Any) -> Setting:
    if field == "gender":
        gender = {0: ALL, 1: "male", 2: "female"}[value]
        return Setting(gender, frozenset([gender]), kind="gender")
    if field == "age":
        youngest, oldest = value.get("min") or 13, min(value.get("max") or math.inf, OLDEST)
        label = f"{youngest}-{value['max']}" if value.get("max") else f"{youngest}+"
        return Setting(label, frozenset(range(youngest, int(oldest) + 1)), kind="age")
    if field == "location_types":
        return Setting(", ".join(value.get("location_types") or ["home"]))
    if field == "location":
        places = [place if isinstance(place, dict) else {"name": place} for place in value["values"]]
        label = ", ".join(
            str(place.get("name") or place.get("key") or f"{place['latitude']} {place['longitude']}")
            + (
                f" +{place['radius']} {place.get('distance_unit', '')}"
                if float(place.get("radius", 0))
                else ""
            )
            for place in places
        )
        apart = value["name"] in ("countries", "regions")
        keys = frozenset(str(place.get("key", place.get("name"))) for place in places)
        return Setting(
            label if apart else f"{label} ({value['name']})", keys, kind=value["name"] if apart else None
        )
    if isinstance(value, list):
        return Setting(", ".join(map(str, value)))
    wanted = value.get("or") or value.get("values") or value.get("and") or ()
    return Setting(str(value.get("name") or value), frozenset(wanted), frozenset(value.get("not") or ()))
