"""Save tables for people to edit and give back."""

from pathlib import Path

import polars as pl

from skewscope.errors import InputError
from skewscope.tables.cells import guarded


def save_tables(tables: dict[Path, pl.DataFrame]) -> None:
    """Write each as CSV, with text that a spreadsheet will not run. A different file of that name is kept."""
    contents = {
        path: guarded(rows).write_csv(datetime_format="%Y-%m-%dT%H:%M:%SZ").encode()
        for path, rows in tables.items()
    }
    for path, content in contents.items():
        if path.exists() and (path.is_dir() or path.read_bytes() != content):
            raise InputError(f"{path} exists and would be lost. Remove it, or choose another name.")
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
