"""People's own exports from a platform, as the zip that it hands over or a file of it.

Such an export also holds messages and IP addresses. Only the history of views is read, and no message
about a file quotes its content. A platform is a module in `PLATFORMS` with `recognises` and `read`.
"""

import re
import zipfile
import zlib
from collections import Counter
from functools import lru_cache
from pathlib import Path, PurePath
from types import ModuleType

import polars as pl

from skewscope.errors import InputError
from skewscope.feed_data.captures.capture import Capture, Keep
from skewscope.feed_data.donations import meta, tiktok, youtube
from skewscope.feed_data.donations.history import History
from skewscope.feed_data.snapshots import FILE, OVERLAP, across_files
from skewscope.options import DateOrder
from skewscope.tables.cells import clean
from skewscope.tables.files import MB, Problem, check_unpacked, open_bytes, read_bytes, stem_of, suffix_of
from skewscope.text import count

PLATFORMS = (youtube, tiktok, meta)
FORMAT = "a data donation"
FEEDS = (
    "YouTube",
    "TikTok",
    "Instagram",
    "Facebook",
)  # a capture's feed has a longer name: "TikTok: For You"
WATCHED = (
    "A data donation lists what a person viewed, not what was recommended to them: it includes what they "
    "searched for or followed a link to, and can lack what they scrolled past."
)
# What the platforms call their zips. Each has a date in it, and yet each is another person's.
DOWNLOAD = re.compile(r"(?i)takeout-\d|instagram-.+-\d|facebook-.+-\d|tiktok_data_\d")
LARGEST_HISTORY = 1024 * MB  # some 3 million views
_HEADS = {".json": 16_000, ".txt": 200, ".html": 200_000}  # YouTube's pages begin with 142 kB of styles
_FOLDER = re.compile(
    r"(?i)takeout|youtube|history|tiktok|(your |my |je )?activit(y|eit)|(ads|logged)_information|ads_and_topics"
    r"|interactions"
)
_YOUTUBE = re.compile(r"(?i)youtube \w+ youtube\smusic")  # below it, every name is translated
_NO_HISTORY = (
    "it holds no history of views from YouTube, TikTok, Instagram or Facebook. Ask for the export again, "
    "as JSON and with that history"
)


def recognises(path: Path) -> bool:
    return bool(_histories(path))


def read(path: Path, keep: Keep, date_order: DateOrder | None, timezone: str | None) -> tuple[Capture, int]:
    """One row for each view, and the number of entries that are none.

    A history that cannot be read is a problem, so that the other donations still count.
    """
    parts, problems, others = [], [], 0
    for platform, member in _histories(path):
        try:
            history = History(PurePath(member or path), _content(path, member), keep, date_order, timezone)
            rows = platform.read(history)
        except InputError as error:
            problems.append(Problem(str(path), str(error).rstrip(".")))
            continue
        if untimed := rows.filter("view")["seen_at"].null_count():
            problems.append(Problem(str(path), f"no time can be read for {count(untimed, 'view')}"))
        others += rows.height - int(rows["view"].sum())
        parts.append(rows.filter(pl.col("view") & pl.col("seen_at").is_not_null()).drop("view"))
    rows = _joined(parts)
    repeated = rows.height < sum(part.height for part in parts)
    if rows.is_empty():
        return Capture(
            FORMAT, "impressions", pl.DataFrame(), problems or [Problem(str(path), _NO_HISTORY)]
        ), others
    rows = rows.select(name for name in rows.columns if keep is None or name in keep)
    rows = rows.with_columns(clean(rows[name]) for name in ("source", "text") if name in rows)
    return Capture(FORMAT, "impressions", rows, problems, [WATCHED, *([OVERLAP] if repeated else [])]), others


def participants(paths: dict[Path, list[str]]) -> dict[Path, list[str]]:
    """The parts of each path, less those that the platform chose, which tell no participant from another."""
    kept = {file: _without_standard_names(parts) for file, parts in paths.items() if recognises(file)}
    downloads = {tuple(parts) for parts in kept.values() if DOWNLOAD.match(parts[-1])}
    # anna/takeout-….zip is anna's, unless her folder holds other people's downloads too.
    in_folder = Counter((parts[:-1], parts[-1][:6].lower()) for parts in downloads)
    if len({folder for folder, _ in in_folder}) > 1 and max(in_folder.values()) == 1:
        kept = {file: parts[:-1] if tuple(parts) in downloads else parts for file, parts in kept.items()}
    return paths | kept


def _without_standard_names(parts: list[str]) -> list[str]:
    if len(parts) > 3 and _YOUTUBE.fullmatch(parts[-3]):
        parts = parts[:-3]
    elif parts[-1] == "ads" or any(platform.NAME.fullmatch(parts[-1]) for platform in PLATFORMS):
        parts = parts[:-1] or parts
    while len(parts) > 1 and _FOLDER.fullmatch(parts[-1]):
        parts = parts[:-1]
    return parts


def _histories(path: Path) -> list[tuple[ModuleType, str | None]]:
    """The platform of each history in a file, and its name in the zip."""
    status = path.stat()
    return _look_inside(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=20_000)
def _look_inside(path: Path, *_version: int) -> list[tuple[ModuleType, str | None]]:
    if path.suffix.lower() != ".zip":
        if suffix_of(path) not in _HEADS:
            return []
        with open_bytes(path) as stream:
            head = stream.read(_HEADS[suffix_of(path)]).decode("utf-8-sig", "replace")
        name = path.with_name(stem_of(path) + suffix_of(path))
        return [(platform, None) for platform in PLATFORMS if platform.recognises(name, head)]
    found: list[tuple[ModuleType, str | None]] = []
    try:
        with zipfile.ZipFile(path) as archive:
            members = [PurePath(name) for name in archive.namelist() if "__MACOSX" not in name]
            members = [member for member in members if member.suffix.lower() in _HEADS]
            for member in members:
                for platform in (
                    platform for platform in PLATFORMS if len(members) == 1 or platform.may_hold(member)
                ):
                    with archive.open(member.as_posix()) as stream:
                        head = stream.read(_HEADS[member.suffix.lower()]).decode("utf-8-sig", "replace")
                    found += [(platform, member.as_posix())] * platform.recognises(member, head)
    except (
        zipfile.BadZipFile,
        zlib.error,
        RuntimeError,
        KeyError,
    ):  # `read` reports it as holding no history
        return []
    return found


def _content(path: Path, member: str | None) -> bytes:
    if member is None:
        return read_bytes(path, LARGEST_HISTORY)
    try:
        with zipfile.ZipFile(path) as archive:
            entry = archive.getinfo(member)
            check_unpacked("its history", entry.compress_size, entry.file_size)
            if entry.file_size > LARGEST_HISTORY:
                raise InputError(f"its history is larger than the limit of {LARGEST_HISTORY // MB:,} MB")
            return archive.read(entry)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError("it is damaged or cut short. Copy or download it again") from error


def _joined(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """A zip may list a view twice, as in YouTube's history and in My Activity."""
    if len(parts) < 2:
        return parts[0] if parts else pl.DataFrame()
    numbered = (part.with_columns(pl.lit(at).alias(FILE), viewer=pl.lit("")) for at, part in enumerate(parts))
    return across_files(pl.concat(numbered, how="diagonal")).drop("viewer")
