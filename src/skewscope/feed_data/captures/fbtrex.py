"""Tracking Exposed's Facebook data: its CSV and JSON exports, the `reducer` file and the list of pages."""

from pathlib import Path

import polars as pl

from skewscope.documents import dig, listed
from skewscope.feed_data.captures.capture import Export, head_of
from skewscope.feed_data.schema import SOURCES, conform
from skewscope.feed_data.secrets import clean_links
from skewscope.platforms.post import as_id
from skewscope.tables.files import read_json
from skewscope.tables.read import read_table

_IS_AD = {"sponsored": True, "promoted": True, "organic": False, "feed": False}
_PAGE_NUMBER = r"(?:^|-|[?&]id=)(\d{6,})$"


def _derive(rows: pl.DataFrame) -> pl.DataFrame:
    page, link, nature = pl.col("page"), pl.col("url"), pl.col("nature").str.to_lowercase()
    # A page with no name of its own appears as permalink.php?story_fbid=<post>&id=<page>.
    page = pl.coalesce(page.str.extract(r"\.php\?(?:.*&)?id=(\d+)"), page)
    address = pl.col("source_link").str.extract(r"facebook\.com/(?:profile\.php\?id=)?([^/?&#]+)")
    handle = pl.coalesce(page, address, link.str.extract(r"^/([^/?]+)/(?:posts|photos|videos)/"))
    sponsored = nature.replace_strict(_IS_AD, default=None, return_dtype=pl.Boolean)
    permalink = link.str.extract(
        r"^(?:https://www\.facebook\.com)?(/permalink\.php\?story_fbid=\w+&id=\d+|/[^?#]+)"
    )
    return rows.with_columns(
        post=pl.coalesce("post", pl.when(sponsored).then("impression")),
        source=pl.coalesce(page, "source"),
        source_id=handle.str.extract(_PAGE_NUMBER),
        handle=handle,
        sponsored=sponsored,
        type=pl.col("type")
        .str.to_lowercase()
        .replace({"posts": "post", "videos": "video", "events": "event", "feed": None}),
        url=pl.when(~permalink.str.starts_with("/ads/")).then("https://www.facebook.com" + permalink),
        text=_joined(pl.col("text")),
    )


def _joined(texts: pl.Expr) -> pl.Expr:
    """The CSV holds a post's texts as a Python list: ['first', "it's second"]."""
    inner = texts.str.extract(r"""(?s)^\[['"](.*)['"]\]$""").str.replace_all(r"""['"], ['"]""", "\n")
    plain = inner.str.replace_all(r"\n", "\n", literal=True).str.replace_all(r"""\\(['"\\])""", "$1")
    return plain.fill_null(texts.replace("[]", None))


def _with_texts(rows: pl.DataFrame, path: Path) -> pl.DataFrame:
    """The `reducer` file keeps each post's text in a list of its own."""
    if '"visualizationDiff"' not in head_of(path):
        return rows
    posts = listed(dig(read_json(path), "posts"))
    texts = {post_id: as_id(dig(post, "text")) for post in posts if (post_id := as_id(dig(post, "postId")))}
    if not any(texts.values()):
        return rows
    text = pl.col("post").replace_strict(texts, default=None, return_dtype=pl.String)
    return rows.with_columns(text=clean_links(text))


EXPORT = Export(
    name="Tracking Exposed, Facebook",
    kind="impressions",
    signatures=(
        ("impressionOrder", "timeline", "user", "nature"),
        ("impressionOrder", "timeline", "permaLink"),
        ("impressionOrder", "timelineId", "permaLink"),
    ),
    columns={
        "viewer": ("user", "profile", "userPseudo", "userId"),
        "snapshot": ("timeline", "timelineId"),
        "seen_at": ("impressionTime", "savingTime"),
        "position": ("impressionOrder",),
        "post": ("postId",),
        "impression": ("id",),
        "source": ("source",),
        "page": ("pageName",),
        "source_link": ("sourceLink",),
        "published_at": ("publicationTime",),
        "nature": ("nature", "type"),
        "type": ("fblinktype", "hrefType", "type"),
        "text": ("texts", "text"),
        "url": ("permaLink",),
        "likes": ("LIKE",),
        "comments": ("comments",),
        "shares": ("shares",),
    },
    derive=_derive,
    with_texts=_with_texts,
    notes=("Tracking Exposed records public posts only, so the positions of other posts are empty.",),
)


def read_pages(path: Path) -> pl.DataFrame:
    """The followed pages. An address such as `Some-Name-325228170920721` also answers to its number."""
    table = read_table(path, role="sources", expect=("pageURL", "displayName"))
    address = table.text(table.require("pageURL"), required=True)
    name, camp = table.find("displayName"), table.find("orientamento", "orientation", "label")
    pages = pl.DataFrame({"address": address, "number": address.str.extract(_PAGE_NUMBER)}).with_columns(
        source=table.text(name).fill_null(address) if name else address,
        label=table.text(camp) if camp else None,
        aliases=pl.concat_list("address", "number").list.drop_nulls().list.unique(maintain_order=True),
    )
    return conform(pages, SOURCES)
