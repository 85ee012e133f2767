import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from skewscope.web.access import LARGEST_FORM, load_token
from tests.web import phone

RATING = {"post": "p000299", "rating": "yes"}


@pytest.mark.parametrize("host", ["other.example", "127.0.0.1.other.example:8470", "[", ""])
def test_a_name_that_is_not_this_machines_is_refused(client, host):
    assert client.get("/", headers={"Host": host}).status_code == 400


@pytest.mark.parametrize("host", ["localhost:8470", "127.0.0.1:8470", "[::1]:8470"])
def test_the_loopback_names_are_answered(client, host):
    assert client.get("/static/app.css", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_another_site_cannot_rate(client, headers):
    assert client.post("/rate", data=RATING, headers=headers).status_code == 403
    assert client.get("/ratings.json").json() == []


def test_another_site_can_link_to_a_page_but_not_embed_it(client):
    statuses = [
        client.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": use}).status_code
        for use in ("document", "iframe", "image")
    ]
    assert statuses == [200, 403, 403]


@pytest.mark.parametrize("path", ["/", "/missing", "/static/app.js", "/feed.atom"])
def test_every_reply_has_a_policy_that_allows_nothing_from_elsewhere(client, path):
    policy = client.get(path).headers["Content-Security-Policy"]
    assert {word for rule in policy.split("; ") for word in rule.split()[1:]} == {"'self'", "'none'"}


def test_an_oversized_or_unmeasured_form_is_refused(client):
    assert client.post("/rate", data=RATING | {"more": "x" * LARGEST_FORM}).status_code == 413
    assert client.post("/rate", content=iter([b"post=p000299&rating=yes"])).status_code == 411


def test_with_a_token_nothing_opens_until_it_is_given(client_of, study):
    client = client_of(study, token="secret")
    for path in ("/", "/?token=wrong", "/?token=é", "/feed.atom", "/feed.atom?key=", "/app.webmanifest"):
        assert client.get(path).status_code == 403
    assert client.post("/rate", data=RATING).status_code == 403
    assert "<h1>" in client.get("/").text
    assert client.get("/static/app.css").status_code == 200
    reply = client.get("/?token=secret")
    assert (reply.status_code, str(reply.url)) == (200, "http://127.0.0.1:8470/")
    assert "HttpOnly" in reply.history[0].headers["Set-Cookie"]
    assert "secret" not in reply.text
    assert client.post("/rate", data=RATING).status_code == 200


def test_the_key_of_the_atom_feed_opens_nothing_else(client_of, study):
    client = client_of(study, token="secret")
    key = client.get("/?token=secret").text.partition("feed.atom?key=")[2][:32]
    client.cookies.clear()
    assert client.get(f"/feed.atom?key={key}").status_code == 200
    assert client.get(f"/?key={key}").status_code == client.get(f"/?token={key}").status_code == 403


def test_the_token_is_private_and_lasts_until_it_is_replaced(study, home):
    first = load_token(study, new=False)
    assert load_token(study, new=False) == first != load_token(study, new=True)
    assert [path.stat().st_mode & 0o777 for path in home.rglob("token")] == [0o600]


def test_a_phone_signs_in_rates_and_subscribes_on_an_address_other_than_loopback(study, chromium):
    isolated = ["unshare", "--user", "--map-root-user", "--net"]
    if not (shutil.which("ip") and shutil.which("unshare")) or subprocess.call([*isolated, "true"]):
        pytest.skip("this machine cannot make a network namespace")
    script = f'ip link set lo up && ip address add {phone.ADDRESS}/32 dev lo && exec "$@"'
    command = [*isolated, "sh", "-c", script, "sh", sys.executable, "-m", phone.__name__, study, chromium]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2], env=os.environ | {"no_proxy": "*"})
    assert load_token(study, new=False).encode() not in study.read_bytes()


def test_a_port_in_use_or_a_missing_study_is_a_clear_error(cli, study):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("serve", study, "--port", taken.getsockname()[1])
    assert outcome.status == 2
    assert "Choose another --port" in outcome.err
    assert "does not exist" in cli("serve", study.with_name("none.study")).err
