"""The groups whose rates or gap are explained, and how another sample of people would change the answer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.model._influence.game import Game, Target
from skewscope.model._influence.measures import Draws, Measure
from skewscope.model.groups import (
    CALIBRATION,
    FALSE_NEGATIVE,
    FALSE_POSITIVE,
    PRECISION,
    SELECTION,
    group_named,
)
from skewscope.people.groups import Grouping
from skewscope.stats.arrays import Floats, Ints
from skewscope.stats.corrections import holm
from skewscope.stats.gaps import gap_test
from skewscope.stats.intervals import Interval, t_quantile
from skewscope.stats.verdicts import verdicts
from skewscope.stats.weights import kish_size

MOST_GROUPS = 50  # more than this are ids or amounts, not groups
OTHERS = "everyone else"
# For the variance over people: so many of each group, with at least 8 draws each. The draws' own noise then
# widens an interval by about a tenth.
PEOPLE, DRAWS = 128, 1024
ADDED_PEOPLE = 4  # as in Agresti and Coull's interval, so that a few alike people do not give a width of zero


@dataclass(frozen=True, slots=True)
class Sides:
    """The groups that are explained. `values` are what a gap is a difference in, for each row."""

    names: list[str]  # one for each target, or for each side of a disparity
    members: list[Ints]  # of each, the people whom its rate is taken among
    left_out: list[str]  # the groups that were passed over without being asked
    known: Ints  # the rows that have a group
    values: Floats
    gap_in: str = SELECTION


def group_sides(
    read: Grouping,
    game: Game,
    asked: list[str],
    quantity: str,
    gap_in: str,
    actual: Ints | None,
    private: bool,
) -> tuple[Sides, list[Target]]:
    if private and not asked:
        raise InputError("Under --epsilon even the groups' names are private. Give them with --groups.")
    codes = read.codes[game.donors]
    codes = codes if actual is None else np.where(actual[game.donors] < 0, len(read.names) - 1, codes)
    members = {name: game.donors[codes == at] for at, name in enumerate(read.names) if read.known[at]}
    largest = sorted(
        filter(lambda name: len(members[name]), members), key=lambda name: (-len(members[name]), name)
    )
    if not asked and not 1 < len(largest) <= MOST_GROUPS:
        raise InputError(
            f'Column "{read.sensitive}" has {len(largest):,} different values. Choose a column with 2 to '
            f"{MOST_GROUPS} groups, or name the groups with --groups."
        )
    typed = {group_named(name, largest, read.sensitive): name for name in asked}
    names = list(typed) or (largest[:2] if quantity == "disparity" else sorted(largest))
    sides, known = [members[name] for name in names], game.donors[read.known[codes]]
    names = list(typed.values()) if private else names
    if quantity != "disparity":
        return Sides(names, sides, [], known, game.answers), [Target(((1, rows),)) for rows in sides]
    if len(names) == 1:
        sides.append(known[~np.isin(known, sides[0])])
        names.append(OTHERS)
    if len(names) > 2 or not len(sides[1]):
        raise InputError(
            f'A disparity lies between two groups of "{read.sensitive}". Name two with --groups.'
        )
    outcome = np.zeros(len(game.answers)) if actual is None else actual.astype(float)
    rates = [_rate(game, gap_in, outcome, rows, name) for name, rows in zip(names, sides, strict=True)]
    if not asked and game.observed(rates[0].target) < game.observed(rates[1].target):
        names, rates = names[::-1], rates[::-1]
    first, second = (rate.target for rate in rates)
    gap = Target(
        (*first.sides, *((-factor, rows) for factor, rows in second.sides)), first.offset - second.offset
    )
    among = [rate.among for rate in rates]
    return Sides(names, among, [] if asked else largest[2:], known, rates[0].values, gap_in), [gap]


class _Rate(NamedTuple):
    """One group's rate: the mean of `values` over the people `among`, and the same as a sum of mean answers."""

    values: Floats
    among: Ints
    target: Target


def _rate(game: Game, measure: str, outcome: Floats, rows: Ints, name: str) -> _Rate:
    answers, (no, yes) = game.answers, (rows[outcome[rows] == value] for value in (0, 1))
    selected = rows[answers[rows] > 0]
    needed = {FALSE_POSITIVE: [no], FALSE_NEGATIVE: [yes], PRECISION: [no, yes, selected]}.get(measure, [])
    if not all(map(len, needed)):
        raise InputError(
            f"{name} has nobody to take a {measure} among. Check --actual, or name other --groups."
        )
    base = game.mean(outcome[rows], rows)
    if measure == FALSE_POSITIVE:
        return _Rate(answers, no, Target(((1, no),)))
    if measure == FALSE_NEGATIVE:
        return _Rate(1 - answers, yes, Target(((-1, yes),), 1))
    if measure == CALIBRATION:
        return _Rate(outcome - answers, rows, Target(((-1, rows),), base))
    if measure == PRECISION:
        # Precision = base + base (1 − base) (true − false positive rate) / selection rate, which is held fixed.
        factor = base * (1 - base) / game.mean(answers[rows], rows)
        return _Rate(outcome, selected, Target(((factor, yes), (-factor, no)), base))
    return _Rate(answers, rows, Target(((1, rows),)))


