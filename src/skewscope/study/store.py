"""A study's SQLite file: opening it, migrating it forward, and moving data frames in and out of it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import apsw
import msgspec
import polars as pl

from skewscope.errors import InputError
from skewscope.feed_data.schema import Schema

APPLICATION_ID = int.from_bytes(b"skew")
MIGRATIONS = Path(__file__).parent / "migrations"
PATIENCE_MS = 120_000

Connection = apsw.Connection

# Faults of the file or the disk, as opposed to faults in our SQL.
_FILE_FAULTS = {
    apsw.BusyError: "another program has been writing to it for two minutes. Try again when that has ended",
    apsw.CantOpenError: "it cannot be opened. Check the permissions of the file and its folder",
    apsw.CorruptError: "the file is damaged. Restore it from a copy",
    apsw.FullError: "the disk is full. Nothing was half written: free some space and try again",
    apsw.IOError: "the disk reported an error. Nothing was half written: check the disk and try again",
    apsw.ReadOnlyError: "it is read-only. Work on a copy, or change its permissions",
}

ROWS_A_STATEMENT = 200  # a statement for each row would spend most of its time in Python
ROWS_A_BATCH = 50_000


def format_version() -> int:
    """The newest format that this release knows: one folder of SQL files for each."""
    return sum(1 for folder in MIGRATIONS.iterdir() if folder.name.isdigit())


def is_store(path: Path) -> bool:
    """Whether `path` is the SQLite file of a study, of any format version."""
    return _stamped_version(path) is not None


def create_store(path: Path) -> None:
    """Make an empty study that only its owner can read."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
    except OSError as error:
        raise InputError(f"{path} cannot be created: {error.strerror}. Choose another place.") from None
    with _explained(path), closing(_open(path)) as db:
        _migrate(db, path)


def connect(path: Path) -> Connection:
    """Open a study's SQLite file, bringing an older format up to date. The caller closes it."""
    version = _stamped_version(path)
    if version is None:
        fault = "is not a study" if path.exists() else "does not exist"
        raise InputError(f"{path} {fault}. A new study starts with `skewscope study init`.")
    _refuse_newer(version, path)
    with _explained(path):
        db = _open(path)
        if db.readonly("main") and version < format_version():
            db = _migrated_copy(db, path)
        try:
            _migrate(db, path)
        except BaseException:
            db.close()
            raise
    return db


@contextmanager
def open_store(path: Path) -> Iterator[Connection]:
    """As `connect`, for a `with` block, in which faults of the file become clear errors."""
    with _explained(path), closing(connect(path)) as db:
        yield db


@contextmanager
def transaction(db: Connection) -> Iterator[None]:
    """Write all or nothing. The lock is taken at once, so that a second writer waits and does not fail."""
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


@contextmanager
def reading(db: Connection) -> Iterator[None]:
    """See the study as of one moment, even while a collector writes."""
    with db:
        yield


def read_fact(db: Connection, name: str) -> str | None:
    return db.execute("SELECT value FROM facts WHERE name = ?", (name,)).get


def write_fact(db: Connection, name: str, value: str) -> None:
    if read_fact(db, name) != value:
        db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))


def _stamped_version(path: Path) -> int | None:
    # Asked of SQLite and not read from the header: closing a file drops every lock that this
    # process holds on it, those of its other connections included.
    if not path.is_file():
        return None
    try:
        with closing(_open_untouched(path)) as db:
            return db.pragma("user_version") if db.pragma("application_id") == APPLICATION_ID else None
    except (apsw.NotADBError, apsw.CantOpenError):
        return None


def _open_untouched(path: Path) -> Connection:
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    db = apsw.Connection(f"{path.resolve().as_uri()}?immutable=1", flags=flags)
    # In the middle of another process's checkpoint the header counts pages that are not there yet,
    # which SQLite calls corruption unless this is on.
    db.config(apsw.SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1)
    return db


def _open(path: Path) -> Connection:
    if not os.access(path.resolve().parent, os.W_OK) and not Path(f"{path}-wal").exists():
        return _open_untouched(path)  # an archived study: there is nowhere to put a write-ahead log
    db = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE)
    db.set_busy_timeout(PATIENCE_MS)
    db.config(apsw.SQLITE_DBCONFIG_ENABLE_FKEY, 1)
    db.config(apsw.SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0)
    return db


