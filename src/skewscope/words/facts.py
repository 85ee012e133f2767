"""WEFAT on one embedding: each word's association, against real-world figures."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.formats.tables import Table, read_table
from skewscope.options import Columns, TableLike
from skewscope.report.wording import listing
from skewscope.stats.arrays import Floats
from skewscope.stats.corrections import holm
from skewscope.words.association import NO_SPREAD, Correlation, correlate, normalised_associations
from skewscope.words.comparison import split_missing, verdict_of
from skewscope.words.embeddings import Embedding
from skewscope.words.lists import WordSet

FEWEST_WORDS = 4  # the interval of a correlation needs them
_WORD_COLUMNS = ("word", "words", "occupation", "profession", "job", "term", "name")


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
    numeric = [name for name in table.frame.columns if _holds_numbers(table, name)]
    if "word" in table.renamed:
        word_column = table.require(table.renamed["word"][0], option=False)
    else:
        texts = [name for name in table.frame.columns if name not in numeric]
        word_column = table.find(*_WORD_COLUMNS) or table.require("word", *texts)
    named = [table.require(name, option=False) for name in table.renamed.get("fact", ())]
    # An unnamed column of numbers is the index that pandas or R wrote.
    chosen = named or [name for name in numeric if name not in (word_column, "column_1")]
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


def _holds_numbers(table: Table, name: str) -> bool:
    """Most of its cells are numbers, so that a slip in one is an error and does not hide the column."""
    cells = table.frame[name].drop_nulls()
    if cells.dtype.is_numeric() or cells.dtype not in (pl.String, pl.Categorical):
        return cells.dtype.is_numeric()
    return bool(
        2 * cells.cast(pl.String).str.contains(r"^[-+−]?[\d.,' ]*\d\s*(%|[eE][-+]?\d+)?$").sum() > len(cells)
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
        associations[known] = normalised_associations(words, *map(embedding.rows, found.values()))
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
