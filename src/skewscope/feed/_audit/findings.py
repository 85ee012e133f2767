"""The findings of a feed audit, as sentences that can be quoted."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from skewscope.feed._audit.measuring import Audit, Measured
from skewscope.feed._audit.network import KINDS, STRANGERS
from skewscope.feed._audit.verdicts import BOOSTED, BURIED, SHARES, monopolies
from skewscope.feed._load import UNKNOWN
from skewscope.report import Finding
from skewscope.stats.verdicts import significant
from skewscope.text import bounds, count, listing, percent, points, where

Row = dict[str, Any]

MOST_SENTENCES = 12  # about single viewers; one more sums up the rest
# An outsider is a finding when it alone holds this much of position 1, or half as much of the top K.
PROMINENT, FEWEST_SHOWINGS = 0.1, 10
MORE_UNSHOWN = 0.1  # of a group's due lay with posts that nobody saw, beyond the others'
NEARLY_IN_ORDER = 0.8  # of neighbouring posts


def times(ratio: float, digits: int = 0) -> str:
    return f"{ratio:,.{max(digits, 2 if ratio < 2 else 1 if ratio < 20 else 0)}f}"


def outsider_findings(audit: Audit, measured: Sequence[Measured]) -> Iterator[Finding]:
    known = [one.outsiders for one in measured if one.outsiders]
    if not known:
        return
    rows = pl.DataFrame(
        np.vstack([one.by_source for one in known]), ["kind", "code", "all", "top", "first"], orient="row"
    )
    slots, topmost = (
        sum(one.exposure.impressions[-1].sum() for one in measured),
        sum(one.topmost for one in known),
    )
    totals = (
        rows.group_by("kind", "code")
        .agg(pl.sum("top", "first"))
        .sort("top", "code", descending=[True, False])
    )
    for kind, code, top, first in totals.filter(pl.col("top") >= FEWEST_SHOWINGS).iter_rows():
        name = audit.posts.sources.names[code]
        if name == UNKNOWN or (first <= PROMINENT * topmost and top <= PROMINENT / 2 * slots):
            continue
        held = f"position 1 in {first:,} of {count(topmost, 'snapshot')}" * bool(first)
        held = " and ".join(filter(None, [held, f"{percent(top / slots)} of {where(audit.top[-1])}"]))
        if KINDS[kind] == STRANGERS:
            code, text = "not_followed", f"{name} held {held}, for viewers who do not follow it."
        else:
            code = "old_posts"
            text = (
                f"Posts by {name} that were over a week old held {held}. A pinned post would look the same."
            )
        yield Finding(code, text, "set_aside", {"source": name, "reason": KINDS[kind]})


def top_findings(audit: Audit, measured: Sequence[Measured], lift: pl.DataFrame | None) -> Iterator[Finding]:
    if lift is None:
        return
    for place, observed, expected in monopolies(audit, measured):
        name = audit.groupings.sources.names[place]
        if lift.filter(pl.col("verdict").is_in([BOOSTED, BURIED]), who=-1, item=place).is_empty():
            text = (
                f"{name} had the first post of a followed source in {percent(observed)} of the snapshots, where a "
                f"newest-first feed would have put it first in {percent(expected)}."
            )
            yield Finding("top_held", text, "bias", {"source": name, "k": 1})


def lift_findings(
    audit: Audit, measured: Sequence[Measured], lift: pl.DataFrame
) -> tuple[list[Finding], list[Finding]]:
    """Those of all viewers together, and those that hold only for some."""
    exposure = pl.col("observed").filter(pl.col("by") == "source").sum().over("who")
    told = lift.with_columns(total=exposure).filter(pl.col("verdict").is_in([BOOSTED, BURIED]))
    together = told.filter(who=-1).sort(pl.col("by") != "source", "p_adjusted", "item")
    of_most = together.filter(2 * pl.col("viewers_held") > pl.col("viewers"))
    alone = told.filter(pl.col("who") >= 0).join(of_most, on=["item", "verdict"], how="anti")
    groups = alone.sort(pl.min("p_adjusted").over("item", "verdict"), "item", "who").partition_by(
        "item", "verdict"
    )
    speaker = _Speaker(audit, [one for one in measured if one.lifts is not None], lift)
    some = [speaker.of_some(rows) for rows in groups[:MOST_SENTENCES]]
    if more := groups[MOST_SENTENCES:]:
        names = listing(dict.fromkeys(rows["value"][0] for rows in more))
        text = f"The table `lift` has {count(len(more), 'more such finding')} for single viewers: {names}."
        some.append(Finding("more_for_some_viewers", text, "lift", {"verdict": [BOOSTED, BURIED]}))
    return list(map(speaker.of_all, together.to_dicts())), some


class _Speaker:
    def __init__(self, audit: Audit, measured: Sequence[Measured], lift: pl.DataFrame) -> None:
        self.audit, self.measured, self.lift = audit, measured, lift
        self.accounts = len({one.viewer.account for one in measured})

    def of_all(self, row: Row) -> Finding:
        across = f"across {self.accounts:,} accounts, " if self.accounts > 1 else ""
        viewers = (
            f" and for {row['viewers_held']:,} of {row['viewers']:,} viewers"
            if len(self.measured) > 1
            else ""
        )
        return self._finding(row, f": {across}{self._lift(row)} {_days(row, viewers)}", "")

    def of_some(self, rows: pl.DataFrame) -> Finding:
        row, names = rows.row(0, named=True), listing(rows["viewer"], 3)
        if rows.height == 1:
            label = self.measured[row["who"]].viewer.label
            text = f" for viewer {names}{f' ({label})' if label else ''}: {self._lift(row)} {_days(row, '')}"
        else:
            least, most = rows.select(pl.min("lift"), most=pl.max("lift")).row(0)
            text = (
                f" for {rows.height:,} of {len(self.measured):,} viewers (viewers {names}), with lifts from "
                f"{times(least)} to {times(most)}. For {rows['lasting'].sum():,} of them that also holds with days "
                "as the unit."
            )
        return self._finding(row, text, "_for_some")

    def _finding(self, row: Row, text: str, scope: str) -> Finding:
        subject = {
            "source": f"{row['value']} was",
            "label": f'Sources labelled "{row["value"]}" were',
        }.get(row["by"], f'Posts whose {row["by"]} is "{row["value"]}" were')
        kind = row["by"] if row["by"] in ("source", "label") else "posts"
        text = f"{subject} {row['verdict']}{text}{self._rival(row)}"
        return Finding(
            f"{kind}_{row['verdict']}{scope}", text, "lift", {"by": row["by"], "value": row["value"]}
        )

    def _lift(self, row: Row) -> str:
        whose, others = (
            ("its posts", "posts by a typical source") if row["by"] == "source" else ("they", "typical posts")
        )
        if row["by"] == "label":
            whose, others = "their posts", "posts by other typical sources"
        references = self.lift.filter(
            pl.col("lift", "flaw").is_null(), pl.col("observed") > 0, who=row["who"], by=row["by"]
        )
        if references.height == 1:
            others = f'posts whose {row["by"]} is "{references["value"][0]}"'
        if held := [grouping.name for grouping in self.audit.groupings.adjust]:
            others += f" with the same {listing(held)}"
        closed = ", with ads and other outsiders taken out" * any(one.closed_ranks for one in self.measured)
        shares = (row[name] / row["total"] for name in ("observed", "expected"))
        return (
            f"{whose} got {times(row['lift'])} times the exposure of equally old {others} "
            f"({bounds(row['low'], row['high'], times)}). That is {' against '.join(map(percent, shares))} "
            f"of the exposure in {where(min(self.audit.depth, max(one.deepest for one in self.measured)))}{closed}."
        )

    def _rival(self, row: Row) -> str:
        """A cause that is no ranking, where the data has its marks and cannot rule it out."""
        posts = self.audit.posts
        if (
            row["verdict"] == BURIED
            and row["unshown"] > MORE_UNSHOWN
            and posts.listed
            and posts.pool.removed is None
        ):
            return " Many of the posts were never shown, as would be so had they been deleted early."
        if (
            row["verdict"] == BOOSTED
            and np.median([one.descending for one in self.measured]) > NEARLY_IN_ORDER
        ):
            return " The feed is nearly newest first, so threads that sort by their last reply would look the same."
        return ""


def _days(row: Row, viewers: str) -> str:
    lasting = (
        "It also holds with days as the unit, so it is likely to last."
        if row["lasting"]
        else "The days are too few or too uneven to say that it lasts."
    )
    return f"It held on {row['days_held']:,} of {count(row['days'], 'day')}{viewers}. {lasting}"


def own_side_sentence(measured: Sequence[Measured], table: pl.DataFrame) -> tuple[str, bool]:
    """The sentence for the deepest K, and whether it is a finding."""
    row = table.row(-1, named=True)
    text = (
        f"Sources with a viewer's own label filled {percent(row['own'])} of {where(row['k'])}, against "
        f"{percent(row['others'])} for the other viewers ({points(row['difference'])} points, "
        f"{bounds(row['low'], row['high'], points)}; one-sided p = {row['p']:.2g} from dealing "
        "the labels among the viewers)."
    )
    follows = np.array([one.follows for one in measured if one.follows is not None])
    # A few small sources that one viewer never saw do not make another list.
    if len(follows) and (follows.sum(1) < 0.9 * follows.any(0).sum()).any():
        return f"{text} The viewers do not all follow the same sources, which may be the cause.", False
    ranked = not all(one.in_order for one in measured)
    return text, bool(ranked and significant(row["p"] / SHARES["own_side"]))


def change_findings(changes: pl.DataFrame) -> Iterator[Finding]:
    for row in changes.iter_rows(named=True):
        text = (
            f"The feed changed around {row['date'].day} {row['date']:%B %Y}: among the first "
            f"{count(row['k'], 'post')} of followed sources, the share of {row['source']} went from "
            f"{points(row['before'])} points beyond a newest-first feed's "
            f"({bounds(row['before_low'], row['before_high'], points)}) to {points(row['after'])} "
            f"({bounds(row['after_low'], row['after_high'], points)})."
        )
        yield Finding("behaviour_changed", text, "changes", {"source": row["source"]})
