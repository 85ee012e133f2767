"""Compare, what-if and explain against SciPy, fresh simulations and event simulations."""

from collections import deque

import numpy as np
import polars as pl
from scipy import stats

from skewscope import feed
from skewscope.feed._compare.overlap import overlaps
from skewscope.feed._explain.candidates import gather_candidates
from skewscope.feed._explain.learning import Model, validate
from skewscope.feed._load import load_feed
from skewscope.feed._whatif.prediction import apply_rule
from skewscope.stats.permutation import group_test
from validation.check import Check, false_rate_bound, runs

GROUPS = ("treated", "control")


def _compare(study, **options):
    return feed.compare(study.impressions, viewers=study.viewers, groups=GROUPS, **options)


def check_the_permutation_test():
    random = np.random.default_rng(0)
    a, b = random.integers(0, 6, (6, 8)) + np.arange(8) / 2, 1.0 * random.integers(0, 6, (5, 8))
    theirs = stats.permutation_test(
        (a, b),
        lambda x, y, axis: np.abs(x.mean(axis) - y.mean(axis)),
        alternative="greater",
        n_resamples=np.inf,
    )
    error = np.abs(group_test(a, b, 0).p - theirs.pvalue).max()
    yield Check(
        "feed compare: exact p",
        "SciPy's permutation test, with ties",
        "largest error",
        float(error),
        at_most=1e-12,
    )


def check_rank_biased_overlap():
    random, errors = np.random.default_rng(0), []
    for _ in range(50):
        one, other = random.permutation(14)[:10], random.permutation(14)[:10]
        agreement = np.array([len(set(one[:d]) & set(other[:d])) / d for d in range(1, 11)])
        theirs = agreement[-1] * 0.9**10 + 0.1 / 0.9 * agreement @ 0.9 ** np.arange(1, 11)
        errors.append(
            abs(
                overlaps(np.repeat([0, 1], 10), np.tile(np.arange(10), 2), np.append(one, other), 10)[0, 1]
                - theirs
            )
        )
    yield Check(
        "feed compare: overlap",
        "equation 23 of Webber et al., in a loop",
        "largest error",
        float(max(errors)),
        at_most=1e-6,
    )


