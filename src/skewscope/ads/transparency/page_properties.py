"""The three properties of data explanations: what a profile page says of the attributes it lists."""

import re
from collections import Counter

import polars as pl

from skewscope.ads.transparency.ad_properties import Joined
from skewscope.ads.transparency.outcome import Outcome
from skewscope.ads.transparency.study import Study, pair

# A reason is vague if it points to a kind of activity, and specific if it names the one.
_VAGUE = re.compile(
    r"related to|relevant to|such as|similar to|based on (what|your|activity|a comb)|\b(may|might|we think)\b|"
    r"your activity|\b(an?|some|certain|several) (\w+ )?(page|ad|app|post|site|website|video|product|link)s?\b"
    r"(?! ?(:|called|named|\"))|^(inferred|unknown|none|other)\W*$|\b(pages|ads|apps|posts|sites|websites)\W*$",
    re.IGNORECASE,
)
_SPECIFIC = re.compile(
    r"\b(liked?|follow(ed)?|click(ed)?|visit(ed)?|install(ed)?|bought|purchased?|watch(ed)?|search(ed)?|"
    r"join(ed)?|add(ed)?|enter(ed)?|shared?|check(ed)? in|told us|read|view(ed)?)\b[ :_]+\S",
    re.IGNORECASE,
)
NEAR = pl.duration(days=1)  # an ad this close to a snapshot is taken to show the same moment
_NOT_ABOUT_THE_VIEWER = ("device",)
_SHOWN_BY_KIND = ("age", "location")
_SHOWN_BY_ADVERTISER = ("list", "activity")


def specificity(study: Study, unread: Counter[tuple[str, str]]) -> Outcome:
    """Each attribute's reason names the activity behind it."""
    rows = study.reasons.group_by("viewer", "attribute", "reason", "activity").agg(pl.min("seen_at"))
    rows = rows.with_columns(pl.col("reason").cast(pl.String))
    verdicts = {text: _is_specific(text) for text in rows["reason"].unique()}
    held = pl.col("activity").is_not_null() | pl.col("reason").replace_strict(
        verdicts, default=None, return_dtype=pl.Boolean
    )
    rows = rows.with_columns(held=held)
    unread.update(
        ("reasons of the profile page", text) for text in rows.filter(pl.col("held").is_null())["reason"]
    )
    rows = (
        rows.drop_nulls("held")
        .group_by("viewer", "attribute")
        .agg(pl.col("held").any(), pl.min("seen_at", "reason"))
    )
    detail = (
        pl.when(pl.col("reason") == "")
        .then(pl.lit("no reason is given"))
        .otherwise("names no activity: " + pl.col("reason"))
    )
    return Outcome(
        "specificity",
        "attributes of a viewer",
        'record the reason that the page gives for each attribute in a column "reason" (archives hold none)',
        rows.select("viewer", "attribute", "held"),
        rows.filter(~pl.col("held")).with_columns(ad=None, detail=detail),
    )


def _is_specific(reason: str) -> bool | None:
    text = re.sub(r'"[^"]*"|“[^”]*”', '"name"', reason[:1000])
    return False if not text or _VAGUE.search(text) else True if _SPECIFIC.search(text) else None


def reached_by(joined: Joined, lists: pl.DataFrame) -> pl.DataFrame:
    """Each attribute that an ad is known to have reached a viewer by, and whether the page showed it then.

    The auditor's own ads prove their attributes whatever the explanation says, and so bring out what a
    platform hides in both places. Of an OR they prove only that the viewer had one.
    """
    study, columns = joined.study, ["explanation", "ad", "viewer", "seen_at", "before", "after", "attribute"]
    on_page = study.has("before") | study.has("after")
    aims = joined.aims.filter(pl.col("before").is_not_null()).with_columns(shown=on_page)
    either = aims.filter(pl.col("options") > 1).filter(~pl.col("shown").any().over("explanation", "clause"))
    either = either.sort("stated", "attribute", descending=[True, False]).unique(
        ["explanation", "clause"], keep="first"
    )
    claimed = joined.claims.filter("stated", pl.col("used").is_null(), pl.col("before").is_not_null())
    rows = pl.concat(
        [
            aims.filter((pl.col("options") == 1) | pl.col("shown")).select(*columns, "shown", one_of=False),
            either.select(*columns, "shown", one_of=True),
            claimed.select(*columns, shown=on_page, one_of=False),
        ]
    )
    absent = rows.filter(~pl.col("shown")).with_columns(kind=study.about("kind"))
    absent = absent.hstack(study.shown[absent["explanation"]].select("parsed", "advertiser", "handle"))
    kinds = study.listed.select(before="snapshot", kind=study.about("kind"), has_kind=True).unique()
    absent = absent.join(kinds, on=["before", "kind"], how="left")
    holders = (
        lists.select(pl.format("{}\0{}", "viewer", pl.col("advertiser").str.to_lowercase()))
        .to_series()
        .implode()
    )
    viewer, kind = pl.lit(study.viewers).gather(pl.col("viewer")), pl.col("kind")
    admitted = pl.any_horizontal(
        pl.format("{}\0{}", viewer, pl.col(name).cast(pl.String).str.to_lowercase()).is_in(holders)
        for name in ("advertiser", "handle")
    )
    # A page that gives an age or a town accounts for "18 and up" or a country, and one that names an advertiser
    # among the holders of lists accounts for that advertiser's lists.
    by_kind = kind.is_in(_SHOWN_BY_KIND) & pl.col("has_kind") & (pl.col("parsed") | (kind == "age"))
    absent = absent.filter(~kind.is_in(_NOT_ABOUT_THE_VIEWER).fill_null(False) | ~pl.col("parsed"))
    absent = absent.with_columns(
        shown=(by_kind | kind.is_in(_SHOWN_BY_ADVERTISER) & admitted).fill_null(False)
    )
    return pl.concat([rows.filter("shown"), absent.select(rows.columns)])


