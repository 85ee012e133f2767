"""Each distinct post of a feed, with its text."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from skewscope.feed._load import Feed, Impressions
from skewscope.feed_data.feed_rows import extra_name
from skewscope.tables.cells import as_text


def distinct_posts(feed: Feed, columns: Sequence[str]) -> pl.DataFrame:
    """`post` and `columns`, as text, for every post that was seen or listed, in the order of their ids."""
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
