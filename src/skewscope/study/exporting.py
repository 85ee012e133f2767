"""Writing a study out as a folder of tables that `feed audit` reads."""

import json
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from skewscope.errors import InputError
from skewscope.feed_data.details import DETAILS, unpack_details
from skewscope.feed_data.schema import VIEWERS
from skewscope.platforms.post import FOLLOWERS_ONLY
from skewscope.report import Participant
from skewscope.study.loading import read_impressions, read_tables
from skewscope.study.pseudonyms import MENTION, Tables, hide, participants
from skewscope.study.sources import NOBODY
from skewscope.study.store import Connection
from skewscope.tables.cells import guarded
from skewscope.tables.sheet import key
from skewscope.text import count, listing

TABLES = ("impressions", "posts", "sources", "viewers", "snapshots", "coverage")
MANIFEST = "study.json"
# Columns of a file's own that an export keeps even with pseudonyms, since its numbers rest on them.
MEANINGFUL = ("weight", "day", "pinned", "query")


def write_folder(
    db: Connection, folder: Path, suffix: str, timezone: str | None, *, real_names: bool
) -> tuple[dict[str, int], list[str]]:
    """Write each table that has rows, in place of an earlier export.

    Returns the rows of each file, and notes on what was left out or changed since it could name a viewer.
    """
    earlier, tables = _earlier_export(folder), read_tables(db)
    details = [name for (name,) in db.execute("SELECT DISTINCT key FROM impressions, json_each(details)")]
    details = list({key(name): name for name in reversed(details)}.values())[::-1]
    withheld = (
        []
        if real_names
        else [
            *(name for name in details if key(name) not in MEANINGFUL),
            *tables["viewers"].drop(*VIEWERS).columns,
        ]
    )
    people = [] if real_names else participants(db, tables)
    if not real_names:
        tables, details = _pseudonymised(tables, people), [name for name in details if name not in withheld]
    notes = [f"Left out, as they could name a viewer: {listing(withheld, 12)}."] * bool(withheld)
    if sources := sum(
        any(person.pseudonym in rows["source"] for rows in (tables["entries"], tables["posts"]))
        for person in people
    ):
        notes.append(
            f"{count(sources, 'viewer')} also wrote posts, which lose their ids, words and other columns."
        )
    mentioning = {
        column.name
        for rows in tables.values()
        for column in rows.select(cs.string())
        if column.str.contains(MENTION).any()
    }
    if people and mentioning:
        notes.append(f"Words that name a viewer became {MENTION} in: {listing(sorted(mentioning), 12)}.")
    sizes = {name: rows.height for name, rows in tables.items()}
    sizes["impressions"] = db.execute("SELECT count(*) FROM impressions").get
    if not (written := {name: sizes[name] for name in TABLES if sizes[name]}):
        raise InputError(
            "The study is empty. Fill it with `skewscope study add` or `skewscope collect` first."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".draft-") as draft:
        for name in written:
            parts: Iterator[pl.DataFrame]
            if name == "impressions":
                parts = (_unpacked(rows, details, people) for rows in read_impressions(db, tables))
            else:
                parts = iter([tables[name].drop("id") if name == "snapshots" else tables[name]])
            _write(parts, Path(draft, f"{name}.{suffix}"))
        manifest = {"timezone": timezone, "pseudonymised": not real_names}
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        for file in earlier:
            file.unlink()
        for file in list(Path(draft).iterdir()):
            file.replace(folder / file.name)
    return {f"{name}.{suffix}": rows for name, rows in written.items()}, notes


def _pseudonymised(tables: Tables, people: list[Participant]) -> Tables:
    pseudonyms = {NOBODY: NOBODY} | {person.name: person.pseudonym for person in people}
    public = pl.col("type").ne_missing(FOLLOWERS_ONLY)
    for name in ("entries", "posts"):
        tables[name] = tables[name].with_columns(pl.when(public).then(pl.col("text", "url")).name.keep())
    tables = hide(tables | {"viewers": tables["viewers"].select(*VIEWERS)}, people, "viewer-")
    for name, rows in tables.items():
        if "viewer" in rows.columns:
            tables[name] = rows.with_columns(
                pl.col("viewer").replace_strict(pseudonyms, return_dtype=pl.String)
            )
    # A snapshot's id may hold a name or a browser's session, and the order of rows can follow the names.
    number = pl.int_range(1, pl.len() + 1).over("viewer").cast(pl.String).str.zfill(6)
    snapshots = (
        tables["snapshots"]
        .sort("viewer", "seen_at", "snapshot")
        .with_columns(snapshot=pl.when(pl.col("snapshot").is_not_null()).then(number))
    )
    return tables | {
        "snapshots": snapshots,
        "viewers": tables["viewers"].sort("viewer"),
        "sources": tables["sources"].sort(cs.by_name("source", "viewer", require_all=False)),
    }


def _unpacked(impressions: pl.DataFrame, details: list[str], hidden: list[Participant]) -> pl.DataFrame:
    if not details:
        return impressions.drop(DETAILS)
    found = {key(column.name): column for column in unpack_details(impressions[DETAILS])}
    empty = pl.repeat(None, impressions.height, dtype=pl.String, eager=True)
    columns = pl.DataFrame({name: found.get(key(name), empty) for name in details})
    return impressions.drop(DETAILS).hstack(
        hide({DETAILS: columns}, hidden, "viewer-")[DETAILS] if hidden else columns
    )


def _write(parts: Iterator[pl.DataFrame], file: Path) -> None:
    """Parts pass through one at a time, so a study need not fit in memory."""
    parts = map(_as_text, parts) if file.suffix == ".csv" else parts
    first = next(parts)
    rows = register_io_source(lambda *_: chain([first], parts), schema=first.schema)
    if file.suffix == ".csv":
        rows.sink_csv(file, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
    else:
        rows.sink_parquet(file)


def _earlier_export(folder: Path) -> list[Path]:
    """The tables of an earlier export, which must not be left beside the new ones."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and an export is a folder of tables. Name a folder.")
    names = (f"{name}.{suffix}" for name in TABLES for suffix in ("csv", "parquet"))
    present = [folder / name for name in names if (folder / name).exists()]
    if present and not (folder / MANIFEST).exists():
        raise InputError(
            f"{present[0]} is not from an earlier export and would be lost. Name another folder."
        )
    return present


def _as_text(rows: pl.DataFrame) -> pl.DataFrame:
    if "aliases" in rows.columns:
        rows = rows.with_columns(pl.col("aliases").list.join("|").replace("", None))
    return guarded(rows)
