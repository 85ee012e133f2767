"""The tidy feed tables that every reader, collector and study agrees on. Times are UTC."""

from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter

import polars as pl

from skewscope.feed_data.secrets import clean_links
from skewscope.platforms import Post
from skewscope.tables.times import TIME

Schema = Mapping[str, pl.DataType]

POSTS: Schema = {
    "post": pl.String(),
    "source": pl.String(),  # who wrote it: a handle or a page's name
    "source_id": pl.String(),  # the platform's own id of that source
    "published_at": TIME,
    "shared_by": pl.String(),  # who reposted it; a repost is a row of its own, with the original's `post`
    "shared_at": TIME,  # when they did, which is the time that a newest-first feed sorts a repost by
    "available_at": TIME,  # when the platform first had it, if later than the time that it sorts by
    "removed_at": TIME,  # when it was last known to exist, if it was deleted
    "sponsored": pl.Boolean(),  # null when the capture cannot tell
    "type": pl.String(),
    "text": pl.String(),
    "url": pl.String(),  # a public permalink, never a signed link
    "likes": pl.Int64(),
    "comments": pl.Int64(),
    "shares": pl.Int64(),
}

IMPRESSIONS: Schema = {
    "viewer": pl.String(),
    "feed": pl.String(),  # which of the viewer's feeds, when they have several
    "snapshot": pl.String(),
    "seen_at": TIME,
    "position": pl.Int32(),  # 1 is the top
    **POSTS,
}

SOURCES: Schema = {"source": pl.String(), "label": pl.String(), "aliases": pl.List(pl.String())}

VIEWERS: Schema = {"viewer": pl.String(), "label": pl.String()}

SNAPSHOTS: Schema = {
    "viewer": pl.String(),
    "feed": pl.String(),
    "snapshot": pl.String(),
    "seen_at": TIME,
    "status": pl.String(),  # ok, partial, failed or missed
}

# One row for each stretch of time in which a source's list of posts is known to be whole.
COVERAGE: Schema = {"source": pl.String(), "complete_from": TIME, "complete_to": TIME}

INTERACTIONS: Schema = {"actor": pl.String(), "post": pl.String(), "kind": pl.String(), "at": TIME}


def conform(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Give `rows` exactly the columns of `schema`, with nulls in those that it lacks."""
    return rows.select(
        (pl.col(name) if name in rows.columns else pl.repeat(None, rows.height)).cast(kind).alias(name)
        for name, kind in schema.items()
    )


def post_frame(posts: Sequence[Post], keep: Collection[str] | None = None) -> pl.DataFrame:
    """The posts as a table, with `post`, `source` and the columns in `keep` (all by default)."""
    names = [n for n in Post.__struct_fields__ if keep is None or n in keep or n in ("post", "source")]
    frame = pl.DataFrame([pl.Series(n, list(map(attrgetter(n), posts)), POSTS[n]) for n in names])
    return frame.with_columns(clean_links(pl.col("text"))) if "text" in names else frame
