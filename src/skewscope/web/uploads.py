"""Audit uploaded files in a temporary folder that the report never mentions."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from fastapi import UploadFile

from skewscope.errors import InputError
from skewscope.feed import audit
from skewscope.report import Report


def audit_uploads(files: list[UploadFile], **options: Any) -> Report:
    with TemporaryDirectory() as folder:
        prefix = folder + os.sep
        try:
            report = audit([_saved(file, Path(folder)) for file in files], **options)
        except InputError as error:
            raise InputError(_without(prefix, str(error))) from None
    parts = ("tables", "summary", "warnings", "provenance")
    return replace(report, **{part: _without(prefix, getattr(report, part)) for part in parts})


def _saved(file: UploadFile, folder: Path) -> Path:
    """The name is kept as far as is safe, since it tells the format and may name the viewer."""
    name = (
        re.sub(r"[^\w .()-]", "_", re.split(r"[/\\]", file.filename or "")[-1])[-60:].lstrip(". ")
        or "capture"
    )
    if (folder / name).exists():
        raise InputError(f"Two of the files are called {name}. Rename one of them.")
    with (folder / name).open("wb") as copy:
        shutil.copyfileobj(file.file, copy)
    return folder / name


def _without(prefix: str, value: Any) -> Any:
    match value:
        case str():
            return value.replace(prefix, "")
        case list():
            return [_without(prefix, item) for item in value]
        case dict():
            return {key: _without(prefix, item) for key, item in value.items()}
        case pl.DataFrame():
            return value.with_columns(pl.col(pl.String).str.replace_all(prefix, "", literal=True))
    return value