def page_completeness(study: Study, reached: pl.DataFrame) -> tuple[Outcome, Outcome]:
    """Snapshot and temporal completeness. An attribute that is missing counts against one of them, not both."""
    moment = pl.lit(study.snapshots["seen_at"]).gather
    far = (pl.col("seen_at") - moment(pl.col("before")) > NEAR) & (
        moment(pl.col("after")) - pl.col("seen_at") > NEAR
    )
    rows = reached.with_columns(far=far.fill_null(False) & (pl.col("before") < pl.col("after")))
    missing = rows.filter(~pl.col("shown"))
    # It came and went if all its ads fall in one gap between snapshots, and the page can show it to others.
    passing = missing.filter(
        (pl.col("far").all() & (pl.col("before").n_unique() == 1)).over("viewer", "attribute"),
        pl.col("attribute").is_in(study.listed["attribute"].unique().implode()),
    )
    rows = rows.filter(
        pl.col("shown")
        | ~pair("viewer", "attribute").is_in(
            passing.select(pair("viewer", "attribute")).to_series().implode()
        )
    )
    detail = (
        pl.when("one_of").then(pl.lit("an ad reached the viewer by this or an alternative to it, and the "
                                      "page shows none"))
        .when(study.about("kind") == "data broker").then(pl.lit("an ad reached the viewer by this data "
                                                                "broker's attribute, but the page does not "
                                                                "show it"))
        .otherwise(pl.lit("an ad reached the viewer by it, but the page does not show it"))
    )  # fmt: skip
    snapshot = Outcome(
        "snapshot_completeness",
        "attributes of a viewer",
        "give the ads that the same viewers saw with --explanations; for what both may hide, such as data "
        "brokers' attributes, run ads on them and add --campaigns",
        rows.group_by("viewer", "attribute").agg(held=pl.col("shown").all()),
        _first(rows.filter(~pl.col("shown"))).with_columns(detail=detail),
    )
    return snapshot, _temporal(study, _first(passing))


def _first(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("seen_at", "ad").unique(["viewer", "attribute"], keep="first")


def _temporal(study: Study, passing: pl.DataFrame) -> Outcome:
    """An attribute that the page once listed stays on it, if only marked as removed."""
    last = study.snapshots.select(pl.max("snapshot").over("viewer").alias("last"), "viewer", "snapshot")
    rows = study.listed.join(last, on="snapshot").filter(pl.col("snapshot") < pl.col("last"))
    rows = rows.with_columns(next=pl.col("snapshot") + 1).with_columns(held=study.has("next"))
    gone = rows.filter(~pl.col("held")).with_columns(
        ad=None, seen_at=pl.lit(study.snapshots["seen_at"]).gather(pl.col("next"))
    )
    columns = ["ad", "viewer", "seen_at", "attribute", "detail"]
    broken = pl.concat(
        [
            passing.with_columns(
                detail=pl.lit("an ad reached the viewer by it between two snapshots, and neither shows it")
            ).select(columns),
            _first(gone)
            .with_columns(detail=pl.lit("was on the snapshot before, and has gone without a trace"))
            .select(columns),
        ]
    )
    cases = pl.concat(
        [rows.select("viewer", "attribute", "held"), passing.select("viewer", "attribute", held=False)]
    )
    return Outcome(
        "temporal_completeness",
        "attributes of a viewer",
        "record each viewer's page on at least two days, with seen_at; or give two archives of one person "
        "with --one-viewer",
        cases.group_by("viewer", "attribute").agg(pl.col("held").all()),
        broken,
    )
