"""Read the posts, label those that have no label yet, and keep the labels."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.errors import InputError
from skewscope.feed._measure.rows import labeller_column
from skewscope.feed._measure.sheet import in_study
from skewscope.feed._options import FeedOptions
from skewscope.labels._files import destination, write_table
from skewscope.labels._make.models import Model, label_texts
from skewscope.labels._make.rules import Rules
from skewscope.labels._posts import read_distinct, text_of
from skewscope.options import PathLike, TableLike, Tables
from skewscope.report import Report
from skewscope.report.provenance import start_hashing
from skewscope.study.labelling import save_labels
from skewscope.tables.columns import IMPRESSION_NAMES, every_name
from skewscope.tables.read import read_table
from skewscope.tables.sheet import key


@dataclass(frozen=True, slots=True)
class Labelling:
    completed: Callable[[Report], Report]
    table: pl.DataFrame  # post, and the label, its score and its labeller
    labeller: str
    expected: list[str]  # the labels that the rules or the classes name
    asked: int | None  # the texts that a model was given in this run
    kept_in: Path | None
    digests: list[dict[str, Any]]  # of the rules


def label_posts(
    impressions: Tables,
    rules: TableLike | None,
    model: Any,
    classes: list[str],
    name: str,
    text: list[str],
    save: PathLike | None,
    batch: int,
    options: FeedOptions,
) -> Labelling:
    if not key(name) or key(name) in map(key, every_name(IMPRESSION_NAMES)):
        raise InputError(
            f"--name {name} would be taken for a column of the feed itself. Choose another, such as topic."
        )
    first = impressions[0] if isinstance(impressions, list | tuple) and impressions else impressions
    study = Path(first) if isinstance(first, str | os.PathLike) and in_study(first) else None
    target, columns = destination(save) if save else None, [name, f"{name}_score", labeller_column(name)]
    earlier = _earlier(target) if target and target.exists() else None
    sheet = None if rules is None else Rules.read(rules)
    optional = ["hashtags", *["url", "source"] * sheet.reads_links] if sheet else columns * bool(study)
    named = [] if text == ["text"] else text
    posts, completed = read_distinct(impressions, named, [*text, *optional], options)
    if posts.height and not any(posts[column].count() for column in [*text, *(optional if sheet else ())]):
        raise InputError(
            "The posts have no text to label. Name its column with --text, or give the texts with --posts."
        )
    posts = posts.with_columns(text=text_of(text))
    if posts.is_empty():
        raise InputError("The posts have no ids. Name their column with --column post=NAME.")

    kept_in = target or study
    journal = kept_in and kept_in.with_name(f".{kept_in.name}.{key(name)}.unfinished")
    if sheet:
        labeller, asked, labels = sheet.name, None, sheet.apply(posts)
    else:
        loaded = Model.load(model, classes)
        known = (
            posts
            if study or earlier is None
            else posts.join(earlier, on="post", how="left", maintain_order="left")
        )
        labeller, (labels, asked) = loaded.name, _by_model(loaded, known, columns, batch, journal)
    table = pl.DataFrame(dict(zip(["post", *columns], [posts["post"], *labels, labeller], strict=True)))
    if target:
        write_table(table if earlier is None else _with_earlier(table, earlier), target)
    if study:
        save_labels(study, table)
    if journal:
        journal.unlink(missing_ok=True)
    digests = [] if rules is None else start_hashing(rules)()
    return Labelling(
        completed, table, labeller, list(sheet.labels) if sheet else classes, asked, kept_in, digests
    )


def _by_model(
    model: Model, posts: pl.DataFrame, columns: list[str], batch: int, journal: Path | None
) -> tuple[pl.DataFrame, int]:
    """Posts that this very model has labelled keep their label."""
    label, score, labeller = (
        posts.get_column(name, default=pl.Series([None] * posts.height, dtype=pl.String)) for name in columns
    )
    kept = (labeller == model.name).fill_null(False) & label.is_not_null()
    try:
        found, asked = label_texts(model, posts["text"].set(kept, None), batch, journal)
    except OSError as error:
        raise InputError(f"Cannot write {journal}: {error.strerror or error}.") from None
    return pl.DataFrame(
        [label.zip_with(kept, found["label"]), score.cast(pl.Float64).zip_with(kept, found["score"])]
    ), asked


def _earlier(target: Path) -> pl.DataFrame:
    table = read_table(target, role="labels", expect=["post"])
    if "post" not in table.frame or not any(name.endswith("_labeller") for name in table.frame.columns):
        raise InputError(f"{target} exists, and is no table of labels. Give --save another name.")
    read = [
        table.numbers(name) if name.endswith("_score") else table.text(name) for name in table.frame.columns
    ]
    return pl.DataFrame(read).unique("post", keep="first", maintain_order=True)


def _with_earlier(table: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """The file keeps its other columns, and its labels of other posts."""
    others = earlier.drop(table.columns[1:], strict=False)
    rows = [table.join(others, on="post", how="left"), earlier.join(table, on="post", how="anti")]
    return pl.concat(rows, how="diagonal_relaxed").sort("post")
