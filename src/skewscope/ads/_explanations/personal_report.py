"""The report "What do they know about me?"."""

from functools import partial

import polars as pl

from skewscope.ads._formats.evidence import CUSTOMER_LIST
from skewscope.report import Figure, Finding, Report, charts
from skewscope.text import count, listing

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
            ("Who targets you?", "The advertisers with the most ads.", showing, "advertiser"),
            ("By what?", "The attributes that the most ads were aimed at.", attributes, "attribute"),
        )
        if rows.height
    ]
    return Report(
        "What do they know about me?",
        tables,
        _findings(tables),
        summary=summary,
        figures=figures,
        captions=dict(CAPTIONS),
        method=[
            "Everything here is what the platform itself put in the archive, so it is a lower bound on "
            "what it knows. Any age or place on the profile page accounts for age ranges and regions, and "
            "an advertiser named on it accounts for that advertiser's lists. This report holds personal "
            "details: share it with care."
        ],
    )


def _most_ads(rows: pl.DataFrame, label: str) -> list[charts.Chart]:
    return [charts.bars(rows.head(15).select(label, "ads"), label, "ads", axis="ads")]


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
