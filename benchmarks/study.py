"""The study commands beside pandas and the standard library's sqlite3 doing the same work."""

import shutil
import tempfile
from pathlib import Path

from benchmarks.harness import Row, time_command, time_python, time_script

SIZES = (100_000, 1_000_000)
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


def copy_of(path):
    return shutil.copy(path, fresh(path.parent))


def our_add(file):
    import skewscope.study.adding

    def work():
        skewscope.study.init(study := fresh(file.parent))
        skewscope.study.add(study, file)

    return work


def peer_add(file, target=None):
    """Parse the times, and store the rows under a key, so that adding them again would change nothing."""
    import sqlite3

    import pandas as pd

    def work():
        rows = pd.read_csv(file, dtype={"post": str})
        for name in ("seen_at", "published_at"):
            rows[name] = pd.to_datetime(rows[name], format="ISO8601").astype("int64")
        with sqlite3.connect(target or fresh(file.parent)) as db:
            db.execute(
                f"CREATE TABLE impressions ({', '.join(rows)}, PRIMARY KEY (viewer, snapshot, position))"
            )
            db.executemany(
                "INSERT OR IGNORE INTO impressions VALUES (?,?,?,?,?,?,?)", rows.itertuples(index=False)
            )

    return work


def our_export(study):
    import skewscope.study.exporting
    import skewscope.study.pseudonyms

    return lambda: skewscope.study.export(study, study.parent / "ours")


def peer_export(store):
    import sqlite3

    import pandas as pd

    def work():
        rows = pd.read_sql("SELECT * FROM impressions", sqlite3.connect(store))
        rows["viewer"] = "viewer-" + pd.Series(pd.factorize(rows["viewer"])[0]).astype(str)
        rows.to_parquet(store.with_suffix(".parquet"))

    return work


def our_status(study):
    import skewscope.study.report

    return lambda: skewscope.study.status(study)


def peer_status(store):
    import sqlite3

    import pandas as pd

    def work():
        sql = "SELECT viewer, min(seen_at) AS seen_at, count(*) FROM impressions GROUP BY viewer, snapshot"
        rows = pd.read_sql(sql, sqlite3.connect(store))
        return rows.groupby(["viewer", pd.to_datetime(rows["seen_at"], unit="us").dt.date]).size()

    return work


def our_forget(study):
    import skewscope.study.forgetting

    copies = [copy_of(study) for _ in range(3)]
    return lambda: skewscope.study.forget(copies.pop(), "viewer3")


def peer_forget(store):
    import sqlite3

    copies = [copy_of(store) for _ in range(3)]
    return lambda: sqlite3.connect(copies.pop()).executescript(
        "DELETE FROM impressions WHERE viewer = 'viewer3'; VACUUM"
    )


def rows(scratch):
    import skewscope

    before = {}
    for height in SIZES:
        file, study, store = (scratch / f"{height}.{suffix}" for suffix in ("csv", "study", "sqlite"))
        make_impressions(file, height)
        skewscope.study.init(study)
        work, peer = f"{height:,} impressions", "pandas and sqlite3"
        # Each of these changes its file, so it runs once.
        ours = time_command("study", "add", study, file, repeat=1)
        yield Row("study add", "command", work, ours, peer, time_script(peer_add, file, store, repeat=1))
        for name, ours, theirs, ours_input, their_input in (
            ("add", our_add, peer_add, file, file),
            ("export", our_export, peer_export, study, store),
            ("status", our_status, peer_status, study, store),
            ("forget", our_forget, peer_forget, study, store),
        ):
            timing = time_python(ours, ours_input)
            growth = timing.seconds / before[name] if name in before else None
            before[name] = timing.seconds
            yield Row(
                f"study {name}", "Python", work, timing, peer, time_python(theirs, their_input), growth=growth
            )
        ours = time_command("study", "export", study, scratch / "ours")
        yield Row("study export", "command", work, ours, peer, time_script(peer_export, store))
        ours = time_command("study", "status", study, "--json")
        yield Row("study status", "command", work, ours, peer, time_script(peer_status, store))
        ours = time_command("study", "forget", copy_of(study), "viewer3", repeat=1)
        yield Row("study forget", "command", work, ours, note="Done once in a study's life.")
    yield Row("study init", "command", "a new study", time_command("study", "init", fresh(scratch), repeat=1))
