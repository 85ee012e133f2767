"""Replace participants' names, wherever a report holds them, and leave all other text as it is.

A distinctive name is replaced anywhere, in any letter case and with any separator between its words. A name
that could be ordinary text, such as `7`, `a` or `May`, is replaced only where it must be a viewer: in a
column of viewers, or after the word `viewer`.
"""

import calendar
import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import polars as pl

from skewscope.report.parts import Participant

_VIEWER_COLUMN = re.compile(r"(viewer|reader|account)(_[ab])?")
_SIDE_COLUMNS = ("a", "b", "group")  # hold a viewer or a label
_SOURCE_COLUMNS = ("source", "value")

_WORD = re.compile(r"[^\W\d_]+|\d+|[^\w\s\x00-\x7f]")
_INTRODUCED = re.compile(r'\b(?:viewer|reader|account)(s?) "?', re.IGNORECASE)
_NEXT_IN_LIST = re.compile(r'"?(?: \([^()]*\))?(?:,| and| or) "?(?![\d,]+ more\b)')
_FEED = re.compile(r"(.+) \(.*\)", re.DOTALL)  # how one of an account's several feeds is named

# The words of the reports' own sentences that someone might also call an account.
_PROSE = """
    about account ads after against age all and any are baseline before best bias boosted both buried but can
    cannot case chance clock control could data day days default did does each every feed file first flat folder
    for from full had has have here how its label last lift like line list log long low main many mean model
    more most much name new newest none nor not now off old one only other our out over own page paper per
    points pool post posts rank rate raw read reader real replay report row same sample saw seen set share show
    side slot small snapshot some source still study table tell test than that the their them then they this
    time too top true two under unit use user viewer was week were what when which who will with would yes you
"""
_ORDINARY = {*_PROSE.split(), *(month.lower() for month in [*calendar.month_name, *calendar.month_abbr])}


