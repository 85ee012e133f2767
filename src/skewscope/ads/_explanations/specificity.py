"""Whether a profile page names the activity that each attribute was inferred from."""

import re
from collections import Counter

import polars as pl

from skewscope.ads._explanations.outcome import OF_A_VIEWER, Outcome, by_viewer_and_attribute, first_faults
from skewscope.ads._explanations.study import Study
from skewscope.tables.cells import as_coded, each_distinct

# A reason is vague if it points to a kind of activity, and specific if it names the one.
_VAGUE = re.compile(
    r"related to|relevant to|such as|similar to|based on (what|your|activity|a comb)|your activity|"
    r"\b((?-i:may|might)|we think)\b|"
    r"^(inferred|unknown|none|other)\W*$|\b(pages|ads|apps|posts|sites|websites)\W*$|"
    r"\b(an?|some|certain|several) (\w+ )?(page|ad|app|post|site|website|video|product|link)s?\b"
    r'(?! ?(:|called|named|"))',
    re.IGNORECASE,
)
_SPECIFIC = re.compile(
    r"\b(liked?|follow(ed)?|click(ed)?|visit(ed)?|install(ed)?|bought|purchased?|watch(ed)?|search(ed)?|"
    r"join(ed)?|add(ed)?|enter(ed)?|shared?|check(ed)? in|told us|read|view(ed)?)\b[ :_]+\S",
    re.IGNORECASE,
)
# The words of a name, as in "the Page Google Ads", say nothing of how vague the reason is.
_NAME = re.compile(r'"[^"]*"|“[^”]*”|\bthe (?i:page|app|site|website|video|post|ad|product):? [A-Z\d].*')
MISSING = 'record the reason that the page gives for each attribute in a column "reason" (archives hold none)'


def specificity(study: Study, unread: Counter[tuple[str, str]]) -> Outcome:
    """An attribute holds if any of its reasons is specific. Wording that is neither is added to `unread`."""
    verdicts = each_distinct(as_coded(study.reasons["reason"]), _verdicts)
    rows = study.reasons.with_columns(held=pl.col("activity").is_not_null() | verdicts)
    for text, times in rows.filter(pl.col("held").is_null()).group_by("reason").len().iter_rows():
        unread["reasons of the profile page", text] += times
    cases = by_viewer_and_attribute(rows.drop_nulls("held"), any_will_do=True)
    vague = rows.filter(~pl.col("held")).join(first_faults(cases), on=["viewer", "attribute"], how="semi")
    vague = vague.group_by("viewer", "attribute").agg(
        pl.min("seen_at"), pl.col("reason").cast(pl.String).min()
    )
    detail = (
        pl.when(reason="")
        .then(pl.lit("no reason is given"))
        .otherwise("names no activity: " + pl.col("reason"))
    )
    return Outcome("specificity", OF_A_VIEWER, MISSING, cases, vague.with_columns(ad=None, detail=detail))


def _verdicts(reasons: pl.Series) -> pl.Series:
    return pl.Series([_is_specific(text) for text in reasons], dtype=pl.Boolean)


def _is_specific(reason: str) -> bool | None:
    text = _NAME.sub('"name"', " ".join(reason[:1000].split()))
    return False if not text or _VAGUE.search(text) else True if _SPECIFIC.search(text) else None
