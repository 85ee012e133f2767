"""Gaps between groups: against ProPublica and fairlearn, with survey weights, and in simulation."""

import numpy as np
import pandas as pd
import polars as pl

from skewscope import ads, model
from validation.check import Check, false_rate_bound, runs

MEASURES = ("selection rate", "false positive rate", "false negative rate", "precision")


def check_compas(data):
    from fairlearn import metrics
    from sklearn.metrics import precision_score

    compas = pd.read_csv(data / "people/compas/compas-two-years.csv.gz")
    compas["w"] = 1 + compas["priors_count"] % 4
    asked = {"predicted": "decile_score >= 5", "actual": "two_year_recid", "group": "race", "depth": 0}
    table = model.fairness(compas, **asked).tables["fairness"]
    published = {"African-American": (44.85, 27.99), "Caucasian": (23.45, 47.72)}
    errors = [
        abs(100 * table.filter(group=group, measure=measure)["rate"].item() - rate)
        for group, rates in published.items()
        for measure, rate in zip(MEASURES[1:3], rates, strict=True)
    ]
    yield Check(
        "model fairness: error rates in COMPAS",
        "ProPublica",
        "largest error, in points",
        max(errors),
        at_most=0.005,
    )

    functions = (
        metrics.selection_rate,
        metrics.false_positive_rate,
        metrics.false_negative_rate,
        precision_score,
    )
    for weight in (None, "w"):
        theirs = metrics.MetricFrame(
            metrics=dict(zip(MEASURES, functions, strict=True)),
            y_true=compas["two_year_recid"],
            y_pred=(compas["decile_score"] >= 5).astype(int),
            sensitive_features=compas["race"],
            sample_params={name: {"sample_weight": compas["w"]} for name in MEASURES} if weight else None,
        ).by_group
        ours = model.fairness(compas, weight=weight, min_cell=0, **asked).tables["fairness"]
        rates = ours.filter(pl.col("measure").is_in(MEASURES)).select("group", "measure", "rate")
        error = max(abs(theirs.loc[group, measure] - rate) for group, measure, rate in rates.iter_rows())
        statistic = "model fairness: 24 rates in COMPAS" + ", weighted" * bool(weight)
        yield Check(statistic, "fairlearn's MetricFrame", "largest error", error, at_most=1e-12)


def check_groups_drawn_by_a_coin():
    rng, found, size = np.random.default_rng(0), [], runs(300, 20)
    for seed in range(size):
        income, age = rng.normal(size=1500), rng.integers(18, 70, 1500)
        score = 1 / (1 + np.exp(-income - (age - 40) / 20))
        people = pl.DataFrame(
            {"income": income, "age": age, "score": score, "repaid": rng.random(1500) < score}
        )
        people = people.with_columns(
            coin=rng.integers(2 + seed % 3, size=1500), w=rng.lognormal(0, 0.7, 1500)
        )
        asked = {
            "predicted": "score >= 0.5",
            "actual": "repaid",
            "group": "coin",
            "within": ["income", "age"],
        }
        found.append(bool(model.fairness(people, weight="w" if seed % 2 else None, **asked).findings))
    yield Check(
        "model fairness: groups drawn by a coin, with the subgroup search",
        f"{size} samples",
        "samples with a finding",
        np.mean(found),
        at_most=false_rate_bound(size),
    )


