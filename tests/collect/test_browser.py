"""Real Chromium, against a local page that scrolls and asks for replies as the sites do."""

import json
import zlib
from contextlib import contextmanager

import pytest

import skewscope
from skewscope.collect import browser
from skewscope.collect.session import Session
from skewscope.platforms import SITES
from skewscope.study.loading import load
from skewscope.study.settings import profile_path, store_path
from skewscope.study.store import open_store
from tests.collect.fakes import Answer, in_turn
from tests.platforms.samples import SAMPLES, SECRET, post_id, x_reply

COOKIE = "cookie-value-0123456789"
SCROLLER = """<body style="height: 1500px">%s<script>
const [path, body] = %s;
let busy = false;
async function more() {
  if (busy) return;
  busy = true;
  await (await fetch(path, body ? {method: "POST", body} : {})).text();
  document.body.style.height = document.body.offsetHeight + 1500 + "px";
  busy = false;
}
addEventListener("scroll", () => scrollY + innerHeight > document.body.offsetHeight - 200 && more());
</script>"""


@pytest.fixture
def site(server, live, chromium, monkeypatch):
    """Serve a platform's first page and replies, and return a study whose viewer has logged in there."""
    monkeypatch.setattr(browser, "SCROLL_MS", 50)

    def serve(platform, replies, first="", **settings):
        request = SAMPLES[platform].request("next")
        cookie = f"{SITES[platform].login_cookie}={COOKIE}; Max-Age=3600; Path=/"
        home = SCROLLER % (first, json.dumps(request))
        server.routes[next(iter(SITES[platform].feeds.values()))] = home
        server.routes[request[0].partition("?")[0]] = in_turn(*replies)
        server.routes["/signed-in"] = Answer("Welcome", headers={"Set-Cookie": cookie})
        study = live(platform=platform, **settings)
        with Session(study) as session:
            profile = profile_path(session.enrol()["anna"][1])
        with browser.open_browser(profile, headless=True) as context:
            context.pages[0].goto(f"{server.url}/signed-in")
        return study

    return serve


def outcome(study):
    return skewscope.collect(study).tables["snapshots"].select("status", "posts", "cause").row(0)


def kept_replies(study):
    with open_store(store_path(study)) as db:
        return b"".join(
            url.encode() + zlib.decompress(body) for url, body in db.execute("SELECT url, body FROM replies")
        )


@pytest.mark.parametrize("platform", ["facebook", "instagram", "tiktok"])
def test_the_first_page_and_the_scrolled_ones_are_read_in_order_and_kept_without_secrets(site, platform):
    sample = SAMPLES[platform]
    posts = [sample.post(n, f"author{n}", ad=n == 3) | {"echo": f"of {COOKIE}"} for n in range(1, 8)]
    first = sample.page(posts[:2]).replace("{", '{"viewerName": "Anna Rossi", ', 1)
    study = site(platform, [sample.reply(posts[2:4]), sample.reply(posts[4:])], first)
    assert outcome(study) == ("ok", 5, None)
    seen = load(study).impressions
    assert seen["post"].to_list() == [post_id(n) for n in range(1, 6)]
    assert seen["sponsored"].to_list() == [False, False, True, False, False]

    kept = kept_replies(study).replace(f'"secUid":"{SECRET}"'.encode(), b"")  # an author's public id
    assert b"author7" in kept
    assert not [secret for secret in (SECRET, COOKIE, "Anna Rossi") if secret.encode() in kept]
    skewscope.collect.reparse(study)
    assert load(study).impressions.equals(seen)


def test_real_posts_of_x_come_out_as_they_were_captured(site, shared_data):
    lines = (shared_data / "captures/zeeschuimer_x/home_2026.ndjson").read_text().splitlines()
    posts = [json.loads(line)["data"] for line in lines]
    study = site("x", [x_reply(posts[start : start + 30]) for start in (0, 30, 60)], depth=77)
    assert outcome(study) == ("ok", 77, None)
    seen = load(study).impressions
    assert seen["source"].n_unique() == 68
    assert seen.filter("sponsored")["position"].to_list() == [1, 16, 31, 36, 37, 40, 44, 59, 74]


def test_a_real_reply_of_tiktok_is_kept_when_scrolling_brings_no_more(site, shared_data, monkeypatch):
    monkeypatch.setattr(browser, "STALL_SECONDS", 3)
    reply = (shared_data / "captures/tiktok_audit_2025/item_list_response.json").read_text()
    study = site("tiktok", [reply], depth=40)
    assert outcome(study) == ("partial", 15, "scrolling brought no more posts")
    seen = load(study).impressions
    assert (seen.filter("sponsored")["position"].to_list(), seen["type"][-1]) == ([5], "live")


def test_a_look_for_newer_posts_is_not_taken_for_the_next_page(site, server):
    posts = [SAMPLES["x"].post(n, "author") for n in range(1, 10)]
    study = site("x", [], depth=4)
    paths = [SAMPLES["x"].request(cursor)[0] for cursor in (None, "newer", None, "next")]
    server.routes["/home"] = (
        f"<script type=module>for (const path of {paths}) await (await fetch(path)).text()</script>"
    )
    server.routes[paths[0].partition("?")[0]] = in_turn(
        *map(x_reply, (posts[:2], posts[7:8], posts[8:], posts[2:4]))
    )
    skewscope.collect(study)
    assert load(study).impressions["post"].to_list() == [post_id(n) for n in range(1, 5)]


def test_it_stops_at_a_wall_and_says_which(site, server, time):
    study = site("tiktok", [Answer("", 401)])
    server.routes |= {"/login": "Log in", "/checkpoint/1": "Is it you?"}
    walls = [
        (server.routes["/foryou"], "login wall"),
        (Answer("", 302, {"Location": "/login"}), "login wall"),
        ('<form><input type="password"></form>', "login wall"),
        (Answer("", 302, {"Location": "/checkpoint/1"}), "challenge"),
        ('<div id="captcha-verify">Drag the slider</div>', "challenge"),
    ]
    for server.routes["/foryou"], wall in walls:
        status, posts, cause = outcome(study)
        assert (status, posts) == ("failed", 0)
        assert wall in cause
        time.advance(hours=1)
    skewscope.study.forget(study, "anna")
    assert list(profile_path("any").parent.iterdir()) == []


def test_a_login_by_hand_is_kept_for_the_collector(server, live, chromium, monkeypatch, cli):
    real = browser.open_browser

    @contextmanager
    def closed_by_the_user(profile, *, headless):
        with real(profile, headless=True) as context:
            context.pages[0].on("console", lambda message: message.page.close())
            yield context

    monkeypatch.setattr(browser, "open_browser", closed_by_the_user)
    leave = "<script>setTimeout(console.log, 1500)</script>"
    server.routes["/"] = in_turn(
        leave, Answer(leave, headers={"Set-Cookie": f"sessionid={COOKIE}; Max-Age=60"})
    )
    server.routes["/foryou"] = SAMPLES["tiktok"].page([SAMPLES["tiktok"].post(1, "author")])
    study = live(platform="tiktok", depth=1)
    assert "before the login was complete" in cli("study", "login", study, "anna").err
    assert cli("study", "login", study, "anna").status == 0
    monkeypatch.setattr(browser, "open_browser", real)
    assert outcome(study) == ("ok", 1, None)


def test_a_viewer_who_never_logged_in_visits_nothing(server, live):
    assert "study login" in outcome(live(platform="tiktok"))[2]
    assert server.requests == []
