"""Whose a file is, when it names no viewer and its own name does not tell it from another's."""

import re
from collections.abc import Iterable
from pathlib import Path

from skewscope.tables.files import stem_of

_WHEN = re.compile(
    r"(?i)20\d\d[-_.]?[01]\d[\d_.T-]*|\d\d?[-_.]\d\d?[-_.]\d{2,4}|(?<![a-z])(day|week|wave|round|run)[-_ ]?\d+"
)


def owners_of(items: Iterable[object]) -> dict[Path, str]:
    """The viewer of each file, if several folders hold files of one name: `anna` for anna/2024-03-09.csv.

    That is the folder's name, with the file's own if that varies too. A date names nobody.
    """
    paths = {item: (item.parent.name, stem_of(item)) for item in items if isinstance(item, Path)}
    if len(set(paths.values())) == len({stem for _, stem in paths.values()}):
        return {}
    names = {path: [_WHEN.sub("", part).strip("-_. ") for part in parts] for path, parts in paths.items()}
    folders, stems = map(set, zip(*names.values(), strict=True))
    if len(folders) == 1:
        return {}
    return {path: folder if len(stems) == 1 else f"{folder}/{stem}" for path, (folder, stem) in names.items()}
