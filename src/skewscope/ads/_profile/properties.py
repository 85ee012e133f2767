"""Whether a profile page shows all that the platform knows, at one moment and over time, and from what."""

import re
from collections import Counter

import polars as pl

from skewscope.ads._explanations.outcome import OF_A_VIEWER, Outcome, by_viewer_and_attribute, first_faults
from skewscope.ads._explanations.properties import Joined, on_snapshots
from skewscope.ads._explanations.study import Study, among
from skewscope.ads._formats.evidence import AUDIENCE_KINDS
from skewscope.tables.cells import as_coded, each_distinct

NEAR = pl.duration(days=1)  # an ad this close to a snapshot is taken to show the same moment
_NO_ADS = (
    "give the ads that the same viewers saw with --explanations; for what both may hide, such as data "
    "brokers' attributes, run ads on them and add --campaigns"
)
_ONE_SNAPSHOT = (
    "record each viewer's page on at least two days, with seen_at; or give two archives of one person with "
    "--one-viewer"
)

# A reason is vague if it points to a kind of activity, and specific if it names the one.
_VAGUE = re.compile(
    r"related to|relevant to|such as|similar to|based on (what|your|activity|a comb)|your activity|"
    r"\b((?-i:may|might)|we think)\b|"
    r"^(inferred|unknown|none|other)\W*$|\b(pages|ads|apps|posts|sites|websites)\W*$|"
    r"\b(an?|some|certain|several) (\w+ )?(page|ad|app|post|site|website|video|product|link)s?\b"
    r'(?! ?(:|called|named|"))',
    re.IGNORECASE,
)
_SPECIFIC = re.compile(
    r"\b(liked?|follow(ed)?|click(ed)?|visit(ed)?|install(ed)?|bought|purchased?|watch(ed)?|search(ed)?|"
    r"join(ed)?|add(ed)?|enter(ed)?|shared?|check(ed)? in|told us|read|view(ed)?)\b[ :_]+\S",
    re.IGNORECASE,
)
# The words of a name, as in "the Page Google Ads", say nothing of how vague the reason is.
_NAME = re.compile(r'"[^"]*"|“[^”]*”|\bthe (?i:page|app|site|website|video|post|ad|product):? [A-Z\d].*')
MISSING = 'record the reason that the page gives for each attribute in a column "reason" (archives hold none)'


def reached_by(joined: Joined, lists: pl.DataFrame) -> pl.DataFrame:
    """Each attribute that an ad is known to have reached a viewer by; `held` if the page showed it then.

    One's own ads prove their attributes whatever the explanation says, and so bring out what a platform
    hides in both places. Of an OR they prove only that the viewer had one.
    """
    study, columns = joined.study, ["explanation", "attribute", "held"]
    aims, claims = (
        rows.with_columns(held=had | has).drop_nulls("held")
        for rows in (joined.aims, joined.claims.filter("stated", pl.col("used").is_null()))
        for had, has in [on_snapshots(study, rows)]
    )
    either = aims.filter(pl.col("options") > 1).filter(~pl.col("held").any().over("explanation", "clause"))
    either = either.sort("stated", "attribute", descending=[True, False]).unique(
        ["explanation", "clause"], keep="first"
    )
    rows = pl.concat(
        [
            aims.filter((pl.col("options") == 1) | pl.col("held")).select(*columns, one_of=False),
            either.select(*columns, one_of=True),
            claims.select(*columns, one_of=False),
        ]
    )
    special = ~pl.col("held") & (
        study.of("parsed") | pl.lit(study.attributes["kind"].eq_missing("age")).gather(pl.col("attribute"))
    )
    rows = pl.concat(
        [rows.filter(~special), _second_look(study, rows.filter(special), lists).select(rows.columns)]
    )
    return rows.with_columns(study.of("viewer"))


def _second_look(study: Study, rows: pl.DataFrame, lists: pl.DataFrame) -> pl.DataFrame:
    """A page accounts for "18 and up" by any age, for a country by any place, and for lists by their holder.

    The device in use says nothing of the viewer, and is left out. So is a list that the page does not bear
    out: X (which gives handles) names every list of a campaign, also those that it excludes.
    """
    kind = pl.col("kind")
    rows = rows.with_columns(
        *map(study.of, ("viewer", "before", "advertiser", "handle")), kind=study.about("kind")
    )
    listed = study.listed.join(rows.select(snapshot="before"), on="snapshot", how="semi")
    kinds = listed.select(before="snapshot", kind=study.about("kind"), has_kind=True).unique()
    rows = rows.filter(kind.ne_missing("device")).join(kinds, on=["before", "kind"], how="left")
    holders = lists.select(pl.format("{}\0{}", "viewer", pl.col("advertiser").str.to_lowercase())).to_series()
    viewer = pl.lit(study.viewers).gather(pl.col("viewer"))
    admitted = pl.any_horizontal(
        pl.format("{}\0{}", viewer, pl.col(name).cast(pl.String).str.to_lowercase()).is_in(holders.implode())
        for name in ("advertiser", "handle")
    )
    is_list = kind.is_in(AUDIENCE_KINDS).fill_null(False)
    held = (kind.is_in(["age", "location"]) & pl.col("has_kind") | is_list & admitted).fill_null(False)
    return rows.with_columns(held=held).filter(pl.col("held") | ~is_list | pl.col("handle").is_null())