def gap_table(game: Game, sides: Sides, quantity: str) -> pl.DataFrame:
    """The gap between the two sides of a disparity, or between each group and everyone else."""
    rows, paired = [], quantity == "disparity"
    for name, first in zip(sides.names[: 1 if paired else None], sides.members, strict=False):
        others = sides.members[1] if paired else np.setdiff1d(sides.known, first)
        a, b, weights = sides.values[first], sides.values[others], (game.weight(first), game.weight(others))
        gap, p = gap_test(a, b, weights) if len(b) else (Interval(*np.full(3, np.nan)), np.nan)
        value = game.mean(a, first)
        rows.append(
            {"group": name, "size": len(a), "value": value}
            | {"other": sides.names[1] if paired else OTHERS, "other_size": len(b)}
            | {"other_value": value - float(gap.estimate), "gap": float(gap.estimate)}
            | {"low": float(gap.low), "high": float(gap.high), "p_adjusted": p}
        )
    table = pl.DataFrame(rows)
    adjusted = holm(table["p_adjusted"])
    verdict = verdicts(Interval(*table.select("gap", "low", "high").to_numpy().T), p=adjusted)
    return table.with_columns(p_adjusted=adjusted, verdict=verdict).fill_nan(None)


def error_over_people(game: Game, measure: Measure, target: Target, seed: int) -> tuple[Floats, int]:
    """The half-width that the sampling of people gives each influence, and the evaluations that it took.

    An influence is a mean over pairs of a subject and a donor, so a V-statistic. Its variance is that of its
    Hájek projection: what each person adds as a subject, plus what they add as a donor.
    """
    rng, everyone, evaluations = np.random.default_rng(seed), game.donors, 0
    rest = everyone[~np.isin(everyone, np.concatenate([rows for _, rows in target.sides]))]
    strata = [*target.sides, *([(0, rest)] if len(rest) else [])]

    def draw(subjects: Ints, donors: Ints, uniforms: Floats, people: int) -> Floats:
        nonlocal evaluations
        wanted = np.ones((len(subjects), measure.width), bool)
        found, asked = measure.draw(game, Draws(subjects, donors, wanted, uniforms))
        evaluations += asked
        return found.reshape(people, -1, measure.width).mean(1)

    samples = [rng.permutation(rows)[:PEOPLE] for _, rows in strata]
    as_subject, as_donor = [], []
    for chosen in samples:
        people = chosen.repeat(DRAWS // len(chosen))
        uniforms = rng.random((len(people), game.inputs))
        as_subject.append(draw(people, game.draw(rng, everyone, len(people)), uniforms, len(chosen)))
        met = [
            factor * draw(game.draw(rng, side, len(people)), people, uniforms, len(chosen))
            for factor, side in target.sides
        ]
        as_donor.append(np.sum(met, axis=0))
    weights = [game.weight(rows) for _, rows in strata]
    totals, squares = (np.array([(part**power).sum() for part in weights]) for power in (1, 2))
    shares, sizes = totals / totals.sum(), kish_size(totals, squares)
    overall = shares @ [*map(game.mean, as_donor, samples)]
    variance = np.zeros(measure.width)
    for at, (factor, _) in enumerate(strata):
        centre = game.mean(as_subject[at], samples[at])
        projection = factor * (as_subject[at] - centre) / totals[at] + (as_donor[at] - overall) / totals.sum()
        anyone = shares @ [np.square(part - centre).mean(0) for part in as_subject]
        variance += squares[at] * np.average(np.square(projection), 0, game.weight(samples[at]) ** 2)
        variance += factor**2 * ADDED_PEOPLE * anyone / sizes[at] ** 2
    sides = len(target.sides)
    # A rare value that nobody in the sample has can still be worth one person's whole range of answers.
    one_person = max(abs(factor) / size for (factor, _), size in zip(strata, sizes, strict=True))
    unseen = (1 if game.kind == "unchanged" else np.ptp(game.answers)) * one_person
    return np.hypot(t_quantile(max(sizes[:sides].min() - 1, 1)) * np.sqrt(variance), unseen), evaluations
