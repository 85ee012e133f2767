"""`model influence` against enumeration by the definitions, against shap, and on real people."""

import warnings
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skewscope import model
from validation.check import Check, false_rate_bound, runs


def tangled(x):
    """A probability with a rare large effect and interactions of three inputs. It ignores x4."""
    x = np.asarray(x, float)
    z = x[:, 0] + x[:, 0] * x[:, 1] * (x[:, 2] > 0) - np.abs(x[:, 2]) + 4 * (x[:, 3] > 1.9)
    return 1 / (1 + np.exp(-z - 0.4 * x[:, 5:].sum(1)))


def people(rows, inputs, seed=0):
    """Correlated inputs, two of them discrete, and a group that depends on them."""
    rng = np.random.default_rng(seed)
    x = 0.8 * rng.normal(size=(rows, inputs)) + 0.6 * rng.normal(size=(rows, 1))
    x[:, 1:3] = x[:, 1:3].round()
    frame = pd.DataFrame(x).add_prefix("x")
    return frame, frame.assign(sex=np.where(x[:, 0] + rng.normal(size=rows) > 0, "m", "f"))


def influences(report, features, column="influence"):
    found = dict(report.tables["influence"].select("feature", column).iter_rows())
    return np.array([found[name] for name in features])


def by_definition(x, men, quantity, replaced):
    """The quantity when the inputs `replaced` come from each row in turn."""
    mixed = np.repeat(x[:, None], len(x), 1)
    mixed[..., list(replaced)] = x[:, list(replaced)]
    scores = tangled(mixed.reshape(-1, x.shape[1])).reshape(len(x), len(x))
    accepted = scores >= 0.4
    unchanged = accepted == (tangled(x) >= 0.4)[:, None]
    return {
        "score": scores[3].mean(),
        "decision": unchanged[3].mean(),
        "rate": accepted[men].mean(),
        "disparity": accepted[men].mean() - accepted[~men].mean(),
        "average": unchanged.mean(),
    }[quantity]


QUANTITIES = {
    "score": {"rows": 3},
    "decision": {"rows": 3, "cutoff": 0.4},
    "rate": {"group": "sex", "groups": "m", "cutoff": 0.4},
    "disparity": {"group": "sex", "groups": ["m", "f"], "cutoff": 0.4},
    "average": {"cutoff": 0.4},
}


def check_every_measure_and_quantity_equals_its_definition():
    inputs, data = people(14, 6)
    names, errors = list(inputs), []
    for quantity, options in QUANTITIES.items():
        subsets = [subset for size in range(7) for subset in combinations(range(6), size)]
        q = {
            frozenset(s): by_definition(inputs.to_numpy(), (data.sex == "m").to_numpy(), quantity, s)
            for s in subsets
        }
        steps = [[(len(s), q[s] - q[s | {i}]) for s in q if i not in s] for i in range(6)]
        none = frozenset()
        expected = [
            (
                {"method": "shapley"},
                names,
                [sum(step / 6 / comb(5, size) for size, step in own) for own in steps],
            ),
            ({"method": "banzhaf"}, names, [np.mean([step for _, step in own]) for own in steps]),
            ({"method": "unary"}, names, [q[none] - q[none | {i}] for i in range(6)]),
            ({"method": "set", "sets": "x0,x2"}, ["x0 + x2"], [q[none] - q[none | {0, 2}]]),
            (
                {"method": "marginal", "given": "x0"},
                names[1:],
                [q[none | {0}] - q[none | {0, i}] for i in range(1, 6)],
            ),
        ]
        for measure, features, values in expected:
            report = model.influence(tangled, data, inputs=names, quantity=quantity, **options, **measure)
            errors.append(np.abs(influences(report, features) - values).max())
    yield Check(
        "model influence: 5 measures × 5 quantities",
        "enumeration",
        "largest error",
        max(errors),
        at_most=1e-10,
    )


