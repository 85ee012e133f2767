"""Bluesky, through the XRPC calls of a viewer's server. Replies are read loosely: new kinds of embed
and reason appear without notice, and one of them must not cost a page."""

import re
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from skewscope import clock
from skewscope.documents import UNDECODABLE, dig, listed
from skewscope.errors import InputError
from skewscope.http import Refused, Reply
from skewscope.platforms import Post, Slot, Unreadable
from skewscope.platforms.account import Account, Cursor, Item, Kind, Page, People, Profile, sort_time
from skewscope.platforms.post import NO_AUTHOR, NO_ID, as_count, as_text, as_time
from skewscope.platforms.site import Template

DISCOVER = "at://did:plc:z72i7hdynmk6r22z27h6tvur/app.bsky.feed.generator/whats-hot"
# The accounts to whose feeds the app sends a viewer's interests: BSKY_FEED_OWNER_DIDS in its source.
OWNERS = (
    "did:plc:z72i7hdynmk6r22z27h6tvur",
    "did:plc:vpkhqolt662uhesyj6nxm7ys",
    "did:plc:q6gjnaw2blty4crticxkmujt",
)
STALE = ("ExpiredToken", "InvalidToken")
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
    template = Template(
        "anna.example.com",
        "news.example.com",
        '# For accounts that are hosted elsewhere than at Bluesky:\n# server = "https://pds.example"\n\n'
        '# "following", "discover", or the link or at:// address of any custom feed.\n'
        'feeds = ["following", "discover"]\n\n'
        "# The content languages of the app's settings, which custom feeds go by. A viewer can have its own.\n"
        'languages = ["en"]',
    )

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

    def log_in(self, login: str, secret: str, session: Path | None = None) -> None:
        """bsky.social allows 100 logins a day or fewer, so a session is kept, and renewed when it has expired."""
        self._credentials, self._file = {"identifier": login, "password": secret}, session
        self._renewing = threading.Lock()
        self._refresh_token: str | None = None
        with suppress(OSError, Refused, *UNDECODABLE):
            kept = msgspec.json.decode(session.read_bytes()) if session else None
            if dig(kept, "account") == [self.client.server, login]:
                return self._adopt(kept)
        return self._renew()

    def feed(self, feed: str, limit: int) -> Callable[[Cursor], Page]:
        size = min(limit, PAGE)
        if feed == "following":
            return lambda cursor: self._newest_first(
                self._get("app.bsky.feed.getTimeline", limit=size, cursor=cursor)
            )
        # As the app asks: every feed gets the languages, and Bluesky's own feeds the account's interests.
        uri, headers = self._uri(feed), {"Accept-Language": ",".join(self.setup.languages)}
        if self.client.token and feed_parts(uri)[0] in OWNERS:
            headers |= dict.fromkeys(("X-Bsky-Topics", "X-Atproto-Bsky-Topics"), self._interests())
        return lambda cursor: self.parse(
            self._get("app.bsky.feed.getFeed", headers, feed=uri, limit=size, cursor=cursor)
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
        return self._newest_first(
            self._get("app.bsky.feed.getAuthorFeed", **query, limit=PAGE, cursor=cursor)
        )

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

    def _get(self, method: str, headers: Mapping[str, str] | None = None, /, **query: Any) -> Reply:
        return self._logged_in(lambda: self.client.get(f"/xrpc/{method}", query, headers=headers))

    def _create(self, collection: str, subject: Any) -> None:
        created = clock.now().isoformat(timespec="milliseconds").replace("+00:00", "Z")
        record = {"$type": collection, "subject": subject, "createdAt": created}
        body = {"repo": self.me.id, "collection": collection, "record": record}
        self._logged_in(
            lambda: self.client.post("/xrpc/com.atproto.repo.createRecord", body, repeatable=False)
        )

    def _interests(self) -> str:
        preferences = listed(dig(self._get("app.bsky.actor.getPreferences").json(), "preferences"))
        chosen = (one for one in preferences if dig(one, "$type") == "app.bsky.actor.defs#interestsPref")
        return ",".join(quote(str(tag), safe=" ") for one in chosen for tag in listed(dig(one, "tags")))

    def _newest_first(self, reply: Reply) -> Page:
        """A backdated repost sorts by its stated time, which only its record has. The kept reply gets it too."""
        page, ceiling, mended = self.parse(reply), None, None
        for number, slot in enumerate(page.slots):
            if not (isinstance(slot, Post) and (at := sort_time(slot))):
                continue
            if slot.shared_by and ceiling and at > ceiling:
                mended = mended or reply.json()
                reason = mended["feed"][number]["reason"]
                with suppress(Refused, ValueError):
                    repo, collection, key = str(reason.get("uri")).removeprefix("at://").split("/")
                    record = self._get(
                        "com.atproto.repo.getRecord", repo=repo, collection=collection, rkey=key
                    )
                    reason["createdAt"] = dig(record.json(), "value", "createdAt")
            ceiling = min(at, ceiling or at)
        return self.parse(replace(reply, body=msgspec.json.encode(mended))) if mended else page

    def _logged_in(self, call: Callable[[], Reply]) -> Reply:
        token = self.client.token
        try:
            return call()
        except Refused as refusal:
            if not (token and (refusal.status == 401 or refusal.code in STALE)):
                raise
        with self._renewing:
            if self.client.token == token:  # else another thread has renewed it
                self._renew()
        return call()

    def _renew(self) -> None:
        """A refresh token that was used still works for two hours, so a kill before the new one is kept is harmless."""
        path, session = "/xrpc/com.atproto.server", None
        try:
            if self._refresh_token:
                session = self.client.post(
                    f"{path}.refreshSession", repeatable=True, token=self._refresh_token
                ).json()
        except Refused as refusal:
            if refusal.status not in (400, 401):
                raise
        try:
            session = (
                session
                or self.client.post(
                    f"{path}.createSession", self._credentials, repeatable=True, token=""
                ).json()
            )
        except Refused as refusal:
            raise Refused(str(refusal).replace(self._credentials["password"], "…"), refusal.status) from None
        self._adopt(session)
        if self._file:
            kept = {name: session.get(name) for name in ("accessJwt", "refreshJwt", "did", "handle")}
            _keep(self._file, kept | {"account": [self.client.server, self._credentials["identifier"]]})

    def _adopt(self, session: Any) -> None:
        token, me = as_text(dig(session, "accessJwt")), _profile(session)
        if not (token and me):
            raise Refused("the server's reply to the login held no session")
        self.client.token, self._refresh_token, self.me = token, as_text(dig(session, "refreshJwt")), me


def _keep(file: Path, session: dict[str, Any]) -> None:
    """Whole or not at all, and for its owner only. A full disk costs a login, and not the snapshot."""
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
            draft.write(msgspec.json.encode(session))
        Path(draft.name).replace(file)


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
    reason = dig(entry, "reason")
    sharer = _profile(dig(reason, "by"))
    shared = min(
        filter(None, (as_time(dig(reason, name)) for name in ("createdAt", "indexedAt"))), default=None
    )
    arrived = as_time(dig(reason, "indexedAt")) if sharer else indexed
    pictures = (("images", 0, "thumb"), ("items", 0, "thumbnail"), ("external", "thumb"), ("thumbnail",))
    embed = dig(post, "embed", "media") or dig(post, "embed")
    embed_type = str(dig(embed, "$type")).removeprefix("app.bsky.embed.").removesuffix("#view")
    return Item(
        post=uri,
        source=author.handle,
        source_id=author.id,
        published_at=published,
        available_at=None if arrived == (shared if sharer else published) else arrived,
        shared_by=sharer.handle if sharer else None,
        shared_at=shared if sharer else None,
        sponsored=False,
        type=_EMBED_TYPES.get(embed_type, "other") if embed else "message",
        text=as_text(dig(post, "record", "text")),
        url=f"https://bsky.app/profile/{author.id}/post/{uri.rpartition('/')[2]}",
        link=as_text(dig(embed, "external", "uri")),
        picture=next(filter(None, (as_text(dig(embed, *path)) for path in pictures)), None),
        likes=as_count(dig(post, "likeCount")),
        comments=as_count(dig(post, "replyCount")),
        shares=as_count(dig(post, "repostCount")),
        ref=as_text(dig(post, "cid")) or "",
        liked=bool(dig(post, "viewer", "like")),
        reposted=bool(dig(post, "viewer", "repost")),
        reply_to=as_text(dig(post, "record", "reply", "parent", "uri")),
        details={"pinned": True} if dig(reason, "$type") == "app.bsky.feed.defs#reasonPin" else None,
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
