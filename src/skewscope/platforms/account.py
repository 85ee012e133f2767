"""What the module of a platform with an API provides: a subclass of `Account`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

from skewscope.http import Client, Refused, Reply
from skewscope.platforms import Post, Slot
from skewscope.platforms.site import Template

Kind = Literal["like", "comment", "share"]
Cursor = Any  # whatever a platform needs to give the next page; None at the start and at the end
Paged = TypeVar("Paged", "Page", "People")

MOST_PAGES = 100  # of one list: 10,000 posts or follows on Bluesky


class Item(Post, kw_only=True, gc=False):
    """A post, with what an API tells beyond the tidy columns."""

    available_at: datetime | None = None
    link: str | None = None
    picture: str | None = None
    ref: str = ""  # what the platform wants in order to act on it
    liked: bool = False  # by the account that asked
    reposted: bool = False
    reply_to: str | None = None  # the parent post
    replied_to: str | None = None  # its author, as a `Profile.ref`
    details: dict[str, Any] | None = None  # any other columns


class Interaction(NamedTuple):
    actor: str
    post: str
    kind: Kind
    at: datetime | None


@dataclass(frozen=True, slots=True)
class Profile:
    handle: str  # as it stands in `Post.source`
    id: str  # as it stands in `Post.source_id`
    ref: str  # what the platform wants in order to act on it
    posts: int | None = None  # how many it has written
    remote: bool = False  # the server has only those of its posts that came while someone there followed it


@dataclass(frozen=True, slots=True)
class Page:
    reply: Reply
    slots: list[Slot]
    cursor: Cursor = None
    damage: str | None = None  # why the reply could not be read to its end


@dataclass(frozen=True, slots=True)
class People:
    """A page of accounts, each with the time at which it acted, where that is known."""

    found: list[tuple[Profile, datetime | None]]
    cursor: Cursor = None


@dataclass(frozen=True, slots=True)
class Setup:
    """What a study file says about how a viewer asks for its feeds."""

    languages: Sequence[str] = ()
    function: Callable[..., Any] | None = None


class Account:
    """A viewer's account. Every method raises `Refused` when the platform does not answer as asked."""

    home_feed: ClassVar[str]  # collected when the study file names no feed
    secret_kind: ClassVar[str | None]  # what `study login` asks for; None if there is no server to log in to
    template: ClassVar[Template]
    public_server: ClassVar[str]  # where `feed sample` reads with no account
    social: ClassVar[bool] = True  # whether it has profiles, follows and likes: the methods from `profile` on
    limit_by_address: ClassVar[bool] = False  # whether the viewers on one machine share a rate limit

    me: Profile

    def __init__(self, client: Client, setup: Setup | None = None) -> None:
        self.client, self.setup = client, setup or Setup()

    @staticmethod
    def feed_name(feed: str) -> str:
        """A feed's name in the study. It raises `InputError` if the platform has no such feed."""
        return feed

    @staticmethod
    def is_public(feed: str) -> bool:
        return False

    @staticmethod
    def usual_server(login: str) -> str:
        return ""

    @staticmethod
    def parse(reply: Reply) -> Page:
        raise NotImplementedError

    def find_server(self, login: str) -> str:
        """The server that the secret may go to, when the study file names none."""
        return self.client.server

    def log_in(self, login: str, secret: str, session: Path | None = None) -> None:
        """`session` is a private file in which to keep the login from one round to the next."""
        raise NotImplementedError

    def feed(self, feed: str, limit: int) -> Callable[[Cursor], Page]:
        """A function that gives one page of a feed."""
        raise NotImplementedError

    def profile(self, name: str, aliases: Sequence[str] = ()) -> Profile:
        raise NotImplementedError

    def posts(self, profile: Profile, cursor: Cursor) -> Page:
        """One page of what an account published, newest first, reposts included."""
        raise NotImplementedError

    def following(self, cursor: Cursor) -> People:
        raise NotImplementedError

    def reactions(self, item: Item, kind: Kind, cursor: Cursor) -> People:
        raise NotImplementedError

    def follow(self, profile: Profile) -> None:
        raise NotImplementedError

    def like(self, item: Item) -> None:
        raise NotImplementedError

    def timeline_memory(self) -> int:
        """How many earlier posts `in_timeline` has to see."""
        return 0

    def in_timeline(self, posts: Iterable[Post], followed: Collection[str]) -> Iterable[Post]:
        """Those of the sources' posts, oldest first, that a follower's newest-first feed takes in."""
        return posts

    def unfollowed(self, sources: Mapping[str, Profile]) -> list[str]:
        missing = {profile.id: source for source, profile in sources.items() if profile.id != self.me.id}
        for people in pages(self.following):
            for profile, _ in people.found:
                missing.pop(profile.id, None)
            if not missing:
                break
        return sorted(missing.values())


def pages(fetch: Callable[[Cursor], Paged], most: int = MOST_PAGES) -> Iterator[Paged]:
    """Follow cursors to their end. A short or empty page is no end; a loop or too many pages is a fault."""
    cursor, used = None, []
    for _ in range(most):
        yield (page := fetch(cursor))
        if not (cursor := page.cursor):
            return
        if cursor in used:
            raise Refused("the platform's cursor went round in a loop")
        used.append(cursor)
    raise Refused(f"there was no end after {most} pages")


def sort_time(post: Post) -> datetime | None:
    """The time that a newest-first feed sorts by."""
    return post.shared_at or post.published_at
