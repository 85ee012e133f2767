"""Removing a participant from a study, and keeping them out of it."""

import hashlib
import shutil
from collections.abc import Iterable
from dataclasses import dataclass

import apsw

from skewscope.errors import InputError
from skewscope.study.settings import profile_path
from skewscope.study.store import Connection, transaction
from skewscope.text import listing

_UNSEEN = "post NOT IN (SELECT post FROM published UNION SELECT post FROM entries WHERE post NOT NULL)"
_ORPHANS = f"""
DELETE FROM entries WHERE id NOT IN (SELECT entry FROM impressions);
DELETE FROM interactions WHERE post IN (SELECT post FROM posts WHERE {_UNSEEN});
DELETE FROM posts WHERE {_UNSEEN};
DELETE FROM handles WHERE name NOT IN (SELECT source FROM posts WHERE source NOT NULL);
"""


@dataclass(frozen=True, slots=True)
class Forgotten:
    snapshots: int
    impressions: int
    replies: int
    scrubbed: bool  # False when another program's reading kept old pages from being wiped


def withdrawn(db: Connection, names: Iterable[str]) -> set[str]:
    """Those of `names` that are the name or the account of someone who was forgotten, in any letter case."""
    digests = {digest for (digest,) in db.execute("SELECT digest FROM forgotten")}
    return {name for name in names if _digest(name) in digests} if digests else set()


def forget_viewer(db: Connection, name: str) -> Forgotten:
    """Delete all that the study holds of one viewer, and what only their feed showed."""
    db.pragma("secure_delete", True)
    with transaction(db):
        viewers = db.execute("SELECT id, viewer, pseudonym, account, account_id FROM viewers ORDER BY viewer")
        people = {person[1]: person for person in viewers}
        found = people.get(name) or next((people[own] for own in people if own.lower() == name.lower()), None)
        if found is None and not withdrawn(db, [name]):
            raise InputError(
                f'The study has no viewer "{name}". Its viewers are: {listing(people, 20) or "none"}.'
            )
        counts = _delete(db, *found) if found else (0, 0, 0)
    return Forgotten(*counts, scrubbed=_wipe_free_pages(db))


def _delete(
    db: Connection, viewer: int, name: str, pseudonym: str, account: str | None, account_id: str | None
) -> tuple[int, int, int]:
    theirs = "IN (SELECT id FROM snapshots WHERE viewer = ?1)"
    counts = db.execute(
        f"SELECT (SELECT count(*) FROM snapshots WHERE viewer = ?1), "
        f"(SELECT count(*) FROM impressions WHERE snapshot {theirs}), "
        f"(SELECT count(*) FROM replies WHERE snapshot {theirs})",
        (viewer,),
    ).get
    digests = [(_digest(known),) for known in (name, account, account_id) if known]
    db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?)", digests)
    actors = [actor for (actor,) in db.execute("SELECT DISTINCT actor FROM interactions")]
    db.execute("DELETE FROM viewers WHERE id = ?", (viewer,))
    db.executemany("DELETE FROM interactions WHERE actor = ?", zip(withdrawn(db, actors)))
    db.execute(_ORPHANS)
    if profile_path(pseudonym).exists():
        shutil.rmtree(profile_path(pseudonym))
    return counts


def _wipe_free_pages(db: Connection) -> bool:
    """Rewrite the file and empty its log, where earlier versions of the deleted rows linger."""
    db.execute("VACUUM")
    db.set_busy_timeout(5_000)
    try:
        db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
    except apsw.BusyError:
        return False
    return True


def _digest(name: str) -> str:
    return hashlib.sha256(name.lower().removeprefix("@").encode()).hexdigest()
