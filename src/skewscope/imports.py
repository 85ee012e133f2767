"""Importing the code that a user names."""

import sys
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from skewscope.errors import InputError


def import_object(reference: str) -> Any:
    """`module:name` from the current folder or the installed packages, or `path/to/module.py:name`."""
    module, _, name = reference.rpartition(":")
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).resolve().parent, Path(module).stem
    sys.path.insert(0, str(folder))
    try:
        return reduce(getattr, name.split("."), import_module(module))
    except Exception as error:
        raise InputError(f"{reference} cannot be imported: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(folder))
