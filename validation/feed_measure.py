"""`feed measure`, `feed compare` and the correction of labels, against SciPy, statsmodels, ppi-python and simulation."""

import numpy as np
import polars as pl
from scipy import special, stats

from skewscope import feed
from skewscope.feed._measure.sizing import power_of
from skewscope.stats.means import Sample, contrast, mean_of
from skewscope.stats.permutation import permutation_test
from validation.check import Check, false_rate_bound, runs


def impressions(chances, random, slots=100, **columns):
    """An account for each of `chances` (or for each row, by position), and other columns for each account."""
    chances = np.broadcast_to(np.reshape(chances, (len(chances), -1)), (len(chances), 10))
    account, slot = np.indices((len(chances), slots)).reshape(2, -1)
    rows = {
        "viewer": account,
        "snapshot": slot // 10,
        "position": slot % 10 + 1,
        "post": np.arange(len(slot)),
    }
    rows["kind"] = 1 * (random.random(len(slot)) < chances[account, slot % 10])
    return pl.DataFrame(rows | {name: np.asarray(values)[account] for name, values in columns.items()})


def figures(rows, *by):
    return rows.group_by(*by, "viewer").agg(pl.mean("kind")).sort(*by, "viewer")


def arms(rows, *names, **options):
    return feed.compare(rows, groups=[f"arm={name}" for name in names or "AB"], of="kind", top=10, **options)


def bounds(table, *columns):
    return np.array(table.select(*columns or ("low", "high")).row(0))


