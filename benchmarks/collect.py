"""Collecting from a stand-in for Bluesky that takes 200 ms a request, beside one viewer after another."""

import os
import tempfile
import time
from pathlib import Path

from benchmarks.harness import Row, Timing, time_command, time_python, time_script

DELAY = 0.2
DEPTH = 50
LIMIT = 3000  # Bluesky's requests in five minutes from one address
PEER_VIEWERS = 6
PEER = "httpx, one viewer after another"


def our_collect(study):
    import skewscope.collect.report

    return lambda: skewscope.collect(study, now=True)


def peer_collect(server, password, viewers, folder):
    import sqlite3

    import httpx

    def work():
        db = sqlite3.connect(Path(tempfile.mkdtemp(dir=folder)) / "peer.sqlite")
        db.execute("CREATE TABLE replies (viewer, body)")
        with httpx.Client(base_url=f"{server}/xrpc") as client:
            for viewer in range(viewers):
                login = {"identifier": f"v{viewer}.test", "password": password}
                token = client.post("com.atproto.server.createSession", json=login).json()["accessJwt"]
                reply = client.get("app.bsky.feed.getTimeline", headers={"Authorization": f"Bearer {token}"})
                with db:
                    db.execute("INSERT INTO replies VALUES (?, ?)", (viewer, reply.content))

    return work


def our_prepare(study):
    import skewscope.collect.report

    return lambda: skewscope.collect.prepare(study, yes=True)


def our_reparse(study):
    import skewscope.collect.snapshots

    return lambda: skewscope.collect.reparse(study)


def write_study(path, server, viewers, **settings):
    from skewscope.study.settings import secret_variable
    from tests.collect.fakes import PASSWORD, study_file

    accounts = [{"name": f"v{n}", "account": f"v{n}.test"} for n in range(viewers)]
    os.environ.update({secret_variable(viewer["account"]): PASSWORD for viewer in accounts})
    return study_file(path, server=server.url, depth=DEPTH, viewers=accounts, **settings)


def spread(study, viewers):
    """The seconds between the first and the last snapshot of the latest round."""
    from skewscope.study.loading import load

    times = load(study).snapshots["seen_at"].sort().tail(viewers)
    return (times.max() - times.min()).total_seconds()


def rows(scratch):
    from tests.collect.fakes import PASSWORD, Answer, Server, bluesky_routes, page

    with Server(DELAY) as server:
        feed, reset = page(range(DEPTH)), int(time.time()) + 300
        server.routes = bluesky_routes() | {
            "getTimeline": lambda request: Answer(
                feed, headers={"RateLimit-Remaining": LIMIT - len(server.requests), "RateLimit-Reset": reset}
            ),
            "createRecord": {},
        }
        peer = (peer_collect, server.url, PASSWORD, PEER_VIEWERS, scratch)
        serial, script = time_python(*peer, repeat=1), time_script(*peer, repeat=1)
        for viewers, target in ((PEER_VIEWERS, 2), (50, 10)):
            study = write_study(scratch / f"{viewers}.toml", server, viewers)
            work, scale = f"{viewers} viewers, 200 ms a request", viewers / PEER_VIEWERS
            theirs = serial.times(scale) if scale > 1 else serial
            ours = time_python(our_collect, study)
            note = f"All snapshots within {spread(study, viewers):.2f} s."
            yield Row("collect", "Python", work, ours, PEER, theirs, target, note=note)
            whole = Timing(theirs.seconds + script.seconds - serial.seconds, script.megabytes, scale > 1)
            yield Row(
                "collect", "command", work, time_command("collect", study, "--now"), PEER, whole, target
            )
            yield Row("study reparse", "Python", f"{viewers * 5} snapshots", time_python(our_reparse, study))

            # A login, a look at the source and at the follows, and one follow: twice the peer's two requests.
            study = write_study(scratch / f"prepare{viewers}.toml", server, viewers, sources=["other.test"])
            ours = time_python(our_prepare, study, repeat=1)
            yield Row("study prepare", "Python", work, ours, PEER, serial.times(2 * scale))
