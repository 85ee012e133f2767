"""Lift against a fixed-effects regression, in simulated studies of a ranked feed, and on the Italian study."""

import numpy as np
import polars as pl

from skewscope import feed
from skewscope.feed._audit.placement import (
    _displacement_bands,
    choices_of,
    expected_exposure,
    position_weights,
)
from skewscope.feed._load import load_feed
from skewscope.feed._replay.replay import line_up
from skewscope.stats.lift import Sample, lifts
from skewscope.stats.sides import own_side_test
from validation.check import Check, false_rate_bound, runs

PLATFORM = {"sources": 30, "appeal": 1, "noise": 0.5, "on_the_hour": ["source 03", "source 10", "source 18"]}
TESTED = ("source 04", "source 05", "source 06")  # 17, 15 and 13 posts a day
HIDDEN = {"appeal": 0, "noise": 0.05, "boost": dict.fromkeys(["source 01", "source 06", "source 11"], 0)}
VIDEOS = {
    "video": 2.5,
    "video_share": {"source 02": 0.9, "source 04": 0.8, "source 05": 0.05, "source 07": 0},
}


def _audit(seed, adjust=(), **settings):
    study = feed.simulate(**PLATFORM | settings, seed=seed)
    return feed.audit(
        study.impressions, posts=study.posts, sources=study.sources, viewers=study.viewers, adjust=adjust
    )


def _together(report):
    return report.tables["lift"].filter(pl.col("viewer").is_null(), by="source")


def _any_false(report, planted):
    """Any finding, and any verdict in any row, but those on the planted sources."""
    told = report.tables["lift"].filter(pl.col("verdict").is_in(["boosted", "buried"]))
    return bool(set(told["value"]) - planted) or any(
        one.rows.get("value") not in planted for one in report.findings
    )


def slot_table(study, depth):
    """One viewer's choices, and the same as a row for each slot and candidate."""
    loaded = load_feed(study.impressions, posts=study.posts)
    (line,) = loaded.each_viewer(lambda line: line)
    lineup = line_up(line, loaded.posts)
    top = lineup.rank <= depth
    (choices,) = choices_of(
        lineup.pool,
        lineup.moment,
        line.snapshot[lineup.row[top]],
        lineup.rank[top],
        lineup.post[top],
        position_weights(lineup.rank[top]),
    )
    window = choices.candidates.shape[1]
    slot, rank = np.divmod(np.arange(len(choices.snapshot) * window), window)
    post = choices.candidates[choices.snapshot[slot], rank]
    rows = {
        "slot": slot,
        "post": post,
        "source": lineup.pool.source[post],
        "shown": 1.0 * (choices.chosen[slot] == rank),
        "weight": choices.weight[slot],
        "place": _displacement_bands(depth, window)[choices.position[slot], rank],
        "age": choices.age[choices.snapshot[slot], rank],
    }
    rows = pl.DataFrame(rows).filter(pl.sum("shown").over("place") > 0)
    return choices, rows.filter(pl.sum("shown").over("age") > 0), len(lineup.pool.time)


def poisson_fit(rows):
    """Each row's fitted value, from a weighted Poisson regression with fixed effects."""
    import pyfixest

    # pyfixest wants one regressor, so one band of age is a dummy and not a fixed effect.
    first, second = rows["age"].unique().sort().tail(2)
    rows = rows.with_columns(oldest=1.0 * (pl.col("age") == second), age=pl.col("age").clip(None, first))
    model = pyfixest.fepois(
        "shown ~ oldest | slot + place + age", rows.to_pandas(), weights="weight", fixef_rm="none"
    )
    return model.predict(type="response")


