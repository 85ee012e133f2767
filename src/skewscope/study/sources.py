"""The followed sources: their labels, their other names, and who follows which."""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from skewscope.clock import from_stored
from skewscope.errors import InputError
from skewscope.feed_data.details import DETAILS
from skewscope.feed_data.identity import source_names
from skewscope.feed_data.rosters import FOLLOWED
from skewscope.feed_data.schema import SOURCES, conform
from skewscope.study.posts import add_coverage, merging
from skewscope.study.settings import Source
from skewscope.study.store import Connection, insert, select
from skewscope.tables.times import TIME

NOBODY = "(nobody)"  # the viewer of a source that none follows; a null would mean that all do

# A source would look buried by the share of rounds in which it was not followed. Up to this share,
# as after a trial before the accounts were prepared, that is too little to be found.
TOLERATED = 0.05

_HANDLES = "SELECT name, group_concat(handle, char(10)) FROM handles GROUP BY name"
_PAIRS = {"source": pl.String(), "viewer": pl.String()}
_SPELLS = _PAIRS | dict.fromkeys(FOLLOWED, TIME)


def add_sources(db: Connection, sources: pl.DataFrame) -> int:
    """Declare followed sources. A new label replaces the old one."""
    sources = conform(sources, {**SOURCES, DETAILS: pl.String()})
    changed = insert(db, "sources", sources.drop("aliases"), merging(replace=["label"], details=True))
    for source, aliases in sources.select("source", "aliases").iter_rows():
        for alias in aliases or ():
            owner = db.execute("SELECT source FROM aliases WHERE alias = ?", (alias,)).get
            if owner is None:
                db.execute("INSERT INTO aliases VALUES (?, ?)", (alias, source))
            elif owner != source:
                raise InputError(
                    f'The alias "{alias}" already stands for "{owner}" in this study, so it cannot '
                    f'also stand for "{source}". Take it off "{source}".'
                )
    return changed


def add_spells(db: Connection, sources: pl.DataFrame) -> int:
    """Record from when until when sources were followed, where their table says so."""
    spells = conform(sources, _SPELLS).filter(pl.any_horizontal(pl.col(FOLLOWED).is_not_null()))
    ids = dict(db.execute("SELECT viewer, id FROM viewers"))
    spells = spells.with_columns(pl.col("viewer").replace_strict(ids, default=None, return_dtype=pl.Int64))
    return insert(db, "spells", spells, merging(replace=["followed_until"]))


def add_handles(db: Connection, posts: pl.DataFrame) -> None:
    if "handle" in posts.columns:
        pairs = posts.select(name="source", handle="handle").drop_nulls().unique(maintain_order=True)
        insert(db, "handles", pairs, "ON CONFLICT DO NOTHING")


def record_unfollowed(db: Connection, unfollowed: Mapping[str, Sequence[str]]) -> None:
    """Count one more round in which each viewer did not follow these sources."""
    db.executemany(
        "INSERT INTO unfollowed SELECT id, ?, 1 FROM viewers WHERE viewer = ? "
        "ON CONFLICT DO UPDATE SET rounds = rounds + 1",
        [(source, viewer) for viewer, sources in unfollowed.items() for source in sources],
    )


def lapses(db: Connection) -> pl.DataFrame:
    """Each source and viewer of which the one was too often not followed by the other."""
    sql = """SELECT source, v.viewer FROM unfollowed u JOIN viewers v ON v.id = u.viewer
        WHERE rounds > ? * (SELECT count(*) * 1.0 / max(count(DISTINCT feed), 1) FROM snapshots s
            WHERE s.viewer = v.id AND status IN ('ok', 'partial'))"""
    return select(db, sql, _PAIRS, (TOLERATED,)).sort("viewer", "source")


