"""Plain tables of explanations, campaigns and profiles."""

import polars as pl

from skewscope.ads._formats import facebook_text
from skewscope.ads._formats.counts import counts_in
from skewscope.ads._formats.evidence import EXPLANATIONS, PAGE, POTENTIAL, STATED, TIME, Evidence
from skewscope.errors import InputError
from skewscope.people.demographics import NOT_KNOWN
from skewscope.tables import cells
from skewscope.tables.read import Table
from skewscope.tables.sheet import coded_text

AD, VIEWER = ("ad", "ad_id", "campaign"), ("viewer", "user", "user_id", "person")
ATTRIBUTE, TYPE = ("attribute", "interest"), ("type", "kind", "attribute_type", "source")
SEEN_AT = ("seen_at", "time", "timestamp", "date", "created_at", "snapshot_at")
TEXT, REASON = ("text", "explanation", "html", "targeting"), ("reason", "explanation", "because", "why")
PREVALENCE = ("prevalence", "audience_size")
NAMES = (
    *("ad", "viewer", "attribute", "type", "seen_at", "role", "advertiser"),
    *("text", "clause", "prevalence", "reason", "activity"),
)
COLUMNS = (*NAMES, *AD, *VIEWER, *ATTRIBUTE, *TYPE, *SEEN_AT, *TEXT, *REASON, *PREVALENCE)

CAMPAIGNS = pl.Schema(
    [(name, pl.String) for name in ("ad", "attribute", "type", "clause")]
    + [("prevalence", pl.Float64), ("negated", pl.Boolean)]
)
NOT = "NOT "
_NEGATING = r"^(not|none|exclude|excluded|exclusion)([^a-z]|$)|^[!-]"
_ALONE = ("and", "all", "include", "required")


def _coded(table: Table, *columns: tuple[str, ...]) -> Table:
    """With categories in the columns whose few values repeat, so that each is checked once."""
    found = {
        name for names in columns if (name := table.find(*names)) and table.frame.schema[name] == pl.String
    }
    return table.with_frame(table.frame.cast({name: coded_text() for name in found}))


def _text(table: Table, column: str) -> pl.Series:
    """With null for NA, as R writes an empty cell, and for a dash."""
    return cells.each_distinct(table.text(column), cells.present)


def _optional(table: Table, *names: str) -> pl.Series | pl.Expr:
    column = table.find(*names)
    return _text(table, column) if column else pl.lit(None, pl.String)


def _times(table: Table) -> pl.Series | pl.Expr:
    column = table.find(*SEEN_AT)
    return table.times(column).cast(TIME) if column else pl.lit(None, TIME)


def explanation_rows(table: Table) -> pl.DataFrame:
    """A row without an attribute is an explanation that gave none."""
    table = _coded(table, AD, VIEWER, ATTRIBUTE, TYPE, ("role",))
    role: pl.Series | pl.Expr = pl.lit(STATED)
    if column := table.find("role"):
        words = _text(table, column)
        if unknown := [
            word for word in words.unique().drop_nulls() if word.lower() not in (STATED, POTENTIAL)
        ]:
            raise table.error(
                words.is_in(unknown).arg_true()[0], column, 'is neither "stated" nor "potential". Correct it.'
            )
        role = cells.each_distinct(words, lambda text: text.str.to_lowercase()).fill_null(STATED)
    rows = table.frame.select(
        ad=table.ids(table.require(*AD), required=True),
        viewer=table.ids(table.require(*VIEWER), required=True),
        attribute=_text(table, table.require(*ATTRIBUTE)),
        advertiser=_optional(table, "advertiser"),
        handle=pl.lit(None, pl.String),
        type=_optional(table, *TYPE),
        role=role,
        seen_at=_times(table),
        serial=pl.lit(None, pl.Int64),
        whole=True,
    )
    if 0 < rows["seen_at"].null_count() < rows.height:
        undated = pl.col("seen_at").is_null()
        if len(torn := rows.select(pl.arg_where(undated & ~undated.all().over("ad", "viewer"))).to_series()):
            cause = "gives no time, although other rows of this ad and viewer do. Fill it in."
            raise table.error(torn[0], table.require(*SEEN_AT), cause)
    return rows.select(EXPLANATIONS.names())


