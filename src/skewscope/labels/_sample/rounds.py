"""Draw a round of posts, and add it to the sheet or the study that holds the earlier ones."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._measure.correction import Labelled
from skewscope.feed._measure.measuring import designs_of
from skewscope.feed._measure.outcomes import Outcome
from skewscope.feed._measure.rows import Rows
from skewscope.feed._measure.sheet import in_study, keys_of_posts, read_sheet
from skewscope.labels._files import destination, write_table
from skewscope.labels._posts import first_of_each, text_of
from skewscope.labels._sample.priority import answer_variance, draw, weights_of
from skewscope.options import PathLike, Tables
from skewscope.stats.arrays import Bools, Floats
from skewscope.study.labelling import read_sample, save_sample
from skewscope.tables.read import read_table

SAME = 0.02  # a spreadsheet may save a chance with as few digits as it shows


@dataclass(frozen=True, slots=True)
class Round:
    rows: Rows
    outcome: Outcome
    sheet: pl.DataFrame  # all rounds
    size: int  # of this one
    chance: Floats  # for every post
    exposure: Floats
    variance: Floats
    kept_in: Path | None


def draw_round(
    rows: Rows, impressions: Tables, texts: list[str], size: int, save: PathLike | None, seed: int
) -> Round:
    of, first = rows.question.of[0], impressions[0] if isinstance(impressions, list | tuple) else impressions
    if (outcome := rows.outcome(of)).is_list:
        raise InputError(f'A sample answers one question. Name a value, such as --of "{outcome.names[0]}".')
    study = Path(first) if save is None and isinstance(first, str | os.PathLike) and in_study(first) else None
    target, labelled, designs = (
        destination(save) if save else None,
        Labelled.of(rows, outcome),
        designs_of(rows),
    )
    exposure, by_group = labelled.exposure(designs[0])[0], labelled.exposure(designs[-1])
    variance = answer_variance(labelled, exposure)
    weights, posts = weights_of(by_group, variance), _posts(rows, labelled.ids, texts)

    earlier = _in_file(target, of) if target and target.exists() else _in_study(study, of) if study else None
    drawn, threshold = _drawn(earlier, posts["key"], weights, target or study)
    number = 1 if earlier is None else int(earlier["round"].max()) + 1  # type: ignore[arg-type]
    random = np.random.default_rng([seed, number])
    chosen, chance = draw(weights, size, drawn, threshold, random)
    posts = posts.with_columns(chance=chance)
    sheet = posts[random.permutation(np.flatnonzero(chosen))].select(
        "post", "text", "link", "chance", pl.lit(None, pl.String).alias("answer"), "key",
        of=pl.lit(of), top=pl.lit(rows.top[-1], pl.Int64), round=pl.lit(number, pl.Int64),
        order=pl.int_range(pl.len()) + drawn.sum() + 1,
    )  # fmt: skip
    if earlier is not None:
        # The ids too are written anew, since a spreadsheet may have rounded them.
        earlier = earlier.update(posts.select("key", "post", "chance"), on="key")
        sheet = pl.concat([sheet.clear(), earlier, sheet], how="diagonal_relaxed")
    if target:
        write_table(sheet, target)
    elif study:
        save_sample(study, sheet)
    return Round(rows, outcome, sheet, int(chosen.sum()), chance, exposure, variance, target or study)


def _posts(rows: Rows, ids: pl.Series, texts: list[str]) -> pl.DataFrame:
    columns = {name: rows.column(name) if rows.has(name) else None for name in (*texts, "url")}
    seen = pl.DataFrame({"post": rows.table["post"]} | columns).unique().cast(pl.String)
    link = pl.coalesce("url", pl.when(pl.col("post").str.contains("^https?://")).then("post"))
    described = first_of_each(seen).select("post", text=text_of(texts), link=link)
    return pl.DataFrame([ids.alias("post"), keys_of_posts(ids)]).join(
        described, on="post", how="left", maintain_order="left"
    )


def _in_file(target: Path, of: str) -> pl.DataFrame:
    """The sheet with all that people have added to it."""
    table = read_table(target, role="sample", expect=["post", "chance", "answer", "key"])
    if not {"post", "chance", "answer", "key", "round", "order"} <= set(table.frame.columns):
        raise InputError(f"{target} exists, and is no sheet of `labels sample`. Give --save another name.")
    read_sheet(target, of, numbers=True)
    convert = {"chance": table.numbers} | dict.fromkeys(("round", "order", "top"), table.integers)
    return pl.DataFrame([convert.get(name, table.text)(name) for name in table.frame.columns])


def _in_study(study: Path, of: str) -> pl.DataFrame | None:
    sample = read_sample(study).filter(pl.col("of").str.to_lowercase() == of.lower())
    return sample.with_columns(keys_of_posts(sample["post"])) if sample.height else None


def _drawn(
    earlier: pl.DataFrame | None, keys: pl.Series, weights: Floats, place: Path | None
) -> tuple[Bools, float]:
    """The posts of the earlier rounds, and their threshold, which each chance below 1 must give alike."""
    if earlier is None:
        return np.zeros(len(keys), bool), 0.0
    known = earlier.unique("key")
    chance = keys.replace_strict(
        known["key"], known["chance"], default=None, return_dtype=pl.Float64
    ).to_numpy()
    drawn = ~np.isnan(chance)
    thresholds = (chance / weights)[chance < 1]
    threshold = float(np.median(thresholds)) if len(thresholds) else 1 / weights[drawn].min(initial=np.inf)
    if drawn.sum() < known.height or not np.allclose(
        np.minimum(weights * threshold, 1)[drawn], chance[drawn], rtol=SAME, atol=1e-4
    ):
        raise InputError(
            f"The sample in {place} was drawn from other impressions, labels or options, so no round can be added to "
            "it. Give those that it was drawn with, or begin another with --save NEW_FILE."
        )
    if drawn.all():
        raise InputError(f"The sample in {place} holds every post already.")
    return drawn, threshold