def page_completeness(study: Study, reached: pl.DataFrame) -> tuple[Outcome, Outcome]:
    """Snapshot and temporal completeness. A missing attribute counts against one of them, never both."""
    passing = _came_and_went(study, reached.filter(~pl.col("held")))
    excused = among(reached["viewer"], reached["attribute"], passing["viewer"], passing["attribute"])
    rows = reached.filter(pl.col("held") | pl.Series(~excused))
    cases = by_viewer_and_attribute(rows)
    detail = (
        pl.when("one_of")
        .then(pl.lit("an ad reached the viewer by this or an alternative to it, and the page shows none"))
        .when(study.about("kind") == "data broker")
        .then(pl.lit("an ad reached the viewer by this data broker's attribute, but the page omits it"))
        .otherwise(pl.lit("an ad reached the viewer by it, but the page does not show it"))
    )
    broken = _examples(study, rows.filter(~pl.col("held")), cases).with_columns(detail=detail)
    return Outcome("snapshot_completeness", OF_A_VIEWER, _NO_ADS, cases, broken), _temporal(study, passing)


def _came_and_went(study: Study, missing: pl.DataFrame) -> pl.DataFrame:
    """The attributes whose ads all fall well within one gap between snapshots, and that other pages show."""
    moment, seen_at = pl.lit(study.snapshots["seen_at"]).gather, pl.col("seen_at")
    far = (seen_at - moment(pl.col("before")) > NEAR) & (moment(pl.col("after")) - seen_at > NEAR)
    gaps = study.shown.select(gap=pl.when(far).then("before").otherwise(-1))["gap"]
    if not (gaps >= 0).any():
        return missing.clear()
    showable = pl.col("attribute").is_in(study.listed["attribute"].unique().implode())
    rows = missing.with_columns(gap=gaps.gather(missing["explanation"])).filter(showable)
    rows = rows.group_by("viewer", "attribute").agg(pl.min("explanation", "gap"), last=pl.max("gap"))
    return rows.filter(pl.col("gap") >= 0, pl.col("gap") == pl.col("last"))


def _examples(study: Study, faults: pl.DataFrame, cases: pl.DataFrame) -> pl.DataFrame:
    """One ad for each of the first few cases that failed."""
    wanted = first_faults(cases)
    rows = faults.filter(among(faults["viewer"], faults["attribute"], wanted["viewer"], wanted["attribute"]))
    rows = rows.sort("explanation").unique(["viewer", "attribute"], keep="first")
    return rows.with_columns(study.of("ad"), study.of("seen_at"))


def _temporal(study: Study, passing: pl.DataFrame) -> Outcome:
    """An attribute that the page once listed stays on it, if only marked as removed."""
    owners, snapshot = study.snapshots["viewer"], pl.col("snapshot")
    rows = study.listed.filter((owners == owners.shift(-1)).gather(study.listed["snapshot"]))
    rows = rows.with_columns(
        viewer=owners.gather(rows["snapshot"]), held=study.lists(rows["snapshot"] + 1, rows["attribute"])
    )
    keys = ["viewer", "attribute"]
    cases = by_viewer_and_attribute(
        pl.concat([rows.select(*keys, "held"), passing.select(*keys, held=False)])
    )
    gone = (
        rows.filter(~pl.col("held"))
        .join(first_faults(cases), on=keys, how="semi")
        .group_by(keys)
        .agg(snapshot.min())
    )
    broken = [
        _examples(study, passing, cases).with_columns(
            detail=pl.lit("an ad reached the viewer by it between two snapshots, and neither shows it")
        ),
        gone.with_columns(
            seen_at=study.snapshots["seen_at"].gather(gone["snapshot"] + 1),
            detail=pl.lit("was on the snapshot before, and has gone without a trace"),
        ),
    ]
    return Outcome(
        "temporal_completeness", OF_A_VIEWER, _ONE_SNAPSHOT, cases, pl.concat(broken, how="diagonal")
    )


def specificity(study: Study, unread: Counter[tuple[str, str]]) -> Outcome:
    """An attribute holds if any of its reasons is specific. Wording that is neither is added to `unread`."""
    verdicts = each_distinct(as_coded(study.reasons["reason"]), _verdicts)
    rows = study.reasons.with_columns(held=pl.col("activity").is_not_null() | verdicts)
    for text, times in rows.filter(pl.col("held").is_null()).group_by("reason").len().iter_rows():
        unread["reasons of the profile page", text] += times
    cases = by_viewer_and_attribute(rows.drop_nulls("held"), any_will_do=True)
    vague = rows.filter(~pl.col("held")).join(first_faults(cases), on=["viewer", "attribute"], how="semi")
    vague = vague.group_by("viewer", "attribute").agg(
        pl.min("seen_at"), pl.col("reason").cast(pl.String).min()
    )
    detail = (
        pl.when(reason="")
        .then(pl.lit("no reason is given"))
        .otherwise("names no activity: " + pl.col("reason"))
    )
    return Outcome("specificity", OF_A_VIEWER, MISSING, cases, vague.with_columns(ad=None, detail=detail))


def _verdicts(reasons: pl.Series) -> pl.Series:
    return pl.Series([_is_specific(text) for text in reasons], dtype=pl.Boolean)


def _is_specific(reason: str) -> bool | None:
    text = _NAME.sub('"name"', " ".join(reason[:1000].split()))
    return False if not text or _VAGUE.search(text) else True if _SPECIFIC.search(text) else None
