"""Kill collectors at random moments. Each is forked from here, so that none spends its life starting up.

This process never runs polars, whose threads would not survive a fork.
"""

import os
import random
import signal
import sys
from datetime import timedelta

import apsw

import skewscope.collect.report
from skewscope import clock
from skewscope import http as client
from skewscope.study import store
from skewscope.study.settings import start_store, store_path
from tests.collect.fakes import NOON

STORED = """SELECT s.id, viewer, slot, (SELECT count(*) FROM impressions WHERE snapshot = s.id),
    (SELECT count(*) FROM replies WHERE snapshot = s.id) FROM snapshots s"""


def collect(study, fatal_step):
    """Run one collector, which is killed at the given SQL statement. Returns whether it was."""
    if (child := os.fork()) == 0:
        steps = iter(range(10**9))

        def trace(*_):
            if next(steps) == fatal_step:
                os.kill(os.getpid(), signal.SIGKILL)
            return True

        apsw.connection_hooks.append(lambda db: db.set_exec_trace(trace))
        signal.alarm(60)
        try:
            os._exit(skewscope.collect(study).failed)
        finally:
            os._exit(2)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL), status
    return status != 0


def main(study):
    client._certificates()
    start_store(store_path(study), "UTC")
    chance, committed = random.Random(1), set()
    kills = cut_short = hour = 0
    clock.now = lambda: NOON + timedelta(hours=hour)
    while kills < 100:
        killed = collect(study, chance.randrange(15, 90))
        with store.open_store(store_path(study)) as db:
            stored = set(db.execute(STORED))
        assert committed <= stored, "a committed snapshot was lost or changed"
        assert all(row[3:] == (5, 2) for row in stored), "a snapshot was stored in part"
        committed = stored
        assert killed or len(stored) == 3 * (hour + 1), "a collector that lived left work undone"
        kills += killed
        cut_short += len(stored) % 3 > 0
        hour += len(stored) == 3 * (hour + 1)
    collect(study, None)
    print(kills, cut_short, hour + 1)


if __name__ == "__main__":
    main(sys.argv[1])
