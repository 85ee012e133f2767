"""Audiences, proxies, look-alikes and delivery, beside pandas, AIF360, fairlearn and pysubgroup."""

import os
import tempfile
from math import comb

from benchmarks import targeting_inputs as inputs
from benchmarks.harness import Row, time_command, time_python, time_script
from validation.peers import peer_python

TARGET = "(a0 OR a1) AND NOT a2"
ATTRIBUTES, GROUPS = 1100, 7


def rows(scratch):
    from benchmarks import targeting_peers as peers

    yield from _targets(peers)
    by_group = {"sensitive": inputs.SENSITIVE}
    for size, attributes, suffix in ((20_000, 100, "csv"), (300_000, 300, "parquet")):
        path = inputs.write_people(scratch / f"people.{suffix}", size, attributes)
        work = f"{size:,} people, {attributes} attributes, {'CSV' if suffix == 'csv' else 'Parquet'}"
        yield from both("audience", work, path, by_group | {"target": TARGET}, "pandas", peers.audience, path)
        yield from both("proxies", work, path, by_group, "pandas", peers.scan, path)
        yield from both(
            "lookalike",
            work,
            path,
            by_group | {"source": "a0"},
            "pandas and scikit-learn",
            peers.lookalike,
            path,
        )

    contacts, listed = inputs.write_list(scratch, 500_000)
    work = "500,000 people, a hashed list of 50,000, CSV"
    yield from both(
        "audience",
        work,
        contacts,
        by_group | {"list": listed},
        "pandas",
        peers.customer_list,
        contacts,
        listed,
    )
    holders, long = inputs.write_interests(scratch, 200_000, 100_000)
    work = "200,000 people, 100,000 interests in 4,000,000 rows, CSV"
    yield from both(
        "proxies",
        work,
        holders,
        by_group | {"attributes": long},
        "pandas",
        peers.scan_interests,
        holders,
        long,
    )
    for ads in (500, 20_000):
        folder = inputs.write_pages(scratch / str(ads), ads)
        yield from both(
            "delivery",
            f"{ads:,} ads from the Ad Library",
            folder,
            {},
            "json and pandas",
            peers.delivery,
            folder,
        )
    with inputs.ad_library(scratch / "500") as api:
        note = "from a server on loopback; real use waits on the API"
        yield Row("ads fetch", "Python", "500 ads", time_python(fetch, api, scratch), note=note)


def _targets(peers):
    libraries = peer_python("ads", "aif360", "fairlearn", "pysubgroup", "setuptools<80")
    work, scan = "1,000,000 people, 1,100 attributes, a data frame", {"sensitive": inputs.SENSITIVE}
    ours = time_python(in_memory, 10**6, scan)
    growth = ours.seconds / time_python(in_memory, 10**5, scan).seconds
    pandas = time_python(peers.scan, (10**6, ATTRIBUTES), repeat=1)
    yield Row(
        "ads proxies", "Python", work, ours, "pandas, 16 columns at a time", pandas, target=10, growth=growth
    )
    pandas = time_python(peers.scan_at_once, 10**6, ATTRIBUTES // 4).times(4)
    note = "the peer was timed on a quarter of the attributes"
    yield Row("ads proxies", "Python", work, ours, "pandas, one groupby", pandas, target=10, note=note)
    for name, prepare, times, note in (
        ("AIF360", peers.aif360, ATTRIBUTES * GROUPS, "the peer was timed on one attribute and group"),
        ("fairlearn", peers.fairlearn, ATTRIBUTES, "the peer was timed on one attribute"),
    ):
        peer = time_python(prepare, 10**6, repeat=1, python=libraries).times(times)
        yield Row("ads proxies", "Python", work, ours, name, peer, target=100, note=note)

    ours = time_python(in_memory, 10**5, {"sensitive": "sex", "depth": 2})
    peer = time_python(peers.pysubgroup, 10**5, 150, repeat=1, python=libraries).times(
        comb(ATTRIBUTES, 2) / comb(150, 2)
    )
    note = (
        "the peer was timed on 150 attributes, and tries AND alone for one group; we try eight forms for both"
    )
    yield Row(
        "ads proxies",
        "Python",
        "100,000 people, all pairs of 1,100 attributes",
        ours,
        "pysubgroup",
        peer,
        target=50,
        note=note,
    )


def both(command, work, path, options, peer_name, peer, *arguments):
    yield Row(
        f"ads {command}",
        "Python",
        work,
        time_python(call, command, path, options),
        peer_name,
        time_python(peer, *arguments, repeat=2),
    )
    words = [
        word
        for name, values in options.items()
        for value in (values if isinstance(values, list) else [values])
        for word in (f"--{name}", value)
    ]
    yield Row(
        f"ads {command}",
        "command",
        work,
        time_command("ads", command, path, *words),
        peer_name,
        time_script(peer, *arguments),
    )


def call(command, path, options):
    from skewscope import ads

    return lambda: getattr(ads, command)(path, **options)


def fetch(api, scratch):
    from skewscope import ads

    os.environ |= {"META_ACCESS_TOKEN": "made-up", "NO_PROXY": "127.0.0.1"}
    return lambda: ads.fetch(tempfile.mkdtemp(dir=scratch), country="DE", search="jobs", api=api)


def in_memory(size, options):
    import pandas as pd

    return call("proxies", pd.DataFrame(inputs.people(size, ATTRIBUTES)), options)
