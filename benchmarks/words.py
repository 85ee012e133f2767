"""WEAT beside gensim's loader with WEFE. The peer runs in an environment of its own."""

import numpy as np

from benchmarks.harness import Row, time_python
from validation.peers import wefe_python, wefe_table

DIMENSIONS, BYTES = 300, 200 * 10**6


def rows(scratch):
    from skewscope.words.lists import paper_tests

    tests = [[one.words for one in test.sets.values()] for test in paper_tests()]
    path = _write_vectors(
        scratch / "vectors.txt", sorted({word for test in tests for one in test for word in one}), BYTES
    )
    peer = time_python(wefe_table, path, tests, python=wefe_python())
    work, note = "the ten tests on 200 MB of vectors", "the peer gives no p and no interval"
    yield Row("words weat", "Python", work, time_python(our_weat, path), "gensim and WEFE", peer, note=note)


def our_weat(path):
    from skewscope import words

    words.weat({})  # imports
    return lambda: words.weat(path)


def _write_vectors(path, needed, size):
    """Text as GloVe writes it. The needed words are spread evenly, and one is last, so all must be read."""
    rng = np.random.default_rng(0)
    numbers = [" ".join(f"{value:.5g}" for value in row) for row in rng.normal(0, 0.4, (997, DIMENSIONS))]
    count = max(len(needed), int(size / (np.mean([len(row) for row in numbers]) + 12)))
    places = dict(
        zip(np.linspace(0, count - 1, len(needed)).round().astype(int).tolist(), needed, strict=True)
    )
    with path.open("w") as file:
        file.write(f"{count} {DIMENSIONS}\n")
        file.writelines(f"{places.get(n, f'Token{n}')} {numbers[n % len(numbers)]}\n" for n in range(count))
    return path
