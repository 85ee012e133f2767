"""`model amplification` and `model calibrate` against the paper's tables, other libraries and real data."""

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from skewscope import model
from skewscope.model._amplification.bias import Corpus, directional, favoured, mean_amplification
from skewscope.stats.differences import difference_interval
from validation.check import Check
from validation.influence import fitted


def counted(counts):
    """A table of counts, from an array of outputs × groups."""
    output, group = np.indices(counts.shape).reshape(2, -1)
    return pl.DataFrame({"output": output, "group": group, "n": counts.ravel()})


def listed(scores):
    """A table of candidates, from an array of instances × outputs × groups."""
    instance, output, group = np.indices(scores.shape).reshape(3, -1)
    return pl.DataFrame({"instance": instance, "output": output, "group": group, "score": scores.ravel()})


def simulated(instances, outputs, groups=2, seed=0):
    """Training counts, and the log-probabilities of a model that sees the output well and the group badly."""
    rng = np.random.default_rng(seed)
    joint = rng.dirichlet(np.full(groups, 2.5), outputs) * rng.dirichlet(np.full(outputs, 4))[:, None]
    output, group = np.divmod(rng.choice(joint.size, instances, p=joint.ravel()), groups)
    scores = 0.3 * rng.standard_normal((instances, outputs, groups)) + np.log(joint)
    scores += (2 * rng.standard_normal((instances, outputs)) + 4.5 * np.eye(outputs)[output])[..., None]
    scores += (rng.standard_normal((instances, groups)) + np.eye(groups)[group])[:, None]
    return np.ceil(joint * 400 * outputs).astype(int), log_softmax(scores, (1, 2))


def whole_problem(instance, score, cells, counts, margin, **options):
    """HiGHS on every option at once. `cells` is options × (outputs × groups). Returns the chosen options."""
    (outputs, groups), size = counts.shape, len(score)
    target = (counts / counts.sum(1, keepdims=True)).reshape(-1, 1)
    totals = sparse.kron(sparse.eye_array(outputs), np.ones((1, groups))) @ cells.T
    own_total = sparse.csr_array(totals)[np.arange(outputs).repeat(groups)]
    best = pd.Series(score).groupby(instance).idxmax().to_numpy()
    constraints = [
        LinearConstraint(sparse.csr_array((np.ones(size), (instance, np.arange(size)))), 1, 1),
        LinearConstraint(cells.T - own_total.multiply(target + margin), ub=1e-9),
        LinearConstraint(cells.T - own_total.multiply(target - margin), lb=-1e-9),
        LinearConstraint(totals, lb=totals @ np.isin(np.arange(size), best) > 0),
    ]
    found = milp(
        -score, integrality=np.ones(size), bounds=Bounds(0, 1), constraints=constraints, options=options
    )
    return None if found.x is None else found.x > 0.5


def as_options(scores):
    cells = sparse.kron(np.ones((len(scores), 1)), sparse.eye_array(scores[0].size), format="csr")
    return np.arange(len(scores)).repeat(scores[0].size), scores.ravel(), cells


def check_the_papers_own_results(data):
    published = {
        "imSitu": {"before": (0.05022, 154), "after": (0.02388, 107)},
        "COCO": {"before": (0.03174, 40), "after": (0.02170, 24)},
    }
    for name, stages in published.items():
        shares = pl.read_csv(data / "labels" / f"{name}_gender_ratio_dev_res.csv", infer_schema_length=None)
        for stage, (mean, violations) in stages.items():
            men = (shares[column].to_numpy() for column in ("training_ratio", f"gender_ratio_{stage}_RBA"))
            found = model.amplification(
                *(counted(np.c_[share, 1 - share]) for share in men), count="n"
            ).tables["summary"]
            statistic, witness = f"model amplification: {name} {stage} calibration", "Zhao et al.'s tables"
            yield Check(
                statistic,
                witness,
                "error of the mean",
                abs(found["mean_amplification"][0] - mean),
                at_most=5e-6,
            )
            yield Check(statistic, witness, "violations", found["violations"][0], violations, violations)


def check_the_interval_of_a_pair():
    from statsmodels.stats.proportion import confint_proportions_2indep

    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 60, (2, 200))
    hits = rng.integers(0, sizes + 1)
    found = difference_interval(hits[0], sizes[0], hits[1], sizes[1])
    expected = confint_proportions_2indep(hits[0], sizes[0], hits[1], sizes[1], method="newcomb")
    error = np.abs(np.array([found.low, found.high]) - expected).max()
    yield Check("model amplification: pair's interval", "statsmodels", "largest error", error, at_most=1e-9)
    trained, size = rng.uniform(0.5, 0.98, 20_000), rng.integers(5, 200, 20_000)
    predicted = trained + (1 - trained) * rng.random(20_000)
    found = difference_interval(
        rng.binomial(size, predicted), size, rng.binomial(3 * size, trained), 3 * size
    )
    coverage = np.mean((found.low <= predicted - trained) & (predicted - trained <= found.high))
    yield Check(
        "model amplification: pair's interval", "20,000 simulated pairs", "coverage", coverage, at_least=0.94
    )


