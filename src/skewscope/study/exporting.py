"""Writing a study out as a folder of tables that `feed audit` reads."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import polars as pl

from skewscope.errors import InputError
from skewscope.study.loading import StudyTables
from skewscope.tables.cells import guarded

TABLES = ("impressions", "posts", "sources", "viewers", "snapshots", "coverage")
MANIFEST = "study.json"


def write_folder(tables: StudyTables, folder: Path, suffix: str, *, pseudonymised: bool) -> dict[str, int]:
    """Write each table that has rows, in place of an earlier export. Returns the rows of each file."""
    earlier = _earlier_export(folder)
    tables = replace(tables, impressions=tables.impressions.hstack(tables.details))
    frames = {f"{name}.{suffix}": rows for name in TABLES if (rows := getattr(tables, name)).height}
    if not frames:
        raise InputError(
            "The study is empty. Fill it with `skewscope study add` or `skewscope collect` first."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".draft-") as draft:
        for name, rows in frames.items():
            if suffix == "csv":
                _as_text(rows).write_csv(Path(draft, name), datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
            else:
                rows.write_parquet(Path(draft, name))
        manifest = {"timezone": tables.timezone, "pseudonymised": pseudonymised}
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        for file in earlier:
            file.unlink()
        for name in frames:
            Path(draft, name).replace(folder / name)
    return {name: rows.height for name, rows in frames.items()}


def _earlier_export(folder: Path) -> list[Path]:
    """The tables of an earlier export, which must not be left beside the new ones."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and an export is a folder of tables. Name a folder.")
    names = (f"{name}.{suffix}" for name in TABLES for suffix in ("csv", "parquet"))
    present = [folder / name for name in names if (folder / name).exists()]
    if present and not (folder / MANIFEST).exists():
        raise InputError(
            f"{present[0]} is not from an earlier export and would be lost. Name another folder."
        )
    return present


def _as_text(rows: pl.DataFrame) -> pl.DataFrame:
    if "aliases" in rows.columns:
        rows = rows.with_columns(pl.col("aliases").list.join("|").replace("", None))
    return guarded(rows)
