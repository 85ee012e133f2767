"""What is measured of each impression: whether its post is of a kind, or a number."""

import operator
import re
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
import polars as pl
from scipy import sparse

from skewscope.errors import InputError
from skewscope.stats.arrays import Bools, Floats, Ints
from skewscope.tables import cells
from skewscope.tables.sheet import key
from skewscope.text import listing

NONE = "(none)"
NEARLY_ALL = 0.9  # where this share of a column's values are numbers, the rest are slips
MOST_CODES = 50  # up to so many whole numbers are categories to --by
_CONDITION = re.compile(r"(.+?)\s*(!=|<=|>=|=|<|>)\s*(.*)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# "none" is a label that people give, and so is no way of writing that there is no label.
_NO_VALUE = [word for word in (*cells.ABSENT, "") if word != "none"]
_SAME = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclass(frozen=True, slots=True)
class Condition:
    """`topic=health`, `toxicity>0.5`, or just a column."""

    column: str
    relation: str | None = None
    value: str = ""

    @classmethod
    def of(cls, text: str) -> "Condition":
        if not (found := _CONDITION.fullmatch(text.strip())):
            return cls(text.strip())
        if not found[3]:
            raise InputError(f'"{text}" has no value. Write it like topic=health, or just topic.')
        return cls(*found.groups())


@dataclass(frozen=True, slots=True)
class Outcome:
    """One or more measures of one column. Impressions with the same cell share a code."""

    names: list[str]
    codes: Ints  # for each row
    values: sparse.csr_array  # codes × measures
    known: Bools  # for each code
    limits: tuple[float, float] = (0, 1)  # the least and the most that a value is seen to be, or can be
    is_share: bool = True
    is_list: bool = False  # every value of the column, and not one that the user named
    is_floored: bool = False  # its figures vary at least as much as counts of independent slots do
    labeller: str | None = None  # the model or the rules that made the column
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def of_rows(self) -> Floats:
        """The first measure for each row, with NaN where it is not known."""
        return np.where(self.known, self.values[:, [0]].toarray()[:, 0], np.nan)[self.codes]

    def with_missing(self) -> "Outcome":
        """The measures with 0 for no value, and one more: whether there is none."""
        values = sparse.hstack([self.values, sparse.csr_array(1.0 * ~self.known[:, None])], format="csr")
        return replace(self, values=values, known=np.ones_like(self.known))


def coded(values: pl.Series) -> tuple[Ints, pl.Series]:
    """Each row's place among the distinct values in order, with null last."""
    if (words := cells.dictionary(values)) is None:
        distinct = values.unique().sort(nulls_last=True)
        return values.rank("dense").fill_null(len(distinct)).to_numpy().astype(np.intp) - 1, distinct
    physical = values.to_physical().fill_null(len(words)).to_numpy()
    used = np.flatnonzero(np.bincount(physical))
    texts = words.extend_constant(None, 1).gather(used)
    order, place = texts.arg_sort(nulls_last=True).to_numpy(), np.zeros(len(words) + 1, np.intp)
    place[used[order]] = np.arange(len(used))
    return place[physical], texts.gather(order)


def levels(values: pl.Series) -> tuple[Ints, list[str | None]]:
    """As `coded`, as text in any letter case, and in the order of numbers if all are."""
    codes, distinct = coded(values)
    text = cells.to_text(distinct)
    numbers = text.cast(pl.Float64, strict=False)
    merged, _ = coded(numbers if numbers.count() == text.count() else text.str.to_lowercase())
    commonest = np.lexsort((-np.bincount(codes), merged))
    return merged[codes], text.gather(commonest[np.diff(merged[commonest], prepend=-1) > 0]).to_list()


def numbers_of(name: str, values: pl.Series) -> Floats:
    """A column that must hold numbers, with NaN for no value."""
    codes, distinct = coded(values)
    if (numbers := _numbers(name, distinct)) is None:
        shown = listing((f'"{value}"' for value in distinct.drop_nulls()), 3)
        raise InputError(f'Column "{name}" must hold numbers, and has {shown}.')
    return numbers[codes]


def outcome_of(text: str, values: pl.Series, wanted: pl.Series | None = None) -> Outcome:
    """The outcome that `--of` names. `wanted` has, for each row, the values that count for it."""
    condition = Condition.of(text)
    if condition.relation in _ORDERS:
        limit = numbers_of(text, pl.Series([condition.value]))[0]
        codes, distinct = coded(values)
        numbers = numbers_of(condition.column, distinct)
        return _single(text, codes, _ORDERS[condition.relation](numbers, limit), ~np.isnan(numbers))
    if condition.relation:
        return _of_kind(text, condition, values, wanted)
    codes, distinct = coded(values)
    if (found := _numbers(text, distinct)) is None:
        listed = _each_value(text, codes, distinct)
        return replace(listed, names=[f"{text}={name}" for name in listed.names])
    known = ~np.isnan(found)
    is_share = bool(np.isin(found[known], (0, 1)).all())
    limits = (0, 1) if is_share else (float(found[known].min()), float(found[known].max()))
    return replace(_single(text, codes, found, known), limits=limits, is_share=is_share)


def outcome_by(column: str, values: pl.Series) -> Outcome:
    """The outcome that `--by` names: each value, with no value as one of them. A score is its mean."""
    codes, distinct = coded(values)
    numbers = (
        cells.present(cells.to_text(distinct))
        .drop_nulls()
        .str.replace(",", ".")
        .cast(pl.Float64, strict=False)
    )
    is_score = len(numbers) > MOST_CODES or (numbers % 1 != 0).any()
    if key(column) != "source" and is_score and not numbers.has_nulls():
        return outcome_of(column, values)
    return _each_value(column, codes, cells.to_text(distinct).fill_null(NONE), every=True)


def _single(name: str, codes: Ints, values: Floats | Bools, known: Bools) -> Outcome:
    return Outcome([name], codes, sparse.csr_array(np.where(known, values, 0.0)[:, None]), known)


def _numbers(name: str, distinct: pl.Series) -> Floats | None:
    if distinct.dtype == pl.Boolean or key(name) == "source":
        return None
    text = cells.present(cells.to_text(distinct))
    if (
        not text.count()
        or text.str.contains(r"^[-+−]?[\d.,' ]*\d[.,]?([eE][-+]?\d+)? ?%?$").sum() < NEARLY_ALL * text.count()
    ):
        return None
    try:
        numbers = cells.to_numbers(text)
        cells.refuse(numbers.is_infinite(), "is infinite. Correct it, or leave the cell empty.")
    except cells.CellError as error:
        raise InputError(f'"{text[error.row]}" in column "{name}" {error.cause}') from None
    return numbers.to_numpy()


def _spelled(text: pl.Expr) -> pl.Expr:
    """One spelling for `#Cats` and `cats`, and for `1`, `1.0`, `yes` and `TRUE`."""
    word = text.str.strip_chars(" '\"").str.to_lowercase().str.strip_prefix("#")
    return word.str.replace(r"^([-+]?\d+)[.,]0+$", "$1").replace(_SAME)


def _parts(column: str, text: pl.Series) -> tuple[pl.DataFrame, Bools, tuple[str, ...]]:
    """The values in each distinct cell (cell, part, word), which cells are known, and a note on any list."""
    known = ~text.fill_null("").str.to_lowercase().is_in(_NO_VALUE)
    whole = pl.DataFrame({"part": text}).with_row_index("cell").filter(known)
    if key(column) in ("source", "sharedby", "label", "post", "url", "text"):
        return whole.with_columns(word=pl.col("part")), known.to_numpy(), ()

    def split(pattern: str) -> pl.DataFrame:
        inner = pl.col("part").str.replace(r"^\[(.*)\]$", "$1").str.extract_all(pattern)
        parts = whole.with_columns(inner).explode("part").with_columns(pl.col("part").str.strip_chars(" '\""))
        return parts.filter(pl.col("part") != "").with_columns(word=_spelled(pl.col("part")))

    are_tags = key(column).endswith(("tag", "tags")) or whole["part"].str.starts_with("#").all()
    parts, by_space = split(r"[^|;,]+"), split(r"[^|;,\s]+")
    # Spaces part tags, and other values if nearly every word also stands alone in some cell.
    stand_alone = by_space["word"].unique().is_in(parts["word"].implode()).mean() or 0
    if (are_tags and parts.height <= whole.height) or stand_alone >= NEARLY_ALL:  # type: ignore[operator]
        parts = by_space
    notes = [f'A cell of "{column}" with several values counts for each.'] * (parts.height > whole.height)
    if are_tags and not known.all():
        notes.append(f'A post with an empty cell in "{column}" has no tags.')
    return parts.unique(["cell", "word"], maintain_order=True), (known | are_tags).to_numpy(), tuple(notes)


def _each_value(column: str, codes: Ints, distinct: pl.Series, *, every: bool = False) -> Outcome:
    text = cells.to_text(distinct)
    parts, known, notes = _parts(column, text)
    if every:
        lacking = text.alias("part").to_frame().with_row_index("cell").join(parts, on="cell", how="anti")
        parts = pl.concat([parts, lacking.with_columns(word="part")])
    parts = parts.with_columns(rows=np.bincount(codes)[parts["cell"].to_numpy()])
    names = parts.group_by("word").agg(pl.col("part").sort_by(-pl.col("rows"), "part").first()).sort("part")
    value = parts["word"].replace_strict(names["word"], np.arange(names.height), return_dtype=pl.Int64)
    values = sparse.csr_array((np.ones(parts.height), (parts["cell"], value)), (len(text), names.height))
    if not names.height:
        raise InputError(f'Column "{column}" has no value for any impression that is measured.')
    return Outcome(
        names["part"].to_list(), codes, values, known | every, is_list=True, is_floored=every, notes=notes
    )


def _of_kind(text: str, condition: Condition, values: pl.Series, wanted: pl.Series | None) -> Outcome:
    """Whether a cell is the value, or holds one of the values."""
    cell, distinct = coded(values)
    whole = cells.to_text(distinct)
    parts, known, notes = _parts(condition.column, whole)
    has = pl.concat(
        [parts.select("cell", word="part"), whole.alias("word").to_frame().with_row_index("cell")]
    )
    has = has.with_columns(_spelled(pl.col("word")))
    asked: Ints
    if wanted is None:
        asked, lists = np.zeros(len(cell), np.intp), pl.Series([condition.value])
        is_value = lists.to_frame("word").select(_spelled(pl.col("word")).is_in(has["word"].implode())).item()
        words = lists if is_value else lists.str.extract_all(r"[^|,]+").explode()
        counted, stated = pl.DataFrame({"list": 0, "word": words}), np.ones(1, bool)
    else:
        asked, lists = coded(wanted)
        counted = _parts(condition.value, cells.to_text(lists))[0].select(list="cell", word="part")
        stated = lists.is_not_null().to_numpy()
    counted = counted.with_columns(_spelled(pl.col("word")))
    hits = has.join(counted, on="word").select(pl.col("cell").cast(pl.Int64) * len(lists) + pl.col("list"))
    pairs, codes = np.unique(cell * len(lists) + asked, return_inverse=True)
    is_hit = np.isin(pairs, hits.to_series().to_numpy())
    known = (known[pairs // len(lists)] | is_hit) & stated[pairs % len(lists)]
    outcome = replace(_single(text, codes, is_hit != (condition.relation == "!="), known), notes=notes)
    if hits.is_empty():
        seen = parts["part"].unique().sort().to_list()
        near = get_close_matches(condition.value, seen[:5000], 5, 0)
        return replace(
            outcome, warnings=(f"No post has {text}. The nearest values are {listing(near) or 'none'}.",)
        )
    return outcome
