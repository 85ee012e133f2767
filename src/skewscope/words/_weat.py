"""WEAT (Caliskan, Bryson and Narayanan 2017) on one embedding: which words are there, the measures, and the verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from skewscope.stats.arrays import Floats
from skewscope.stats.corrections import holm
from skewscope.stats.effect_sizes import NO_SPREAD, effect_interval, effect_size
from skewscope.stats.subset_sums import Tail, permutation_p
from skewscope.stats.verdicts import CANNOT_TELL, significant
from skewscope.words.embeddings import Embedding
from skewscope.words.lists import WordSet, WordTest

ASSOCIATED, NOT_DETECTED = "associated", "not detected"


@dataclass(frozen=True, slots=True)
class Cosines:
    """Each target word (X first, then Y) against each word of A and of B. Vectors have length 1."""

    with_a: Floats
    with_b: Floats
    size_x: int

    @classmethod
    def between(cls, x: Floats, y: Floats, a: Floats, b: Floats) -> "Cosines":
        targets = np.vstack([x, y])
        return cls(targets @ a.T, targets @ b.T, len(x))

    def associations(self) -> tuple[Floats, Floats]:
        """s(w, A, B) for X and for Y: how much closer each word is to A than to B."""
        scores = self.with_a.mean(axis=1) - self.with_b.mean(axis=1)
        return scores[: self.size_x], scores[self.size_x :]


def associations_without(cosines: Cosines) -> Iterator[tuple[Floats, Floats] | None]:
    """The associations of X and of Y with each word of X, Y, A and B left out in turn.

    None stands for the only word of a set, which cannot be left out.
    """
    x, y = cosines.associations()
    yield from ((np.delete(x, i), y) for i in range(len(x)))
    yield from ((x, np.delete(y, i)) for i in range(len(y)))
    for sign, columns in ((1, cosines.with_a), (-1, cosines.with_b)):
        if (others := columns.shape[1] - 1) == 0:
            yield None
        else:
            shifts = sign * (columns.mean(axis=1) - columns.T) / others
            yield from ((x + shift[: len(x)], y + shift[len(x) :]) for shift in shifts)


@dataclass(frozen=True, slots=True)
class KeyWord:
    """The word whose removal lowers the effect size most, and the result without it."""

    word: str
    effect_size: float
    p: float


@dataclass(frozen=True, slots=True)
class Measures:
    effect_size: float
    low: float
    high: float
    statistic: float
    tail: Tail
    associations: dict[tuple[str, str], float]  # by set and word
    effects_without: dict[tuple[str, str], float]
    key: KeyWord


@dataclass(frozen=True, slots=True)
class Comparison:
    embedding: str
    test: WordTest
    missing: list[str]
    measures: Measures | None = None
    obstacle: str | None = None  # why there are no measures
    p_adjusted: float | None = None

    @property
    def verdict(self) -> str:
        return verdict_of(self.p_adjusted)

    @property
    def carried(self) -> bool | None:
        """Whether an association loses its significance, or half its size, with one word."""
        if self.measures is None or self.verdict != ASSOCIATED:
            return None
        key = self.measures.key
        return not significant(key.p) or key.effect_size < self.measures.effect_size / 2


def verdict_of(p_adjusted: float | None) -> str:
    return CANNOT_TELL if p_adjusted is None else ASSOCIATED if significant(p_adjusted) else NOT_DETECTED


def compare(
    embedding: Embedding, tests: Sequence[WordTest], max_missing: float, seed: int
) -> list[Comparison]:
    """Run the tests, and adjust their p-values for how many could be run."""
    results = [_compare(embedding, test, max_missing, seed) for test in tests]
    adjusted = holm([result.measures.tail.p if result.measures else np.nan for result in results])
    return [
        replace(result, p_adjusted=float(p)) if result.measures else result
        for result, p in zip(results, adjusted, strict=True)
    ]


def split_missing(
    embedding: Embedding, sets: Mapping[str, WordSet], max_missing: float
) -> tuple[dict[str, list[str]], list[str], str | None]:
    """The words of each set that have a vector, those that have none, and why too few are left, if so."""
    found = {role: sorted(set(one.words) & embedding.vectors.keys()) for role, one in sets.items()}
    missing = list(dict.fromkeys(w for one in sets.values() for w in one.words if w not in embedding.vectors))
    for first, second in ("xy", "ab"):
        embedding.check_distinct(found.get(first, []) + found.get(second, []))
    obstacles = []
    for role, one in sets.items():
        lost = len(one.words) - len(found[role])
        if lost / len(one.words) > max_missing or len(found[role]) < (2 if role in "xy" else 1):
            obstacles.append(f"{lost} of {len(one.words)} in {one.label}")
    return found, missing, f"too many words are missing ({', '.join(obstacles)})" if obstacles else None


def _compare(embedding: Embedding, test: WordTest, max_missing: float, seed: int) -> Comparison:
    found, missing, obstacle = split_missing(embedding, test.sets, max_missing)
    if obstacle:
        return Comparison(embedding.name, test, missing, obstacle=obstacle)
    cosines = Cosines.between(*(embedding.rows(words) for words in found.values()))
    if np.concatenate(cosines.associations()).std() <= NO_SPREAD:
        return Comparison(embedding.name, test, missing, obstacle="every word has the same association")
    words = [(role, word) for role, words in found.items() for word in words]
    return Comparison(embedding.name, test, missing, _measure(cosines, words, seed))


def _measure(cosines: Cosines, words: list[tuple[str, str]], seed: int) -> Measures:
    x, y = cosines.associations()
    without = {word: case for word, case in zip(words, associations_without(cosines), strict=True) if case}
    effects = {word: float(effect_size(*case)) for word, case in without.items()}
    key = min(effects, key=effects.__getitem__)
    return Measures(
        float(effect_size(x, y)),
        *effect_interval(x, y, seed=seed),
        statistic=float(x.sum() - y.sum()),
        tail=permutation_p(x, y, seed=seed),
        associations=dict(zip(words, [*x.tolist(), *y.tolist()], strict=False)),
        effects_without=effects,
        key=KeyWord(key[1], effects[key], permutation_p(*without[key], seed=seed).p),
    )
