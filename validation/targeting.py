"""Ad targeting and delivery: the representation ratio, the search for proxies, and their error rates."""

import numpy as np
import polars as pl
from scipy import optimize, stats

from skewscope import ads
from skewscope.ads._lookalike.expansions import log_odds, ranking
from skewscope.people.matrix import Matrix, pack
from skewscope.people.ratios import bounds
from skewscope.people.withholding import exact
from skewscope.stats.arrays import divide
from skewscope.stats.intervals import Interval
from validation.check import Check


def check_ratios_of_a_real_population(data):
    folder = data / "ads" / "pop_acs_nist"
    columns = ["sex", "race", "ethnicity", "age_group"]
    rows = ads.proxies(folder / "attributes.csv.gz", sensitive=columns, min_cell=0).tables["proxies"]
    rows = rows.with_columns(attribute="rule", sensitive_group=pl.format("{}={}", "sensitive", "group"))
    both = pl.read_csv(folder / "expected_ratios.csv").join(rows, on=["attribute", "sensitive_group"])
    witness = "a plain pandas loop over 27,253 US residents (NIST's ACS excerpt)"
    yield Check("ads proxies: ratio and recall", witness, "rows matched", both.height, at_least=1270)
    errors = [
        (both[name] - both[f"{name}_right"]).abs() / both[name].clip(1) for name in ("rep_ratio", "recall")
    ]
    worst = max(error.fill_null(1).max() for error in errors)
    yield Check("ads proxies: ratio and recall", witness, "largest relative error", worst, at_most=1e-9)


def ratio_interval(*counts):
    """The interval as the product computes it."""
    found = bounds(*(exact(np.atleast_1d(count)) for count in counts), threshold=1)
    return Interval(
        divide(divide(*counts[:2]), divide(*counts[2:]), np.nan),
        *(found[end].reshape(np.shape(counts[0])) for end in ("low", "high")),
    )


def check_ratio_interval_against_other_methods():
    from statsmodels.stats.proportion import confint_proportions_2indep

    def deviance(log_ratio, a, n, b, m):
        def loss(log_rate):
            rates = np.exp([log_rate + log_ratio, log_rate])
            hits, sizes = np.array([a, b]), np.array([n, m])
            return 2 * (stats.entropy([hits, sizes - hits], [rates, 1 - rates]) * sizes).sum()

        limits = (-15, min(0, -log_ratio) - 1e-9)
        return optimize.minimize_scalar(loss, bounds=limits, options={"xatol": 1e-10}).fun - stats.chi2.ppf(
            0.95, 1
        )

    errors = []
    for a, n, b, m in [(1, 31, 123, 27222), (163, 14030, 13, 13223), (40, 50, 45, 50), (7, 7, 0, 12)]:
        counts = (a - 0.5, n, b + 0.5, m)
        centre = np.log(counts[0] / n / (counts[2] / m))
        slow = np.exp(optimize.brentq(deviance, centre - 9, centre, counts))
        errors.append(abs(ratio_interval(a, n, b, m).low / slow - 1))
    yield Check(
        "ads: ratio interval",
        "the likelihood maximised numerically",
        "largest relative error",
        max(errors),
        at_most=1e-5,
    )

    errors = []
    for counts in [(3030, 7161, 4800, 20092), (900, 10**5, 1500, 10**6), (9000, 10**4, 9500, 10**4)]:
        ours = ratio_interval(*counts)
        theirs = confint_proportions_2indep(*counts, compare="ratio", method="score")
        errors.append(np.abs(np.array([ours.low, ours.high]) / theirs - 1).max())
    yield Check(
        "ads: ratio interval",
        "statsmodels' score interval, large samples",
        "largest relative difference",
        max(errors),
        at_most=0.005,
    )


def check_ratio_interval_coverage():
    rng, coverages = np.random.default_rng(0), []
    for size, other_size in [(31, 27_000), (100, 100), (5000, 20_000)]:
        for rate in (0.002, 0.02, 0.2, 0.45):
            for ratio in (0.2, 1, 2):
                hits, others = (
                    rng.binomial(size, rate * ratio, 20_000),
                    rng.binomial(other_size, rate, 20_000),
                )
                interval = ratio_interval(hits, size, others, other_size)
                coverages.append(np.mean((interval.low <= ratio) & (ratio <= interval.high)))
    yield Check(
        "ads: ratio interval",
        "36 settings, groups of 31 to 20,000",
        "lowest coverage",
        min(coverages),
        at_least=0.94,
    )
    hits, others = rng.binomial(5000, 0.2, 20_000), rng.binomial(20_000, 0.1, 20_000)
    interval = ratio_interval(hits, 5000, others, 20_000)
    width = np.log(interval.high / interval.low).mean() / (2 * 1.96 * np.log(interval.estimate).std())
    yield Check(
        "ads: ratio interval",
        "groups of 5,000 and 20,000",
        "width over that of the true spread",
        width,
        at_most=1.05,
    )


