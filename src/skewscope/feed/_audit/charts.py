"""The charts of a feed audit. A large study shows its largest effects, and says so."""

from functools import cached_property

import polars as pl

from skewscope.feed._audit.measuring import Audit
from skewscope.feed._audit.tables import BOOSTED, BURIED, CANNOT_TELL
from skewscope.report import Figure, charts
from skewscope.report.charts import Chart
from skewscope.text import where

PANELS, BARS, MAP_SOURCES, MAP_VIEWERS, POINTS, WEEKLY = 6, 10, 30, 24, 1500, 6
FEWEST_DAYS = 3  # of a week that is drawn
VERDICTS = {BOOSTED: charts.BLUE, BURIED: charts.ORANGE, CANNOT_TELL: charts.GREY}
UNLABELLED = "no label"


class AuditFigures:
    def __init__(self, audit: Audit, tables: dict[str, pl.DataFrame]) -> None:
        self.audit, self.tables = audit, tables
        self.top, self.deepest = audit.top[0], audit.top[-1]
        self.labelled, self.biased = len(audit.posts.sources.label_names) > 0, "bias" in tables

    def figures(self) -> list[Figure]:
        viewers = self.tables["viewers"].height
        some = (
            f" Shown: {PANELS} of {viewers:,} viewers, those with the largest effects."
            if viewers > PANELS
            else ""
        )
        figures = [
            Figure(
                f"Occupancy by {'label' if self.labelled else 'source'} against K",
                f"The share of the top K that each {'label' if self.labelled else 'of the largest sources'} "
                f"fills.{some}",
                self._occupancy,
            ),
            Figure(
                f"Who is in {where(self.top if self.biased else self.deepest)}",
                "Bars are each source's share of the impressions"
                + (
                    ". Dots are its share of the posts created."
                    if self.biased
                    else ", with its 95% interval."
                )
                + some,
                self._top_sources,
            ),
            Figure(
                "The FIFO model against measurement",
                "Each point is a source and a viewer. On the line, how often a source's posts arrive "
                "explains how much room they get.",
                self._model,
            ),
        ]
        if self.biased:
            figures += [
                Figure(
                    "Bias, with 95% intervals",
                    f"The share of {where(self.telling)} minus the baseline's, for the sources furthest "
                    f"from it.{some}",
                    self._bias,
                ),
                Figure(
                    "Bias by source and viewer",
                    f"In {where(self.telling)}, for up to {MAP_SOURCES} sources and {MAP_VIEWERS} viewers "
                    "with the largest bias. Blue is more than the baseline and orange less; a dot marks a "
                    "verdict.",
                    self._map,
                ),
            ]
        if "weekly_bias" in self.tables and self._weeks()["week"].n_unique() > 1:
            caption = (
                f"All viewers together, in weeks from Monday that have at least {FEWEST_DAYS} days, with 95% "
                "intervals. A dashed line marks a change of behaviour."
            )
            figures.append(Figure("Bias by week", caption, self._weekly))
        return figures

    @cached_property
    def telling(self) -> int:
        """The depth with most verdicts, and the shallowest of those."""
        told = self.tables["bias"].filter(pl.col("verdict") != CANNOT_TELL)["k"]
        return told.mode().sort()[0] if len(told) else self.top

    @cached_property
    def _cells(self) -> pl.DataFrame:
        cells = self.tables["bias"].filter(k=self.telling)
        return cells.with_columns(told=pl.col("verdict") != CANNOT_TELL, size=pl.col("bias").abs())

    def _largest(self, by: str, number: int) -> list[str]:
        ranked = self._cells.group_by(by).agg(pl.any("told"), pl.max("size"))
        return ranked.sort("told", "size", by, descending=[True, True, False])[by].head(number).to_list()

    @cached_property
    def _viewers(self) -> dict[str, str]:
        """The viewers that get a panel, with its title."""
        viewers = self.tables["viewers"]
        if self.biased:
            chosen = self._largest("viewer", PANELS)
        else:
            chosen = (
                self.tables["diversity"]
                .filter(k=self.deepest)
                .sort("top_share", "viewer", descending=[True, False])["viewer"]
                .head(PANELS)
                .to_list()
            )
        rows = viewers.filter(pl.col("viewer").is_in(chosen)).select("viewer", "label")
        return {name: f"viewer {name}" + (f" ({label})" if label else "") for name, label in rows.iter_rows()}

    @cached_property
    def _exposure(self) -> pl.DataFrame:
        posts = self.audit.posts
        sources = pl.DataFrame(
            {
                "source": posts.sources.names,
                "label": posts.sources.labels.fill_null(UNLABELLED),
                "created": posts.published / max(posts.published.sum(), 1),
            }
        )
        return (
            self.tables["exposure"]
            .filter(pl.col("viewer").is_in(list(self._viewers)))
            .join(sources, on="source")
        )

    def _palette(self, by: str) -> dict[str, str]:
        totals = (
            self._exposure.filter(pl.col("label") != UNLABELLED if by == "label" else pl.lit(True))
            .group_by(by)
            .agg(pl.sum("share"))
        )
        return charts.palette_of(
            totals.sort("share", by, descending=[True, False])[by].head(10 if by == "label" else 6).sort()
        )

    def _occupancy(self) -> list[Chart]:
        by = "label" if self.labelled else "source"
        palette = self._palette(by)
        rows = (
            self._exposure.filter(pl.col(by).is_in(list(palette)))
            .group_by("viewer", by, "k")
            .agg(pl.sum("share"))
        )
        # A large table has no row for a share of zero.
        every = rows.select("viewer", by).unique().join(pl.DataFrame({"k": self.audit.top}), how="cross")
        rows = every.join(rows, on=every.columns, how="left").fill_null(0).sort(by, "k")
        domain = 0, rows.select(pl.max("share")).item() or 1
        return [
            charts.lines(
                rows.filter(viewer=name),
                "k",
                "share",
                color=by,
                palette=palette,
                title=title,
                axes=("K", "share of the top K"),
                form="%",
                domain=domain,
            )
            for name, title in self._viewers.items()
        ]

    def _top_sources(self) -> list[Chart]:
        rows = self._exposure.filter(k=self.top if self.biased else self.deepest)
        rows = rows.with_columns(
            size=pl.max_horizontal("share", "created") if self.biased else pl.col("share")
        ).filter(pl.col("size") > 0)
        rows = (
            rows.sort("size", "source", descending=[True, False])
            .group_by("viewer", maintain_order=True)
            .head(BARS)
        )
        rows = rows.sort("created" if self.biased else "share", "source", descending=[True, False])
        palette = self._palette("label") | ({UNLABELLED: charts.GREY} if UNLABELLED in rows["label"] else {})
        return [
            charts.bars(
                rows.filter(viewer=name),
                "source",
                "share",
                dot="created" if self.biased else None,
                low=None if self.biased else "low",
                high="high",
                color="label" if self.labelled else None,
                palette=palette,
                title=title,
                form="%",
                domain=(0, rows.select(pl.max("size" if self.biased else "high")).item() or 1),
            )
            for name, title in self._viewers.items()
        ]

    def _model(self) -> list[Chart]:
        panels = []
        for k in dict.fromkeys([self.top, self.deepest]):
            rows = (
                self.tables["exposure"]
                .filter(pl.col("impressions") > 0, k=k)
                .select("occupancy", "fifo_occupancy")
            )
            rows = rows.unique().sort("occupancy", "fifo_occupancy", descending=True)
            rows = rows.gather_every(-(-max(rows.height, 1) // POINTS))
            axes = "measured occupancy", "FIFO occupancy"
            panels.append(
                charts.scatter(
                    rows, "occupancy", "fifo_occupancy", diagonal=True, title=f"K = {k}", axes=axes
                )
            )
        return panels

    def _bias(self) -> list[Chart]:
        rows = self._cells.filter(pl.col("viewer").is_in(list(self._viewers))).sort(
            "told", "size", "source", descending=[True, True, False]
        )
        rows = (
            rows.group_by("viewer", maintain_order=True)
            .head(BARS)
            .sort("bias", "source", descending=[True, False])
        )
        domain = rows.select(pl.min("low"), pl.max("high")).row(0)
        return [
            charts.intervals(
                rows.filter(viewer=name),
                "source",
                "bias",
                color="verdict",
                palette=VERDICTS,
                title=title,
                form="+%",
                domain=domain,
            )
            for name, title in self._viewers.items()
        ]

    def _map(self) -> list[Chart]:
        viewers = sorted(self._largest("viewer", MAP_VIEWERS))
        rows = self._cells.filter(
            pl.col("source").is_in(self._largest("source", MAP_SOURCES)), pl.col("viewer").is_in(viewers)
        )
        rows = rows.sort(pl.mean("bias").over("source"), "source", "viewer", descending=[True, False, False])
        limit = rows.select(pl.max("size")).item()
        # Twelve viewers to a panel, so that a phone need not shrink it.
        return [
            charts.heatmap(
                rows.filter(pl.col("viewer").is_in(viewers[at : at + 12])),
                "viewer",
                "source",
                "bias",
                marked="told",
                form="+%",
                limit=limit,
            )
            for at in range(0, len(viewers), 12)
        ]

    def _weeks(self) -> pl.DataFrame:
        """A day or two at either end of a study would draw a trend that is only noise."""
        return self.tables["weekly_bias"].filter(pl.col("days") >= FEWEST_DAYS)

    def _weekly(self) -> list[Chart]:
        weekly, changes = self._weeks(), self.tables["changes"]
        ranked = (
            weekly.filter(k=self.telling)
            .group_by("source")
            .agg(size=(pl.col("bias").abs() * pl.col("days")).sum())
        )
        chosen = dict.fromkeys(
            [
                *changes.select("source", "k").iter_rows(),
                *(
                    (name, self.telling)
                    for name in ranked.sort("size", "source", descending=[True, False])["source"]
                ),
            ]
        )
        return [
            charts.lines(
                weekly.filter(source=source, k=k),
                "week",
                "bias",
                low="low",
                high="high",
                reference=[0],
                dates=changes["date"].to_list(),
                title=f"{source}, K = {k}",
                axes=("week", "bias"),
                form="+%",
            )
            for source, k in list(chosen)[:WEEKLY]
        ]
