"""A source that the study file now calls by another name stays one source."""

from collections.abc import Collection

from skewscope.study.clock import from_stored
from skewscope.study.posts import add_coverage
from skewscope.study.store import Connection


def rename_source(db: Connection, old: str, new: str, planned: Collection[str]) -> None:
    """Hand all that is known of `old` to `new`, unless the study file still names `old`."""
    if old in planned:
        return
    stretches = "DELETE FROM coverage WHERE source = ? RETURNING complete_from, complete_to"
    for start, end in list(db.execute(stretches, (old,))):
        add_coverage(db, new, from_stored(start), from_stored(end))
    db.execute("DELETE FROM aliases WHERE alias = ?", (new,))
    db.execute("INSERT OR REPLACE INTO aliases VALUES (?, ?)", (old, new))
    for table in ("aliases", "fetches", "follows", "unfollowed"):
        db.execute(f"UPDATE OR IGNORE {table} SET source = ? WHERE source = ?", (new, old))
    for table in ("sources", "fetches"):
        db.execute(f"DELETE FROM {table} WHERE source = ?", (old,))


def rename_by_aliases(db: Connection, planned: Collection[str]) -> None:
    """Join each pair of sources of which one is an alias of the other, under the name in the study file."""
    pairs = "SELECT alias, source FROM aliases WHERE alias IN (SELECT source FROM sources)"
    for pair in list(db.execute(pairs)):
        for old, new in (pair, pair[::-1]):
            if new in planned:
                rename_source(db, old, new, planned)
