"""The correction of a labeller's errors, against ppi-python, in simulation, and on YouTube's search results."""

import zipfile

import numpy as np
import polars as pl
from scipy import special

from skewscope import feed, labels
from skewscope.feed._measure.correction import Labelled, columns_to_check
from skewscope.feed._measure.measuring import designs_of, measure_rows
from skewscope.feed._measure.rows import Question, read_rows
from skewscope.labels._sample.priority import answer_variance, draw, weights_of
from validation.check import Check, false_rate_bound, runs

OF = "topic=yes"


def answered(sample, truth):
    """The sheet with `truth` (post and answer) filled in."""
    return sample.drop("answer").join(truth, on="post", maintain_order="left")


def two_arms(random, accounts=6, slots=100):
    """Arms with a true share of 30% each. The labeller misses half of the posts that only B is shown."""
    posts = pl.DataFrame({"post": [f"p{at}" for at in range(1200)], "answer": random.random(1200) < 0.3})
    missed = random.random(1200) < np.where(np.arange(1200) < 600, 0.05, 0.5)
    posts = posts.with_columns(
        topic=np.where(posts["answer"].to_numpy() & ~missed | (random.random(1200) < 0.03), "yes", "no")
    )
    viewer, slot = np.indices((2 * accounts, slots)).reshape(2, -1)
    # Each arm has its own posts, and draws a true one with the same chance.
    true = (
        random.random(len(slot))
        < special.expit(special.logit(0.3) + 0.15 * random.normal(size=2 * accounts))[viewer]
    )
    post = np.zeros(len(slot), int)
    for arm, kind in np.ndindex(2, 2):
        among = (viewer // accounts == arm) & (true == kind)
        post[among] = random.choice(
            600 * arm + np.flatnonzero(posts["answer"].to_numpy()[600 * arm :][:600] == kind), among.sum()
        )
    rows = pl.DataFrame(
        {"viewer": viewer, "snapshot": slot // 10, "position": slot % 10 + 1, "post": posts["post"][post]}
    )
    viewers = pl.DataFrame({"viewer": range(2 * accounts), "label": np.repeat(["A", "B"], accounts)})
    return rows, {"posts": posts.drop("answer"), "viewers": viewers, "of": OF, "top": 10}, posts.drop("topic")


def check_agreement_with_ppi_python():
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    random, size, checked = np.random.default_rng(0), 20_000, 400
    truth = 1.0 * (random.random(size) < 0.3)
    score = special.expit(3 * truth - 2.5 + 1.5 * random.normal(size=size))
    rows = pl.DataFrame({"viewer": np.arange(size) % 200, "post": np.arange(size), "score": score})
    sheet = pl.DataFrame({"post": np.arange(checked), "chance": checked / size, "answer": truth[:checked]})
    estimate, low, high = (
        feed.measure(rows, of="score", checked=sheet)
        .tables["measures"]
        .select("estimate", "low", "high")
        .row(0)
    )
    parts = truth[:checked], score[:checked], score[checked:]
    name, witness = "labels: corrected share", "ppi-python, with 400 of 20,000 posts checked"
    yield Check(
        name,
        witness,
        "error of the estimate",
        abs(estimate - ppi_mean_pointestimate(*parts).item()),
        at_most=0.001,
    )
    yield Check(
        name, witness, "width over theirs", (high - low) / np.ptp(ppi_mean_ci(*parts, alpha=0.05)), 0.97, 1.07
    )


def check_a_labeller_that_errs_more_in_one_arm():
    random, studies, found = np.random.default_rng(1), runs(150, 8), []
    for seed in range(studies):
        rows, options, truth = two_arms(random)
        sheet = answered(labels.sample(rows, size=200, seed=seed, **options).tables["sample"], truth)
        raw, corrected = (feed.compare(rows, checked=each, **options) for each in (None, sheet))
        found.append(
            (
                bool(raw.findings),
                bool(corrected.findings),
                *corrected.tables["differences"].select("difference", "low", "high").row(0),
            )
        )
    raw, corrected, difference, low, high = np.transpose(found)
    name, witness = (
        "labels: a labeller that errs more in one arm",
        f"{studies} studies with no true difference",
    )
    yield Check(name, witness, "false findings without --checked", raw.mean(), at_least=0.6)
    yield Check(
        name, witness, "false findings with --checked", corrected.mean(), at_most=false_rate_bound(studies)
    )
    yield Check(
        name, witness, "coverage", np.mean((low <= 0) & (high >= 0)), at_least=1 - false_rate_bound(studies)
    )
    yield Check(
        name,
        witness,
        "width over the least",
        np.mean(high - low) / (2 * 1.96 * difference.std()),
        at_most=runs(1.4, 2.5),
    )


def youtube(data):
    """The top 10, and for each video the truth and the cross-validated answer of a classifier of its title."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold, cross_val_predict

    names = {
        "Video ID": "post",
        "Video Title": "text",
        "Search Result Rank": "position",
        "annotation": "answer",
    }
    parts = []
    for path in sorted((data / "youtube_geo/results").iterdir()):
        with zipfile.ZipFile(path) as archive:
            parts.append(
                pl.read_csv(archive.read(path.stem), columns=[*names])
                .rename(names)
                .with_columns(viewer=pl.lit(path.stem))
            )
    rows = pl.concat(parts)
    posts = rows.unique("post", keep="first", maintain_order=True).select(
        "post", "text", pl.col("answer") == 1
    )
    words = TfidfVectorizer().fit_transform(posts["text"])
    score = cross_val_predict(
        LogisticRegression(),
        words,
        posts["answer"],
        cv=KFold(5, shuffle=True, random_state=0),
        method="predict_proba",
    )
    slots = (
        rows.filter(pl.col("position") <= 10).group_by("viewer", "post").len("weight").sort("viewer", "post")
    )
    return slots, posts.with_columns(topic_score=score[:, 1])


def check_300_checked_videos_on_youtube(data):
    slots, posts = youtube(data)
    # Each bot's videos are one row each, with a weight of their share of its slots times their number.
    slots = slots.with_columns(pl.col("weight") / pl.mean("weight").over("viewer"))
    truth = (
        slots.join(posts, on="post")
        .select((pl.col("weight") * pl.col("answer")).mean().over("viewer").unique().mean())
        .item()
    )
    draws, noise = runs(500, 25), np.random.default_rng(0).random(posts.height)
    for labeller, score in (
        ("a classifier of titles", pl.col("topic_score")),
        ("a useless labeller", pl.lit(noise)),
    ):
        made = posts.select("post", topic_score=score).with_columns(topic=pl.col("topic_score") >= 0.5)
        question = Question([OF])
        rows = read_rows(slots, question, {"posts": made}, optional=columns_to_check(question))
        labelled = Labelled.of(rows, rows.outcome(OF))
        exposure = labelled.exposure(designs_of(rows)[0])
        weights = weights_of(exposure, answer_variance(labelled, exposure[0]))
        answer = labelled.ids.replace_strict(posts["post"], posts["answer"]).to_numpy()
        found = []
        for seed in range(draws):
            chosen, chance = draw(weights, 300, np.zeros(len(weights), bool), 0, np.random.default_rng(seed))
            sheet = pl.DataFrame({"post": labelled.ids, "chance": chance, "answer": answer}).filter(chosen)
            row = (
                measure_rows(rows, None, sheet)
                .tables["measures"]
                .select("estimate", "low", "high", "raw")
                .row(0)
            )
            found.append((*row, np.average(answer[chosen], weights=(exposure[0] / chance)[chosen])))
        estimate, low, high, raw, alone = np.transpose(found)
        name, witness, spread = (
            f"labels: YouTube's top 10, {labeller}",
            f"{draws} draws of 300 videos",
            estimate.std(ddof=1),
        )
        slack = 1 + 2.5 / np.sqrt(2 * draws) * runs(0, 1)  # the error of a standard deviation from few draws
        yield Check(name, witness, "error of the labels alone", abs(raw[0] - truth), at_least=0.05)
        yield Check(
            name,
            witness,
            "bias, in its standard errors",
            abs(estimate.mean() - truth) / spread * np.sqrt(draws),
            at_most=3,
        )
        yield Check(
            name,
            witness,
            "coverage",
            np.mean((low <= truth) & (truth <= high)),
            at_least=runs(0.93, 1 - false_rate_bound(draws)),
        )
        yield Check(
            name,
            witness,
            "width over the least",
            np.mean(high - low) / (2 * 1.96 * spread),
            at_most=1.2 * slack,
        )
        yield Check(
            name,
            witness,
            "deviation over that of the answers alone",
            spread / alone.std(ddof=1),
            at_most=1.02 * slack,
        )
        if "titles" in labeller:
            random = np.random.default_rng(0)
            evenly = [random.choice(len(answer), 300, replace=False) for _ in range(2000)]
            even = np.std([np.average(answer[some], weights=exposure[0][some]) for some in evenly])
            yield Check(
                name,
                witness,
                "times fewer posts than an even draw",
                (even / spread) ** 2,
                at_least=5 / slack**2,
            )
            yield Check(name, witness, "standard deviation", spread, at_most=0.02 * slack)
