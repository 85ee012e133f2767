"""Making accounts follow the sources and like what their treatment says."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from skewscope import clock
from skewscope.clock import to_stored
from skewscope.collect.lists import known_aliases, read_list
from skewscope.collect.session import Session
from skewscope.errors import InputError
from skewscope.http import Refused
from skewscope.platforms.account import Account, Item, Profile
from skewscope.study.settings import Treatment, Viewer
from skewscope.study.store import transaction


@dataclass(slots=True)
class Action:
    kind: str  # follow or like
    source: str
    target: str  # the source, or the post
    perform: Callable[[], None] | None = None  # None when it is for a person to do
    done: bool = False


@dataclass(slots=True)
class Preparation:
    viewer: Viewer
    treatment: Treatment | None
    assigned: str  # "at random", "in the file" or "earlier"
    actions: list[Action] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def prepare_viewers(session: Session, *, act: bool) -> list[Preparation]:
    """Work out what each viewer still has to do, and if `act` is set, do and record it."""
    preparations = _assigned(session)
    if act:
        _record_assignments(session, preparations)
    recorded = set(
        session.db.execute("SELECT v.viewer, kind, target FROM actions a JOIN viewers v ON v.id = a.viewer")
    )
    aliases = {source.name: known_aliases(session.db, source.name) for source in session.plan.sources}
    work = partial(_prepare, session, recorded, aliases, act)
    for batch in session.together(work, preparations):
        if act:
            _record_actions(session, batch)
    return preparations


def _assigned(session: Session) -> list[Preparation]:
    plan = session.plan
    treatments = {treatment.name: treatment for treatment in plan.treatments}
    earlier = dict(
        session.db.execute("SELECT v.viewer, treatment FROM assignments a JOIN viewers v ON v.id = a.viewer")
    )
    named = {viewer.name: viewer.treatment for viewer in session.viewers if viewer.treatment}
    for viewer in session.viewers:
        had = earlier.get(viewer.name)
        if had and (had not in treatments or named.get(viewer.name, had) != had):
            raise InputError(
                f'"{viewer.name}" was given the treatment "{had}", and likes cannot be taken back. '
                "Put it back in the study file, or use a fresh account under another name."
            )
    dealt = assign([viewer.name for viewer in session.viewers], list(treatments), named | earlier, plan.seed)
    return [
        Preparation(
            viewer,
            treatments.get((dealt | named | earlier).get(viewer.name, "")),
            "earlier" if viewer.name in earlier else "in the file" if viewer.treatment else "at random",
        )
        for viewer in session.viewers
    ]


def _prepare(
    session: Session,
    recorded: set[tuple[str, str, str]],
    aliases: dict[str, list[str]],
    act: bool,
    preparation: Preparation,
) -> Preparation:
    name = preparation.viewer.name
    if not session.social:
        preparation.actions = [Action("follow", source.name, source.name) for source in session.plan.sources]
        return preparation
    try:
        account = session.log_in(preparation.viewer)
        wanted = _wanted(session, account, aliases, preparation)
        preparation.actions = [
            action for action in wanted if (name, action.kind, action.target) not in recorded
        ]
    except Refused as refusal:
        preparation.faults.append(str(refusal))
    for action in preparation.actions if act else ():
        try:
            session.patience.renew()
            assert action.perform
            action.perform()
            action.done = True
        except Refused as refusal:
            preparation.faults.append(f"could not {action.kind} {action.target}: {refusal}")
            if refusal.status not in (400, 404, 410, 422):  # those are about the one post or account
                break
    return preparation


def _wanted(
    session: Session, account: Account, aliases: dict[str, list[str]], preparation: Preparation
) -> Iterator[Action]:
    """What the platform says is not done yet."""
    plan, treatment = session.plan, preparation.treatment
    profiles: dict[str, Profile] = {}
    for source in plan.sources:
        try:
            profiles[source.name] = account.profile(source.name, aliases[source.name])
        except Refused as refusal:
            preparation.faults.append(f"could not find {source.name}: {refusal}")
    unfollowed = account.unfollowed(profiles)
    for name in unfollowed:
        yield Action("follow", name, name, partial(account.follow, profiles[name]))
    if not (treatment and treatment.like):
        return
    since = clock.now() - timedelta(days=plan.history_days)
    for name in (
        source.name for source in plan.sources if source.label == treatment.like and source.name in profiles
    ):
        listing = read_list(name, partial(account.posts, profiles[name]), since)
        if profiles[name].remote and name in unfollowed:
            listing.cause = (
                "its server sends only those that come after the follow. Run this again in some days"
            )
        if listing.cause:
            preparation.faults.append(f"could not list all the posts of {name}: {listing.cause}")
        written = {
            post.post: post
            for post in listing.posts
            if isinstance(post, Item) and post.source_id == profiles[name].id
        }
        for item in reversed(written.values()):
            fresh = not item.liked and item.published_at is not None and item.published_at >= since
            if fresh and is_liked(plan.seed, preparation.viewer.name, item.post, treatment.rate):
                yield Action("like", name, item.post, partial(account.like, item))


def _record_assignments(session: Session, preparations: list[Preparation]) -> None:
    enrolled, now = session.enrol(), to_stored(clock.now())
    with transaction(session.db):
        for one in preparations:
            if one.treatment and one.assigned != "earlier":
                key, treatment = enrolled[one.viewer.name][0], one.treatment.name
                seed = session.plan.seed if one.assigned == "at random" else None
                session.db.execute("INSERT INTO assignments VALUES (?, ?, ?, ?)", (key, treatment, seed, now))
                session.db.execute(
                    "UPDATE viewers SET label = ifnull(label, ?) WHERE id = ?", (treatment, key)
                )


def _record_actions(session: Session, preparations: list[Preparation]) -> None:
    with transaction(session.db):
        session.db.executemany(
            "INSERT INTO actions SELECT id, ?, ?, ? FROM viewers WHERE viewer = ? ON CONFLICT DO NOTHING",
            [
                (action.kind, action.target, to_stored(clock.now()), one.viewer.name)
                for one in preparations
                for action in one.actions
                if action.done
            ],
        )


def draw(seed: int, *names: str) -> float:
    """A number from [0, 1). It is a hash of the seed and the names, so it comes out the same anywhere."""
    digest = hashlib.sha256(json.dumps([seed, *names]).encode()).digest()
    return (int.from_bytes(digest[:8]) >> 11) / 2**53


def assign(
    viewers: Sequence[str], treatments: Sequence[str], settled: Mapping[str, str], seed: int
) -> dict[str, str]:
    """Deal the viewers without a treatment, in random order, each to one of the smallest groups."""
    sizes = Counter(settled.values())
    order = sorted(treatments, key=lambda name: draw(seed, "treatment", name))
    dealt = {}
    for viewer in (
        sorted(set(viewers) - set(settled), key=lambda name: draw(seed, "viewer", name)) if order else ()
    ):
        dealt[viewer] = min(order, key=sizes.__getitem__)
        sizes[dealt[viewer]] += 1
    return dealt


def is_liked(seed: int, viewer: str, post: str, rate: float) -> bool:
    return draw(seed, "like", viewer, post) < rate
