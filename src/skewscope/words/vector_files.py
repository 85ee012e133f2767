"""Pick a few words out of a large file of vectors. The numbers of all other words are never parsed."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from skewscope.errors import InputError
from skewscope.progress import progress
from skewscope.stats.arrays import Floats
from skewscope.tables.files import MB, check_unpacked, is_gzip, open_bytes, stem_of

SUFFIXES = (".txt", ".vec", ".bin")
LONGEST_LINE = MB  # holds 50,000 dimensions
SAMPLE = 10_000  # the first entries, which show whether a vocabulary has capitals

_NOT_VECTORS = {
    b"\xba\x16\x4f\x2f": "is a fastText model. Give its .vec file",
    b"BZh9": "is packed with bzip2. Unpack it first",
    b"\xfd7zXZ": "is packed with xz. Unpack it first",
    b"\x80": "is a pickle, which can run code when it is opened. Load it yourself and pass the object",
}
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """The wanted entries of an embedding, and its first tokens."""

    name: str
    vectors: dict[str, Floats]
    sample: list[str]


def read_vectors(path: Path, wanted: Collection[str], enough: Collection[str]) -> Iterator[Vocabulary]:
    """The `wanted` tokens of a file, or of each file in a zip, read until all of `enough` are found."""
    with open_bytes(path) as stream:
        if stream.read(4) != b"PK\x03\x04":
            size = None if is_gzip(path) else path.stat().st_size
            with open_bytes(path) as whole:
                yield _read(whole, str(path), stem_of(path), size, wanted, enough)
            return
    try:
        with zipfile.ZipFile(path) as archive:
            for member in _members(path, archive):
                with archive.open(member) as stream:
                    place, name = f"{path} ({member.filename})", PurePosixPath(member.filename).stem
                    yield _read(stream, place, name, member.file_size, wanted, enough)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError) as error:
        raise InputError(
            f"{path} cannot be unpacked ({error}). Download it again, or unpack it first."
        ) from error


def _members(path: Path, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The vector files of an archive. Where one is there as text and as binary, the text is taken."""
    check_unpacked(path, path.stat().st_size, sum(member.file_size for member in archive.infolist()))
    members: dict[PurePosixPath, zipfile.ZipInfo] = {}
    for member in sorted(archive.infolist(), key=lambda member: member.filename.endswith(".bin")):
        name = PurePosixPath(member.filename)
        if name.suffix.lower() in SUFFIXES and not name.name.lower().startswith((".", "readme", "licen")):
            members.setdefault(name.with_suffix(""), member)
    if not members:
        raise InputError(f"{path} holds no file that ends in {', '.join(SUFFIXES)}.")
    return list(members.values())


def _read(
    raw: IO[bytes], place: str, name: str, size: int | None, wanted: Collection[str], enough: Collection[str]
) -> Vocabulary:
    stream = io.BufferedReader(raw, LONGEST_LINE)  # type: ignore[type-var]
    if stream.peek().startswith(b"\xef\xbb\xbf"):
        stream.read(3)
    entries, dimensions, is_text = _layout(stream.peek(), place)
    if entries is not None:
        stream.readline()
    tokens = {token.encode(errors="replace"): token for token in wanted}
    vectors: dict[str, Floats] = {}
    sample: list[bytes] = []
    awaited = set(enough)
    with progress(f"Reading {name}", size) as advance:
        scan = _Scan(stream, place, entries, dimensions, sample, advance)
        for token, vector in scan.text(tokens) if is_text else scan.binary(tokens):
            vectors.setdefault(tokens[token], vector)  # of a token that is listed twice, the first counts
            awaited.discard(tokens[token])
            if not awaited:
                break
    return Vocabulary(name, vectors, [token.decode(errors="replace") for token in sample])