def sample(rng, sizes, weighted):
    """Groups that are alike but for the first. With weights, the selected are sampled at half the rate."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    chances = np.where(group[:, None] == 0, [0.4, 0.1, 0.2, 0.3], [0.3, 0.2, 0.15, 0.35])  # TN, FP, FN, TP
    cost = np.array([1, 2, 1, 2]) if weighted else np.ones(4)
    drawn = (chances / cost).cumsum(1)
    cell = (rng.random((len(group), 1)) * drawn[:, -1:] > drawn).sum(1)
    weight = cost[cell] * rng.lognormal(0, 0.8 * weighted, len(group))
    return pl.DataFrame({"g": group, "actual": cell // 2, "predicted": cell % 2, "w": weight})


def check_coverage():
    rng, size = np.random.default_rng(0), runs(30, 4)
    first, other = (
        np.array([0.4, 0.1 / 0.5, 0.2 / 0.5, 0.3 / 0.4]),
        np.array([0.55, 0.2 / 0.5, 0.15 / 0.5, 0.35 / 0.55]),
    )
    truth = pl.DataFrame({"measure": MEASURES, "gap": other - first, "times": other / first})
    for people, weighted in ((20, False), (20, True), (300, True)):
        asked = {"predicted": "predicted", "actual": "actual", "group": "g", "reference": 0, "min_cell": 0}
        tables = [
            model.fairness(sample(rng, [20_000] + [people] * 150, weighted), weight="w", **asked).tables[
                "fairness"
            ]
            for _ in range(size)
        ]
        rows = pl.concat(tables).drop_nulls("low").join(truth, on="measure")
        found = rows.group_by("measure").agg(
            gap=pl.col("gap").is_between("low", "high").mean(),
            times=pl.col("times").is_between("ratio_low", "ratio_high").mean(),
            width=(pl.col("high") - pl.col("low")).mean() / (2 * 1.96 * pl.std("difference")),
        )
        statistic = f"model fairness: groups of {people}" + ", with weights" * weighted
        witness, least = f"{150 * size:,} groups", runs(0.93, 0.91)
        yield Check(statistic, witness, "lowest coverage of a difference", found["gap"].min(), at_least=least)
        yield Check(statistic, witness, "lowest coverage of a ratio", found["times"].min(), at_least=least)
        yield Check(
            statistic, witness, "width over that of the true spread", found["width"].max(), at_most=1.25
        )


def check_weighted_ratios_of_ads(data):
    folder = data / "ads/pop_acs_nist"
    people = (
        pd.read_csv(folder / "attributes.csv.gz")
        .copy()
        .assign(w=pd.read_csv(folder / "national2019.csv.gz")["PWGTP"])
    )
    rows = (
        ads.proxies(people, sensitive="sex", weight="w", min_cell=0).tables["proxies"].filter(group="female")
    )
    flags = people.select_dtypes("number").drop(columns="w")
    women, men = (
        np.average(flags[people["sex"] == sex], 0, people["w"][people["sex"] == sex])
        for sex in ("female", "male")
    )
    ours = dict(rows.select("rule", "rep_ratio").iter_rows())
    error = max(abs(ours[name] / ratio - 1) for name, ratio in zip(flags, women / men, strict=True))
    yield Check(
        "ads proxies: ratio with survey weights",
        "NumPy's weighted means in the ACS",
        "largest relative error",
        error,
        at_most=1e-9,
    )


def check_coverage_of_weighted_audiences():
    rng, size = np.random.default_rng(0), runs(20, 3)
    for people, min_cell in ((20, 0), (20, 10), (300, 10)):
        asked = {"target": "predicted", "sensitive": "g", "weight": "w", "min_cell": min_cell}
        tables = [
            ads.audience(sample(rng, [0] + [people] * 150, True), **asked).tables["audience"]
            for _ in range(size)
        ]
        covered = pl.concat(tables).select(pl.lit(1).is_between("low", "high").mean()).item()
        statistic = f"ads audience: weights, groups of {people}, --min-cell {min_cell}"
        yield Check(statistic, f"{150 * size:,} groups", "coverage", covered, at_least=runs(0.93, 0.91))


def interval_checks(statistic, witness, rows, truth, size):
    """Coverage, and a width that a needlessly wide interval would fail. `rows` are estimate, low and high."""
    estimate, low, high = np.array(rows, float).T
    covered = np.mean((low <= truth) & (truth <= high))
    yield Check(statistic, witness, "coverage", covered, at_least=1 - false_rate_bound(size))
    width = np.mean(high - low) / (2 * 1.96 * np.std(estimate - truth))
    yield Check(statistic, witness, "width over that of the true spread", width, at_most=runs(1.35, 1.8))


def check_calibration_and_subgroups():
    """The groups differ in their scores, and one has the outcome 5 points less often at each."""
    rng, size, calibration, subgroups = np.random.default_rng(0), runs(200, 25), [], []
    for _ in range(size):
        other, renter = rng.random(3000) < 0.4, rng.random(3000) < 0.3
        score = 0.1 + 0.8 * rng.beta(2 + 2 * other, 3)
        people = pl.DataFrame({"g": other, "score": score, "y": rng.random(3000) < score - 0.05 * other})
        people = people.with_columns(
            renter=renter, age=rng.integers(18, 70, 3000), d=rng.random(3000) < 0.4 + 0.2 * other
        )
        tables = model.fairness(
            people, predicted="d", actual="y", score="score", group="g", min_cell=0
        ).tables
        calibration.append(
            tables["fairness"].filter(measure="calibration", group="true")["difference", "low", "high"].row(0)
        )
        subgroups += tables["subgroups"].filter(measure="selection rate")["difference", "low", "high"].rows()
    yield from interval_checks("model fairness: calibration", f"{size} samples", calibration, -0.05, size)
    yield from interval_checks(
        "model fairness: the worst subgroup", f"{size} samples with one gap everywhere", subgroups, 0.2, size
    )


def check_delivery_by_advertiser():
    rng, advertisers = np.random.default_rng(0), 1000
    share = rng.beta(6, 6, 6 * advertisers)
    reach = np.exp(rng.uniform(5, 11, len(share)))
    cells = pl.DataFrame(
        {
            "ad": np.arange(len(share)),
            "female": (share * reach).round(),
            "male": ((1 - share) * reach).round(),
        }
    )
    report = cells.unpivot(index="ad", variable_name="gender", value_name="reach").with_columns(
        advertiser=pl.col("ad") // 6
    )
    rows = ads.delivery(report, by="advertiser").tables["by_advertiser"].filter(group="female")
    witness = f"{advertisers:,} advertisers of 6 ads"
    yield from interval_checks(
        "ads delivery --by: share", witness, rows["share", "low", "high"].rows(), 0.5, advertisers
    )
    gaps = rows["difference", "difference_low", "difference_high"].rows()
    yield from interval_checks("ads delivery --by: gap", witness, gaps, 0, advertisers)


def check_weighted_influence():
    """The model takes one input, so its influence is the whole gap. The selected are sampled at half the rate."""
    rng, size, rows = np.random.default_rng(0), runs(200, 25), []
    for seed in range(size):
        people = sample(rng, [150, 150], True)
        asked = {"inputs": "predicted", "group": "g", "groups": [1, 0], "weight": "w", "seed": seed}
        table = model.influence(lambda rows: rows["predicted"], people, **asked).tables["influence"]
        rows.append(table["influence", "low", "high"].row(0))
    yield from interval_checks("model influence: a weighted gap", f"{size} samples of 300", rows, 0.15, size)
