"""How much of this kind of content did the feeds show?"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, Unpack

from skewscope.errors import InputError
from skewscope.feed._options import FeedOptions, feed_command
from skewscope.options import Executor, Names, Reference, TableLike, Tables, as_names
from skewscope.report import Report

Function = TypeVar("Function", bound=Callable[..., Any])

HELP = {
    "of": "What to measure: topic=health is a share, toxicity the mean of a number, and topic the share of each "
    "value. It names a column of any input. Repeatable.",
    "per": "Break the figures down by this column. Repeatable.",
    "where": "Measure only the impressions that meet this condition, such as sort=relevance. Repeatable.",
    "along": "Follow the drift along position, snapshot, day or a column of numbers.",
    "weighting": "flat; linear or log by rank; a number from 0 to 1 for geometric weights; or distinct, which "
    "counts each post once.",
    "unit": "The column whose values are independent, such as site for twins, or query. By default, the account.",
    "checked": "The answered sheet of `labels sample`, or the study that holds the answers. Repeatable.",
    "join": "A table of more columns, such as each query's topic. Its first column is the key.",
    "on": "The column that the key of --join is matched with, if it has another name.",
    "reposts": "Whose a repost is: its author's, or that of the account that shared it.",
    "top": "The depths K. By default 1, 3, 5 and 10, and all posts where snapshots are much longer. Repeatable.",
    "executor": "Reads batches of viewers on other processes or machines.",
}


def with_shared_help(function: Function) -> Function:
    """Describe the options of `HELP`, for a docstring that ends with its `Args:` and leaves them out."""
    text = inspect.cleandoc(function.__doc__ or "")
    names = (name for name in inspect.signature(function).parameters if f"\n    {name}: " not in text)
    function.__doc__ = text + "".join(f"\n    {name}: {HELP[name]}" for name in names if name in HELP)
    return function


@feed_command("feed measure")
@with_shared_help
def measure(
    impressions: Tables,
    *,
    of: Names = (),
    per: Names = (),
    where: Names = (),
    along: str | None = None,
    weighting: str | float = "flat",
    unit: str | None = None,
    benchmark: Reference | None = None,
    checked: Tables | None = None,
    join: TableLike | None = None,
    on: str | None = None,
    reposts: Literal["author", "sharer"] = "author",
    top: Sequence[int] | None = None,
    executor: Executor | None = None,
    **options: Unpack[FeedOptions],
) -> Report:
    """Measure the share of a kind of post, or the mean of a score, for all viewers and for each group.

    Args:
        benchmark: A number to set the estimates against, or a table: each value with its share, or all posts.
    """
    from skewscope.feed._measure.correction import columns_to_check
    from skewscope.feed._measure.measuring import measure_rows
    from skewscope.feed._measure.report import build_report, with_digests
    from skewscope.feed._measure.rows import Question, read_rows

    if not as_names(of):
        raise InputError("Say what to measure, such as --of topic=health, --of toxicity or --of source.")
    question = Question(
        as_names(of), as_names(per), as_names(where), along, unit, weighting, join, on, reposts, top
    )
    optional = () if checked is None else columns_to_check(question)
    rows = read_rows(impressions, question, options, optional=optional, executor=executor)
    report = build_report(measure_rows(rows, benchmark, checked))
    return with_digests(report, checked=checked, join=join, benchmark=benchmark)
