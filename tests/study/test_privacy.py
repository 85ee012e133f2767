"""A marker is planted in every field that can identify a participant, and must come out nowhere."""

import random
import string
import zipfile

import polars as pl
import pytest

import skewscope
from skewscope.study.impressions import add_viewers
from skewscope.study.loading import load
from skewscope.study.store import open_store
from tests.study.samples import impressions


class Planted:
    def __init__(self, seed):
        self.chance, self.markers = random.Random(seed), []

    def marker(self):
        self.markers.append("".join(self.chance.choices(string.ascii_lowercase, k=9)))
        return self.markers[-1]

    def respelled(self, name):
        return self.chance.choice([name, name.upper(), name.title()])


def fill(study, planted):
    """A study in which the returned viewer is also a followed source, a sharer and a subject of posts."""
    new, respelled = planted.marker, planted.respelled
    name = planted.chance.choice([new(), f"{new()} {new()}", f"{new()}_{new()}"])
    user, account_id, shown_as, alias = new(), f"did:plc:{new()}", f"{new()} {new()}", new()
    account = planted.chance.choice([f"{user}.bsky.social", f"{user}@social.example"])
    rows = impressions([name, "other"], days=4, depth=8).to_dicts()
    by_position = {
        1: {"post": new(), "source": respelled(name), "text": new(), "url": f"https://s.example/{new()}"},
        2: {"post": f"at://{account_id}/{new()}", "source": shown_as, "source_id": account_id, "text": new()},
        3: {
            "shared_by": f"@{respelled(account)}",
            "text": f"Thanks {respelled(name)}, {shown_as} and @{account}!",
        },
        4: {"url": f"https://a.example/1?access_token={new()}&uid={name.replace(' ', '%20')}&fbclid={new()}"},
        5: {
            "post": f"https://a.example/2?token={new()}",
            "text": f"Write to {name.replace(' ', '.')}@mail.example",
        },
        6: {"text": f"See https://s.example/@{account}/{new()}", "url": f"https://s.example/{alias}/{new()}"},
        7: {"post": new(), "source": alias, "text": new()},
    }
    notes = {name: new(), "other": f"friend of {name}"}
    for row in rows:
        row |= dict.fromkeys(["source_id", "shared_by", "text", "url"]) | by_position.get(row["position"], {})
        row |= {"feed": f"list:{name}", "note": notes[row["viewer"]]}
    rows = pl.DataFrame(rows, infer_schema_length=None).with_columns(email=pl.lit(new()))
    posts = rows.select("post", "source", "published_at", "text").unique("post", maintain_order=True)
    posts = posts.with_columns(
        summary=pl.when(pl.col("source") == alias).then(pl.lit(new())).otherwise(pl.lit(f"by {name}"))
    )
    sources = {
        "source": [name, "The Post"],
        "aliases": [alias, None],
        "homepage": [new(), None],
        "viewer": [name, "other"],
    }
    viewers = pl.DataFrame({"viewer": [name, "other"], "label": ["a", "b"], "street": [new(), None]})
    rows.write_csv(file := study.with_name(f"{name}.csv"))
    skewscope.study.add(study, file, posts=posts, sources=pl.DataFrame(sources), viewers=viewers)
    with open_store(study) as db:
        add_viewers(db, pl.DataFrame({"viewer": [name], "account": [account], "account_id": [account_id]}))
    return name


def all_text(folder):
    def text(file):
        if file.suffix == ".parquet":
            return repr(pl.read_parquet(file).rows())
        if file.suffix == ".xlsx":
            with zipfile.ZipFile(file) as book:
                return "".join(book.read(part).decode(errors="replace") for part in book.namelist())
        return file.read_text()

    return "".join(text(file) for file in folder.rglob("*.*")).lower()


@pytest.mark.parametrize("seed", range(3))
def test_no_marker_is_in_an_export_or_a_saved_report_before_or_after_forget(study, tmp_path, seed):
    planted = Planted(seed)
    name = fill(study, planted)

    def leaked(stage, **options):
        skewscope.study.export(study, tmp_path / stage, format=["csv", "parquet"][seed % 2], **options)
        for number, report in enumerate([skewscope.feed.audit(study), skewscope.study.status(study)]):
            for suffix in ("html", "json", "md", "xlsx"):
                report.save(tmp_path / stage / f"report{number}.{suffix}", **options)
        text = all_text(tmp_path / stage)
        return [marker for marker in planted.markers if marker in text]

    assert len(leaked("named", real_names=True)) > 10
    assert leaked("before") == []
    skewscope.study.forget(study, name)
    assert leaked("after") == []
    assert leaked("after, named", real_names=True) == []
    assert load(study).impressions["position"].to_list() == [*range(1, 9)] * 4


def test_short_names_and_parts_of_words_are_left_alone(study, tmp_path):
    rows = impressions(["al", "anna", "7"]).with_columns(text=pl.lit("al dente in Savannah for 7, says @al"))
    skewscope.study.add(study, rows)
    skewscope.study.export(study, tmp_path / "out")
    exported = pl.read_parquet(tmp_path / "out" / "impressions.parquet")
    assert set(exported["text"]) == {"al dente in Savannah for 7, says @viewer"}
    assert set(exported["post"]) == set(rows["post"])


def test_a_name_that_only_begins_like_a_withdrawn_one_is_still_let_in(study):
    skewscope.study.add(study, impressions(["Anna Rossi", "bruno"]))
    skewscope.study.forget(study, "Anna Rossi")
    skewscope.study.add(study, impressions(["Anna"]).with_columns(text=pl.lit("Anna Bianchi met Anna Rossi")))
    assert load(study).impressions.filter(viewer="Anna")["text"][0] == "Anna Bianchi met @viewer"


def test_values_that_are_viewers_names_stay_apart_and_the_export_says_so(study, tmp_path):
    rows = impressions(["left", "right"])
    posts = rows.select("post", "source", "published_at").unique("post", maintain_order=True)
    skewscope.study.add(
        study, rows, posts=posts.with_columns(lean=pl.Series(["left", "right", "centre"] * 4))
    )
    assert "became @viewer in: lean" in skewscope.study.export(study, tmp_path / "out").notes[0]
    lean = pl.read_parquet(tmp_path / "out" / "posts.parquet")["lean"]
    assert lean.unique_counts().to_list() == [4, 4, 4]
    assert not {"left", "right"} & set(lean)
