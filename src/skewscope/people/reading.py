"""The options that all the tables of one audit are read with."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from skewscope.options import Columns, DateOrder, Tables, column_map
from skewscope.report import Report
from skewscope.tables.columns import check_renamed
from skewscope.tables.read import Table, read_table, read_tables


@dataclass(frozen=True, slots=True)
class Reading:
    column: Columns = ()
    date_order: DateOrder | None = None
    timezone: str | None = None
    seen: dict[str, None] = field(default_factory=dict)  # the columns of every table so far
    notes: list[str] = field(default_factory=list)  # what was repaired in them

    def table(self, source: Tables, role: str, expect: Iterable[str], **more: Any) -> Table:
        return self._noted(read_table(source, role=role, expect=expect, **self._options(), **more))

    def tables(self, source: Tables, role: str, expect: Iterable[str], **more: Any) -> Iterator[Table]:
        return map(self._noted, read_tables(source, role=role, expect=expect, **self._options(), **more))

    def check(self, names: Collection[str] | None = None) -> None:
        """Refuse a --column that applied to nothing, since another column may have been read in its place."""
        check_renamed(column_map(self.column), self.seen, names)

    def completed(self, report: Report, warnings: Iterable[str] = ()) -> Report:
        """The report, with what was repaired in its inputs."""
        self.check()
        report.warnings += warnings
        report.notes += self.notes
        return report

    def _options(self) -> dict[str, Any]:
        return {"column": self.column, "date_order": self.date_order, "timezone": self.timezone}

    def _noted(self, table: Table) -> Table:
        self.seen.update(dict.fromkeys(table.sheet.columns))
        self.notes.extend(table.sheet.notes)
        return table