def read_sources(db: Connection) -> pl.DataFrame:
    """As `schema.SOURCES` and `details`, with `viewer` if some source is not followed by all."""
    names = {"source": pl.String(), "label": pl.String(), "aliases": pl.String()}
    rows = select(db, "SELECT source, label, alias FROM sources LEFT JOIN aliases USING (source)", names)
    rows = pl.concat([rows, _aliases_by_handle(db, rows)])
    grouped = rows.group_by("source").agg(
        pl.col("label").first(), pl.col("aliases").drop_nulls().unique().sort()
    )
    details = select(db, "SELECT source, details FROM sources", {"source": pl.String(), DETAILS: pl.String()})
    sources, follows = grouped.select(*SOURCES).join(details, on="source").sort("source"), _followers(db)
    if follows.height:
        sources = sources.join(follows, on="source", how="left").sort("source", "viewer")
    sql = (
        f"SELECT source, v.viewer, {', '.join(FOLLOWED)} FROM spells s LEFT JOIN viewers v ON v.id = s.viewer"
    )
    if (spells := select(db, sql, _SPELLS)).is_empty():
        return sources
    key = [name for name in _PAIRS if name in sources.columns]
    return sources.join(
        spells.select(*key, *FOLLOWED), on=key, how="left", nulls_equal=True, maintain_order="left"
    )


def _followers(db: Connection) -> pl.DataFrame:
    stated = select(db, "SELECT source, v.viewer FROM follows f JOIN viewers v ON v.id = f.viewer", _PAIRS)
    lapsed = lapses(db)
    patchy = lapsed.select("source").unique()
    everyone = select(db, "SELECT viewer FROM viewers", {"viewer": pl.String()})
    faithful = patchy.join(everyone, how="cross").join(lapsed, on=list(_PAIRS), how="anti")
    found = patchy.join(faithful, on="source", how="left").fill_null(NOBODY)
    return pl.concat([stated.join(patchy, on="source", how="anti"), found])


def _aliases_by_handle(db: Connection, listed: pl.DataFrame) -> pl.DataFrame:
    """A page that is listed by its handle goes by its name in the feed, so that name is an alias too."""
    handles = {name: hints.split("\n") for name, hints in db.execute(_HANDLES)}
    labels = dict(listed.select("source", "label").iter_rows())
    sources = source_names(handles, listed.group_by("source").agg(pl.col("aliases").drop_nulls()))
    found = [
        (source, labels[source], name)
        for name, source in sources.items()
        if source in labels and name != source
    ]
    return pl.DataFrame(found, listed.schema, orient="row")


def enrol_sources(db: Connection, sources: Sequence[Source]) -> None:
    """Bring the sources in step with the study file. One that it now calls by another name stays one source."""
    planned = {source.name for source in sources}
    db.executemany(
        "INSERT INTO sources (source, label) VALUES (?1, ?2) "
        "ON CONFLICT DO UPDATE SET label = ?2 WHERE ?2 NOT NULL AND label IS NOT ?2",
        [(source.name, source.label) for source in sources],
    )
    db.executemany(
        "INSERT INTO aliases VALUES (?1, ?2) ON CONFLICT DO UPDATE SET source = ?2 WHERE source != ?2",
        [(alias, source.name) for source in sources for alias in [*source.aliases, source.graph] if alias],
    )
    pairs = "SELECT alias, source FROM aliases WHERE alias IN (SELECT source FROM sources)"
    for pair in list(db.execute(pairs)):
        for old, new in (pair, pair[::-1]):
            if new in planned:
                rename_source(db, old, new, planned)
    # A name that never gave a list and has left the file was a typing error.
    never = db.execute("SELECT source FROM fetches WHERE source NOT IN (SELECT source FROM coverage)")
    mistyped = set(never) - {(source.name,) for source in sources}
    for table in ("sources", "fetches"):
        db.executemany(f"DELETE FROM {table} WHERE source = ?", mistyped)


def rename_source(db: Connection, old: str, new: str, planned: Collection[str]) -> None:
    """Hand all that is known of `old` to `new`, unless the study file still names `old`."""
    if old in planned:
        return
    stretches = "DELETE FROM coverage WHERE source = ? RETURNING complete_from, complete_to"
    for start, end in list(db.execute(stretches, (old,))):
        add_coverage(db, new, from_stored(start), from_stored(end))
    db.execute("DELETE FROM aliases WHERE alias = ?", (new,))
    db.execute("INSERT OR REPLACE INTO aliases VALUES (?, ?)", (old, new))
    for table in ("aliases", "fetches", "follows", "unfollowed", "spells"):
        db.execute(f"UPDATE OR IGNORE {table} SET source = ? WHERE source = ?", (new, old))
    for table in ("sources", "fetches"):
        db.execute(f"DELETE FROM {table} WHERE source = ?", (old,))
