"""The `Report` and its parts."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skewscope.errors import InputError
from skewscope.options import PathLike

if TYPE_CHECKING:
    import polars as pl

SUFFIXES = (".html", ".json", ".md", ".xlsx")


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that the audit found: a stable code, and a sentence with the number and its interval."""

    code: str
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Figure:
    """A chart of one or more Vega-Lite panels. `draw` runs only when a page is rendered."""

    title: str
    caption: str
    draw: Callable[[], Sequence[dict[str, Any]]]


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
class Report:
    """The result of a command.

    Attributes:
        title: The question that the report answers.
        tables: The results, by name, as polars frames.
        findings: What was found, most important first.
        summary: What was measured, and what could not be told.
        warnings: What could make the result wrong.
        figures: The charts of the HTML page.
        method: How the numbers were computed.
        captions: A sentence for each table.
        provenance: The version, parameters, seed and hashes of the inputs.
        failed: Whether the command should exit with status 1.
        notes: How the inputs were read.
        participants: Everyone in the inputs who gets a pseudonym when the report is saved.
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

    def html(self) -> str:
        """One page that works offline and without JavaScript."""
        from skewscope.report.pages import render_html

        return render_html(self)

    def markdown(self) -> str:
        """The sentences and the first rows of each table."""
        from skewscope.report.pages import render_markdown

        return render_markdown(self)

    def json(self) -> str:
        """Every table, finding and warning as strict JSON, in which an unbounded number is null."""
        from skewscope.report.data import render_json

        return render_json(self).decode()

    def save(self, path: PathLike) -> Path:
        """Write the report as `.html`, `.json`, `.md` or `.xlsx`, by the suffix of `path`."""
        from skewscope.report.data import render_json, render_workbook

        target = check_destination(path)
        match target.suffix.lower():
            case ".html":
                content = self.html().encode()
            case ".md":
                content = self.markdown().encode()
            case ".json":
                content = render_json(self)
            case _:
                content = render_workbook(self)
        # A full disk must not cost the reader the report that was there before.
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        return target

    def _repr_html_(self) -> str:
        from html import escape

        # A frame keeps the page's styles out of the notebook's.
        return (
            f'<iframe sandbox srcdoc="{escape(self.html())}" '
            'style="width:100%;height:44rem;border:0"></iframe>'
        )

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} ({table.height:,})" for name, table in self.tables.items())
        return f"<Report {self.title!r}: {len(self.findings)} findings; tables {sizes}>"


def check_destination(path: PathLike) -> Path:
    """Refuse a place where a report cannot be saved, so that a long audit does not fail at its end."""
    target = Path(path)
    if target.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot save a report as {target}. End its name with one of {', '.join(SUFFIXES)}.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot save {target}: there is no folder {target.parent}. Make it first.")
    return target
