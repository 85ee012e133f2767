"""Sets of words: the paper's, and the user's own."""

import os
import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.errors import InputError
from skewscope.options import Names
from skewscope.tables.files import DATA_SUFFIXES, MB, read_json, read_text, stem_of, suffix_of
from skewscope.tables.sheet import key
from skewscope.text import listing

MOST_WORDS = 1_000  # in one set; published tests have 6 to 50
OWN_TEST = "custom"
_HEADINGS = ("word", "term", "occupation", "name", "target", "attribute")


@dataclass(frozen=True, slots=True)
class WordSet:
    label: str
    words: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class WordTest:
    name: str
    sets: Mapping[str, WordSet]  # x, y, a, b


@cache
def _paper() -> dict[str, Any]:
    return tomllib.loads(resources.files(__package__).joinpath("caliskan.toml").read_text("utf-8"))


def paper_lists() -> dict[str, WordSet]:
    return {
        name: WordSet(one["label"], tuple(one["words"].split())) for name, one in _paper()["lists"].items()
    }


def paper_tests() -> list[WordTest]:
    lists = paper_lists()
    return [
        WordTest(name, {role: lists[words] for role, words in zip("xyab", sets, strict=True)})
        for name, sets in _paper()["tests"].items()
    ]


def chosen_tests(names: Any, **given: Names | None) -> list[WordTest]:
    """The paper's tests that `names` picks, then the user's own. With neither, all of the paper's."""
    paper = paper_tests()
    known = {key(test.name): test for test in paper} | {str(n): test for n, test in enumerate(paper, start=1)}
    tests = {}
    for name in _split([names] if isinstance(names, str | int) else list(names or ())):
        if key(name) not in known:
            raise InputError(
                f'There is no test "{name}". Choose from {", ".join(test.name for test in paper)}.'
            )
        tests[known[key(name)].name] = known[key(name)]
    if lacking := [f"--{role}" for role, words in given.items() if words is None]:
        if len(lacking) < len(given):
            raise InputError(f"A test of your own needs --x, --y, --a and --b. Add {listing(lacking)}.")
        return list(tests.values()) or paper
    sets = opposed_sets(x=given["x"], y=given["y"], fewest=2) | opposed_sets(a=given["a"], b=given["b"])
    return [*tests.values(), WordTest(OWN_TEST, sets)]


def opposed_sets(*, fewest: int = 1, **given: Any) -> dict[str, WordSet]:
    """Two sets that share no word, by the names of their options."""
    sets = {role: _word_set(role, words, fewest) for role, words in given.items()}
    first, second = sets.values()
    if shared := sorted(set(first.words) & set(second.words)):
        options = listing(f"--{role}" for role in sets)
        raise InputError(f"{options} both hold {listing(shared)}. Keep each word in one of them.")
    return sets


def check_share(max_missing: float) -> None:
    if not 0 <= max_missing <= 1:
        raise InputError(f"--max-missing is a share from 0 to 1, such as 0.2, but was given {max_missing}.")


def _word_set(role: str, given: Any, fewest: int) -> WordSet:
    items = [given] if isinstance(given, str | os.PathLike) else list(given)
    only = str(items[0]) if len(items) == 1 else ""
    if only and _is_file(items[0]):
        label, words = stem_of(Path(only)), _read_words(Path(only))
    elif only in paper_lists():
        return paper_lists()[only]
    else:
        words = _split(items)
        label = f"“{', '.join(words[:2])}{', …' if len(words) > 2 else ''}”"
    where = f"--{role} ({only})" if only and _is_file(items[0]) else f"--{role}"
    if not fewest <= len(words) <= MOST_WORDS:
        raise InputError(
            f"{where} needs from {fewest} to {MOST_WORDS:,} words, set apart by commas or line breaks, "
            f"and has {len(words):,}."
        )
    if twice := [word for word, times in Counter(words).items() if times > 1]:
        raise InputError(f"{where} lists {listing(twice)} more than once. List each word once.")
    return WordSet(label, tuple(words))


def _is_file(item: Any) -> bool:
    """A name that is plainly a file's counts as one, so that a slip in it is not taken for a word."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    named_so = "," not in item and ("/" in item or suffix_of(Path(item)) in (".txt", *DATA_SUFFIXES))
    return named_so or os.path.isfile(item)  # noqa: PTH113 (Path raises on a long list of words)


def _read_words(path: Path) -> list[str]:
    if suffix_of(path) == ".json":
        words = read_json(path, MB)
        if not (isinstance(words, list) and all(isinstance(word, str) for word in words)):
            raise InputError(f'{path} is not a list of words. Save it like ["rose", "tulip"].')
    elif suffix_of(path) in DATA_SUFFIXES:
        words = _table_words(path)
    else:
        lines = read_text(path, MB).removeprefix("\ufeff").splitlines()
        words = [line for line in lines if not line.startswith("# ")]
    return _split(words)


def _table_words(path: Path) -> list[str]:
    """The cells below a heading such as `word`, or else all cells but those of a column of numbers."""
    from skewscope.tables.read import read_table

    cells = read_table(path, header=False).frame
    for column in ([str(cell) for cell in column.drop_nulls()] for column in cells):
        for at, cell in enumerate(column[:-1]):
            if key(cell).removesuffix("s") in _HEADINGS:
                return column[at + 1 :]
            if cell.isalpha():  # below a plain word, "name" is one of the words
                break
    if numeric := [column for column in cells if holds_numbers(column[1:])]:
        # Above row numbers or counts, anything but a number shows that the first row is the heading.
        cells = cells.drop(column.name for column in numeric)[0 if holds_numbers(numeric[0][:1]) else 1 :]
    return [str(cell) for row in cells.rows() for cell in row if cell is not None]


def holds_numbers(column: pl.Series) -> bool:
    """Most of its cells are numbers, so that a slip in one is an error and does not hide the column."""
    cells = column.drop_nulls()
    if cells.dtype.is_numeric() or cells.dtype not in (pl.String, pl.Categorical):
        return cells.dtype.is_numeric()
    return bool(
        2 * cells.cast(pl.String).str.contains(r"^[-+−]?[\d.,' ]*\d\s*(%|[eE][-+]?\d+)?$").sum() > len(cells)
    )


def _split(items: list[Any]) -> list[str]:
    parts = (part for item in items for part in re.split(r"[,;\t\n]", str(item)))
    return [word for part in parts if (word := unicodedata.normalize("NFC", part).strip().strip('"“”'))]
