"""Which columns move together as one input, and which sets of inputs a measure compares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from skewscope.errors import InputError
from skewscope.model._influence.measures import Banzhaf, Contrasts, Measure, Shapley
from skewscope.model.data import column_named, split_names
from skewscope.options import Names, check_choice
from skewscope.stats.arrays import Bools, Ints
from skewscope.text import listing

METHODS = ("shapley", "banzhaf", "unary", "set", "marginal")
MOST_INPUTS, MOST_PAIRED = 2_000, 20  # a draw costs the square of the inputs; 20 make 190 pairs


@dataclass(frozen=True, slots=True)
class Inputs:
    names: list[str]
    owners: Ints  # for each column

    def chosen(self, names: Names) -> Bools:
        wanted = {column_named(name, self.names, "input") for name in split_names(names, self.names)}
        return np.array([name in wanted for name in self.names])


def tie_inputs(columns: list[str], tie: Names | Sequence[Names] | Mapping[str, Names]) -> Inputs:
    """Take `{"race": "race_*"}`, `"race=race_*"`, `"education,education_num"` or lists of columns."""
    blocks: list[tuple[str | None, Names]] = list(tie.items()) if isinstance(tie, Mapping) else []
    for block in [] if blocks else [tie] if isinstance(tie, str) else tie:
        name, _, members = block.partition("=") if isinstance(block, str) else ("", "", "")
        blocks.append((name.strip(), members) if members else (None, block))
    owner = {column: column for column in columns}
    tied: set[str] = set()
    for label, patterns in blocks:
        found = [
            column for pattern in split_names(patterns, columns) for column in _matching(pattern, columns)
        ]
        if twice := tied.intersection(found):
            raise InputError(f"{listing(sorted(twice))} would be in two ties. Merge these into one.")
        if label in set(owner.values()) - set(found):
            raise InputError(f'A tie is named "{label}", and so is another input. Give it another name.')
        tied.update(found)
        owner |= dict.fromkeys(found, label or " + ".join(dict.fromkeys(found)))
    places = {name: at for at, name in enumerate(dict.fromkeys(owner.values()))}
    if not 0 < len(places) <= MOST_INPUTS:
        raise InputError(
            f"The model has {len(places):,} inputs, and 1 to {MOST_INPUTS:,} can be explained. Use --tie."
        )
    return Inputs(list(places), np.array([places[name] for name in owner.values()]))


def choose_measure(
    method: str, inputs: Inputs, sets: Names | Sequence[Names], given: Names
) -> tuple[Measure, list[str]]:
    """The measure, and the name of each of its results."""
    check_choice("--method", method, METHODS)
    for option, value, needs in (("sets", sets, "set"), ("given", given, "marginal")):
        if len(value) and method != needs:
            raise InputError(f"--{option} is for --method {needs}. Add that, or leave it out.")
    count, names = len(inputs.names), np.array(inputs.names)
    alone = np.eye(count, dtype=bool)
    if method == "set":
        chosen = _sets(inputs, sets)
        return Contrasts.between(np.zeros_like(chosen), chosen), [" + ".join(names[row]) for row in chosen]
    if method == "marginal" and not len(given):
        return Contrasts.between(~alone, np.ones_like(alone)), inputs.names
    if method == "marginal":
        if (before := inputs.chosen(given)).all():
            raise InputError("--given names every input, so none is left to measure.")
        after = alone[~before] | before
        return Contrasts.between(np.broadcast_to(before, after.shape), after), names[~before].tolist()
    measure = (
        Contrasts.unary(count)
        if method == "unary"
        else Shapley(count)
        if method == "shapley"
        else Banzhaf(count)
    )
    return measure, inputs.names


def _sets(inputs: Inputs, sets: Names | Sequence[Names]) -> Bools:
    """The sets that were named, or else every pair of inputs."""
    if len(sets):
        return np.array([inputs.chosen(members) for members in ([sets] if isinstance(sets, str) else sets)])
    if not 1 < (count := len(inputs.names)) <= MOST_PAIRED:
        raise InputError("Name the inputs to replace together, such as --sets age,education.")
    alone, (first, second) = np.eye(count, dtype=bool), np.triu_indices(count, 1)
    return alone[first] | alone[second]


def _matching(pattern: str, columns: list[str]) -> list[str]:
    matches = [] if pattern in columns else [column for column in columns if fnmatchcase(column, pattern)]
    return matches or [column_named(pattern, columns, "input")]
