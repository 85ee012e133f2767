"""Explanations, campaigns and profiles in whole numbers, so that every comparison is a join or a grouping."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.formats.ads.demographics import age_band, gender_of
from skewscope.formats.ads.evidence import STATED, kind_of
from skewscope.formats.ads.plain_tables import NOT
from skewscope.formats.cells import coded_text, dictionary

# Rows of one viewer that are recorded closer together than this are one snapshot.
SAME_SNAPSHOT = pl.duration(minutes=10)
_STRIDE = 1 << 32


@dataclass(frozen=True, slots=True)
class Study:
    """`ad`, `viewer` and `attribute` are indices into the lists of names; the rest are numbered in order.

    shown: explanation, ad, viewer, seen_at, advertiser, handle, parsed, and the snapshots `before` and `after`
    said: explanation, attribute, stated
    targeting: ad, attribute, clause, options (the size of the clause), negated
    snapshots: snapshot, viewer, seen_at
    listed: snapshot, attribute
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

    def has(self, snapshot: str, attribute: str = "attribute") -> pl.Expr:
        """Whether the snapshot lists the attribute; null where there is no snapshot."""
        return pair(snapshot, attribute).is_in(
            self.listed.select(pair("snapshot", "attribute")).to_series().implode()
        )

    def about(self, column: str, attribute: str = "attribute") -> pl.Expr:
        return pl.lit(self.attributes[column]).gather(pl.col(attribute))


def pair(first: str, second: str) -> pl.Expr:
    return pl.col(first).cast(pl.Int64) * _STRIDE + pl.col(second)


def fingerprint(attributes: pl.Expr) -> pl.Expr:
    """One number for a set of attributes, so that sets are compared by grouping and never pair by pair."""
    return attributes.hash().sum()


def same_attribute(names: pl.Series) -> pl.Series:
    """One spelling for `The Netherlands` and `netherlands`, `Women` and `female`, `18 and older` and `18+`."""
    plain = names.str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_prefix("the ")
    special = plain.filter(plain.str.contains(r"^(\d+ ?(-|–|\+|to |and |or )|(wo)?men$|(fe)?males?$)"))
    return plain.replace({name: gender_of(name) or age_band(name) or name for name in special})


def encode(
    columns: list[pl.Series], spell: Callable[[pl.Series], pl.Series] | None = None
) -> tuple[pl.Series, list[pl.Series]]:
    """The distinct names of several columns in order, and each column as indices into them."""
    coded = [
        column if dictionary(column) is not None else column.cast(pl.String).cast(coded_text())
        for column in columns
    ]
    words = [words for column in coded if (words := dictionary(column)) is not None]
    names = pl.DataFrame({"name": pl.concat(words)})
    names = names.with_columns(
        code=(spell(names["name"]) if spell else names["name"]).rank("dense").cast(pl.Int32) - 1
    )
    starts = np.cumsum([0, *map(len, words)])
    indices = [
        names["code"].slice(start, len(part)).gather(column.to_physical())
        for start, part, column in zip(starts, words, coded, strict=False)
    ]
    return names.drop_nulls().group_by("code").agg(pl.min("name")).sort("code")["name"], indices


def assemble(explanations: pl.DataFrame, campaigns: pl.DataFrame, profiles: pl.DataFrame) -> Study:
    excluded = (NOT + campaigns["attribute"]).zip_with(campaigns["negated"], campaigns["attribute"])
    names, (said, aimed, listed) = encode(
        [explanations["attribute"], excluded, profiles["attribute"]], same_attribute
    )
    ads, (seen, run) = encode([explanations["ad"], campaigns["ad"]])
    viewers, (saw, owner) = encode([explanations["viewer"], profiles["viewer"]])
    explanations = explanations.with_columns(attribute=said, ad=seen, viewer=saw)
    campaigns = campaigns.with_columns(attribute=aimed, ad=run)
    profiles = profiles.with_columns(attribute=listed, viewer=owner)

    keys = ["ad", "viewer", "seen_at", "serial"]
    rows = explanations.sort(keys, nulls_last=True)
    opens = pl.any_horizontal(pl.col(key).ne_missing(pl.col(key).shift()) for key in keys)
    rows = rows.with_columns(opens=opens).with_columns(
        explanation=pl.col("opens").cum_sum().cast(pl.Int32) - 1
    )
    shown = rows.filter("opens").select(
        "explanation",
        "ad",
        "viewer",
        "seen_at",
        "advertiser",
        "handle",
        parsed=pl.col("serial").is_not_null(),
    )
    stated = rows.drop_nulls("attribute").select("explanation", "attribute", stated=pl.col("role") == STATED)
    stated = stated.group_by("explanation", "attribute").agg(pl.col("stated").any())

    snapshots, on_page = _snapshots(profiles)
    return Study(
        _between(shown, snapshots), stated, _clauses(campaigns), snapshots, on_page,
        profiles.drop("type").drop_nulls(["attribute", "reason"]),
        _attributes(names, [explanations, campaigns, profiles], campaigns), ads, viewers,
    )  # fmt: skip


