"""A calibration's multipliers as a penalty for each pair, to apply to new instances one at a time."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.model._amplification.names import Coded
from skewscope.report import Report
from skewscope.stats.arrays import Floats
from skewscope.tables.files import read_json, suffix_of
from skewscope.tables.read import read_table

Pair = tuple[str, str]


@dataclass(frozen=True)
class Penalties(Mapping[Pair, float]):
    """What to subtract from the log-probability of each (output, group). A pair that is not listed costs 0.

    It is a mapping, so it can be given to a structured decoder as it is.
    """

    listed: dict[Pair, float]

    @classmethod
    def load(cls, source: Any) -> "Penalties":
        """From a report of `calibrate`, its JSON file, or its table `penalties`."""
        if isinstance(source, Penalties):
            return source
        if isinstance(source, Report):
            if "penalties" not in source.tables:
                raise InputError("This report holds no penalties. Give one of `model calibrate`.")
            source = source.tables["penalties"]
        elif isinstance(source, str | os.PathLike) and suffix_of(Path(source)) == ".json":
            try:
                source = pl.DataFrame(read_json(source)["tables"]["penalties"])
            except (KeyError, TypeError) as error:
                raise InputError(
                    f"{source} holds no penalties. Save a report of `model calibrate` as JSON."
                ) from error
        table = read_table(source, role="penalties", expect=["output", "group", "penalty"])
        pairs = zip(
            *(table.text(table.require(name), required=True) for name in ("output", "group")), strict=True
        )
        values = table.numbers(column := table.require("penalty"), required=True)
        if not values.is_finite().all():
            raise table.error(values.is_infinite().arg_true()[0], column, "is infinite. Correct it.")
        return cls(dict(zip(pairs, values, strict=True)))

    def choose(self, scores: Mapping[Pair, float], *, probabilities: bool = False) -> Pair:
        """The best of one instance's candidates."""
        if probabilities:
            scores = {pair: math.log(chance) for pair, chance in scores.items() if chance > 0}
        return max(scores, key=lambda pair: scores[pair] - self[pair])

    def matrix(self, outputs: list[str], groups: list[str]) -> Floats:
        found, pairs = np.zeros((len(outputs) + 1, len(groups) + 1)), np.arange(len(self))
        output, group = (Coded(pairs, list(names)) for names in zip(*self.listed, strict=True))
        rows, columns = output.among(outputs), group.among(groups)
        if (np.minimum(rows, columns) < 0).all():
            raise InputError(
                f"The penalties are for other outputs or groups, such as {' with '.join(next(iter(self)))}. "
                "Give those of a calibration with the same labels."
            )
        found[rows, columns] = list(self.listed.values())
        return found[:-1, :-1]

    def __getitem__(self, pair: Pair) -> float:
        return self.listed.get((str(pair[0]), str(pair[1])), 0.0)

    def __iter__(self) -> Any:
        return iter(self.listed)

    def __len__(self) -> int:
        return len(self.listed)
