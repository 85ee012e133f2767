"""The five properties of ad explanations."""

from dataclasses import dataclass

import polars as pl

from skewscope.ads.transparency.outcome import Outcome
from skewscope.ads.transparency.study import Study, fingerprint, pair
from skewscope.formats.ads.demographics import age_span

OWN_ADS = "run ads of your own, collect their explanations, and give their true targeting with --campaigns"
PROFILES = "give what is true of each viewer with --profiles"
_WHERE = ("explanation", "ad", "viewer", "seen_at")
# Of a platform's own wording, only these kinds say something that a profile can contradict.
_CHECKABLE = ("interest", "gender", "language")


@dataclass(frozen=True, slots=True)
class Joined:
    """Two views that the tests share.

    claims: each attribute of each explanation, with `used` (null unless the ad is the auditor's own)
    aims: each attribute that each of the auditor's ads asks for, with `said`, `stated` and `matched`.
        `matched` is null where the profiles do not tell whether the viewer had an alternative of an OR.
    """

    study: Study
    claims: pl.DataFrame
    aims: pl.DataFrame


def join(study: Study) -> Joined:
    shown = study.shown.select(*_WHERE, "before", "after", "parsed")
    own = pl.col("ad").is_in(study.targeting["ad"].unique().implode())
    used = pair("ad", "attribute").is_in(
        study.targeting.select(pair("ad", "attribute")).to_series().implode()
    )
    claims = (
        shown[study.said["explanation"]]
        .hstack(study.said.drop("explanation"))
        .with_columns(used=pl.when(own).then(used))
    )

    aims = shown.join(study.targeting.filter(~pl.col("negated")).drop("negated"), on="ad")
    aims = aims.join(study.said, on=["explanation", "attribute"], how="left")
    aims = aims.with_columns(had=study.has("before"), has=study.has("after"))
    matched = pl.when(pl.col("options") == 1).then(True).when(pl.col("had") == pl.col("has")).then("had")
    aims = aims.with_columns(
        said=pl.col("stated").is_not_null(), stated=pl.col("stated").fill_null(False), matched=matched
    )
    return Joined(study, claims, aims.drop("had", "has", "parsed"))


def assess(joined: Joined) -> list[Outcome]:
    views = _views(joined)
    return [
        correctness(joined),
        personalization(joined),
        completeness(joined),
        consistency(joined.study, views),
        determinism(joined.study, views),
    ]


def _outcome(name: str, missing: str, rows: pl.DataFrame, held: pl.Expr, detail: pl.Expr) -> Outcome:
    """An explanation holds if all of its `rows` do."""
    rows = rows.with_columns(held=held)
    cases = (
        rows.group_by("explanation").agg(pl.first("ad", "viewer"), pl.col("held").all()).drop("explanation")
    )
    broken = rows.filter(~pl.col("held")).with_columns(detail=detail)
    return Outcome(name, "explanations", missing, cases, broken)


def correctness(joined: Joined, *, stated: bool = True) -> Outcome:
    """Every stated attribute was used by the advertiser. Potential ones that were not are misleading."""
    rows = joined.claims.filter(pl.col("used").is_not_null(), pl.col("stated") == stated)
    detail = (
        "stated, but the advertiser did not use it" if stated else "given as a possible reason, but not used"
    )
    return _outcome("correctness" if stated else "misleading", OWN_ADS, rows, pl.col("used"), pl.lit(detail))


