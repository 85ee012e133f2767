"""The five properties of explanations (Andreou et al. 2018): three of one explanation, and two of several."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.ads._explanations.outcome import MOST_COUNTEREXAMPLES, Outcome
from skewscope.ads._explanations.study import Study, among, fingerprint, pair
from skewscope.ads._formats.demographics import age_span
from skewscope.people.matrix import first_alike

OWN_ADS = "run ads of your own, collect their explanations, and give their true targeting with --campaigns"
UNREAD = "write the wording that was not understood as a table of ad, viewer and attribute"
PROFILES = "give what is true of each viewer with --profiles"
# Of a platform's own wording, only these kinds say something that a profile can contradict.
_CHECKABLE = ("interest", "gender", "language")


@dataclass(frozen=True, slots=True)
class Joined:
    """Two views that the tests share, each in the order of explanation and attribute.

    claims: each attribute of each explanation, with `stated` and `used` (null unless the ad is one's own)
    aims: each attribute that each of one's own ads asks for, with `clause`, `options`, `said`, `stated` and
        `matched`, which is null where the profiles do not tell whether the viewer had an alternative of an OR
    """

    study: Study
    claims: pl.DataFrame
    aims: pl.DataFrame


def join(study: Study) -> Joined:
    said, targeting = study.said, study.targeting
    ad = study.shown["ad"].gather(said["explanation"])
    used = pl.Series(among(ad, said["attribute"], targeting["ad"], targeting["attribute"]))
    claims = said.with_columns(used=pl.when(ad.is_in(targeting["ad"].implode())).then(used))

    asked = targeting.filter(~pl.col("negated")).select("ad", "attribute", "clause", "options")
    aims = (
        study.shown.select("explanation", "ad").join(asked, on="ad", maintain_order="left_right").drop("ad")
    )
    aims = aims.join(said, on=["explanation", "attribute"], how="left", maintain_order="left").with_columns(
        pl.col("stated").fill_null(False), said=pl.col("stated").is_not_null(), matched=True
    )
    if (aims["options"] > 1).any():
        had, has = on_snapshots(study, aims)
        aims = aims.with_columns(
            matched=pl.when(pl.col("options") == 1).then(True).when(had == has).then(had)
        )
    return Joined(study, claims, aims)


def on_snapshots(study: Study, rows: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Whether each row's attribute is on the snapshot before its explanation, and on the one after."""
    before, after = study.shown["before"], study.shown["after"]
    had = study.lists(before.gather(rows["explanation"]), rows["attribute"])
    return had, had if before.equals(after) else study.lists(
        after.gather(rows["explanation"]), rows["attribute"]
    )


def _outcome(
    study: Study, name: str, missing: str, rows: pl.DataFrame, held: pl.Expr, detail: pl.Expr
) -> Outcome:
    """An explanation holds if all of its `rows` do. Rows for which `held` is null are no test."""
    rows = rows.with_columns(held=held)
    faults = rows.filter(~pl.col("held"))
    cases = study.shown.select("ad", "viewer").with_columns(
        held=pl.Series(study.total(faults, pl.lit(1)) == 0)
    )
    broken = faults.head(MOST_COUNTEREXAMPLES).with_columns(
        *map(study.of, ("ad", "viewer", "seen_at")), detail=detail
    )
    return Outcome(
        name,
        "explanations",
        missing,
        cases.filter(study.total(rows, pl.col("held").is_not_null()) > 0),
        broken,
    )


def correctness(joined: Joined, *, stated: bool = True) -> Outcome:
    """Every stated attribute was used by the advertiser. Potential ones that were not are misleading."""
    name, detail = (
        ("correctness", "stated, but the advertiser did not use it")
        if stated
        else ("misleading", "given as a possible reason, but not used")
    )
    return _outcome(
        joined.study, name, OWN_ADS, joined.claims.filter(stated=stated), pl.col("used"), pl.lit(detail)
    )


def personalization(joined: Joined) -> Outcome:
    """Every stated attribute is true of the viewer, on the snapshot before the ad or the one after."""
    study, rows = joined.study, joined.claims.filter("stated")
    had, has = on_snapshots(study, rows)
    true = had | has
    # Exclusions, ages and a platform's own wording cannot simply be looked up in a profile.
    special = (
        study.about("kind").eq_missing("age")
        | study.of("parsed")
        | pl.col("attribute").is_in(_exclusions(study))
    )
    doubtful = rows.with_row_index("row").filter(~true).filter(special)
    if doubtful.height:
        doubtful = _second_look(study, doubtful)
        true = true.cast(pl.Int8).scatter(doubtful["row"], doubtful["true"].cast(pl.Int8)).cast(pl.Boolean)
    missing = f"{PROFILES}, under the same viewer names as the explanations"
    return _outcome(
        study, "personalization", missing, rows, pl.lit(true), pl.lit("stated, but not true of the viewer")
    )


def _exclusions(study: Study) -> list[int]:
    return study.targeting.filter("negated")["attribute"].unique().to_list()


def _second_look(study: Study, rows: pl.DataFrame) -> pl.DataFrame:
    """`true` for attributes that the profile does not list: null where it cannot speak to them."""
    spans = study.attributes.with_row_index("attribute").filter(kind="age").select("attribute", "key")
    spans = pl.DataFrame(
        [(at, *span) for at, key in spans.iter_rows() if (span := age_span(key.rpartition(":")[2]))],
        {"attribute": pl.Int32, "start": pl.Float64, "end": pl.Float64},
        orient="row",
    )
    listed = study.listed.rename({"snapshot": "before"})
    facts = (
        (listed.select("before", kind=study.about("kind"), profiled=True).unique(), ["before", "kind"]),
        (listed.select("before", key="not " + study.about("key"), contradicted=True), ["before", "key"]),
        (
            listed.join(spans, on="attribute")
            .group_by("before")
            .agg(youngest=pl.min("start"), oldest=pl.max("end")),
            ["before"],
        ),
        (spans, ["attribute"]),
    )
    rows = rows.with_columns(
        study.of("before"), study.of("parsed"), kind=study.about("kind"), key=study.about("key")
    )
    for fact, keys in facts:
        rows = rows.join(fact, on=keys, how="left", maintain_order="left")
    kind, in_a_profile = pl.col("kind"), pl.col("attribute").is_in(listed["attribute"].unique().implode())
    checkable = kind.is_in(_CHECKABLE) & pl.col("profiled") | in_a_profile & kind.ne_missing("location")
    return rows.with_columns(
        true=pl.when(pl.col("attribute").is_in(_exclusions(study)))
        .then(pl.col("contradicted").is_null())
        # A viewer of 34, or of "13-54", may well be "18 and older".
        .when(pl.col("start").is_not_null() & pl.col("youngest").is_not_null())
        .then((pl.col("start") <= pl.col("oldest")) & (pl.col("youngest") <= pl.col("end")))
        .when(~pl.col("parsed") | checkable)
        .then(False)
    )


def completeness(joined: Joined) -> Outcome:
    """Every attribute that the viewer was reached by is in the explanation, as stated or as potential.

    Of the alternatives of an OR, that is each one the viewer has, and in any case one.
    """
    rows, matched = joined.aims.with_columns(silent=False), pl.col("matched").fill_null(False)
    if (rows["options"] > 1).any():
        rows = rows.with_columns(silent=~(pl.col("said") | matched).any().over("explanation", "clause"))
    detail = (
        pl.when("silent")
        .then(pl.lit("no alternative of this OR was shown"))
        .otherwise(pl.lit("used by the advertiser, but not shown"))
    )
    held = pl.when(joined.study.of("whole")).then(pl.col("said") | ~(matched | pl.col("silent")))
    missing = UNREAD if rows.height else OWN_ADS
    return _outcome(joined.study, "completeness", missing, rows, held, detail)


def circumstances(joined: Joined) -> pl.DataFrame:
    """For each explanation that can be compared: what it was given for, and what it stated.

    `matched` stands for the targeted attributes that the viewer had, and `profile` for all that they had.
    `relevant` is what was stated of the targeted attributes, and `whole` all that was stated. For an ad that
    is not one's own, everything counts as targeted.
    """
    study, mark = joined.study, pl.col("attribute").hash()
    profiles = np.zeros(study.snapshots.height, np.uint64)
    np.add.at(profiles, study.listed["snapshot"].to_numpy(), study.listed.select(mark).to_series().to_numpy())
    before, after = (pl.Series(profiles).gather(study.shown[side]) for side in ("before", "after"))
    aims = study.targeting.unique(["ad", "clause"]).group_by("ad").agg(fingerprint(pl.col("clause")))
    targeting = (
        aims["clause"].clear(len(study.ads)).scatter(aims["ad"], aims["clause"]).gather(study.shown["ad"])
    )
    is_test, profile = pl.lit(targeting.is_not_null()), pl.when(before == after).then(before)
    sure = pl.Series(study.total(joined.aims, pl.col("matched").is_null()) == 0)
    matched = pl.Series(study.total(joined.aims, mark * pl.col("matched")))
    rows = study.shown.select(
        *("explanation", "ad", "viewer", "seen_at"),
        whole=pl.Series(study.total(joined.claims, mark * pl.col("stated"))),
        relevant=pl.Series(
            study.total(joined.claims, mark * (pl.col("stated") & pl.col("used").fill_null(True)))
        ),
        matched=pl.when(~is_test).then(profile).when(sure).then(matched),
        profile=profile,
        changed=(before != after).fill_null(False),
        targeting=pl.coalesce(targeting, pl.col("ad").hash(1)),
        # A platform's own record names the post, which an advertiser may promote under several targetings.
        comparable=pl.col("viewer").is_not_null() & (is_test | ~pl.col("parsed")) & pl.col("whole"),
    )
    return rows.filter("comparable")


def consistency(study: Study, rows: pl.DataFrame) -> Outcome:
    """Viewers who match an ad by the same attributes get the same first explanation of it."""
    showing = pair("ad", "viewer")
    firsts = rows.filter(showing.ne_missing(showing.shift()), pl.col("matched").is_not_null())
    missing = (
        "show one of your own ads to two viewers who match it by the same attributes (--campaigns); "
        f"for an OR or for others' ads, also {PROFILES}"
    )
    cases, odd = _agreement(firsts, ["ad"])
    broken = _differences(
        study, odd, "for viewer {}", study.viewers.gather(study.shown["viewer"].gather(odd["first"]))
    )
    return Outcome("consistency", "sets of like viewers", missing, cases, broken)


def determinism(study: Study, rows: pl.DataFrame) -> Outcome:
    """A viewer who has not changed gets the same explanation whenever the targeting is the same."""
    missing = (
        "run two ads with the same targeting to the same viewer (--campaigns), or record the same ad "
        "twice with seen_at"
    )
    cases, odd = _agreement(
        rows.filter(pl.col("matched").is_not_null() | ~pl.col("changed")), ["viewer", "targeting"]
    )
    broken = _differences(
        study, odd, "at another showing (ad {})", study.ads.gather(study.shown["ad"].gather(odd["first"]))
    )
    return Outcome("determinism", "repeated targetings", missing, cases, broken)


def _agreement(rows: pl.DataFrame, alike: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A case for each set of two or more explanations that are `alike`, and the first few that are odd.

    Each is compared with the first of its set on what was targeted, and with the first that has the very
    same profile on everything.
    """
    first = first_alike(*rows.select(*alike, "matched"))
    shared = np.bincount(first, minlength=len(first))[first] > 1
    rows, first = rows.filter(shared), (shared.cumsum() - 1)[first[shared]]
    twin = first_alike(first, rows["profile"])
    relevant, whole = rows["relevant"].to_numpy(), rows["whole"].to_numpy()
    in_part = relevant != relevant[first]
    odd = in_part | (whole != whole[twin]) & rows["profile"].is_not_null().to_numpy()
    leaders = np.flatnonzero(first == np.arange(len(first)))
    cases = rows.select(alike)[leaders].with_columns(
        held=pl.Series(np.bincount(first[odd], minlength=len(first))[leaders] == 0)
    )
    listed = np.flatnonzero(odd)[:MOST_COUNTEREXAMPLES]
    return cases, rows[listed].with_columns(
        first=rows["explanation"].gather(np.where(in_part, first, twin)[listed])
    )


def _differences(study: Study, odd: pl.DataFrame, where: str, other: pl.Series) -> pl.DataFrame:
    odd = odd.select("explanation", "ad", "viewer", "seen_at", "first", other=other)
    involved = pl.concat([odd["explanation"], odd["first"]]).implode()
    stated = study.said.filter(pl.col("stated") & pl.col("explanation").is_in(involved)).drop("stated")
    mine, theirs = (
        odd.join(stated, on="explanation"),
        odd.join(stated.rename({"explanation": "first"}), on="first"),
    )
    return pl.concat(
        one.join(two, on=["explanation", "attribute"], how="anti").with_columns(
            detail=pl.format(f"{text} {where}", "other")
        )
        for one, two, text in (
            (mine, theirs, "stated here, but not"),
            (theirs, mine, "not stated here, but stated"),
        )
    )
