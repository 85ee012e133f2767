"""The errors that a user can act on. The command line shows them without a traceback."""

from importlib import import_module
from typing import Any


class InputError(ValueError):
    """Bad input or usage. The message names the file, the place, the cause and the next step."""


class MissingExtraError(InputError, ImportError):
    """A feature needs an optional dependency that is not installed."""


def import_extra(module: str, *, extra: str) -> Any:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'This needs the "{extra}" extra ({error.name} is not installed). '
            f'In the skewscope checkout, run: pip install ".[{extra}]"'
        ) from error
