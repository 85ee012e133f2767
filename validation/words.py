"""WEAT and WEFAT against published values, WEFE, enumeration and simulation."""

import json
import subprocess
from ast import literal_eval
from itertools import combinations
from math import comb

import numpy as np
from scipy import stats

from skewscope import words
from skewscope.stats.effect_sizes import correlate, effect_interval
from skewscope.stats.subset_sums import permutation_p, sampled_p
from skewscope.words._weat import Cosines
from skewscope.words.lists import paper_tests
from validation.check import Check
from validation.peers import ROOT, wefe_python

# Effect size, and splits at least as extreme, from plain numpy and enumeration on the Google News vectors.
WORD2VEC = {
    "flowers_insects": (1.5393, None),
    "instruments_weapons": (1.6279, None),
    "career_family": (1.8899, 1 / 12870),
    "math_arts": (0.9664, 292 / 12870),
    "science_arts": (1.2439, 52 / 12870),
    "mental_physical": (1.2967, 7 / 924),
    "young_old": (-0.1982, 8371 / 12870),
}


def _measured(path):
    return {row["test"]: row for row in words.weat(path).tables["weat"].drop_nulls("p").to_dicts()}


def check_published_values(data):
    glove = _measured(data / "words/glove840b_math_arts.txt")["math_arts"]
    witness = "sweater (1.055015) and the paper (1.06), on GloVe"
    yield Check(
        "words weat: effect size", witness, "error", abs(glove["effect_size"] - 1.055015), at_most=1e-6
    )

    rows = _measured(data / "words/word2vec_weat.txt.gz")
    error = max(abs(rows[test]["effect_size"] - effect) for test, (effect, _) in WORD2VEC.items())
    yield Check("words weat: effect size", "numpy, 7 tests on word2vec", "largest error", error, at_most=5e-5)
    errors = [abs(rows[test]["p"] - p) for test, (_, p) in WORD2VEC.items() if p] + [
        abs(glove["p"] - 202 / 12870)
    ]
    yield Check(
        "words weat: exact p", "enumeration, 6 tests on real vectors", "largest error", max(errors), at_most=0
    )

    tables = words.wefat(
        data / "words/word2vec_occupations.txt.gz",
        a="female_terms",
        b="male_terms",
        facts=data / "words/occupations-stats.tsv",
        column="fact=bls_pct_female",
    ).tables
    found = dict(tables["wefat"].select("word", "association").rows())
    ours = np.array([found["librarian"], found["physician"], tables["correlation"]["r"][0]])
    error = np.abs(ours - [1.7115, -1.0648, 0.7512]).max()
    yield Check(
        "words wefat: association and r", "numpy, 27 occupations", "largest error", error, at_most=5e-5
    )


