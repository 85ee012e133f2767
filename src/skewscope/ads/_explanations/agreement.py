"""The properties that compare explanations with each other: consistency and determinism."""

import numpy as np
import polars as pl

from skewscope.ads._explanations.ad_properties import PROFILES, Joined
from skewscope.ads._explanations.outcome import MOST_COUNTEREXAMPLES, Outcome
from skewscope.ads._explanations.study import Study, fingerprint, pair
from skewscope.people.duplicates import first_alike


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
    own, profile = pl.lit(targeting.is_not_null()), pl.when(before == after).then(before)
    sure = pl.Series(study.total(joined.aims, pl.col("matched").is_null()) == 0)
    matched = pl.Series(study.total(joined.aims, mark * pl.col("matched")))
    rows = study.shown.select(
        *("explanation", "ad", "viewer", "seen_at"),
        whole=pl.Series(study.total(joined.claims, mark * pl.col("stated"))),
        relevant=pl.Series(
            study.total(joined.claims, mark * (pl.col("stated") & pl.col("used").fill_null(True)))
        ),
        matched=pl.when(~own).then(profile).when(sure).then(matched),
        profile=profile,
        changed=(before != after).fill_null(False),
        targeting=pl.coalesce(targeting, pl.col("ad").hash(1)),
        # A platform's own record names the post, which an advertiser may promote under several targetings.
        comparable=pl.col("viewer").is_not_null() & (own | ~pl.col("parsed")) & pl.col("whole"),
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
