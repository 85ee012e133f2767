"""Tracking Exposed's YouTube data: home pages, searches and the videos recommended beside a video."""

import re
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.documents import dig, listed
from skewscope.feed_data.captures.capture import Capture, Export, Keep
from skewscope.tables.files import read_json, stem_of
from skewscope.tables.read import Table
from skewscope.tables.sheet import Sheet

KIND = "impressions"
# Each column, with its keys in the JSON. A page's `publicKey` is left out: it opens the viewer's personal page.
_OF_PAGE = {
    "savingTime": "savingTime",
    "pseudo": "pseudo watcher",
    "metadataId": "id",
    "query": "query",
    "watchedId": "videoId",
}
_OF_VIDEO = {
    "index": "index position",
    "videoId": "videoId",
    "authorName": "recommendedSource source authorName",
    "title": "recommendedTitle title",
}


def _derive(rows: pl.DataFrame) -> pl.DataFrame:
    post = pl.coalesce("post", pl.col("link").str.extract(r"[?&]v=([\w-]+)"))
    feed = (
        pl.when(pl.col("watched").is_not_null())
        .then(pl.lit("YouTube: related"))
        .when(pl.col("query").is_not_null())
        .then(pl.lit("YouTube: search"))
        .otherwise(pl.lit("YouTube: recommended"))
    )
    # `id` names a page in some exports and a row in others, but a page's rows are always saved together.
    saved = pl.col("seen_at").dt.strftime("%FT%T%.3fZ")
    return rows.with_columns(
        post=post,
        feed=feed,
        snapshot=pl.when(saved.is_not_null()).then(
            pl.concat_str(saved, "watched", "page", separator=" ", ignore_nulls=True)
        ),
        url="https://www.youtube.com/watch?v=" + post,
    )


EXPORT = Export(
    name="Tracking Exposed, YouTube",
    kind="impressions",
    signatures=(
        ("savingTime", "related_index", "related_videoId"),
        ("savingTime", "recommendationOrder", "recommendedVideoId"),
        ("savingTime", "order", "selectedVideoId"),
        ("savingTime", "order", "href", "authorName"),
        ("savingTime", "index", "videoId", "recommendedSource"),
        ("savingTime", "position", "videoId", "authorName"),
    ),
    columns={
        "viewer": ("pseudo", "pseudonym", "pseudonyn", "watcher"),
        "page": ("metadataId",),
        "seen_at": ("savingTime",),
        "position": ("related_index", "recommendationOrder", "order", "index", "position"),
        "post": ("related_videoId", "recommendedVideoId", "selectedVideoId", "videoId"),
        "link": ("href",),
        "source": (
            "related_source",
            "recommendedAuthor",
            "selectedAuthor",
            "recommendedSource",
            "authorName",
        ),
        "text": ("related_title", "recommendedTitle", "selectedTitle", "textTitle", "title"),
        "watched": ("watchedVideoId", "sourceVideoId", "watchedId"),
        "query": ("query",),
    },
    derive=_derive,
    notes=('Publication times are left out: YouTube gives them only as "2 days ago".',),
)


def recognises(head: str, path: Path) -> bool:
    """The JSON in which each page holds a list of its videos."""
    return (
        '"videoId"' in head
        and bool(re.search(r'"(selected|related|results)"\s*:\s*\[\s*\{', head))
        and ('"savingTime"' in head or '"recommendedSource"' in head)
    )


def read(path: Path, keep: Keep) -> Capture:
    document = read_json(path)
    pages = listed(document) or listed(dig(document, "data")) or [document]
    places, rows = [], []
    for page_number, page in enumerate(pages, start=1):
        videos = listed(dig(page, "selected") or dig(page, "related") or dig(page, "results"))
        for number, video in enumerate(videos, start=1):
            places.append(f"{path}, page {page_number}, video {number}")
            rows.append(_fields(page, _OF_PAGE) | _fields(video, _OF_VIDEO))
    frame = pl.DataFrame(rows, dict.fromkeys([*_OF_PAGE, *_OF_VIDEO], pl.String))
    return EXPORT.read(Table(Sheet(str(path), stem_of(path), frame.columns, frame, places.__getitem__)), keep)


def _fields(record: Any, fields: dict[str, str]) -> dict[str, str | None]:
    return {
        column: next(
            (str(value) for key in keys.split() if type(value := dig(record, key)) in (str, int)), None
        )
        for column, keys in fields.items()
    }
