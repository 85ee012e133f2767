"""Each distinct post of a feed, with its text."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from skewscope.feed._load import Feed, Impressions, load_feed
from skewscope.feed._options import FeedOptions
from skewscope.feed_data.feed_rows import extra_name
from skewscope.feed_data.read import read_posts
from skewscope.options import Tables
from skewscope.report import Report
from skewscope.report.provenance import start_hashing
from skewscope.tables.cells import as_text
from skewscope.tables.columns import IMPRESSION_NAMES, every_name, match_columns
from skewscope.tables.frames import is_frame
from skewscope.tables.read import read_tables


def read_distinct(
    impressions: Tables, columns: Sequence[str], optional: Sequence[str], options: FeedOptions
) -> tuple[pl.DataFrame, Callable[[Report], Report]]:
    """`post` and the columns as text, and the function that tells a report how they were read."""
    names = [*dict.fromkeys([*columns, *optional])]
    is_plain = not options.get("column") and all(
        value is None for name, value in options.items() if name != "column"
    )
    if is_plain and _lists_posts(impressions, columns):
        # A plain list has no viewers and snapshots to arrange, which would take most of the time.
        digests, read = start_hashing(impressions), read_posts(impressions, extra=names, keep=(), needs=())
        found = {name: read.rows.get_column(extra_name(name), default=None) for name in names}
        posts = pl.DataFrame({"post": read.rows["post"]} | found).cast(pl.String).drop_nulls("post")

        def completed(report: Report) -> Report:
            report.notes += read.notes
            report.provenance["inputs"] = {"impressions": digests()}
            return report

        if posts["post"].n_unique() == posts.height and not read.problems:
            return posts, completed
    feed = load_feed(impressions, columns=columns, optional=optional, needs=(), **options)
    return _of_feed(feed, names), feed.completed


def _lists_posts(source: Tables, columns: Sequence[str]) -> bool:
    first, *more = source if isinstance(source, list | tuple) and source else [source]
    if more or not (is_frame(first) or str(first).lower().endswith((".csv", ".tsv", ".parquet"))):
        return False
    table = next(read_tables(first, expect=every_name(IMPRESSION_NAMES), keep=lambda _: (), tolerant=True))
    found = match_columns(table.sheet.columns, IMPRESSION_NAMES, {})
    return (
        "post" in found
        and not found.keys() & {"viewer", "snapshot", "position"}
        and all(map(table.find, columns))
    )


def _of_feed(feed: Feed, columns: Sequence[str]) -> pl.DataFrame:
    """Every post that was seen or listed, in the order of their ids."""
    known = [name for name in columns if feed.has(name)]
    parts, table = list(feed.each_batch(partial(_seen, known))), feed.posts.table
    if "posts" in feed.tables:
        described = {
            name: table[extra_name(name)] for name in known if extra_name(name) in table and name != "source"
        }
        sources = {"source": feed.posts.sources.names.gather(table["source"])} if "source" in known else {}
        parts.append(pl.DataFrame({"post": table["post"]} | described | sources).cast(pl.String))
    posts = pl.concat(parts, how="diagonal").drop_nulls("post")
    return first_of_each(posts).with_columns(
        pl.lit(None, pl.String).alias(name) for name in columns if name not in posts
    )


def first_of_each(posts: pl.DataFrame) -> pl.DataFrame:
    """One row for each post. Of its texts, the first in the alphabet counts, whatever the order of the rows."""
    if posts["post"].n_unique() < posts.height:
        posts = posts.group_by("post").agg(pl.all().min())
    return posts.sort("post")


def text_of(columns: Sequence[str]) -> pl.Expr:
    return (
        pl.concat_str(columns, separator="\n", ignore_nulls=True).replace("", None)
        if len(columns) > 1
        else pl.col(columns[0])
    )


def _seen(columns: list[str], batch: Impressions) -> pl.DataFrame:
    return as_text(batch.frame("post", *columns).unique()).cast(pl.String)
