"""Find a saved report's input files. It names no folder, so they are known by their hashes."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from skewscope.errors import InputError
from skewscope.report.provenance import sha256
from skewscope.report.publishing import places_file
from skewscope.tables.files import read_json

Digest = Mapping[str, Any]  # file, bytes, sha256 and, for a file that was given by its folder, folder

MOST_FILES = 200_000  # below one folder: a few seconds, if that folder is someone's whole home


class Finder:
    def __init__(self, provenance: Mapping[str, Any], report: Path, data: Path | None) -> None:
        """It looks in `data` if that is given; else where the files were, beside the report, and here."""
        self.recorded: dict[str, str] = {}  # what the report calls each path that was found
        self._roots = [data] if data else list(dict.fromkeys([report.resolve().parent, Path.cwd()]))
        self._digests = [part for parts in provenance.get("inputs", {}).values() for part in parts]
        self._sha256 = cache(sha256)
        self._noted: Mapping[str, str] | None = None
        if not data:
            note = places_file(provenance)
            self._noted = read_json(note) if note.is_file() else {}

    def find(self, name: str) -> Path | None:
        """The file or folder with the recorded contents or, failing that, one that is called the same."""
        inside = [part for part in self._digests if part.get("folder") == name]
        own = [part for part in self._digests if part.get("file") == name and "folder" not in part]
        found = self._folder(name, inside) if inside else next(self._copies(own[0]), None) if own else None
        if found := found or self._by_name(name):
            self.recorded[str(found)] = name
        return found

    def require(self, name: str) -> Path:
        if found := self.find(name):
            return found
        raise InputError(
            f"Cannot find the input that the report calls {name}, by its hash or its name, in "
            f"{' or '.join(map(str, self._roots))}. Give the folder that holds it with --data."
        )

    def _former(self, name: str) -> list[Path]:
        """Where it was when the report was made. The output of `--json` holds its paths itself."""
        places = [] if self._noted is None else [self._noted.get(name), name]
        return list(map(Path, filter(os.path.exists, filter(None, places))))

    def _copies(self, digest: Digest) -> Iterator[Path]:
        """Files with this digest. Those of the same name come first, since a name may tell the viewer."""
        name = Path(digest["file"]).name

        def candidates() -> Iterator[Path]:
            yield from self._former(digest["file"])
            yield from sorted(self._by_size.get(digest.get("bytes"), ()), key=lambda file: file.name != name)

        for file in candidates():
            if (
                str(file) not in self.recorded
                and file.is_file()
                and self._sha256(file) == digest.get("sha256")
            ):
                yield file

    def _folder(self, name: str, digests: Sequence[Digest]) -> Path | None:
        """The deepest folder that holds a copy of every file."""
        if former := self._former(name):
            return former[0]
        holders = [{folder for file in self._copies(part) for folder in file.parents} for part in digests]
        common = sorted(set.intersection(*filter(None, holders))) if any(holders) else []
        return max(common, key=lambda folder: len(folder.parts), default=None)

    def _by_name(self, name: str) -> Path | None:
        """For a file that has changed, or whose hash is of its contents, such as a study or an archive."""
        path = Path(name)
        if found := self._former(name) or [
            root / path.name for root in self._roots if (root / path.name).exists()
        ]:
            return found[0]
        free = [file for file in self._files if str(file) not in self.recorded]
        alike = [file for file in free if file.suffix == path.suffix and path.suffix in (".study", ".zip")]
        return next((file for file in free if file.name == path.name), alike[0] if len(alike) == 1 else None)

    @cached_property
    def _files(self) -> list[Path]:
        return list(dict.fromkeys(file for root in self._roots for file in islice(_walk(root), MOST_FILES)))

    @cached_property
    def _by_size(self) -> dict[int | None, list[Path]]:
        sizes: dict[int | None, list[Path]] = {}
        for file in self._files:
            with suppress(OSError):  # a broken link
                sizes.setdefault(file.stat().st_size, []).append(file)
        return sizes


def _walk(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    for folder, below, files in os.walk(root):
        below[:] = sorted(name for name in below if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(files))
