"""Removing a participant from a study, and keeping them out of it."""

import secrets
import shutil

import apsw

from skewscope.errors import InputError
from skewscope.feed_data.identity import identity
from skewscope.report import Participant
from skewscope.study.loading import WITHDRAWN, read_tables
from skewscope.study.pseudonyms import digest, participants, spellings, withdrawn
from skewscope.study.settings import profile_path
from skewscope.study.store import Connection, as_json, transaction
from skewscope.text import listing

_KNOWN = "SELECT post, source FROM published UNION SELECT post, source FROM entries WHERE post NOT NULL"
_UNSEEN = f"post NOT IN (SELECT post FROM ({_KNOWN}) UNION SELECT concat(source, '/', post) FROM ({_KNOWN}))"
_ORPHANS = f"""
DELETE FROM interactions WHERE post IN (SELECT post FROM posts WHERE {_UNSEEN});
DELETE FROM posts WHERE {_UNSEEN};
DELETE FROM handles WHERE name NOT IN (SELECT source FROM posts WHERE source NOT NULL);
"""


def forget_viewer(db: Connection, name: str) -> tuple[tuple[int, int, int], bool]:
    """Delete all that the study holds of one viewer, and what only their feed showed.

    Returns how many snapshots, impressions and replies went, and whether the old pages could be wiped.
    """
    db.pragma("secure_delete", True)
    with transaction(db):
        people = {person.name: person for person in participants(db, read_tables(db))}
        found = people.get(name) or next(
            (people[known] for known in people if known.lower() == name.lower()), None
        )
        if found is None and not withdrawn(db, [name]):
            raise InputError(
                f'The study has no viewer "{name}". Its viewers are: {listing(people, 20) or "none"}.'
            )
        counts = _delete(db, found) if found else (0, 0, 0)
    return counts, _wipe_free_pages(db)


def _delete(db: Connection, person: Participant) -> tuple[int, int, int]:
    viewer, *accounts = db.execute(
        "SELECT id, viewer, account, account_id FROM viewers WHERE viewer = ?", (person.name,)
    ).get
    theirs = "IN (SELECT id FROM snapshots WHERE viewer = ?1)"
    counts = db.execute(
        f"SELECT (SELECT count(*) FROM snapshots WHERE viewer = ?1), "
        f"(SELECT count(*) FROM impressions WHERE snapshot {theirs}), "
        f"(SELECT count(*) FROM replies WHERE snapshot {theirs})",
        (viewer,),
    ).get
    written = spellings(person)
    roles = {word.split()[0]: "first word" for word in written} | dict.fromkeys(written, "spelling")
    roles |= {account.lower(): "account" for account in accounts if account}
    pseudonym = WITHDRAWN + secrets.token_hex(6)  # a new one, which no earlier export has
    db.executemany(
        "INSERT INTO forgotten VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET role = excluded.role "
        "WHERE role = 'first word' OR excluded.role = 'account'",
        [(digest(word), role, pseudonym) for word, role in roles.items()],
    )
    written_by, names = "source IN (SELECT value FROM json_each(?))", (as_json(person.aliases),)
    db.execute(
        f"UPDATE posts SET text = NULL, url = NULL, link = NULL, picture = NULL WHERE {written_by}", names
    )
    db.executemany("DELETE FROM reader_labels WHERE source = ?", zip(map(identity, person.aliases)))
    actors = [actor for (actor,) in db.execute("SELECT DISTINCT actor FROM interactions")]
    db.execute("DELETE FROM viewers WHERE id = ?", (viewer,))
    db.executemany("DELETE FROM interactions WHERE actor = ?", zip(withdrawn(db, actors)))
    db.execute("DELETE FROM entries WHERE id NOT IN (SELECT entry FROM impressions)")
    gone = db.execute(f"SELECT post, source FROM posts WHERE {_UNSEEN} OR {written_by}", names)
    ids = as_json(key for post, source in gone for key in (post, f"{source}/{post}"))
    for table in ("labels", "samples", "answers"):
        db.execute(f"DELETE FROM {table} WHERE post IN (SELECT value FROM json_each(?))", (ids,))
    db.execute(_ORPHANS)
    if (profile := profile_path(str(person.pseudonym))).exists():
        shutil.rmtree(profile)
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