def _migrate(db: Connection, path: Path) -> None:
    newest = format_version()
    if db.pragma("user_version") != newest:
        db.pragma("foreign_keys", False)  # or rebuilding a table would cascade into its children
        with transaction(db):
            version = db.pragma("user_version")  # another process may have been quicker
            _refuse_newer(version, path)
            for step in range(version + 1, newest + 1):
                for script in sorted((MIGRATIONS / f"{step:04}").glob("*.sql")):
                    db.execute(script.read_text(encoding="utf-8")).fetchall()
            db.pragma("application_id", APPLICATION_ID)
            db.pragma("user_version", newest)
        db.pragma("foreign_keys", True)
    if db.filename and not db.readonly("main"):
        db.pragma("journal_mode", "wal")


def _migrated_copy(archived: Connection, path: Path) -> Connection:
    """An older study that cannot be written to is read through a temporary copy."""
    db = apsw.Connection("")
    with closing(archived), db.backup("main", archived, "main") as backup:
        backup.step()
    _migrate(db, path)
    db.pragma("query_only", True)
    return db


def _refuse_newer(version: int, path: Path) -> None:
    if version > format_version():
        raise InputError(
            f"{path} was written by a newer skewscope (format {version}; this release reads up to "
            f"{format_version()}). It was left untouched. Upgrade skewscope to open it."
        )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except tuple(_FILE_FAULTS) as error:
        raise InputError(f"{path}: {_FILE_FAULTS[type(error)]}.") from None


def select(db: Connection, sql: str, schema: Schema, bindings: Sequence[Any] = ()) -> pl.DataFrame:
    """Run a query whose columns are those of `schema`, in order. Each crosses over as one JSON array."""
    names = [f"c{index}" for index in range(len(schema))]
    arrays = ", ".join(f"json_group_array({name})" for name in names)
    query = f"WITH found ({', '.join(names)}) AS ({sql}) SELECT {arrays} FROM found"
    columns: Any = db.execute(query, bindings).fetchall()[0]
    return pl.DataFrame(
        _decode(array, kind).alias(name) for array, (name, kind) in zip(columns, schema.items(), strict=True)
    )


def select_all(
    db: Connection, table: str, schema: Schema, *, key: str = "id", step: int = 100_000
) -> pl.DataFrame:
    """Read a table of any size, `step` values of its integer `key` at a time."""
    last = db.execute(f"SELECT ifnull(max({key}), 0) FROM {table}").get
    sql = f"SELECT {', '.join(schema)} FROM {table} WHERE {key} >= ? AND {key} < ?"
    return pl.concat(select(db, sql, schema, (start, start + step)) for start in range(0, last + 1, step))


def insert(db: Connection, table: str, rows: pl.DataFrame, conflict: str = "") -> int:
    """Insert rows, with an optional ON CONFLICT clause, and count those that changed the table."""
    filled = [column for column in rows if column.null_count() < rows.height]
    if not filled:
        return 0
    stored = pl.DataFrame(column.to_physical() for column in filled)
    head, marks = (
        f"INSERT INTO {table} ({', '.join(stored.columns)}) VALUES",
        f"({', '.join('?' * stored.width)})",
    )
    size = ROWS_A_STATEMENT * stored.width
    before = db.total_changes()
    for batch in stored.iter_slices(ROWS_A_BATCH):
        values = list(chain.from_iterable(zip(*(column.to_list() for column in batch), strict=True)))
        for start in range(0, len(values), size):
            part = values[start : start + size]
            db.execute(f"{head} {', '.join([marks] * (len(part) // stored.width))} {conflict}", part)
    return db.total_changes() - before


def as_json(values: Iterable[Any]) -> str:
    """Any number of values as one binding, for `IN (SELECT value FROM json_each(?))`."""
    return msgspec.json.encode(list(values)).decode()


def _decode(array: str, kind: pl.DataType) -> pl.Series:
    carrier = kind if kind in (pl.String, pl.Float64) else pl.Int64()
    values: pl.Series = pl.Series([array]).str.json_decode(pl.List(carrier))[0]
    return values.cast(kind)
