"""Meta Content Library's exports of Facebook and Instagram posts, as CSV or JSON."""

import polars as pl

from skewscope.feed_data.captures.capture import Export


def _derive(rows: pl.DataFrame) -> pl.DataFrame:
    # An Instagram feed names a source by its handle, a Facebook feed by its name.
    on_instagram = pl.col("owner_type").str.to_lowercase().is_in(["business", "creator", "personal"])
    return rows.with_columns(source=pl.coalesce(pl.when(on_instagram).then("handle"), "source", "handle"))


EXPORT = Export(
    name="Meta Content Library",
    kind="posts",
    signatures=tuple(
        ("creation_time", "id", owner)
        for owner in ("post_owner.name", "post_owner.data.name", "post_owner.username", "surface.name")
    ),
    columns={
        "post": ("id",),
        "source": ("post_owner.name", "post_owner.data.name", "surface.name"),
        "handle": ("post_owner.username", "post_owner.data.username", "surface.username"),
        "owner_type": ("post_owner.type",),
        "published_at": ("creation_time",),
        "type": ("content_type", "media_type"),
        "text": ("text", "caption"),
        "likes": ("statistics.reaction_count", "statistics.like_count"),
        "comments": ("statistics.comment_count",),
        "shares": ("statistics.share_count",),
    },
    derive=_derive,
    notes=("The Content Library gives posts ids of its own, which are not those in a feed.",),
)
