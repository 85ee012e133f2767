"""The reader over HTTP, with 1,000 and with 100,000 posts stored."""

import time

import httpx

from benchmarks.harness import Row, Timing, time_python

PEER = "the paper's recipe, trained on the newest 1,000 posts"
READER = "garden0.example"


def rows(scratch):
    from tests.relevance.simulated import town
    from tests.web.studies import served, town_study

    timings = {}
    for size in (1000, 100_000):
        study = scratch / f"{size}.study"
        posts = town_study(study, size, people=40, minutes_apart=15)["post"]
        with (
            served(study, "--reader", READER) as (address, _),
            httpx.Client(base_url=address, trust_env=False) as client,
        ):
            timings[size] = {name: _best(*steps) for name, steps in _actions(client, study, posts).items()}
    peer = time_python(retraining, *town(1000, people=40))
    for name, small in timings[1000].items():
        large = timings[100_000][name]
        compared = (PEER, peer) if "rating" in name or "collector" in name else (None, None)
        yield Row("serve", "web", f"{name}, 1,000 posts stored", small, *compared)
        if name.startswith(("a page", "a rating")):
            yield Row(
                "serve",
                "web",
                f"{name}, 100,000 posts stored",
                large,
                "the same with 1,000",
                small,
                target=0.5,
            )
        else:
            yield Row("serve", "web", f"{name}, 100,000 posts stored", large)


def retraining(posts, interactions):
    from validation.relevance_recipe import Recipe

    recipe, names = Recipe(posts.to_dicts(), interactions.to_dicts()), posts["post"].to_list()
    liked = set(interactions.filter(actor=READER)["post"])
    labels = [post in liked for post in names[:-50]]
    return lambda: recipe.predict(READER, names[:-50], labels, names[-50:], topics=True)


def _actions(client, study, posts):
    """What is timed, and what is done untimed before it."""
    from tests.web.studies import publish

    def get(path):
        return lambda turn: client.get(path)

    def rate(turn):
        return client.post("/rate", data={"post": posts[-1 - turn], "rating": "yes"}, follow_redirects=True)

    def collect(turn):
        publish(study, post=posts[-1], likes=100 + turn)

    def balance(turn):
        client.post("/balance", data={"balanced": True})

    return {
        "a page": [get("/")],
        "a rating and the new order": [rate],
        "a page after the collector wrote": [get("/"), collect],
        "why this?": [get(f"/why?post={posts[-1]}")],
        "my filter's bias": [get("/bias")],
        "a rating with balanced labels": [lambda turn: rate(10 + turn), balance],
    }


def _best(action, prepare=lambda turn: None):
    seconds = []
    for turn in range(7):
        prepare(turn)
        start = time.perf_counter()
        action(turn).raise_for_status()
        seconds.append(time.perf_counter() - start)
    return Timing(min(seconds))