def check_rounded_counts_coverage():
    rng = np.random.default_rng(1)
    sizes = np.exp(rng.uniform(9, 15, (1000, 2))).astype(int)
    targeted = rng.binomial(sizes, [0.06, 0.03])
    for name, method in (("to the nearest", np.round), ("down", np.floor)):

        def printed(counts, method=method):
            unit = 10 ** (np.floor(np.log10(counts.ravel())) - 1)
            return np.maximum(method(counts.ravel() / unit) * unit, 1000)

        counts = {"rule": np.repeat(np.arange(1000), 2), "group": ["a", "b"] * 1000}
        counts |= {"group_size": printed(sizes), "targeted": printed(targeted)}
        rows = ads.audience(pl.DataFrame(counts)).tables["audience"].filter(group="a")
        covered = ((rows["low"] <= 2) & (rows["high"] >= 2)).mean()
        yield Check(
            "ads audience: from reach estimates",
            f"1,000 audiences, rounded {name} and floored",
            "coverage",
            covered,
            at_least=0.95,
        )


def _noise(rng, people, attributes):
    flags = rng.random((attributes, people)) < rng.uniform(0.01, 0.4, (attributes, 1))
    group = rng.choice(["a", "b", "c"], people, p=[0.6, 0.35, 0.05])
    return pl.DataFrame({"group": group} | {f"f{at}": row for at, row in enumerate(flags)})


def check_searches_on_noise():
    rng = np.random.default_rng(2)
    studies = [_noise(rng, 3000, 40) for _ in range(100)]
    for depth, number in ((1, 60), (2, 100), (3, 40)):
        found = [
            bool(ads.proxies(study, sensitive="group", depth=depth, min_cell=0).findings)
            for study in studies[:number]
        ]
        yield Check(
            f"ads proxies: depth {depth}",
            f"{number} populations of pure noise",
            "searches with a finding",
            np.mean(found),
            at_most=0.05,
        )


def check_planted_pair():
    """The pair holds 9% of people, of whom 60% are in a group that is otherwise 20%."""
    rng, found, covered = np.random.default_rng(3), [], []
    truth = (0.6 / (0.09 * 0.6 + 0.91 * 0.2)) / (0.4 / (0.09 * 0.4 + 0.91 * 0.8))
    for _ in range(60):
        people = _noise(rng, 6000, 40).with_columns(
            f3=pl.Series(rng.random(6000) < 0.3), f17=pl.Series(rng.random(6000) < 0.3)
        )
        people = people.with_columns(
            group=pl.Series(rng.random(6000) < np.where(people["f3"] & people["f17"], 0.6, 0.2))
        )
        best = (
            ads.proxies(people, sensitive="group", depth=2)
            .tables["strongest"]
            .filter(group="true", aim="inclusive")
        )
        found.append(best["rule"][0] == "f3 AND f17")
        covered.append(best["low"][0] <= truth <= best["high"][0])
    witness = "60 populations with a planted pair"
    yield Check("ads proxies: depth 2", witness, "pair ranked first", np.mean(found), at_least=0.95)
    yield Check(
        "ads proxies: depth 2", witness, "coverage of the winner's ratio", np.mean(covered), at_least=0.9
    )


def check_lookalike_model():
    from sklearn.naive_bayes import BernoulliNB

    rng = np.random.default_rng(4)
    source = rng.random(20_000) < 0.2
    flags = rng.random((20_000, 30)) < rng.uniform(0.1, 0.5, (2, 30))[source.astype(int)]
    matrix = Matrix(
        20_000, np.array([pack(column) for column in flags.T]), np.zeros(1, int), np.zeros(0, int)
    )
    others = np.flatnonzero(~source)
    ours = ranking(matrix, log_odds(matrix, source), others)[:1000]
    theirs = others[
        np.argsort(-BernoulliNB().fit(flags, source).predict_log_proba(flags[others])[:, 1])[:1000]
    ]
    yield Check(
        "ads lookalike: stand-in model",
        "scikit-learn's BernoulliNB",
        "share of a 5% expansion in common",
        np.isin(ours, theirs).mean(),
        at_least=0.98,
    )


def check_delivery_coverage():
    rng, number = np.random.default_rng(5), 1500
    sizes = np.exp(rng.uniform(3, 9, (number, 2))).astype(int)
    women = rng.binomial(sizes, [2 / 3, 0.5])
    report = pl.DataFrame(
        {
            "campaign": np.repeat(np.arange(number), 4),
            "ad": np.repeat([f"{side}{at}" for at in range(number) for side in "xy"], 2),
            "gender": ["female", "male"] * 2 * number,
            "reach": np.stack([women, sizes - women], axis=-1).ravel(),
        }
    )
    # Each person sees an ad twice on average, geometrically distributed.
    seen = report.with_columns(
        impressions=pl.col("reach") + pl.Series(rng.negative_binomial(report["reach"], 0.5))
    ).drop("reach")
    population = pl.DataFrame({"gender": ["female", "male"], "people": [1, 1]})
    for name, table, options in (
        ("a paired ad", report, {}),
        ("a population", report, {"population": population}),
        ("a paired ad, from impressions", seen, {}),
    ):
        rows = (
            ads.delivery(table, **options)
            .tables["delivery"]
            .filter(pl.col("ad").str.starts_with("x"), group="female")
        )
        covered = ((rows["low"] <= 2) & (rows["high"] >= 2)).mean()
        yield Check(
            f"ads delivery: against {name}",
            "1,500 ads that reach 20 to 8,000 people",
            "coverage",
            covered,
            at_least=0.94,
        )
