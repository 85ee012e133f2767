"""`feed audit` on a folder that is larger than its memory, beside pandas."""

import polars as pl

from benchmarks.feed_audit import BARE, audit, pandas_metrics, write_feed
from benchmarks.harness import Row, time_python


def rows(scratch):
    study = write_feed(None, 200, 99)
    # Twenty copies of the large study under other names are 4,000 viewers.
    folder = scratch / "folder"
    folder.mkdir()
    for copy in range(20):
        renamed = study.with_columns(
            viewer=f"{copy}-" + pl.col("viewer"), part=(pl.col("viewer").rank("dense") - 1) // 10
        )
        for at, part in enumerate(renamed.partition_by("part", include_key=False)):
            part.write_parquet(folder / f"{copy}-{at}.parquet")
    work = f"{20 * study.height:,} impressions in 400 Parquet files, with lift and every table"
    yield Row(
        "feed audit", "Python", work, time_python(audit, folder), BARE, time_python(pandas_metrics, folder)
    )