def _layout(head: bytes, place: str) -> tuple[int | None, int, bool]:
    """The number of entries, where a header states it; the number of dimensions; whether it is text."""
    rows = [fields for line in head.split(b"\n", 20)[:20] if (fields := line.split())]
    texts = [row for row in rows if len(row) > 2 and all(map(_NUMBER.fullmatch, row[-2:]))]
    width = Counter(len(row) - 1 for row in texts).most_common(1)[0][0] if texts else None
    if header := re.match(rb" *(\d{1,12})[ \t]+([1-9]\d{0,4})[ \t\r]*\n", head):
        entries, dimensions = map(int, header.groups())
        if width not in (None, dimensions):
            raise InputError(f"{place}, line 1 states {dimensions} dimensions, but its vectors have {width}.")
        return entries, dimensions, width is not None
    if width is None or head.startswith(tuple(_NOT_VECTORS)):
        cause = next((cause for start, cause in _NOT_VECTORS.items() if head.startswith(start)), None)
        raise InputError(
            f"{place} {cause}."
            if cause
            else f"{place} holds no vectors. Each line needs a word and its numbers, set apart by spaces."
        )
    return None, width, True


@dataclass(frozen=True, slots=True)
class _Scan:
    stream: IO[bytes]
    place: str
    entries: int | None
    dimensions: int
    sample: list[bytes]
    advance: Callable[[float], None]

    def text(self, wanted: Collection[bytes]) -> Iterator[tuple[bytes, Floats]]:
        """A token is all that stands before a line's last `dimensions` fields, so it can hold spaces."""
        starts = {start for token in wanted for start in token.split()[:1]}
        reach = max(map(len, starts), default=0) + 1
        number, line, unshown = 0, b"", 0
        first = 1 if self.entries is None else 2
        for number, line in enumerate(iter(partial(self.stream.readline, LONGEST_LINE), b""), start=first):
            if (unshown := unshown + len(line)) >= LONGEST_LINE:
                if len(line) == LONGEST_LINE:
                    raise InputError(f"{self.place}, line {number} is longer than the limit of 1 MB.")
                self.advance(unshown)
                unshown = 0
            if not (start := line[:reach].split(None, 1)):
                continue
            if number <= SAMPLE:
                self.sample.append(start[0])
            if start[0] in starts and (entry := self._parse(line, number))[0] in wanted:
                yield entry
        if line.strip():
            self._parse(line, number)  # words that seem missing may be in a part that was cut off
        if self.entries is not None and number - 1 < self.entries:
            raise self._cut_short(max(number - 1, 0))

    def binary(self, wanted: Collection[bytes]) -> Iterator[tuple[bytes, Floats]]:
        """word2vec's binary form: a token, a space, and its numbers as 32-bit floats."""
        width, block, at = 4 * self.dimensions, b"", 0
        for number in range(self.entries or 0):
            space = block.find(b" ", at)
            if space < 0 or space + width >= len(block):
                more = self.stream.read(LONGEST_LINE)
                self.advance(len(more))
                block, at = block[at:] + more, 0
                space = block.find(b" ")
                if space < 0 or space + width >= len(block):
                    raise self._cut_short(number)
            token = block[at:space].lstrip(b"\n")
            at = space + 1 + width
            if number < SAMPLE:
                self.sample.append(token)
            if token in wanted:
                yield token, np.frombuffer(block[space + 1 : at], "<f4")
        if (block[at:] + self.stream.read(64)).strip():
            raise InputError(f"{self.place} is not in word2vec's format: it goes on after its last vector.")

    def _parse(self, line: bytes, number: int) -> tuple[bytes, Floats]:
        token, *fields = line.rsplit(None, self.dimensions)
        try:
            return token.strip(), np.array(fields, dtype=float).reshape(self.dimensions)
        except ValueError:
            raise InputError(
                f"{self.place}, line {number} is not a word and {self.dimensions} numbers. "
                "Check that the file was downloaded whole."
            ) from None

    def _cut_short(self, found: int) -> InputError:
        return InputError(
            f"{self.place} ends after {found:,} of the {self.entries:,} vectors that its first line states. "
            "Download it again or, if you shortened it, correct that line."
        )
