"""The options that all the tables of one audit are read with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from skewscope.errors import InputError
from skewscope.formats.sheet import key
from skewscope.formats.tables import Table, read_table, read_tables
from skewscope.options import Columns, DateOrder, Tables, column_map
from skewscope.report.wording import listing


@dataclass(frozen=True, slots=True)
class Reading:
    column: Columns = ()
    date_order: DateOrder | None = None
    timezone: str | None = None
    seen: dict[str, None] = field(default_factory=dict)  # the columns of every table so far

    def table(self, source: Tables, role: str, expect: Iterable[str], **more: Any) -> Table:
        return self._noted(read_table(source, role=role, expect=expect, **self._options(), **more))

    def tables(self, source: Tables, role: str, expect: Iterable[str], **more: Any) -> Iterator[Table]:
        return map(self._noted, read_tables(source, role=role, expect=expect, **self._options(), **more))

    def check(self, names: Iterable[str] | None = None) -> None:
        """Refuse a --column that applied to nothing, since another column may have been read in its place."""
        present = set(map(key, self.seen))
        for name, others in column_map(self.column).items():
            if names is not None and name not in names:
                raise InputError(f"--column {name}=…: {name} is not one of {listing(names, 20)}.")
            if not present & set(map(key, others)):
                raise InputError(
                    f'--column {name}={others[0]}: no table has a column "{others[0]}". '
                    + (f"Choose from {listing(self.seen, 30)}." if self.seen else "Leave it out.")
                )

    def _options(self) -> dict[str, Any]:
        return {"column": self.column, "date_order": self.date_order, "timezone": self.timezone}

    def _noted(self, table: Table) -> Table:
        self.seen.update(dict.fromkeys(table.sheet.columns))
        return table
