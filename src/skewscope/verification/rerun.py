"""Make a saved report again. The report may be a stranger's, so it cannot make us write a file or run its code."""

import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from skewscope import COMMANDS
from skewscope.errors import InputError
from skewscope.options import PathLike
from skewscope.report import Report
from skewscope.report.provenance import OBJECT
from skewscope.tables.files import parse_json, read_json
from skewscope.verification.differences import compare_reports

_WRITE = ("save",)  # optional arguments that name a file to write
_NOT_AUDITS = ("serve", "ads simulate")
_FILE_OR_CODE = ("model", "scores", "vectors", "sentences")
_FILES = ("Tables", "TableLike", "PathLike", "Reference", "Names")  # kinds of argument that can name one


def verify_report(path: PathLike, data: PathLike | None, run_code: bool) -> Report:
    saved = read_json(path)
    function, parameters = _recorded_call(saved, path)
    folders = [Path(data)] if data else [Path(), Path(path).parent]
    moved: dict[str, str] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name in parameters and str(parameter.annotation).startswith(_FILES):
            hashed = name in saved["provenance"].get("inputs", {}) or not str(
                parameter.annotation
            ).startswith(("Names", "Reference"))
            parameters[name] = _located(parameters[name], folders, moved) if hashed else parameters[name]
    named = [value for name in _FILE_OR_CODE for value in _each(parameters.get(name))]
    if not run_code and (parameters.get("trust_model") or any(not Path(value).is_file() for value in named)):
        raise InputError(
            f"To rerun {path}, skewscope must load {', '.join(named)}, which may run code or download a "
            "model. If it is a file, give its folder with --data. If you trust it, add --run-code."
        )
    again = function(**parameters)
    return compare_reports(saved, parse_json(again.json(), "the new report"), moved)


def _recorded_call(saved: Any, path: PathLike) -> tuple[Callable[..., Report], dict[str, Any]]:
    shapes = {"tables": dict, "findings": list, "provenance": dict}
    if not (
        isinstance(saved, dict)
        and all(isinstance(saved.get(part), kind) for part, kind in shapes.items())
        and isinstance(saved["provenance"].get("parameters"), dict)
        and all(
            isinstance(rows, list) and all(isinstance(row, dict) for row in rows)
            for rows in saved["tables"].values()
        )
    ):
        raise InputError(f"{path} is not a skewscope report. Save one with --out report.json.")
    provenance = saved["provenance"]
    command, parameters = provenance.get("command"), dict(provenance["parameters"])
    function: Any = next(
        (function for function in COMMANDS if vars(function)["command_path"] == command), None
    )
    if function is None or command in _NOT_AUDITS or "seed" not in inspect.signature(function).parameters:
        raise InputError(f"{path} comes from `{command}`, which is not an audit that can be run again.")
    if provenance.get("private"):
        raise InputError(
            f"{path} is differentially private: its noise cannot be repeated, and a rerun would spend more "
            "of the budget."
        )
    if objects := [name for name, value in parameters.items() if _holds_object(value)]:
        raise InputError(
            f"{path} was made from Python objects ({', '.join(objects)}), which a report does not hold. "
            "Save them as files, and make the report from those."
        )
    parameters = {name: value for name, value in parameters.items() if name not in (*_WRITE, "executor")}
    try:
        inspect.signature(function).bind(**parameters)
    except TypeError as error:
        raise InputError(
            f"{path} cannot be run by this release ({error}). Install {provenance.get('version')}, which "
            "made it."
        ) from None
    return function, parameters


def _holds_object(value: Any) -> bool:
    return any(
        isinstance(item, dict) and OBJECT in item for item in (value if isinstance(value, list) else [value])
    )


def _each(value: Any) -> Iterator[str]:
    return (item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str))


def _located(value: Any, folders: list[Path], moved: dict[str, str]) -> Any:
    """The path as recorded or, if it has moved, the longest end of it that one of `folders` has."""
    if isinstance(value, list):
        return [_located(item, folders, moved) for item in value]
    if not isinstance(value, str):
        return value
    parts = Path(value).parts
    ends = [Path(*parts[at:]) for at in range(len(parts))]
    found = [
        folder / end
        for folder in folders
        for end in ends
        if not end.is_absolute() and (folder / end).exists()
    ]
    if not found or (len(folders) > 1 and Path(value).exists()):
        return value
    moved[str(found[0])] = value
    return str(found[0])
