"""A user's own structured decoder. The structures that it has returned so far are the options."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from skewscope.errors import InputError
from skewscope.model._calibrate.problem import Options, incidence
from skewscope.stats.arrays import Floats

Pair = tuple[str, str]
Decode = Callable[[Mapping[Pair, float]], Iterable[Any]]

JOLTS, THOROUGH_JOLTS = 1, 8  # pairs of opposite changes to the penalties, to find the runners-up


class Decoder:
    """An option's tag is its place in `structures`."""

    def __init__(self, decode: Decode, outputs: list[str], groups: list[str], seed: int) -> None:
        self._decode, self._rng = decode, np.random.default_rng(seed)
        self._cells = {
            (o, g): at * len(groups) + by for at, o in enumerate(outputs) for by, g in enumerate(groups)
        }
        self._seen: dict[tuple[int, tuple[Pair, ...]], int] = {}
        self.structures: list[tuple[int, float, tuple[Pair, ...], Any]] = []
        self.shape = len(outputs), len(groups)
        self.available = np.full(self.shape, np.inf)
        self.instances: int | None = None
        self.exact = True  # until it returns a structure that is worse than one which it returned before

    def near(self, penalties: Floats, max_regret: Floats, *, thorough: bool = False) -> tuple[Options, bool]:
        best = self._ask(penalties)
        for _ in range((THOROUGH_JOLTS if thorough else JOLTS) * bool(max_regret.any())):
            jolt = self._rng.choice([-0.5, 0.5], self.shape) * np.minimum(max_regret, 1e6)[:, None]
            self._ask(penalties + jolt)
            self._ask(penalties - jolt)
        instance, score, pairs, _ = zip(*self.structures, strict=True)
        cells = [[self._cells[pair] for pair in some if pair in self._cells] for some in pairs]
        matrix = incidence(
            np.array([len(some) for some in cells]),
            np.array([at for some in cells for at in some], int),
            self.shape,
        )
        known = Options(np.array(instance), np.array(score), matrix, np.arange(len(score)))
        known = known.take(known.instance.argsort(kind="stable"))
        shortfall = known.regrets(penalties)[known.tag.argsort()[best]]
        self.exact &= bool(
            shortfall.max() <= 1e-5 * (1 + np.abs(known.score).max() + np.abs(penalties).max())
        )
        return known.within(penalties, max_regret), False

    def _ask(self, penalties: Floats) -> list[int]:
        costs = defaultdict(float, zip(self._cells, penalties.ravel().tolist(), strict=True))
        try:
            answers = list(self._decode(costs))
        except Exception as error:
            raise InputError(f"The decoder raised {type(error).__name__}: {error}") from error
        self.instances = self.instances or len(answers)
        if not answers or len(answers) != self.instances:
            raise InputError(
                f"The decoder returned {len(answers):,} structures. It must return one for each instance, "
                "in the same order each time."
            )
        return [self._remember(instance, answer) for instance, answer in enumerate(answers)]

    def _remember(self, instance: int, answer: Any) -> int:
        try:
            score, listed, *detail = answer
            score, pairs = float(score), tuple(sorted((str(output), str(group)) for output, group in listed))
        except (TypeError, ValueError):
            score, pairs, detail = math.nan, (), []
        if not math.isfinite(score):
            raise InputError(
                f"For instance {instance} the decoder returned {str(answer)[:80]}. It must return a finite "
                "score, a list of (output, group) pairs and, if you like, the structure itself."
            )
        at = self._seen.setdefault((instance, pairs), len(self.structures))
        if at == len(self.structures):
            self.structures.append((instance, score, pairs, detail[0] if detail else None))
        elif not math.isclose(score, self.structures[at][1], rel_tol=1e-5, abs_tol=1e-5):
            raise InputError(
                f"The decoder scored the same pairs of instance {instance} as {self.structures[at][1]:g} "
                f"and as {score:g}. Return the model's own score, without the penalties, of the best "
                "structure."
            )
        return at
