"""The user's rows in the user's own kind of frame, so that a model sees the types it was fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.stats.arrays import Bools, Floats, Ints, Numbers
from skewscope.tables.cells import EXACT_IN_FLOAT
from skewscope.tables.frames import is_frame, to_polars
from skewscope.text import listing

Library = Literal["numpy", "pandas", "polars", "arrow"]


@dataclass(frozen=True)
class Frame:
    native: Any
    library: Library
    names: list[str]
    as_array: bool = False  # for a model that was fitted without the names of its columns

    @classmethod
    def of(cls, data: Any) -> "Frame":
        if isinstance(data, np.ndarray) and data.ndim == 2:
            return cls(data, "numpy", [f"x{at}" for at in range(data.shape[1])])
        if hasattr(data, "iloc") and is_frame(data):
            if data.columns.has_duplicates:
                twice = data.columns[data.columns.duplicated()][0]
                raise InputError(f'The data has two columns named "{twice}". Rename one of them.')
            return cls(data, "pandas", [str(name) for name in data.columns.tolist()])
        if hasattr(data, "column_names") and hasattr(data, "from_arrays"):
            return cls(data, "arrow", list(data.column_names))
        data = to_polars(data)
        return cls(data, "polars", data.columns)

    def __len__(self) -> int:
        return len(self.native)

    def select(self, names: Sequence[str]) -> "Frame":
        if list(names) == self.names:
            return self
        if missing := [name for name in names if name not in self.names]:
            raise InputError(
                f"The rows to explain lack {listing(missing)}. Give them every input of the model."
            )
        places = [self.names.index(name) for name in names]
        match self.library:
            case "numpy":
                native = self.native[:, places]
            case "pandas":
                native = self.native.iloc[:, places]
            case _:
                native = self.native.select(list(names))
        return replace(self, native=native, names=list(names))

    def followed_by(self, other: "Frame") -> "Frame":
        """These rows and then those of `other`, which take the types of these."""
        if other.library != self.library:
            raise InputError(
                f"The data is a {self.library} table and the rows to explain are a {other.library} one. "
                "Give both in the same form."
            )
        more = other.select(self.names)
        try:
            native = self._stack(more.native)
        except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise InputError(f"The rows to explain do not fit the types of the data: {error}") from error
        recast = Frame(native[len(self) :], self.library, self.names)
        if not np.allclose(recast.coded()[0], more.coded()[0], rtol=1e-6, atol=0, equal_nan=True):
            raise InputError(
                "The rows to explain have a value that its column in the data cannot hold, such as a "
                "fraction among whole numbers or a new category. Give each column the same type in both."
            )
        return replace(self, native=native)

    def mix(self, sources: Ints, owners: Ints) -> Any:
        """A new table whose column c comes from the rows `sources[owners[c]]`."""
        if self.matrix is not None:
            block = np.empty((len(owners), sources.shape[1]), self.matrix.dtype)
            for column, owner, out in zip(self.matrix, owners, block, strict=True):
                column.take(sources[owner], out=out, mode="clip")
            return block.T if self.as_array else self._around(block)
        parts = [(self._column(at), sources[owner]) for at, owner in enumerate(owners)]
        if self.library == "polars":
            mixed = pl.DataFrame([column.gather(rows) for column, rows in parts])
            return mixed.to_numpy() if self.as_array else mixed
        if self.library == "arrow":
            return self.native.from_arrays(
                [column.take(rows) for column, rows in parts], schema=self.native.schema
            )
        if self.library == "numpy":
            return np.column_stack([column[rows] for column, rows in parts])
        import pandas as pd

        # Without its dtype, pandas would turn a column of objects into one of strings.
        taken = [pd.Series(column.array.take(rows), dtype=column.dtype, copy=False) for column, rows in parts]
        return pd.DataFrame(dict(enumerate(taken)), copy=False).set_axis(self.native.columns, axis=1)

    @cached_property
    def matrix(self) -> Numbers | None:
        """The columns as the rows of one array, if they are plain numbers of one type."""
        if self.library == "polars":
            kinds = set(self.native.dtypes)
            plain = kinds <= {pl.Float64, pl.Float32, pl.Int64, pl.Int32}
            plain = plain and not any(self.native.null_count().row(0))
        elif self.library == "arrow":
            return None
        else:
            kinds = set(self.native.dtypes.tolist()) if self.library == "pandas" else {self.native.dtype}
            plain = all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in kinds)
        if not plain or len(kinds) != 1:
            return None
        return np.ascontiguousarray((self.native if self.library == "numpy" else self.native.to_numpy()).T)

    def coded(self) -> tuple[Floats, Bools]:
        """Each column as floats that are equal where its values are, and which columns really are numbers."""
        if self.matrix is not None and (self.matrix.dtype.kind == "f" or self.matrix.max() < EXACT_IN_FLOAT):
            return self.matrix.astype(float, copy=False), np.ones(len(self.names), bool)
        numeric = np.array([_is_number(column) for column in self.polars])
        codes = [
            column.cast(pl.Float64) if number else _ranks(column)
            for column, number in zip(self.polars, numeric, strict=True)
        ]
        return np.array([column.to_numpy() for column in codes]), numeric

    def column(self, name: str) -> pl.Series:
        return self.select([name]).polars.to_series()

    def cell(self, name: str, row: int) -> Any:
        at = self.names.index(name)
        return self.polars.item(row, at) if self.matrix is None else self.matrix[at, row].item()

    @cached_property
    def polars(self) -> pl.DataFrame:
        if self.library == "numpy":
            columns = [self._column(at).tolist() for at in range(len(self.names))]
            return pl.DataFrame(dict(zip(self.names, columns, strict=True)), strict=False)
        return to_polars(self.native)

    def _column(self, at: int) -> Any:
        if self.library == "pandas":
            return self.native.iloc[:, at]
        return self.native.column(at) if self.library == "arrow" else self.native[:, at]

    def _around(self, block: Numbers) -> Any:
        if self.library == "polars":
            return pl.DataFrame(dict(zip(self.names, block, strict=True)))
        if self.library == "pandas":
            import pandas as pd

            return pd.DataFrame(block.T, columns=self.native.columns, copy=False)
        return block.T

    def _stack(self, more: Any) -> Any:
        if self.library == "numpy":
            return np.vstack([self.native, more.astype(self.native.dtype)])
        if self.library == "polars":
            return pl.concat([self.native, more.cast(self.native.schema)], rechunk=True)
        if self.library == "pandas":
            import pandas as pd

            return pd.concat([self.native, more.astype(self.native.dtypes)], ignore_index=True)
        import pyarrow as pa

        return pa.concat_tables([self.native, more.cast(self.native.schema)])


def _is_number(column: pl.Series) -> bool:
    if column.dtype.is_integer():
        return not (column.cast(pl.Float64).abs() >= EXACT_IN_FLOAT).any()
    return column.dtype.is_float() or column.dtype == pl.Boolean


def _ranks(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Categorical | pl.Enum | pl.Null):
        column = column.cast(pl.String)
    return (column.hash() if column.dtype.is_nested() else column).rank("dense").cast(pl.Float64)
