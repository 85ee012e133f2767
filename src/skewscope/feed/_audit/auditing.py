"""Run a feed audit, and put its report together."""

import polars as pl

from skewscope.feed._audit import report as word
from skewscope.feed._audit import tables as tabulate
from skewscope.feed._audit.charts import AuditFigures
from skewscope.feed._audit.measuring import Audit, Measured
from skewscope.feed._audit.trend import Daily, add_daily, find_changes
from skewscope.feed._load.loading import Feed
from skewscope.options import Executor, check_choice
from skewscope.report import Report

METHODS = ("replay", "paper", "none")


def audit_feed(
    top: tuple[int, ...], feed: Feed, method: str, seed: int, executor: Executor | None = None
) -> Report:
    audit = Audit(feed.catalogue, top, check_choice("method", method, METHODS), seed)
    measured: list[Measured] = []
    daily = None
    for viewers, own in feed.each_batch(audit, executor):
        measured += viewers
        daily = add_daily(daily, own) if own else daily
    tables = _tables(feed, audit, measured, daily)
    report = Report(
        "Which sources does this feed boost or bury?" if "bias" in tables else "Who fills this feed?",
        tables,
        word.findings(tables, method),
        word.summary(feed, audit, tables),
        word.warnings(audit, measured, tables),
        AuditFigures(audit, tables).figures(),
        word.method(audit, tables, feed.reading.timezone or "UTC"),
        word.CAPTIONS,
    )
    return feed.completed(report)


def _tables(
    feed: Feed, audit: Audit, measured: list[Measured], daily: Daily | None
) -> dict[str, pl.DataFrame]:
    overall = tabulate.overall_p(measured)
    tables = {
        "viewers": tabulate.viewers_table(measured),
        "quality": tabulate.quality_table(feed, measured),
        "exposure": tabulate.exposure_table(audit, measured),
        "bias": tabulate.bias_table(audit, measured, "source", overall),
        "label_bias": tabulate.bias_table(audit, measured, "label", overall),
        "weekly_bias": tabulate.weekly_table(audit, daily) if daily else None,
        "changes": tabulate.changes_table(audit, find_changes(daily, audit.seed)) if daily else None,
        "diversity": tabulate.diversity_table(audit, measured),
        "set_aside": tabulate.set_aside_table(audit, measured),
    }
    if (bias := tables["bias"]) is not None and tables["label_bias"] is None:
        tables["label_bias"] = bias.clear().drop("side_effect").rename({"source": "label"})
    return {name: table for name, table in tables.items() if table is not None}
