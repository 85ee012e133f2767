"""The groups whose rates, or whose disparity, are explained."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.model._influence.frames import Frame
from skewscope.model._influence.game import Game, Target
from skewscope.model._influence.inputs import column_named
from skewscope.model._influence.scoring import label_text
from skewscope.model.spelling import name_key
from skewscope.text import listing

MOST_GROUPS = 50
OTHERS = "everyone else"


@dataclass(frozen=True, slots=True)
class Grouping:
    column: str
    names: list[str]  # one for each target, or for each side of a disparity
    left_out: list[str]  # the groups that were passed over without being asked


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
    spelled = data.text(column).gather(game.donors)
    spellings = {name_key(name): name for name in reversed(_commonest(spelled))}
    if unknown := [name for name in asked if name_key(name) not in spellings]:
        known = sorted(spellings.values())
        raise InputError(
            f'Column "{column}" has no group "{unknown[0]}". Its groups are {listing(known, 12)}.'
        )
    if private:
        spellings |= {name_key(name): name for name in asked}
    labels = spelled.replace({name: spellings[name_key(name)] for name in _commonest(spelled)})
    known, asked = _commonest(labels), [spellings[name_key(name)] for name in asked]
    if not asked and not 1 < len(known) <= MOST_GROUPS:
        raise InputError(
            f'Column "{column}" has {len(known):,} different values. Choose a column with 2 to {MOST_GROUPS} '
            "groups, or name the groups with --groups."
        )
    names = list(dict.fromkeys(asked)) or (known[:2] if quantity == "disparity" else sorted(known))
    members = [game.donors[(labels == name).fill_null(False).to_numpy()] for name in names]
    if quantity != "disparity":
        return Grouping(column, names, []), [Target(((1, rows),)) for rows in members]
    if len(names) == 1:
        members.append(game.donors[(labels != names[0]).fill_null(False).to_numpy()])
        names.append(OTHERS)
    if len(names) > 2 or not len(members[1]):
        raise InputError(f'A disparity lies between two groups of "{column}". Name two with --groups.')
    if not asked and game.answers[members[0]].mean() < game.answers[members[1]].mean():
        names, members = names[::-1], members[::-1]
    return Grouping(column, names, [] if asked else known[2:]), [Target(((1, members[0]), (-1, members[1])))]


def _commonest(labels: pl.Series) -> list[str]:
    sizes = labels.drop_nulls().alias("name").value_counts()
    return sizes.sort("count", "name", descending=[True, False])["name"].to_list()
