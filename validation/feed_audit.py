"""The feed audit against published values, a slow replay, other libraries and simulated truth."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import polars as pl
from scipy import stats
from statsmodels.api import OLS
from statsmodels.stats.multitest import multipletests

from skewscope import feed
from skewscope.feed._exposure import gini
from skewscope.stats.changes import change_points
from skewscope.stats.clustered import paired_interval, share_interval
from skewscope.stats.corrections import benjamini_hochberg, holm
from skewscope.stats.intervals import clopper_pearson, mean_interval
from validation.check import Check, false_rate_bound, runs


def _audit(study, **options):
    return feed.audit(study.impressions, posts=study.posts, sources=study.sources, **options)


def _error(ours, theirs):
    return float(np.abs(np.subtract(ours, theirs)).max())


def check_italian_reference_values(data):
    folder = data / "italy2018"
    expected = pl.read_csv(folder / "expected_metrics.csv").sort("K", "bot", "publisher")
    report = feed.audit(folder / "impressions.csv.gz", top=expected["K"].unique().to_list(), method="paper")
    exposure, bias = (report.tables[name].sort("k", "viewer", "source") for name in ("exposure", "bias"))
    metrics = ["occupancy", "visibility", "effective_rate", "fifo_occupancy", "fifo_visibility"]
    witness = "reference values for the Italian study, 1,116 rows"
    error = _error(exposure[metrics].to_numpy(), expected[metrics].to_numpy())
    yield Check(
        "feed audit: occupancy, visibility, rate, FIFO", witness, "largest error", error, at_most=1e-9
    )
    error = _error((bias["bias"] * bias["k"]).to_numpy(), expected["bias_union"].to_numpy())
    yield Check("feed audit: the paper's bias", witness, "largest error", error, at_most=1e-9)
    fit = feed.whatif(folder / "impressions.csv.gz", top=1).tables["fit"].filter(rule="fifo")["fit_r"].item()
    yield Check(
        "feed whatif: fit of FIFO at K = 1", "the Italian study: 0.958", "correlation", fit, 0.9575, 0.9585
    )


def check_the_papers_equation_4(data):
    """The paper's counts, written out as the impressions and posts that they count."""
    counts = pl.read_csv(data / "italy2018" / "paper_k1_counts.csv").filter(pl.col("I") > 0)
    created = pl.read_csv(data / "italy2018" / "paper_posts_created.csv")
    impressions = (
        counts.with_columns(n=pl.int_ranges("I"))
        .explode("n")
        .with_row_index("snapshot")
        .select(
            "snapshot",
            viewer="profile",
            source="publisher",
            position=1,
            post=pl.format("{} {}", "publisher", pl.col("n") % pl.col("Q")),
            seen_at=1_515_000_000 + 600 * pl.col("snapshot").cast(pl.Int64),
        )
    )
    posts = (
        created.with_columns(n=pl.int_ranges("posts_created"))
        .explode("n")
        .select(source="publisher", post=pl.format("{} {}", "publisher", "n"))
    )
    tables = feed.audit(impressions, posts=posts, top=1, method="paper").tables
    bias = {
        (viewer, source): value
        for viewer, source, value in tables["bias"].select("viewer", "source", "bias").iter_rows()
    }
    giornale = [value for (_, source), value in bias.items() if source == "Il Giornale"]
    ours = [
        max(giornale),
        min(giornale),
        bias["far-right", "la Repubblica"],
        bias["M5S", "la Repubblica"],
        bias["undecided", "MoVimento 5 Stelle"],
    ]
    error = _error(ours, [-0.161, -0.211, 0.257, 0.288, 0.190])
    yield Check(
        "feed audit: the paper's bias",
        "five effects in Hargreaves et al., to three digits",
        "largest error",
        error,
        at_most=5e-4,
    )


def check_replay_against_a_loop():
    study = feed.simulate(
        viewers=2, days=4, boost={"source 03": 3}, hidden=0.3, gaps=0.1, sponsored=0.1, seed=3
    )
    floored = pl.col("published_at").dt.truncate("10m")  # which makes ties
    impressions, posts = study.impressions.with_columns(floored), study.posts.with_columns(floored)
    newest_first = posts.sort("published_at", descending=True).select("published_at", "source").rows()
    net, slots = defaultdict(float), Counter()
    for (viewer, _), rows in impressions.sort("position").group_by("viewer", "snapshot"):
        pool, ads = [post for post in newest_first if post[0] <= rows["seen_at"][0]], 0
        for position, source, sponsored in rows.select("position", "source", "sponsored").iter_rows():
            ads += sponsored
            if not sponsored and position - ads <= 5:
                tied = [name for time, name in pool[:99] if time == pool[position - ads - 1][0]]
                slots[viewer] += 1
                net[viewer, source] += 1
                for name in tied:
                    net[viewer, name] -= 1 / len(tied)
    bias = feed.audit(impressions, posts=posts, top=5).tables["bias"]
    slow = [
        net[viewer, source] / slots[viewer] for viewer, source in bias.select("viewer", "source").iter_rows()
    ]
    yield Check(
        "feed audit: replayed bias",
        "a plain loop, with ties, ads and gaps",
        "largest error",
        _error(bias["bias"].to_numpy(), slow),
        at_most=1e-12,
    )


