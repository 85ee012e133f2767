"""Did these accounts get different feeds?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Unpack

from skewscope.errors import InputError
from skewscope.feed._measure.api import with_shared_help
from skewscope.feed._options import FeedOptions, feed_command
from skewscope.options import SEED, Executor, Names, TableLike, Tables, Words, as_names
from skewscope.report import Report


@feed_command("feed compare")
@with_shared_help
def compare(
    impressions: Tables,
    *,
    groups: Words | None = None,
    of: Names = (),
    by: str | None = None,
    per: Names = (),
    where: Names = (),
    along: str | None = None,
    weighting: str | float = "flat",
    unit: str | None = None,
    pair: str | None = None,
    split: str | None = None,
    margin: float | None = None,
    checked: Tables | None = None,
    join: TableLike | None = None,
    on: str | None = None,
    reposts: Literal["author", "sharer"] = "author",
    top: Sequence[int] | None = None,
    seed: int = SEED,
    executor: Executor | None = None,
    **options: Unpack[FeedOptions],
) -> Report:
    """Test whether groups of viewers, their feeds, or two periods differ in what they were shown.

    Args:
        groups: Two or more labels of viewers, names of viewers or feeds, or conditions such as arm=control.
            One label twice checks a group against itself. By default, every label.
        by: Compare the shares of each source, label, or value of any other column. Without --of, it is source.
        pair: Compare only within the values of this column: matched accounts, blocks, or shared days.
        split: A date or time. Alone, it compares before with after; with groups, how each group changed.
        margin: A smaller difference than this, such as 0.02 for 2 points, is no material difference.
    """
    from skewscope.feed._compare.comparison import compare_rows
    from skewscope.feed._compare.report import build_report
    from skewscope.feed._measure.correction import columns_to_check
    from skewscope.feed._measure.outcomes import Condition
    from skewscope.feed._measure.report import with_digests
    from skewscope.feed._measure.rows import Question, read_rows

    question = Question(
        as_names(of), as_names(per), as_names(where), along, unit, weighting, join, on, reposts, top
    )
    by = by or (None if question.of else "source")
    if by and checked is not None:
        raise InputError(
            "The answers of --checked are to one question. Give it alone, such as --of topic=health."
        )
    conditions = [Condition.of(str(group)) for group in as_names(groups)]
    columns = [*as_names(by), *as_names(pair), *["day"] * (split is not None)]
    optional = [
        "snapshot",
        "day",
        *["post", "position"] * bool(by),
        *(each.column for each in conditions if each.relation),
    ]
    optional += [] if checked is None else columns_to_check(question)
    rows = read_rows(impressions, question, options, columns=columns, optional=optional, executor=executor)
    result = compare_rows(rows, groups, by, split, pair, margin, checked, seed)
    return with_digests(build_report(result, by, margin), checked=checked, join=join)
