"""Which posts should a person check?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Unpack

from skewscope.errors import InputError
from skewscope.feed._measure.api import with_shared_help
from skewscope.feed._options import FeedOptions, feed_command
from skewscope.options import SEED, Names, PathLike, TableLike, Tables, as_names
from skewscope.report import Report


@feed_command("labels sample")
@with_shared_help
def sample(
    impressions: Tables,
    *,
    of: Names = (),
    size: int = 300,
    save: PathLike | None = None,
    text: Names = "text",
    where: Names = (),
    weighting: str | float = "flat",
    join: TableLike | None = None,
    on: str | None = None,
    reposts: Literal["author", "sharer"] = "author",
    top: Sequence[int] | None = None,
    seed: int = SEED,
    **options: Unpack[FeedOptions],
) -> Report:
    """Draw the posts whose labels are most worth checking, for `feed measure --checked`.

    Args:
        of: The question that people answer for each post, such as topic=health.
        size: How many posts to draw.
        save: The sheet, as .xlsx or .csv. One that exists gets another round, and keeps its answers. Without
            it, a study keeps the sample itself, for the page in `serve`.
        text: The column to show. Repeatable.
    """
    from skewscope.feed._measure.correction import columns_to_check
    from skewscope.feed._measure.report import with_digests
    from skewscope.feed._measure.rows import Question, read_rows
    from skewscope.labels._sample.report import build_report
    from skewscope.labels._sample.rounds import draw_round

    if len(as_names(of)) != 1:
        raise InputError("Give the one question that people are to answer, such as --of topic=health.")
    if size < 1:
        raise InputError(f"--size is a number of posts from 1 up, and is {size}.")
    question = Question(as_names(of), (), as_names(where), None, None, weighting, join, on, reposts, top)
    texts = as_names(text)
    optional = [*columns_to_check(question), *texts, "url"]
    rows = read_rows(
        impressions, question, options, columns=[] if texts == ["text"] else texts, optional=optional
    )
    return with_digests(build_report(draw_round(rows, impressions, texts, size, save, seed)), join=join)
