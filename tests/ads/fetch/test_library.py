import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import stamina

from skewscope import ads
from tests.ads.delivery.pages import ad

TOKEN = "MadeUpToken123"


def page(number, *, last=False, empty=False):
    record = ad(str(number), 10, 10) | {
        "ad_snapshot_url": f"https://ads.invalid/?id={number}&access_token={TOKEN}"
    }
    paging = {"cursors": {"after": f"after{number}"}} | (
        {} if last else {"next": f"https://ads.invalid/?access_token={TOKEN}"}
    )
    return 200, {"data": [] if empty else [record], "paging": paging}


def error(code, message, status=400):
    return status, {"error": {"code": code, "message": message}}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(
            dict(parse_qsl(urlsplit(self.path).query)) | {"auth": self.headers["Authorization"]}
        )
        status, body = self.server.replies.pop(0)
        self.send_response(status)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def library(cli, tmp_path, monkeypatch):
    """A Graph API on loopback. `library.fetch(*replies)` runs the command against those replies."""
    monkeypatch.setenv("META_ACCESS_TOKEN", TOKEN)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.folder, server.requests = tmp_path / "ads", []

    def fetch(*replies, search="jobs", more=(), scheme="http"):
        server.replies = list(replies)
        api = f"{scheme}://127.0.0.1:{server.server_port}/v24.0"
        return cli("ads", "fetch", server.folder, "--country", "de", "--search", search, "--api", api, *more)

    server.fetch = fetch
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with stamina.set_testing(True, attempts=3):
        yield server
    server.shutdown()
    server.server_close()


def fetched(library):
    return ads.delivery(library.folder).tables["delivery"]["ad"].unique().sort().to_list()


def test_every_page_is_fetched_and_the_token_is_stored_nowhere(library):
    outcome = library.fetch(page(1), page(2, empty=True), page(3, last=True), more=["--json"])
    assert fetched(library) == ["1", "3"]
    assert [request.get("after") for request in library.requests] == [None, "after1", "after2"]
    assert (
        library.requests[0].items()
        >= {"auth": f"Bearer {TOKEN}", "ad_reached_countries": '["DE"]', "ad_active_status": "ALL"}.items()
    )
    assert TOKEN not in outcome.out + "".join(path.read_text() for path in library.folder.iterdir())


def test_a_run_that_hits_the_rate_limit_fails_and_the_next_continues(library):
    outcome = library.fetch(page(1), error(613, "Calls to this api have exceeded the rate limit."))
    assert (outcome.status, "rate limit" in outcome.out, len(library.requests)) == (1, True, 2)
    assert library.fetch(page(2, last=True)).status == 0
    assert (library.requests[-1]["after"], fetched(library)) == ("after1", ["1", "2"])
    assert "That is all" in library.fetch().out


def test_passing_faults_are_retried_and_too_large_a_page_is_halved(library):
    too_much = error(1, "Please reduce the amount of data you're asking for, then retry your request", 500)
    assert library.fetch((502, "<html>"), error(2, "Temporary"), too_much, page(1, last=True)).status == 0
    assert [request["limit"] for request in library.requests] == ["250", "250", "250", "125"]


def test_a_repeated_cursor_stops_the_run_unless_the_page_is_empty(library):
    assert library.fetch(page(1), page(1)).status == 1
    assert library.fetch(page(1, empty=True)).status == 0


def test_a_limit_on_pages_is_kept(library):
    assert "to continue" in library.fetch(page(1), page(2), more=["--pages", "1"]).out
    assert len(library.requests) == 1


def test_a_refused_token_is_not_repeated_in_the_error(library):
    outcome = library.fetch(error(190, f"Malformed access token {TOKEN}"))
    assert (outcome.status, "fresh token" in outcome.err, TOKEN in outcome.err) == (2, True, False)


def test_a_folder_holds_one_search(library):
    library.fetch(page(1), more=["--pages", "1"])
    assert "another search" in library.fetch(search="flats").err


def test_nothing_is_sent_without_a_token_a_valid_day_or_a_safe_address(library, monkeypatch):
    assert "2024-01-31" in library.fetch(more=["--since", "31/01/2024"]).err
    assert "https://" in library.fetch(scheme="ftp").err
    monkeypatch.delenv("META_ACCESS_TOKEN")
    assert "META_ACCESS_TOKEN" in library.fetch().err
    assert not library.requests