def check_agreement_with_wefe(data):
    path = data / "words/word2vec_weat.txt.gz"
    rows = _measured(path)
    tests = [[one.words for one in test.sets.values()] for test in paper_tests() if test.name in rows]
    script = "import json, validation.peers as peer; print(peer.wefe_table(*json.loads(input()))())"
    answer = subprocess.run(
        [wefe_python(), "-c", script],
        input=json.dumps([str(path), tests]),
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    errors = []
    for row, sets, (effect, statistic) in zip(rows.values(), tests, literal_eval(answer.stdout), strict=True):
        n = len({*sets[0], *sets[1]} - {*row["missing"]})
        errors += [abs(row["effect_size"] - effect * np.sqrt((n - 1) / n)), abs(row["statistic"] - statistic)]
    witness = "WEFE, 7 tests, its standard deviation over n allowed for"
    yield Check("words weat: effect size and statistic", witness, "largest error", max(errors), at_most=1e-5)


def check_exact_p_with_ties():
    rng, errors = np.random.default_rng(0), []
    for _ in range(100):
        x, y = (rng.integers(4, size=rng.integers(2, 8)).tolist() for _ in range(2))
        extreme = sum(sum(chosen) >= sum(x) for chosen in combinations(x + y, len(x)))
        p = permutation_p(np.array(x) / 10, np.array(y) / 10, seed=0).p
        errors.append(abs(p - extreme / comb(len(x + y), len(x))))
    yield Check(
        "words weat: exact p", "enumeration, 100 sets with ties", "largest error", max(errors), at_most=0
    )


def check_sampled_p():
    rng, relative, within = np.random.default_rng(0), [], []
    for run in range(60):
        draw = (rng.normal, rng.exponential, lambda size: rng.standard_t(2, size))[run % 3]
        x, y = draw(size=19) + run / 12, draw(size=19)
        exact, sampled = permutation_p(x, y, seed=0), sampled_p(x, y, seed=run)
        relative.append(abs(sampled.p / exact.p - 1))
        within.append(abs(sampled.p - exact.p) <= 2 * sampled.error)
    statistic, witness = "words weat: sampled p", "the exact p of 60 sets, down to 3e-11"
    yield Check(statistic, witness, "largest relative error", max(relative), at_most=0.05)
    yield Check(statistic, witness, "within twice p_error", np.mean(within), at_least=0.9)


def check_p_on_random_vectors():
    rng = np.random.default_rng(0)
    for size, runs in ((8, 1500), (25, 200)):
        p = []
        for run in range(runs):
            vectors = rng.normal(size=(4, size, 20))
            cosines = Cosines.between(*vectors / np.linalg.norm(vectors, axis=2, keepdims=True))
            p.append(permutation_p(*cosines.associations(), seed=run).p)
        statistic, witness = "words weat: p", f"{runs:,} sets of {size} random vectors"
        distance, limit = stats.kstest(p, "uniform").statistic, stats.kstwo.ppf(0.99, runs)
        yield Check(
            statistic, witness, "distance from uniform (Kolmogorov)", distance, at_most=round(limit, 3)
        )
        limit = stats.binom.ppf(0.99, runs, 0.05) / runs
        yield Check(statistic, witness, "below 0.05", np.mean(np.array(p) < 0.05), at_most=round(limit, 3))


def _coverage(draw_x, draw_y, size, runs=200):
    """The target is the effect size of the two populations, on the scale of a sample's standard deviation."""
    x, y = draw_x(200_000), draw_y(200_000)
    truth = (x.mean() - y.mean()) / np.concatenate([x, y]).std() * np.sqrt(1 - 1 / (2 * size))
    bounds = np.array([effect_interval(draw_x(size), draw_y(size), seed=run) for run in range(runs)])
    return np.mean((bounds[:, 0] <= truth) & (truth <= bounds[:, 1]))


def check_effect_interval():
    rng = np.random.default_rng(0)
    coverage = [
        _coverage(
            lambda n, draw=draw, shift=shift: draw(size=n) + shift, lambda n, draw=draw: draw(size=n), size
        )
        for draw in (rng.normal, lambda size: rng.gamma(4, 0.5, size))
        for shift in (0, 1, 3)
        for size in (8, 25)
    ]
    statistic, witness = "words weat: interval", "12 settings of 200 lists: 8 or 25 words, normal or skewed"
    yield Check(statistic, witness, "coverage", np.mean(coverage), at_least=0.945, at_most=0.985)
    yield Check(statistic, witness, "coverage in the worst setting", min(coverage), at_least=0.91)


def check_correlation_interval():
    rng, coverage = np.random.default_rng(0), []
    for shape in (lambda z: z, lambda z: stats.norm.cdf(2 * z), lambda z: np.exp(z / 2)):
        for slope, size in ((0, 12), (1, 27), (2, 50)):
            cause, noise = rng.normal(size=(2, 600, size))
            figures, associations = shape(cause), slope * cause + noise
            truth = np.corrcoef(figures.ravel(), associations.ravel())[0, 1]
            coverage.append(
                np.mean([one.low <= truth <= one.high for one in map(correlate, figures, associations)])
            )
    statistic, witness = (
        "words wefat: interval",
        "9 settings of 600 lists: normal, U-shaped or skewed figures",
    )
    yield Check(statistic, witness, "coverage", np.mean(coverage), at_least=0.945, at_most=0.985)
    yield Check(statistic, witness, "coverage in the worst setting", min(coverage), at_least=0.93)
