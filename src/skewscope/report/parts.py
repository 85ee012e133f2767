"""What a report is made of. The renderers take a `Content`, and `Report` adds the ways to save one."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from skewscope.report.charts import Chart

# Control characters, those that override the direction of text, and those that XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """A name from the data must not be able to command a terminal, or turn the rest of a line around."""
    return _UNPRINTABLE.sub(" ", text)


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that the audit found: a stable code, and a sentence with the number and its interval.

    `rows` picks the rows of `table` that stand behind it, by a value or a list of values for each column.
    """

    code: str
    text: str
    table: str | None = None
    rows: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Figure:
    """One or more charts under one title. `draw` runs only when a page is rendered."""

    title: str
    caption: str
    draw: Callable[[], Sequence[Chart]]


@dataclass(frozen=True, slots=True)
class Participant:
    """An account whose name a saved report must not hold.

    Attributes:
        name: As the tables have it, without any feed's name.
        aliases: Other spellings, handles and ids of the same account.
        pseudonym: A study's own. Without one, the participants are numbered.
    """

    name: str
    aliases: tuple[str, ...] = ()
    pseudonym: str | None = None


@dataclass(repr=False, eq=False)
class Content:
    """The result of a command.

    Attributes:
        title: The question that the report answers.
        tables: The results, by name, as polars frames.
        findings: What was found, most important first.
        summary: What was measured, and what could not be told.
        warnings: What could make the result wrong.
        figures: The charts of the HTML page. The first stands beside the findings.
        method: How the numbers were computed.
        captions: A sentence for each table.
        provenance: The version, parameters, seed and hashes of the inputs.
        failed: Whether the command should exit with status 1.
        notes: How the inputs were read.
        participants: Everyone in the inputs who gets a pseudonym when the report is saved.
        units: By table and column: `share`, `points`, `ratio` or `p`, or an expression that gives each row's.
        context: What a chart must say to stand alone: how many accounts or people, and when.
        terms: Words of this report that need explaining, beyond those in `glossary.py`.
        references: The works that `method` cites, beyond those in `glossary.py`.
        paths: The files and folders that each argument named. A folder ends in a slash.
        flags: For each argument that was not left at its default, how the command line takes it.
    """

    title: str
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    method: list[str] = field(default_factory=list)
    captions: dict[str, str] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    failed: bool = False
    notes: list[str] = field(default_factory=list)
    participants: list[Participant] = field(default_factory=list)
    units: dict[str, dict[str, str | pl.Expr]] = field(default_factory=dict)
    context: str = ""
    terms: dict[str, str] = field(default_factory=dict)
    references: list[str] = field(default_factory=list)
    paths: dict[str, list[str]] = field(default_factory=dict)
    flags: dict[str, str] = field(default_factory=dict)
