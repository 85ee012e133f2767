"""Who liked, replied and reposted, for the personal filter."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress

from skewscope.clock import to_stored
from skewscope.http import Refused
from skewscope.platforms import Post
from skewscope.platforms.account import Account, Interaction, Item, Kind, pages
from skewscope.study.pseudonyms import withdrawn
from skewscope.study.store import Connection, as_json

QUESTIONS_A_ROUND = 100  # a third of Mastodon's five-minute allowance
PAGES_A_QUESTION = 3
MOST_PEOPLE = 200  # of one kind on one post: asking again would only bring the same first pages

Question = tuple[Account, Item, Kind]


def evident(posts: Sequence[Post], me: str) -> Iterator[Interaction]:
    """The interactions that a page of posts shows without further asking."""
    for item in posts:
        if item.shared_by:
            yield Interaction(item.shared_by, item.post, "share", None)
        if isinstance(item, Item):
            if item.liked:
                yield Interaction(me, item.post, "like", None)
            if item.reposted:
                yield Interaction(me, item.post, "share", None)
            if item.reply_to:
                yield Interaction(
                    item.source, item.reply_to, "comment", item.available_at or item.published_at
                )


def open_questions(
    seen: Sequence[tuple[Account, Item]], known: Mapping[tuple[str, str], int]
) -> list[Question]:
    """The newest posts whose counts say that the study lacks some of their interactions."""
    once = {item.post: (account, item) for account, item in seen}.values()
    newest = sorted(once, key=lambda pair: -(pair[1].published_at.timestamp() if pair[1].published_at else 0))
    questions: list[Question] = []
    for account, item in newest:
        counts: dict[Kind, int | None] = {"like": item.likes, "comment": item.comments, "share": item.shares}
        questions += [
            (account, item, kind)
            for kind, count in counts.items()
            if min(count or 0, MOST_PEOPLE) > known.get((item.post, kind), 0)
        ]
    return questions[:QUESTIONS_A_ROUND]


def ask(question: Question) -> list[Interaction]:
    """A refusal, such as for a post just deleted, leaves the question for the next round."""
    account, item, kind = question
    found: list[Interaction] = []
    with suppress(Refused):
        for people in pages(lambda cursor: account.reactions(item, kind, cursor), PAGES_A_QUESTION):
            found += [Interaction(who.handle, item.post, kind, at) for who, at in people.found]
    return found


def record_interactions(db: Connection, interactions: Iterable[Interaction]) -> int:
    """One person likes or shares a post once, whether or not the time is known."""
    found = set(interactions)
    gone = withdrawn(db, {interaction.actor for interaction in found})
    before = db.total_changes()
    db.executemany(
        "INSERT INTO interactions (actor, post, kind, at) SELECT ?1, ?2, ?3, ?4 "
        "WHERE NOT EXISTS (SELECT 1 FROM interactions "
        "WHERE post = ?2 AND actor = ?1 AND kind = ?3 AND (?3 != 'comment' OR at IS ?4))",
        (
            (actor, post, kind, to_stored(at) if at else None)
            for actor, post, kind, at in sorted(found, key=lambda one: (one.at is None, one[:3]))
            if actor not in gone
        ),
    )
    return db.total_changes() - before


def known_interactions(db: Connection, posts: Set[str]) -> dict[tuple[str, str], int]:
    sql = "SELECT post, kind, count(*) FROM json_each(?) JOIN interactions ON post = value GROUP BY 1, 2"
    rows = db.execute(sql, (as_json(posts),))
    return {(post, kind): count for post, kind, count in rows}