def check_shapley_values_equal_those_of_shap():
    import shap

    inputs, _ = people(60, 8)
    x = inputs.to_numpy()
    expected = shap.explainers.Exact(tangled, x)(x[:1], silent=True).values[0]
    error = np.abs(influences(model.influence(tangled, inputs, rows=0, tolerance=0), inputs) - expected).max()
    yield Check(
        "model influence: Shapley values", "shap's exact explainer", "largest error", error, at_most=1e-9
    )

    inputs, _ = people(60, 13)
    forest = RandomForestRegressor(5, random_state=0).fit(inputs, tangled(inputs))
    trees, listed = (
        model.influence(given, inputs, rows=[0, 1], tolerance=0)
        for given in (forest, lambda rows: forest.predict(rows))
    )
    assert (trees.provenance["route"], listed.provenance["route"]) == ("tree explainer", "enumeration")
    error = np.abs(influences(trees, inputs) - influences(listed, inputs)).max()
    yield Check("model influence: tree explainer", "enumeration", "largest error", error, at_most=1e-6)


def check_sampled_intervals_cover_the_exact_values():
    cases = {
        "one score, 100 rows": (100, {"rows": 3}, {"samples": 250}),
        "one score, 5,000 rows": (5000, {"rows": 3}, {"samples": 400}),
        "one score, 24 draws": (100, {"rows": 5}, {"samples": 24}),
        "one score, to a tolerance": (5000, {"rows": 7}, {"tolerance": 0.02}),
        "one decision, Banzhaf": (
            600,
            {"rows": 3, "quantity": "decision", "method": "banzhaf"},
            {"samples": 300},
        ),
        "average of scores": (90, {}, {"samples": 600}),
    }
    for name, (rows, question, effort) in cases.items():
        inputs, data = people(rows, 8)
        exact = influences(
            model.influence(tangled, data, inputs=list(inputs), tolerance=0, **question), inputs
        )
        reports = [
            model.influence(tangled, data, inputs=list(inputs), seed=seed, **question, **effort)
            for seed in range(runs(100, 30))
        ]
        assert {report.provenance["route"] for report in reports} == {"sampling"}, name
        # The intervals also hold the largest effect that the draws could have missed.
        yield from coverage(name, reports, inputs, exact, widest=3)


def coverage(name, reports, inputs, truth, widest):
    """How often the intervals hold the truth, and their width against the narrowest that would."""
    estimate, low, high = (
        np.array([influences(report, inputs, column) for report in reports])[:, truth != 0]
        for column in ("influence", "low", "high")
    )
    truth = truth[truth != 0]
    statistic, witness = f"model influence: interval, {name}", f"{len(reports)} seeds"
    covered = ((low <= truth) & (truth <= high)).mean(0)
    yield Check(statistic, witness, "coverage", covered.mean(), at_least=0.93)
    yield Check(statistic, witness, "worst input", covered.min(), at_least=1 - false_rate_bound(len(reports)))
    needed = 2 * 1.96 * np.sqrt(np.square(estimate - truth).mean(0))
    yield Check(
        statistic, witness, "width over the least", (high - low).mean(0).max() / needed.max(), at_most=widest
    )


def check_intervals_of_groups_hold_the_sampling_of_people():
    cases = {
        "disparity, 40 people": (40, QUANTITIES["disparity"]),
        "disparity, 400 people": (400, QUANTITIES["disparity"]),
        "rate, unary, 200 people": (200, QUANTITIES["rate"] | {"method": "unary"}),
    }
    for name, (size, question) in cases.items():
        inputs, everyone = people(200_000, 5)
        options = {"inputs": list(inputs), **question}
        truth = influences(model.influence(tangled, everyone, samples=100_000, **options), inputs)
        reports = [
            model.influence(tangled, people(size, 5, seed)[1], samples=4000, **options)
            for seed in range(1, runs(200, 20) + 1)
        ]
        yield from coverage(name, reports, inputs, truth, widest=1.8)


def check_groups_drawn_by_a_coin_give_no_finding():
    size = runs(400, 30)
    for name, options in {"decisions": {"cutoff": 0.4}, "scores": {}}.items():
        found = []
        for seed in range(size):
            inputs, data = people(200, 5, seed)
            data["coin"] = np.random.default_rng([seed, 1]).random(200) < (0.5, 0.06)[seed % 2]
            report = model.influence(tangled, data, inputs=list(inputs), group="coin", samples=200, **options)
            found.append(bool(report.findings))
        yield Check(
            f"model influence: a gap in {name} between coin flips",
            f"{size} simulated samples",
            "samples with a finding",
            np.mean(found),
            at_most=false_rate_bound(size),
        )


