"""Files that were dropped on the app: what each is, what its columns are, and the command that reads them so."""

import os
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import IO, Any

import polars as pl

from skewscope.errors import InputError
from skewscope.feed_data import captures
from skewscope.feed_data.read import impression_files, recognise
from skewscope.feed_data.snapshots import position_columns
from skewscope.progress import progress
from skewscope.tables.columns import CARRIED, NOT_USED, ROLES, every_name, match_columns
from skewscope.tables.files import DATA_SUFFIXES, check_unpacked, files_below, suffix_of
from skewscope.tables.read import read_tables

UNUSED = "not used"
PREVIEW_ROWS = 3
MOST_FILES = 10_000  # a year of daily files from each of 25 accounts
LONGEST_NAME = 60  # characters: at four bytes each, they still fit a file system's 255

_EXPECTED = [word for names in ROLES.values() for word in every_name(names)]


@dataclass(slots=True)
class Kind:
    """Files with the same columns, or of the same format. They share one role and one set of menus."""

    files: list[Path]
    role: str
    preview: pl.DataFrame = field(default_factory=pl.DataFrame)
    format: str = ""  # of a capture, whose columns are fixed
    problem: str = ""
    chosen: dict[str, str] | None = None  # the name that the user gave each column

    @property
    def names(self) -> list[str]:
        """What a column can be."""
        return [*ROLES[self.role], *CARRIED * (self.role == "impressions")] if self.role in ROLES else []

    def understood(self, renamed: Mapping[str, list[str]]) -> dict[str, str]:
        """The name under which each column is read."""
        aliases = dict.fromkeys(self.names, ()) | dict(ROLES.get(self.role, {}))
        found = match_columns(self.preview.columns, aliases, renamed)
        parts = renamed.get("snapshot", []) if "snapshot" in found else []
        return {column: name for name, column in found.items()} | dict.fromkeys(
            set(parts) & set(self.preview.columns), "snapshot"
        )


