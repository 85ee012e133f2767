"""Proxies, look-alikes, delivery and explanations, beside pandas."""

from benchmarks import ads_inputs as inputs
from benchmarks.harness import Row, time_python

PEOPLE, ATTRIBUTES = 1_000_000, 1100  # the attributes of Facebook's menu in Speicher et al. (2018)


def rows(scratch):
    import polars as pl

    from benchmarks import ads_peers as peers

    yield Row(
        "ads proxies",
        "Python",
        f"{PEOPLE:,} people, {ATTRIBUTES:,} attributes, a data frame",
        time_python(_proxies),
        "pandas, 16 columns at a time",
        time_python(peers.scan, PEOPLE, ATTRIBUTES),
        target=10,
    )

    pl.DataFrame(inputs.people(300_000, 300)).write_parquet(
        people := scratch / "people.parquet", compression="lz4"
    )
    ours = time_python(_call, "lookalike", people, {"sensitive": inputs.SENSITIVE, "source": "a0"})
    work = "300,000 people, 300 attributes, Parquet"
    yield Row(
        "ads lookalike", "Python", work, ours, "pandas and scikit-learn", time_python(peers.lookalike, people)
    )

    pages = inputs.write_pages(scratch / "pages", 20_000)
    ours, work = time_python(_call, "delivery", pages, {}), "20,000 ads from the Ad Library"
    yield Row("ads delivery", "Python", work, ours, "json and pandas", time_python(peers.delivery, pages))

    study = inputs.write_study(scratch / "study", 1_000_000)
    given = {name: study / f"{name}.csv" for name in ("campaigns", "profiles")}
    ours, work = time_python(_call, "explanations", study / "explanations.csv", given), "1,000,000 rows, CSV"
    yield Row("ads explanations", "Python", work, ours, "pandas", time_python(peers.explanations, study))


def _call(command, source, options):
    from skewscope import ads

    return lambda: getattr(ads, command)(source, **options)


def _proxies():
    import pandas as pd

    return _call("proxies", pd.DataFrame(inputs.people(PEOPLE, ATTRIBUTES)), {"sensitive": inputs.SENSITIVE})
