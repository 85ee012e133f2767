"""What must not be kept: fields that hold secrets or contact details, and the private parts of links."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any
from urllib.parse import quote, quote_plus

import polars as pl
from detrack import DEFAULT_PATTERNS

from skewscope.platforms.post import permalink

SECRET_NAME = re.compile(
    r"(?i)token|csrf|nonce|secret|session|cookie|signature$|dtsg|^lsd$|^jazoest$|password|credential"
    r"|authorization|bearer|api_?key|tracking|device_?id|odin_?id|web_?id|^wid$|e_?mail|phone|^ip$|ip_?addr"
)
# A shorter name, or a number, is as likely to be a word or an id as to be a person.
SHORTEST_NAME = 4

_SECRETS = (
    r"[\w-]*(?:token|signature|credential|secret|sess(?:ion)?_?id|api[_-]?key|access_?key(?:_?id)?|password)",
    *(
        "sig",
        "auth",
        "authorization",
        "hmac",
        "jwt",
        "pwd",
        "passwd",
        "e[_-]?mail",
        "oh",
        "oe",
        r"[\w-]*expires",
    ),
)
# These hold a secret if the value is long, and otherwise name a page: `session=2024`, `code=en`.
_SECRETS_IF_LONG = r"(?:key|code|sid|session|ticket)=[\w%.~+/=-]{20}"
_PRIVATE_VALUES = r"[\w-]+=(?:eyJ[\w-]+\.|[\w.+-]+(?:@|%40)[\w-]+\.[a-z])"  # a JSON Web Token, an address
# detrack lists these as tracking, but some sites tell their pages apart by them, and a link can be a post's id.
_ALSO_CONTENT = {
    *("campaign_id", "context", "continue", "newsletter", "next", "origin", "pid", "pin_id", "r"),
    *("redirect_to", "ref", "return_to", "sid", "source", "timestamp", "ts", "view_id"),
}
_CUT = "\0"  # stands where a parameter was, until the separators around it are mended

DEEPEST = 100  # levels of JSON; real replies have under 40

_LINK = re.compile(r"(?i)https?://\S+")
_OPAQUE = re.compile(r"[A-Za-z0-9+/=_%.:~-]{48,}")


def clean_links(text: pl.Expr, viewers: Iterable[str] = ()) -> pl.Expr:
    """`text` with its links rid of passwords, tokens, tracking parameters and parameters that name a viewer.

    Every other parameter stays, so two links that led to different pages still differ.
    """
    names = {form(name) for name in viewers if is_distinctive(name) for form in (quote, quote_plus, str)}
    return text.map_batches(lambda column: _cleaned(column.cast(pl.String), names), pl.String)


def is_distinctive(name: str) -> bool:
    """Whether `name`, met in a text or a link, can be taken for the person."""
    return len(name) >= SHORTEST_NAME and not name.isdigit()


def _cleaned(column: pl.Series, names: set[str]) -> pl.Series:
    links = column.filter(column.str.contains("=|%3[Dd]|://[^/ ]*@")).unique()
    if links.is_empty():
        return column
    private = [_private_parameter()]
    if names:
        private.append(rf"[\w-]+=(?:@|%40)?(?:{'|'.join(map(pl.escape_regex, sorted(names)))})\b")
    return column.replace(
        links,
        links.str.replace_all(r"(://)[^\s/?#@]*:[^\s/?#@]*@", "${1}")
        .str.replace_all(rf"""(?i)([?&#;])(?:{"|".join(private)})[^&#\s"'<>\\]*""", "${1}" + _CUT)
        .str.replace_all(_CUT + "&(?:amp;)?", "")
        .str.replace_all("(?:&amp;|[?&#;])" + _CUT, "")
        # A link inside a link, as a redirect has it.
        .str.replace_all(rf"(?i-u)%(?:3F|26)(?:{'|'.join(_SECRETS)})%3D(?:[\w.~+-]|%2[0-57-9A-F]|%3D)*", ""),
    )


@cache
def _private_parameter() -> str:
    tracking = [r"utm_\w+", r"__cft__[\w%\[\]]*", "__tn__", *sorted(DEFAULT_PATTERNS - _ALSO_CONTENT)]
    names = "|".join([*_SECRETS, *tracking])
    return rf"(?-u:(?:{names})=|{_SECRETS_IF_LONG}|{_PRIVATE_VALUES})"


def scrub(tree: Any, cookies: Collection[str] = (), depth: int = 0) -> Any:
    """A JSON document without secret fields, the parameters of links, opaque strings and cookies' values."""
    if depth > DEEPEST:
        return None
    if isinstance(tree, dict):
        return {
            key: scrub(value, cookies, depth + 1)
            for key, value in tree.items()
            if not SECRET_NAME.search(key)
        }
    if isinstance(tree, list):
        return [scrub(value, cookies, depth + 1) for value in tree]
    if not isinstance(tree, str):
        return tree
    # JSON inside a string is the page's own state, never a post.
    if tree.startswith('{"') or (_OPAQUE.fullmatch(tree) and not tree.startswith("http")):
        return ""
    for value in cookies:
        tree = tree.replace(value, "")
    return _LINK.sub(lambda link: permalink(link[0]) or "", tree)


def feed_branches(tree: Any, markers: Collection[str], depth: int = 0) -> Any:
    """Only those branches of a page's script that lead to a feed. The rest describes the login."""
    if depth > DEEPEST:
        return None
    if isinstance(tree, list):
        return [kept for value in tree if (kept := feed_branches(value, markers, depth + 1))]
    if not isinstance(tree, dict):
        return None
    # A marker can also be a value that says what its object is, alone or in a path.
    for value in tree.values():
        if any(
            isinstance(word, str) and word in markers for word in (value if type(value) is list else [value])
        ):
            return tree
    branches = {k: v if k in markers else feed_branches(v, markers, depth + 1) for k, v in tree.items()}
    return {key: kept for key, kept in branches.items() if kept}
