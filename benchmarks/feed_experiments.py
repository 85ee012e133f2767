"""`feed measure`, `compare`, `whatif` and `explain` beside pandas and SciPy."""

import polars as pl

from benchmarks.feed_audit import TOP, write_feed
from benchmarks.harness import Row, time_python
from tests.conftest import SHARED_DATA

SORT = "Search Filter Sort-By"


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


def youtube(folder):
    from skewscope import feed

    options = {"viewers": folder / "viewers.csv", "column": {"snapshot": ["Search Query", SORT]}}
    return lambda: feed.measure(folder / "results", of="annotation=1", per=SORT, top=10, **options)


def pandas_youtube(folder):
    import zipfile

    import pandas as pd

    def work():
        files = {
            path.stem: zipfile.Path(path, path.stem).open("rb") for path in (folder / "results").iterdir()
        }
        rows = pd.concat(
            {bot: pd.read_csv(file, low_memory=False) for bot, file in files.items()}, names=["bot"]
        )
        top = rows[rows["Search Result Rank"] <= 10]
        return (
            top.assign(share=top["annotation"] == 1)
            .groupby(["bot", SORT])["share"]
            .mean()
            .groupby(SORT)
            .mean()
        )

    return work


def rows(scratch):
    if (folder := SHARED_DATA / "youtube_geo").is_dir():
        work, peer = "YouTube search: 915,440 rows in 12 zips", "pandas: read, and the bare means"
        yield Row(
            "feed measure",
            "Python",
            work,
            time_python(youtube, folder),
            peer,
            time_python(pandas_youtube, folder),
        )
    path = scratch / "feed.csv"
    write_feed(path, 100, 28, treated=50, sources=100, boost={"source 002": 5})
    work = f"100 viewers, 100 sources, {pl.scan_csv(path).select(pl.len()).collect().item():,} impressions"
    for name, ours, peer_name, peer in (
        ("compare", compare, "scipy.stats.permutation_test for each source", scipy_compare),
        ("whatif", whatif, "pandas: the same formulas", pandas_whatif),
    ):
        yield Row(f"feed {name}", "Python", work, time_python(ours, path), peer_name, time_python(peer, path))
    yield Row("feed explain", "Python", work, time_python(explain, path))
