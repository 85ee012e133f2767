"""The kinds of argument that the public functions share. `cli.binding` gives each its command-line form."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, Literal, Protocol, TypeAlias

from skewscope.errors import InputError

__all__ = [
    "SEED",
    "Columns",
    "DateOrder",
    "Executor",
    "Factors",
    "Names",
    "PathLike",
    "Reference",
    "References",
    "TableLike",
    "Tables",
    "Words",
    "as_names",
    "check_choice",
    "column_map",
]

SEED = 0


class Frame(Protocol):
    """A pandas, polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


PathLike: TypeAlias = str | os.PathLike[str]
TableLike: TypeAlias = PathLike | Frame
Tables: TypeAlias = TableLike | Sequence[TableLike]
Names: TypeAlias = str | Sequence[str]
Words: TypeAlias = Sequence[str]
Columns: TypeAlias = Mapping[str, Names] | Names
Factors: TypeAlias = Mapping[str, float] | Names
Reference: TypeAlias = Any
References: TypeAlias = Any
DateOrder: TypeAlias = Literal["day-first", "month-first"]


def as_names(names: Names | None) -> list[str]:
    """One name or several, as a list."""
    return [names] if isinstance(names, str) else list(names or ())


def check_choice(option: str, value: str, choices: Sequence[str]) -> str:
    """The command line checks choices itself; a call from Python needs this."""
    if value not in choices:
        raise InputError(f'{option} cannot be "{value}". Choose one of: {", ".join(choices)}.')
    return value


def column_map(column: Columns) -> dict[str, list[str]]:
    """Turn `["position=rank"]` or `{"position": "rank"}` into `{"position": ["rank"]}`."""
    if isinstance(column, Mapping):
        return {name.lower(): as_names(others) for name, others in column.items()}
    mapping: dict[str, list[str]] = {}
    for pair in as_names(column):
        name, _, other = (part.strip() for part in pair.partition("="))
        if not (name and other):
            raise InputError(f'--column takes NAME=COLUMN, such as position=rank, but was given "{pair}".')
        mapping.setdefault(name.lower(), []).append(other)
    return mapping
