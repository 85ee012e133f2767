"""Record how a report was made, so that it can be made again."""

from __future__ import annotations

import functools
import hashlib
import inspect
import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from skewscope.report.result import Report

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

OBJECT = "python object"
_LONGEST_LIST = 10_000


def command(
    path: str, *, inputs: Sequence[str] = ()
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Mark a public function as the command `path`, and give its reports their provenance.

    `inputs` names the arguments that are data, and so are hashed, unless the function's own
    `provenance["inputs"]` has an entry for them.
    """

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def recorded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            call = signature.bind(*args, **kwargs)
            call.apply_defaults()
            given = {name: call.arguments[name] for name in inputs if call.arguments[name] is not None}
            # Hashing releases the GIL, so a large file is hashed while it is being audited.
            hasher = ThreadPoolExecutor(1)
            files = {name: hasher.submit(_hash_files, value) for name, value in given.items()}
            try:
                report = function(*args, **kwargs)
            finally:
                hasher.shutdown(wait=False)
            if isinstance(report, Report):
                own = report.provenance
                known = own.pop("inputs", {})
                hashes = {
                    name: files[name].result() + _hash_frames(given[name])
                    for name in given
                    if name not in known
                } | known
                report.provenance = {
                    "version": version(),
                    "command": path,
                    "parameters": {
                        name: describe(value)
                        for name, value in call.arguments.items()
                        if not isinstance(value, Executor) and name != "executor"
                    },
                    "seed": call.arguments.get("seed"),
                    "inputs": {name: found for name, found in hashes.items() if found},
                } | own
            return report

        recorded.__dict__.update(command_path=path, command_inputs=tuple(inputs))
        return recorded

    return decorate


@functools.cache
def version() -> str:
    """The installed release."""
    from importlib import metadata

    return metadata.version("skewscope")


def describe(value: Any) -> Any:
    """An argument as JSON. What JSON cannot hold is named by its type, never by its content."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if type(value).__module__ == "numpy" and getattr(value, "ndim", 2) < 2 and value.size <= _LONGEST_LIST:
        return describe(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | range) and len(value) <= _LONGEST_LIST:
        return [describe(item) for item in value]
    if isinstance(value, Mapping) and not any(hasattr(item, "shape") for item in value.values()):
        return {str(key): describe(item) for key, item in value.items()}
    return {OBJECT: type(value).__name__}


def sha256(path: Path) -> str:
    """The digest that `sha256sum` prints."""
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 22):
            digest.update(block)
    return digest.hexdigest()


def _items(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _hash_files(value: Any) -> list[dict[str, Any]]:
    from skewscope.formats.files import files_below

    # os.path answers False, where Path raises, for text that is too long to be a file's name.
    paths = [
        Path(item) for item in _items(value) if isinstance(item, str | os.PathLike) and os.path.exists(item)
    ]  # noqa: PTH110
    files = [
        file for path in paths for file in (files_below(path) if path.is_dir() else [path]) if file.is_file()
    ]
    return [{"file": str(file), "bytes": file.stat().st_size, "sha256": sha256(file)} for file in files]


def _hash_frames(value: Any) -> list[dict[str, Any]]:
    """Hash the sorted hashes of a frame's rows, so that the digest does not depend on their order."""
    from skewscope.formats.frames import is_frame, to_polars

    digests = []
    for frame in map(to_polars, filter(is_frame, _items(value))):
        rows = frame.hash_rows().sort().to_numpy() if frame.width else b""
        digest = hashlib.sha256(repr(frame.columns).encode())
        digest.update(rows)
        digests.append({"rows": frame.height, "sha256": digest.hexdigest()})
    return digests
