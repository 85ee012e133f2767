"""A simulated ad platform with the three processes of Andreou et al. (2018), and a switch for each fault."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from skewscope.ads._formats.evidence import POTENTIAL, STATED, TIME
from skewscope.errors import InputError
from skewscope.stats.arrays import Bools, Ints
from skewscope.text import listing

START = datetime(2025, 3, 3, tzinfo=UTC)
INTEREST, DEMOGRAPHIC, BROKER = "interest", "demographic", "data broker"
MENU = {
    DEMOGRAPHIC: ("Renter", "Graduate", "Married", "Parent", "Newly moved", "Divorced"),
    INTEREST: (
        "Music",
        "Travel",
        "Cooking",
        "Football",
        "Gardening",
        "Cycling",
        "Chess",
        "Diabetes care",
        "Bible study",
        "Sailing",
    ),
    BROKER: ("Card holder", "Car owner", "Frequent shopper", "Likely in debt"),
}
NAMES = [name for names in MENU.values() for name in names]
KINDS = [kind for kind, names in MENU.items() for _ in names]
MEMORY = 3  # days for which a like makes an interest
SLOTS, RIVALS = 12, 20  # ads that a viewer sees in a day, and the campaigns of other advertisers


@dataclass(frozen=True, slots=True)
class Campaign:
    ad: str
    clauses: tuple[tuple[int, ...], ...]
    barred: tuple[int, ...] = ()
    bid: float = 1

    def audience(self, has: Bools) -> Bools:
        """Audience selection: everyone with an attribute of each clause, and none that is barred."""
        met = [has[:, list(clause)].any(1) for clause in self.clauses]
        return np.asarray(np.all([*met, ~has[:, list(self.barred)].any(1)], axis=0))


def infer_attributes(viewers: int, days: int, rng: np.random.Generator) -> Bools:
    """Data inference, by day, viewer and attribute.

    Demographics are entered and brokers' attributes bought, once. Interests follow from likes: a lasting
    taste gives one every day, and a whim one that lapses.
    """
    shares = np.concatenate([np.linspace(0.8, 0.2, len(names)) for names in MENU.values()])
    lasting = rng.random((viewers, len(NAMES))) < shares
    whims = (rng.random((days + MEMORY - 1, viewers, len(NAMES))) < 0.02) & (np.array(KINDS) == INTEREST)
    return lasting | np.stack([whims[day : day + MEMORY].any(0) for day in range(days)])


def auction(
    has: Bools, campaigns: list[Campaign], rng: np.random.Generator
) -> Iterator[tuple[int, int, int]]:
    """Matching, for one day: each viewer's slots go to the highest bids times a guess at relevance."""
    eligible = np.stack([campaign.audience(has) for campaign in campaigns], axis=1)
    scores = (
        eligible * np.array([campaign.bid for campaign in campaigns]) * rng.lognormal(0, 0.8, eligible.shape)
    )
    winners = np.argsort(-scores, axis=1, kind="stable")[:, :SLOTS]
    for viewer, slot in zip(*np.nonzero(np.take_along_axis(scores, winners, 1)), strict=True):
        yield int(viewer), int(slot), int(winners[viewer, slot])


def explain(
    campaign: Campaign,
    has: Bools,
    prevalence: Ints,
    faults: Collection[str],
    *,
    odd_viewer: bool,
    repeat: bool,
) -> list[tuple[int, str]]:
    """An honest explanation states each targeted attribute that the viewer has."""
    targeted = sorted(
        {at for clause in campaign.clauses for at in clause}, key=lambda at: (-prevalence[at], at)
    )
    shown = [at for at in targeted if has[at] or "impersonal" in faults]
    if "incomplete" in faults:
        shown = shown[:1]
    if "typed" in faults:
        shown = sorted(shown, key=lambda at: list(MENU).index(KINDS[at]))[:1]
    reasons = [(at, STATED) for at in shown]
    hedging = ("inconsistent" in faults and odd_viewer) or ("erratic" in faults and repeat)
    if hedging and reasons:
        reasons[-1] = (shown[-1], POTENTIAL)
    unused = [at for at in np.flatnonzero(has).tolist() if at not in targeted and KINDS[at] == DEMOGRAPHIC]
    reasons += [(at, STATED) for at in unused[:1] if "incorrect" in faults]
    return reasons + [(at, POTENTIAL) for at in unused[1:2] if "misleading" in faults]


