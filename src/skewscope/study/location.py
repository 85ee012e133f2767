"""A study is a SQLite file and, beside it, a TOML file of settings. Either path names it."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from skewscope.errors import InputError
from skewscope.options import PathLike

STORE_SUFFIX = ".study"
LARGEST_SETTINGS = 16 * 2**20


def is_settings(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def settings_path(study: PathLike) -> Path:
    path = Path(study).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder, and a study is a file. Name one, such as {path / 'my.study'}.")
    return path if is_settings(path) else path.with_suffix(".toml")


def store_path(study: PathLike) -> Path:
    path = Path(study).expanduser()
    if not is_settings(path):
        return path
    named = read_toml(path).get("store") if path.is_file() else None
    return path.parent / Path(str(named)).expanduser() if named else path.with_suffix(STORE_SUFFIX)


def profile_path(pseudonym: str) -> Path:
    """A viewer's browser profile. It holds their login, so it is kept away from the study's folder."""
    home = os.environ.get("SKEWSCOPE_HOME") or Path.home() / ".skewscope"
    return Path(home) / "profiles" / re.sub(r"[^\w-]", "_", pseudonym)


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST_SETTINGS:
        raise InputError(f"{path} is over 16 MB, which is too large for a study file. Check the path.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a study file. Check its brackets.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, which TOML must be. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Text values need quotes around them.") from None
