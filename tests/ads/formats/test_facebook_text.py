import pytest
from hypothesis import given
from hypothesis import strategies as st

from skewscope import ads
from skewscope.ads._formats.facebook_text import parse

OPENING = "One reason you're seeing this ad is that J. R. Shop Inc. "
OTHER = "There may be other reasons you're seeing this ad, including that J. R. Shop Inc. "
TEXT = (
    f"{OPENING}wants to reach people interested in Dr. No, Vol. 2, based on activity such as liking Pages "
    f"or clicking on ads. {OTHER}wants to reach men ages 25 to 40 who live near St. Louis, Missouri."
)


def test_what_the_advertiser_chose_is_kept_apart_from_other_reasons():
    found = parse(TEXT)
    assert (found.advertiser, found.unread) == ("J. R. Shop Inc.", [])
    assert found.reasons == [
        ("Dr. No, Vol. 2", "Interest", "stated"),
        ("men", "Gender", "potential"),
        ("25 to 40", "Age", "potential"),
        ("St. Louis", "City", "potential"),
        ("Missouri", "State", "potential"),
    ]


def test_html_curly_quotes_and_line_breaks_change_nothing():
    html = (
        "<div>"
        + TEXT.replace("Missouri", "<b>Missouri</b>").replace("'", "&#8217;").replace(" that ", "\nthat ")
        + "</div>"
    )
    assert parse(html) == parse(TEXT)


@pytest.mark.parametrize(
    "sentence", ["wants to reach people who own a boat.", "wants to reach people ages 18 and older who sing."]
)
def test_a_reason_that_is_not_understood_is_shown_and_the_rest_is_read(sentence):
    found = parse(f"Hello there. {OPENING}{sentence} {OTHER}wants to reach women. Etwas anderes")
    assert found.unread == ["Hello there.", sentence, "Etwas anderes"]
    assert found.reasons == [("women", "Gender", "potential")]


@given(st.text("abc .,", max_size=60))
def test_no_letter_of_unknown_wording_is_dropped(text):
    assert "".join(filter(str.isalpha, "".join(parse(text).unread))) == "".join(filter(str.isalpha, text))


def test_a_file_can_hold_several_explanations_and_unread_wording_is_counted(tmp_path):
    (path := tmp_path / "pasted.txt").write_text(f"{TEXT} Tschüss.\n\n{TEXT} Tschüss.\n", "utf-8")
    report = ads.explanations(path)
    assert report.tables["explanations"]["ad"].unique().sort().to_list() == ["pasted #1", "pasted #2"]
    assert report.tables["unread"].select("wording", "times").rows() == [("Tschüss.", 2)]
    assert "2 pieces of wording were not understood" in report.warnings[0]


def test_a_folders_notes_are_listed_as_unread_and_not_counted_as_an_explanation(tmp_path):
    (tmp_path / "one.html").write_text(f"<div>{TEXT}</div>")
    (tmp_path / "notes.txt").write_text("Collected in May.")
    tables = ads.explanations(tmp_path).tables
    assert (set(tables["explanations"]["ad"]), tables["unread"].height) == ({"one"}, 1)


def test_the_real_collection_is_read_whole(shared_data):
    report = ads.explanations(shared_data / "ads/fb_explanations/explanations.jsonl")
    assert (report.tables["explanations"]["explanation"].n_unique(), report.tables["unread"].height) == (
        36,
        0,
    )
