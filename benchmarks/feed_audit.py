"""`feed audit` beside plain pandas and polars."""

import polars as pl

from benchmarks.harness import Row, time_command, time_python, time_script

TOP = (1, 3, 5, 10)
BARE = "pandas: read, three bare metrics"


def write_feed(path, viewers, days, seed=11, **settings):
    """A feed as a capture has it: 19-digit ids, 32 hex digits for each snapshot, and a second between positions."""
    from skewscope import feed

    settings = {
        "sources": 100,
        "posts_per_day": 1000,
        "hidden": 0.3,
        "taste": 0.3,
        "gaps": 0.02,
        "depth": 20,
    } | settings
    study = feed.simulate(viewers=viewers, days=days, seed=seed, **settings)
    rows = study.impressions.select(
        "viewer",
        snapshot=(pl.col("viewer") + " " + pl.col("snapshot")).str.pad_start(16).str.encode("hex"),
        seen_at=pl.col("seen_at") + pl.duration(seconds="position"),
        position="position",
        post=(pl.col("post").str.slice(1).cast(pl.Int64) * 7919 + 1_700_000_000_000_000_001).cast(pl.String),
        source="source",
        published_at="published_at",
    )
    if path is not None:
        rows.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%SZ")
        study.viewers.write_csv(path.with_name(f"viewers-{path.name}"))
    return rows


def audit(path, method="replay"):
    from skewscope import feed

    return lambda: feed.audit(path, method=method)


def pandas_metrics(path):
    """Of a CSV file, or of each Parquet file of a folder."""
    import pandas as pd

    def work():
        for rows in map(pd.read_parquet, sorted(path.iterdir())) if path.is_dir() else [pd.read_csv(path)]:
            snapshots = rows.groupby("viewer")["snapshot"].nunique()
            for k in TOP:
                groups = rows[rows["position"] <= k].groupby(["viewer", "source"])
                groups.agg(
                    impressions=("post", "size"), present=("snapshot", "nunique"), posts=("post", "nunique")
                ).div(snapshots, axis=0, level="viewer")

    return work


def polars_metrics(path):
    def work():
        rows = pl.read_csv(path, columns=["viewer", "snapshot", "position", "post", "source"])
        snapshots = rows.group_by("viewer").agg(snapshots=pl.n_unique("snapshot"))
        for k in TOP:
            counts = rows.filter(pl.col("position") <= k).group_by("viewer", "source")
            counts = counts.agg(pl.len(), pl.n_unique("snapshot", "post")).join(snapshots, on="viewer")
            counts.with_columns(pl.col("len", "snapshot", "post") / pl.col("snapshots"))

    return work


def _one_viewer():
    from skewscope import feed

    return feed.simulate(viewers=1, days=14, appeal=0.7, boost={"source 03": 2}, depth=10, seed=1)


def our_lift():
    from skewscope import feed

    study = _one_viewer()
    return lambda: feed.audit(study.impressions, posts=study.posts, depth=10)


def pyfixest_lift():
    from validation.feed_lift import poisson_fit, slot_table

    rows = slot_table(_one_viewer(), 10)[1]
    return lambda: poisson_fit(rows)


def rows(scratch):
    large = scratch / "large.csv"
    study = write_feed(large, 200, 99)
    work, pandas = f"{study.height:,} impressions, CSV", time_python(pandas_metrics, large)
    yield Row(
        "feed audit",
        "Python",
        f"{work}, with lift and every table",
        time_python(audit, large),
        BARE,
        pandas,
        2.5,
    )
    command, script = time_command("feed", "audit", large), time_script(pandas_metrics, large)
    yield Row("feed audit", "command", "the same", command, BARE, script, 1.5)
    bare = time_python(audit, large, "none")
    yield Row("feed audit", "Python", "the same with `--method none`", bare, BARE, pandas, 4)
    polars = time_python(polars_metrics, large)
    yield Row(
        "feed audit",
        "Python",
        "the same with `--method none`",
        bare,
        BARE.replace("pandas", "polars"),
        polars,
        1,
    )
    peer, note = time_python(pyfixest_lift), "ours is the whole audit, and the peer's table is ready-made"
    work = "the lift of one viewer over 14 days"
    yield Row("feed audit", "Python", work, time_python(our_lift), "pyfixest: the same model", peer, 20, note)
    yield Row(
        "demo",
        "command",
        "42,000 simulated impressions, with the page",
        time_command("demo", "--out", scratch / "demo.html"),
    )
    yield Row("feed plan", "command", "24 designs", time_command("feed", "plan"))
