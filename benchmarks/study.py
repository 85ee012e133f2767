"""The study commands beside pandas and the standard library's sqlite3 doing the same work."""

import tempfile
from pathlib import Path

from benchmarks.harness import Row, time_python

DEPTH = 50


def make_impressions(path, height):
    import numpy as np
    import polars as pl

    row = np.arange(height)
    hour, viewer = np.divmod(row // DEPTH, 20)
    post = hour * 40 + np.random.default_rng(1).integers(0, 120, height)
    pl.DataFrame({"viewer": viewer, "hour": hour, "position": row % DEPTH + 1, "number": post}).select(
        viewer=pl.format("viewer{}", "viewer"),
        snapshot=pl.format("s{}", "hour"),
        seen_at=pl.from_epoch(1_700_000_000 + 3600 * pl.col("hour")),
        position="position",
        post=pl.format("17{}", pl.col("number") + 10**15),
        source=pl.format("Source {}", pl.col("number") * 7919 % 30),
        published_at=pl.from_epoch(1_700_000_000 + 90 * (pl.col("number") - 120)),
    ).write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%SZ")


def fresh(folder):
    return Path(tempfile.mkdtemp(dir=folder)) / "a.study"


def our_add(file):
    import skewscope.study.adding

    def work():
        skewscope.study.init(study := fresh(file.parent))
        skewscope.study.add(study, file)

    return work


def peer_add(file):
    """Parse the times, and store the rows under a key, so that adding them again would change nothing."""
    import sqlite3

    import pandas as pd

    def work():
        rows = pd.read_csv(file, dtype={"post": str})
        for name in ("seen_at", "published_at"):
            rows[name] = pd.to_datetime(rows[name], format="ISO8601").astype("int64")
        with sqlite3.connect(fresh(file.parent).with_suffix(".sqlite")) as db:
            db.execute(
                f"CREATE TABLE impressions ({', '.join(rows)}, PRIMARY KEY (viewer, snapshot, position))"
            )
            db.executemany(
                "INSERT OR IGNORE INTO impressions VALUES (?,?,?,?,?,?,?)", rows.itertuples(index=False)
            )

    return work


def our_export(study):
    import skewscope.study.exporting

    return lambda: skewscope.study.export(study, study.parent / "ours")


def peer_export(store):
    import sqlite3

    import pandas as pd

    def work():
        rows = pd.read_sql("SELECT * FROM impressions", sqlite3.connect(store))
        rows["viewer"] = "viewer-" + pd.Series(pd.factorize(rows["viewer"])[0]).astype(str)
        rows.to_parquet(store.with_suffix(".parquet"))

    return work


def rows(scratch):
    for height, peer in ((500_000, "pandas and sqlite3"), (10_000_000, None)):
        (folder := scratch / str(height)).mkdir()
        make_impressions(file := folder / "feed.csv", height)
        work = f"{height:,} impressions"
        yield Row(
            "study add",
            "Python",
            work,
            time_python(our_add, file),
            peer,
            peer and time_python(peer_add, file),
        )
        ours = time_python(our_export, next(folder.glob("*/*.study")))
        yield Row(
            "study export",
            "Python",
            work,
            ours,
            peer,
            peer and time_python(peer_export, next(folder.glob("*/*.sqlite"))),
        )
