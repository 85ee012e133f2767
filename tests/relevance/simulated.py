"""A made-up town whose people each care about one subject, and like what is popular."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

START = datetime(2025, 3, 1, tzinfo=UTC)

SUBJECTS = {
    "garden": (
        ["The tomato seedlings", "Our compost heap", "The apple blossom", "The allotment beans"],
        ["survived the frost", "needed watering twice", "drew bees all morning", "went under fresh mulch"],
        ["Harvest in August.", "Seed swap on Sunday.", "Slugs are winning.", "The soil is warming up."],
    ),
    "football": (
        ["United's striker", "The away keeper", "The youth squad", "Our midfield"],
        ["scored in stoppage time", "missed a penalty", "lost the derby", "topped the league table"],
        ["Cup match on Saturday.", "Blame the referee.", "What a goal!", "Season tickets are out."],
    ),
    "science": (
        ["The observatory telescope", "A student experiment", "The physics lab", "The weather satellite"],
        ["measured a faint comet", "confirmed the orbit", "published its data", "detected a solar flare"],
        ["Peer review is next.", "Public lecture tonight.", "Error bars included.", "More samples needed."],
    ),
    "council": (
        ["The council budget", "The planning committee", "The mayor's motion", "The transport bill"],
        ["passed by one vote", "cut the bus subsidy", "went to consultation", "raised parking fees"],
        ["Minutes are online.", "Elections are in May.", "Residents may object.", "Debate resumes Monday."],
    ),
}


def town(posts=600, people=24, seed=0, minutes_apart=45):
    """Tidy posts and interactions. Person `i` cares about subject `i % 4`, and mostly writes about it."""
    random = np.random.default_rng(seed)
    subjects = list(SUBJECTS)
    names = np.array([f"{subjects[person % 4]}{person // 4}.example" for person in range(people)])
    author = random.integers(people, size=posts)
    subject = np.where(random.random(posts) < 0.7, author % 4, random.integers(4, size=posts))
    minutes = np.cumsum(1 + random.poisson(minutes_apart, posts))
    phrases = np.array(list(SUBJECTS.values()))[
        subject[:, None], np.arange(3), random.integers(4, size=(posts, 3))
    ]
    ids = np.array([f"p{number:06}" for number in range(posts)])
    table = pl.DataFrame(
        {
            "post": ids,
            "source": names[author],
            "published_at": _at(minutes),
            "type": random.choice(["message", "photo", "video", "link", "friendship", "check-in"], posts),
            "text": [f"{who} {did}. {remark}" for who, did, remark in phrases],
            "link": [
                f"https://{subjects[about]}.example/{page}"
                for about, page in zip(subject, minutes % 97, strict=True)
            ],
            "subject": np.array(subjects)[subject],
        }
    ).with_columns(link=pl.when(pl.col("type") == "link").then("link"))

    post = np.repeat(np.arange(posts), random.poisson(random.gamma(1.5, 8, posts)))
    actor = random.integers(people, size=len(post))
    done = (random.random(len(post)) < np.where(actor % 4 == subject[post], 0.8, 0.08)) & (
        actor != author[post]
    )
    post, actor = post[done], actor[done]
    interactions = pl.DataFrame(
        {
            "actor": names[actor],
            "post": ids[post],
            "kind": random.choice(["like", "comment", "share"], len(post), p=[0.6, 0.37, 0.03]),
            "at": _at(minutes[post] + random.integers(1, 30, len(post))),
        }
    )
    return table, interactions.unique(["actor", "post", "kind"], keep="first", maintain_order=True)


def episodes_of(posts, interactions, readers, targets=50):
    """Each reader's last `targets` posts by others are to be predicted from all before."""
    touched = interactions.select("post", reader="actor", label=pl.lit(1)).unique()
    left = pl.int_range(pl.len()).reverse().over("reader")
    return (
        pl.DataFrame({"reader": readers})
        .join(posts, how="cross")
        .filter(pl.col("reader") != pl.col("source"))
        .join(touched, on=["reader", "post"], how="left")
        .sort("reader", "published_at")
        .select(
            "reader",
            "post",
            role=pl.when(left < targets).then(pl.lit("target")).otherwise(pl.lit("history")),
            label=pl.col("label").fill_null(0),
        )
    )


def _at(minutes):
    return pl.select(START + pl.duration(minutes=pl.Series(minutes))).to_series()