def run_ads(
    has: Bools, tests: list[Campaign], faults: Collection[str], rng: np.random.Generator
) -> pl.DataFrame:
    rivals = [
        Campaign(
            f"rival-{at + 1:02}",
            tuple((int(one),) for one in rng.choice(len(NAMES), rng.integers(1, 3), replace=False)),
            bid=0.5,
        )
        for at in range(RIVALS)
    ]
    campaigns, prevalence, seen, rows = [*tests, *rivals], has.any(0).sum(0), set(), []
    for day, today in enumerate(has):
        for viewer, slot, winner in auction(today, campaigns, rng):
            campaign, at = campaigns[winner], START + timedelta(days=day, hours=8 + slot)
            reasons = explain(
                campaign,
                today[viewer],
                prevalence,
                faults,
                odd_viewer=viewer % 2 == 1,
                repeat=(viewer, winner) in seen,
            )
            seen.add((viewer, winner))
            rows += [(campaign.ad, _viewer(viewer), NAMES[one], role, at) for one, role in reasons]
    schema = dict.fromkeys(("ad", "viewer", "attribute", "role"), pl.String) | {"seen_at": TIME}
    return pl.DataFrame(rows, schema, orient="row")


def snapshots(has: Bools) -> pl.DataFrame:
    """What is true of each viewer at the start of each day."""
    day, viewer, attribute = np.nonzero(has)
    return pl.DataFrame(
        {
            "viewer": pl.Series([_viewer(at) for at in range(has.shape[1])]).gather(viewer),
            "attribute": pl.Series(NAMES).gather(attribute),
            "type": pl.Series(KINDS).gather(attribute),
            "seen_at": pl.Series([START + timedelta(days=at) for at in range(len(has))], dtype=TIME).gather(
                day
            ),
        }
    )


def profile_page(has: Bools, faults: Collection[str]) -> pl.DataFrame:
    """An honest page keeps what has lapsed, and names what each attribute came from."""
    page = snapshots(has if "forgetful" in faults else np.logical_or.accumulate(has))
    reasons = {
        INTEREST: 'You liked the Page "{} Weekly".',
        DEMOGRAPHIC: 'You added "{}" to your profile.',
        BROKER: 'You bought from the shop behind the list "{}".',
    }
    if "vague" in faults:
        reasons[INTEREST] = "You liked a Page related to {}."
    wording = {name: reasons[kind].format(name) for name, kind in zip(NAMES, KINDS, strict=True)}
    page = page.with_columns(reason=pl.col("attribute").replace_strict(wording, return_dtype=pl.String))
    return page.filter(pl.col("type") != BROKER) if "hidden" in faults else page


def campaigns_of(rows: pl.DataFrame) -> list[Campaign]:
    """Tidy campaigns on the simulated menu."""
    index = {name.lower(): at for at, name in enumerate(NAMES)}
    if strangers := sorted({name for name in rows["attribute"] if name.lower() not in index}):
        raise InputError(
            f"The simulated platform has no {listing(strangers)}. Its menu is {', '.join(NAMES)}."
        )
    campaigns = []
    for (ad,), part in rows.sort("ad", "attribute").group_by("ad", maintain_order=True):
        clauses: dict[object, list[int]] = {}
        for name, clause in part.filter(~pl.col("negated")).select("attribute", "clause").iter_rows():
            clauses.setdefault(clause or (name,), []).append(index[name.lower()])
        barred = tuple(index[name.lower()] for name in part.filter("negated")["attribute"])
        campaigns.append(Campaign(str(ad), tuple(map(tuple, clauses.values())), barred))
    return campaigns


def as_written(rows: pl.DataFrame) -> pl.DataFrame:
    """Tidy campaigns as a user writes them."""
    return rows.select(
        "ad", "attribute", pl.when("negated").then(pl.lit("not")).otherwise("clause").alias("clause"), "type"
    )


def _viewer(at: int) -> str:
    return f"viewer-{at + 1:02}"