def personalization(joined: Joined) -> Outcome:
    """Every stated attribute is true of the viewer, on the snapshot before the ad or the one after."""
    study = joined.study
    rows = joined.claims.filter("stated", pl.col("before").is_not_null())
    rows = rows.with_columns(true=study.has("before") | study.has("after"))
    doubtful = rows.filter(~pl.col("true")).with_columns(kind=study.about("kind"), key=study.about("key"))
    kinds = study.listed.select(before="snapshot", kind=study.about("kind"), profiled=True).unique()
    doubtful = doubtful.join(kinds, on=["before", "kind"], how="left")
    excluded = study.listed.select("snapshot", key="not " + study.about("key"), contradicted=True)
    doubtful = doubtful.join(excluded, left_on=["before", "key"], right_on=["snapshot", "key"], how="left")
    is_exclusion = pl.col("attribute").is_in(study.targeting.filter("negated")["attribute"].implode())
    ages = _ages(study)
    doubtful = doubtful.join(ages.rename({"snapshot": "before"}), on="before", how="left").join(
        _spans(study), on="attribute", how="left"
    )
    true = (
        pl.when(is_exclusion).then(pl.col("contradicted").is_null())
        .when(pl.col("start").is_not_null() & pl.col("youngest").is_not_null())
        .then((pl.col("start") <= pl.col("oldest")) & (pl.col("youngest") <= pl.col("end")))
        .when(~pl.col("parsed") | pl.col("kind").is_in(_CHECKABLE) & pl.col("profiled")).then(False)
        .when(pl.col("attribute").is_in(study.listed["attribute"].unique().implode()) & pl.col("kind").ne_missing("location")).then(False)
    )  # fmt: skip
    rows = pl.concat(
        [rows.filter("true"), doubtful.with_columns(true=true).select(rows.columns).drop_nulls("true")]
    )
    return _outcome(
        "personalization",
        f"{PROFILES}, under the same viewer names as the explanations",
        rows,
        pl.col("true"),
        pl.lit("stated, but not true of the viewer"),
    )


def _spans(study: Study) -> pl.DataFrame:
    ages = study.attributes.with_row_index("attribute").filter(kind="age").select("attribute", "key")
    spans = [(at, *span) for at, key in ages.iter_rows() if (span := age_span(key.rpartition(":")[2]))]
    return pl.DataFrame(spans, {"attribute": pl.Int32, "start": pl.Float64, "end": pl.Float64}, orient="row")


def _ages(study: Study) -> pl.DataFrame:
    """A viewer of 34, or of "13-54", may well be "18 and older"."""
    return (
        study.listed.join(_spans(study), on="attribute")
        .group_by("snapshot")
        .agg(youngest=pl.min("start"), oldest=pl.max("end"))
    )


def completeness(joined: Joined) -> Outcome:
    """Every attribute that the viewer was reached by is in the explanation, as stated or as potential.

    Of the alternatives of an OR, that is each one the viewer has, and in any case one.
    """
    aims = joined.aims
    alternatives = aims.filter(pl.col("options") > 1).with_columns(
        silent=~(pl.col("said") | pl.col("matched").fill_null(False)).any().over("explanation", "clause")
    )
    rows = pl.concat([aims.filter(options=1).with_columns(silent=False), alternatives])
    held = pl.col("said") | ~(pl.col("matched").fill_null(False) | pl.col("silent"))
    detail = (
        pl.when("silent")
        .then(pl.lit("no alternative of this OR was shown"))
        .otherwise(pl.lit("used by the advertiser, but not shown"))
    )
    return _outcome("completeness", OWN_ADS, rows, held, detail)


