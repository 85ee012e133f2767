import subprocess
import sys

from skewscope.study.loading import load
from skewscope.study.settings import store_path
from skewscope.study.store import open_store
from tests.collect.fakes import page


def test_100_kills_lose_no_committed_snapshot_and_duplicate_none(bluesky, live):
    bluesky.routes["getTimeline"] = lambda request: (
        page([3, 4, 5]) if request.query.get("cursor") else page([1, 2], "a")
    )
    study = live(["anna", "bo", "cy"], sources=["news.test"])
    killer = subprocess.run(
        [sys.executable, "-m", "tests.collect.killer", study], capture_output=True, text=True
    )
    assert killer.returncode == 0, killer.stderr
    kills, cut_short, rounds = map(int, killer.stdout.split())
    assert kills == 100
    assert cut_short > 5  # kills that left some viewers' snapshots stored and others not

    tables = load(study)
    assert tables.snapshots["status"].to_list() == ["ok"] * 3 * rounds
    assert tables.impressions.group_by("viewer", "snapshot").len()["len"].to_list() == [5] * 3 * rounds
    with open_store(store_path(study)) as db:
        assert db.pragma("integrity_check") == "ok"
        assert db.execute("SELECT count(*) FROM replies").get == 2 * 3 * rounds
