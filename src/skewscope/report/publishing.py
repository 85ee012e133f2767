"""The copy of a report that leaves this machine: pseudonyms for names, and no folders."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.report.charts import Chart
from skewscope.report.parts import Content, Figure, Finding
from skewscope.report.pseudonyms import Pseudonyms

_NEVER_A_NAME = ("version", "command", "sha256", "timezone")  # keys of the provenance
_SUFFIX = re.compile(r"(\.[A-Za-z0-9]{2,7})?(\.gz)?$")


def pseudonyms_of(report: Content) -> Pseudonyms:
    zone = report.provenance.get("parameters", {}).get("timezone")
    return Pseudonyms(report.participants, list(report.tables.values()), [zone] if zone else [])


class Publication:
    """A report as it is saved. `shown` overrides what some paths are called in it."""

    def __init__(self, report: Content, *, real_names: bool, shown: Mapping[str, str] | None = None) -> None:
        self._report = report
        self._names = Pseudonyms((), ()) if real_names else pseudonyms_of(report)
        self._folders = [
            str(Path(path)) for paths in report.paths.values() for path in paths if path.endswith(os.sep)
        ]
        self._shown = self._public_names() | dict(shown or {})
        self._quoted = self._quotations()
        longest_first = sorted(self._quoted, key=len, reverse=True)
        self._path = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    def content(self) -> Content:
        report = self._report
        provenance = self._record(report.provenance) | ({"pseudonyms": True} if self._names.key else {})
        about_files = partial(self._sentence, about_files=True)
        return replace(
            report,
            title=about_files(report.title),
            tables={name: self._in_pairs(self._table(table)) for name, table in report.tables.items()},
            findings=list(map(self._finding, report.findings)),
            summary=list(map(self._sentence, report.summary)),
            warnings=list(map(about_files, report.warnings)),
            figures=list(map(self._figure, report.figures)),
            method=list(map(self._sentence, report.method)),
            captions={name: self._sentence(caption) for name, caption in report.captions.items()},
            provenance=provenance,
            notes=list(map(about_files, report.notes)),
            context=self._sentence(report.context),
            terms={self._sentence(term): self._sentence(text) for term, text in report.terms.items()},
            participants=[],
            paths={},
        )

    def remember_places(self) -> None:
        """Note on this machine where the inputs lie, so that `verify` finds them here without being told."""
        places = {
            self._names.sentence(name): str(Path(path).absolute()) for path, name in self._shown.items()
        }
        if self._report.provenance.get("inputs"):
            with suppress(OSError, RuntimeError):  # no home to write in: `verify` will search
                note = places_file(self._record(self._report.provenance))
                note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                note.write_text(json.dumps(places))

    def _public_names(self) -> dict[str, str]:
        """A file keeps its own name, unless that may be a person's: then it is numbered, like a folder."""
        report = self._report
        hashed = report.provenance.get("inputs", {})
        shown = {path: f"folder-{at}" for at, path in enumerate(dict.fromkeys(self._folders), start=1)}
        for at, argument in enumerate(report.paths | hashed):
            given = [
                *report.paths.get(argument, ()),
                *(part.get("file") for part in hashed.get(argument, ())),
            ]
            files = list(
                dict.fromkeys(path for file in given if file and (path := str(Path(file))) not in shown)
            )
            # The data's own files are often called after whoever gave them, in a spelling that we cannot know.
            is_data = at == 0 or argument == "impressions"
            personal = is_data and self._names.key and (len(files) > 1 or len(self._names.key) == 1)
            uses = Counter([*shown.values(), *(Path(file).name for file in files)])
            for number, file in enumerate(files, start=1):
                name = Path(file).name
                stem = _SUFFIX.sub("", name, count=1)
                if personal or uses[name] > 1 or self._names.viewer(stem) != stem:
                    name = f"{argument}-{number}{name[len(stem) :]}"
                shown.setdefault(file, name)
        return shown

    def _quotations(self) -> dict[str, str]:
        """Each way in which a message may quote a path, with what stands for it."""
        quoted: dict[str, str] = {}
        for path, name in self._shown.items():
            for spelling in (path, str(Path(path).absolute()), str(Path(path).resolve())):
                folders = [spelling] if path in self._folders else []
                # A file that is not an input may be quoted too, such as a study's settings.
                folders += [str(Path(spelling).parent)]
                quoted |= {folder + os.sep: "" for folder in folders if folder.strip(f".{os.sep}")}
                if os.sep in spelling.strip(os.sep) or path not in self._folders:
                    quoted[spelling] = name
            if path not in self._folders and "." in (own := Path(path).name):
                quoted.setdefault(own, name)
        return quoted

    def _without_folders(self, text: str) -> str:
        return self._path.sub(lambda path: self._quoted[path[0]], text)

    def _sentence(self, text: str, *, about_files: bool = False) -> str:
        text = self._without_folders(text)
        # A folder may be called `feed`, so its bare name counts only where a message begins or ends with it.
        for folder in self._folders if about_files else ():
            name = re.escape(folder)
            text = re.sub(rf"^{name}(?=[ ,:])|(?<=\bto ){name}$", self._shown[folder], text)
        return self._names.sentence(text)

    def _table(self, table: pl.DataFrame) -> pl.DataFrame:
        for column in table.select(pl.col(pl.String)) if self._quoted else ():
            texts = column.filter(column.str.contains_any(list(self._quoted))).unique()
            if len(texts):
                table = table.with_columns(column.replace(texts, [*map(self._without_folders, texts)]))
        return self._names.table(table)

    def _in_pairs(self, table: pl.DataFrame) -> pl.DataFrame:
        """Which of a pair of viewers stands first must follow from their pseudonyms, not from their names."""
        if not (self._names.key and {"viewer_a", "viewer_b"} <= set(table.columns)):
            return table
        sides = [(name, f"{name[:-1]}b") for name in table.columns if name.endswith("_a")]
        turned = pl.col("viewer_a") > pl.col("viewer_b")
        swapped = (
            pl.when(turned).then(b).otherwise(a).alias(a) for pair in sides for a, b in (pair, pair[::-1])
        )
        return table.with_columns(swapped).sort("viewer_a", "viewer_b", maintain_order=True)

    def _finding(self, finding: Finding) -> Finding:
        return replace(
            finding, text=self._sentence(finding.text), rows=_each_text(dict(finding.rows), self._value)
        )

    def _figure(self, figure: Figure) -> Figure:
        return replace(
            figure,
            title=self._sentence(figure.title),
            caption=self._sentence(figure.caption),
            draw=partial(self._charts, figure),
        )

    def _charts(self, figure: Figure) -> list[Chart]:
        charts = list(map(self._chart, real := figure.draw()))
        by_viewer = all(old.title != new.title for old, new in zip(real, charts, strict=True))
        return sorted(charts, key=lambda chart: chart.title) if by_viewer else charts

    def _chart(self, chart: Chart) -> Chart:
        rows, coloured = self._table(chart.rows), chart.roles.get("color", "")
        renamed = dict(zip(chart.rows.columns, rows.columns, strict=True))
        return replace(
            chart,
            rows=rows,
            roles={role: renamed[column] for role, column in chart.roles.items()},
            title=self._sentence(chart.title),
            axes=(self._sentence(chart.axes[0]), self._sentence(chart.axes[1])),
            palette={self._value(coloured, str(name)): colour for name, colour in chart.palette.items()},
        )

    def _value(self, column: str, text: str) -> str:
        return self._names.cell(column, self._without_folders(text))

    def _record(self, provenance: dict[str, Any]) -> dict[str, Any]:
        def text(key: str, value: str) -> str:
            if key in _NEVER_A_NAME:
                return value
            if (key == "file" or key in self._report.paths) and (name := self._shown.get(str(Path(value)))):
                return self._names.sentence(name)
            return self._value("group" if key == "groups" else key, value)

        def placed(part: dict[str, Any]) -> dict[str, Any]:
            inside = [one for one in self._folders if Path(part.get("file", "/")).is_relative_to(one)]
            return part | {"folder": self._shown[inside[0]]} if inside else part

        if inputs := provenance.get("inputs"):
            provenance = provenance | {
                "inputs": {name: [*map(placed, parts)] for name, parts in inputs.items()}
            }
        record = _each_text(provenance, text)
        # A parameter such as `rate` has names of sources for its keys.
        for name, value in record.get("parameters", {}).items():
            if isinstance(value, dict):
                record["parameters"][name] = {self._sentence(key): item for key, item in value.items()}
        return record


def places_file(provenance: Mapping[str, Any]) -> Path:
    """Where this machine notes the paths of the inputs of a saved report."""
    home = os.environ.get("SKEWSCOPE_HOME") or Path.home() / ".skewscope"
    inputs = json.dumps(provenance.get("inputs"), sort_keys=True).encode()
    return Path(home, "inputs", hashlib.sha256(inputs).hexdigest())


def _each_text(value: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """Nested lists and dicts, with `change` applied to each text and the key under which it stands."""
    if isinstance(value, dict):
        return {name: _each_text(item, change, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_each_text(item, change, key) for item in value]
    return change(key, value) if isinstance(value, str) else value
