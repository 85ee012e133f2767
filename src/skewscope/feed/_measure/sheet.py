"""The sample that people check, and their answers: in a sheet, or in a study."""

import os
from dataclasses import dataclass
from hashlib import sha256
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.options import Tables
from skewscope.study.labelling import read_answers, read_sample
from skewscope.study.loading import is_study
from skewscope.tables import cells
from skewscope.tables.read import Table, each_input, read_tables
from skewscope.tables.sheet import key

SKIPS = (*cells.ABSENT, "skip", "skipped", "?", "unsure", "not sure", "unclear", "unknown", "don't know")
_YES, _NO = (
    (*cells.YES, "ja", "oui", "si", "sí", "sì", "sim", "да"),
    (*cells.NO, "nein", "non", "não", "nee", "нет"),
)
_ROWS = {"key": pl.String, "chance": pl.Float64, "round": pl.Int64, "order": pl.Int64, "top": pl.Int64}


@dataclass(frozen=True, slots=True)
class Sheet:
    name: str
    rows: pl.DataFrame  # key, chance, round, order, top: one row for each post that was drawn
    answers: pl.DataFrame  # key, coder, answer: null is a skip, and a post with no row was left empty

    def agreement(self) -> pl.DataFrame:
        """For each two coders, how often they gave one answer to a post, and Cohen's kappa."""
        answers, rows = self.answers.drop_nulls("answer"), []
        for a, b in combinations(answers["coder"].unique().sort(), 2):
            both = answers.filter(coder=a).join(answers.filter(coder=b), on="key")
            if both.height:
                first, second = both["answer"].to_numpy(), both["answer_right"].to_numpy()
                same = np.mean(first == second)
                by_chance = sum(
                    np.mean(first == value) * np.mean(second == value) for value in np.unique(first)
                )
                rows.append(
                    (a, b, both.height, same, (same - by_chance) / (1 - by_chance) if by_chance < 1 else None)
                )
        schema = {
            "coder_a": pl.String,
            "coder_b": pl.String,
            "posts": pl.Int64,
            "agreement": pl.Float64,
            "kappa": pl.Float64,
        }
        return pl.DataFrame(rows, schema, orient="row")


def keys_of_posts(posts: pl.Series) -> pl.Series:
    """A name for each post that no spreadsheet takes for a number, a date or a formula."""
    return pl.Series(
        "key", [post and f"k{sha256(post.encode()).hexdigest()[:14]}" for post in posts], pl.String
    )


def in_study(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).is_file() and is_study(Path(source))


def read_sheet(source: Tables, of: str, *, numbers: bool = False) -> Sheet:
    """Each file and each column of answers is a coder. Answers are yes or no, unless `numbers`."""
    items = each_input(source)
    if in_study(items[0]):
        return _from_study(items[0], of)
    tables = list(read_tables(items, role="checked", expect=["post", "chance", "answer", "text"]))
    parts = [
        _from_table(table, of, numbers, f"file {at}: " * (len(tables) > 1))
        for at, table in enumerate(tables, 1)
    ]
    rows, answers = (pl.concat(frames) for frames in zip(*parts, strict=True))
    # A later round raises the chance of every post, also in the copies of earlier rounds.
    rows = rows.sort("chance", descending=True, maintain_order=True).unique(
        "key", keep="first", maintain_order=True
    )
    return Sheet(
        tables[0].name,
        rows.sort("round", "order"),
        answers.unique(["key", "coder"], keep="last", maintain_order=True),
    )


def _from_study(path: Path, of: str) -> Sheet:
    sample, answers = (
        read(path).filter(pl.col("of").str.to_lowercase() == of.lower())
        for read in (read_sample, read_answers)
    )
    if sample.is_empty():
        raise InputError(f"{path} holds no sample for {of}. Draw one with `skewscope labels sample`.")
    rows = sample.with_columns(keys_of_posts(sample["post"]), top=None).select(*_ROWS).cast(_ROWS)  # type: ignore[arg-type]
    answer = pl.col("answer").replace_strict({"yes": 1.0, "no": 0.0}, default=None, return_dtype=pl.Float64)
    return Sheet(str(path), rows, answers.select(keys_of_posts(answers["post"]), "coder", answer))


def _from_table(table: Table, of: str, numbers: bool, prefix: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    if table.frame.is_empty():
        raise InputError(f"{table.name} has no rows below its header. Give the sheet of `labels sample`.")
    if (column := table.find("of")) and (other := table.text(column).str.to_lowercase() != of.lower()).any():
        raise table.error(other.arg_true()[0], column, f"is another question than {of}. Give it as --of.")
    column = table.find("key")
    keys = (
        table.text(column, required=True)
        if column
        else keys_of_posts(table.ids(table.require("post", option=False), required=True))
    )
    chance = table.numbers(column := table.require("chance", option=False), required=True)
    if (bad := ~chance.is_between(0, 1, "right")).any():
        raise table.error(
            bad.arg_true()[0],
            column,
            "is no chance above 0 and up to 1. Restore it from the sheet as it was drawn.",
        )
    rows = pl.DataFrame(
        {"key": keys, "chance": chance, "round": 1, "order": np.arange(len(keys)), "top": None}
    )
    rows = rows.with_columns(
        table.integers(found).alias(name) for name in ("round", "order", "top") if (found := table.find(name))
    )
    columns = [name for name in table.frame.columns if key(name).startswith("answer")] or [
        table.require("answer", option=False)
    ]
    coder = table.text(found) if (found := table.find("coder")) else None
    answers = []
    for column in columns:
        name = f"{prefix}{column}"
        given = pl.DataFrame(
            {
                "key": keys,
                "coder": coder if coder is not None else name,
                "answer": _answers(table, column, numbers),
            }
        )
        answers.append(
            given.filter(table.text(column).is_not_null()).with_columns(pl.col("coder").fill_null(name))
        )
    return rows.cast(_ROWS), pl.concat(answers)  # type: ignore[arg-type]


def _answers(table: Table, column: str, numbers: bool) -> pl.Series:
    word = table.text(column).str.to_lowercase().str.strip_chars(".! ")
    meanings = dict.fromkeys(_YES, "1") | dict.fromkeys(_NO, "0") | dict.fromkeys(SKIPS)
    answers = table.with_frame(table.frame.with_columns(word.replace(meanings)))
    read = (
        answers.numbers(column)
        if numbers
        else answers.frame[column].str.replace(",", ".").cast(pl.Float64, strict=False)
    )
    if (
        not numbers
        and (bad := answers.frame[column].is_not_null() & ~read.is_in([0.0, 1.0]).fill_null(False)).any()
    ):
        raise table.error(bad.arg_true()[0], column, "is not yes, no or skip. Correct it.")
    return read
