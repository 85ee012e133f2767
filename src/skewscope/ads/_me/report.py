"""The report "What do they know about me?": who targets a person, by what, and what their page leaves out."""

from functools import partial

import polars as pl

from skewscope.ads._explanations.properties import join
from skewscope.ads._explanations.sensitivity import categories_of, touches
from skewscope.ads._explanations.study import Study
from skewscope.ads._formats.disclosures import Disclosures
from skewscope.ads._formats.evidence import AUDIENCE_KINDS, CUSTOMER_LIST, WEBSITE, kind_of
from skewscope.ads._formats.meta_archive import VIEWED
from skewscope.ads._profile.properties import reached_by
from skewscope.report import Figure, Finding, Report, charts
from skewscope.text import count, listing

MOST_BARS = 15  # what a phone shows at once
CAPTIONS = {
    "advertisers": "Who showed you ads, or has you in an audience.",
    "attributes": "What the ads were aimed at, and whether your profile page shows it.",
    "lists": "Who has you on an uploaded list, or in an audience built from one or from your visits "
    "(member). The other lists are only named by an ad, which may as well exclude them.",
    "sensitive": "Names that contain a word of the list. A match is a hint to look, not proof of what was "
    "meant.",
    "missing": "What ads reached you by, although your profile page does not show it.",
    "page": "What your profile page shows.",
    "words": "The words taken as sensitive. To use your own, give a table like this one with --words.",
}


def report_person(tables: dict[str, pl.DataFrame], files: list[str]) -> Report:
    advertisers, attributes, page = tables["advertisers"], tables["attributes"], tables["page"]
    showing = advertisers.filter(pl.col("ads") > 0)
    summary = [
        f"{count(int(showing['ads'].sum()), 'ad')} from {count(showing.height, 'advertiser')}, most from "
        f"{listing(showing['advertiser'].head(3))}."
        if showing.height
        else "The archive records no ads that you saw.",
        f"They were aimed at {count(attributes.height, 'different attribute')}."
        if attributes.height
        else "It does not say what ads were aimed at, so what your profile page leaves out cannot be told.",
        f"Your profile page shows {count(page.height, 'attribute')}."
        if page.height
        else "It has no profile page, so what that leaves out cannot be told.",
        f"Only {count(len(files), 'file')} of the archive {'was' if len(files) == 1 else 'were'} read: "
        f"{listing(files, 8)}.",
    ]
    if named := tables["lists"].filter(pl.col("member").is_null()).height:
        summary.insert(-1, f"The ads name {count(named, 'list')}, which does not show that you are on any.")
    figures = [
        Figure(title, caption, partial(_most_ads, rows, label))
        for title, caption, rows, label in (
            (
                "Who targets you?",
                f"Up to {MOST_BARS} advertisers, those with the most ads.",
                showing,
                "advertiser",
            ),
            (
                "By what?",
                f"Up to {MOST_BARS} attributes, those that the most ads named.",
                attributes,
                "attribute",
            ),
        )
        if rows.height
    ]
    return Report(
        "What do they know about me?",
        tables,
        _findings(tables),
        summary=summary,
        figures=figures,
        context=f"one archive, {count(int(showing['ads'].sum()), 'ad')}",
        captions=dict(CAPTIONS),
        method=[
            "Everything here is what the platform itself put in the archive, so it is a lower bound on "
            "what it knows. Any age or place on the profile page accounts for age ranges and regions, and "
            "an advertiser named on it accounts for that advertiser's lists. This report holds personal "
            "details: share it with care."
        ],
    )


def _most_ads(rows: pl.DataFrame, label: str) -> list[charts.Chart]:
    return [charts.bars(rows.head(MOST_BARS).select(label, "ads"), label, "ads", axis="ads")]


def _findings(tables: dict[str, pl.DataFrame]) -> list[Finding]:
    findings = []
    if (
        holders := tables["lists"]
        .filter(kind=CUSTOMER_LIST, member=True)["advertiser"]
        .unique(maintain_order=True)
        .to_list()
    ):
        text = (
            f"{count(len(holders), 'advertiser has', 'advertisers have')} you on an uploaded list: "
            f"{listing(holders)}."
        )
        findings.append(Finding("uploaded_lists", text))
    if (missing := tables["missing"]).height:
        names = [
            f"{name} ({kind})"
            for name, kind in missing.unique("type", keep="first", maintain_order=True)
            .select("attribute", "type")
            .iter_rows()
        ]
        text = (
            f"Ads reached you by {count(missing.height, 'attribute')} that your profile page does not "
            f"show, such as {listing(names[:5])}."
        )
        findings.append(Finding("missing_from_page", text))
    for (category,), rows in tables["sensitive"].group_by("category", maintain_order=True):
        names = rows["attribute"].unique(maintain_order=True).to_list()
        text = (
            f"{count(len(names), 'attribute or audience touches', 'attributes or audiences touch')} on "
            f"{category}: {listing(names)}."
        )
        findings.append(Finding("sensitive", text))
    return findings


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
    reached = reached_by(join(study), found.lists)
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