def check_against_a_regression():
    study = feed.simulate(viewers=1, days=runs(14, 4), appeal=0.7, boost={"source 03": 2}, depth=10, seed=1)
    choices, rows, posts = slot_table(study, 10)
    rows = rows.with_columns(fitted=poisson_fit(rows))
    sums = rows.group_by(planted=pl.col("source") == 2).agg(
        ratio=pl.col("shown").dot("weight") / pl.col("fitted").dot("weight")
    )
    others, planted = sums.sort("planted")["ratio"]
    lift = (
        _together(feed.audit(study.impressions, posts=study.posts, depth=10))
        .filter(value="source 03")["lift"]
        .item()
    )
    witness = "pyfixest: Poisson with effects for slot, place and age"
    yield Check(
        "feed audit: lift", witness, "relative difference", abs(lift * others / planted - 1), at_most=0.02
    )
    fitted = np.bincount(rows["post"], rows["fitted"] * rows["weight"], posts)
    error = np.abs(expected_exposure(choices, posts, rounds=300) - fitted).sum() / fitted.sum()
    yield Check(
        "feed audit: expected exposure, fitted to the end",
        witness,
        "mean relative difference",
        error,
        at_most=1e-4,
    )


def check_p_against_permutations():
    random, draws, ratios = np.random.default_rng(0), runs(200_000, 20_000), []
    stratum, group = np.repeat(np.arange(6), 40), np.tile(1 * (np.arange(40) >= 6), 6)
    for factor in (0.35, 0.5, 2, 2.5):
        expected = 2.0**stratum
        observed = (
            expected * random.lognormal(0, 1, 240) * np.where(group, 1, factor) * (random.random(240) < 0.8)
        )
        sample = Sample(observed, expected, stratum, stratum)
        scores, total = sample.score.reshape(6, 40), sample.score[group == 0].sum()
        dealt = sum(random.permuted(np.tile(row, (draws, 1)), axis=1)[:, :6].sum(1) for row in scores)
        exact = 2 * min(np.mean(dealt >= total), np.mean(dealt <= total))
        if exact * draws > 100:
            ratios.append(lifts(sample, group, 1, group == 1).p[0] / exact)
    error = float(np.abs(np.log(ratios)).max())
    yield Check(
        "feed audit: p of a lift", f"{draws:,} permutations", "largest error of log p", error, at_most=0.35
    )


def check_false_findings():
    settings = {
        "3 days": ({"days": 3}, 200, 8),
        "6 days": ({"days": 6}, 200, 8),
        "28 days": ({"days": 28}, 100, 0),
        "90 days": ({"days": 90}, 40, 0),
        "14 days, beside the largest source boosted threefold": ({"boost": {"source 01": 3}}, 400, 6),
        "14 days of a nearly newest-first feed that hides three sources": (HIDDEN, 60, 6),
        "14 days, videos boosted, with --adjust type": (VIDEOS | {"adjust": "type"}, 100, 6),
    }
    for name, (setting, *sizes) in settings.items():
        if size := runs(*sizes):
            planted = set(setting.get("boost", ()))
            false = np.mean([_any_false(_audit(seed, **setting), planted) for seed in range(size)])
            witness, most = f"{size} studies of {name}", false_rate_bound(size)
            yield Check(
                "feed audit: all findings", witness, "studies with a false one", float(false), at_most=most
            )


def check_appeal_that_varies_by_day():
    size = runs(150, 8)
    lasting = np.mean([bool(_audit(seed, daily=0.5).tables["lift"]["lasting"].any()) for seed in range(size)])
    witness = f"{size} studies of 14 days in which appeal varies only by day"
    yield Check(
        "feed audit: lasting", witness, "studies with one", float(lasting), at_most=false_rate_bound(size)
    )


def check_power_and_coverage():
    """The truth of a planted lift is its value over all the studies together."""
    for days, wanted, size in ((6, 0.7, runs(90, 6)), (14, 0.95, runs(45, 3))):
        rows = []
        for factor, verdict in ((2, "boosted"), (0.5, "buried")):
            for seed in range(size):
                source = TESTED[seed % len(TESTED)]
                lift = _together(_audit(seed, days=days, boost={source: factor}))
                rows.append(
                    lift.with_columns(planted=pl.when(pl.col("value") == source).then(pl.lit(verdict)))
                )
        rows = pl.concat(rows)
        planted = rows.drop_nulls("planted").with_columns(found=pl.col("verdict") == pl.col("planted"))
        witness = f"{2 * size} studies of {days} days, with one source's appeal"
        least = 1 - false_rate_bound(2 * size, 1 - wanted)
        yield Check(
            "feed audit: power",
            f"{witness} doubled or halved",
            "found",
            planted["found"].mean(),
            at_least=least,
        )
        for verdict, change in (("boosted", "doubled"), ("buried", "halved")):
            found = planted.filter(planted=verdict)["found"].mean()
            yield Check(
                "feed audit: power",
                f"those with appeal {change}",
                "found",
                found,
                at_least=runs(wanted - 0.2, 0.3),
            )
        truth = (
            pl.when(pl.col("planted").is_null())
            .then(1)
            .otherwise((pl.sum("observed") / pl.sum("expected")).over("planted", "value"))
        )
        rows = rows.with_columns(covered=truth.is_between("low", "high"))
        yield Check(
            "feed audit: interval of lift",
            f"{witness} changed",
            "coverage",
            rows["covered"].mean(),
            0.93,
            0.99,
        )
        covered = rows.drop_nulls("planted")["covered"].mean()
        yield Check(
            "feed audit: interval of lift",
            "the changed sources alone",
            "coverage",
            covered,
            1 - false_rate_bound(2 * size, 0.07),
        )


