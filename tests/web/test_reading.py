import io
import re
from datetime import UTC, datetime

import feedparser
import polars as pl
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

import skewscope
from skewscope.web.pages import linked
from tests.relevance.simulated import town
from tests.web.studies import publish

POSTS, INTERACTIONS = town(300)
SUBJECT = dict(POSTS.select("post", "subject").rows())
LATER = datetime(2026, 1, 1, tzinfo=UTC)


def parsed(reply):
    assert reply.status_code == 200, reply.text
    return BeautifulSoup(reply.text, "html.parser")


def posts_in(page, part="#live"):
    return [field["value"] for field in page.select(f"{part} article [name=post]")]


def rate(client, post, rating, was="none"):
    return parsed(client.post("/rate", data={"post": post, "rating": rating, "was": was}))


def test_every_post_is_on_exactly_one_page_even_without_a_time_or_a_source(client, study):
    publish(study, post=["undated1", "undated2"], source=[None, "someone"])
    found, address, previous = [], "/", None
    while address:
        page = parsed(client.get(address))
        found += posts_in(page)
        assert (link["href"] if (link := page.find("a", string="Newer posts")) else None) == previous
        previous, address = address, (link := page.find("a", string="Older posts")) and link["href"]
    assert sorted(found) == [*POSTS["post"], "undated1", "undated2"]


def test_a_rating_settles_a_post_and_undo_restores_the_one_before(client):
    first = parsed(client.get("/"))
    post = posts_in(first, "#folded")[-1]
    assert post in posts_in(rate(client, post, "yes"), "#kept")
    page = rate(client, post, "no", was="yes")
    assert post in posts_in(page, "#folded")
    undo = page.select_one("#notice form")
    undone = parsed(client.post(undo["action"], data={"post": post, "rating": undo.button["value"]}))
    assert post in posts_in(undone, "#kept")
    assert not undone.select("#undo")
    assert posts_in(rate(client, post, "none")) == posts_in(first)


def test_answering_the_filters_questions_teaches_it_a_subject(client):
    for _ in range(12):
        post = posts_in(parsed(client.get("/teach")))[0]
        rate(client, post, "yes" if SUBJECT[post] == "science" else "no")
    assert len(client.get("/ratings.json").json()) == 12
    assert {SUBJECT[post] for post in posts_in(parsed(client.get("/")), "#kept")[:6]} == {"science"}


def test_a_readers_own_likes_work_before_any_rating(client_of, study):
    kept = posts_in(parsed(client_of(study, "garden1.example").get("/")), "#kept")
    assert sum(SUBJECT[post] == "garden" for post in kept) > 0.7 * len(kept)


def test_rating_only_what_one_likes_still_folds_the_rest(client):
    for post in POSTS.filter(subject="garden")["post"][-20:]:
        page = rate(client, post, "yes")
    assert len(posts_in(page, "#folded")) > 25


def test_strictness_runs_from_everything_to_almost_nothing(client):
    kept = [
        len(posts_in(parsed(client.post("/strictness", data={"strictness": level})), "#kept"))
        for level in (0, 25, 50, 75, 100)
    ]
    assert kept == sorted(set(kept), reverse=True)
    assert kept[0] == 50
    assert kept[-1] <= 4


def test_why_names_the_subject_that_the_reader_chose(client_of, study):
    client = client_of(study, "garden1.example")
    post = next(post for post in posts_in(parsed(client.get("/")), "#kept") if SUBJECT[post] == "garden")
    reasons = [item.span.text for item in parsed(client.get("/why", params={"post": post})).select(".for")]
    assert "It reads more like the posts that you chose" in reasons


def test_why_leads_with_the_rank_against_the_cut_off_and_its_counts_are_true(client_of, study):
    reader = "garden1.example"
    client, liked = client_of(study, reader), set(INTERACTIONS.filter(actor=reader)["post"])
    page, counted = parsed(client.get("/")), 0
    for part, direction in (("#kept", "up"), ("#folded", "down")):
        for post in posts_in(page, part)[:6]:
            text = " ".join(
                parsed(client.get("/why", params={"post": post})).select_one(".reasons").text.split()
            )
            rank, cutoff = map(int, re.search(r"ranks (\d+).*the first (\d+)", text).groups())
            assert (rank <= cutoff) == (part == "#kept")
            assert f"{direction} " in text
            for chosen, total, source in re.findall(
                r"You chose (\d+) of (\d+) other recent posts by (\S+),", text
            ):
                others = set(POSTS.filter(source=source)["post"]) - {post}
                assert (int(chosen), int(total)) == (len(others & liked), len(others))
                counted += 1
            assert f"by {reader}" not in text
    assert counted


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("see https://w.example/Go_(game).", "https://w.example/Go_(game)"),
        ("(see https://w.example/Go_(game))", "https://w.example/Go_(game)"),
        ("[a](https://w.example/a?b[]=1), and", "https://w.example/a?b[]=1"),
    ],
)
def test_a_link_keeps_the_brackets_that_it_opened(text, address):
    assert BeautifulSoup(linked(text), "html.parser").a["href"] == address


