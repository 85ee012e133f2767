"""What one person's archive says: who targets them, by what, and what their profile page leaves out."""

import polars as pl

from skewscope.ads._explanations import ad_properties, page_properties
from skewscope.ads._explanations.sensitivity import categories_of, touches
from skewscope.ads._explanations.study import Study
from skewscope.ads._formats.disclosures import Disclosures
from skewscope.ads._formats.evidence import AUDIENCE_KINDS, CUSTOMER_LIST, WEBSITE, kind_of
from skewscope.ads._formats.meta_archive import VIEWED


def personal_tables(study: Study, found: Disclosures, words: pl.DataFrame) -> dict[str, pl.DataFrame]:
    attributes, lists = _attributes(study, found, words), _lists(found)
    page = found.page.select("attribute", "type").unique().sort("type", "attribute")
    named = pl.concat(
        [
            attributes.filter(~pl.col("type").is_in(AUDIENCE_KINDS).fill_null(False)).select(
                "attribute", "type", where=pl.lit("used by ads"), ads="ads"
            ),
            page.filter(pl.col("type") != "Show").with_columns(
                where=pl.lit("profile page"), ads=pl.lit(None, pl.Int64)
            ),
            lists.filter("member")
            .select(
                attribute="advertiser",
                type="kind",
                where=pl.lit("has you in an audience"),
                ads=pl.lit(None, pl.Int64),
            )
            .unique(maintain_order=True),
        ]
    )
    touched = touches(named["attribute"], words)
    sensitive = touched.select("category").hstack(named[touched["at"]]).with_columns(touched["word"])
    return {
        "advertisers": _advertisers(found, lists.filter("member")),
        "attributes": attributes,
        "lists": lists,
        "sensitive": sensitive.sort("category", maintain_order=True),
        "missing": attributes.filter(~pl.col("on_page")).drop("on_page"),
        "page": page,
        "words": words,
    }


def _joined(values: pl.Expr) -> pl.Expr:
    return values.drop_nulls().unique().sort().str.join(", ").replace("", None)


def _attributes(study: Study, found: Disclosures, words: pl.DataFrame) -> pl.DataFrame:
    """`on_page` is null where the archive has no profile page, or for what is not about the person."""
    reached = page_properties.reached_by(ad_properties.join(study), found.lists)
    shown = reached.group_by("attribute").agg(on_page=pl.col("held").all())
    rows = study.said.hstack(study.shown[study.said["explanation"]].select("advertiser"))
    rows = rows.group_by("attribute").agg(
        ads=pl.len().cast(pl.Int64), advertisers=_joined(pl.col("advertiser"))
    )
    rows = rows.join(shown, on="attribute", how="left").sort("ads", "attribute", descending=[True, False])
    rows = rows.select(
        study.about("name").alias("attribute"),
        study.about("kind").alias("type"),
        "ads",
        "on_page",
        "advertisers",
    )
    return rows.insert_column(4, categories_of(rows["attribute"], words).alias("sensitive"))


def _lists(found: Disclosures) -> pl.DataFrame:
    """The audiences that the archive names (X does so by handle), and the lists that ads name.

    Only the first show that one is a `member`: an ad names all its lists, also those that it excludes.
    """
    kinds = {"list": CUSTOMER_LIST, "activity": WEBSITE}
    rows = found.explanations.with_columns(
        kind=kind_of(pl.col("type")).replace_strict(kinds, default=None)
    ).drop_nulls("kind")
    rows = rows.with_columns(list=pl.when(pl.col("attribute") != pl.col("type")).then("attribute"))
    used = rows.group_by("advertiser", "kind", "list").agg(ads=pl.col("serial").n_unique().cast(pl.Int64))
    names = (
        found.explanations.select(pl.col("handle").str.to_lowercase(), "advertiser")
        .drop_nulls()
        .group_by("handle")
        .min()
    )
    held = found.lists.select(
        pl.col("advertiser")
        .str.to_lowercase()
        .replace_strict(
            names["handle"], names["advertiser"], default=pl.col("advertiser"), return_dtype=pl.String
        ),
        "kind",
    ).unique()
    rows = pl.concat([held.with_columns(member=True), used.with_columns(member=None)], how="diagonal_relaxed")
    return rows.select("advertiser", "kind", "member", "list", "ads").sort(
        "member",
        pl.col("kind") != CUSTOMER_LIST,
        "kind",
        -pl.col("ads"),
        "advertiser",
        "list",
        nulls_last=True,
    )


def _advertisers(found: Disclosures, lists: pl.DataFrame) -> pl.DataFrame:
    explained = found.explanations.group_by("advertiser").agg(
        ads=pl.col("serial").n_unique(),
        targeted_by=_joined(kind_of(pl.col("type"))),
        first_seen=pl.min("seen_at"),
        last_seen=pl.max("seen_at"),
    )
    viewed = pl.col("action") == VIEWED
    engaged = found.engagements.group_by("advertiser").agg(viewed=viewed.sum(), engagements=(~viewed).sum())
    rows = explained.join(engaged, on="advertiser", how="full", coalesce=True)
    rows = rows.join(
        lists.group_by("advertiser").agg(audiences=_joined(pl.col("kind"))),
        on="advertiser",
        how="full",
        coalesce=True,
    )
    return rows.select(
        "advertiser",
        pl.sum_horizontal("ads", "viewed").cast(pl.Int64),
        pl.col("engagements").fill_null(0).cast(pl.Int64),
        *("targeted_by", "audiences", "first_seen", "last_seen"),
    ).sort("ads", "engagements", "advertiser", descending=[True, True, False])
