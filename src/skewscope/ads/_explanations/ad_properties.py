"""The properties that one explanation has or lacks by itself: correctness, personalization, completeness."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.ads._explanations.outcome import MOST_COUNTEREXAMPLES, Outcome
from skewscope.ads._explanations.study import Study, among
from skewscope.people.demographics import age_span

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
    said, targeting, ads = study.said, study.targeting, study.shown["ad"].to_numpy()
    ad = study.shown["ad"].gather(said["explanation"])
    used = pl.Series(among(ad, said["attribute"], targeting["ad"], targeting["attribute"]))
    own = np.bincount(targeting["ad"].to_numpy(), minlength=len(study.ads)).astype(np.bool_)[ad.to_numpy()]
    claims = said.with_columns(used=pl.when(pl.Series(own)).then(used))

    asked = targeting.filter(~pl.col("negated"))
    starts = np.searchsorted(asked["ad"].to_numpy(), np.arange(len(study.ads) + 1))
    lengths = np.diff(starts)[ads]
    explanation = np.repeat(np.arange(len(ads), dtype=np.int32), lengths)
    row = np.arange(len(explanation)) + (starts[ads] + lengths - lengths.cumsum())[explanation]
    aims = asked.select("attribute", "clause", "options")[row].with_columns(
        explanation=pl.Series(explanation)
    )

    told, wanted = (
        (rows["explanation"].to_numpy().astype(np.int64) << 32) + rows["attribute"].to_numpy()
        for rows in (said, aims)
    )
    place = np.searchsorted(told, wanted)
    found = np.append(told, -1)[place] == wanted
    stated = found & np.append(said["stated"].to_numpy(), False)[place]
    aims = aims.with_columns(said=pl.Series(found), stated=pl.Series(stated), matched=True)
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
