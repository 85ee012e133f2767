"""Find and open files, within the limits on size."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from skewscope.errors import InputError
from skewscope.options import PathLike

MB = 1 << 20
LARGEST_IN_MEMORY = 4096 * MB
# Real tables pack 5 to 50 times. An archive may unpack to any size up to FREE_UNPACKING.
LARGEST_RATIO, FREE_UNPACKING = 200, 64 * MB
REPORT_MARK = b"skewscope report"
DATA_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".ndjson", ".jsonl", ".har")
# Unicode, and one Windows code page for each script. The Central European and Turkish pages are left out:
# a few accented names cannot tell them from the Western one, which is far more common.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "big5hkscs"),
)


@dataclass(frozen=True, slots=True)
class Problem:
    """A part of a file that could not be read, while the rest could."""

    place: str
    cause: str


def suffix_of(path: Path) -> str:
    """`.csv` for `Feed.CSV.gz`, and for a zip that holds one CSV file."""
    return Path((_zipped_table(path) or path.name).lower().removesuffix(".gz")).suffix


def stem_of(path: Path) -> str:
    """`Feed` for `Feed.CSV.gz`, `Feed.csv.zip` and `Feed.zip`."""
    inner = Path(path.stem)
    doubled = path.suffix.lower() == ".gz" or (
        path.suffix.lower() == ".zip" and inner.suffix.lower() in DATA_SUFFIXES
    )
    return inner.stem if doubled else path.stem


def _is_hidden(path: Path) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)


def _zipped_table(path: Path) -> str | None:
    """The name of the one table or capture in a zip. Such a zip stands for that file."""
    if path.suffix.lower() != ".zip":
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            names = [Path(name) for name in archive.namelist()]
    except (OSError, zipfile.BadZipFile):
        return None
    tables = [name for name in names if name.suffix.lower() in DATA_SUFFIXES and not _is_hidden(name)]
    return tables[0].as_posix() if len(tables) == 1 else None


def files_below(folder: Path) -> list[Path]:
    """The files in a folder and its subfolders, in a fixed order, without hidden files, lock files and our reports."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not _is_report(path) and not _is_hidden(path.relative_to(folder))
    )


def _is_report(path: Path) -> bool:
    """People save a report beside its data, where it must not be taken for more data."""
    if path.suffix == ".xlsx" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return archive.comment == REPORT_MARK
    if path.suffix not in (".json", ".html"):
        return False
    with path.open("rb") as file:
        head = file.read(300)
    return head.startswith(b'{"tables": {') or REPORT_MARK in head


def expand(source: PathLike, suffixes: tuple[str, ...] = DATA_SUFFIXES) -> list[Path]:
    """A file, or the files with one of `suffixes` in a folder."""
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check its name and folder.")
    if not path.is_dir():
        return [path]
    if found := [file for file in files_below(path) if suffix_of(file) in suffixes]:
        return found
    raise InputError(f"The folder {path} holds no file that ends in {', '.join(suffixes)}.")


def is_gzip(path: Path) -> bool:
    with expand(path)[0].open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def is_packed(path: Path) -> bool:
    """Whether `open_bytes` gives other bytes than lie on the disk."""
    return is_gzip(path) or _zipped_table(path) is not None


def check_unpacked(name: object, packed: int, unpacked: int) -> None:
    """Refuse an archive that unpacks to far more than real data does."""
    if unpacked > max(FREE_UNPACKING, LARGEST_RATIO * packed):
        raise InputError(
            f"{name} unpacks to more than {LARGEST_RATIO} times its size, which is past the limit. "
            "If you trust it, unpack it yourself and give the unpacked file."
        )


def check_zip(path: Path, content: bytes) -> None:
    """Refuse a zip archive, such as a workbook, that is damaged or unpacks to too much."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_unpacked(path, path.stat().st_size, sum(member.file_size for member in archive.infolist()))
    except zipfile.BadZipFile as error:
        raise InputError(
            f"{path} is damaged, or is not what its name says ({error}). Save it again."
        ) from error


class _Unpacking(io.RawIOBase):
    """A stream of unpacked bytes that stops when it has grown past the limit."""

    def __init__(self, path: Path, packed: IO[bytes], stream: Any) -> None:
        self._path, self._packed, self._stream = path, packed, stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._stream.readinto(memoryview(buffer)[: 4 * MB])
        except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{self._path} is damaged or cut short ({error}). Copy or download it again."
            ) from error
        check_unpacked(self._path, self._packed.tell(), self._stream.tell())
        return size


@contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """A file's bytes, unpacked if it is gzipped or the one table in a zip."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give one of the files in it.")
    gzipped = is_gzip(path)
    with path.open("rb") as file, ExitStack() as opened:
        if member := _zipped_table(path):
            try:
                stream = opened.enter_context(zipfile.ZipFile(file).open(member))
            except (RuntimeError, zipfile.BadZipFile) as error:  # a password, or an unknown compression
                raise InputError(f"{path} cannot be unpacked ({error}). Unpack it yourself.") from error
            yield io.BufferedReader(_Unpacking(path, file, stream), MB)
        else:
            yield (
                io.BufferedReader(_Unpacking(path, file, gzip.GzipFile(fileobj=file)), MB)
                if gzipped
                else file
            )


def read_bytes(path: PathLike, limit: int = LARGEST_IN_MEMORY) -> bytes:
    """All of a file that must fit in memory."""
    blocks: list[bytes] = []
    size = 0
    with open_bytes(path) as stream:
        while max(size, Path(path).stat().st_size) <= limit:
            if not (block := stream.read(4 * MB)):
                return b"".join(blocks)
            blocks.append(block)
            size += len(block)
    raise InputError(
        f"{path} is larger than the limit of {limit // MB:,} MB for this kind of file. Split it."
    )


def encoding_of(content: bytes) -> str:
    import chardet

    # ASCII tells nothing, and a file may be nothing else for its first megabytes.
    start = next(
        (at for at in range(0, len(content), MB // 4) if not content[at : at + MB // 4].isascii()), 0
    )
    found = chardet.detect(content[start : start + MB], max_bytes=MB // 2, include_encodings=ENCODINGS)
    return found["encoding"] or "utf-8"


def decode(content: bytes) -> str:
    return content.decode(encoding_of(content), "replace")


def read_text(path: PathLike, limit: int = LARGEST_IN_MEMORY) -> str:
    return decode(read_bytes(path, limit))


def parse_json(content: str | bytes, place: object) -> Any:
    """One JSON document, or an error that names `place`."""
    import msgspec

    try:
        return msgspec.json.decode(content)
    except RecursionError as error:
        raise InputError(f"{place} is nested deeper than the limit of about 1,000 levels.") from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{place} is not valid JSON: {error}. Check that it was saved whole.") from error


def read_json(path: PathLike, limit: int = LARGEST_IN_MEMORY // 2) -> Any:
    return parse_json(read_text(path, limit), path)