def _views(joined: Joined) -> pl.DataFrame:
    """For each explanation whose circumstances are known: what they were, and what it stated.

    `matched` stands for the targeted attributes that the viewer had, and `profile` for all that they had.
    `relevant` is what was stated of the targeted attributes, and `whole` all that was stated. For an ad that
    is not the auditor's own, everything counts as targeted.
    """
    study, attribute = joined.study, pl.col("attribute")
    profiles = study.listed.group_by("snapshot").agg(profile=fingerprint(attribute))
    profiles = (
        study.snapshots.join(profiles, on="snapshot", how="left").sort("snapshot")["profile"].fill_null(0)
    )
    stated = (
        joined.claims.filter("stated")
        .group_by("explanation")
        .agg(whole=fingerprint(attribute), relevant=(attribute.hash() * pl.col("used").fill_null(True)).sum())
    )
    matched = joined.aims.group_by("explanation").agg(
        matched=(attribute.hash() * pl.col("matched")).sum(), unsure=pl.col("matched").is_null().any()
    )
    aims = (
        study.targeting.unique(["ad", "clause"]).group_by("ad").agg(targeting=fingerprint(pl.col("clause")))
    )
    before, after = (profiles.gather(study.shown[side]) for side in ("before", "after"))
    rows = study.shown.with_columns(
        profile=pl.when(before == after).then(before), changed=(before != after).fill_null(False)
    )
    for part, key in ((stated, "explanation"), (matched, "explanation"), (aims, "ad")):
        rows = rows.join(part, on=key, how="left", maintain_order="left")
    own = pl.col("targeting").is_not_null()
    # A platform's own record names the post, which an advertiser may promote under several targetings.
    return rows.filter(pl.col("viewer").is_not_null(), own | ~pl.col("parsed")).with_columns(
        pl.col("whole", "relevant").fill_null(0),
        matched=pl.when(~own).then("profile").when(~pl.col("unsure").fill_null(False)).then("matched"),
        targeting=pl.coalesce("targeting", pl.col("ad").hash(1)),
    )


def consistency(study: Study, views: pl.DataFrame) -> Outcome:
    """Viewers who match an ad by the same attributes get the same first explanation of it."""
    firsts = views.filter(pair("ad", "viewer").is_first_distinct()).drop_nulls("matched")
    missing = (
        "show one of your own ads to two viewers who match it by the same attributes (--campaigns); "
        f"for an OR or for others' ads, also {PROFILES}"
    )
    cases, broken = _agreement(study, firsts, ["ad", "matched"], "ad", "viewer", study.viewers)
    return Outcome("consistency", "sets of like viewers", missing, cases, broken)


def determinism(study: Study, views: pl.DataFrame) -> Outcome:
    """A viewer who has not changed gets the same explanation whenever the targeting is the same."""
    steady = views.filter(pl.col("matched").is_not_null() | ~pl.col("changed")).sort("seen_at", "explanation")
    missing = (
        "run two ads with the same targeting to the same viewer (--campaigns), or record the same ad "
        "twice with seen_at"
    )
    cases, broken = _agreement(study, steady, ["viewer", "targeting", "matched"], "viewer", "ad", study.ads)
    return Outcome("determinism", "repeated targetings", missing, cases, broken)


def _agreement(
    study: Study, views: pl.DataFrame, alike: list[str], cluster: str, other: str, names: pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Compare each explanation with the first of those that are `alike`: on what was targeted, and, where even
    the profiles are the same, on everything."""
    rows = views.with_columns(group=pl.struct(alike).hash()).filter(pl.col("group").is_duplicated())
    twins = ["group", "profile"]
    rows = rows.with_columns(
        part=pl.col("relevant") != pl.first("relevant").over("group"),
        all=(pl.col("whole") != pl.first("whole").over(twins)) & pl.col("profile").is_not_null(),
    ).with_columns(
        held=~(pl.col("part") | pl.col("all")),
        first=pl.when("part")
        .then(pl.first("explanation").over("group"))
        .otherwise(pl.first("explanation").over(twins)),
    )
    clusters = ["ad"] if cluster == "ad" else ["viewer", "targeting"]
    cases = rows.group_by("group").agg(pl.first(*clusters), pl.col("held").all()).drop("group")

    odd = rows.filter(~pl.col("held")).select(*_WHERE, "first")
    stated = study.said.filter("stated").select("explanation", "attribute")
    mine = odd.join(stated, on="explanation")
    theirs = odd.join(stated.rename({"explanation": "first"}), on="first")
    keys = ["explanation", "attribute"]
    against = pl.lit(names).gather(pl.lit(study.shown[other]).gather(pl.col("first")))
    broken = pl.concat(
        one.join(two, on=keys, how="anti").with_columns(
            detail=pl.format(
                text + (" for viewer {}" if other == "viewer" else " when ad {} was shown before"), against
            )
        )
        for one, two, text in (
            (mine, theirs, "stated here, but not"),
            (theirs, mine, "not stated here, but stated"),
        )
    )
    return cases, broken