class Pseudonyms:
    """The key from each participant's name to a pseudonym, and its use on sentences and tables."""

    def __init__(
        self, participants: Iterable[Participant], tables: Sequence[pl.DataFrame], keep: Iterable[str] = ()
    ) -> None:
        """Whoever stands in a column of viewers is a participant too. Phrases in `keep` are never changed."""
        given = [one for one in participants if one.name]
        unlisted = _unlisted(given, tables)
        everyone = given + unlisted
        names = [*_shuffled(given), *_shuffled(unlisted)]
        self.key = {
            name: f"anon-{at:0{len(str(len(given) or len(names)))}}" for at, name in enumerate(names, start=1)
        }
        self.key |= {one.name: one.pseudonym for one in everyone if one.pseudonym}
        self._exact = {alias: self.key[one.name] for one in everyone for alias in one.aliases} | self.key
        self._lengths = sorted({len(name) for name in self._exact}, reverse=True)
        self._folded = {_folded(name): pseudonym for name, pseudonym in self._exact.items()}

        sources = _values(tables, _SOURCE_COLUMNS) if everyone else set()
        self._labels = _shared_labels(tables) - sources
        ordinary = _ORDINARY | {_folded(word) for table in tables for word in table.columns}
        ordinary |= set(map(_folded, self._labels))
        # None marks a phrase that is kept. "Anna Rossi" is also looked for as "annarossi".
        self._phrases: dict[str, str | None] = {
            spelling: pseudonym
            for name, pseudonym in self._folded.items()
            if name not in ordinary and not _is_short(name)
            for spelling in (re.sub(r"(?<=\D) (?=\D)", "", name), name)
        }
        self._clues = sorted({max(_WORD.findall(phrase), key=len) for phrase in self._phrases})
        # The Chicago Tribune is not the viewer called Chicago.
        others = [source for source in sources if _is_longer_name(source, self._phrases)]
        self._phrases = dict.fromkeys(map(_folded, [*keep, *others, *self.key.values()])) | self._phrases
        self._beginnings = {
            phrase[: word.end()] for phrase in self._phrases for word in _WORD.finditer(phrase)
        }

    def sentence(self, text: str) -> str:
        if not self.key:
            return text
        parts, done = [], 0
        found = sorted([*self._introduced(text), *self._distinctive(text)], key=lambda at: (at[0], -at[1]))
        for start, end, pseudonym in found:
            if start >= done:
                parts += [text[done:start], pseudonym or text[start:end]]
                done = end
        return "".join(parts) + text[done:]

    def viewer(self, name: str) -> str:
        """The pseudonym of a name that is known to be a viewer's, or one of its feeds'."""
        if pseudonym := self._exact.get(name):
            return pseudonym
        for length in self._lengths:
            if name[length : length + 2] == " (" and (pseudonym := self._exact.get(name[:length])):
                return pseudonym + self.sentence(name[length:])
        return self._folded.get(_folded(name)) or self.sentence(name)

    def cell(self, column: str, text: str) -> str:
        """`text` as a value of a column, or of a parameter, of that name."""
        if _VIEWER_COLUMN.fullmatch(column) or (column in _SIDE_COLUMNS and text not in self._labels):
            return self.viewer(text) if text else text
        if column in _SOURCE_COLUMNS and not _is_short(name := _folded(text)) and name in self._folded:
            return self._folded[name]
        return self.sentence(text)

    def table(self, table: pl.DataFrame) -> pl.DataFrame:
        changed = table.with_columns(self._column(column) for column in table) if self.key else table
        changed = _in_order_of_pseudonyms(table, changed) if self.key else table
        with suppress(pl.exceptions.DuplicateError):
            changed = changed.rename({name: self.sentence(name) for name in changed.columns})
        return changed

    def _column(self, column: pl.Series) -> pl.Series:
        if column.dtype == pl.List(pl.String):
            items = column.explode().drop_nulls().unique()
            new = {item: self.cell(column.name.removesuffix("s"), item) for item in items}
            return column.list.eval(pl.element().replace(new)) if new else column
        if column.dtype not in (pl.String, pl.Categorical, pl.Enum) and not _holds_viewers(column):
            return column
        texts = column.cast(pl.String).drop_nulls().unique()
        if not _holds_viewers(column) and column.name not in (*_SIDE_COLUMNS, *_SOURCE_COLUMNS):
            # A column may hold a million ids, few of which are worth a closer look.
            clues = [*self._clues, "viewer", "reader", "account"]
            texts = texts.filter(texts.str.to_lowercase().str.contains_any(clues))
        new = {text: hidden for text in texts if (hidden := self.cell(column.name, text)) != text}
        return column.cast(pl.String).replace(new) if new else column

    def _distinctive(self, text: str) -> Iterator[tuple[int, int, str | None]]:
        """Each run of whole words that is a known phrase."""
        words = list(_WORD.finditer(text))
        for at, first in enumerate(words):
            phrase, end = "", first.start()
            for word in (words[later] for later in range(at, len(words))):
                phrase += " " * (word.start() > end) + word[0].lower()
                if phrase not in self._beginnings:
                    break
                end = word.end()
                if phrase in self._phrases:
                    yield first.start(), end, self._phrases[phrase]

    def _introduced(self, text: str) -> Iterator[tuple[int, int, str | None]]:
        """The name after `viewer`, and the list of names after `viewers`."""
        for word in _INTRODUCED.finditer(text):
            listed, start = [], word.end()
            while name := self._name_at(text, start):
                listed.append((start, end := start + len(name), self._exact[name]))
                if not (word[1] and (more := _NEXT_IN_LIST.match(text, end))):
                    break
                start = more.end()
            # In "4 viewers a side" there is no list, and so no viewer a.
            if not (word[1] and len(listed) == 1 and re.match(r" (?!and\b)[a-z]", text[listed[0][1] :])):
                yield from listed

    def _name_at(self, text: str, start: int) -> str | None:
        for length in self._lengths:
            name, after = text[start : start + length], text[start + length : start + length + 2]
            if name in self._exact and not re.match(r"\w|[.,]\d|%", after):
                return name
        return None


