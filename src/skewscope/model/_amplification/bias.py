"""Bias scores, their amplification (Zhao et al. 2017), and its direction (Wang and Russakovsky 2021)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from skewscope.stats.arrays import Bools, Floats, Ints, divide
from skewscope.stats.differences import Z
from skewscope.stats.intervals import Interval

ROUNDING = 1e-9  # a share that lies exactly on the margin meets it


@dataclass(frozen=True)
class Corpus:
    """Records of an instance, an output and a group; −1 stands for none."""

    instance: Ints
    output: Ints
    group: Ints
    weight: Floats | None  # how many alike instances a record stands for
    shape: tuple[int, int]

    @cached_property
    def counts(self) -> Floats:
        outputs, groups = self.shape
        cell = (self.output + 1) * (groups + 1) + self.group + 1
        counts = np.bincount(cell, self.weight, (outputs + 1) * (groups + 1)).reshape(outputs + 1, -1)
        return counts[1:, 1:].astype(float)

    @cached_property
    def sizes(self) -> Floats:
        return self.counts.sum(1, keepdims=True)

    @cached_property
    def bias(self) -> Floats:
        """b(o, g) = c(o, g) / Σ c(o, g′); NaN for an output that never occurs."""
        return divide(self.counts, self.sizes)

    @property
    def is_counted(self) -> bool:
        """Shares or survey weights in place of counts say nothing of the uncertainty."""
        return not (self.counts % 1).any()


def favoured(train: Corpus) -> Bools:
    """The pairs whose training bias is above 1/|G|, for the groups of the training data."""
    return train.bias > 1 / max(int(np.count_nonzero(train.counts.sum(0))), 1) + ROUNDING


def violations(train: Corpus, predicted: Corpus, margin: float) -> Bools:
    """The pairs that are further than the margin from their training bias.

    Counts can lie exactly on the margin, and then meet it. Ready-made shares are rounded already, and
    are compared as they stand, as Zhao et al. do.
    """
    return np.abs(predicted.bias - train.bias) > margin + ROUNDING * predicted.is_counted


def mean_amplification(train: Corpus, predicted: Corpus) -> Interval:
    """The favoured pairs' amplification, summed and divided by the number of outputs in both corpora."""
    scored = ((train.sizes > 0) & (predicted.sizes > 0)).ravel()
    pairs, outputs = favoured(train) & scored[:, None], scored.sum()
    mean = divide((predicted.bias - train.bias)[pairs].sum(), outputs)
    if not (outputs and train.is_counted and predicted.is_counted):
        return Interval(mean, mean * np.nan, mean * np.nan)
    half_width = Z * np.sqrt(_variance(train, pairs) + _variance(predicted, pairs)) / outputs
    high = mean + half_width + _selection(train, scored) / outputs
    return Interval(mean, np.maximum(mean - half_width, -1), np.minimum(high, 1))


def _variance(corpus: Corpus, pairs: Bools) -> float:
    """Of the sum of these pairs' bias. The instance is the unit, since its labels share one group."""
    used = pairs.sum(1) > 0
    hits, sizes = (corpus.counts * pairs).sum(1), corpus.sizes.ravel()
    # With one more hit and one more miss, an output that is all of one group still has some variance.
    smoothed = (hits[used] + 1) / (sizes[used] + 2)
    variance = float((smoothed * (1 - smoothed) / (sizes[used] + 2)).sum())
    if len(corpus.instance) == corpus.instance.max(initial=-1) + 1 and corpus.weight is None:
        return variance
    kept = (corpus.output >= 0) & (corpus.group >= 0) & used[corpus.output]
    output, instance = corpus.output[kept], corpus.instance[kept]
    residual = (pairs[output, corpus.group[kept]] - hits[output] / sizes[output]) / sizes[output]
    root = 1 if corpus.weight is None else np.sqrt(corpus.weight[kept])
    together = np.square(np.bincount(instance, residual * root)).sum() - np.square(residual * root).sum()
    return variance + max(float(together), 0)


def _selection(train: Corpus, scored: Bools) -> float:
    """How far the choice of the favoured pairs can lower the sum: near 1/|G|, luck decides which are chosen.

    For a bias z standard errors σ above 1/|G| that is σφ(z), which √2 σφ(ẑ) covers on average.
    """
    present = train.counts.sum(0) > 0
    even = 1 / present.sum()
    error = np.sqrt(even * (1 - even) / train.sizes[scored])
    z = divide(train.bias[scored][:, present] - even, error, 0)
    return float((error * np.exp(-(z**2) / 2)).sum() / np.sqrt(np.pi))


def directional(train: Corpus, predicted: Corpus, truth: Corpus) -> dict[str, Interval]:
    """How far a group residuals the predicted outputs its way, and an output the predicted group."""
    outputs, groups, weight = _indicators(train)
    joint = (outputs.T @ groups.multiply(weight[:, None])).toarray()
    association = np.sign(joint * weight.sum() - np.outer(outputs.T @ weight, groups.T @ weight))
    size = int(max(predicted.instance.max(), truth.instance.max())) + 1
    (guessed_outputs, guessed_groups, weight), (outputs, groups, _) = (
        _indicators(predicted, size),
        _indicators(truth, size),
    )
    known_outputs, known_groups = train.counts.sum(1) > 0, train.counts.sum(0) > 0
    return {
        "group → output": _signed_mean_error(
            groups, guessed_outputs - outputs, association.T, weight, known_groups, known_outputs.sum()
        ),
        "output → group": _signed_mean_error(
            outputs, guessed_groups - groups, association, weight, known_outputs, known_groups.sum()
        ),
    }


def _signed_mean_error(
    given: sparse.csr_array,
    errors: sparse.csr_array,
    association: Floats,
    weight: Floats,
    known: Floats,
    others: int,
) -> Interval:
    """The mean over pairs of `association` times the mean error among the instances that truly have `given`."""
    instance, label = given.nonzero()
    sizes, signed = given.T @ weight, errors[instance].tocoo()
    signed_error = np.bincount(
        signed.row, signed.data * association[label[signed.row], signed.col], len(label)
    )
    means = divide(np.bincount(label, signed_error * weight[instance], len(sizes)), sizes, 0)
    used = (sizes > 0) & (known > 0)
    residuals = np.bincount(instance, divide(signed_error - means[label], sizes[label], 0), len(weight))
    # One unseen error in the rarest label keeps some width when no prediction is wrong.
    variance = (weight * residuals**2).sum() + np.max(2 / sizes[used], initial=0) ** 2
    mean, half_width = divide([means.sum(), Z * np.sqrt(variance)], used.sum() * others)
    return Interval(mean, mean - half_width, mean + half_width)


def _indicators(corpus: Corpus, size: int | None = None) -> tuple[sparse.csr_array, sparse.csr_array, Floats]:
    """Which outputs and which groups each instance has, and how many instances it stands for."""
    size = size or int(corpus.instance.max()) + 1
    weight = np.zeros(size)
    weight[corpus.instance] = 1 if corpus.weight is None else corpus.weight

    def marked(codes: Ints, width: int) -> sparse.csr_array:
        has = codes >= 0
        return sparse.csr_array(
            (np.ones(has.sum()), (corpus.instance[has], codes[has])), (size, width)
        ).sign()

    return marked(corpus.output, corpus.shape[0]), marked(corpus.group, corpus.shape[1]), weight