def read_texts(table: Table, found: Evidence) -> None:
    """A table with Facebook's own words in a column, as a browser extension collects them."""
    ad, viewer = table.find(*AD), table.find(*VIEWER)
    rows = table.frame.select(
        text=pl.coalesce(
            table.text(name).cast(pl.String) for name in dict.fromkeys(filter(None, map(table.find, TEXT)))
        ),
        ad=table.ids(ad) if ad else None,
        viewer=table.ids(viewer) if viewer else None,
        seen_at=_times(table),
    )
    for row, (text, name, who, at) in enumerate(rows.iter_rows()):
        explanation = facebook_text.parse(text or "")
        found.explain(
            name or f"{table.sheet.stem} #{row + 1}",
            who,
            (explanation.advertiser, None),
            at,
            explanation.reasons,
            explanation.whole,
        )
        found.unread.update((table.name, wording) for wording in explanation.unread)


def _activities(table: Table) -> pl.Series | pl.Expr:
    """A cell that says "no" or "unknown" names no activity."""
    if (column := table.find("activity")) is None:
        return pl.lit(None, pl.String)
    nothing = f"(?i){NOT_KNOWN}|^(no|false|0)$"
    return cells.each_distinct(
        _text(table, column), lambda text: text.set(text.str.contains(nothing).fill_null(False), None)
    )


def profile_rows(table: Table) -> pl.DataFrame:
    """A row without an attribute is an empty snapshot. An empty `reason` means that none was given."""
    table = _coded(table, VIEWER, ATTRIBUTE, TYPE, REASON, SEEN_AT)
    times = _times(table)
    if isinstance(times, pl.Series) and 0 < times.null_count() < len(times):
        table.times(table.require(*SEEN_AT), required=True)
    gives_reasons = table.find(*REASON, "activity") is not None
    rows = table.frame.select(
        viewer=table.ids(table.require(*VIEWER), required=True),
        attribute=_text(table, table.require(*ATTRIBUTE)),
        type=_optional(table, *TYPE),
        reason=_optional(table, *REASON),
        activity=_activities(table),
        seen_at=times,
    )
    return rows.with_columns(pl.col("reason").fill_null("") if gives_reasons else "reason").select(
        PAGE.names()
    )


def campaign_rows(table: Table) -> pl.DataFrame:
    """An ad needs every clause, and any attribute of a clause will do. `negated` ones exclude people."""
    prevalence, column = table.find(*PREVALENCE), table.find("clause")
    if column and (unclear := table.text(column).cast(pl.String).str.to_lowercase() == "none").any():
        cause = 'could mean no clause, or an exclusion. Leave the cell empty, or write "not".'
        raise table.error(unclear.arg_true()[0], column, cause)
    rows = table.frame.select(
        ad=table.ids(table.require(*AD), required=True),
        attribute=table.text(table.require(*ATTRIBUTE), required=True),
        type=_optional(table, *TYPE),
        clause=_optional(table, "clause"),
        prevalence=counts_in(table, prevalence, whole=False) if prevalence else pl.lit(None, pl.Float64),
    ).cast({pl.selectors.exclude("prevalence"): pl.String})
    clause, attribute = pl.col("clause").str.to_lowercase(), pl.col("attribute")
    rows = rows.with_columns(
        negated=clause.str.contains(_NEGATING).fill_null(False) | attribute.str.starts_with(NOT),
        attribute=attribute.str.strip_prefix(NOT),
        clause=pl.when(~clause.is_in(_ALONE)).then(clause),
    )
    both = rows.select(pl.col("negated").n_unique().over("ad", attribute.str.to_lowercase()) > 1).to_series()
    if both.any():
        raise InputError(
            f"{table.place(both.arg_true()[0])}: the ad both asks for this attribute and excludes it. "
            "Remove one row."
        )
    return rows
