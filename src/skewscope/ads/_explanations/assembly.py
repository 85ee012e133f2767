"""Number the names in explanations, campaigns and profiles, and put each in order."""

from collections.abc import Callable

import numpy as np
import polars as pl

from skewscope.ads._explanations.study import Study, fingerprint
from skewscope.ads._formats.evidence import STATED, folded, kind_of
from skewscope.ads._formats.plain_tables import NOT
from skewscope.people.demographics import age_band, gender_of
from skewscope.people.duplicates import distinct
from skewscope.stats.arrays import Ints, stable_order
from skewscope.tables.cells import as_coded, dictionary

SAME_SNAPSHOT = 600  # seconds: rows of one viewer that are recorded closer together are one snapshot
SAME_SHOWING = 2  # seconds: a script may stamp each row of one explanation as it writes it
_SECONDS = 1 << 39  # more than any date is from 1970, either way


def same_attribute(names: pl.Series) -> pl.Series:
    """One spelling for `The Hague` and `hague`, `Women` and `female`, `18 and older` and `18+`."""
    plain = folded(names).str.strip_prefix("the ")
    special = plain.filter(plain.str.contains("^([0-9]+ ?(-|[+]|to |and |or )|(wo)?men$|(fe)?males?$)"))
    return plain.replace({name: gender_of(name) or age_band(name) or name for name in special})


def assemble(explanations: pl.DataFrame, campaigns: pl.DataFrame, profiles: pl.DataFrame) -> Study:
    aimed = (NOT + campaigns["attribute"]).zip_with(campaigns["negated"], campaigns["attribute"])
    names, (said, aimed, listed) = _encode(
        [explanations["attribute"], aimed, profiles["attribute"]], same_attribute
    )
    ads, (seen, run) = _encode([explanations["ad"], campaigns["ad"]], folded)
    viewers, (saw, owner) = _encode([explanations["viewer"], profiles["viewer"]], folded)
    explanations = explanations.with_columns(attribute=said, ad=seen, viewer=saw)
    campaigns = campaigns.with_columns(attribute=aimed, ad=run)
    profiles = profiles.with_columns(attribute=listed, viewer=owner)

    shown, stated = _explanations(explanations)
    snapshots, on_page = _snapshots(profiles)
    return Study(
        shown=_between(shown, snapshots, len(viewers)),
        said=stated,
        targeting=_clauses(campaigns),
        snapshots=snapshots,
        listed=on_page,
        reasons=profiles.drop("type").drop_nulls(["attribute", "reason"]),
        attributes=_attributes(names, [explanations, campaigns, profiles], campaigns),
        ads=ads,
        viewers=viewers,
    )


def _encode(
    columns: list[pl.Series], spell: Callable[[pl.Series], pl.Series]
) -> tuple[pl.Series, list[pl.Series]]:
    """The distinct names of several columns in order, and each column as indices into them."""
    coded = [*map(as_coded, columns)]
    words = [words for column in coded if (words := dictionary(column)) is not None]
    names = pl.concat(words).rename("name")
    # A dictionary may hold words that no row has any longer.
    used = [
        np.bincount(part.to_physical().drop_nulls().to_numpy(), minlength=len(own))
        for part, own in zip(coded, words, strict=True)
    ]
    codes = spell(names).set(pl.Series(np.concatenate(used) == 0), None).rank("dense").cast(pl.Int32) - 1
    starts = np.cumsum([0, *map(len, words)])
    indices = [
        codes[start:].gather(column.to_physical()) for start, column in zip(starts, coded, strict=False)
    ]
    spellings = names.to_frame().with_columns(code=codes).drop_nulls().sort("code", "name")
    return spellings.filter(_opens("code"))["name"], indices


def _opens(*keys: str) -> pl.Expr:
    """Whether a row differs from the one before it."""
    return pl.any_horizontal(pl.col(key).ne_missing(pl.col(key).shift()) for key in keys)


