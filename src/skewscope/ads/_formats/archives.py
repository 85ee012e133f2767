"""Find the ad files in a personal archive, zipped or not, and read nothing else of it."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from skewscope.ads._formats import meta_archive, x_archive
from skewscope.ads._formats.evidence import Evidence
from skewscope.errors import InputError
from skewscope.tables.files import MB, check_unpacked, decode, expand, read_bytes

LARGEST_AD_FILE = 1024 * MB


@dataclass(frozen=True, slots=True)
class Member:
    place: str
    name: str
    content: bytes
    saved: datetime

    def digest(self) -> dict[str, Any]:
        return {"file": self.place, "bytes": len(self.content), "sha256": sha256(self.content).hexdigest()}


def is_ad_file(name: str) -> bool:
    return any(pattern.fullmatch(name.lower()) for pattern in (x_archive.FILES, meta_archive.FILES))


def is_archive(path: Path) -> bool:
    if path.is_dir():
        return any(is_ad_file(name) or meta_archive.HTML_FILES.fullmatch(name) for _, name in _names(path))
    return path.suffix.lower() == ".zip" or is_ad_file(path.name)


def ad_files(path: Path) -> list[Member]:
    """Impressions come first, so that an engagement can be matched with its impression."""
    if path.is_dir():
        names = list(_names(path))
        members = [_loose(Path(folder, name)) for folder, name in names if is_ad_file(name)]
    elif expand(path)[0].suffix.lower() == ".zip":
        members, names = _zipped(path)
    else:
        members, names = [_loose(path)] if is_ad_file(path.name) else [], [("", path.name)]
    if not members and any(meta_archive.HTML_FILES.fullmatch(name) for _, name in names):
        raise InputError(f"{path} is an archive in HTML. Ask Meta for it again, with the format set to JSON.")
    return sorted(members, key=lambda member: ("impressions" not in member.name, member.place))


def read_archive(members: list[Member], viewer: str, found: Evidence) -> None:
    seen: set[Any] = set()
    for member in members:
        text = decode(member.content).lstrip("\ufeff")
        try:
            if x_archive.FILES.fullmatch(member.name):
                x_archive.read_file(member.name, member.place, text, viewer, found, seen)
            else:
                meta_archive.read_file(member.name, member.place, text, viewer, found)
        except InputError:
            raise
        except (
            msgspec.DecodeError,
            KeyError,
            TypeError,
            AttributeError,
            ValueError,
            RecursionError,
        ) as error:
            raise InputError(
                f"{member.place} is not laid out as the platform writes it ({type(error).__name__}: "
                f"{error}). Use the file as it was downloaded."
            ) from error


def no_ad_files(name: object) -> InputError:
    return InputError(
        f"{name} holds no ad files: neither X's ad-impressions.js or personalization.js, nor Meta's "
        "ads_information. Ask for the archive again with its ads included, or give all of its parts."
    )


def _names(folder: Path) -> Iterator[tuple[str, str]]:
    return ((place, name) for place, _, names in os.walk(folder) for name in names)


def _loose(path: Path) -> Member:
    saved = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return Member(str(path), path.name.lower(), read_bytes(path, LARGEST_AD_FILE), saved)


def _zipped(path: Path) -> tuple[list[Member], list[tuple[str, str]]]:
    members, names = list[Member](), []
    try:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                name = entry.filename.replace("\\", "/").rpartition("/")[2]
                names.append(("", name))
                if not is_ad_file(name):
                    continue
                place = f"{path}/{PurePosixPath(entry.filename)}"
                check_unpacked(place, entry.compress_size, entry.file_size)
                if entry.file_size + sum(len(member.content) for member in members) > LARGEST_AD_FILE:
                    raise InputError(
                        f"The ad files of {path} are past the limit of {LARGEST_AD_FILE // MB:,} MB."
                    )
                members.append(
                    Member(place, name.lower(), archive.read(entry), datetime(*entry.date_time, tzinfo=UTC))
                )
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as a zip archive ({error}). Download it again, or unpack it."
        ) from error
    return members, names
