"""`feed audit` beside plain pandas, and on a folder that is larger than its memory."""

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


def audit(path):
    from skewscope import feed

    return lambda: feed.audit(path)


def pandas_metrics(path):
    import pandas as pd

    def work():
        rows = pd.read_csv(path)
        snapshots = rows.groupby("viewer")["snapshot"].nunique()
        for k in TOP:
            groups = rows[rows["position"] <= k].groupby(["viewer", "source"])
            groups.agg(
                impressions=("post", "size"), present=("snapshot", "nunique"), posts=("post", "nunique")
            ).div(snapshots, axis=0, level="viewer")

    return work


def pandas_resample(path):
    """One of the paper's 1,000 virtual experiments, on data that is already read."""
    import pandas as pd

    rows = pd.read_csv(path)
    published = rows.drop_duplicates("post")
    seen = [rows[rows["position"] <= k].drop_duplicates(["viewer", "post"]) for k in TOP]

    def work():
        expected = published.sample(frac=1, replace=True)["source"].value_counts(normalize=True)
        for posts in seen:
            drawn = posts.groupby("viewer").sample(frac=1, replace=True)
            drawn.groupby("viewer")["source"].value_counts(normalize=True).sub(expected, level="source")

    return work


def pandas_folder(folder):
    import pandas as pd

    def work():
        for path in sorted(folder.iterdir())[:5]:
            rows = pd.read_parquet(path)
            for k in TOP:
                rows[rows["position"] <= k].groupby(["viewer", "source"]).agg(
                    n=("post", "size"), s=("snapshot", "nunique"), q=("post", "nunique")
                )

    return work


def rows(scratch):
    small, tenth, large = (scratch / f"{name}.csv" for name in ("small", "tenth", "large"))
    sizes = {
        small: write_feed(small, 6, 14).height,
        tenth: write_feed(tenth, 62, 32).height,
        large: write_feed(large, 200, 99).height,
    }
    for path in (small, large):
        work, ours = f"{sizes[path]:,} impressions, CSV", time_python(audit, path)
        growth = ours.seconds / time_python(audit, tenth).seconds if path == large else None
        yield Row(
            "feed audit",
            "Python",
            work,
            ours,
            BARE,
            time_python(pandas_metrics, path),
            4 if growth else 2,
            growth,
        )
        yield Row(
            "feed audit",
            "command",
            work,
            time_command("feed", "audit", path, "--json"),
            BARE,
            time_script(pandas_metrics, path),
        )
    resamples = time_python(pandas_resample, large, repeat=1).times(1000)
    yield Row("feed audit", "Python", work, ours, "pandas: the paper's 1,000 resamples", resamples, 500)
    yield Row("demo", "command", "42,000 simulated impressions", time_command("demo"))
    time_command("feed", "audit", large, "--out", scratch / "report.json", repeat=1)
    yield Row("verify", "command", work, time_command("verify", scratch / "report.json"))

    # Twenty copies of the large study under other names are 4,000 viewers.
    study, folders = write_feed(None, 200, 99), {2: scratch / "ten million", 20: scratch / "hundred million"}
    for copies, folder in folders.items():
        folder.mkdir()
        for copy in range(copies):
            renamed = study.with_columns(
                viewer=f"{copy}-" + pl.col("viewer"), part=(pl.col("viewer").rank("dense") - 1) // 10
            )
            for at, part in enumerate(renamed.partition_by("part", include_key=False)):
                part.write_parquet(folder / f"{copy}-{at}.parquet")
    ours, files = time_python(audit, folders[20], repeat=1), len(list(folders[20].iterdir()))
    growth = ours.seconds / time_python(audit, folders[2], repeat=1).seconds
    peer = time_python(pandas_folder, folders[20]).times(files / 5)
    yield Row(
        "feed audit",
        "Python",
        f"{20 * study.height:,} impressions, {files} Parquet files",
        ours,
        BARE,
        peer,
        growth=growth,
    )
