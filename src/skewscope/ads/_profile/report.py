"""The report on a profile page."""

from collections import Counter

import polars as pl

from skewscope.ads._explanations.properties import join
from skewscope.ads._explanations.report import add_unread, report_properties
from skewscope.ads._explanations.study import Study
from skewscope.ads._profile.properties import page_completeness, reached_by, specificity
from skewscope.report import Report
from skewscope.text import count, listing

DEFINITIONS = (
    "The properties are those of Andreou et al. (2018). Specificity: an attribute's reason names the very "
    "activity that it was inferred from. Snapshot completeness: every attribute that an ad reached the "
    "viewer by is on the snapshot before or after that ad. Temporal completeness: an attribute that was "
    "there once can still be seen later. Any age or place on the page accounts for a platform's age ranges "
    "and regions, an advertiser named on it accounts for that advertiser's lists, and the device in "
    "use is not counted."
)


def report_profile(study: Study, lists: pl.DataFrame, unread: Counter[tuple[str, str]]) -> Report:
    reached = reached_by(join(study), lists)
    snapshot, temporal = page_completeness(study, reached)
    outcomes = [specificity(study, unread), snapshot, temporal]
    report = report_properties("Does the platform show what it knows about its users?", study, outcomes)
    report.method.insert(0, DEFINITIONS)
    report.summary.insert(
        0,
        f"{count(study.snapshots.height, 'snapshot')} of the profile page of "
        f"{count(study.snapshots['viewer'].n_unique(), 'viewer')}, with "
        f"{count(study.listed['attribute'].n_unique(), 'different attribute')}; and "
        f"{count(study.shown.height, 'ad')} seen.",
    )
    hidden = (
        snapshot.cases.filter(~pl.col("held"))
        .group_by("attribute")
        .agg(viewers=pl.len().cast(pl.Int64))
        .sort("viewers", "attribute", descending=[True, False])
    )
    hidden = report.tables["not_shown"] = hidden.select(
        attribute=study.about("name"), type=study.about("kind"), viewers="viewers"
    )
    report.captions["not_shown"] = (
        "The attributes that ads reached viewers by, and that their pages do not show."
    )
    if brokered := hidden.filter(type="data broker")["attribute"].to_list():
        report.summary.append(
            f"Among the attributes not shown, {len(brokered):,} came from data brokers: "
            f"{listing(brokered, 3)}."
        )
    add_unread(report, unread)
    return report
