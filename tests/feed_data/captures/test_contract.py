"""What every capture format must do. A new format adds one line to `samples.FORMATS`."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skewscope.errors import InputError
from skewscope.feed_data.captures import DOCUMENTS, EXPORTS, read_capture
from skewscope.feed_data.schema import IMPRESSIONS, POSTS
from tests.feed_data.captures.samples import AUTHORS, FORMATS, saved
from tests.platforms.damage import other_bytes, other_values
from tests.platforms.samples import PUBLISHED, SECRET, post_id

each_format = pytest.mark.parametrize("name", FORMATS)


def test_every_format_has_a_sample_here(tmp_path):
    assert {export.name for export in EXPORTS} <= {sample.name for sample in FORMATS.values()}
    for document in DOCUMENTS:
        assert any(document.recognises(sample.write(), tmp_path / name) for name, sample in FORMATS.items())


@each_format
def test_a_file_says_what_it_is_and_gives_tidy_rows(tmp_path, name):
    sample = FORMATS[name]
    capture = read_capture(saved(tmp_path, name, sample.write()))
    assert capture.format.startswith(sample.name)
    assert (capture.kind, capture.problems) == (sample.kind, [])
    rows = capture.rows.drop("handle", strict=False)
    schema = IMPRESSIONS if sample.kind == "impressions" else POSTS
    assert dict(rows.schema) == {column: schema[column] for column in rows.columns}
    assert rows.select("post", "source").rows() == [(post_id(n), a) for n, a in enumerate(AUTHORS, start=1)]
    if sample.kind == "impressions":
        assert rows["snapshot"].n_unique() == 1
        assert "position" not in rows if name.startswith("reply") else rows["position"].to_list() == [1, 2, 3]
    if "published_at" in rows.columns or sample.kind == "posts":
        assert set(rows["published_at"]) == {PUBLISHED}
    if "sponsored" in rows.columns:
        assert rows["sponsored"].arg_true().to_list() == [1]


@each_format
def test_gzip_a_byte_order_mark_and_fewer_columns_change_nothing(tmp_path, name):
    text = FORMATS[name].write()
    plain = read_capture(saved(tmp_path, name, text)).rows
    packed = saved(tmp_path, f"{name}.gz", gzip.compress(text.encode("utf-8-sig")))
    assert read_capture(packed).rows.equals(plain)
    few = read_capture(packed, keep=["published_at"]).rows
    assert "text" not in few.columns
    assert few.equals(plain.select(few.columns))


@each_format
def test_an_unknown_layout_is_counted_with_its_place_and_leaves_its_position_empty(tmp_path, name):
    capture = read_capture(saved(tmp_path, name, FORMATS[name].write(odd=True)))
    assert capture.rows["source"].to_list() == ["ann", "bob"]
    (problem,) = capture.problems
    assert name in problem.place
    assert problem.place.endswith(" 3" if name.endswith(".csv") else " 2")
    if capture.kind == "impressions" and not name.startswith("reply"):
        assert capture.rows["position"].to_list() == [1, 3]


@each_format
@pytest.mark.parametrize("odd", [False, True])
def test_no_cookie_token_or_signed_link_gets_out(tmp_path, name, odd):
    capture = read_capture(saved(tmp_path, name, FORMATS[name].write(odd=odd)))
    assert SECRET not in f"{capture.rows.write_json()} {capture.problems} {capture.notes} {capture.format}"


@each_format
@settings(max_examples=15)
@given(data=st.data())
def test_a_damaged_file_ends_in_posts_or_a_clear_error(tmp_path, name, data):
    text = FORMATS[name].write()
    damage = other_bytes(text.encode())
    if not name.endswith(".csv"):
        documents = [json.loads(line) for line in text.removeprefix("for (;;);").splitlines()]
        damage |= other_values(documents).map(lambda damaged: "\n".join(map(json.dumps, damaged)))
    try:
        capture = read_capture(saved(tmp_path, name, data.draw(damage)))
    except InputError as error:
        capture, message = None, str(error)
        assert name in message
        assert SECRET not in message
    if capture:
        assert capture.rows.height > 0
        assert capture.rows["post"].null_count() == capture.rows["source"].null_count() == 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("feed.csv", "viewer,position,post,source\nann,1,7,paper\n"),
        ("feed.json", '[{"viewer": "ann", "id": "1_2", "created_time": 1}]'),
        ("words.csv", "viewer,text\nann,impressionOrder timeline permaLink\n"),
        ("empty.ndjson", ""),
    ],
)
def test_a_plain_table_is_no_capture(tmp_path, name, content):
    assert read_capture(saved(tmp_path, name, content)) is None
