"""The groups whose rates or gap are explained, and how another sample of people would change the answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.model._influence.game import Game, Target
from skewscope.model._influence.inputs import column_named
from skewscope.model._influence.measures import Draws, Measure
from skewscope.model.frames import Frame
from skewscope.model.scoring import label_text
from skewscope.people.groups import grouping_of, meaning
from skewscope.stats.arrays import Floats, Ints
from skewscope.stats.corrections import holm
from skewscope.stats.gaps import gap_test
from skewscope.stats.intervals import Interval, t_quantile
from skewscope.stats.verdicts import verdicts
from skewscope.text import listing

MOST_GROUPS = 50  # more than this are ids or amounts, not groups
OTHERS = "everyone else"
# For the variance over people: so many of each group, with at least 8 draws each. The draws' own noise then
# widens an interval by about a tenth.
PEOPLE, DRAWS = 128, 1024
ADDED_PEOPLE = 4  # as in Agresti and Coull's interval, so that a few alike people do not give a width of zero


@dataclass(frozen=True, slots=True)
class Grouping:
    column: str
    names: list[str]  # one for each target, or for each side of a disparity
    left_out: list[str]  # the groups that were passed over without being asked
    known: Ints  # the rows that have a group


def group_sides(
    data: Frame, game: Game, group: str, groups: Any, quantity: str, private: bool
) -> tuple[Grouping, list[Target]]:
    asked = [label_text(name) for name in np.atleast_1d(np.asarray(groups, object))]
    if group not in data.names and "=" in group:
        group, _, value = group.partition("=")
        asked.insert(0, value.strip())
    column = column_named(group.strip(), data.names)
    if private and not asked:
        raise InputError("Under --epsilon even the groups' names are private. Give them with --groups.")
    read = grouping_of(column, data.column(column), np.ones(len(data), bool))
    codes = read.codes[game.donors]
    members = {name: game.donors[codes == at] for at, name in enumerate(read.names) if read.known[at]}
    largest = sorted(members, key=lambda name: (-len(members[name]), name))
    if not asked and not 1 < len(largest) <= MOST_GROUPS:
        raise InputError(
            f'Column "{column}" has {len(largest):,} different values. Choose a column with 2 to '
            f"{MOST_GROUPS} groups, or name the groups with --groups."
        )
    typed = {_group_named(name, largest, column): name for name in asked}
    names = list(typed) or (largest[:2] if quantity == "disparity" else sorted(largest))
    sides, known = [members[name] for name in names], game.donors[read.known[codes]]
    names = list(typed.values()) if private else names
    if quantity != "disparity":
        return Grouping(column, names, [], known), [Target(((1, rows),)) for rows in sides]
    if len(names) == 1:
        sides.append(known[~np.isin(known, sides[0])])
        names.append(OTHERS)
    if len(names) > 2 or not len(sides[1]):
        raise InputError(f'A disparity lies between two groups of "{column}". Name two with --groups.')
    if not asked and game.answers[sides[0]].mean() < game.answers[sides[1]].mean():
        names, sides = names[::-1], sides[::-1]
    return Grouping(column, names, [] if asked else largest[2:], known), [
        Target(((1, sides[0]), (-1, sides[1])))
    ]


def _group_named(typed: str, names: list[str], column: str) -> str:
    for spelled in (str.casefold, meaning):
        if found := [name for name in names if spelled(name) == spelled(typed.strip())]:
            return found[0]
    raise InputError(
        f'Column "{column}" has no group "{typed}". Its groups are {listing(sorted(names), 12)}.'
    )


def gap_table(game: Game, grouping: Grouping, targets: list[Target]) -> pl.DataFrame:
    """The gap between the two sides of a disparity, or between each group and everyone else."""
    rows = []
    for at, target in enumerate(targets):
        first, *second = (members for _, members in target.sides)
        others = second[0] if second else np.setdiff1d(grouping.known, first)
        a, b = game.answers[first], game.answers[others]
        gap, p = gap_test(a, b) if len(b) else (Interval(*np.full(3, np.nan)), np.nan)
        rows.append(
            {"group": grouping.names[at], "size": len(a), "value": a.mean()}
            | {"other": grouping.names[1] if second else OTHERS, "other_size": len(b)}
            | {"other_value": a.mean() - float(gap.estimate), "gap": float(gap.estimate)}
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

    as_subject, as_donor = [], []
    for _, rows in strata:
        chosen = rng.permutation(rows)[:PEOPLE]
        people = chosen.repeat(DRAWS // len(chosen))
        uniforms = rng.random((len(people), game.inputs))
        as_subject.append(draw(people, rng.choice(everyone, len(people)), uniforms, len(chosen)))
        met = [
            sign * draw(rng.choice(side, len(people)), people, uniforms, len(chosen))
            for sign, side in target.sides
        ]
        as_donor.append(np.sum(met, axis=0))
    shares = np.array([len(rows) for _, rows in strata]) / len(everyone)
    overall = shares @ [part.mean(0) for part in as_donor]
    variance = np.zeros(measure.width)
    for (sign, rows), subject, donor in zip(strata, as_subject, as_donor, strict=True):
        projection = sign * (subject - subject.mean(0)) / len(rows) + (donor - overall) / len(everyone)
        anyone = shares @ [np.square(part - subject.mean(0)).mean(0) for part in as_subject]
        variance += (
            len(rows) * np.square(projection).mean(0) + sign**2 * ADDED_PEOPLE * anyone / len(rows) ** 2
        )
    smallest = min(len(rows) for _, rows in target.sides)
    # A rare value that nobody in the sample has can still be worth one person's whole range of answers.
    unseen = (1 if game.kind == "unchanged" else np.ptp(game.answers)) / smallest
    return np.hypot(t_quantile(max(smallest - 1, 1)) * np.sqrt(variance), unseen), evaluations