def check_diversity_against_a_loop():
    study = feed.simulate(viewers=1, days=3, posts_per_day=60, hidden=0.2)
    top = study.impressions.filter(pl.col("position") <= 10)
    counts = top["source"].value_counts()["count"].to_numpy().astype(float)
    lists = top.group_by("seen_at").agg("post").sort("seen_at")["post"].to_list()
    turnover = np.mean([len(set(now) - set(before)) / 10 for before, now in pairwise(lists)])
    mean_difference = np.abs(counts[:, None] - counts).mean() / (2 * counts.mean())
    slow = [
        counts.max() / counts.sum(),
        mean_difference,
        1 / ((counts / counts.sum()) ** 2).sum(),
        turnover,
        0.75,
    ]
    ours = (
        feed.audit(study.impressions, top=10)
        .tables["diversity"]
        .select("top_share", "gini", "effective_sources", "turnover")
    )
    error = _error([*ours.row(0), gini(np.array([0, 0, 0, 7]))], slow)
    yield Check(
        "feed audit: concentration and turnover",
        "their definitions, in plain loops",
        "largest error",
        error,
        at_most=1e-12,
    )


def check_intervals_against_libraries():
    random = np.random.default_rng(0)
    p = random.random(200) ** 3
    error = max(
        _error(ours(p), multipletests(p, method=name)[1])
        for ours, name in ((benjamini_hochberg, "fdr_bh"), (holm, "holm"))
    )
    yield Check("Benjamini–Hochberg and Holm", "statsmodels", "largest error", error, at_most=1e-12)
    exact, mean = clopper_pearson([0, 3, 20], 20), mean_interval(p)
    theirs = [stats.binomtest(hits, 20).proportion_ci() for hits in (0, 3, 20)] + [
        stats.ttest_1samp(p, 0).confidence_interval()
    ]
    error = _error([*zip(exact.low, exact.high, strict=True), (mean.low, mean.high)], theirs)
    yield Check("Clopper–Pearson and Student's intervals", "SciPy", "largest error", error, at_most=1e-9)

    day = np.repeat(np.arange(12), random.integers(40, 90, 12))
    shown, held = random.random(len(day)) < random.uniform(0.1, 0.6, 12)[day], random.random(len(day)) < 0.2
    slots, t = np.bincount(day), stats.t.ppf(0.975, 11)

    def effective_size(values):
        clustered = OLS(values, np.ones(len(day))).fit(cov_type="cluster", cov_kwds={"groups": day})
        return values.var() / clustered.bse[0] ** 2

    size = effective_size(1.0 * shown) * (stats.t.ppf(0.975, len(day) - 1) / t) ** 2
    hits = size * shown.mean()
    theirs = stats.beta.ppf(0.025, hits, size - hits + 1), stats.beta.ppf(0.975, hits + 1, size - hits)
    ours = share_interval(np.bincount(day, shown)[:, None], slots)
    witness = "the published formula on statsmodels' clustered variance"
    yield Check(
        "Korn–Graubard interval",
        witness,
        "largest error",
        _error([ours.low[0], ours.high[0]], theirs),
        at_most=1e-9,
    )
    size = effective_size(1.0 * shown - held)
    up, down = ((size * discordant.mean() + 1) / (size + 2) for discordant in (shown & ~held, held & ~shown))
    theirs = up - down + np.array([-t, t]) * np.sqrt((up + down - (up - down) ** 2) / (size + 2))
    ours = paired_interval(
        np.bincount(day, shown & ~held)[:, None], np.bincount(day, held & ~shown)[:, None], slots
    )
    yield Check(
        "Bonett–Price interval",
        witness,
        "largest error",
        _error([ours.low[0], ours.high[0]], theirs),
        at_most=1e-9,
    )


