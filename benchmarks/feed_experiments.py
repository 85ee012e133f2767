"""`feed compare`, `plan`, `whatif` and `explain` beside SciPy, pandas and scikit-learn."""

import polars as pl

from benchmarks.feed_audit import TOP, write_feed
from benchmarks.harness import Row, time_command, time_python, time_script

DESIGN = {"viewers": 12, "days": 14, "snapshots_per_day": 13}


def viewers_of(path):
    return path.with_name(f"viewers-{path.name}")


def compare(path):
    from skewscope import feed

    return lambda: feed.compare(path, viewers=viewers_of(path), groups=("treated", "control"), top=10)


def scipy_compare(path):
    import pandas as pd
    from scipy import stats

    def work():
        rows = pd.read_csv(path).query("position <= 10")
        shares = pd.crosstab(rows["viewer"], rows["source"], normalize="index")
        treated = pd.read_csv(viewers_of(path), index_col="viewer")["label"][shares.index] == "treated"
        for source in shares.columns:
            groups = shares[source][treated].to_numpy(), shares[source][~treated].to_numpy()
            stats.permutation_test(groups, lambda a, b, axis: a.mean(axis) - b.mean(axis), rng=0)

    return work


def plan(design):
    from skewscope import feed

    return lambda: feed.plan(**design)


def twenty_audits(design):
    from skewscope import feed

    study = feed.simulate(**design, hidden=0.3, taste=0.3)
    return lambda: [feed.audit(study.impressions, posts=study.posts) for _ in range(20)]


def whatif(path):
    from skewscope import feed

    return lambda: feed.whatif(path, unfiltered=True)


def pandas_whatif(path):
    import numpy as np
    import pandas as pd

    def work():
        rows = pd.read_csv(path)
        snapshots, published = (
            rows.groupby("viewer")["snapshot"].nunique(),
            rows.groupby("source")["post"].nunique(),
        )
        for k in TOP:
            cells = rows[rows["position"] <= k].groupby(["viewer", "source"])
            measured = cells.agg(
                n=("post", "size"), seen=("snapshot", "nunique"), rate=("post", "nunique")
            ).div(snapshots, axis=0, level="viewer")
            for rate in (measured["rate"], (measured["rate"] * 0).add(published, level="source")):
                for power in (1, 0.5, 0):
                    share = rate**power / (rate**power).groupby("viewer").transform("sum")
                    (1 - (1 - share) ** k, 1 - np.exp(-k * share), (k * share).corr(measured["n"]))

    return work


def explain(path):
    from skewscope import feed

    return lambda: feed.explain(path)


def sklearn_explain(path):
    """The usual recipe, on as many candidates as ours takes: boosted trees, and permutation importance on later days."""
    import numpy as np
    import pandas as pd
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.inspection import permutation_importance

    def work():
        rows = pd.read_csv(path, parse_dates=["seen_at", "published_at"])
        pool = rows.drop_duplicates("post").sort_values("published_at").reset_index()
        shots = rows.groupby("snapshot", as_index=False)["seen_at"].min()
        shots = shots.sample(min(len(shots), 80_000 // 30), random_state=0).sort_values("seen_at")
        places = (
            (pool["published_at"].searchsorted(shots["seen_at"])[:, None] - 1 - np.arange(30)).clip(0).ravel()
        )
        table = pool.loc[places, ["post", "source", "published_at"]].assign(
            **{name: shots[name].repeat(30).array for name in shots}, newer=np.tile(np.arange(30), len(shots))
        )
        table = table.merge(rows.query("position <= 10")[["snapshot", "post", "position"]], how="left")
        x = table[["newer"]].assign(
            source=table["source"].astype("category").cat.codes,
            age=(table["seen_at"] - table["published_at"]).dt.total_seconds(),
        )
        y, cut = table["position"].notna(), len(table) * 7 // 10
        HistGradientBoostingClassifier().fit(x[:cut].drop(columns="source"), y[:cut]).predict_proba(
            x[cut:].drop(columns="source")
        )
        permutation_importance(
            HistGradientBoostingClassifier().fit(x[:cut], y[:cut]), x[cut:], y[cut:], scoring="neg_log_loss"
        )

    return work


def rows(scratch):
    small, tenth, large = (scratch / f"{name}.csv" for name in ("small", "tenth", "large"))
    wide = {"sources": 500, "posts_per_day": 3000, "depth": 20, "boost": {"source 002": 5}}
    write_feed(small, 12, 14, sources=30, treated=6, depth=20, boost={"source 02": 5})
    write_feed(tenth, 20, 28, treated=10, **wide)
    write_feed(large, 200, 28, treated=100, **wide)
    for path, size in ((small, "12 viewers, 30 sources"), (large, "200 viewers, 500 sources")):
        work = f"{size}, {pl.scan_csv(path).select(pl.len()).collect().item():,} impressions"
        groups = ["--viewers", viewers_of(path), "--groups", "treated", "control", "--top", 10]
        for name, ours, options, peer_name, peer in (
            ("compare", compare, groups, "scipy.stats.permutation_test for each source", scipy_compare),
            ("whatif", whatif, ["--unfiltered"], "pandas: the same formulas", pandas_whatif),
            ("explain", explain, [], "scikit-learn: trees, permutation importance", sklearn_explain),
        ):
            timing = time_python(ours, path)
            growth = timing.seconds / time_python(ours, tenth).seconds if path == large else None
            target = 10 if (name, path) == ("compare", large) else 2
            yield Row(
                f"feed {name}", "Python", work, timing, peer_name, time_python(peer, path), target, growth
            )
            yield Row(
                f"feed {name}",
                "command",
                work,
                time_command("feed", name, path, *options),
                peer_name,
                time_script(peer, path),
            )
    for design in (DESIGN, DESIGN | {"viewers": 120}):
        work, peer = (
            f"{design['viewers']} viewers, 14 days, 13 snapshots a day",
            "20 audits of the same design",
        )
        options = [word for name, value in design.items() for word in (f"--{name.replace('_', '-')}", value)]
        timing = time_python(plan, design)
        growth = timing.seconds / time_python(plan, DESIGN).seconds if design != DESIGN else None
        yield Row("feed plan", "Python", work, timing, peer, time_python(twenty_audits, design), 1, growth)
        yield Row(
            "feed plan",
            "command",
            work,
            time_command("feed", "plan", *options),
            peer,
            time_script(twenty_audits, design),
            1,
        )
