import time
from contextlib import closing
from email.utils import formatdate

import pytest

from skewscope import InputError
from skewscope import http as module
from skewscope.http import Allowance, Client, Patience, Refused, seconds_to_reset, server_address
from tests.collect.fakes import Answer, in_turn

SERVER_NOW = {"date": formatdate(1_700_000_000, usegmt=True)}


class Counting(Patience):
    """Notes each wait, and moves time on in place of sleeping."""

    def __init__(self, monkeypatch):
        self.waits = []
        monkeypatch.setattr(
            "skewscope.http.time.monotonic", lambda real=time.monotonic: real() + sum(self.waits)
        )
        super().__init__()
        self._cancelled.wait = lambda seconds: self.waits.append(seconds) if seconds else None


@pytest.fixture
def client(server, monkeypatch):
    with closing(Client(server.url, Counting(monkeypatch))) as opened:
        yield opened


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"ratelimit-reset": "1700000040"}, 41),
        ({"x-ratelimit-reset": "2023-11-14T22:14:00.000000Z"}, 41),
        ({"retry-after": "12"}, 12),
        ({"retry-after": formatdate(1_700_000_040, usegmt=True)}, 41),
        ({"retry-after": "soon"}, 30),
    ],
)
def test_the_reset_is_read_by_the_servers_clock(headers, seconds):
    assert seconds_to_reset(SERVER_NOW | headers) == seconds


def test_a_429_is_waited_out_until_its_reset_time(server, client):
    server.routes["/a"] = in_turn(
        Answer({}, 429, {"RateLimit-Reset": int(time.time()) + 100}), {"fine": True}
    )
    assert client.get("/a").json() == {"fine": True}
    assert client.patience.waits == [pytest.approx(100, abs=3)]


def test_a_limit_that_lifts_too_late_is_a_refusal_and_is_not_pressed(server, client):
    server.routes["/a"] = Answer({}, 429, {"Retry-After": 3600})
    for _ in range(2):
        with pytest.raises(Refused, match="rate limit"):
            client.get("/a")
    assert (len(server.requests), client.patience.waits) == (1, [])


def test_requests_under_way_count_against_the_limit(monkeypatch):
    patience, allowance = Counting(monkeypatch), Allowance()
    allowance.update({"ratelimit-remaining": "2", "ratelimit-reset": "60"})
    allowance.spend(patience)
    allowance.spend(patience)
    assert patience.waits == []
    allowance.spend(patience)
    assert patience.waits == [pytest.approx(60, abs=1)]


def test_a_write_that_may_have_landed_is_not_sent_again(server, client):
    server.routes["/a"] = Answer({}, 502)
    with pytest.raises(Refused, match="502"):
        client.post("/a", {}, repeatable=False)
    assert len(server.requests) == 1


def test_an_error_never_quotes_the_token(server, client):
    client.token = "t0ken"
    server.routes["/a"] = Answer({"error": {"message": "Malformed access token t0ken"}}, 400)
    with pytest.raises(Refused, match=r"^HTTP 400 \(Malformed access token …\)$"):
        client.get("/a")


def test_a_huge_reply_is_refused(server, client, monkeypatch):
    monkeypatch.setattr(module, "LARGEST_REPLY", 1000)
    server.routes["/a"] = "x" * 2000
    with pytest.raises(Refused, match="larger than"):
        client.get("/a")


def test_a_token_does_not_follow_a_redirect(server, client):
    server.routes["/a"] = Answer("", 302, {"Location": f"{server.url}/b"})
    with pytest.raises(Refused, match="302"):
        client.get("/a")
    assert not server.asked("/b")


@pytest.mark.parametrize(
    "address", ["http://social.example", "ftp://social.example", "https://a:b@social.example", ""]
)
def test_secrets_travel_only_over_https(address):
    with pytest.raises(InputError):
        server_address(address)


def test_a_bare_host_means_https():
    assert server_address("social.example/") == "https://social.example"
