"""The viewers of a feed: each account, with each of its feeds."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from skewscope.errors import InputError
from skewscope.feed._load.posts import Sources, feed_kind
from skewscope.feed._replay.pool import NEVER
from skewscope.feed_data.identity import identity, viewer_key, viewer_names
from skewscope.feed_data.rosters import FOLLOWED
from skewscope.feed_data.schema import conform
from skewscope.report import Participant
from skewscope.tables.times import to_times
from skewscope.text import listing


@dataclass(frozen=True, slots=True)
class Viewer:
    """One feed of one account. The account is the independent unit."""

    name: str  # `anna`, or `anna (following)` if she has several feeds
    account: str
    feed: str | None
    label: str | None
    spellings: tuple[str, ...]
    pieces: frozenset[int]  # the inputs that hold its impressions
    rows: int
    unranked: int = 0  # those of its rows whose position is not known
    follows: tuple[int, ...] | None = None  # where each viewer follows sources of their own
    failed: int = 0  # snapshots that a study records as failed or missed
    # Sources that it follows for a time only: each one's code, from when, and until when.
    spells: tuple[tuple[int, int, int], ...] = ()
    columns: Mapping[str, Any] = field(default_factory=dict, compare=False)  # its row of --viewers


def name_viewers(
    seen: pl.DataFrame,
    tables: Mapping[str, pl.DataFrame],
    sources: Sources,
    feed: str | None,
    arms: Mapping[str, str],
) -> list[Viewer]:
    """`seen` has piece, viewer, feed and rows. `tables` has the viewers, sources and snapshots, where given."""
    if feed is not None:
        feeds = seen["feed"].drop_nulls().unique().sort()
        wanted = [name for name in feeds if feed.casefold() in (name.casefold(), feed_kind(name))]
        if not wanted:
            raise InputError(
                f'No impression is from the feed "{feed}". The feeds are: {listing(feeds, 20) or "unnamed"}.'
            )
        seen = seen.filter(pl.col("feed").is_in(wanted))
    accounts = viewer_names(dict(seen.group_by("viewer").agg(pl.sum("rows")).iter_rows()))
    feeds_of = (
        seen.group_by(pl.col("viewer").replace_strict(accounts).alias("account"), "feed")
        .agg(pl.col("viewer").unique().sort(), pl.col("piece").unique(), pl.sum("rows", "unranked"))
        .with_columns(several=pl.len().over("account") > 1)
    )
    folded = pl.col("viewer").cast(pl.String).map_elements(viewer_key, pl.String)
    described, follows, failed = {}, None, {}
    if (listed := tables.get("viewers")) is not None:
        described = {viewer_key(row["viewer"]): row for row in listed.iter_rows(named=True)}
    if (listed := tables.get("sources")) is not None and "viewer" in listed.columns:
        coded = listed.with_columns(code=sources.codes(listed["source"]))
        follows = dict(coded.group_by(folded).agg("code").iter_rows())
    if (listed := tables.get("snapshots")) is not None and {"viewer", "feed", "status"} <= set(
        listed.columns
    ):
        lost = listed.filter(pl.col("status").is_in(["failed", "missed"])).group_by(folded, "feed").len()
        failed = {(viewer, name): number for viewer, name, number in lost.iter_rows()}
    spells = _spells(tables.get("sources"), sources)
    viewers = [
        Viewer(
            f"{account} ({name or 'unnamed feed'})" if several else account,
            account,
            name,
            described.get(viewer_key(account), {}).get("label") or arms.get(account),
            tuple(spellings),
            frozenset(pieces),
            rows,
            unranked,
            None if follows is None else (*follows.get(viewer_key(account), ()), *follows.get(None, ())),
            failed.get((viewer_key(account), name), 0),
            (*spells.get(viewer_key(account), ()), *spells.get(None, ())),
            described.get(viewer_key(account), {}),
        )
        for account, name, spellings, pieces, rows, unranked, several in feeds_of.iter_rows()
    ]
    return sorted(viewers, key=lambda viewer: (viewer.account, viewer.name))


def _spells(listed: pl.DataFrame | None, sources: Sources) -> dict[str | None, list[tuple[int, int, int]]]:
    """By viewer, or None for all, each row of a source that some row follows for a time only."""
    if listed is None or not set(FOLLOWED) & set(listed.columns):
        return {}
    rows = conform(listed, {"viewer": pl.String(), "source": pl.String()}).with_columns(
        to_times(listed[name]).to_physical() if name in listed else pl.lit(None, pl.Int64).alias(name)
        for name in FOLLOWED
    )
    rows = rows.filter(pl.any_horizontal(pl.col(FOLLOWED).is_not_null()).any().over("source"))
    spells = defaultdict(list)
    for viewer, source, start, end in rows.iter_rows():
        spells[viewer and viewer_key(viewer)].append((sources.code_of[source], start or 0, end or NEVER))
    return spells


def list_participants(
    seen: pl.DataFrame,
    tables: Mapping[str, pl.DataFrame],
    sources: Sources,
    donors: list[str],
    pseudonymised: bool,
) -> list[Participant]:
    """Every account that any input names, with its other spellings, and its names as a source."""
    counts = Counter(dict(seen.group_by("viewer").agg(pl.sum("rows")).iter_rows()))
    counts.update(dict.fromkeys(donors, 0))
    for table in (table for table in tables.values() if "viewer" in table):
        counts.update(dict.fromkeys(table["viewer"].drop_nulls().unique(), 0))
    spellings = defaultdict(set)
    for spelling, account in viewer_names(counts).items():
        spellings[account].add(spelling)
    accounts = {identity(account): account for account in spellings}
    names = pl.Series(list(sources.code_of), dtype=pl.String)  # there may be a million, and few are accounts
    likely = names.filter(
        names.str.contains_any(list(accounts), ascii_case_insensitive=True)
        | names.str.contains(r"[^ -$&-~]|  ")
    )
    roles = {sources.code_of[name]: accounts[word] for name in likely if (word := identity(name)) in accounts}
    for name, code in sources.code_of.items():
        if code in roles:
            spellings[roles[code]].add(name)
    return [
        Participant(account, tuple(sorted(aliases - {account})), account if pseudonymised else None)
        for account, aliases in sorted(spellings.items())
    ]
