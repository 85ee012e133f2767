"""Reach estimates as a table of counts: for each group, how many there are and how many are targeted."""

import polars as pl

from skewscope.errors import InputError
from skewscope.people.columns import counts_in
from skewscope.tables.read import Table

SIZE = ("group_size", "relevant", "population", "size")
TARGETED = ("targeted", "reach", "audience")
OVERLAP = (
    "interest_1",
    "interest_2",
    *(f"{part}_aud_{end}" for part in ("int1", "int2", "union") for end in ("low", "high")),
)
COLUMNS = (
    "sensitive",
    "group",
    "rule",
    *(name + end for name in (*SIZE, *TARGETED) for end in ("", "_low", "_high")),
)
# The smallest estimates that Meta has printed over the years; anything below is shown as one of these.
FLOORS = (20, 1000)
DIGITS = 2
_TOTAL = "^((grand )?total.*|sum|all|everyone|overall)$"

ESTIMATES = pl.Schema(
    {"rule": pl.String, "relevant": pl.String, "sensitive": pl.String, "group": pl.String}
    | {name + end: pl.Float64 for name in ("group_size", "targeted") for end in ("", "_low", "_high")}
)


def is_counts(table: Table) -> bool:
    return all(table.find(*names, *(f"{name}_low" for name in names)) for names in (SIZE, TARGETED))


def is_overlaps(table: Table) -> bool:
    return all(map(table.find, OVERLAP))


def _digits(printed: pl.Series) -> int:
    """The significant digits that counts seem to have been rounded to, or 0."""
    significant = printed.cast(pl.Int64).cast(pl.String).str.strip_chars_end("0").str.len_bytes()
    most = max([DIGITS, *significant.unique()])
    return most if (printed % (10 if most == DIGITS else 100) == 0).all() else 0


def unrounded(values: pl.Series, digits: int | None, floor: int | None) -> tuple[pl.DataFrame, str]:
    """The `low` and `high` of the counts that a platform would print as `values`, and what was assumed.

    Platforms have rounded both to the nearest and downwards, so the range allows for either.
    """
    printed = values.drop_nulls()
    if digits is None:
        digits = _digits(printed)
    if floor is None:
        floor = next((least for least in FLOORS if digits and printed.min() == least), 0)
    value = pl.first()
    unit = (10 ** (value.clip(1).log10().add(1e-9).floor() + 1 - digits)).clip(10) if digits else pl.lit(0.0)
    ranges = values.to_frame().select(
        low=pl.when(value <= floor).then(0.0).otherwise(value - unit / 2).clip(0),
        high=value.clip(floor) + (unit - 1).clip(0),
    )
    assumed = f"rounded to {digits} significant digits" if digits else "exact"
    return ranges, assumed + (f", with {floor:,} standing for anything up to that" if floor else "")


def read_counts(
    table: Table, sensitive: list[str], digits: int | None, floor: int | None
) -> tuple[pl.DataFrame, str]:
    """Counts, ranges in a cell (`1,000 - 2,000`, `< 1,000`) or ranges in `_low` and `_high` columns."""
    defaults = {"rule": "the audience", "sensitive": sensitive[0] if sensitive else "group"}
    found = table.frame.select(
        group=table.text(table.require("group", *sensitive), required=True),
        relevant=pl.lit("everyone"),
        **{
            name: table.text(column, required=True) if (column := table.find(name)) else pl.lit(default)
            for name, default in defaults.items()
        },
    ).cast(pl.String)
    is_group = ~found["group"].str.to_lowercase().str.contains(_TOTAL)
    given = [
        _given(table, names).select(pl.when(is_group).then(pl.all()).name.keep())
        for names in (SIZE, TARGETED)
    ]
    ranges, assumed = _widened([part["value"] for part in given], digits, floor)
    for name, part, widened in zip(("group_size", "targeted"), given, ranges, strict=True):
        low, high = (part[end].fill_null(widened[end]) for end in ("low", "high"))
        value = part["value"].fill_null((low + high) / 2)
        found = found.with_columns(value.alias(name), low.alias(f"{name}_low"), high.alias(f"{name}_high"))

    group = pl.struct("rule", "sensitive", pl.col("group").str.to_lowercase())
    for fault, cause in (
        (pl.col("targeted_low") > pl.col("group_size_high"), "more people are targeted than the group has"),
        (~group.is_first_distinct(), 'this group is there twice, and no column "rule" tells the two apart'),
    ):
        if len(rows := found.select(pl.arg_where(fault & is_group)).to_series()):
            raise InputError(f"{table.place(rows[0])}: {cause}. Correct it.")
    assumed = assumed if given[1]["value"].count() else "given as ranges"
    return found.filter(is_group).select(ESTIMATES.names()), assumed


