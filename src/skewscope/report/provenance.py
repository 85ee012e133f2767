"""Record how a report was made, so that it can be made again."""

from __future__ import annotations

import functools
import hashlib
import inspect
import io
import math
import os
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from skewscope.errors import InputError
from skewscope.report.result import Report

if TYPE_CHECKING:
    import polars as pl

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

OBJECT = "python object"
_LONGEST_LIST, _LARGEST_MAPPING = 10_000, 100


def command(
    path: str,
    *,
    inputs: Sequence[str] = (),
    shared: Mapping[str, str] | None = None,
    by_name: Sequence[str] = (),
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Mark a public function as the command `path`, and give its reports their provenance.

    `inputs` names the arguments that are data, and so are hashed, unless the function's own
    `provenance["inputs"]` has an entry for them. `shared` describes arguments that several commands
    have, for a docstring that ends with its `Args:` and leaves them out. `by_name` lists arguments
    that Python takes by position, and the command line as options.
    """

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def recorded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            call = signature.bind(*args, **kwargs)
            call.apply_defaults()
            seed = call.arguments.get("seed")
            if seed is not None and not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
                raise InputError(f"--seed takes a whole number from 0 to {2**32 - 1}, not {seed}.")
            hashes = {name: start_hashing(call.arguments[name]) for name in inputs}
            report = function(*args, **kwargs)
            if isinstance(report, Report):
                own = report.provenance
                known = own.pop("inputs", {})
                found = known | {name: finish() for name, finish in hashes.items() if name not in known}
                report.provenance = {
                    "version": version(),
                    "command": path,
                    "parameters": {
                        name: describe(value) for name, value in call.arguments.items() if name != "executor"
                    },
                    "seed": describe(seed),
                    "inputs": {name: digests for name, digests in found.items() if digests},
                } | own
                report.flags = flags_of(recorded, call.arguments)
                report.paths = {
                    name: paths
                    for name, parameter in signature.parameters.items()
                    if (paths := _paths(call.arguments[name], takes_path(parameter), name in inputs))
                }
            return report

        text = inspect.cleandoc(function.__doc__ or "")
        missing = [
            name for name in signature.parameters if name in (shared or {}) and f"\n    {name}: " not in text
        ]
        recorded.__doc__ = text + "".join(f"\n    {name}: {(shared or {})[name]}" for name in missing)
        recorded.__dict__.update(command_path=path, by_name=by_name)
        return recorded

    return decorate


def is_audit(path: object, parameters: Collection[str]) -> bool:
    """Whether a command can be run again to the same result, with nothing written or fetched."""
    return path == "feed measure" or (
        "seed" in parameters and path not in ("serve", "ads simulate", "labels sample")
    )


def flags_of(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, str]:
    """For each argument that is not at its default, how the command line takes it."""
    return {
        name: _flag(parameter, name in vars(function)["by_name"])
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "executor"
        and describe(arguments.get(name, parameter.default)) != describe(parameter.default)
    }


def command_line(path: str, flags: Mapping[str, str], parameters: Mapping[str, Any]) -> str:
    """What to type for a command with these parameters. Python objects stand there by their type."""
    words = ["skewscope", *path.split()]
    for name, flag in sorted(flags.items(), key=lambda pair: bool(pair[1])):
        value = parameters[name]
        if isinstance(value, dict) and OBJECT not in value:
            value = [f"{key}={item}" for key, items in value.items() for item in _items(items)]
        texts = [f"<{item.get(OBJECT)}>" if isinstance(item, dict) else str(item) for item in _items(value)]
        if isinstance(value, bool):
            words.append(flag if value else flag.replace("--", "--no-", 1))
        elif flag and not flag.endswith(" "):
            words += [word for text in texts for word in (flag, text) if value is not None]
        else:
            words += [*flag.split(), *texts]
    return shlex.join(words)


def _flag(parameter: inspect.Parameter, by_name: bool) -> str:
    """Empty for an argument that stands by position. A flag that ends in a space takes several words at once."""
    if parameter.kind is not parameter.KEYWORD_ONLY and not by_name:
        return ""
    return f"--{parameter.name.replace('_', '-')}" + " " * str(parameter.annotation).startswith(
        ("Words", "tuple")
    )


def takes_path(parameter: inspect.Parameter) -> bool:
    """Whether text, given for this parameter, is always a path."""
    return any(kind in str(parameter.annotation) for kind in ("Tables", "TableLike", "PathLike"))


def _paths(value: Any, always: bool, hashed: bool) -> list[str]:
    """The files and folders in an argument. A model may be named as FILE:FUNCTION."""
    paths = [os.fspath(item) for item in _items(value) if isinstance(item, os.PathLike)]
    for text in (item for item in _items(value) if isinstance(item, str)):
        exists = list(filter(os.path.exists, (text, text.rpartition(":")[0])))
        paths += [text] if always else exists[:1] if hashed or os.sep in text else []
    return [f"{Path(path)}{os.sep * Path(path).is_dir()}" for path in paths]


def start_hashing(value: Any) -> Callable[[], list[dict[str, Any]]]:
    """Begin to hash files or frames, and return the function that waits for the digests.

    Hashing releases the GIL, so a large file is hashed while it is being audited.
    """
    if not any(isinstance(item, str | os.PathLike) for item in _items(value)):
        return lambda: _hash_frames(value)
    hasher = ThreadPoolExecutor(1)
    files = hasher.submit(_hash_files, value)
    hasher.shutdown(wait=False)
    return lambda: files.result() + _hash_frames(value)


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
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | range) and len(value) <= _LONGEST_LIST:
        return [describe(item) for item in value]
    if (
        isinstance(value, Mapping)
        and len(value) <= _LARGEST_MAPPING
        and not any(hasattr(item, "shape") for item in value.values())
    ):
        return {str(key): describe(item) for key, item in value.items()}
    return {OBJECT: type(value).__name__}


def sha256(path: Path) -> str:
    """The digest that `sha256sum` prints."""
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 22):
            digest.update(block)
    return digest.hexdigest()


def digest_frame(frame: pl.DataFrame) -> dict[str, Any]:
    """A digest of the rows as CSV, which every release of polars gives alike. Empty columns do not count."""
    import polars as pl

    filled = frame.select(column.name for column in frame if column.count())
    rows = filled.with_columns(pl.selectors.list().list.join("|"), pl.selectors.datetime().dt.epoch("us"))
    digest = hashlib.sha256()
    for part in rows.iter_slices(100_000):
        part.write_csv(text := io.BytesIO())
        digest.update(text.getbuffer())
    return {"rows": frame.height, "sha256": digest.hexdigest()}


def _items(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _hash_files(value: Any) -> list[dict[str, Any]]:
    from skewscope.tables.files import files_below

    # os.path answers False, where Path raises, for text that is too long to be a file's name.
    named = (item for item in _items(value) if isinstance(item, str | os.PathLike))
    paths = map(Path, filter(os.path.exists, named))
    files = [
        file for path in paths for file in (files_below(path) if path.is_dir() else [path]) if file.is_file()
    ]
    return [{"file": str(file), "bytes": file.stat().st_size, "sha256": sha256(file)} for file in files]


def _hash_frames(value: Any) -> list[dict[str, Any]]:
    """The rows' hashes are sorted, so that their order does not count. Sorting the rows is five times as slow."""
    from skewscope.tables.frames import is_frame, to_polars, with_index

    frames = (to_polars(with_index(item)) for item in _items(value) if is_frame(item))
    return [
        digest_frame(frame.hash_rows().sort().to_frame(repr(frame.columns)))
        for frame in frames
        if frame.width
    ]
