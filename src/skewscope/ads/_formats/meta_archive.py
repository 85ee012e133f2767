"""The ad files of Meta's "Download your information", for Facebook and Instagram.

Older files have one key that names their content. Current ones hold `label_values`, whose labels are in the
account's language.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from skewscope.ads._formats.evidence import CUSTOMER_LIST, STORE, WEBSITE, Evidence
from skewscope.tables.files import parse_json

_STEMS = (
    "ads_interests|ad_preferences|other_categories_used_to_reach_you|ads_viewed|ads_clicked|"
    "advertisers_who_uploaded_a_contact_list_with_your_information|advertisers_you.{0,3}ve_interacted_with|"
    "advertisers_using_your_activity_or_information"
)
FILES, HTML_FILES = (re.compile(rf"({_STEMS})(_\d+| \(\d+\))?\.{suffix}") for suffix in ("json", "html"))

_FLAGS = {
    "has_data_file_custom_audience": CUSTOMER_LIST,
    "has_remarketing_custom_audience": WEBSITE,
    "has_in_person_store_visit": STORE,
}
_LIST_LABELS = {
    "a list uploaded or used by the advertiser": CUSTOMER_LIST,
    "interactions you may have had with the advertiser's website, app or store": WEBSITE,
}
_OWNERS = ("author", "auteur", "autor", "autore", "title", "ad", "owner / name", "owner / username")
VIEWED = "viewed"


def repaired(text: str) -> str:
    """Meta writes each byte of UTF-8 as a character of its own: `CafÃ©` is `Café`."""
    with suppress(UnicodeError):
        text = text.encode("latin-1").decode()
    return text.strip()


def read_file(name: str, place: str, text: str, viewer: str, found: Evidence) -> None:
    document = parse_json(text, place)
    if name.startswith(("ads_interests", "other_categories")):
        kind = "Interest" if name.startswith("ads") else "Category"
        found.listed += [(viewer, value, kind) for _, value in _values(document)]
    elif name.startswith("ad_preferences"):
        for label, value in _values(document):
            if re.search("ads? interests", label, re.IGNORECASE):
                found.listed.append((viewer, value, "Interest"))
            else:
                found.unread[place, label] += 1
    elif name.startswith("advertisers_who"):
        found.lists += [(viewer, value, CUSTOMER_LIST) for _, value in _values(document)]
    elif name.startswith("advertisers_using"):
        _audiences(document, place, viewer, found)
    else:
        for record in _records(document):
            fields = {label.lower(): value for label, value in _values(record)}
            usual = VIEWED if name.startswith("ads_viewed") else "Clicked ad"
            if who := _advertiser(fields):
                found.engagements.append((viewer, who, fields.get("action", usual)))
            else:
                found.unread[
                    place, f"an ad with only these fields: {', '.join(sorted(fields)) or 'its time'}"
                ] += 1


def _advertiser(fields: dict[str, str]) -> str | None:
    """Labels are in the account's language, but the owner is the one field with parts: a name, then a handle."""
    parts = (value for label, value in fields.items() if " / " in label and "://" not in value)
    return next(filter(None, [*map(fields.get, _OWNERS), *parts]), None)


def _audiences(document: Any, place: str, viewer: str, found: Evidence) -> None:
    for record in _records(document):
        if "advertiser_name" in record:
            kinds = [kind for flag, kind in _FLAGS.items() if record.get(flag)] or ["not said"]
            found.lists += [(viewer, repaired(record["advertiser_name"]), kind) for kind in kinds]
            continue
        for label, value in _values(record):
            if (kind := _LIST_LABELS.get(label.lower().replace("’", "'"))) is None:
                found.unread[place, label] += 1
            found.lists.append((viewer, value, kind or label))


def _records(document: Any) -> list[Any]:
    if isinstance(document, list):
        return document
    return (
        [document]
        if "label_values" in document
        else [record for part in document.values() for record in part]
    )


def _values(node: Any, label: str = "") -> Iterator[tuple[str, str]]:
    """Each text in a document of either layout, with the labels that it stands under."""
    if isinstance(node, str):
        yield from [(label, repaired(node))] if node.strip() else []
    elif isinstance(node, list):
        for item in node:
            yield from _values(item, label)
    elif isinstance(node, dict):
        heading = node.get("label") or (node.get("title") if "dict" in node or "vec" in node else None)
        label = " / ".join(filter(None, [label, heading and repaired(heading)]))
        for key, value in node.items():
            if key in ("label_values", "string_map_data", "value", "vec", "dict"):
                yield from _values(value, label)
            elif (
                key not in ("label", "href", "media", "fbid", "ent_field_name", "ent_name")
                and value is not heading
            ):
                yield from _values(value, label or key)