def test_teach_asks_about_no_empty_post_and_none_that_was_skipped(client, study):
    publish(study, post=[f"empty{n}" for n in range(30)], source="ann", published_at=LATER, likes=range(30))
    asked = []
    for _ in range(4):
        asked += (posts := posts_in(parsed(client.get("/teach"))))
        client.post("/skip", data={"post": posts})
    assert len(set(asked) & set(POSTS["post"])) == 12


def test_a_person_who_opens_the_atom_address_gets_a_page(client):
    page = parsed(client.get("/feed.atom", headers={"Accept": "text/html,*/*"}))
    assert page.select_one("input")["value"] == "http://127.0.0.1:8470/feed.atom"


def test_why_claims_no_taste_in_sites_or_company_for_a_post_without_a_link_or_a_reaction(client_of, study):
    publish(study, post="bare", source="newcomer", published_at=LATER)
    for reader in ("garden1.example", "council1.example", "science2.example"):
        page = parsed(client_of(study, reader).get("/why", params={"post": "bare"}))
        reasons = [item.span.text for item in page.select(".reasons li")]
        assert reasons
        assert not [
            text
            for text in reasons
            if re.search("You chose|to your taste|from your taste|reads|way that you", text)
        ]


def test_the_feed_says_when_the_study_holds_nothing_of_its_reader(client_of, study):
    assert "no like, reply or post by “gardne1.example”" in client_of(study, "gardne1.example").get("/").text
    assert "no like, reply or post" not in client_of(study, "garden1.example").get("/").text


def test_the_atom_feed_holds_the_relevant_posts(client):
    page = parsed(client.get("/"))
    feed = feedparser.parse(client.get("/feed.atom").content)
    assert (feed.bozo, feed.version) == (False, "atom10")
    newest = POSTS.filter(pl.col("post").is_in(posts_in(page, "#kept"))).reverse()
    assert [entry.content[0].value for entry in feed.entries[: newest.height]] == newest["text"].to_list()
    assert len({entry.id for entry in feed.entries}) == len(feed.entries) < 200


def test_the_downloaded_ratings_can_be_evaluated(client, tmp_path):
    for post in POSTS["post"][-20:]:
        rate(client, post, "yes" if SUBJECT[post] == "garden" else "no")
    (tmp_path / "ratings.json").write_bytes(client.get("/ratings.json").content)
    report = skewscope.relevance.evaluate(
        POSTS, INTERACTIONS, ratings=tmp_path / "ratings.json", method="default"
    )
    assert report.tables["predictions"]["post"].to_list() == POSTS["post"][-8:].to_list()


def test_a_post_stays_text_in_the_page_and_the_atom_feed(client, study):
    markup = '"><script>alert(1)</script><img src=x> javascript:alert(1) \x01 https://ok.example/a?b=1&c=2.'
    addresses = dict.fromkeys(("url", "link", "picture"), "javascript:alert(1)")
    publish(study, post=markup, source=markup, text=markup, type=markup, published_at=LATER, **addresses)
    page = rate(client, markup, "yes")
    card = page.select_one("[name=post]:not(#notice *)[value^='\"']").find_parent("article")
    assert card.select_one(".text").text == markup
    assert [link["href"] for link in card.select("a:not(.why)")] == ["https://ok.example/a?b=1&c=2"]
    for shown in (page, parsed(client.get("/why", params={"post": markup})), parsed(client.get("/bias"))):
        assert not shown.select("main script, main img")
    feed = feedparser.parse(io.BytesIO(client.get("/feed.atom").content))
    assert not feed.bozo
    assert feed.entries[0].content[0].type == "text/plain"
    assert "links" not in feed.entries[0]


@given(
    st.lists(st.sampled_from(["https://", "HTTP://", "data:", "a.example", "<b>", '"', "'", "&", " ", "."]))
)
def test_linking_changes_no_text_and_links_only_the_web(parts):
    page = BeautifulSoup(f"<pre>x{linked(''.join(parts))}</pre>", "html.parser").pre
    assert page.text == "x" + "".join(parts)
    for tag in page.find_all():
        assert tag["href"] == tag.text
        assert tag["href"].lower().startswith(("http://", "https://"))


@pytest.mark.parametrize(
    ("path", "form", "message"),
    [
        ("/rate", {"post": "unknown", "rating": "yes"}, "not in the study"),
        ("/rate", {"post": "p000001", "rating": "maybe"}, "rating:"),
        ("/strictness", {"strictness": 101}, "strictness:"),
    ],
)
def test_a_bad_form_is_refused_with_its_cause(client, path, form, message):
    reply = client.post(path, data=form)
    assert reply.status_code == 400
    assert message in reply.text
    assert client.get("/ratings.json").json() == []


def test_an_empty_study_says_how_to_fill_it_and_shows_posts_once_they_come(client_of, tmp_path):
    skewscope.study.init(tmp_path / "new.study")
    client = client_of(tmp_path / "new.study")
    for path in ("/", "/teach", "/bias"):
        assert "skewscope collect" in parsed(client.get(path)).text
    assert not feedparser.parse(client.get("/feed.atom").content).bozo
    publish(tmp_path / "new.study", post="first", source="ann", published_at=LATER)
    assert posts_in(rate(client, "first", "yes"), "#kept") == ["first"]
    for path in ("/teach", "/bias", "/study", "/why?post=first"):
        parsed(client.get(path))
