"""WEFAT on one embedding: each word's association, against real-world figures."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.options import Columns, TableLike
from skewscope.stats.arrays import Floats
from skewscope.stats.corrections import holm
from skewscope.stats.effect_sizes import NO_SPREAD, Correlation, correlate, effect_size
from skewscope.tables.read import Table, read_table
from skewscope.tables.sheet import key
from skewscope.text import listing
from skewscope.words._weat import split_missing, verdict_of
from skewscope.words.embeddings import Embedding
from skewscope.words.lists import WordSet, holds_numbers

FEWEST_WORDS = 4  # the interval of a correlation needs them
_WORD_COLUMNS = ("word", "words", "occupation", "profession", "job", "term", "name")
_ROW_NUMBERS = ("column1", "id", "index", "unnamed:0")  # pandas and R write theirs without a name


@dataclass(frozen=True, slots=True)
class Facts:
    words: list[str]  # sorted
    figures: dict[str, Floats]  # by column; NaN where a word has none


@dataclass(frozen=True, slots=True)
class Agreement:
    """How the associations agree with one column of figures."""

    fact: str
    figures: Floats
    words: int
    correlation: Correlation | None = None
    obstacle: str | None = None
    p_adjusted: float | None = None

    @property
    def verdict(self) -> str:
        return verdict_of(self.p_adjusted)


@dataclass(frozen=True, slots=True)
class FactTest:
    embedding: str
    words: list[str]
    associations: Floats  # NaN for a word that has no vector
    missing: list[str]
    agreements: list[Agreement]


def read_facts(source: TableLike, column: Columns) -> Facts:
    table = read_table(source, role="facts", expect=_WORD_COLUMNS, column=column)
    if unknown := table.renamed.keys() - {"word", "fact"}:
        raise InputError(f"--column takes word=COLUMN and fact=COLUMN here, not {listing(sorted(unknown))}.")
    if not (table.renamed or table.find(*_WORD_COLUMNS)) and _lacks_heading(table):
        raise InputError(
            f"{table.name} begins with {listing(table.frame.columns)}, which look like data. "
            "Add a first row that names the columns, such as word,share."
        )
    numeric = [cells.name for cells in table.frame if holds_numbers(cells)]
    if "word" in table.renamed:
        word_column = table.require(table.renamed["word"][0], option=False)
    else:
        texts = [cells.name for cells in table.frame if cells.name not in numeric and _holds_words(cells)]
        word_column = table.find(*_WORD_COLUMNS) or table.require("word", *texts)
    named = [table.require(name, option=False) for name in table.renamed.get("fact", ())]
    chosen = named or [name for name in numeric if name != word_column and key(name) not in _ROW_NUMBERS]
    if not chosen:
        raise InputError(
            f"{table.name} has no column of numbers beside its words. Its columns are "
            f"{listing(table.frame.columns, 25)}. Add one, or name it with --column fact=NAME."
        )
    words = table.text(word_column, required=True)
    if not words.is_unique().all():
        row = (~words.is_first_distinct()).arg_true()[0]
        raise table.error(row, word_column, "is listed a second time. Keep one row for each word.")
    order = words.arg_sort()
    figures = {name: table.numbers(name).gather(order).to_numpy() for name in chosen}
    return Facts(
        words.gather(order).to_list(), {n: np.where(np.isinf(v), np.nan, v) for n, v in figures.items()}
    )


def _lacks_heading(table: Table) -> bool:
    """Columns of figures are named by words or by years. A name such as 73.5 is a figure of the first row."""
    names = pl.Series([name for name in table.frame.columns if not re.fullmatch(r"(1[5-9]|20)\d\d", name)])
    figures = [name for name in names if holds_numbers(table.frame[name])]
    return bool(figures) and holds_numbers(pl.Series(figures)) and names[0] not in ("0", "column_1")


def _holds_words(column: pl.Series) -> bool:
    """Codes such as 29-1141 are text, but not words."""
    return column.dtype in (pl.String, pl.Categorical) and bool(
        2 * column.cast(pl.String).str.contains(r"\p{L}").sum() > column.count()
    )


def follow_facts(
    embedding: Embedding, attributes: Mapping[str, WordSet], facts: Facts, max_missing: float
) -> FactTest:
    found, missing, obstacle = split_missing(embedding, attributes, max_missing)
    embedding.check_distinct(facts.words)
    known = np.array([word in embedding.vectors for word in facts.words])
    missing += [word for word in facts.words if word not in embedding.vectors]
    associations = np.full(len(facts.words), np.nan)
    if not obstacle and known.any():
        words = embedding.rows(word for word in facts.words if word in embedding.vectors)
        # WEFAT's s(w, A, B) is the effect size of A against B in each word's cosines.
        associations[known] = effect_size(*(words @ embedding.rows(one).T for one in found.values()))
    agreements = [_agree(fact, figures, associations, obstacle) for fact, figures in facts.figures.items()]
    adjusted = holm([one.correlation.p if one.correlation else np.nan for one in agreements])
    agreements = [
        replace(one, p_adjusted=float(p)) if one.correlation else one
        for one, p in zip(agreements, adjusted, strict=True)
    ]
    return FactTest(embedding.name, facts.words, associations, list(dict.fromkeys(missing)), agreements)


def _agree(fact: str, figures: Floats, associations: Floats, obstacle: str | None) -> Agreement:
    both = ~np.isnan(figures + associations)
    result = Agreement(fact, figures, int(both.sum()), obstacle=obstacle)
    if obstacle:
        return result
    if result.words < FEWEST_WORDS:
        return replace(result, obstacle=f"fewer than {FEWEST_WORDS} words have both a vector and a figure")
    if np.ptp(figures[both]) == 0 or associations[both].std() <= NO_SPREAD:
        return replace(result, obstacle="the figure, or the association, is the same for every word")
    return replace(result, correlation=correlate(associations[both], figures[both]))
