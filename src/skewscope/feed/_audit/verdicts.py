"""From the lifts of all viewers, together and alone, to verdicts. No other table decides one."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from skewscope.feed._audit.groupings import Groupings
from skewscope.feed._audit.lift import measure_lifts
from skewscope.feed._audit.measuring import Audit, Measured, Results
from skewscope.feed._replay.flaws import PARTLY_UNSEEN, UNSEEN
from skewscope.stats.arrays import Floats
from skewscope.stats.corrections import holm
from skewscope.stats.intervals import Interval
from skewscope.stats.lift import LEAST_LIFT
from skewscope.stats.verdicts import CANNOT_TELL, NO_MATERIAL_DIFFERENCE, significant, verdicts

BOOSTED, BURIED = "boosted", "buried"
# How the 5% chance of any false finding is shared out. The study's own question gets most, and a fifth is
# kept back because the tails of the tests are approximate.
SHARES = {"together": 0.5, "alone": 0.15, "own_side": 0.1, "changes": 0.05}
FLAWED_FOR = (
    0.25  # of the viewers: the times of the source itself are then at fault, also where it does not show
)
MOST_FLAWED = 0.1  # of a group's posts may be left out, for it to be cleared
FEWEST_SNAPSHOTS = 10  # to clear a group: with fewer, a viewer's model takes up part of any bias
MONOPOLY = 0.8  # of the snapshots
DIGITS = 1e-5  # the model is fitted in single precision

COLUMNS: tuple[str, ...] = (
    "viewer",
    "by",
    "value",
    "posts",
    "observed",
    "expected",
    "lift",
    "low",
    "high",
    "p_adjusted",
)
COLUMNS += ("verdict", "cause", "lasting", "days", "days_held", "viewers", "viewers_held")


def judge(audit: Audit, results: Results) -> pl.DataFrame | None:
    """The table `lift`, with the working columns that its sentences need."""
    measured, groupings = [one for one in results.viewers if one.lifts is not None], audit.groupings
    if not measured:
        return None
    everywhere = _flawed_sources(measured, groupings)
    exposures = results.totals.exposures(~np.isin(groupings.sources.codes, list(everywhere)))
    dates = np.concatenate([one.recording.dates for one in measured])
    each = [one.lifts or {} for one in measured]
    alone = pl.DataFrame({name: np.concatenate([part[name] for part in each]) for name in each[0]})
    alone = alone.with_columns(who=np.repeat(np.arange(len(each)), [len(part["item"]) for part in each]))
    together = alone.clear()
    if len(exposures.rows):
        day = audit.day[exposures.rows].clip(dates.min(), dates.max())
        together = pl.DataFrame(measure_lifts(exposures, groupings, day)).with_columns(
            who=pl.lit(-1, pl.Int64)
        )
    rows = pl.concat([together, alone], how="vertical_relaxed").join(
        _flaws(measured, everywhere, groupings), on=["who", "item"], how="full", coalesce=True
    )
    rows = _with_verdicts(rows.sort("who", "item"), audit, measured)
    side = (pl.col("lift") - 1).sign()
    agreeing = pl.col("lift").is_not_nan() & (pl.col("who") >= 0)
    pooled = pl.col("who") < 0
    names = pl.Series("viewer", [None, *(one.viewer.name for one in measured)], pl.String)
    return (
        rows.hstack(groupings.items[rows["item"]])
        .with_columns(
            names.gather(rows["who"] + 1),
            pl.col("posts").fill_null(0),
            viewers=pl.when(pooled).then(agreeing.sum().over("item")).cast(pl.Int64),
            viewers_held=pl.when(pooled)
            .then((agreeing & (side == side.first())).sum().over("item"))
            .cast(pl.Int64),
        )
        .fill_nan(None)
    )


def monopolies(audit: Audit, measured: Sequence[Measured]) -> list[tuple[int, float, float]]:
    """Sources that nearly always come first in this feed or in a newest-first one, but not in both, and both shares.

    No other post is ever placed as theirs are, so lift has nothing to set them against.
    """
    ranked = [
        one.bias for one in measured if one.bias and not one.in_order and one.snapshots >= FEWEST_SNAPSHOTS
    ]
    if not ranked or audit.top[0] > 1 or audit.method != "replay":
        return []
    observed, expected = np.mean([(bias.observed[0], bias.expected[0]) for bias in ranked], axis=0)
    held = np.flatnonzero(
        np.maximum(observed, expected) >= np.maximum(MONOPOLY, 2 * np.minimum(observed, expected))
    )
    return [(int(place), observed[place], expected[place]) for place in held]


def _flawed_sources(measured: Sequence[Measured], groupings: Groupings) -> dict[int, str]:
    """By their place in `groupings.sources`, the sources whose times cannot be trusted for any viewer."""
    causes: dict[int, Counter[str]] = defaultdict(Counter)
    for one in measured:
        for code, cause in one.flaws.items():
            if cause not in (UNSEEN, PARTLY_UNSEEN):
                causes[int(np.searchsorted(groupings.source_codes, code))][cause] += 1
    return {
        place: min(counts, key=lambda cause: (-counts[cause], cause))
        for place, counts in causes.items()
        if counts.total() >= FLAWED_FOR * len(measured)
    }


def _flaws(measured: Sequence[Measured], everywhere: Mapping[int, str], groupings: Groupings) -> pl.DataFrame:
    """For each viewer and for all (−1): the `flaw` of a source, and the share of a group's posts that is `flawed`."""
    source, label = groupings.sources.codes, groupings.labels.codes
    label_of = np.full(len(groupings.source_codes), len(groupings.labels.names))
    label_of[source] = label
    posts, of_label = (
        np.bincount(source, minlength=len(label_of)),
        np.bincount(label, minlength=label_of.max() + 1),
    )
    rows: list[tuple[int, int, str | None, float]] = []
    for who, one in enumerate(measured):
        places = np.searchsorted(groupings.source_codes, list(one.flaws)).tolist()
        for place, cause in (dict(zip(places, one.flaws.values(), strict=True)) | dict(everywhere)).items():
            rows.append((who, place, cause, 1.0))
            if label_of[place] < len(groupings.labels.names):
                rows.append(
                    (
                        who,
                        groupings.starts[1] + label_of[place],
                        None,
                        posts[place] / of_label[label_of[place]],
                    )
                )
    schema = {"who": pl.Int64, "item": pl.Int64, "flaw": pl.String, "flawed": pl.Float64}
    alone = (
        pl.DataFrame(rows, schema, orient="row")
        .group_by("who", "item")
        .agg(pl.first("flaw"), pl.sum("flawed"))
    )
    together = alone.group_by("item").agg(pl.sum("flawed") / len(measured))
    flaw = pl.col("item").replace_strict(dict(everywhere), default=None, return_dtype=pl.String)
    return pl.concat(
        [alone, together.select(pl.lit(-1, pl.Int64).alias("who"), "item", flaw.alias("flaw"), "flawed")]
    )


