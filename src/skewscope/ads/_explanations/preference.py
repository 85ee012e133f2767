"""Which attributes a platform prefers when it shows only some, and what that lets an advertiser hide."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from skewscope.ads._explanations.outcome import by_viewer_and_attribute
from skewscope.ads._explanations.properties import Joined
from skewscope.ads._explanations.study import Study, pair
from skewscope.stats.intervals import clopper_pearson
from skewscope.stats.verdicts import CANNOT_TELL

PREFERRED = "preferred"
COMMON, RARE = "more common", "rarer"
PREVALENCE, WITHIN_TYPE, TYPE = "prevalence", "prevalence within a type", "type"
_COLUMNS = ("by", "preferred", "over", "contests", "rate", "low", "high", "verdict")


@dataclass(frozen=True, slots=True)
class Preference:
    """`pairs` has a row for each shown and hidden attribute of each distinct choice."""

    table: pl.DataFrame
    pairs: pl.DataFrame

    def rule(self, by: str) -> list[dict[str, Any]]:
        return self.table.filter(by=by, verdict=PREFERRED).to_dicts()


def prevalence(study: Study) -> pl.Series:
    """The platform's audience sizes, if the campaigns give them all; or else the viewers who have each."""
    given = study.attributes["prevalence"]
    if (
        study.targeting.height
        and not given.gather(study.targeting.filter(~pl.col("negated"))["attribute"]).has_nulls()
    ):
        return given
    held = study.listed.with_columns(
        viewer=study.snapshots["viewer"].gather(study.listed["snapshot"]), held=True
    )
    holders = np.bincount(by_viewer_and_attribute(held)["attribute"].to_numpy(), minlength=len(given))
    return pl.Series(holders, dtype=pl.Float64).replace(0, None)


def infer_preference(joined: Joined) -> Preference:
    """A contest is a set of attributes that a viewer matched. It counts once, however often it was run."""
    study, attribute, stated = joined.study, pl.col("attribute"), pl.col("stated")
    # An attribute that stands in two clauses is still one attribute.
    once = pair("explanation", "attribute").ne_missing(pair("explanation", "attribute").shift())
    eligible = joined.aims.filter("matched", study.of("whole")).filter(once)
    choices = study.shown.select(
        "explanation",
        contest=pl.Series(study.total(eligible, attribute.hash())),
        choice=pl.Series(study.total(eligible, attribute.hash() * stated)),
    ).filter((study.total(eligible, stated) > 0) & (study.total(eligible, ~pl.col("said")) > 0))
    choices = choices.group_by("contest", "choice").agg(pl.min("explanation"), explanations=pl.len())
    sides = eligible.join(choices, on="explanation").with_columns(
        kind=study.about("kind"), size=pl.lit(prevalence(study)).gather(attribute)
    )
    pairs = sides.filter("stated").join(
        sides.filter(~pl.col("said")).select(
            "explanation", hidden="attribute", hidden_kind="kind", hidden_size="size"
        ),
        on="explanation",
    )

    size, other_size, kind, other_kind = (
        pl.col(name) for name in ("size", "hidden_size", "kind", "hidden_kind")
    )
    by_size = pairs.filter(size != other_size).with_columns(
        first=pl.lit(COMMON), second=pl.lit(RARE), won=size > other_size
    )
    by_kind = pairs.filter(kind != other_kind).with_columns(
        first=pl.min_horizontal(kind, other_kind),
        second=pl.max_horizontal(kind, other_kind),
        won=kind < other_kind,
    )
    tallies = {PREVALENCE: by_size, WITHIN_TYPE: by_size.filter(kind == other_kind), TYPE: by_kind}
    table = pl.concat(_tally(rows).with_columns(by=pl.lit(by)) for by, rows in tallies.items())
    interval = clopper_pearson(table["won"].to_numpy(), table["contests"].to_numpy())
    table = table.with_columns(rate=interval.estimate, low=interval.low, high=interval.high)

    # Types differ in prevalence, so either rule shows up in the other's rows. The better fit stands.
    misses = pl.col("contests") - pl.col("won")
    crossing = by_size.filter(kind != other_kind)
    missed_by_size = _tally(crossing).select(misses.sum()).item()
    missed_by_kind = _tally(by_kind.filter(size != other_size)).select(misses.sum()).item()
    rival = (pl.col("by") == (PREVALENCE if missed_by_kind < missed_by_size else TYPE)) & (
        missed_by_kind != missed_by_size
    )
    verdict = pl.when((pl.col("low") > 0.5) & ~rival).then(pl.lit(PREFERRED)).otherwise(pl.lit(CANNOT_TELL))
    return Preference(table.with_columns(verdict=verdict).select(_COLUMNS), pairs)


def _tally(pairs: pl.DataFrame) -> pl.DataFrame:
    """For each two sides, the one that won more contests, and how many it won."""
    share = (pl.col("won") * pl.col("explanations")).sum() / pl.sum("explanations")
    contests = pairs.group_by("first", "second", "contest").agg(won=share)
    rows = contests.group_by("first", "second").agg(
        contests=pl.len().cast(pl.Int64), won=pl.sum("won").round(9)
    )
    ahead = pl.col("won") >= pl.col("contests") / 2
    return rows.select(
        "contests",
        preferred=pl.when(ahead).then("first").otherwise("second"),
        over=pl.when(ahead).then("second").otherwise("first"),
        won=pl.when(ahead).then("won").otherwise(pl.col("contests") - pl.col("won")),
    ).sort("preferred", "over")


def masked(study: Study, preference: Preference, categories: pl.Series) -> pl.DataFrame:
    """Sensitive attributes that were hidden while one that is not sensitive was shown."""
    sensitive = pl.lit(categories).gather
    rows = preference.pairs.filter(
        sensitive(pl.col("hidden")).is_not_null(), sensitive(pl.col("attribute")).is_null()
    )
    rows = rows.group_by("hidden", "attribute").agg(
        pl.sum("explanations").cast(pl.Int64), common=(pl.col("size") > pl.col("hidden_size")).first()
    )
    return rows.sort("explanations", "hidden", "attribute", descending=[True, False, False]).select(
        hidden=study.about("name", "hidden"),
        category=sensitive(pl.col("hidden")),
        behind=study.about("name"),
        behind_is_more_common="common",
        explanations="explanations",
    )
