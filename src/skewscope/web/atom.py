"""The relevant posts as an Atom feed (RFC 4287)."""

import re
from datetime import UTC, datetime
from textwrap import shorten
from uuid import NAMESPACE_URL, uuid5
from xml.etree.ElementTree import Element, SubElement, tostring

import polars as pl

from skewscope.web.pages import web_address

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def atom_feed(posts: pl.DataFrame, *, identity: str, home: str, address: str) -> bytes:
    """Posts go in as plain text, so that a feed reader runs and fetches nothing on their account."""
    entries = posts.to_dicts()
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    updated = max((post["published_at"] for post in entries), default=datetime.now(UTC))
    _add(feed, id=uuid5(NAMESPACE_URL, identity).urn, title="Relevant posts", updated=updated.isoformat())
    SubElement(feed, "link", rel="self", href=address)
    SubElement(feed, "link", rel="alternate", href=home)
    for post in entries:
        entry = SubElement(feed, "entry")
        opening = shorten(post["text"][:200], 80, placeholder="…") or post["type"] or "post"
        _add(
            entry,
            id=uuid5(NAMESPACE_URL, post["post"]).urn,
            title=f"{post['source']}: {opening}",
            updated=post["published_at"].isoformat(),
            content=post["text"],
        )
        _add(SubElement(entry, "author"), name=post["source"])
        for relation, column in (("alternate", "url"), ("related", "link")):
            if target := web_address(post[column]):
                SubElement(entry, "link", rel=relation, href=_NOT_XML.sub("", target))
    return tostring(feed, encoding="utf-8", xml_declaration=True)


def _add(parent: Element, **children: str) -> None:
    for name, text in children.items():
        SubElement(parent, name).text = _NOT_XML.sub("", text)