def _unlisted(participants: list[Participant], tables: Sequence[pl.DataFrame]) -> list[Participant]:
    known = {spelling for one in participants for spelling in (one.name, *one.aliases)}
    columns = (column for table in tables for column in table if _holds_viewers(column))
    cells = {name for column in columns for name in column.unique().drop_nulls().cast(pl.String)} - known
    feeds = {name for name in cells if any(name[: at.start()] in known for at in re.finditer(r" \(", name))}
    accounts = {feed[1] if (feed := _FEED.fullmatch(name)) else name for name in cells - feeds}
    return [Participant(name) for name in accounts if name]


def _holds_viewers(column: pl.Series) -> bool:
    named = column.dtype in (pl.String, pl.Categorical, pl.Enum) or column.dtype.is_integer()
    return named and bool(_VIEWER_COLUMN.fullmatch(column.name))


def _values(tables: Sequence[pl.DataFrame], names: Sequence[str]) -> set[str]:
    columns = (table[name] for table in tables for name in names if name in table.columns)
    return {text for column in columns for text in column.unique().drop_nulls().cast(pl.String)}


def _shared_labels(tables: Sequence[pl.DataFrame]) -> set[str]:
    """Labels that are more than one viewer's own name again: a bot called `left` must not erase the label."""
    labelled = [table for table in tables if {"viewer", "label"} <= set(table.columns)]
    pairs = (table.select(pl.col("viewer", "label").cast(pl.String)).unique() for table in labelled)
    others = [pair.filter(~pl.col("viewer").str.starts_with(pl.col("label"))) for pair in pairs]
    return _values(others, ["label"])


def _folded(name: str) -> str:
    """What the spellings of a name share: `Anna_Rossi` and `@anna.rossi` both give `anna rossi`."""
    folded, end = "", 0
    for word in _WORD.finditer(name):
        folded += " " * (bool(folded) and word.start() > end) + word[0].lower()
        end = word.end()
    return folded or name


def _is_short(folded: str) -> bool:
    """Two letters, or a number that a sentence could hold: larger ones are written with commas."""
    bare = folded.replace(" ", "")
    return not _WORD.search(bare) or (bare.isascii() and len(bare) <= (4 if bare.isdigit() else 2))


def _is_longer_name(source: str, phrases: Mapping[str, str | None]) -> bool:
    """Several words, of which one happens to be a viewer's whole name. A handle or a link is no such case."""
    words = _folded(source).split()
    pairs = {" ".join(words[at : at + size]) for size in (2, 3) for at in range(len(words))} - {words[-1]}
    return (
        " " in source.strip()
        and not re.search("[@/]", source)
        and any(word.isalpha() and word in phrases for word in words)
        and not pairs & phrases.keys()
    )


def _shuffled(participants: list[Participant]) -> list[str]:
    """In an order that the whole list of names decides, and that no part of it gives away."""
    names = sorted({one.name for one in participants})
    salt = hashlib.sha256(json.dumps(names).encode()).digest()
    return sorted(names, key=lambda name: hashlib.sha256(salt + name.encode(errors="replace")).digest())


def _in_order_of_pseudonyms(table: pl.DataFrame, hidden: pl.DataFrame) -> pl.DataFrame:
    """Rows in the alphabetical order of the real names would give the key away. Those of all viewers stay first."""
    names = [column.drop_nulls().unique(maintain_order=True) for column in table if _holds_viewers(column)]
    alphabetical = any(
        column.cast(pl.String).is_sorted() or column.cast(pl.String).str.to_lowercase().is_sorted()
        for column in names
        if len(column) > 1
    )
    return hidden.sort([column.name for column in names], maintain_order=True) if alphabetical else hidden
