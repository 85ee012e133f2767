"""The plan of an experiment, in words."""

import polars as pl

from skewscope.ads._design.campaigns import CONTESTS, EITHER, MASKING, PREFERENCE, SEVERAL
from skewscope.report import Report
from skewscope.text import count

STEPS = (
    "Run each campaign so that it reaches the viewers, and record its explanation each time that one of "
    "them sees it.",
    "For specificity and temporal completeness, record each viewer's profile page daily, with the reason "
    "for each attribute.",
)


def report_design(campaigns: pl.DataFrame, plan: pl.DataFrame, viewers: int, saved: object | None) -> Report:
    first = plan.filter(tests=SEVERAL).row(0, named=True)
    purposes = plan["tests"].to_list()
    gaps = {
        "Consistency needs two viewers who share an attribute. Recruit more viewers.": first["viewers"] < 2,
        "Completeness gets only an easy test: no two attributes go together. Record fuller "
        "profiles.": campaigns.filter(ad=first["ad"]).height < 2,
        "Personalization gets only an easy test: all viewers have the same attributes. Recruit different "
        "ones.": EITHER not in purposes,
        "Too few attributes of different prevalence go together to tell which the platform "
        "prefers.": purposes.count(PREFERENCE) < CONTESTS,
        "No viewer has a sensitive attribute beside a more common one, so masking is not tested "
        "directly.": MASKING not in purposes,
    }
    optional = purposes.count(PREFERENCE) + purposes.count(MASKING)
    return Report(
        "Which test campaigns make every property assessable?",
        {"plan": plan, "campaigns": campaigns},
        summary=[
            f"{count(plan.height, 'campaign')} for {count(viewers, 'viewer')}. {plan.height - optional} "
            f"test the properties, and {optional} find out which attributes the platform prefers to show.",
            *STEPS,
            f"Saved {saved}: give it to `ads explanations` and `ads profile` as --campaigns."
            if saved
            else "To keep the campaigns as a file, add --save campaigns.csv.",
        ],
        warnings=[gap for gap, found in gaps.items() if found],
        captions={
            "plan": "Each campaign, what it tests, and how many of the viewers match it.",
            "campaigns": "The same, as `ads explanations` reads it: clause is empty for AND.",
        },
    )