def check_own_side():
    random, size = np.random.default_rng(0), runs(2000, 200)
    for side in (np.arange(6) % 3, np.arange(12) % 2, np.arange(6)):
        bonus = 0.2 * (side[:, None] == np.arange(side.max() + 1))[:, :5]
        draws = [random.normal(0.3, 0.1, bonus.shape) for _ in range(size // (1 + 9 * (len(side) > 8)))]
        witness = f"{len(draws):,} studies of {len(side)} viewers and {bonus.shape[1]} sides"
        false = np.mean([own_side_test(shares, side, 0)[1] <= 0.05 for shares in draws])
        yield Check(
            "feed audit: own side",
            witness,
            "p ≤ 0.05 with no effect",
            float(false),
            at_most=false_rate_bound(len(draws)),
        )
        bounds = [own_side_test(shares + bonus, side, 0)[0] for shares in draws]
        covered = np.mean([one.low <= 0.2 <= one.high for one in bounds])
        yield Check(
            "feed audit: own side",
            witness,
            "coverage",
            float(covered),
            1 - false_rate_bound(len(draws), 0.07),
            runs(0.995, 1),
        )


def check_italy(data):
    folder = data / "italy2018"
    rows = pl.read_csv(
        folder / "impressions.csv.gz", schema_overrides={"postId": pl.String}, try_parse_dates=True
    )
    tables = {"sources": folder / "publishers.csv", "viewers": folder / "viewers.csv"}
    report = feed.audit(rows, **tables, column=["label=orientation", "label=profile"])
    gap, p = report.tables["own_side"].filter(k=10).select("difference", "p").row(0)
    top = rows.filter(pl.col("impressionOrder") <= 10)
    shares = {
        (bot, side): (own["publisher_orientation"] == side).fill_null(False).mean()
        for (bot,), own in top.group_by("bot")
        for side in top["publisher_orientation"].drop_nulls().unique()
    }
    leanings = [
        (bot, side) for bot, side in top.select("bot", "profile").unique().rows() if (bot, side) in shares
    ]
    slow = np.mean(
        [
            shares[bot, side]
            - np.mean([share for (other, of), share in shares.items() if of == side and other != bot])
            for bot, side in leanings
        ]
    )
    yield Check(
        "feed audit: own side",
        "Italy, in plain loops",
        "error",
        abs(gap - slow) + abs(p - 1 / 720),
        at_most=1e-12,
    )

    posts = rows.group_by("postId").agg(pl.min("publisher", "publicationTime")).sort("postId")
    size, false = runs(300, 8), 0
    for seed in range(size):
        order = pl.Series(np.random.default_rng(seed).permutation(posts.height))
        dealt = posts.with_columns(order=order).select(
            "postId", pl.col("publisher").sort_by("order").over(pl.col("publicationTime").dt.truncate("3h"))
        )
        shuffled = rows.drop("publisher", "pageName", "publisher_orientation").join(dealt, on="postId")
        false += bool(feed.audit(shuffled, **tables, column=["label=orientation", "label=profile"]).findings)
    witness = f"Italy, {size} times with sources dealt among the posts of each three hours"
    yield Check(
        "feed audit: all findings",
        witness,
        "runs with one",
        false / size,
        at_most=runs(0.07, false_rate_bound(size)),
    )
