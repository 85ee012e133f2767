"""The JSON documents inside a reply or a page, and ways to find things in them."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

UNDECODABLE = (msgspec.DecodeError, UnicodeError, RecursionError)

_ESCAPE = re.compile(rb"(?i)\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)")


def decode(text: bytes, decoder: Callable[[bytes], T]) -> T:
    """Decode JSON as a browser writes it: a text that was shortened can end in half an emoji."""
    try:
        return decoder(text)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        return decoder(_ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], text))


def why_undecodable(error: Exception) -> str:
    """The cause of one of `UNDECODABLE`, without any of the text, which may be secret."""
    if isinstance(error, RecursionError):
        return "JSON that is nested too deeply"
    if isinstance(error, msgspec.ValidationError):
        return f"a post in an unknown layout ({error})"
    return "JSON that is cut off or damaged"


def reply_documents(body: bytes) -> tuple[list[Any], str | None]:
    """A reply's documents (Meta streams several, one a line) and why the rest could not be read."""
    body = body.strip().removeprefix(b"for (;;);")
    with suppress(*UNDECODABLE):
        return [decode(body, msgspec.json.decode)], None
    documents = []
    for line in filter(bytes.strip, body.splitlines()):
        try:
            documents.append(decode(line, msgspec.json.decode))
        except UNDECODABLE as error:
            return documents, why_undecodable(error)
    return documents, None


def page_documents(html: str, markers: Collection[str]) -> tuple[list[Any], str | None]:
    """The JSON of each script in a page that mentions one of `markers`, and why some may be missing."""
    cut = None if "</html>" in html or "<html" not in html else "a page that is cut off"
    if not any(marker in html for marker in markers):
        return [], cut if html else "a page that was saved without its content"
    from bs4 import BeautifulSoup, ParserRejectedMarkup
    from bs4.filter import SoupStrainer

    try:
        scripts = BeautifulSoup(f"<html>{html}", "html.parser", parse_only=SoupStrainer("script"))
    except ParserRejectedMarkup:
        return [], "a page that is no HTML"
    texts = (script.get_text() for script in scripts.find_all("script"))
    read = [
        reply_documents(text.encode(errors="replace"))
        for text in texts
        if text.lstrip().startswith(("{", "[")) and any(marker in text for marker in markers)
    ]
    return [one for documents, _ in read for one in documents], cut or next(
        filter(None, (d for _, d in read)), None
    )


def dig(tree: Any, *path: str | int) -> Any:
    """The value at `path`, or None where the path ends early."""
    try:
        for step in path:
            tree = tree[step]
    except (LookupError, TypeError):
        return None
    return tree


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def holders(tree: Any, *keys: str, skip: Collection[str] = ()) -> Iterator[dict[str, Any]]:
    """The outermost objects that have a value for one of `keys`, in document order."""
    stack = [tree]
    while stack:
        node = stack.pop()
        if type(node) is list:
            stack.extend(reversed(node))
        elif type(node) is dict:
            if any(node.get(key) is not None for key in keys):
                yield node
            else:
                stack.extend(
                    v for k, v in reversed(node.items()) if type(v) in (dict, list) and k not in skip
                )


def find(tree: Any, key: str, *, skip: Collection[str] = ()) -> Any:
    """The first value of `key` at any depth, not looking under the keys in `skip`."""
    return next((holder[key] for holder in holders(tree, key, skip=skip)), None)