def _adjusted(rows: pl.DataFrame, column: str) -> Floats:
    """Holm's correction within each of the two families, at the family's share of the level."""
    p = np.where(rows["flaw"].is_null(), rows[column].to_numpy(), np.nan)
    pooled = (rows["who"] < 0).to_numpy()
    if rows["who"].max() == 0:  # one viewer is all of them, so its rows are no further tests
        shares = dict.fromkeys((True, False), SHARES["together"] + SHARES["alone"])
    else:
        shares = {True: SHARES["together"], False: SHARES["alone"]}
    for family, share in shares.items():
        p[pooled == family] = np.minimum(holm(p[pooled == family]) / share, 1)
    return p


def _with_verdicts(rows: pl.DataFrame, audit: Audit, measured: Sequence[Measured]) -> pl.DataFrame:
    numbers = pl.col("lift", "low", "high")
    rows = rows.with_columns(pl.when(pl.col("flaw").is_null()).then(numbers).otherwise(np.nan).name.keep())
    rows = rows.with_columns(
        pl.when((numbers - 1).abs() < 10 * DIGITS).then(1.0).otherwise(numbers).name.keep()
    )
    lift, low, high = (rows[name].to_numpy() for name in ("lift", "low", "high"))
    p = _adjusted(rows, "p_rest")
    sizeable = (lift >= LEAST_LIFT) | (lift <= 1 / LEAST_LIFT)
    enough = np.array([one.snapshots >= FEWEST_SNAPSHOTS or one.in_order for one in measured])
    enough = np.append(enough, enough.mean() >= 0.5)[rows["who"].to_numpy()]
    flawed = (rows["flawed"] > MOST_FLAWED).fill_null(False).to_numpy()
    margin = 1 / audit.margin, audit.margin
    verdict = verdicts(
        Interval(lift, low, high), (BOOSTED, BURIED), null=1, p=np.where(sizeable, p, 1), margin=margin
    )
    cleared = verdict == NO_MATERIAL_DIFFERENCE
    first = rows["item"].is_in([place for place, _, _ in monopolies(audit, measured)]).to_numpy()
    verdict[cleared & (flawed | first | ~enough)] = CANNOT_TELL
    strongest = audit.groupings.sources.names.gather(rows["strongest"].fill_null(0).clip(0))
    cause = (
        pl.when(pl.col("flaw").is_not_null())
        .then("flaw")
        .when(pl.Series(flawed & (cleared | np.isnan(lift))))
        .then(
            pl.lit("some of its posts were left out, for a flaw or because a viewer never saw their source")
        )
        .when(pl.Series(np.isnan(lift)) & (pl.col("observed") > 0))
        .then(pl.lit("it is the reference that the others are set against"))
        .when(pl.Series(first))
        .then(pl.lit("no other source's posts are placed as its are"))
        .when(pl.Series(cleared))
        .then(pl.lit(f"fewer than {FEWEST_SNAPSHOTS} snapshots"))
        .when(
            pl.Series(significant(_adjusted(rows, "p")) & sizeable & ~significant(p))
            & (pl.col("strongest") >= 0)
        )
        .then("it rests on " + strongest)
        .otherwise(pl.lit("too few posts to tell it from chance, or to put it within the margin"))
    )
    found = pl.Series(np.isin(verdict, (BOOSTED, BURIED)))
    return rows.with_columns(
        p_adjusted=p,
        verdict=pl.Series(verdict, dtype=pl.String),
        cause=pl.when(pl.Series(verdict == CANNOT_TELL)).then(cause),
        lasting=pl.when(found).then(pl.Series(significant(_adjusted(rows, "p_days")))),
    )
