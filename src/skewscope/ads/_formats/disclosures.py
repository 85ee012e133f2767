"""Explanations and profile pages from any mix of archives, Facebook's text and plain tables."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.ads._formats import archives, facebook_text, plain_tables
from skewscope.ads._formats.evidence import ENGAGEMENTS, EXPLANATIONS, LISTS, PAGE, TIME, Evidence
from skewscope.ads._formats.reading import Reading
from skewscope.errors import InputError
from skewscope.options import TableLike, Tables
from skewscope.report.provenance import start_hashing
from skewscope.tables.cells import as_text
from skewscope.tables.files import DATA_SUFFIXES, MB, expand, read_text, stem_of, suffix_of
from skewscope.tables.read import Table

ME = "me"
_TEXT_SUFFIXES = (".txt", ".html", ".htm")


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
        for table in reading.tables(item, role, plain_tables.COLUMNS):
            if role != "explanations":
                pages.append(plain_tables.profile_rows(_filled(table)))
            elif table.find(*plain_tables.ATTRIBUTE) is None and table.find(*plain_tables.TEXT):
                plain_tables.read_texts(_filled(table), found)
            else:
                explanations.append(plain_tables.explanation_rows(_filled(table)))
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
    return plain_tables.campaign_rows(reading.table(source, "campaigns", plain_tables.COLUMNS))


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
    times = [at for *_, at in found.explained[explained:] if at]
    taken = pl.lit(max(times)).cast(TIME) if times else pl.lit(max(member.saved for member in members), TIME)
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