def check_each_design_against_a_library():
    import statsmodels.formula.api as smf

    random = np.random.default_rng(0)
    arm, site, weight = np.tile(["A", "B"], 12), np.arange(24) // 4, random.uniform(1, 4, 24)
    rows = impressions(random.uniform(0.3, 0.5, 24), random, arm=arm, pair=np.arange(24) // 2, site=site)
    y = figures(rows)["kind"].to_numpy()
    a, b, units = y[::2], y[1::2], pl.DataFrame({"y": y, "a": 1 * (arm == "A"), "site": site}).to_pandas()
    twins = rows.with_columns(twins=pl.format("{}{}", "arm", "site"))
    slopes = [np.polyfit(part["position"], part["kind"], 1)[0] for part in rows.partition_by("viewer")]
    weighted = smf.wls("y ~ 1", units, weights=weight).fit(cov_type="HC2")
    half = stats.t.ppf(0.975, weight.sum() ** 2 / (weight**2).sum() - 1) * weighted.bse.iloc[0]
    cases = {
        "one group": (
            feed.measure(rows, of="kind", top=10).tables["measures"],
            "SciPy's t",
            stats.ttest_1samp(y, 0),
        ),
        "groups": (arms(rows), "SciPy's Welch", stats.ttest_ind(a, b, equal_var=False)),
        "pairs": (arms(rows, pair="pair"), "SciPy's paired t", stats.ttest_rel(a, b)),
        "twins": (
            arms(twins, unit="twins"),
            "SciPy's Welch on the sites' means",
            stats.ttest_ind(a.reshape(-1, 2).mean(1), b.reshape(-1, 2).mean(1), equal_var=False),
        ),
        "queries": (
            arms(rows, unit="snapshot"),
            "SciPy's paired t on the queries' means",
            stats.ttest_rel(
                *rows.group_by("arm", "snapshot")
                .agg(pl.mean("kind"))
                .sort("arm", "snapshot")["kind"]
                .to_numpy()
                .reshape(2, -1)
            ),
        ),
        "blocks": (
            arms(rows, pair="site"),
            "statsmodels' least squares",
            smf.ols("y ~ a + C(site)", units).fit().conf_int().loc["a"],
        ),
        "weights": (
            feed.measure(rows.with_columns(weight=weight[rows["viewer"]]), of="kind", top=10).tables[
                "measures"
            ],
            "statsmodels' weighted least squares",
            weighted.params.iloc[0] + np.array([-half, half]),
        ),
        "drift": (
            feed.measure(rows, of="kind", along="position").tables["drift"],
            "SciPy's t on NumPy's slopes",
            stats.ttest_1samp(slopes, 0),
        ),
    }
    for name, (ours, witness, theirs) in cases.items():
        table = ours if isinstance(ours, pl.DataFrame) else ours.tables["differences"]
        theirs = theirs.confidence_interval() if hasattr(theirs, "confidence_interval") else theirs
        error = np.abs(bounds(table) - np.asarray(theirs)).max()
        yield Check(f"feed measure and compare: {name}", witness, "largest error", error, at_most=1e-9)

    # At Fieller's bounds, a paired t test of a − ratio × b lies exactly on its critical value.
    ratios = bounds(arms(rows, pair="pair").tables["differences"], "ratio_low", "ratio_high")
    error = max(abs(stats.ttest_rel(a, ratio * b).pvalue - 0.05) for ratio in ratios)
    yield Check("feed compare: ratio", "SciPy's paired t at each bound", "error of p", error, at_most=1e-9)
    theirs = stats.permutation_test(
        (a, b), lambda x, y: np.mean(x - y), permutation_type="samples", n_resamples=np.inf
    )
    error = abs(arms(rows, pair="pair").tables["overall"]["p"].item() - theirs.pvalue)
    yield Check("feed compare: p of pairs", "SciPy's permutation test", "error", error, at_most=1e-12)
    three = [y[at::3, None] + shift for at, shift in enumerate((0, 0.02, 0.06))]
    theirs = stats.permutation_test(
        [x[:, 0] for x in three],
        lambda *x, axis: stats.f_oneway(*x, axis=axis).statistic,
        alternative="greater",
        rng=0,
    )
    error = abs(permutation_test(three, 0).overall - theirs.pvalue)
    yield Check("feed compare: p of three arms", "SciPy's permuted F test", "error", error, at_most=0.02)


def _shares(random, size, share, studies, shared=0.0, slots=200):
    """Units whose chances differ by a factor of about 1.4, with one column for each study."""
    chances = share * np.exp(shared + 0.35 * random.normal(size=(size, studies)) - 0.35**2 / 2)
    return random.binomial(slots, chances.clip(0, 1)) / slots, np.full((size, studies), float(slots))


def check_coverage_from_4_to_200_units_and_for_rare_kinds():
    random, studies = np.random.default_rng(1), 4000
    for design in ("one group", "groups", "groups of unequal size", "pairs", "weights"):
        worst = {}
        for size, share in [(size, share) for size in (4, 12, 200) for share in (0.2, 0.02, 0.002)]:
            paired = design == "pairs"
            shared = 0.4 * random.normal(size=(size, studies)) - 0.08 if paired else 0.0
            sizes = size, 200 if "unequal" in design else size
            a, b = (
                Sample(
                    values,
                    random.lognormal(0, 0.6, len(values)) if design == "weights" else np.ones(len(values)),
                    trials,
                    np.arange(size) if paired else None,
                )
                for values, trials in (
                    _shares(random, n, share * times, studies, shared)
                    for n, times in zip(sizes, (1, 0.6), strict=True)
                )
            )
            found = contrast(a, b)
            intervals = (
                {"share": (mean_of(a).interval, share)}
                if design == "one group"
                else {"difference": (found.difference, 0.4 * share), "ratio": (found.ratio, 1 / 0.6)}
            )
            for name, (interval, truth) in intervals.items():
                worst.setdefault((name, "coverage"), []).append(
                    np.mean(~((interval.low > truth) | (interval.high < truth)))
                )
                if name != "ratio" and size > 4:
                    needed = 2 * 1.96 * interval.estimate.std()
                    worst.setdefault((name, "width over the least"), []).append(
                        np.median(interval.high - interval.low) / needed
                    )
        witness = f"{studies:,} studies each of 4, 12 and 200 units and shares of 20%, 2% and 0.2%"
        for (name, measure), values in worst.items():
            statistic = f"feed measure and compare: {name}, {design}"
            if measure == "coverage":
                yield Check(statistic, witness, "lowest coverage", min(values), at_least=0.93)
            else:
                yield Check(
                    statistic, witness, "largest width over the least, from 12 units", max(values), at_most=2
                )


def _null_studies(random, size, share):
    """For each design: impressions in which the groups do not differ, and the options to compare them by."""

    def chances(units, spread=0.5):
        return special.expit(special.logit(share) + spread * random.normal(size=units))

    arm, half = np.repeat(["A", "B"], size), np.arange(2 * size) // 2
    yield "groups", impressions(chances(2 * size), random, arm=arm), (), {}
    yield "three arms", impressions(chances(3 * size), random, arm=np.repeat(list("ABC"), size)), "ABC", {}
    mates = chances(size).repeat(2) * random.uniform(0.8, 1.2, 2 * size)
    yield "pairs", impressions(mates, random, arm=np.tile(["A", "B"], size), pair=half), (), {"pair": "pair"}
    sites = impressions(
        chances(2 * size).repeat(2), random, 50, arm=arm.repeat(2), site=np.arange(4 * size) // 2
    )
    yield "twins", sites, (), {"unit": "site"}
    # Each query has its own gap between the arms, and these are 0 on average.
    by_query = chances(size, 1).repeat(2) * random.uniform(0.5, 1.5, 2 * size)
    queries = impressions(by_query.clip(0, 1), random, arm=np.tile(["A", "B"], size), query=half)
    queries = queries.with_columns(
        viewer=pl.format("{}{}", "arm", pl.col("snapshot") % 2),
        snapshot=pl.format("{} {}", "query", "snapshot"),
    )
    yield "queries", queries, (), {"unit": "query"}
    yield (
        "weights",
        impressions(chances(2 * size), random, arm=arm, weight=random.lognormal(0, 0.6, 2 * size)),
        (),
        {},
    )
    slopes = 1 + 0.1 * random.normal(size=(2 * size, 1)) * (np.arange(10) - 4.5)
    yield (
        "drift",
        impressions(chances(2 * size)[:, None] * slopes, random, arm=arm),
        (),
        {"along": "position"},
    )


def check_false_findings_of_each_design():
    random, found, covered = np.random.default_rng(2), {}, {}
    settings = [(4, 0.2), (6, 0.02), (8, 0.2), (20, 0.005), (12, 0.05)] * runs(30, 1) + [(200, 0.02)] * runs(
        10, 0
    )
    for size, share in settings:
        for design, rows, names, options in _null_studies(random, size, share):
            report = arms(rows, *names, **options)
            table = report.tables["drift"].tail(1) if design == "drift" else report.tables["differences"]
            found.setdefault(design, []).append(bool(report.findings))
            covered.setdefault(design, []).extend((table["low"] <= 0) & (table["high"] >= 0))
    witness, bound = (
        f"{len(settings)} studies with no difference, of 4 to {max(settings)[0]} units a side",
        false_rate_bound(len(settings)),
    )
    for design in found:
        yield Check(
            f"feed compare: {design}",
            witness,
            "studies with a finding",
            np.mean(found[design]),
            at_most=bound,
        )
        yield Check(
            f"feed compare: {design}", witness, "coverage", np.mean(covered[design]), at_least=1 - bound
        )


def check_the_sizes_that_are_planned():
    from statsmodels.stats.power import TTestIndPower

    ours, theirs = (
        power_of("two groups", np.array([40.0]), 0.5, 0).item(),
        TTestIndPower().power(0.5, 40, 0.05),
    )
    yield Check("feed plan: power of two groups", "statsmodels", "error", abs(ours - theirs), at_most=1e-4)
    random, studies = np.random.default_rng(3), runs(1000, 150)
    for design, size, effect in (("two groups", 5, 1.8), ("matched pairs", 8, 1.0), ("three groups", 7, 1.6)):
        found = []
        for _ in range(studies):
            paired = design == "matched pairs"
            a, b = (random.normal(size=(2, size, 1)) + paired * random.normal(size=(size, 1))) / np.sqrt(
                1 + paired
            )
            test = permutation_test(
                [a + effect, b], 0, blocks=np.tile(np.arange(size), 2) if paired else None
            )
            found.append(test.overall * (3 if design == "three groups" else 1) <= 0.05)
        promised = power_of(design, np.array([1.0 * size]), effect, 0.5).item()
        witness = f"{studies:,} permutation tests of {size} units, promised {promised:.0%}"
        yield Check(
            f"feed plan: {design}",
            witness,
            "gap to the promise",
            abs(np.mean(found) - promised),
            at_most=runs(0.05, 0.12),
        )


def check_the_published_figures_of_youtube_search(data):
    folder, sort = data / "youtube_geo", "Search Filter Sort-By"
    options = {"viewers": folder / "viewers.csv", "column": {"snapshot": ["Search Query", sort]}, "top": 10}
    weighted = {"of": "annotation", "weighting": "linear", "where": f"{sort}=Relevance"}
    contrasts = [
        ({"of": "annotation=1", "where": f"{sort}=Relevance"}, (0.00577, 0.00320, 0.00833)),
        (weighted | {"unit": "Search Query"}, (0.04993, 0.01912, 0.08074)),
        (weighted, (0.04925, 0.04576, 0.05274)),
        (
            {"of": "annotation=1", "groups": [f"{sort}=Relevance", f"{sort}=Upload Date"]},
            (-0.14779, -0.15362, -0.14197),
        ),
    ]
    errors = [
        bounds(
            feed.compare(folder / "results", **options, **asked).tables["differences"],
            "difference",
            "low",
            "high",
        )
        - known
        for asked, known in contrasts[: runs(4, 1)]
    ]
    means = [
        (
            {"of": ["annotation=1", "annotation"]},
            (0.22206, 0.36190, 0.21629, 0.37203, -0.22780, 0.07922, -0.25830, 0.09318),
        ),
        ({"of": "annotation", "weighting": "linear"}, (-0.20950, 0.08322, -0.25875, 0.08706)),
    ]
    for asked, known in means[: runs(2, 1)]:
        table = (
            feed.measure(folder / "results", per=sort, **options, **asked)
            .tables["measures"]
            .drop_nulls("group")
        )
        table = table.filter(pl.col(sort).is_in(["Relevance", "Upload Date"])).sort(
            "kind", descending=True, maintain_order=True
        )
        errors.append(table["estimate"].to_numpy() - known)
    error = np.abs(np.concatenate(errors)).max()
    yield Check(
        "feed measure and compare: YouTube search",
        "pandas and SciPy, to five decimals",
        "largest error",
        error,
        at_most=1e-5,
    )
