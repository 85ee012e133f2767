"""Make a saved report again. The report may be a stranger's, so it cannot make us write a file or run its code."""

import inspect
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from skewscope import COMMANDS
from skewscope.errors import InputError
from skewscope.feed._load import load_feed
from skewscope.feed._options import FeedOptions
from skewscope.options import PathLike
from skewscope.report import Report
from skewscope.report.data import render_json
from skewscope.report.provenance import OBJECT, is_audit, takes_path
from skewscope.report.publishing import Publication
from skewscope.tables.files import parse_json, read_json
from skewscope.verification.locating import Finder
from skewscope.verification.report import compare_reports

_WRITE = ("save",)  # optional arguments that name a file to write
_FILE_OR_CODE = ("model", "scores", "vectors", "sentences")
_PSEUDONYM = re.compile(r"\b(?:anon-\d+|viewer-[0-9a-f]{12})\b")  # a report's, or a study's


def verify_report(path: PathLike, data: PathLike | None, run_code: bool) -> Report:
    saved = read_json(path)
    function, parameters = _recorded_call(saved, path)
    provenance = saved["provenance"]
    finder = Finder(provenance, Path(path), Path(data) if data else None)
    for name, parameter in inspect.signature(function).parameters.items():
        if name in parameters and takes_path(parameter):
            parameters[name] = _changed(parameters[name], lambda text: str(finder.require(text)))
        elif name in parameters and (name in (*provenance.get("inputs", {}), *_FILE_OR_CODE, "benchmark")):
            parameters[name] = _changed(parameters[name], partial(_file_or_text, finder))
    named = [value for name in _FILE_OR_CODE for value in _each(parameters.get(name))]
    if not run_code and (parameters.get("trust_model") or any(not Path(value).is_file() for value in named)):
        raise InputError(
            f"To rerun {path}, skewscope must load {', '.join(named)}, which may run code or download a "
            "model. If it is a file, give its folder with --data. If you trust it, add --run-code."
        )
    hidden = bool(provenance.get("pseudonyms"))
    again = function(**(_with_real_names(parameters, finder) if hidden else parameters))
    shown = finder.recorded | _recorded_files(provenance, again)
    published = Publication(again, real_names=not hidden, shown=shown).content()
    return compare_reports(saved, parse_json(render_json(published).decode(), "the new report"))


def _file_or_text(finder: Finder, text: str) -> str:
    """A word list or a model may be a file, FILE:FUNCTION, or a name that needs no finding."""
    file, colon, function = text.rpartition(":") if ".py:" in text else (text, "", "")
    found = finder.find(file) if Path(file).suffix or file.startswith("folder-") else None
    return f"{found}{colon}{function}" if found else text


def _recorded_files(provenance: dict[str, Any], again: Report) -> dict[str, str]:
    """What the saved report calls each file of the rerun, since messages quote files."""
    shown = {}
    for name, parts in again.provenance["inputs"].items():
        was = [part for part in provenance.get("inputs", {}).get(name, ()) if "file" in part]
        for part in parts:
            if same := next((old for old in was if old.get("sha256") == part["sha256"]), None):
                was.remove(same)
                shown[part["file"]] = same["file"]
    return shown


def _with_real_names(parameters: dict[str, Any], finder: Finder) -> dict[str, Any]:
    """Parameters such as `--groups` name viewers by pseudonym. The key follows from the data, so it is read first."""
    texts = {name: value for name, value in parameters.items() if not finder.recorded.keys() & _each(value)}
    if "impressions" not in parameters or not _PSEUDONYM.search(json.dumps(texts | {"viewer": None})):
        return parameters
    options = {name: value for name, value in parameters.items() if name in FeedOptions.__annotations__}
    loaded = load_feed(parameters["impressions"], needs=(), **options)
    reading = Report("", participants=loaded.participants)
    names = {pseudonym: json.dumps(name)[1:-1] for name, pseudonym in reading.pseudonyms().items()}
    return parameters | json.loads(
        _PSEUDONYM.sub(lambda found: names.get(found[0], found[0]), json.dumps(texts))
    )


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
    if function is None or not is_audit(command, inspect.signature(function).parameters):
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


def _changed(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_changed(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
