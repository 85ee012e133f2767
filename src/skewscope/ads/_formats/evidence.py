"""The tidy form of what a platform tells its users: explanations of ads, and their profile page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl

STATED, POTENTIAL = "stated", "potential"
CUSTOMER_LIST, WEBSITE, STORE, LOOK_ALIKE = "customer list", "website or app", "store visit", "look-alike"
TIME = pl.Datetime("us", "UTC")

# A row for each attribute, or one with none for an empty explanation. `serial` numbers the explanations that
# were read from a platform's own words; in a plain table it is null, and ad, viewer and time tell them
# apart. One is not `whole` if wording that was not understood may have named more attributes.
EXPLANATIONS = pl.Schema(
    [(name, pl.String) for name in ("ad", "viewer", "advertiser", "handle", "attribute", "type", "role")]
    + [("seen_at", TIME), ("serial", pl.Int64), ("whole", pl.Boolean)]
)
PAGE = pl.Schema(
    [(name, pl.String) for name in ("viewer", "attribute", "type", "reason", "activity")]
    + [("seen_at", TIME)]
)
LISTS = pl.Schema(dict.fromkeys(("viewer", "advertiser", "kind"), pl.String))
ENGAGEMENTS = pl.Schema(dict.fromkeys(("viewer", "advertiser", "action"), pl.String))

# Each platform's words for the types of attribute that get a treatment of their own.
_KINDS = {
    "age": ("age",),
    "gender": ("gender",),
    "location": ("location", "locations", "region", "city", "state"),
    "language": ("language", "languages"),
    "interest": ("interest", "interests"),
    "device": ("platforms", "devices", "os versions", "carriers"),
    "list": ("list", "tailored audiences (lists)", "tailored audience list", "tailored audiences (crm)"),
    "activity": ("website", "website activity", "app activity", "tailored audiences (web)"),
    "data broker": ("agency", "data broker", "data_broker", "broker", "partner", "partner interest"),
}
AUDIENCE_KINDS = ("list", "activity")
KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words}


class Reason(NamedTuple):
    attribute: str
    type: str
    role: str = STATED


@dataclass
class Evidence:
    """Rows as a reader finds them. `unread` counts (place, wording) for whatever it did not understand."""

    explained: list[tuple[Any, ...]] = field(default_factory=list)  # ad, viewer, by, whole, time, reasons
    listed: list[tuple[str, str, str]] = field(default_factory=list)  # viewer, attribute, type
    lists: list[tuple[str, str, str]] = field(default_factory=list)
    engagements: list[tuple[str, str, str]] = field(default_factory=list)
    unread: Counter[tuple[str, str]] = field(default_factory=Counter)

    def explain(
        self,
        ad: str,
        viewer: str | None,
        by: tuple[str | None, str | None],
        at: datetime | None,
        reasons: Sequence[tuple[str, str, str]],
        whole: bool = True,
    ) -> None:
        """Add one explanation. `by` is the advertiser's name and handle."""
        self.explained.append((ad, viewer, *by, whole, at, reasons))

    def explanations(self) -> pl.DataFrame:
        rows = [
            (ad, viewer, advertiser, handle, *reason, at, serial, whole)
            for serial, (ad, viewer, advertiser, handle, whole, at, reasons) in enumerate(self.explained, 1)
            for reason in reasons or [(None, None, None)]
        ]
        return pl.DataFrame(rows, EXPLANATIONS, orient="row")


def folded(names: pl.Series) -> pl.Series:
    """One spelling for a name that was typed here and pasted there: in any case, spacing or apostrophe."""
    plain = names.str.to_lowercase().str.replace_all(r"\s+", " ")
    return plain.str.replace_many({"’": "'", "“": '"', "”": '"', "–": "-"})


def kind_of(types: pl.Expr) -> pl.Expr:
    return types.str.to_lowercase().replace(KIND_OF)


def unread_table(unread: Counter[tuple[str, str]]) -> pl.DataFrame:
    rows = sorted(((*where, times) for where, times in unread.items()), key=lambda row: (-row[2], row))
    return pl.DataFrame(rows, {"file": pl.String, "wording": pl.String, "times": pl.Int64}, orient="row")
