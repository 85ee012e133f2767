"""Hold each label's share of the kept posts near its share of what was published."""

from functools import lru_cache

import polars as pl

from skewscope.model import calibrate

MARGIN = 0.02
NO_LABEL = "no label"


@lru_cache(4)
def label_offsets(label: tuple[str, ...], lead: tuple[float, ...]) -> dict[str, float]:
    """What to add to the log-odds of each label's posts, given each post's `lead` over the threshold."""
    wanted = sum(value >= 0 for value in lead)
    if len(set(label)) < 2 or wanted in (0, len(lead)):
        return {}
    posts = pl.DataFrame({"group": label, "score": lead}).with_row_index("instance")
    kept = posts.with_columns(output=pl.lit("kept"))
    folded = posts.with_columns(score=0.0, output=pl.lit("folded"))
    # Only "kept" is among the training labels, so only its shares are held. They move by whole posts.
    margin = max(MARGIN, 1 / wanted)
    report = calibrate(
        kept.select("output", "group"), kept.vstack(folded), margin=margin, log_odds=True, keep=1
    )
    chosen = report.tables["predictions"].group_by("group").agg(n=(pl.col("output") == "kept").sum())

    # The least shift that keeps as many of a label's best posts as the calibration does.
    score, place = pl.col("score"), pl.col("score").rank("ordinal", descending=True)
    lowest_kept, best_folded = (
        score.filter(place <= pl.col("n")).min(),
        score.filter(place > pl.col("n")).max(),
    )
    shift = (
        pl.when(lowest_kept < 0)
        .then(-lowest_kept)
        .when(best_folded >= 0)
        .then(-best_folded - 1e-9)
        .otherwise(0)
    )
    return dict(posts.join(chosen, on="group").group_by("group").agg(shift).rows())
