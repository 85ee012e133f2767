"""When two spellings are one viewer or one source, and when they only look alike."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any
from urllib.parse import parse_qs, unquote

import polars as pl

from skewscope.errors import InputError

_ADDRESS = re.compile(
    r"^(?P<scheme>https?://)?(?:www\.|m\.|mobile\.|web\.)?(?P<host>[\w-]+(?:\.[\w-]+)+)(?P<path>/[^?#]*)?(?:\?(?P<query>[^#]*))?(?:#.*)?$"
)
_PAGE_ID = re.compile(r"(?<=\w-)\d{10,}$")
_PLATFORMS = {
    "facebook.com",
    "fb.com",
    "twitter.com",
    "x.com",
    "instagram.com",
    "tiktok.com",
    "youtube.com",
    "bsky.app",
    "threads.net",
}
_BEFORE_THE_NAME = {"pg", "pages", "people", "profile", "channel", "user", "c", "groups"}
_NOT_A_NAME = {"watch", "p", "reel", "i", "photo", "notes", "ads", "events", "share"}
MOST_SHARED_IDS = 0.01  # a few ids may have two sources because a page was renamed, or a row mistyped
SHORTEST_PLATFORM_ID = 11  # YouTube's
IDS_BY_SOURCE = "Post ids are unique only within a source, so a post is told by its source and its id."
MOST_COMPARED = 300  # sources that are compared pair by pair for a slip of the pen


def viewer_key(name: str) -> str:
    """What the spellings of one viewer share. A slip must not add an account, which is the unit of every test."""
    return unicodedata.normalize("NFKC", name).lower().rstrip(".")


def viewer_names(counts: Mapping[str, int], known: Iterable[str] = ()) -> dict[str, str]:
    """The viewer of each spelling. `Anna` and `anna` are one, under a `known` name or else the commonest."""
    names = {viewer_key(name): name for name in known}
    commonest_first = sorted(counts, key=lambda spelling: (-counts[spelling], spelling))
    return {spelling: names.setdefault(viewer_key(spelling), spelling) for spelling in commonest_first}


def source_names(spellings: Mapping[str, Sequence[str]], listed: pl.DataFrame | None) -> dict[str, str]:
    """The source of each spelling, given with its handles and ids.

    A source has the name in the list of sources, or else the spelling that comes first.
    """
    exact, owner = _claims(listed) if listed is not None else ({}, {})
    names = {}
    for spelling, hints in spellings.items():
        words = identities(spelling) + list(map(identity, hints))
        name = exact.get(spelling) or next(filter(None, map(owner.get, words)), spelling)
        for word in words:
            owner.setdefault(word, name)
        names[spelling] = name
    return names


def _claims(listed: pl.DataFrame) -> tuple[dict[str, str], dict[str, str]]:
    """The source of each listed spelling, and of each identity that only one source claims."""
    exact: dict[str, str] = {name: name for name in listed["source"]}
    claimants = defaultdict(set)
    for name, aliases in listed.select("source", "aliases").iter_rows():
        for alias in (name, *(aliases or ())):
            if exact.setdefault(alias, name) != name:
                raise InputError(
                    f'The list of sources gives "{alias}" to both {exact[alias]} and {name}. Keep one.'
                )
            for word in identities(alias):
                claimants[word].add(name)
    return exact, {word: min(names) for word, names in claimants.items() if len(names) == 1}


def ids_collide(posts: pl.DataFrame) -> bool:
    """Whether sources number their own posts: many ids have several sources, and several times of publication.

    With no times, that may be a page that was renamed, unless the id is too short to be a platform's.
    """
    time = next((pl.col(name) for name in ("published_at", "time") if name in posts), pl.col("post").head(0))
    known = posts.drop_nulls(["post", "source"])
    again = known.filter(pl.col("post").hash().is_duplicated()).group_by("post")
    ids = again.agg(sources=pl.n_unique("source"), times=time.drop_nulls().n_unique())
    short = pl.col("post").cast(pl.String).str.len_chars() < SHORTEST_PLATFORM_ID
    shared = ids.filter(
        pl.col("sources") > 1, (pl.col("times") > 1) | ((pl.col("times") == 0) & short)
    ).height
    return bool(shared and shared > MOST_SHARED_IDS * known["post"].n_unique())


def keyed_by_source(posts: pl.DataFrame, sources: pl.Series) -> pl.DataFrame:
    """`posts`, with each one's source before its id."""
    post = posts["post"].cast(pl.String)
    return posts.with_columns(post=(sources.cast(pl.String) + "/" + post).fill_null(post))


def identity(name: str) -> str:
    """What the spellings of one source share: `@BBC`, `bbc` and `https://x.com/BBC/` all give `bbc`."""
    text = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    if text.startswith(("permalink.php?", "profile.php?")):
        text = f"facebook.com/{text}"
    if "." not in text or not (address := _ADDRESS.match(text)):
        return text.removeprefix("@")
    host, path = address["host"], [unquote(part) for part in (address["path"] or "").split("/") if part]
    if host not in _PLATFORMS or not path or path[0] in _NOT_A_NAME:
        if path and path[0].startswith("@"):  # Mastodon
            return f"{path[0][1:]}@{host}"
        return "/".join([host, *path]) + (f"?{address['query']}" if address["query"] else "")
    if path[0].endswith(".php"):
        return parse_qs(address["query"] or "").get("id", [text])[0]
    if path[0] in ("pages", "people") and path[-1].isdigit():
        return path[-1]
    return path[path[0] in _BEFORE_THE_NAME and len(path) > 1].removeprefix("@")


def identities(name: str) -> list[str]:
    """The identity, and the page id that Facebook puts at the end of a name such as `Some-Page-325228170920721`."""
    plain = identity(name)
    return [plain, *_PAGE_ID.findall(plain)] if "-" in plain else [plain]


def registered_domain(link: str) -> str | None:
    """`bbc.co.uk` for `https://www.bbc.co.uk/news`, by the public suffix list that ships with tldextract."""
    return _extractor()(link).top_domain_under_public_suffix.lower() or None


@cache
def _extractor() -> Any:
    from tldextract import TLDExtract

    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)


def look_alikes(names: Sequence[str]) -> list[tuple[str, str]]:
    """Pairs that differ only in punctuation, accents or a letter or so. `names` has the most important first."""
    by_letters = defaultdict(list)
    for name in names:
        by_letters[_letters(name)].append(name)
    by_letters.pop("", None)
    pairs = [(first, other) for first, *rest in by_letters.values() for other in rest]
    by_digits: dict[str, list[str]] = defaultdict(list)  # user_001 and user_002 are not a slip
    for letters in list(by_letters)[:MOST_COMPARED]:
        group = by_digits[re.sub(r"\D", "", letters)]
        pairs += [(by_letters[near][0], by_letters[letters][0]) for near in _near(letters, group)]
        group.append(letters)
    return pairs


def _near(letters: str, others: Iterable[str]) -> list[str]:
    return difflib.get_close_matches(
        letters, [other for other in others if abs(len(other) - len(letters)) < 3], 1, 0.9
    )


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))
