"""What is each post about?"""

from __future__ import annotations

from typing import Unpack

from skewscope.errors import InputError
from skewscope.feed._options import FeedOptions, feed_command
from skewscope.options import Names, PathLike, Reference, TableLike, Tables, Words, as_names
from skewscope.report import Report


@feed_command("labels make")
def make(
    impressions: Tables,
    *,
    rules: TableLike | None = None,
    model: Reference | None = None,
    classes: Words | None = None,
    name: str = "topic",
    text: Names = "text",
    save: PathLike | None = None,
    batch: int = 32,
    **options: Unpack[FeedOptions],
) -> Report:
    """Label each distinct post once, by rules or by a model.

    Args:
        impressions: Any input of the feed commands, or a table of posts. A study keeps the labels itself.
        rules: A sheet with a column label, and any of words, hashtags, patterns and domains.
        model: A classifier or a zero-shot model, by its name on the Hugging Face Hub or its folder. Or a
            function from a list of texts to their labels or scores, as file.py:name, whose code is run.
        classes: What a zero-shot model chooses among.
        name: The column of the labels. Their scores go into NAME_score.
        text: The column to read. Repeatable.
        save: A .csv, .xlsx or .parquet file for --posts. A run that was stopped goes on where it was.
        batch: How many texts a model is given at once.
    """
    from skewscope.labels._make.labelling import label_posts
    from skewscope.labels._make.report import build_report

    if (rules is None) == (model is None):
        raise InputError("Say how to label the posts, with one of --rules FILE and --model NAME.")
    if classes and rules is not None:
        raise InputError("--classes is for a zero-shot --model. The rules name their own labels.")
    if batch < 1:
        raise InputError(f"--batch is a number of texts from 1 up, and is {batch}.")
    wanted = [part.strip() for listed in as_names(classes) for part in listed.split(",") if part.strip()]
    return build_report(
        label_posts(impressions, rules, model, wanted, name, as_names(text), save, batch, options)
    )
