"""The options that say how to read a feed, declared once for all feed commands."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypedDict

from skewscope.options import Columns, DateOrder, TableLike, Tables
from skewscope.report import Report, command

Arguments = ParamSpec("Arguments")

TOP = (1, 3, 5, 10)
DESCRIBING = ("posts", "sources", "viewers", "lookup")  # the tables beside the impressions
HELP = {
    "impressions": "What the viewers saw: tables, captures, a folder of them, or a study.",
    "posts": "All that the sources published, or more columns for the posts. Repeatable. Without it, the "
    "pool is every post that any viewer saw.",
    "sources": "The followed sources, with their labels, aliases and any other columns. Repeatable.",
    "viewers": "The viewers, with their labels and any other columns.",
    "top": "The depths K. Repeatable.",
    "column": "NAME=COLUMN, for a column that is called something else. Repeatable.",
    "lookup": "A table from link to source, for impressions that have only links.",
    "viewer": "The viewer of files that name none. By default, each file's name.",
    "feed": "Only this feed, when the viewers have several.",
    "date_order": "Settles dates such as 01/02/2024.",
    "timezone": "The zone of times that state none, and in which days are counted. By default, UTC.",
    "seed": "The same seed gives the same result.",
}


class PilotOptions(TypedDict, total=False):
    """All but `viewers`, which is a number of accounts in `feed plan`."""

    posts: Tables | None
    sources: Tables | None
    column: Columns
    lookup: Tables | None
    viewer: str | None
    feed: str | None
    date_order: DateOrder | None
    timezone: str | None


class FeedOptions(PilotOptions, total=False):
    viewers: TableLike | None


def feed_command(path: str) -> Callable[[Callable[Arguments, Report]], Callable[Arguments, Report]]:
    """`command`, for a function that ends in `**options`. Its signature and its help then list each of them."""

    def decorate(function: Callable[Arguments, Report]) -> Callable[Arguments, Report]:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        kinds: dict[str, Any] = FeedOptions.__annotations__
        added = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=() if name == "column" else None,
                annotation=kinds[name].__forward_arg__,
            )
            for name in HELP
            if name in kinds and name not in signature.parameters
        ]
        vars(function)["__signature__"] = signature.replace(parameters=own + added)
        # The loader hashes the impressions, which may be a study.
        hashed = [name for name in DESCRIBING if name not in signature.parameters]
        return command(path, inputs=hashed, shared=HELP)(function)

    return decorate
