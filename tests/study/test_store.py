import gzip
import shutil
from contextlib import closing
from pathlib import Path

import apsw
import pytest

import skewscope
from skewscope.study import store
from skewscope.study.loading import is_study, load
from tests.study.samples import START

VERSION_1 = Path(__file__).with_name("version_1.sql")


@pytest.fixture
def old(tmp_path):
    """A study as the first release wrote it. The SQL file must never change."""
    db = apsw.Connection(str(path := tmp_path / "old.study"))
    db.execute(VERSION_1.read_text()).fetchall()
    db.close()
    return path


@pytest.fixture
def next_migration(tmp_path, monkeypatch):
    def add(sql):
        folder = shutil.copytree(store.MIGRATIONS, tmp_path / "migrations")
        (step := folder / f"{store.format_version() + 1:04}").mkdir()
        (step / "change.sql").write_text(sql)
        monkeypatch.setattr(store, "MIGRATIONS", folder)

    return add


def schema(path):
    with store.open_store(path) as db:
        return sorted(db.execute("SELECT name, sql FROM sqlite_schema"), key=str)


def test_a_study_of_the_first_release_opens_with_its_data(old):
    tables = load(old)
    first = tables.impressions.select("viewer", "seen_at", "position", "post", "source").row(0)
    assert first == ("anna", START, 1, "p0-1", "=1+1")
    assert (tables.impressions.height, tables.posts.height, tables.coverage.height) == (4, 2, 1)
    assert tables.sources.rows() == [("The Post", "left", ["thepost"])]
    assert tables.timezone == "Europe/Rome"
    assert tables.details[0].to_list() == ["it", None, None, None]


@pytest.fixture
def released(tmp_path):
    """Written by release 0.1.0: a live round, added tables, a rating, and a participant who withdrew."""
    (path := tmp_path / "released.study").write_bytes(
        gzip.decompress(VERSION_1.with_name("format_1.study.gz").read_bytes())
    )
    return path


def test_every_cell_that_the_first_release_wrote_survives_the_migrations(released):
    with closing(apsw.Connection(str(released))) as db:
        assert db.pragma("user_version") == 1
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        columns = {
            name: ", ".join(row[1] for row in db.pragma("table_info", name))
            for name in names
            if name != "forgotten"
        }
        queries = [f"SELECT {columns.get(name, 'digest')} FROM {name}" for name in names]
        before = [db.execute(query).fetchall() for query in queries]
    with store.open_store(released) as db:
        assert db.pragma("user_version") == store.format_version()
        assert [db.execute(query).fetchall() for query in queries] == before
        assert (db.pragma("integrity_check"), db.pragma("foreign_key_check")) == ("ok", None)
    tables = load(released)
    assert (tables.impressions.height, tables.posts.height, tables.coverage.height) == (17, 5, 1)
    assert tables.viewers.rows() == [("bruno", "right"), ("carla", "control")]
    assert "1 snapshot parsed again" in skewscope.study.reparse(released).summary[0]


@pytest.mark.parametrize("real_names", [False, True])
def test_what_the_first_release_kept_in_the_clear_does_not_leave_the_study(released, tmp_path, real_names):
    assert all(trace in released.read_bytes() for trace in (b"hunter2", b"annarossi", b"diagnosis"))
    skewscope.study.export(released, tmp_path / "out", format="csv", real_names=real_names)
    text = "".join(file.read_text() for file in (tmp_path / "out").iterdir())
    assert "Well said, @viewer" in text
    assert not [trace for trace in ("hunter2", "annarossi", "diagnosis") if trace in text]


def test_an_archived_study_of_an_older_format_is_read_as_it_is(released, monkeypatch):
    before = released.read_bytes()
    monkeypatch.setattr(store.os, "access", lambda path, mode: False)
    assert load(released).impressions.height == 17
    with pytest.raises(skewscope.InputError, match="read-only"):
        skewscope.study.forget(released, "bruno")
    assert released.read_bytes() == before


def test_an_old_study_ends_up_with_the_schema_of_a_new_one(old, tmp_path):
    """This fails if a released migration is edited, where a new one should have been added."""
    store.create_store(new := tmp_path / "new.study")
    assert schema(old) == schema(new)


def test_a_migration_can_rebuild_a_table_without_losing_the_rows_that_refer_to_it(old, next_migration):
    next_migration(
        "CREATE TABLE new AS SELECT * FROM viewers; DROP TABLE viewers; ALTER TABLE new RENAME TO viewers;"
    )
    assert load(old).impressions.height == 4
    with store.open_store(old) as db:
        assert db.pragma("user_version") == store.format_version()


def test_a_migration_that_fails_leaves_the_study_as_it_was(old, next_migration):
    before = old.read_bytes()
    next_migration("DELETE FROM impressions; SELECT no_such_function();")
    with pytest.raises(apsw.SQLError):
        load(old)
    assert old.read_bytes() == before


@pytest.mark.parametrize(
    "command", [["status"], ["export", "out"], ["forget", "anna"], ["add", "a.csv"], ["init"]]
)
def test_a_study_from_a_newer_release_is_refused_untouched(old, cli, command):
    with store.open_store(old) as db:
        db.pragma("user_version", 99)
    before = (old.read_bytes(), sorted(old.parent.iterdir()))
    outcome = cli("study", command[0], old, *command[1:])
    assert (outcome.status, "newer skewscope" in outcome.err) == (2, True)
    assert (old.read_bytes(), sorted(old.parent.iterdir())) == before


def test_other_files_are_no_studies_and_are_left_alone(tmp_path, cli):
    (tmp_path / "feed.csv").write_text("viewer,position\n" * 100)
    apsw.Connection(str(tmp_path / "other.db")).execute("CREATE TABLE mine (x)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        assert not is_study(path)
        for command in ("init", "status"):
            assert "is not a study" in cli("study", command, path).err
        assert path.read_bytes() == before
    assert "does not exist" in cli("study", "status", tmp_path / "typo.study").err


def test_a_damaged_study_gets_a_clear_error(old, cli):
    old.write_bytes(old.read_bytes()[:9000])
    outcome = cli("study", "status", old)
    assert (outcome.status, "damaged" in outcome.err) == (2, True)


def test_an_archived_study_is_read_without_writing_beside_it(old, monkeypatch):
    load(old)
    monkeypatch.setattr(store.os, "access", lambda path, mode: False)
    with store.open_store(old):
        assert list(old.parent.iterdir()) == [old]
    assert load(old).impressions.height == 4
    with pytest.raises(skewscope.InputError, match="read-only"):
        skewscope.study.forget(old, "anna")


def test_a_store_of_any_name_is_found_from_its_study_file(tmp_path):
    skewscope.study.init(tmp_path / 'my "first".db')
    assert load(tmp_path / 'my "first".toml').impressions.is_empty()


def test_either_path_names_the_study_and_init_never_overwrites(tmp_path, cli):
    skewscope.study.init(tmp_path / "a.toml", timezone="europe/rome")
    assert is_study(tmp_path / "a.toml")
    assert load(tmp_path / "a.toml").timezone == load(tmp_path / "a.study").timezone == "Europe/Rome"
    assert (tmp_path / "a.study").stat().st_mode & 0o077 == 0
    assert "already exists" in cli("study", "init", tmp_path / "a.study").err
    assert "not this study's" in cli("study", "init", tmp_path / "a.db").err
    assert "no time zone" in cli("study", "init", tmp_path / "b.study", "--timezone", "Rome").err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.study", "a.toml"]