def _clauses(campaigns: pl.DataFrame) -> pl.DataFrame:
    alone = pl.col("clause").is_null() | pl.col("negated")
    label = pl.when(alone).then(pl.format("\0{}", "attribute")).otherwise("clause")
    rows = campaigns.select("ad", "attribute", "negated", clause=label).unique()
    # A clause is known by its attributes, so that two ads with the same targeting have the same clauses.
    rows = rows.with_columns(
        clause=fingerprint(pl.col("attribute")).over("ad", "clause"), options=pl.len().over("ad", "clause")
    )
    return rows.unique().sort("ad", "attribute", "clause")


def _snapshots(profiles: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    moments = profiles.select("viewer", "seen_at").unique().sort("viewer", "seen_at")
    opens = pl.col("viewer").ne_missing(pl.col("viewer").shift()) | (
        pl.col("seen_at").diff() > SAME_SNAPSHOT
    ).fill_null(False)
    moments = moments.with_columns(snapshot=opens.cum_sum().cast(pl.Int32) - 1)
    listed = profiles.join(moments, on=["viewer", "seen_at"], nulls_equal=True).select(
        "snapshot", "attribute"
    )
    return moments.unique("snapshot", keep="first", maintain_order=True), listed.drop_nulls().unique()


def _between(shown: pl.DataFrame, snapshots: pl.DataFrame) -> pl.DataFrame:
    """The snapshots on either side of each explanation. Past the first or the last, both are that one."""
    ends = snapshots.group_by("viewer").agg(first=pl.min("snapshot"), last=pl.max("snapshot"))
    shown = shown.join(ends, on="viewer", how="left", maintain_order="left")
    dated = (
        shown.filter(pl.col("first") < pl.col("last"))
        .select("explanation", "viewer", "seen_at")
        .drop_nulls()
        .sort("seen_at")
    )
    for name, strategy in (("before", "backward"), ("after", "forward")):
        side = snapshots.drop_nulls().sort("seen_at").rename({"snapshot": name})
        dated = dated.join_asof(side, on="seen_at", by="viewer", strategy=strategy, check_sortedness=False)  # type: ignore[arg-type]
    shown = shown.join(
        dated.select("explanation", "before", "after"), on="explanation", how="left", maintain_order="left"
    )
    return shown.with_columns(before=pl.coalesce("before", "first"), after=pl.coalesce("after", "last")).drop(
        "first", "last"
    )


def _attributes(names: pl.Series, typed: list[pl.DataFrame], campaigns: pl.DataFrame) -> pl.DataFrame:
    """An attribute's kind is the type that any table gives it, or else the word before a colon in its name."""
    kinds = pl.concat(
        rows.select("attribute", "type").drop_nulls().unique().cast({"type": pl.String}) for rows in typed
    )
    kinds = kinds.group_by("attribute").agg(kind=kind_of(pl.col("type")).min())
    sizes = campaigns.group_by("attribute").agg(pl.max("prevalence"))
    rows = names.to_frame("name").with_row_index("attribute").cast({"attribute": pl.Int32})
    rows = rows.with_columns(key=same_attribute(names))
    key = pl.col("key")
    evident = (
        pl.when(key.is_in(["female", "male"])).then(pl.lit("gender"))
        .when(key.str.contains(r"^\d\d?(-\d\d?|\+)$")).then(pl.lit("age"))
        .otherwise(kind_of(key.str.extract(r"^([a-z_ ]{2,20}):")))
    )  # fmt: skip
    for part in (kinds, sizes):
        rows = rows.join(part, on="attribute", how="left", maintain_order="left")
    return rows.select("name", "key", "prevalence", kind=pl.coalesce("kind", evident))
