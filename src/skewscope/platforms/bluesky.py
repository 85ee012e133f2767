"""Bluesky, through the XRPC calls of a viewer's server. Replies are read loosely: new kinds of embed
and reason appear without notice, and one of them must not cost a page."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from skewscope import clock
from skewscope.documents import dig, listed
from skewscope.errors import InputError
from skewscope.http import Refused, Reply
from skewscope.platforms import Slot, Unreadable
from skewscope.platforms.account import Account, Cursor, Item, Kind, Page, People, Profile
from skewscope.platforms.post import NO_AUTHOR, NO_ID, as_count, as_text, as_time
from skewscope.platforms.site import Template

DISCOVER = "at://did:plc:z72i7hdynmk6r22z27h6tvur/app.bsky.feed.generator/whats-hot"
PAGE = 100

_FEED = re.compile(
    r"(?:at://([^/]+)/app\.bsky\.feed\.generator|https://bsky\.app/profile/([^/]+)/feed)/([^/?#]+)"
)
_EMBED_TYPES = {
    "images": "photo",
    "gallery": "photo",
    "video": "video",
    "external": "link",
    "record": "quote",
}


class Bluesky(Account):
    home_feed = "following"
    secret_kind = "App password"
    public_server = "https://public.api.bsky.app"
    limit_by_address = True
    most_rounds = 300  # each round logs in once
    template = Template(
        "anna.example.com",
        "news.example.com",
        '# For accounts that are hosted elsewhere than at Bluesky:\n# server = "https://pds.example"\n\n'
        '# "following", "discover", or the link or at:// address of any custom feed.\n'
        'feeds = ["following", "discover"]',
    )

    _credentials: Mapping[str, str] = {}

    @staticmethod
    def feed_name(feed: str) -> str:
        return feed if feed in ("following", "discover") else feed_parts(feed)[1]

    @staticmethod
    def is_public(feed: str) -> bool:
        return feed == "discover" or bool(_FEED.match(feed))

    @staticmethod
    def usual_server(login: str) -> str:
        return "https://bsky.social"

    @staticmethod
    def parse(reply: Reply) -> Page:
        document = reply.json()
        if not isinstance(entries := dig(document, "feed"), list):
            return Page(reply, [], damage="a reply in an unknown layout: it has no feed")
        return Page(reply, [_item(entry) for entry in entries], as_text(dig(document, "cursor")))

    def log_in(self, login: str, secret: str) -> None:
        self._credentials = {"identifier": login, "password": secret}
        self.client.token = None
        path = "/xrpc/com.atproto.server.createSession"
        session = self.client.post(path, self._credentials, repeatable=True).json()
        self.client.token = as_text(dig(session, "accessJwt"))
        if not (self.client.token and (me := _profile(session))):
            raise Refused("the server's reply to the login held no session")
        self.me = me

    def feed(self, feed: str, limit: int) -> Callable[[Cursor], Page]:
        method, query = ("getTimeline", {}) if feed == "following" else ("getFeed", {"feed": self._uri(feed)})
        size = min(limit, PAGE)
        return lambda cursor: self.parse(
            self._get(f"app.bsky.feed.{method}", **query, limit=size, cursor=cursor)
        )

    def profile(self, name: str, aliases: Sequence[str] = ()) -> Profile:
        # A handle can change hands. Once an account's DID is known, it is the DID that counts.
        handle = name.removeprefix("https://bsky.app/profile/").removeprefix("@").rstrip("/")
        actor = next((alias for alias in aliases if alias.startswith("did:")), handle)
        if not (profile := _profile(self._get("app.bsky.actor.getProfile", actor=actor).json())):
            raise Refused("the server's reply held no profile")
        return profile

    def posts(self, profile: Profile, cursor: Cursor) -> Page:
        # Exactly what Following is made of: replies and reposts too, and a pinned post at its own time.
        query = {"actor": profile.ref, "filter": "posts_with_replies", "includePins": "false"}
        return self.parse(self._get("app.bsky.feed.getAuthorFeed", **query, limit=PAGE, cursor=cursor))

    def following(self, cursor: Cursor) -> People:
        found = self._get("app.bsky.graph.getFollows", actor=self.me.ref, limit=PAGE, cursor=cursor).json()
        return _people([(actor, None) for actor in listed(dig(found, "follows"))], found)

    def reactions(self, item: Item, kind: Kind, cursor: Cursor) -> People:
        if kind == "comment":
            found = self._get("app.bsky.feed.getPostThread", uri=item.post, depth=1, parentHeight=0).json()
            replies = [dig(reply, "post") for reply in listed(dig(found, "thread", "replies"))]
            return _people([(dig(reply, "author"), dig(reply, "indexedAt")) for reply in replies], found)
        method = "getLikes" if kind == "like" else "getRepostedBy"
        found = self._get(f"app.bsky.feed.{method}", uri=item.post, limit=PAGE, cursor=cursor).json()
        likes = [(dig(like, "actor"), dig(like, "indexedAt")) for like in listed(dig(found, "likes"))]
        return _people(likes + [(actor, None) for actor in listed(dig(found, "repostedBy"))], found)

    def follow(self, profile: Profile) -> None:
        self._create("app.bsky.graph.follow", profile.ref)

    def like(self, item: Item) -> None:
        self._create("app.bsky.feed.like", {"uri": item.post, "cid": item.ref})

    def _uri(self, feed: str) -> str:
        owner, key = feed_parts(feed)
        if not owner.startswith("did:"):
            owner = self.profile(owner).id
        return f"at://{owner}/app.bsky.feed.generator/{key}"

    def _get(self, method: str, **query: Any) -> Reply:
        return self._logged_in(lambda: self.client.get(f"/xrpc/{method}", query))

    def _create(self, collection: str, subject: Any) -> None:
        created = clock.now().isoformat(timespec="milliseconds").replace("+00:00", "Z")
        record = {"$type": collection, "subject": subject, "createdAt": created}
        body = {"repo": self.me.id, "collection": collection, "record": record}
        self._logged_in(
            lambda: self.client.post("/xrpc/com.atproto.repo.createRecord", body, repeatable=False)
        )

    def _logged_in(self, call: Callable[[], Reply]) -> Reply:
        try:
            return call()
        except Refused as refusal:
            if not (self._credentials and refusal.code == "ExpiredToken"):
                raise
        self.log_in(*self._credentials.values())
        return call()


def feed_parts(feed: str) -> tuple[str, str]:
    """The owner and the key of a custom feed."""
    if not (found := _FEED.match(DISCOVER if feed == "discover" else feed)):
        raise InputError(
            f'"{feed}" is no Bluesky feed. Give "following", "discover", a link such as '
            "https://bsky.app/profile/OWNER/feed/NAME, or an at:// address."
        )
    return found[1] or found[2], found[3]


def _item(entry: Any) -> Slot:
    post = dig(entry, "post")
    if dig(post, "notFound") or dig(post, "blocked"):
        return Unreadable("a post that was deleted or blocked")
    if not (uri := as_text(dig(post, "uri"))):
        return NO_ID
    if not (author := _profile(dig(post, "author"))):
        return NO_AUTHOR
    # An author can state any time. Timelines sort by the earlier of that and the time of indexing.
    indexed = as_time(dig(post, "indexedAt"))
    published = min(filter(None, [as_time(dig(post, "record", "createdAt")), indexed]), default=None)
    sharer = _profile(dig(entry, "reason", "by"))
    embed = dig(post, "embed", "media") or dig(post, "embed")
    embed_type = str(dig(embed, "$type")).removeprefix("app.bsky.embed.").removesuffix("#view")
    return Item(
        post=uri,
        source=author.handle,
        source_id=author.id,
        published_at=published,
        available_at=None if sharer or indexed == published else indexed,
        shared_by=sharer.handle if sharer else None,
        shared_at=as_time(dig(entry, "reason", "indexedAt")) if sharer else None,
        sponsored=False,
        type=_EMBED_TYPES.get(embed_type, "other") if embed else "message",
        text=as_text(dig(post, "record", "text")),
        url=f"https://bsky.app/profile/{author.id}/post/{uri.rpartition('/')[2]}",
        link=as_text(dig(embed, "external", "uri")),
        picture=as_text(
            dig(embed, "images", 0, "thumb") or dig(embed, "external", "thumb") or dig(embed, "thumbnail")
        ),
        likes=as_count(dig(post, "likeCount")),
        comments=as_count(dig(post, "replyCount")),
        shares=as_count(dig(post, "repostCount")),
        ref=as_text(dig(post, "cid")) or "",
        liked=bool(dig(post, "viewer", "like")),
        reposted=bool(dig(post, "viewer", "repost")),
        reply_to=as_text(dig(post, "record", "reply", "parent", "uri")),
    )


def _profile(actor: Any) -> Profile | None:
    if not (did := as_text(dig(actor, "did"))):
        return None
    handle = as_text(dig(actor, "handle"))
    # Every account whose handle cannot be verified is called "handle.invalid".
    name = handle if handle and handle != "handle.invalid" else did
    return Profile(name, did, did, as_count(dig(actor, "postsCount")))


def _people(actors: list[tuple[Any, Any]], document: Any) -> People:
    found = [(profile, as_time(at)) for actor, at in actors if (profile := _profile(actor))]
    return People(found, as_text(dig(document, "cursor")))


PLATFORM = Bluesky
