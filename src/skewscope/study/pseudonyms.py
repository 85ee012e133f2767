"""Replacing viewers by pseudonyms, wherever the tables could give one away."""

import re
from dataclasses import replace

import polars as pl

from skewscope.feed_data.identity import identity
from skewscope.platforms.post import FOLLOWERS_ONLY
from skewscope.study.loading import StudyTables
from skewscope.study.sources import NOBODY
from skewscope.study.store import Connection, select

_AUTHORS = ("source", "source_id", "shared_by")
_PEOPLE = {name: pl.String() for name in ("viewer", "pseudonym", "account", "account_id")}


def pseudonymise(db: Connection, tables: StudyTables) -> StudyTables:
    people = select(db, f"SELECT {', '.join(_PEOPLE)} FROM viewers", _PEOPLE)
    pseudonyms = {NOBODY: NOBODY} | dict(people.select("viewer", "pseudonym").iter_rows())
    viewer = pl.col("viewer").replace_strict(pseudonyms, return_dtype=pl.String)

    # A snapshot's id may hold a name or a browser's session, so they are numbered afresh.
    key = ["viewer", "feed", "snapshot"]
    snapshots = tables.snapshots.sort("seen_at", "snapshot").with_columns(
        number=pl.int_range(1, pl.len() + 1).over("viewer").cast(pl.String).str.zfill(6)
    )
    impressions = tables.impressions.join(
        snapshots.select(*key, "number"), on=key, nulls_equal=True, maintain_order="left"
    )
    posts = pl.concat(rows.select("post", *_AUTHORS) for rows in (impressions, tables.posts))
    names = _own_names(db, people, tables.sources, posts.drop("post").unique())
    own_posts = _own_posts(posts.select("post", "source"), names)
    impressions, snapshots = (
        rows.with_columns(viewer, snapshot="number").drop("number") for rows in (impressions, snapshots)
    )
    return replace(
        tables,
        impressions=_without_names(impressions, names, own_posts),
        packed=tables.packed.clear(),
        posts=_without_names(tables.posts, names, own_posts),
        sources=tables.sources.with_columns([viewer] if "viewer" in tables.sources.columns else []),
        viewers=tables.viewers.with_columns(viewer).sort("viewer"),
        snapshots=snapshots.sort("viewer", "snapshot"),
    )


def _own_names(
    db: Connection, people: pl.DataFrame, sources: pl.DataFrame, authors: pl.DataFrame
) -> dict[str, str]:
    """The pseudonym for each name under which a viewer can appear in a feed. A followed source is public."""
    public = {identity(name) for name in (*sources["source"], *sources["aliases"].explode().drop_nulls())}
    known = {
        name: pseudonym
        for viewer, pseudonym, account, account_id in people.iter_rows()
        # A viewer called "7" is not the source called "7".
        for name in (None if viewer.isdigit() else viewer, account, account_id)
        if name and identity(name) not in public
    }
    owners = {identity(name): pseudonym for name, pseudonym in known.items()}
    spellings = pl.concat([authors["source"], authors["shared_by"]]).drop_nulls().unique()
    clues = [
        *zip(spellings, spellings, strict=True),
        *authors.select("source", "source_id").drop_nulls().unique().iter_rows(),
        *db.execute("SELECT name, handle FROM handles"),
    ]
    return known | {
        name: owner
        for name, clue in clues
        if (owner := owners.get(identity(clue))) and identity(name) not in public
    }


def _own_posts(posts: pl.DataFrame, names: dict[str, str]) -> dict[str, str]:
    """New ids for the viewers' own posts, whose real ids lead to their accounts."""
    own = posts.filter(pl.col("source").is_in(list(names))).drop_nulls().unique("post").sort("post")
    return {post: f"{names[source]}-post-{n}" for n, (post, source) in enumerate(own.iter_rows(), 1)}


def _without_names(rows: pl.DataFrame, names: dict[str, str], own_posts: dict[str, str]) -> pl.DataFrame:
    private = pl.col("source").is_in(list(names)) | pl.col("type").eq_missing(FOLLOWERS_ONLY)
    # Mastodon writes a mention without its server.
    handles = sorted(
        {re.escape(name.removeprefix("@").partition("@")[0] or name) for name in names}, key=len, reverse=True
    )
    mention = rf"(?i)@(?:{'|'.join(handles)})\b(?:@[\w.-]+)?"
    texts = rows["text"].drop_nulls().unique()
    mentioning = texts.filter(texts.str.contains(mention)) if handles else texts.clear()
    rows = rows.with_columns(
        pl.col("text").replace(mentioning, mentioning.str.replace_all(mention, "@viewer")),
    )
    return rows.with_columns(
        pl.when(private).then(None).otherwise(pl.col("text", "url")).name.keep(),
        pl.when(pl.col("source").is_in(list(names))).then(None).otherwise(pl.col("source_id")).name.keep(),
        pl.col("source", "shared_by").replace(names),
        pl.col("post").replace(own_posts),
    )
