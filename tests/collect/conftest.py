from datetime import timedelta

import pytest
import stamina

from skewscope import clock
from skewscope.study.settings import secret_variable
from tests.collect.fakes import NOON, PASSWORD, Server, bluesky_routes, study_file


@pytest.fixture(autouse=True)
def _contained(tmp_path, monkeypatch):
    """No test touches the user's keyring or browser profiles, or pauses between retries."""
    import keyring

    kept = {}
    monkeypatch.setattr(keyring, "get_password", lambda service, name: kept.get((service, name)))
    monkeypatch.setattr(
        keyring, "set_password", lambda service, name, secret: kept.update({(service, name): secret})
    )
    monkeypatch.setenv("SKEWSCOPE_HOME", str(tmp_path / "home"))
    with stamina.set_testing(True, attempts=3, cap=True):
        yield


class Clock:
    def __init__(self):
        self.now = NOON

    def advance(self, **span):
        self.now += timedelta(**span)


@pytest.fixture
def time(monkeypatch):
    """A clock that stands at noon until it is moved."""
    stopped = Clock()
    monkeypatch.setattr(clock, "now", lambda: stopped.now)
    return stopped


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def bluesky(server):
    server.routes.update(bluesky_routes())
    return server


@pytest.fixture
def live(tmp_path, server, time, monkeypatch):
    """Write a study file that points at `server`, with its viewers' secrets in the environment."""

    def write(viewers=("anna",), **settings):
        viewers = [{"name": v, "account": f"{v}.test"} if isinstance(v, str) else v for v in viewers]
        for viewer in viewers:
            monkeypatch.setenv(secret_variable(viewer["account"]), PASSWORD)
        settings = {"server": server.url, "graph_server": server.url, "depth": 5} | settings
        return study_file(tmp_path / "live.toml", viewers=viewers, **settings)

    return write