def _explanations(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    # The rows of one explanation nearly always stand together, so it is their runs that are sorted.
    keys = ["ad", "viewer", "seen_at", "serial"]
    opens = rows.select(_opens(*keys)).to_series()
    runs = rows.select(*keys, "advertiser", "handle", "whole").filter(opens)
    order = _order(runs)
    later = pl.col("seen_at").diff() > pl.duration(seconds=SAME_SHOWING)
    runs = runs[order].with_columns(
        opens=_opens("ad", "viewer", "serial") | later.fill_null(_opens("seen_at"))
    )
    runs = runs.with_columns(explanation=pl.col("opens").cum_sum().cast(pl.Int32) - 1)
    of_run = np.empty(len(order), np.int64)
    of_run[order] = runs["explanation"].to_numpy()
    shown = (
        runs.filter("opens").drop("opens").with_columns(parsed=pl.col("serial").is_not_null()).drop("serial")
    )

    attribute = rows["attribute"].fill_null(-1).to_numpy()
    potential = rows.select(pl.col("role") != STATED).to_series().fill_null(False).to_numpy()
    packed = (of_run[opens.cum_sum().to_numpy() - 1] << 32) + 2 * attribute + potential
    packed = distinct(packed[attribute >= 0], ignored_bits=1)
    said = {"explanation": packed >> 32, "attribute": (packed & 0xFFFFFFFF) >> 1}
    return shown, pl.DataFrame(said).cast(pl.Int32).with_columns(stated=pl.Series(packed & 1 == 0))


def _order(runs: pl.DataFrame) -> Ints:
    """By ad, viewer and time. Sorting single numbers in turn is several times faster than sorting rows."""
    time = runs.select(pl.col("seen_at").to_physical().fill_null(0)).to_series().to_numpy()
    order = np.argsort(time, kind="stable" if runs["serial"].count() else None)
    for name in ("viewer", "ad"):
        order = order[stable_order(runs[name].fill_null(-1).to_numpy()[order] + 1)]
    return order


def _clauses(campaigns: pl.DataFrame) -> pl.DataFrame:
    alone = pl.col("clause").is_null() | pl.col("negated")
    label = pl.when(alone).then(pl.format("\0{}", "attribute")).otherwise("clause")
    rows = campaigns.select("ad", "attribute", "negated", clause=label).unique()
    # A clause is known by its attributes, so that two ads with the same targeting have the same clauses.
    rows = rows.with_columns(
        clause=fingerprint(pl.col("attribute")).over("ad", "clause"), options=pl.len().over("ad", "clause")
    )
    return rows.unique().sort("ad", "attribute", "clause")


def _moments(rows: pl.DataFrame) -> Ints:
    """Viewer and time as one number that sorts by both. Without a time, it is the viewer's earliest."""
    second = (pl.col("seen_at").dt.epoch("s") + _SECONDS // 2).fill_null(0)
    return (
        rows.select(pl.col("viewer").fill_null(-1).cast(pl.Int64) * _SECONDS + second).to_series().to_numpy()
    )


def _snapshots(profiles: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    moments = _moments(profiles)
    times = distinct(moments)
    starts = times[np.diff(times, prepend=-_SECONDS) > SAME_SNAPSHOT]
    viewer, second = np.divmod(starts, _SECONDS)
    taken = pl.Series((second - _SECONDS // 2) * 10**6).set(pl.Series(second == 0), None)
    snapshots = pl.DataFrame({"snapshot": np.arange(len(starts)), "viewer": viewer}).cast(pl.Int32)
    attribute = profiles["attribute"].fill_null(-1).to_numpy()
    packed = distinct((((np.searchsorted(starts, moments, "right") - 1) << 32) + attribute)[attribute >= 0])
    listed = pl.DataFrame({"snapshot": packed >> 32, "attribute": packed & 0xFFFFFFFF}).cast(pl.Int32)
    return snapshots.with_columns(seen_at=taken.cast(profiles.schema["seen_at"])), listed


def _between(shown: pl.DataFrame, snapshots: pl.DataFrame, viewers: int) -> pl.DataFrame:
    """The snapshots on either side of each explanation. Past the first or the last, both are that one."""
    edges = np.searchsorted(snapshots["viewer"].to_numpy(), np.arange(viewers + 2))
    viewer = shown["viewer"].fill_null(viewers).to_numpy()
    before, after = first, last = edges[viewer], edges[viewer + 1] - 1
    if (first < last).any():
        starts, moments, dated = (
            _moments(snapshots),
            _moments(shown),
            shown["seen_at"].is_not_null().to_numpy(),
        )
        later = np.searchsorted(starts, moments)
        exact = starts.take(later, mode="clip") == moments
        before = np.where(dated, (later - 1 + exact).clip(first, last), first)
        after = np.where(dated, later.clip(first, last), last)
    sides = {"before": before, "after": after}
    return shown.with_columns(
        pl.when(pl.Series(first <= last)).then(pl.Series(side, dtype=pl.Int32)).alias(name)
        for name, side in sides.items()
    )


def _attributes(names: pl.Series, typed: list[pl.DataFrame], campaigns: pl.DataFrame) -> pl.DataFrame:
    """An attribute's kind is the type that a table gives it, or else the word before a colon in its name."""
    kinds = pl.concat(
        rows.select("attribute", "type").drop_nulls().unique().cast({"type": pl.String}) for rows in typed
    )
    kinds = kinds.group_by("attribute").agg(kind=kind_of(pl.col("type")).min())
    sizes = campaigns.group_by("attribute").agg(pl.max("prevalence"))
    rows = pl.DataFrame(
        {"attribute": np.arange(len(names), dtype=np.int32), "name": names, "key": same_attribute(names)}
    )
    key = pl.col("key")
    evident = (
        pl.when(key.is_in(["female", "male"]))
        .then(pl.lit("gender"))
        .when(key.str.contains("^[0-9]{1,2}(-[0-9]{1,2}|[+])$"))
        .then(pl.lit("age"))
        .otherwise(kind_of(key.str.extract("^([a-z_ ]{2,20}):")))
    )
    for part in (kinds, sizes):
        rows = rows.join(part, on="attribute", how="left", maintain_order="left")
    return rows.select("name", "key", "prevalence", kind=pl.coalesce("kind", evident))
