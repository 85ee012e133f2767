"""Directional bias amplification (Wang and Russakovsky 2021): predictions against true labels."""

import numpy as np
from scipy import sparse

from skewscope.model._amplification.bias import Corpus
from skewscope.stats.arrays import Floats, Ints, divide
from skewscope.stats.differences import Z
from skewscope.stats.intervals import Interval


def directional(train: Corpus, predicted: Corpus, truth: Corpus) -> dict[str, Interval]:
    """How far a group pulls the predicted outputs its way, and an output the predicted group."""
    outputs, groups, weight = _marks(train)
    joint = (outputs.T @ groups.multiply(weight[:, None])).toarray()
    lean = np.sign(joint * weight.sum() - np.outer(outputs.T @ weight, groups.T @ weight))
    size = int(max(predicted.instance.max(), truth.instance.max())) + 1
    (guessed_outputs, guessed_groups, weight), (outputs, groups, _) = (
        _marks(predicted, size),
        _marks(truth, size),
    )
    known_outputs, known_groups = train.counts.sum(1) > 0, train.counts.sum(0) > 0
    return {
        "group → output": _pull(
            groups, guessed_outputs - outputs, lean.T, weight, known_groups, known_outputs.sum()
        ),
        "output → group": _pull(
            outputs, guessed_groups - groups, lean, weight, known_outputs, known_groups.sum()
        ),
    }


def _pull(
    given: sparse.csr_array,
    errors: sparse.csr_array,
    lean: Floats,
    weight: Floats,
    known: Floats,
    others: int,
) -> Interval:
    """The mean over pairs of `lean` times the mean error among the instances that truly have `given`."""
    instance, label = given.nonzero()
    sizes, signed = given.T @ weight, errors[instance].tocoo()
    tilt = np.bincount(signed.row, signed.data * lean[label[signed.row], signed.col], len(label))
    means = divide(np.bincount(label, tilt * weight[instance], len(sizes)), sizes, 0)
    used = (sizes > 0) & (known > 0)
    pulls = np.bincount(instance, divide(tilt - means[label], sizes[label], 0), len(weight))
    # One unseen error in the rarest label keeps some width when no prediction is wrong.
    variance = (weight * pulls**2).sum() + np.max(2 / sizes[used], initial=0) ** 2
    mean, reach = divide([means.sum(), Z * np.sqrt(variance)], used.sum() * others)
    return Interval(mean, mean - reach, mean + reach)


def _marks(corpus: Corpus, size: int | None = None) -> tuple[sparse.csr_array, sparse.csr_array, Floats]:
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
