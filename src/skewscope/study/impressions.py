"""Storing viewers and what their feeds showed, inside the caller's transaction."""

from dataclasses import dataclass
from datetime import timedelta

import polars as pl
import polars.selectors as cs

from skewscope.errors import InputError
from skewscope.feed_data.details import DETAILS, merge_details
from skewscope.feed_data.schema import IMPRESSIONS, POSTS, Schema, conform
from skewscope.feed_data.secrets import clean_links
from skewscope.feed_data.snapshots import sittings
from skewscope.study.posts import CONTENT, COUNTS, add_posts, merging
from skewscope.study.store import Connection, as_json, insert, select
from skewscope.tables.times import TIME

ENTRY: Schema = {name: kind for name, kind in POSTS.items() if name not in (*CONTENT, *COUNTS, "sponsored")}
KEY = ["viewer", "feed", "snapshot"]
SITTING = [*KEY, "sitting"]
PLACE = ["snapshot", "position", "copy"]
OBSERVED = ["sponsored", *COUNTS, DETAILS]  # what an impression says besides its entry
VALUES, STORED = [*ENTRY, *OBSERVED], ["entry", *OBSERVED]

UNRANKED = 0  # the stored position of a row whose rank is unknown; `copy` then keeps their order
_STORED_ROWS = (
    "FROM impressions JOIN entries ON entries.id = entry WHERE snapshot IN (SELECT value FROM json_each(?))"
)

# Files often number their snapshots from 1 again. A namesake that began this far away is another one.
SAME_SITTING = timedelta(minutes=30)


@dataclass(frozen=True, slots=True)
class Added:
    snapshots: int
    impressions: int
    renamed: int  # new snapshots whose id was taken by one from another time


def add_viewers(db: Connection, viewers: pl.DataFrame, *, relabel: bool = True) -> int:
    """Store viewers, with whichever of label, account, account_id and details they come with."""
    rule = (
        merging(replace=["label", "account", "account_id"], details=True)
        if relabel
        else merging(fill=["label"])
    )
    return insert(db, "viewers", viewers, rule)


def add_follows(db: Connection, follows: pl.DataFrame) -> int:
    """Record which viewer follows which source, where they differ."""
    add_viewers(db, follows.select("viewer").unique(maintain_order=True))
    return insert(db, "follows", follows.select(_viewer_id(db), "source"), "ON CONFLICT DO NOTHING")


def add_impressions(db: Connection, impressions: pl.DataFrame) -> Added:
    """Store tidy impressions and their snapshots. Those already in the study take what is new about them."""
    rows = conform(impressions, {**IMPRESSIONS, DETAILS: pl.String()}).with_columns(
        pl.col("feed", "snapshot").fill_null("")
    )
    stored = _snapshots_like(db, rows)
    rows = _joined_to_overlaps(db, rows, stored)
    # Only a position that comes again shows that an id does.
    distinct = pl.col("position").fill_null(-pl.int_range(1, pl.len() + 1, dtype=pl.Int32))
    rows = rows.with_columns(sittings(rows.with_columns(distinct), KEY))
    arriving = rows.group_by(SITTING, maintain_order=True).agg(
        pl.min("seen_at"), ranked=pl.col("position").count() > 0
    )
    add_viewers(db, arriving.select("viewer").unique(maintain_order=True))
    snapshots = _match_snapshots(db, arriving, stored)

    new = snapshots.filter("new")
    insert(
        db,
        "snapshots",
        new.select("id", _viewer_id(db), "feed", "seen_at", snapshot="name", status=pl.lit("ok")),
    )
    rows = rows.join(snapshots.select(*SITTING, "id"), on=SITTING, maintain_order="left").drop(SITTING)
    count = fill_snapshots(db, rows.rename({"id": "snapshot"}), snapshots.filter(~pl.col("new")))
    return Added(new.height, count, new.filter(pl.col("name") != pl.col("snapshot")).height)


