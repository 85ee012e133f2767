"""Save a file without risking the one that is there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skewscope.errors import InputError


def check_folder(target: Path) -> None:
    if not target.parent.is_dir():
        raise InputError(f"Cannot save {target}: there is no folder {target.parent}. Make it first.")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A draft that becomes `target` once it is whole, so that a full disk does not cost the old file."""
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