def _widened(
    columns: list[pl.Series], digits: int | None, floor: int | None
) -> tuple[list[pl.DataFrame], str]:
    """Ranges for the sizes and for the targeted. One may be a census's exact counts, and the other a platform's."""
    ranges, assumed = unrounded(pl.concat(columns), digits, floor)
    parts = [*ranges.iter_slices(len(columns[0]))]
    if digits is None and not _digits(pl.concat(columns).drop_nulls()):
        for at, (name, values) in enumerate(zip(("group_size", "targeted"), columns, strict=True)):
            if values.count() and (values >= FLOORS[-1]).all() and _digits(values.drop_nulls()):
                parts[at], rounding = unrounded(values, None, floor)
                assumed = f"exact, but for {name}: {rounding}"
    return parts, assumed


def _given(table: Table, names: tuple[str, ...]) -> pl.DataFrame:
    """`value` where a cell holds one number, and `low` and `high` where it holds a range."""
    ends = [table.find(*(f"{name}_{end}" for name in names)) for end in ("low", "high")]
    if ends[0] and ends[1]:
        low, high = (counts_in(table, end, whole=True) for end in (ends[0], ends[1]))
        value, column = low.clear(len(low)), ends[0]
    else:
        column = table.require(*names)
        text = table.text(column, required=True).cast(pl.String).str.to_lowercase()
        text = text.str.replace(r"^(<|≤|under|below|(fewer|less) than)\s*", "0-")
        parts = text.str.extract_groups(r"^(?<low>\d.*?)\s*(?:-|–|to)\s*(?<high>\d.*)$").struct.unnest()
        value, low, high = (
            counts_in(table, column, whole=True, values=part)
            for part in (text.set(parts["low"].is_not_null(), None), *parts)
        )
    if (bad := (value.is_null() & (low + high).is_null()) | (low > high)).any():
        raise table.error(bad.arg_true()[0], column, "is neither a count nor a range of counts. Correct it.")
    return pl.DataFrame({"value": value, "low": low, "high": high}).cast(pl.Float64)


def read_overlaps(table: Table, total: int | None) -> pl.DataFrame:
    """Sizes of two audiences and of their union, as The Markup published them. The first is the group."""
    ends = {name: table.numbers(table.require(name), required=True) for name in OVERLAP[2:]}
    if total is None or (ends["union_aud_high"] >= total).any():
        raise InputError(
            f"{table.name} gives overlaps of audiences, but not how many people the platform has. "
            "Give that number, which must be above every union, with --total."
        )
    group, rule = (table.text(table.require(name), required=True).cast(pl.String) for name in OVERLAP[:2])
    (group_low, group_high, target_low, target_high, union_low, union_high) = ends.values()
    both = (
        (group_low + target_low - union_high).clip(0),
        (group_high + target_high - union_low).clip(0, target_high),
    )
    rest = (union_low - group_high).clip(0), (union_high - group_low).clip(0, target_high)
    rows = pl.concat(
        pl.DataFrame(
            {"rule": rule, "sensitive": group, "group": name}
            | dict(
                zip(
                    ("group_size_low", "group_size_high", "targeted_low", "targeted_high"),
                    counts,
                    strict=True,
                )
            )
        )
        for name, counts in (
            (group, (group_low, group_high, *both)),
            ("not " + group, (total - group_high, total - group_low, *rest)),
        )
    )
    middles = {
        name: (pl.col(f"{name}_low") + pl.col(f"{name}_high")) / 2 for name in ("group_size", "targeted")
    }
    rows = rows.with_columns(relevant=pl.lit("everyone"), **middles)
    return rows.select(ESTIMATES.names()).unique(
        ["rule", "sensitive", "group"], keep="first", maintain_order=True
    )