def fill_snapshots(
    db: Connection, rows: pl.DataFrame, begun: pl.DataFrame | None = None, *, overwrite: bool = False
) -> int:
    """Store impressions whose `snapshot` is a row's id. `begun` lists the snapshots that have some."""
    add_posts(db, rows, overwrite=overwrite)
    rows = rows.with_columns(pl.col("position").fill_null(UNRANKED))
    repeated = rows.select(pl.struct("snapshot", "position").n_unique()).item() < rows.height
    if repeated:
        order = (pl.col("position") == UNRANKED) * pl.int_range(pl.len())
        rows = rows.sort("snapshot", "position", order, "seen_at", cs.by_name(VALUES, require_all=False))
    copy = pl.int_range(pl.len()).over("snapshot", "position") if repeated else pl.lit(0, pl.Int64)
    rows, conflict = rows.with_columns(copy=copy), ""
    if begun is not None and begun.height:
        rows, conflict = _new_or_revised(db, rows, begun), merging(replace=STORED)
    rows = _with_entries(db, rows).select(*PLACE, "seen_at", cs.by_name(STORED, require_all=False))
    return insert(db, "impressions", rows.sort(PLACE).drop([] if rows["copy"].max() else ["copy"]), conflict)


def _snapshots_like(db: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """The stored snapshots that `rows` could belong to: those of their viewers, with a like id or a time for one."""
    sql = """SELECT v.viewer, feed, snapshot, s.id, seen_at FROM snapshots s JOIN viewers v ON v.id = s.viewer
        WHERE v.viewer IN (SELECT value FROM json_each(?))
        AND (snapshot IN (SELECT value FROM json_each(?)) OR snapshot GLOB '*Z')"""
    schema = {**dict.fromkeys(("viewer", "feed", "name"), pl.String()), "id": pl.Int64(), "began": TIME}
    return select(db, sql, schema, (as_json(rows["viewer"].unique()), as_json(rows["snapshot"].unique())))


def _viewer_id(db: Connection) -> pl.Expr:
    ids = dict(db.execute("SELECT viewer, id FROM viewers"))
    return pl.col("viewer").replace_strict(ids, return_dtype=pl.Int64)


def _joined_to_overlaps(db: Connection, rows: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """A snapshot that is named by its first row's time gets another name in an export that begins midway.

    It takes the name of the stored one with which it shares a row.
    """
    timed = pl.col("snapshot").str.contains(r"^\d{4}-\d\d-\d\dT[\d:.]+Z$")
    unknown = rows.group_by(KEY).agg(began=pl.min("seen_at")).filter(timed).drop_nulls()
    near = (
        unknown.join(stored, left_on=KEY, right_on=["viewer", "feed", "name"], how="anti")
        .sort("began")
        .join_asof(
            stored.drop_nulls().sort("began"),
            on="began",
            by=["viewer", "feed"],
            strategy="nearest",
            tolerance=SAME_SITTING,
            check_sortedness=False,
        )
        .drop_nulls()
    )
    if near.is_empty():
        return rows
    same = {"id": pl.Int64(), **{name: IMPRESSIONS[name] for name in ("seen_at", "position", "post")}}
    sql = f"SELECT snapshot, seen_at, position, post {_STORED_ROWS}"
    shared = rows.join(near, on=KEY).join(
        select(db, sql, same, (as_json(near["id"]),)), on=list(same), how="semi"
    )
    renamed = rows.join(shared.select(*KEY, "name").unique(), on=KEY, how="left", maintain_order="left")
    return renamed.with_columns(snapshot=pl.coalesce("name", "snapshot")).drop("name")


def _match_snapshots(db: Connection, arriving: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Give each arriving snapshot the `name` and `id` that it has, or will have if it is `new`."""
    key = ["viewer", "feed", "name"]
    away = (pl.col("seen_at") - pl.col("began").fill_null(pl.col("seen_at").min().over(KEY))).abs()
    elsewhere = (pl.col("away") > SAME_SITTING) | (pl.col("away") > pl.col("away").min().over(KEY))
    elsewhere &= (pl.col("snapshot") != "") & pl.col("ranked")
    dated = pl.format("{}@{}", "snapshot", pl.col("seen_at").dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
    last = db.execute("SELECT ifnull(max(id), 0) FROM snapshots").get
    return (
        arriving.with_columns(name="snapshot")
        .join(stored, on=key, how="left", maintain_order="left")
        .with_columns(away=away)
        .select(*SITTING, "seen_at", name=pl.when(elsewhere).then(dated).otherwise("snapshot"))
        .join(stored.drop("began"), on=key, how="left", maintain_order="left")
        .with_columns(new=pl.col("id").is_null())
        .with_columns(pl.col("id").fill_null(last + pl.col("new").cum_sum().cast(pl.Int64)))
    )


def _with_entries(db: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    distinct = rows.select(*ENTRY).unique(maintain_order=True)
    stored = select(
        db,
        f"SELECT entries.id, {', '.join(ENTRY)} FROM json_each(?) ids JOIN entries ON post IS ids.value",
        {"entry": pl.Int64(), **ENTRY},
        (as_json(distinct["post"].unique()),),
    )
    last = db.execute("SELECT ifnull(max(id), 0) FROM entries").get
    new = distinct.join(stored, on=list(ENTRY), how="anti", nulls_equal=True, maintain_order="left")
    new = new.select(pl.int_range(last + 1, last + 1 + pl.len(), dtype=pl.Int64).alias("entry"), *ENTRY)
    insert(db, "entries", new.rename({"entry": "id"}))
    entries = pl.concat([stored, new])
    # Joining on every column is slow, and the post alone nearly always tells entries apart.
    on = ["post"] if entries["post"].n_unique() == entries.height else list(ENTRY)
    return rows.join(entries.select("entry", *on), on=on, nulls_equal=True, maintain_order="left")


def _new_or_revised(db: Connection, rows: pl.DataFrame, begun: pl.DataFrame) -> pl.DataFrame:
    """The rows that the study lacks or has with other values. An empty cell erases nothing."""
    names = [*PLACE, *VALUES, "seen_at"]
    sql = f"SELECT {', '.join(names)} {_STORED_ROWS}"
    schema = {name: rows.schema[name] for name in names}
    stored = pl.concat(select(db, sql, schema, (as_json(part["id"]),)) for part in begun.iter_slices(5_000))
    stored = stored.with_columns(clean_links(pl.col("post")))  # format 1 kept them as they came
    rows = _with_stored_places(rows, stored)
    both = rows.join(stored, on=PLACE, suffix="_stored", maintain_order="left")
    clashes = both.filter(pl.col("post").ne_missing(pl.col("post_stored")))
    if clashes.height:
        clash = clashes.sort(PLACE).row(0, named=True)
        snapshot = begun.row(by_predicate=pl.col("id") == clash["snapshot"], named=True)
        raise InputError(
            f'Snapshot "{snapshot["snapshot"]}" of viewer "{snapshot["viewer"]}" is already in the study '
            f'with post "{clash["post_stored"]}" at position {clash["position"]}, where the new data has '
            f'"{clash["post"]}". Nothing was added. If they are different snapshots, give them different '
            "ids or viewers."
        )
    differs = pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"{name}_stored")) for name in VALUES)
    revised = both.with_columns(pl.coalesce(name, f"{name}_stored") for name in VALUES).filter(differs)
    details = map(merge_details, revised[f"{DETAILS}_stored"], revised[DETAILS])
    revised = revised.with_columns(pl.Series(DETAILS, list(details), pl.String)).select(rows.columns)
    return pl.concat([rows.join(stored, on=PLACE, how="anti", maintain_order="left"), revised])


def _with_stored_places(rows: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """A row with no rank is known by its post and its time. A new one goes after those that are stored."""
    unranked = rows.filter(position=UNRANKED).drop("position", "copy")
    if unranked.is_empty():
        return rows
    # One export of a history can have fractions of a second where another has none.
    view = {"what": pl.coalesce("post", "source"), "second": pl.col("seen_at").dt.truncate("1s")}
    same = ["snapshot", *view]
    nth = pl.int_range(pl.len()).over(same).alias("nth")
    stored = stored.with_columns(**view).select(*same, "position", "copy", nth)
    last = stored.group_by("snapshot").agg(last=pl.max("copy"))
    found = (
        unranked.with_columns(**view)
        .with_columns(nth)
        .join(stored, on=[*same, "nth"], how="left", nulls_equal=True, maintain_order="left")
    )
    following = pl.col("last").fill_null(-1) + pl.col("copy").is_null().cum_sum().over("snapshot")
    found = found.join(last, on="snapshot", how="left", maintain_order="left").with_columns(
        pl.col("position").fill_null(UNRANKED), pl.col("copy").fill_null(following)
    )
    return pl.concat([rows.filter(pl.col("position") != UNRANKED), found.select(rows.columns)])
