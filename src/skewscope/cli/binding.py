"""Turn a public function into a command: the same arguments, and options for what to do with its report."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from skewscope.cli.display import show_key, show_report
from skewscope.errors import InputError, import_extra
from skewscope.options import DateOrder, Executor
from skewscope.report import Report
from skewscope.report.result import check_destination

FAILED, FOUND = 1, 3

# What each kind of argument in `skewscope.options` is when it is typed.
TYPED_AS = {
    "PathLike": Path,
    "TableLike": Path,
    "Tables": list[Path],
    "Names": list[str],
    "Words": Annotated[list[str], Parameter(consume_multiple=True)],
    "Columns": list[str],
    "Factors": list[str],
    "Reference": str,
    "References": list[str],
    "DateOrder": DateOrder,
}

_OUTPUT = Group("Output", sort_key=1)


def _option(name: str, kind: Any, default: Any, text: str, group: Group = _OUTPUT) -> inspect.Parameter:
    annotation = Annotated[kind, Parameter(help=text, group=group, negative=(), show_default=False)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


_OUT = _option("out", list[Path] | None, None, "Save the report as .html, .json, .md or .xlsx. Repeatable.")
_JSON = _option("json", bool, False, "Print the report as JSON, and nothing else.")
_CHARTS = _option("charts", Path | None, None, "Save each chart in this folder as SVG, PNG and CSV.")
_REAL = _option(
    "real_names", bool, False, "Keep the viewers' names in saved reports, in place of pseudonyms."
)
_FAIL = _option("fail_on_finding", bool, False, "Exit with status 3 if anything is found.")
_SCHEDULER = _option(
    "scheduler", str | None, None, "Run on the Dask cluster at this address.", Group("Cluster", sort_key=2)
)


def bind(function: Callable[..., Any]) -> Callable[..., int]:
    """The command that calls `function`, shows its report and returns the exit status."""
    signature = inspect.signature(function)
    declared = [
        _typed(function, parameter) for name, parameter in signature.parameters.items() if name != "executor"
    ]
    declared.sort(key=lambda parameter: parameter.kind)
    added = [_SCHEDULER] if "executor" in signature.parameters else []
    if signature.return_annotation not in (None, "None"):
        added += [
            option
            for option in (_OUT, _CHARTS, _REAL, _JSON, _FAIL)
            if option.name not in signature.parameters
        ]

    def command(*args: Any, **kwargs: Any) -> int:
        chosen = {option.name: kwargs.pop(option.name, option.default) for option in added}
        outs = [check_destination(path) for path in chosen.get("out") or ()]
        if chosen.get("charts"):
            chosen["charts"].mkdir(
                parents=True, exist_ok=True
            )  # now, so that a long audit does not fail at its end
        kwargs |= zip((parameter.name for parameter in declared), args, strict=False)
        _refuse_to_overwrite(list(kwargs.values()), outs)
        with _cluster(chosen.get("scheduler")) as executor:
            report = function(**kwargs, **({"executor": executor} if executor else {}))
        if not isinstance(report, Report):
            return 0
        real_names = bool((kwargs | chosen).get("real_names"))
        saved = [report.save(path, real_names=real_names) for path in outs]
        if chosen.get("charts") and report.save_charts(chosen["charts"], real_names=real_names):
            saved.append(chosen["charts"])
        elif chosen.get("charts"):
            print("This report has no chart to save.", file=sys.stderr)
        if chosen.get("json"):
            from skewscope.report.data import render_json

            sys.stdout.buffer.writelines([render_json(report), b"\n"])
            sys.stdout.buffer.flush()
        else:
            show_report(report, saved)
        if saved and not real_names:
            show_key(report, stderr=bool(chosen.get("json")))
        return FAILED if report.failed else FOUND if chosen.get("fail_on_finding") and report.findings else 0

    command.__doc__ = function.__doc__
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in declared + added}
    vars(command)["__signature__"] = inspect.Signature(declared + added)
    return command


def _typed(function: Callable[..., Any], parameter: inspect.Parameter) -> inspect.Parameter:
    """The parameter with its command-line type. Only a flag that is on by default has a --no- form."""
    kind = parameter.annotation
    if parameter.name in vars(function)["by_name"]:
        parameter = parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
    if isinstance(kind, str):
        # These are our own annotations, and `typing` evaluates them in the same way.
        kind = eval(kind, inspect.unwrap(function).__globals__, TYPED_AS)
    if kind == list[str] and isinstance(parameter.default, str):
        parameter = parameter.replace(default=[parameter.default])
    unset = parameter.default is None or parameter.default is False or parameter.default == ()
    if unset:
        kind = Annotated[kind, Parameter(show_default=False, negative=())]
    return parameter.replace(annotation=kind)


def _refuse_to_overwrite(arguments: list[Any], outs: list[Path]) -> None:
    given = [item for value in arguments for item in (value if isinstance(value, list) else [value])]
    for out in outs:
        if any(
            isinstance(item, Path | str) and Path(item).resolve() == out.resolve()
            for item in given
            if str(item).endswith(out.name)
        ):
            raise InputError(f"--out {out} would overwrite an input. Give the report another name.")


@contextmanager
def _cluster(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", extra="dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`."
        ) from error
    with client:
        yield client.get_executor(pure=False)
