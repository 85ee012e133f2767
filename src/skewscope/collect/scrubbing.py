"""Making a site's replies safe to keep: their posts stay, their tokens and signed links go."""

import re
from collections.abc import Collection
from typing import Any
from urllib.parse import parse_qsl, urlencode

from skewscope.feed_data.secrets import SECRET_NAME

DEEPEST = 100

_LINK = re.compile(r"(?i)(https?://[^\s?#]+)[?#](\S*)")
_OPAQUE = re.compile(r"[A-Za-z0-9+/=_%.:~-]{48,}")
_PUBLIC_PARAMETERS = ("story_fbid", "fbid", "id", "v")  # these name a post or a page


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
    return _LINK.sub(_public_link, tree)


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


def _public_link(link: re.Match[str]) -> str:
    public = urlencode(
        [pair for pair in parse_qsl(link[2].partition("#")[0]) if pair[0] in _PUBLIC_PARAMETERS]
    )
    return f"{link[1]}?{public}" if public else link[1]
