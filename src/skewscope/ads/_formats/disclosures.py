"""Explanations and profile pages from any mix of archives, Facebook's text and plain tables."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.ads._formats import archives, facebook_text
from skewscope.ads._formats.evidence import (
    ENGAGEMENTS,
    EXPLANATIONS,
    LISTS,
    PAGE,
    POTENTIAL,
    STATED,
    TIME,
    Evidence,
)
from skewscope.errors import InputError
from skewscope.options import TableLike, Tables
from skewscope.people.columns import counts_in
from skewscope.people.groups import NOT_KNOWN
from skewscope.people.reading import Reading
from skewscope.report.provenance import start_hashing
from skewscope.tables import cells, columns
from skewscope.tables.cells import as_text, guarded
from skewscope.tables.files import DATA_SUFFIXES, MB, expand, read_text, stem_of, suffix_of
from skewscope.tables.read import Table
from skewscope.tables.sheet import coded_text

ME = "me"
_TEXT_SUFFIXES = (".txt", ".html", ".htm")

AD, VIEWER = ("ad", "ad_id", "campaign"), (*columns.VIEWER, "person")
ATTRIBUTE, TYPE = ("attribute", "interest"), ("type", "kind", "attribute_type", "source")
SEEN_AT = (*columns.SEEN_AT, "created_at")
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


@dataclass(frozen=True, slots=True)
class Disclosures:
    explanations: pl.DataFrame = field(default_factory=EXPLANATIONS.to_frame)
    page: pl.DataFrame = field(default_factory=PAGE.to_frame)
    lists: pl.DataFrame = field(default_factory=LISTS.to_frame)
    engagements: pl.DataFrame = field(default_factory=ENGAGEMENTS.to_frame)
    unread: Counter[tuple[str, str]] = field(default_factory=Counter)
    # For the report's provenance: what was read. The rest of an archive is not even hashed.
    digests: list[dict[str, Any]] = field(default_factory=list)


def read_disclosures(
    source: Tables, role: str, reading: Reading, *, one_viewer: bool = False, archives_only: bool = False
) -> Disclosures:
    """`role` says what a plain table holds: explanations, or profiles.

    Each archive is one viewer's. With `one_viewer`, they are the same person's at different times.
    """
    items = list(source) if isinstance(source, list | tuple) else [source]
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    plain: list[Any] = [item for item in items if not isinstance(item, str | os.PathLike)]
    owners: dict[Path, list[archives.Member]] = {}
    suffixes = (".zip",) if archives_only else (*DATA_SUFFIXES, *_TEXT_SUFFIXES, ".zip")
    for path in paths:
        for part in [path] if archives.is_archive(path) else expand(path, suffixes):
            if not archives.is_archive(part):
                plain.append(part)
            else:
                loose = archives.is_ad_file(part.name)
                owners.setdefault(part.parent if loose else part, []).extend(archives.ad_files(part))
    if owners and not any(owners.values()):
        raise archives.no_ad_files(next(iter(owners)))

    hashed = start_hashing(plain)
    found, explanations, pages = Evidence(), [], []
    owners = {path: members for path, members in owners.items() if members}
    stems = Counter(path.stem for path in owners)
    for path, members in owners.items():
        viewer = ME if one_viewer or len(owners) == 1 else path.stem if stems[path.stem] == 1 else str(path)
        pages.append(_archive_page(members, viewer, found))
    for item in plain:
        if (
            isinstance(item, Path)
            and suffix_of(item) in _TEXT_SUFFIXES
            and role == "explanations"
            and _read_text(item, found, named=item in paths)
        ):
            continue
        for table in reading.tables(item, role, COLUMNS):
            if role != "explanations":
                pages.append(profile_rows(_filled(table)))
            elif table.find(*ATTRIBUTE) is None and table.find(*TEXT):
                read_texts(_filled(table), found)
            else:
                explanations.append(explanation_rows(_filled(table)))
    explanations.append(found.explanations())
    digests = [member.digest() for members in owners.values() for member in members]
    return Disclosures(
        _stacked(explanations),
        _stacked([PAGE.to_frame(), *pages]),
        pl.DataFrame(found.lists, LISTS, orient="row").unique(maintain_order=True),
        pl.DataFrame(found.engagements, ENGAGEMENTS, orient="row"),
        found.unread,
        digests=digests + hashed(),
    )


def read_campaigns(source: TableLike, reading: Reading) -> pl.DataFrame:
    return campaign_rows(reading.table(source, "campaigns", COLUMNS))


def _stacked(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """A single table keeps its categories; those of several do not agree."""
    if len(filled := [part for part in parts if part.height]) == 1:
        return filled[0]
    return pl.concat(map(as_text, parts))


def _filled(table: Table) -> Table:
    if table.frame.is_empty():
        raise InputError(f"{table.name} has no rows below its header. Check that it was saved whole.")
    return table


def _archive_page(members: list[archives.Member], viewer: str, found: Evidence) -> pl.DataFrame:
    """An archive does not date its profile page: it is as of the last ad, or else of the day it was saved."""
    listed, explained = len(found.listed), len(found.explained)
    archives.read_archive(members, viewer, found)
    times = [at for *_, at, _ in found.explained[explained:] if at]
    taken = pl.lit(max(times or [member.saved for member in members]), TIME)
    rows = [(*row, None, None, None) for row in dict.fromkeys(found.listed[listed:])]
    return pl.DataFrame(rows, PAGE, orient="row").with_columns(seen_at=taken)


def _read_text(path: Path, found: Evidence, *, named: bool) -> bool:
    """False for a table that was only saved as .txt. A file that was not `named` may be a folder's notes."""
    content = read_text(path, 256 * MB)
    if "attribute" in content.partition("\n")[0].lower()[:200] and suffix_of(path) == ".txt":
        return False
    texts = facebook_text.split_explanations(content)
    if not named and not any(facebook_text.parse(text).advertiser for text in texts):
        found.unread[str(path), f"({path.name}, in which no explanation was recognised)"] += 1
        return True
    if not texts:
        raise InputError(f"{path} is empty. Paste the text of an explanation into it.")
    for number, text in enumerate(texts, start=1):
        explanation = facebook_text.parse(text)
        ad = stem_of(path) + (f" #{number}" if len(texts) > 1 else "")
        found.explain(ad, None, (explanation.advertiser, None), None, explanation.reasons, explanation.whole)
        found.unread.update((str(path), wording) for wording in explanation.unread)
    return True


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


def save_tables(tables: dict[Path, pl.DataFrame]) -> None:
    """Write each as CSV, with text that a spreadsheet will not run. A different file of that name is kept."""
    contents = {
        path: guarded(rows).write_csv(datetime_format="%Y-%m-%dT%H:%M:%SZ").encode()
        for path, rows in tables.items()
    }
    for path, content in contents.items():
        if path.exists() and (path.is_dir() or path.read_bytes() != content):
            raise InputError(f"{path} exists and would be lost. Remove it, or choose another name.")
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