class Workspace:
    """Its folder is deleted with it."""

    def __init__(self, study: Path | None = None) -> None:
        self._folder = TemporaryDirectory(prefix="skewscope-")
        self.root, self.study, self.lock = Path(self._folder.name), study, Lock()
        self.kinds: dict[object, Kind] = {}
        self._readable: set[Path] = set()
        self.typed: dict[str, list[str]] = {}  # the other fields of the page's form

    def close(self) -> None:
        self._folder.cleanup()

    def store(self, name: str, content: IO[bytes]) -> None:
        """The name and its folders are kept as far as is safe, since they may tell the viewer and the group."""
        parts = [
            re.sub(r"[^\w .,@+()-]", "_", part)[-LONGEST_NAME:].strip() for part in re.split(r"[/\\]", name)
        ]
        parts = [part for part in parts if part.strip(".")][-8:]
        if not parts:
            return
        path = self.root.joinpath(*parts)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as copy:
                shutil.copyfileobj(content, copy)
        except (FileExistsError, NotADirectoryError):
            raise InputError(f"Two of the files are called {'/'.join(parts)}. Rename one of them.") from None

    def look(self) -> None:
        """Sort the files that are new into kinds, and guess the role of each kind."""
        known = {file for kind in self.kinds.values() for file in kind.files}
        for archive in files_below(self.root):
            if archive not in known and archive.suffix.lower() == ".zip":
                self._unpack(archive)
        new = [file for file in files_below(self.root) if file not in known]
        # An unpacked donation also holds messages, which the readers never open.
        self._readable = {file for item in self.root.iterdir() for file in _data_files(item)}
        with progress("Looking at the files", len(new)) as advance:
            for file in new:
                key, kind = self._kind_of(file)
                self.kinds.setdefault(key, kind).files.append(file)
                advance(1)
        tables = [kind for kind in self.kinds.values() if kind.role == UNUSED and kind.preview.width]
        if tables and not any(kind.role == "impressions" for kind in self.kinds.values()):
            max(tables, key=lambda kind: sum(file.stat().st_size for file in kind.files)).role = "impressions"

    def renamed(self) -> dict[str, list[str]]:
        """The fewest `--column` options that give what the menus say. Each holds for every table."""
        renamed: dict[str, list[str]] = {}
        # An option for one table may upset the guess in another, which the second round mends.
        for kind in [kind for kind in self.kinds.values() if kind.chosen is not None] * 2:
            assert kind.chosen is not None
            for name in kind.names:
                wanted, read = (
                    [column for column in kind.preview.columns if names.get(column) == name]
                    for names in (kind.chosen, kind.understood(renamed))
                )
                if wanted != read and wanted:
                    renamed[name] = list(dict.fromkeys([*renamed.get(name, ()), *wanted]))
            for name in set(kind.understood(renamed).values()) - set(kind.chosen.values()):
                renamed[name] = list(dict.fromkeys([*renamed.get(name, ()), NOT_USED]))
        return renamed

    def inputs(self, root: Path) -> dict[str, Any]:
        """The arguments of a feed command that say what to read and how, with paths below `root`."""
        given: dict[str, Any] = {"impressions": [self.study]} if self.study else {}
        for role in ROLES:
            files = {file for kind in self.kinds.values() if kind.role == role for file in kind.files}
            if paths := [root / path.relative_to(self.root) for path in self._gathered(self.root, files)]:
                given[role] = paths
        if "impressions" not in given:
            raise InputError("No file has the role of impressions: what the viewers saw. Give one that role.")
        if len(given.get("viewers", ())) > 1:
            raise InputError("Only one table can list the viewers. Give the others another role.")
        given |= {"viewers": given["viewers"][0]} if "viewers" in given else {}
        return given | {
            "column": [f"{name}={one}" for name, columns in self.renamed().items() for one in columns]
        }

    def without_root(self, text: str) -> str:
        return text.replace(f"{self.root}{os.sep}", "")

    def _gathered(self, folder: Path, files: set[Path]) -> Iterator[Path]:
        """`files`, with a folder in place of its contents wherever it holds no other data."""
        for path in sorted(folder.iterdir()):
            if path in files:
                yield path
            elif path.is_dir():
                data = self._readable.intersection(files_below(path))
                yield from [path] if data and data <= files else self._gathered(path, files)

    def _unpack(self, path: Path) -> None:
        """A zip of several tables becomes a folder. The readers take any other as it is."""
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            members = [
                one for one in archive.infolist() if not one.is_dir() and "__MACOSX" not in one.filename
            ]
            if len(members) < 2 or recognise(path):
                return
            if len(members) > MOST_FILES or any(member.flag_bits & 1 for member in members):
                raise InputError(f"{path} has a password, or over {MOST_FILES:,} files. Unpack it yourself.")
            check_unpacked(path, path.stat().st_size, sum(member.file_size for member in members))
            folder = path.relative_to(self.root).with_suffix("")
            for member in members:
                with archive.open(member) as content:
                    self.store(f"{folder}/{member.filename}", content)
            path.unlink()

    def _kind_of(self, file: Path) -> tuple[object, Kind]:
        def wanted(columns: list[str]) -> list[str]:
            return columns[:1] if tuple(columns) in self.kinds else columns

        try:
            if file not in self._readable:
                return UNUSED, Kind([], UNUSED, problem="No table, capture or viewing history.")
            if capture := _capture_of(file):
                return capture, Kind([], capture[1], format=capture[0])
            table = next(read_tables(file, expect=_EXPECTED, keep=wanted, coded=True, tolerant=True))
        except (InputError, StopIteration) as error:
            return file, Kind([], UNUSED, problem=self.without_root(str(error)) or "It holds no table.")
        columns = table.sheet.columns
        return tuple(columns), Kind([], _likely_role(columns), table.frame.head(PREVIEW_ROWS))


def _data_files(item: Path) -> list[Path]:
    with suppress(InputError):  # a folder with none
        if item.is_dir() or suffix_of(item) in DATA_SUFFIXES or recognise(item):
            return impression_files(item)
    return []


def _capture_of(file: Path) -> tuple[str, str] | None:
    """The format and the role of a file that another tool saved."""
    if captures.read_source_list(file) is not None:
        return "Tracking Exposed's list of pages", "sources"
    if name := recognise(file):
        return name, "impressions"
    capture = captures.read_capture(file, keep=()) if suffix_of(file) in DATA_SUFFIXES else None
    return (capture.format, capture.kind) if capture else None


def _likely_role(columns: list[str]) -> str:
    has = {role: match_columns(columns, names, {}).keys() for role, names in ROLES.items()}
    shown = has["impressions"]
    if position_columns(columns) or "position" in shown or {"viewer", "seen_at"} <= shown:
        return "impressions"
    if "target" in has["lookup"] or (has["lookup"] >= {"url", "source"} and len(columns) == 2):
        return "lookup"
    if {"viewer", "post"} <= shown:
        return "impressions"
    if {"post", "published_at"} & has["posts"] and "label" not in has["sources"]:
        return "posts"
    return (
        "viewers"
        if "viewer" in shown and "source" not in shown
        else "sources"
        if "source" in has["sources"]
        else UNUSED
    )
