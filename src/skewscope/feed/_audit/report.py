"""The report of a feed audit: its answer, what could make that wrong, and its method."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from skewscope.feed._audit.charts import AuditFigures
from skewscope.feed._audit.findings import (
    change_findings,
    lift_findings,
    outsider_findings,
    own_side_sentence,
    top_findings,
)
from skewscope.feed._audit.measuring import Audit, Measured, Results
from skewscope.feed._audit.pooled import FEWEST_ACCOUNTS
from skewscope.feed._audit.quality import quality_warnings
from skewscope.feed._audit.tables import audit_tables
from skewscope.feed._audit.verdicts import BOOSTED, BURIED, judge
from skewscope.feed._load import Feed
from skewscope.feed._replay.flaws import PARTLY_UNSEEN, UNSEEN
from skewscope.report import Finding, Report
from skewscope.stats.lift import LEAST_LIFT
from skewscope.stats.verdicts import CANNOT_TELL, NO_MATERIAL_DIFFERENCE
from skewscope.text import bounds, count, listing, percent, period, where

Tables = dict[str, pl.DataFrame]

MUCH_UNSEEN = (
    0.05  # of the pool's posts, from sources that one viewer never saw: that belongs in the headline
)

CAPTIONS = {
    "lift": "The exposure of each group's posts over that of equally old typical posts. Rows with no viewer are "
    "for all together. `observed` and `expected` are slots, each weighted by its position.",
    "own_side": "The share of sources with a viewer's own label, and their share for the other viewers.",
    "network": "The share of the top K from sources that are not followed, at the recorded positions, without ads.",
    "shares": "The largest sources' shares of the top K, as the mean over accounts.",
    "bias": "Each source's share of the top K and its share under the baseline, with ranks closed over what is set "
    "aside. The verdict is the viewer's in `lift`; `side_effect` marks a shift that `lift` does not put down to it.",
    "label_bias": "The same for each label of sources.",
    "exposure": "What the top K held, at the recorded positions and with ads. `low` and `high` bound `share`.",
    "weekly_bias": "The bias of the largest sources in each week, for all viewers together.",
    "changes": "The days on which the bias shifted, with the source that shows it most.",
    "diversity": "How concentrated the top K is, and how fast it changes. `low` and `high` bound `sponsored_share`.",
    "set_aside": "Ads, old posts, and posts of sources that are not followed, at any depth.",
    "quality": "Every fault that was found. A check that is not listed found none.",
    "viewers": "How much was recorded of each viewer, at any depth.",
}
_BIAS = {"observed": "share", "expected": "share", "bias": "points"}
UNITS: dict[str, dict[str, str | pl.Expr]] = {
    "own_side": {"own": "share", "others": "share", "difference": "points"},
    "bias": {**_BIAS},
    "label_bias": {**_BIAS},
    "exposure": {"visibility": "share", "fifo_visibility": "share"},
    "weekly_bias": {"bias": "points"},
    "changes": {"before": "points", "after": "points"},
    "diversity": {"turnover": "share"},
}
REFERENCES = [
    "Fay and Feuer (1997). Confidence intervals for directly standardized rates: a method based on the gamma "
    "distribution. Statistics in Medicine 16(7).",
    "McFadden (1974). Conditional logit analysis of qualitative choice behavior. In Frontiers in Econometrics.",
]


def audit_report(feed: Feed, audit: Audit, results: Results) -> Report:
    measured, lift = results.viewers, judge(audit, results)
    tables = audit_tables(feed, audit, results, lift)
    together, alone = ([], []) if lift is None else lift_findings(audit, measured, lift)
    findings = [*outsider_findings(audit, measured), *top_findings(audit, measured, lift), *together]
    summary = [*_answer(audit, measured, tables), _extent(feed, tables["viewers"])]
    if "own_side" in tables:
        text, found = own_side_sentence(measured, tables["own_side"])
        if found:
            findings.append(Finding("own_side", text, "own_side"))
        else:
            summary.append(text)
    findings += [*alone, *(change_findings(tables["changes"]) if "changes" in tables else ())]
    whose = dict.fromkeys(("exposure", "diversity", "shares", "own_side"), audit.reposts or "author")
    whose |= dict.fromkeys(
        ("lift", "bias", "label_bias", "weekly_bias", "changes"), audit.reposts or "sharer"
    )
    whose |= dict.fromkeys(("network", "set_aside"), "sharer")
    return Report(
        "Who fills this feed?" if lift is None else "Which sources does this feed boost or bury?",
        tables,
        findings,
        summary,
        [
            *_of_baseline(audit, measured, tables),
            *_of_flaws(audit, measured),
            *quality_warnings(tables["quality"]),
        ],
        AuditFigures(audit, tables).figures(),
        list(_method(audit, tables)),
        CAPTIONS | {name: f"{CAPTIONS[name]} A repost is its {who}'s." for name, who in whose.items()},
        units=UNITS,
        references=REFERENCES if lift is not None else [],
    )


def _answer(audit: Audit, measured: Sequence[Measured], tables: Tables) -> Iterator[str]:
    if "lift" not in tables:
        yield from _who_fills_it(tables, audit.top[-1])
    else:
        yield from _never_seen(audit, measured)
        yield _verdicts(audit, [one for one in measured if one.lifts is not None], tables["lift"])
    if (
        "network" in tables
        and (row := tables["network"].row(len(audit.top) - 1, named=True))["share"] >= 0.01
    ):
        strangers = (
            tables["set_aside"].filter(reason="not followed").group_by("source").agg(pl.sum("impressions"))
        )
        yield (
            f"Sources that are not followed filled {percent(row['share'])} of {where(row['k'])} "
            f"({bounds(row['low'], row['high'], percent)}), led by "
            f"{listing(strangers.sort('impressions', 'source', descending=[True, False])['source'].head(3))}."
        )


def _verdicts(audit: Audit, measured: Sequence[Measured], lift: pl.DataFrame) -> str:
    pooled = lift.filter(pl.col("viewer").is_null(), by="source")["verdict"].to_list()
    if all(one.in_order for one in measured):
        closed = any(one.closed_ranks or one.flaws for one in measured)
        return (
            f"The feed is strictly newest first{', apart from what was set aside' * closed}: its order favours "
            "no source."
        )
    kinds = {
        BOOSTED: "boosted",
        BURIED: "buried",
        NO_MATERIAL_DIFFERENCE: f"within {audit.margin:g} times the typical exposure (no material difference)",
        CANNOT_TELL: "not settled by this data (cannot tell)",
    }
    tally = listing(
        f"{number:,} {'is' if number == 1 else 'are'} {words}"
        for verdict, words in kinds.items()
        if (number := pooled.count(verdict))
    )
    none = "" if {BOOSTED, BURIED} & set(pooled) else " None can be told to be boosted or buried."
    together = " for all viewers together" * (len(measured) > 1)
    return f"Of {count(len(pooled), 'source')}{together}, {tally}.{none}"


def _never_seen(audit: Audit, measured: Sequence[Measured]) -> Iterator[str]:
    posts = audit.posts
    unseen = {
        one.viewer.name: [code for code, cause in one.flaws.items() if cause == UNSEEN] for one in measured
    }
    much = {
        name: codes
        for name, codes in unseen.items()
        if posts.published[codes].sum() >= MUCH_UNSEEN * posts.published.sum()
    }
    if much:
        (name, codes), *others = much.items()
        more = f" The same goes for other sources and viewers {listing(dict(others), 3)}." if others else ""
        yield (
            f"Viewer {name} never saw {len(codes):,} of the {posts.sources.followed.sum():,} sources "
            f"({listing(posts.sources.names.gather(codes), 4)}): hidden, or not followed.{more} If they are followed, "
            "say so with --sources to get a verdict."
        )


def _extent(feed: Feed, viewers: pl.DataFrame) -> str:
    first, last, impressions, snapshots, ads = viewers.select(
        pl.min("first"), pl.max("last"), pl.sum("impressions", "snapshots", "sponsored")
    ).row(0)
    known = int(viewers.drop_nulls("sponsored")["impressions"].sum())
    return (
        f"{count(impressions, 'impression')} of {count((feed.posts.shown > 0).sum(), 'source')}, in "
        f"{count(snapshots, 'snapshot')} by {count(viewers.height, 'viewer')}, {period(first, last)}."
        + (f" {ads:,} ({percent(ads / known)}) {'was' if ads == 1 else 'were'} sponsored." if ads else "")
    )


def _who_fills_it(tables: Tables, k: int) -> Iterator[str]:
    shares, diversity = tables["shares"].filter(pl.col("share") > 0, k=k), tables["diversity"].filter(k=k)
    if shares.is_empty():
        return
    # Of sources that are tied, none is larger than the others.
    ahead = shares.filter(
        pl.col("share").round(9).rank("max", descending=True) <= min(3, max(shares.height - 1, 1))
    )
    largest = [
        f"{name} ({percent(share)}, {bounds(low, high, percent)})"
        if high - low < 1
        else f"{name} ({percent(share)})"
        for name, _, share, low, high in ahead.iter_rows()
    ]
    yield (
        f"The largest shares of {where(k)} went to {listing(largest)}."
        if largest
        else f"No source stood out in {where(k)}."
    )
    means = diversity.select(
        pl.col("effective_sources", "effective_low", "effective_high", "evenness", "hours_on_show").mean()
    )
    effective, low, high, evenness, hours = means.row(0)
    spread = (
        f" ({bounds(low, high, lambda number, digits: f'{number:.{digits}f}', 1)})"
        if np.isfinite(high) and diversity.height == 1
        else ""
    )
    yield (
        f"A viewer's {where(k)[4:]} was as concentrated as {effective:.1f} equal sources would be{spread}"
        + (f", with an evenness of {evenness:.2f}" if evenness is not None else "")
        + (f", and a post stayed in it for {hours:.1f} hours on average." if hours is not None else ".")
    )
    yield "For how much of a kind of post it holds, use `feed measure`; against a control, `feed compare`."


def _of_flaws(audit: Audit, measured: Sequence[Measured]) -> Iterator[str]:
    names = audit.posts.sources.names
    flaws = [(cause, names[code], one.viewer.name) for one in measured for code, cause in one.flaws.items()]
    for cause in sorted({cause for cause, _, _ in flaws} - {UNSEEN}):
        sources, viewers = (sorted({flaw[part] for flaw in flaws if flaw[0] == cause}) for part in (1, 2))
        step = "--sources can say from when and until when." if cause == PARTLY_UNSEEN else "Check the times."
        who = f"viewer{'s' * (len(viewers) > 1)} {listing(viewers, 3)}"
        yield f"{listing(sources)} get{'s' * (len(sources) == 1)} no verdict for {who}: {cause}. {step}"


def _of_baseline(audit: Audit, measured: Sequence[Measured], tables: Tables) -> Iterator[str]:
    posts = audit.posts
    if audit.method == "none":
        return
    if audit.method == "paper" and "bias" in tables:
        yield (
            "The paper's measure ignores that sources publish at different hours, and shows bias even in a purely "
            "newest-first feed. It is there to reproduce the paper; the verdicts are those of lift."
        )
    if "lift" not in tables:
        why = posts.no_baseline or posts.no_replay
        if not why and any(one.untimed for one in measured):
            why = (
                "There is no bias table, because seen_at has dates without a time of day, so what a newest-first "
                "feed held then is unknown. Give full times."
            )
        why = why or (
            "There is no bias table, because the pool of posts does not cover any slot of the top K. Check that the "
            "posts were published before they were seen, and that any --posts has the same days and ids or times."
        )
        yield why.replace("no bias table", "no verdict") if "bias" in tables else why
        return
    if without := [one.viewer.name for one in measured if one.lifts is None]:
        yield (
            f"Viewers {listing(without)} have no lift, because their feed has no followed sources or no times of "
            "day, or the pool does not cover it."
        )
    if len(feeds := {one.viewer.feed or "unnamed" for one in measured if one.lifts is not None}) > 1:
        yield f"The rows for all viewers together mix the feeds {listing(sorted(feeds))}. Pick one with --feed."
    if not posts.listed:
        yield (
            "The pool is every post that any viewer saw, so posts that were hidden from everyone are invisible to "
            "this audit, and a buried source may be buried more than it seems. Give all that was published with --posts."
        )


def _method(audit: Audit, tables: Tables) -> Iterator[str]:
    if "lift" in tables:
        held = "".join(f", its {grouping.name}" for grouping in audit.groupings.adjust)
        yield (
            f"The unit is the post. Its exposure is the sum over snapshots of 1 / log2(position + 1) in "
            f"{where(audit.depth)}, "
            "after ads, pinned and old posts and sources that are not followed are taken out. For each viewer, a "
            f"conditional logit (McFadden 1974) gives the exposure to expect from its age{held} and its place in a "
            "newest-first feed. Lift is a group's observed over its expected exposure, divided by that of the typical "
            "sources, with a gamma interval (Fay and Feuer 1997) at the posts' own dispersion."
        )
        yield (
            "p comes from the moments of dealing the groups among posts with a like expectation, and is corrected by "
            "Holm's method, so that the chance of any false finding in the report is at most 5%. A verdict also needs "
            f"a lift beyond {LEAST_LIFT:g} or its inverse, and for a label it must hold without the strongest source. "
            f"No material difference means that the whole interval lies within {audit.margin:g} and its inverse. A lift "
            "is lasting if it also passes a t test with days as the unit. It shows no intent."
        )
    yield (
        "Exposure follows Hargreaves et al. (2018). Over a viewer's snapshots, a source's occupancy is its mean number "
        "of posts in the top K, its visibility the share of snapshots with one there, and its effective rate its "
        "distinct posts there per snapshot. The FIFO model predicts the first two from the third. Shares have "
        f"Korn–Graubard intervals, with the day ({audit.timezone}) or a block of days as the unit, and for the mean of "
        f"{FEWEST_ACCOUNTS} or more accounts also the account."
    )
    if "bias" in tables:
        yield (
            "The bias is the paper's equation 4, divided by K: a source's share of the distinct posts in the top K, "
            "minus its share of all posts. Its interval comes from 1,000 resamples of the posts on both sides."
            if audit.method == "paper"
            else "The bias is a source's share of the top K minus its share in a newest-first feed at the same "
            "moments, with a Bonett–Price interval at the effective number of slots."
        )
