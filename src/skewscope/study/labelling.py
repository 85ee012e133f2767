"""What a study keeps of labelling: the labels that were made, the sample to check, and coders' answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import polars as pl

from skewscope.clock import now, to_stored
from skewscope.feed_data.schema import Schema
from skewscope.options import PathLike
from skewscope.study.loading import WITHDRAWN, fit_to_show
from skewscope.study.settings import store_path
from skewscope.study.store import Connection, insert, open_store, select, transaction
from skewscope.tables.times import TIME

SAMPLE: Schema = {
    **dict.fromkeys(("of", "post", "text", "link"), pl.String()),
    "chance": pl.Float64(),
    "round": pl.Int64(),
    "order": pl.Int64(),
}
ANSWERS: Schema = {**dict.fromkeys(("of", "post", "coder", "answer"), pl.String()), "answered_at": TIME}


def save_labels(study: PathLike, labels: pl.DataFrame) -> None:
    """Replace these columns for these posts. `load` gives them as rows of `posts` with no source and no time."""
    details = pl.struct(pl.exclude("post").cast(pl.String)).struct.json_encode()
    # The ids of a withdrawn person's posts are made up anew each time that the study is loaded.
    rows = labels.filter(~pl.col("post").str.starts_with(WITHDRAWN)).select("post", details=details)
    with _writing(study) as db:
        insert(
            db, "labels", rows, "ON CONFLICT DO UPDATE SET details = json_patch(details, excluded.details)"
        )


def save_sample(study: PathLike, sample: pl.DataFrame) -> None:
    """Replace the sample of each question in `sample`, which has the columns of `SAMPLE`."""
    with _writing(study) as db:
        db.executemany("DELETE FROM samples WHERE question = ?", zip(sample["of"].unique()))
        insert(db, "samples", sample.select(*SAMPLE).rename({"of": "question", "order": "place"}))


def read_sample(study: PathLike) -> pl.DataFrame:
    with open_store(store_path(study)) as db:
        rows = select(db, "SELECT * FROM samples ORDER BY question, round, place", SAMPLE)
        return rows.with_columns(fit_to_show(db, {"sample": rows.select("text", "link")})["sample"])


def save_answer(
    study: PathLike, of: str, post: str, coder: str, answer: Literal["yes", "no", "skip"] | None
) -> None:
    """Record a coder's answer, or with None take it back."""
    with _writing(study) as db:
        db.execute("DELETE FROM answers WHERE (question, post, coder) = (?, ?, ?)", (of, post, coder))
        if answer:
            db.execute(
                "INSERT INTO answers VALUES (?, ?, ?, ?, ?)", (of, post, coder, answer, to_stored(now()))
            )


def read_answers(study: PathLike) -> pl.DataFrame:
    with open_store(store_path(study)) as db:
        return select(db, "SELECT * FROM answers ORDER BY answered_at", ANSWERS)


@contextmanager
def _writing(study: PathLike) -> Iterator[Connection]:
    with open_store(store_path(study)) as db, transaction(db):
        yield db
