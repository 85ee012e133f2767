"""WEAT and WEFAT, beside gensim's loader with WEFE. The peer runs in an environment of its own."""

import numpy as np

from benchmarks.harness import Row, Timing, time_command, time_python, time_script
from validation.peers import halves, load_vectors, wefe_python, wefe_table

DIMENSIONS, LARGE_BYTES, PERMUTATIONS = 300, 2 * 10**9, 10_000
PART = 0.1  # of the large file, which is all that the peer is given to load


def rows(scratch):
    from skewscope.words.lists import paper_tests

    tests = [[one.words for one in test.sets.values()] for test in paper_tests()]
    jobs = [f"job{n}" for n in range(50)]
    needed = sorted({word for test in tests for one in test for word in one} | {*jobs})
    small = _write_vectors(scratch / "small.txt", needed, 0)
    part = _write_vectors(scratch / "part.txt", needed, PART * LARGE_BYTES)
    large = _write_vectors(scratch / "large.txt", needed, LARGE_BYTES)
    facts = scratch / "facts.csv"
    facts.write_text("word,share\n" + "".join(f"{job},{n}\n" for n, job in enumerate(jobs)))
    files, options = (small, part, large), ("--a", "male_terms", "--b", "female_terms", "--facts", facts)
    yield from _from_files("weat", files, (our_weat,), (), "gensim and WEFE", (wefe_table, tests))
    theirs = (gensim_wefat, facts, *tests[6][2:])
    yield from _from_files("wefat", files, (our_wefat, facts), options, "gensim and numpy", theirs)

    for size in (20, 25):
        sets = [one[:size] for one in tests[0]]
        yield Row(
            "words weat",
            "Python",
            f"one test of {size} and {size} words in memory, {'exact' if size == 20 else 'sampled'} p",
            time_python(our_p, small, sets),
            f"WEFE, {PERMUTATIONS:,} permutations",
            time_python(wefe_p, small, sets, 100, repeat=1, python=wefe_python()).times(PERMUTATIONS / 100),
            target=1000,
            note="the peer's time is scaled up from 100 permutations",
        )


def _from_files(name, files, ours, options, peer_name, theirs):
    """`ours` and `theirs` are each a function, and its arguments after the file."""
    small, part, large = files
    no_p = (
        "the peer computes no p-value and no interval" if name == "weat" else "the peer computes no interval"
    )
    scaled = f"the peer's time and memory are scaled up from {PART:.0%} of the file; {no_p}"

    def peer(timer, path):
        return timer(theirs[0], path, *theirs[1:], repeat=2, python=wefe_python())

    def in_python(path):
        return time_python(ours[0], path, *ours[1:], repeat=2)

    def as_command(path):
        return time_command("words", name, path, *options)

    start, loaded = peer(time_python, small), peer(time_python, part)
    for interface, time_ours, base in (
        ("Python", in_python, start),
        ("command", as_command, peer(time_script, small)),
    ):
        yield Row(f"words {name}", interface, "1 MB of vectors", time_ours(small), peer_name, base, note=no_p)
        whole = Timing(
            base.seconds + (loaded.seconds - start.seconds) / PART,
            base.megabytes + (loaded.megabytes - start.megabytes) / PART,
            extrapolated=True,
        )
        timing, target = time_ours(large), 20 if name == "weat" else 2
        growth = timing.seconds / time_ours(part).seconds
        yield Row(
            f"words {name}", interface, "2 GB of vectors", timing, peer_name, whole, target, growth, scaled
        )


def our_weat(path):
    from skewscope import words

    words.weat({})  # imports
    return lambda: words.weat(path)


def our_wefat(path, facts):
    from skewscope import words

    options = {"a": "male_terms", "b": "female_terms", "facts": facts}
    words.wefat({}, **options)  # imports
    return lambda: words.wefat(path, **options)


def our_p(path, sets):
    from skewscope import words

    vectors = load_vectors(path)
    return lambda: words.weat(vectors, **dict(zip("xyab", sets, strict=True)))


def wefe_p(path, sets, permutations):
    from wefe.metrics import WEAT
    from wefe.query import Query
    from wefe.word_embedding_model import WordEmbeddingModel

    model, query = WordEmbeddingModel(load_vectors(path), "vectors"), Query(*halves(sets))
    return lambda: WEAT().run_query(query, model, calculate_p_value=True, p_value_iterations=permutations)


def gensim_wefat(path, facts, a, b):
    import gensim  # noqa: F401
    import pandas as pd
    from scipy.stats import pearsonr

    def correlation():
        vectors, table = load_vectors(path), pd.read_csv(facts)
        cosines = np.array(
            [vectors.cosine_similarities(vectors[word], vectors[[*a, *b]]) for word in table["word"]]
        )
        difference = cosines[:, : len(a)].mean(axis=1) - cosines[:, len(a) :].mean(axis=1)
        return pearsonr(difference / cosines.std(axis=1, ddof=1), table["share"])

    return correlation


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
