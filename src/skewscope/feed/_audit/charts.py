"""The charts of a feed audit. A large study shows a part of its viewers and sources, and says which."""

from functools import cached_property

import polars as pl

from skewscope.feed._audit.measuring import Audit
from skewscope.feed._audit.verdicts import BOOSTED, BURIED
from skewscope.report import Figure, charts
from skewscope.report.charts import Chart
from skewscope.text import where

# As much as can be read on a phone.
PANELS, ROWS, MAP_VIEWERS, POINTS = 6, 20, 12, 1500
FEWEST_DAYS = 3  # of a week that is drawn
UNLABELLED = "no label"
TOLD = pl.col("verdict").is_in([BOOSTED, BURIED])


class AuditFigures:
    def __init__(self, audit: Audit, tables: dict[str, pl.DataFrame]) -> None:
        self.audit, self.tables, self.deepest = audit, tables, audit.top[-1]
        self.labelled = len(audit.posts.sources.label_names) > 0

    def figures(self) -> list[Figure]:
        viewers = self.tables["viewers"].height
        if "lift" not in self.tables:
            caption = "The mean of the accounts' shares, with 95% intervals."
            figures = [Figure(f"Who fills {where(self.deepest)}", caption, self._shares)]
        else:
            caption = (
                "Exposure over that of equally old typical posts, for all viewers together, with 95% intervals. The "
                f"band is no material difference. A panel has up to {ROWS} rows: all verdicts first, "
                "then the largest sources. An interval can miss 1 and still be chance, among so many."
            )
            figures = [Figure("Lift", caption, self._lift)]
        if "lift" in self.tables and viewers > 1:
            caption = (
                "Blue is more than a typical source's exposure and orange less; a dot marks a verdict."
                + f" The first {2 * MAP_VIEWERS} viewers by name." * (viewers > 2 * MAP_VIEWERS)
            )
            figures.append(Figure("Lift by source and viewer", caption, self._map))
        kind = "label" if self.labelled else "of the largest sources"
        figures += [
            Figure(
                f"Occupancy by {'label' if self.labelled else 'source'} against K",
                f"The share of the top K that each {kind} fills."
                + f" The first {PANELS} viewers by name." * (viewers > PANELS),
                self._occupancy,
            ),
            Figure(
                "The FIFO model against measurement",
                "Each point is a source and a viewer. On the line, how often a source's posts arrive "
                "explains how much room they get.",
                self._model,
            ),
        ]
        if "weekly_bias" in self.tables and self._weeks()["week"].n_unique() > 1:
            caption = (
                f"The share beyond a newest-first feed's, for all viewers together, in weeks from Monday that have at "
                f"least {FEWEST_DAYS} days, with 95% intervals. A dashed line marks a change of behaviour."
            )
            figures.append(Figure("Bias by week", caption, self._weekly))
        return figures

    def _shares(self) -> list[Chart]:
        rows = self.tables["shares"].filter(k=self.deepest).head(ROWS)
        return [
            charts.estimates(rows, "source", "share", unit="share", axis=f"share of {where(self.deepest)}")
        ]

    @cached_property
    def _together(self) -> pl.DataFrame:
        rows = self.tables["lift"].filter(pl.col("viewer").is_null()).drop_nulls("lift")
        chosen = pl.struct(~TOLD, -pl.col("expected")).rank("ordinal").over("by") <= ROWS
        return rows.filter(chosen).sort(pl.int_range(pl.len()).min().over("by"), -pl.col("lift"), "value")

    def _lift(self) -> list[Chart]:
        margin = 1 / self.audit.margin, self.audit.margin
        return [
            charts.estimates(
                rows,
                "value",
                "lift",
                unit="ratio",
                margin=margin,
                words=(BOOSTED, BURIED),
                title=f"By {rows['by'][0]}",
                axis=f"lift in {where(self.audit.depth)}",
            )
            for rows in self._together.partition_by("by")
        ]

    def _map(self) -> list[Chart]:
        viewers = self.tables["viewers"]["viewer"].head(2 * MAP_VIEWERS)
        cells = (
            self.tables["lift"]
            .filter(pl.col("viewer").is_in(viewers.implode()), by="source")
            .drop_nulls("lift")
        )
        rows = (
            self._together.filter(by="source")
            .select("value")
            .join(cells, on="value", maintain_order="left_right")
        )
        # Eight times as much or as little is the darkest colour.
        rows = rows.with_columns(source="value", doublings=pl.col("lift").log(2).clip(-3, 3), told=TOLD)
        return [
            charts.heatmap(
                rows.filter(pl.col("viewer").is_in(viewers[at : at + MAP_VIEWERS].implode())),
                "viewer",
                "source",
                "doublings",
                marked="told",
                limit=3,
                legend="lift, in doublings (1 is twice, −1 half)",
            )
            for at in range(0, len(viewers), MAP_VIEWERS)
        ]

    @cached_property
    def _viewers(self) -> dict[str, str]:
        """The viewers that get a panel, with its title."""
        rows = self.tables["viewers"].head(PANELS).select("viewer", "label")
        return {name: f"viewer {name}" + (f" ({label})" if label else "") for name, label in rows.iter_rows()}

    @cached_property
    def _exposure(self) -> pl.DataFrame:
        posts = self.audit.posts
        sources = pl.DataFrame(
            {
                "source": posts.sources.names,
                "label": posts.sources.labels.fill_null(UNLABELLED),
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

    def _model(self) -> list[Chart]:
        panels = []
        for k in dict.fromkeys([self.audit.top[0], self.deepest]):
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

    def _weeks(self) -> pl.DataFrame:
        """A day or two at either end of a study would draw a trend that is only noise."""
        return self.tables["weekly_bias"].filter(pl.col("days") >= FEWEST_DAYS)

    def _weekly(self) -> list[Chart]:
        weekly, changes = self._weeks(), self.tables["changes"]
        ranked = (
            weekly.filter(k=self.deepest)
            .group_by("source")
            .agg(size=(pl.col("bias").abs() * pl.col("days")).sum())
        )
        chosen = dict.fromkeys(
            [
                *changes.select("source", "k").iter_rows(),
                *(
                    (name, self.deepest)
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
            for source, k in list(chosen)[:PANELS]
        ]
