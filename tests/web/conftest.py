from contextlib import ExitStack, closing

import pytest
from fastapi.testclient import TestClient

from skewscope.relevance.personal import PersonalFeed
from skewscope.web.access import Access
from skewscope.web.app import build_app
from tests.web.studies import town_study


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SKEWSCOPE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def study(tmp_path):
    town_study(tmp_path / "town.study")
    return tmp_path / "town.study"


@pytest.fixture
def client_of():
    """The app in this process, with no socket."""
    with ExitStack() as stack:

        def start(study, reader="me", token=None):
            feed = study and stack.enter_context(closing(PersonalFeed(study, reader, seed=0)))
            return TestClient(build_app(study, feed, Access(token=token)), base_url="http://127.0.0.1:8470")

        yield start


@pytest.fixture
def client(client_of, study):
    return client_of(study)
