"""A study is a SQLite file and, beside it, a TOML file of settings. Either path names it."""

import os
import tomllib
from pathlib import Path
from typing import Any

from skewscope.errors import InputError

STORE_SUFFIX = ".study"


def is_settings(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def settings_path(study: str | os.PathLike[str]) -> Path:
    path = Path(study).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder, and a study is a file. Name one, such as {path / 'my.study'}.")
    return path if is_settings(path) else path.with_suffix(".toml")


def store_path(study: str | os.PathLike[str]) -> Path:
    path = Path(study).expanduser()
    if not is_settings(path):
        return path
    named = read_toml(path).get("store") if path.is_file() else None
    return path.parent / Path(str(named)).expanduser() if named else path.with_suffix(STORE_SUFFIX)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, which TOML must be. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Text values need quotes around them.") from None