def stepped(x):
    """A probability that a curve for each input imitates badly: steps, a ceiling, and rare large effects."""
    z = 2 * (x[:, 0] > 0.3) + np.minimum(x[:, 1], 2) + 4 * (x[:, 2] > 5000) + 3 * x[:, 3] * (x[:, 4] > 1)
    return (1 + np.tanh((z - 2 + x[:, 0] * x[:, 5] + np.tanh(x[:, 6])) / 2)) / 2


def check_intervals_cover_when_inputs_are_skewed_and_the_surrogate_is_rough():
    rng, size, rows = np.random.default_rng(0), 3000, range(6)
    x = rng.standard_t(3, (size, 7))
    x[:, 1] = rng.lognormal(0, 1.5, size)
    x[:, 2] = (rng.random(size) < 0.04) * rng.lognormal(8, 1.5, size)
    x[:, 3] = rng.random(size) < 0.02

    def table(**effort):
        return model.influence(stepped, x, rows=rows, **effort).tables["influence"].sort("row", "feature")

    exact = table(tolerance=0)["influence"]
    for name, effort in {"30 draws": {"samples": 30}, "to the default tolerance": {}}.items():
        found = (table(seed=seed, **effort) for seed in range(30))
        covered = np.array([(each["low"] <= exact) & (exact <= each["high"]) for each in found])
        worst = covered.reshape(-1, x.shape[1]).mean(0).min()
        statistic = f"model influence: interval, skewed inputs, {name}"
        yield Check(statistic, "30 seeds × 6 rows", "worst input", worst, at_least=0.93)


def fitted(estimator, inputs, labels):
    text = make_column_selector(dtype_exclude="number")
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(
            make_column_transformer((encoder, text), remainder=StandardScaler()), estimator
        ).fit(inputs, labels)


def check_the_papers_four_models_on_adult(data):
    adult = pd.read_csv(data / "people/adult/adult.csv.gz")
    inputs = adult.drop(columns=["fnlwgt", "income", "split", "sex"])
    estimators = {
        "logistic regression": (LogisticRegression(), 6000),
        "decision tree": (DecisionTreeClassifier(max_depth=7, random_state=0), 6000),
        "random forest": (RandomForestClassifier(20, min_samples_leaf=5, random_state=0), 6000),
        "kernel SVM": (SVC(), 1200),
    }
    test = adult[adult.split == "test"][:2000]
    for name, (estimator, size) in estimators.items():
        pipeline = fitted(estimator, inputs[:size], adult.income[:size])
        score = getattr(pipeline, "predict_proba", None)
        scores = (
            score(test[inputs.columns])[:, 1] if score else pipeline.decision_function(test[inputs.columns])
        )
        person = model.influence(pipeline, test, rows=3, samples=300).tables["influence"]
        error = abs(person["influence"].sum() - (scores[3] - scores.mean()))
        yield Check(
            f"model influence: a person in Adult, {name}",
            "score minus mean score",
            "error of the sum",
            error,
            at_most=1e-9,
        )
        gap = model.influence(pipeline, test, group="sex", tolerance=0.02).tables["influence"]
        family = gap.filter(gap["feature"].is_in(["marital_status", "relationship"]))["influence"].sum()
        accepted = pipeline.predict(test[inputs.columns]) == ">50K"
        share = family / (accepted[test.sex == "Male"].mean() - accepted[test.sex == "Female"].mean())
        yield Check(
            f"model influence: sex disparity in Adult, {name}",
            "the gap in predictions",
            "share of marital status and relationship",
            share,
            at_least=0.4,
        )


def check_a_model_of_the_compas_score_by_race(data):
    compas = pd.read_csv(data / "people/compas/compas-two-years.csv.gz")
    inputs = compas[["sex", "age", "juv_fel_count", "juv_misd_count", "priors_count", "c_charge_degree"]]
    pipeline = fitted(
        RandomForestRegressor(15, min_samples_leaf=20, random_state=0), inputs, compas.decile_score
    )
    table = model.influence(pipeline, compas, group="race", groups=["African-American", "Caucasian"]).tables[
        "influence"
    ]
    means = pd.Series(pipeline.predict(inputs)).groupby(compas.race).mean()
    share = table.filter(table["feature"].is_in(["age", "priors_count"]))["influence"].sum() / (
        means["African-American"] - means["Caucasian"]
    )
    yield Check(
        "model influence: race disparity in COMPAS",
        "the gap in predictions",
        "share of age and prior offences",
        share,
        at_least=0.8,
        at_most=1.05,
    )