def check_a_against_a():
    """Viewers differ from each other, and nothing differs between the groups. Each platform serves ten studies."""
    found, covered = [], []
    for seed in range(runs(50, 3)):
        study = feed.simulate(
            viewers=120, days=3, snapshots_per_day=4, depth=10, taste=0.5, hidden=0.3, seed=seed
        )
        for viewers, rows in zip(
            study.viewers.iter_slices(12),
            study.impressions.iter_slices(study.impressions.height // 10),
            strict=True,
        ):
            report = feed.compare(
                rows, viewers=viewers.with_columns(label=pl.Series(GROUPS * 6)), groups=GROUPS
            )
            found.append(bool(report.findings))
            covered.append(
                report.tables["differences"]
                .select(((pl.col("low") <= 0) & (pl.col("high") >= 0)).mean())
                .item()
            )
    witness = f"{len(found):,} A/A studies of 6 and 6 unlike viewers"
    yield Check(
        "feed compare: findings",
        witness,
        "studies with any finding",
        float(np.mean(found)),
        at_most=false_rate_bound(len(found)),
    )
    yield Check("feed compare: interval", witness, "coverage", float(np.mean(covered)), at_least=0.95)
    unchanged = (
        feed.simulate(viewers=4, depth=10, snapshots_per_day=6, taste=0.5, hidden=0.3, seed=seed)
        for seed in range(runs(100, 15))
    )
    found = [bool(feed.compare(study.impressions, split="2026-03-09").findings) for study in unchanged]
    yield Check(
        "feed compare: before and after",
        f"{len(found)} studies with no change",
        "studies with any finding",
        float(np.mean(found)),
        at_most=false_rate_bound(len(found)),
    )


def check_the_power_of_a_comparison():
    design, studies = {"viewers": 12, "treated": 6, "hidden": 0.3, "taste": 0.3, "depth": 10}, runs(60, 8)
    reports = [
        _compare(feed.simulate(**design, boost={"source 04": 2.5}, seed=seed)) for seed in range(studies)
    ]
    rows = [report.tables["differences"].filter(value="source 04") for report in reports]
    witness = f"{studies} studies of 6 and 6 viewers over 14 days, with one source boosted 2.5 times"
    found = np.mean([(each["verdict"] == "more in A").any() for each in rows])
    yield Check("feed compare: power", witness, "studies that find it", found, at_least=runs(0.8, 0.6))


def check_rules_against_events():
    random, rates, k, lifetime, steps = (
        np.random.default_rng(0),
        np.array([3.0, 1.0, 0.4, 0.1]),
        5,
        0.8,
        200_000,
    )
    arrivals = np.cumsum(random.exponential(1 / rates.sum(), steps))
    source = random.choice(4, steps, p=rates / rates.sum())
    looks = np.sort(random.uniform(arrivals[100], arrivals[-1], 40_000))

    def queue(admitted, size):
        """Posts enter at the top if they are admitted; they leave when pushed out, or when they expire."""
        shown, counts, at = deque(maxlen=size), [], 0
        for now in looks:
            while arrivals[at] <= now:
                shown.extend([at] * bool(admitted[at]))
                at += 1
            while size is None and shown and arrivals[shown[0]] < now - lifetime:
                shown.popleft()
            counts.append(np.bincount(source[list(shown)], minlength=4))
        return np.array(counts)

    def thinned(wanted):
        return random.random(steps) < (wanted / rates / (wanted / rates).max())[source]

    everything = np.ones(steps)
    events = {
        "fifo": queue(everything, k),
        "ttl": queue(everything, None),
        "equal": queue(thinned(np.ones(4)), k),
        "alpha-fair": queue(thinned(np.sqrt(rates)), k),
    }
    for rule, counts in events.items():
        occupancy, visibility = apply_rule(rule, rates, k, lifetime, 2)
        error = max(
            np.abs(occupancy - counts.mean(0)).max() / k, np.abs(visibility - (counts > 0).mean(0)).max()
        )
        yield Check(
            f"feed whatif: {rule}",
            "an event simulation of 200,000 posts",
            "largest error",
            float(error),
            at_most=0.02,
        )


def check_before_and_after_on_a_slow_feed():
    studies = (
        feed.simulate(viewers=1, days=56, posts_per_day=8, snapshots_per_day=2, depth=10, seed=seed)
        for seed in range(runs(100, 15))
    )
    found = [bool(feed.compare(study.impressions, split="2026-03-30").findings) for study in studies]
    witness = f"{len(found)} studies with no change and 8 posts a day"
    yield Check(
        "feed compare: before and after",
        witness,
        "studies with any finding",
        float(np.mean(found)),
        at_most=false_rate_bound(len(found)),
    )


def check_groups_with_unequal_snapshots():
    found = []
    for seed in range(runs(100, 15)):
        study = feed.simulate(
            viewers=14,
            treated=4,
            days=3,
            snapshots_per_day=10,
            depth=10,
            hidden=0.9,
            posts_per_day=3000,
            seed=seed,
        )
        salt = np.random.default_rng(seed).integers(2**32)
        thin = (pl.col("viewer") > "v04") | (
            (pl.col("viewer") + pl.col("snapshot")).hash(int(salt)).rank("dense").over("viewer") <= 3
        )
        found.append(
            bool(feed.compare(study.impressions.filter(thin), viewers=study.viewers, groups=GROUPS).findings)
        )
    witness = f"{len(found)} A/A studies of 4 viewers with 3 snapshots and 10 with 30"
    yield Check(
        "feed compare: findings",
        witness,
        "studies with any finding",
        float(np.mean(found)),
        at_most=false_rate_bound(len(found)),
    )


def check_the_drivers_that_explain_names():
    def drivers(seed, **planted):
        study = feed.simulate(viewers=2, hidden=0.3, seed=seed, **planted)
        table = feed.explain(study.impressions, posts=study.posts).tables["influence"]
        return table.filter(verdict="drives")["feature"].to_list()

    name = "feed explain: drivers"
    false = np.mean([bool(drivers(seed)) for seed in range(runs(20, 4))])
    yield Check(
        name, f"{runs(20, 4)} feeds that hide posts at random", "share with any", float(false), at_most=0.05
    )
    right = np.mean([drivers(seed, video=3) == ["type"] for seed in range(runs(10, 2))])
    yield Check(
        name, f"{runs(10, 2)} feeds that boost video", "share with that alone", float(right), at_least=0.9
    )


def check_the_interval_of_explains_gain():
    study = feed.simulate(viewers=1, days=410, snapshots_per_day=4, video=2, hidden=0.3)
    loaded = load_feed(study.impressions, posts=study.posts, optional=["type"])
    rows = gather_candidates(loaded, 10, "sharer", 0).rows.with_columns(
        day=pl.col("date").rank("dense") - 11.0
    )
    earlier, later = rows.filter(pl.col("day") < 0), rows.filter(pl.col("day") >= 0)
    models = Model.fit(earlier, []), Model.fit(earlier, ["type"])
    truth = validate(*models, later)["gain"].item()
    parts = pl.concat(validate(*models, part) for _, part in later.group_by(pl.col("day") // 4))
    covered = ((parts["low"] <= truth) & (truth <= parts["high"])).mean()
    yield Check(
        "feed explain: gain over age alone", "100 stretches of 4 days", "coverage", covered, at_least=0.93
    )
