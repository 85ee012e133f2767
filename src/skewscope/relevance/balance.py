"""Hold each label's share of the kept posts near its share of what was published."""

import polars as pl

from skewscope.model import calibrate

MARGIN = 0.02
NO_LABEL = "no label"


def label_offsets(label: pl.Series, lead: pl.Series) -> dict[str, float]:
    """What to add to the log-odds of each label's posts, given each post's `lead` over the threshold."""
    posts = pl.DataFrame({"group": label, "score": lead}).with_row_index("instance")
    if label.n_unique() < 2 or not (lead >= 0).any():
        return {}
    kept = posts.with_columns(output=pl.lit("kept"))
    folded = posts.with_columns(score=0.0, output=pl.lit("folded"))
    # Only "kept" is in the training labels, so only its shares are held.
    report = calibrate(
        kept.select("output", "group"), kept.vstack(folded), margin=MARGIN, log_odds=True, keep=0.9
    )
    offset = pl.when(output="kept").then(-pl.col("penalty")).otherwise("penalty")
    return dict(report.tables["penalties"].group_by("group").agg(offset.sum()).rows())
