"""How popular a post was for its age, from counts that were taken no later than the snapshot."""

import numpy as np
import polars as pl

from skewscope.stats.arrays import Ints

COUNTS = ("likes", "comments", "shares")
AGE_BANDS = 20


def total_count(rows: pl.DataFrame) -> pl.Expr:
    present = [name for name in COUNTS if name in rows.columns and rows[name].count()]
    if not present:
        return pl.lit(None, pl.Int64)
    return pl.when(pl.any_horizontal(pl.col(present).is_not_null())).then(
        pl.sum_horizontal(present).cast(pl.Int64)
    )


def counted_in_list(posts: pl.DataFrame, warnings: list[str]) -> pl.DataFrame:
    """The counts in the list of posts, which are of use only if it says when they were taken."""
    when = pl.col("counted_at").to_physical() if "counted_at" in posts.columns else pl.lit(None, pl.Int64)
    counts = posts.select(place=pl.int_range(pl.len()), moment=when, count=total_count(posts))
    if counts["count"].count() and not counts["moment"].count():
        warnings.append(
            "The counts in the list of posts are not used: they may have been taken after the impressions, "
            "and so be their effect. If you know when they were taken, add a column counted_at."
        )
    return counts


def with_engagement(rows: pl.DataFrame, counts: pl.DataFrame, published: Ints, seed: int) -> pl.DataFrame:
    """Add `engagement`: the post's latest count, as a rank among the counts of posts of the same age."""
    if counts.is_empty():
        return rows
    counts = counts.with_columns(age=pl.col("moment") - published[counts["place"].to_numpy()])
    counts = counts.with_columns(engagement=(pl.col("count").rank() / pl.len()).over(_band("age"))).sort(
        "moment", "place", "count"
    )
    rows = rows.with_row_index().sort("moment", "index")
    rows = rows.join_asof(
        counts.select("place", "moment", "engagement"), on="moment", by="place", check_sortedness=False
    ).sort("index")
    if not rows["engagement"].count():
        return rows.drop("engagement")
    # Only a post that was shown has a count, so a gap would give the answer away. It gets a like post's
    # count.
    rows = rows.with_columns(
        band=_band("hours"), luck=np.random.default_rng(seed).random(rows.height), pooled=0
    )
    for alike in (["source", "band"], ["band"], ["pooled"]):
        donors = (
            rows.drop_nulls("engagement")
            .group_by(alike)
            .agg(donors=pl.col("engagement").sort(), size=pl.len())
        )
        rows = rows.with_columns(_borrow(rows, donors, alike))
    return rows


def _band(column: str) -> pl.Expr:
    return (pl.col(column).rank("min").cast(pl.Int64) - 1) * AGE_BANDS // pl.len()


def _borrow(rows: pl.DataFrame, donors: pl.DataFrame, alike: list[str]) -> pl.Series:
    starts = donors.select(*alike, "size", start=pl.col("size").cum_sum() - pl.col("size"))
    drawn = rows.select(*alike, "luck").join(starts, on=alike, how="left", maintain_order="left")
    at = drawn["start"] + (drawn["luck"] * drawn["size"]).cast(pl.UInt32)
    return rows["engagement"].fill_null(donors["donors"].explode().gather(at))