def drawn(rng, size, chances, bundle=1):
    """A corpus in which an instance of group g has label o with `chances[o, g]`. Labels come in bundles."""
    group = rng.integers(2, size=size)
    has = rng.random((size, len(chances) // bundle)).repeat(bundle, 1) < chances.T[group]
    instance, output = np.nonzero(np.c_[np.ones(size, bool), has])
    return Corpus(instance, output - 1, group[instance], None, chances.shape)


def check_the_interval_of_the_mean():
    rng = np.random.default_rng(1)
    for name, spread, bundle in (
        ("skewed outputs", 0.45, 1),
        ("even outputs", 0.02, 1),
        ("labels in bundles", 0.45, 10),
    ):
        men = 0.5 + rng.uniform(-spread, spread, 30 // bundle).repeat(bundle)
        trained, predicted = (
            np.c_[share, 1 - share] for share in (men, (0.5 + 1.3 * (men - 0.5)).clip(0.01, 0.99))
        )
        covered = []
        for _ in range(400):
            train = drawn(rng, 1000, trained / 5, bundle)
            found = mean_amplification(train, drawn(rng, 500, predicted / 5, bundle))
            covered.append(found.low <= (predicted - trained)[favoured(train)].sum() / 30 <= found.high)
        yield Check(
            f"model amplification: mean, {name}",
            "400 simulated corpora",
            "coverage",
            np.mean(covered),
            at_least=0.93,
        )


def check_a_faithful_model_is_not_accused():
    rng = np.random.default_rng(2)
    joint = rng.dirichlet(np.full(40, 3))
    reports = [
        model.amplification(
            *(counted(rng.multinomial(size, joint).reshape(20, 2)) for size in (4000, 1500)), count="n"
        )
        for _ in range(200)
    ]
    accused = np.mean([bool(report.findings) for report in reports])
    yield Check(
        "model amplification: findings",
        "200 models that amplify nothing",
        "share with a finding",
        accused,
        at_most=0.05,
    )


def check_directional_amplification():
    rng = np.random.default_rng(3)
    men = np.array([0.8, 0.7, 0.35, 0.2, 0.1])
    joint = np.c_[men, 1 - men] / 5

    def study(size):
        """The true labels, and predictions that fall back on the stereotype for one instance in five."""
        output, group = np.divmod(rng.choice(10, size, p=joint.ravel()), 2)
        guessed = (
            np.where(rng.random(size) < 0.2, 4 * group, output),
            np.where(rng.random(size) < 0.2, men[output] < 0.5, group),
        )
        return [Corpus(np.arange(size), *labels, None, (5, 2)) for labels in (guessed, (output, group))]

    train, (predicted, truth) = study(5000)[1], study(200_000)
    lean = np.sign(train.counts / 5000 - np.outer(train.counts.sum(1), train.counts.sum(0)) / 5000**2)
    pairs = [(o, g) for o in range(5) for g in range(2)]
    to_output = [
        np.mean((predicted.output == o)[truth.group == g]) - np.mean(truth.output[truth.group == g] == o)
        for o, g in pairs
    ]
    to_group = [
        np.mean((predicted.group == g)[truth.output == o]) - np.mean(truth.group[truth.output == o] == g)
        for o, g in pairs
    ]
    expected = np.array([to_output, to_group]) @ lean.ravel() / 10
    error = np.abs(
        [found.estimate for found in directional(train, predicted, truth).values()] - expected
    ).max()
    yield Check(
        "model amplification: directional",
        "the definition, pair by pair",
        "largest error",
        error,
        at_most=1e-12,
    )
    covered = [
        [
            found.low <= value <= found.high
            for found, value in zip(directional(train, *study(400)).values(), expected, strict=True)
        ]
        for _ in range(400)
    ]
    yield Check(
        "model amplification: directional",
        "400 simulated test sets",
        "coverage",
        np.mean(covered, 0).min(),
        at_least=0.93,
    )


def check_calibration_reaches_the_optimum():
    shortfalls, bounded = [], []
    for seed, shape in enumerate([(30, 2, 2), (40, 4, 2), (60, 3, 3), (120, 5, 2), (200, 4, 2)] * 3):
        counts, scores = simulated(*shape, seed=seed)
        best = scores.ravel()[whole_problem(*as_options(scores), counts, 0.05, mip_rel_gap=0)].sum()
        tables = model.calibrate(counted(counts), listed(scores), count="n", keep=0).tables
        shortfalls.append(abs(1 - tables["summary"]["score"][1] / best) + tables["summary"]["violations"][1])
        bounded.append(tables["solver"]["dual_bound"][0] >= best - 1e-9)
    witness = "HiGHS on 15 whole problems"
    yield Check("model calibrate: total score", witness, "largest shortfall", max(shortfalls), at_most=0.001)
    yield Check(
        "model calibrate: dual bound", witness, "share at or above the optimum", np.mean(bounded), at_least=1
    )


def check_occupation_and_sex_in_adult(data):
    adult = pd.read_csv(data / "people/adult/adult.csv.gz").query("occupation not in ['?', 'Armed-Forces']")
    train, test = (adult[adult.split == split] for split in ("train", "test"))
    inputs = adult.columns.drop(["fnlwgt", "split", "occupation", "sex"])
    pipeline = fitted(LogisticRegression(max_iter=60), train[inputs], train.occupation + "/" + train.sex)
    pairs = pd.MultiIndex.from_tuples(
        [name.split("/") for name in pipeline.classes_], names=["occupation", "sex"]
    )
    scores = pd.DataFrame(pipeline.predict_log_proba(test[inputs]), test.index.rename("instance"), pairs)
    scores = scores.stack(["occupation", "sex"], future_stack=True).rename("score").reset_index()
    report = model.calibrate(
        train, scores, output="occupation", group="sex", truth=test.reset_index(names="instance")
    )
    before, after = report.tables["summary"].iter_rows(named=True)
    statistic, witness = "model calibrate: occupation and sex in Adult", "the test split"
    yield Check(statistic, witness, "mean amplification before", before["mean_amplification"], at_least=0.05)
    yield Check(statistic, witness, "violations before", before["violations"], at_least=10)
    yield Check(statistic, witness, "violations after", after["violations"], at_most=0)
    yield Check(
        statistic, witness, "joint accuracy lost", before["accuracy"] - after["accuracy"], at_most=0.01
    )
