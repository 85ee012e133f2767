"""On a Dask cluster of separate processes, every result is the local one, also when a worker is killed."""

import os
import signal
from concurrent.futures import Executor

import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster

from skewscope import ads, feed, model
from skewscope.feed._load import batches
from tests.feed.studies import assert_same_tables, small


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    )
    with cluster, Client(cluster, set_as_default=False) as connected:
        yield connected


class Saboteur(Executor):
    """Kills a worker as soon as it has been given work."""

    def __init__(self, client):
        client.wait_for_workers(2)
        self.executor, self.submitted = client.get_executor(pure=False), 0
        self.victim = min(client.run(os.getpid).values())

    def submit(self, *arguments):
        future = self.executor.submit(*arguments)
        self.submitted += 1
        if self.submitted == 2:
            os.kill(self.victim, signal.SIGKILL)
        return future


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("feeds")
    for (name,), rows in small(viewers=8, boost={"source 02": 3}, hidden=0.2).impressions.group_by("viewer"):
        rows.write_parquet(folder / f"{name}.parquet")
    return folder


def people(columns, rows):
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.integers(0, 2, (rows, columns)), schema=[f"a{at}" for at in range(columns)])
    return table.with_columns(
        sex=pl.Series(["f", "m"]).gather((table["a0"] + random.random(rows) * 2 > 1.5).cast(int))
    )


def audit(folder, executor):
    return feed.audit(folder, executor=executor)


def plan(folder, executor):
    return feed.plan(viewers=8, days=7, snapshots_per_day=[2, 3, 4], executor=executor)


def proxies(folder, executor):
    return ads.proxies(people(300, 4000), sensitive="sex", depth=2, executor=executor)


def influence(folder, executor):
    def score(rows):
        return np.tanh(rows.to_numpy() @ np.linspace(-1, 1, 20))

    return model.influence(score, people(20, 300).drop("sex"), rows=list(range(40)), executor=executor)


@pytest.mark.parametrize("run", [audit, plan, proxies, influence])
def test_the_result_is_the_local_one_although_a_worker_is_killed(run, client, folder, monkeypatch):
    local = run(folder, None)
    monkeypatch.setattr(batches, "HELD_ROWS", 100)  # so that the workers read the files
    monkeypatch.setattr(batches, "BATCH_ROWS", 2000)
    saboteur = Saboteur(client)
    remote = run(folder, saboteur)
    assert saboteur.submitted >= 2
    assert_same_tables(remote, local)
    assert (remote.findings, remote.provenance) == (local.findings, local.provenance)


def test_the_command_line_takes_the_schedulers_address(client, folder, cli):
    remote = cli("feed", "audit", folder, "--json", "--scheduler", client.scheduler.address)
    assert remote.json == cli("feed", "audit", folder, "--json").json
