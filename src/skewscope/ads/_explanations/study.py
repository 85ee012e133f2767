"""Explanations, campaigns and profiles in whole numbers, so that no two are ever compared as a pair."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.ads._formats.demographics import age_band
from skewscope.ads._formats.disclosures import NOT
from skewscope.ads._formats.evidence import STATED, folded, kind_of
from skewscope.people.groups import gender_of
from skewscope.stats.arrays import Bools, Ints
from skewscope.tables.cells import as_coded, dictionary

SAME_SNAPSHOT = 600  # seconds: rows of one viewer that are recorded closer together are one snapshot
SAME_SHOWING = 2  # seconds: a script may stamp each row of one explanation as it writes it
_SECONDS = 1 << 39  # more than any date is from 1970, either way


@dataclass(frozen=True, slots=True)
class Study:
    """`ad`, `viewer` and `attribute` index the lists of names; explanations and snapshots count from 0.

    shown: explanation, ad, viewer, seen_at, advertiser, handle, the snapshots `before` and `after`, and
        whether it was `parsed` from a platform's own words, and read `whole`; in the order of ad, viewer and time
    said: explanation, attribute, stated; in that order
    targeting: ad, attribute, clause, options (the size of the clause), negated
    snapshots: snapshot, viewer, seen_at
    listed: snapshot, attribute; in that order
    reasons: viewer, attribute, seen_at, reason, activity; for the rows of a page that records reasons
    attributes: name, key (its plain spelling), kind, prevalence (as the campaigns give it)
    """

    shown: pl.DataFrame
    said: pl.DataFrame
    targeting: pl.DataFrame
    snapshots: pl.DataFrame
    listed: pl.DataFrame
    reasons: pl.DataFrame
    attributes: pl.DataFrame
    ads: pl.Series
    viewers: pl.Series

    def lists(self, snapshot: pl.Series, attribute: pl.Series) -> pl.Series:
        """Whether each snapshot lists each attribute; null where there is no snapshot."""
        found = pl.Series(among(snapshot, attribute, self.listed["snapshot"], self.listed["attribute"]))
        return found.set(snapshot.is_null(), None) if snapshot.has_nulls() else found

    def about(self, column: str, attribute: str = "attribute") -> pl.Expr:
        return pl.lit(self.attributes[column]).gather(pl.col(attribute))

    def of(self, column: str) -> pl.Expr:
        """A column of `shown`, for rows that name an explanation."""
        return pl.lit(self.shown[column]).gather(pl.col("explanation")).alias(column)

    def total(self, rows: pl.DataFrame, values: pl.Expr) -> Ints:
        """For every explanation, the sum of `values` over its `rows`."""
        sums = np.zeros(self.shown.height, np.uint64)
        addends = rows.with_columns(addend=values.cast(pl.UInt64).fill_null(0))["addend"]
        np.add.at(sums, rows["explanation"].to_numpy(), addends.to_numpy())
        return sums


def pair(first: str, second: str) -> pl.Expr:
    """Two codes as one number that sorts by both."""
    return pl.col(first).cast(pl.Int64) * 2**32 + pl.col(second)


def among(first: pl.Series, second: pl.Series, firsts: pl.Series, seconds: pl.Series) -> Bools:
    """Whether each pair of `first` and `second` is one of the known pairs."""
    asked, known = (
        pl.DataFrame({"first": one, "second": two}).select(pair("first", "second")).to_series()
        for one, two in ((first, second), (firsts, seconds))
    )
    return asked.is_in(known.implode()).fill_null(False).to_numpy()


def fingerprint(attributes: pl.Expr) -> pl.Expr:
    """One number for a set of attributes, so that sets are compared by grouping."""
    return attributes.hash().sum()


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
    """`shown` and `said`. An attribute that is given both as stated and as potential is stated."""
    keys = ["ad", "viewer", "seen_at", "serial"]
    # The rows of one explanation nearly always stand together, so it is their runs that are sorted.
    rows = rows.with_columns(run=_opens(*keys).cum_sum() - 1)
    later = pl.col("seen_at").diff() > pl.duration(seconds=SAME_SHOWING)
    opens = _opens("ad", "viewer", "serial") | later.fill_null(_opens("seen_at"))
    runs = rows.select(*keys, "advertiser", "handle", "whole", "run").filter(_opens("run")).sort(keys)
    runs = runs.with_columns(
        explanation=opens.cum_sum().cast(pl.Int32) - 1, parsed=pl.col("serial").is_not_null()
    )
    explanation = runs["explanation"].clone().scatter(runs["run"], runs["explanation"]).gather(rows["run"])
    said = rows.select(explanation, "attribute", stated=pl.col("role") == STATED).drop_nulls("attribute")
    said = said.sort(pair("explanation", "attribute") * 2 - pl.col("stated"))
    return runs.filter(_opens("explanation")).drop("serial", "run"), said.filter(
        _opens("explanation", "attribute")
    )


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
    times = np.unique(moments)
    starts = times[np.diff(times, prepend=-_SECONDS) > SAME_SNAPSHOT]
    viewer, second = np.divmod(starts, _SECONDS)
    taken = pl.Series((second - _SECONDS // 2) * 10**6).set(pl.Series(second == 0), None)
    snapshots = pl.DataFrame({"snapshot": np.arange(len(starts)), "viewer": viewer}).cast(pl.Int32)
    snapshot = pl.Series(np.searchsorted(starts, moments, "right") - 1, dtype=pl.Int32)
    listed = profiles.select(snapshot.alias("snapshot"), "attribute").drop_nulls().unique().sort(pl.all())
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