def check_false_findings():
    faults = {
        "newest first, with gaps, ads and a clock an hour behind": (
            {"gaps": 0.15, "sponsored": 0.1, "clock": {"v01": -1}},
            runs(30, 4),
            0,
        ),
        "posts dropped at random": ({"hidden": 0.4}, runs(100, 8), 0.05),
        "posts dropped at random, clocks an hour off both ways": (
            {"hidden": 0.4, "gaps": 0.1, "clock": {"v01": -1, "v02": 1}},
            runs(50, 4),
            0.05,
        ),
        "posts dropped at random, 80 posts a day, 28 days": (
            {"hidden": 0.6, "posts_per_day": 80, "days": 28},
            runs(50, 4),
            0.05,
        ),
        "posts dropped at random, 4 posts a day": (
            {"hidden": 0.4, "posts_per_day": 4, "sources": 4, "days": 28},
            runs(50, 4),
            0.05,
        ),
    }
    for name, (settings, studies, most) in faults.items():
        found = [
            bool(_audit(feed.simulate(**settings, depth=12, viewers=4, seed=seed)).findings)
            for seed in range(studies)
        ]
        yield Check(
            "feed audit: findings",
            f"{studies} studies: {name}",
            "studies with any finding",
            float(np.mean(found)),
            at_most=most and false_rate_bound(studies, most),
        )


def check_coverage():
    """The truth is the value over all the studies together."""
    studies, planted = runs(150, 25), {"boost": {"source 03": 2.9}, "hidden": 0.3, "viewers": 2, "depth": 10}
    reports = [_audit(feed.simulate(**planted, seed=seed), top=[1, 10]).tables for seed in range(studies)]
    for table, estimate, name in (
        ("exposure", "share", "share"),
        ("bias", "bias", "bias"),
        ("weekly_bias", "bias", "weekly bias"),
    ):
        rows = pl.concat(tables[table] for tables in reports)
        covered = rows.group_by("source", "k").agg(
            covered=pl.mean(estimate).is_between("low", "high").mean()
        )["covered"]
        witness = f"{studies} simulated studies of 14 days"
        yield Check(f"feed audit: {name} interval", witness, "coverage", covered.mean(), 0.95, 0.998)
        yield Check(
            f"feed audit: {name} interval",
            witness,
            "coverage for the worst source",
            covered.min(),
            at_least=1 - false_rate_bound(studies, 0.07),
        )


def check_the_intervals_of_all_viewers_together():
    """The truth is the value over all the studies together."""
    size = runs(100, 12)
    for viewers in (2, 8):
        studies = (
            feed.simulate(viewers=viewers, days=7, taste=0.3 * (viewers > 2), appeal=1, depth=10, seed=seed)
            for seed in range(size)
        )
        reports = [
            feed.audit(study.impressions, sources=study.sources.head(9), method="none", top=10).tables
            for study in studies
        ]
        for table, keys, estimate, prefix in (
            ("shares", "source", "share", ""),
            ("network", "k", "share", ""),
            ("diversity", "k", "effective_sources", "effective_"),
        )[: 3 if viewers == 2 else 2]:  # with tastes, each viewer has a true diversity of its own
            rows = pl.concat(tables[table].head(1 if table == "network" else 99) for tables in reports)
            covered = rows.select(
                pl.mean(estimate).over(keys).is_between(f"{prefix}low", f"{prefix}high").mean()
            ).item()
            witness, least = f"{size} studies of {viewers} viewers", 1 - false_rate_bound(size, 0.07)
            yield Check(
                f"feed audit: interval in {table}", witness, "coverage", covered, least, runs(0.999, 1)
            )


def check_the_papers_interval():
    """It holds under the paper's own assumption, that posts are independent draws."""
    from skewscope.feed._audit.bias import paper_bias

    random, seen, published = np.random.default_rng(0), np.array([0.5, 0.3, 0.2]), np.array([0.3, 0.3, 0.4])
    results = [
        paper_bias(random.multinomial(300, seen, 1), random.multinomial(3000, published), random)
        for _ in range(500)
    ]
    covered = np.mean([(bias.low <= seen - published) & (seen - published <= bias.high) for bias in results])
    yield Check(
        "feed audit: the paper's interval",
        "500 draws of independent posts",
        "coverage",
        float(covered),
        at_least=0.93,
    )


def check_change_points():
    random = np.random.default_rng(0)
    false = np.mean(
        [
            bool(change_points(random.standard_t(3, (28, 20)), random, level=0.01))
            for _ in range(runs(1000, 200))
        ]
    )
    yield Check(
        "feed audit: changes",
        "1,000 sets of heavy-tailed series with none",
        "sets with a change",
        float(false),
        at_most=runs(0.02, 0.03),
    )
    dated = [
        _audit(
            feed.simulate(
                viewers=2, days=28, from_day=17, boost={"source 03": 3}, hidden=0.3, depth=10, seed=seed
            )
        ).tables["changes"]["date"]
        for seed in range(runs(30, 8))
    ]
    near = np.mean([len(dates) == 1 and abs(dates[0].day - 19) <= 1 for dates in dated])
    yield Check(
        "feed audit: changes",
        "30 studies with a boost from day 17 of 28",
        "dated to within a day",
        float(near),
        at_least=0.7,
    )
