"""Read the inputs of an audit of explanations into one study."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from skewscope.ads._explanations.sensitivity import categories_of, read_words
from skewscope.ads._explanations.study import Study, assemble, same_attribute
from skewscope.ads._formats import archives
from skewscope.ads._formats.disclosures import (
    CAMPAIGNS,
    ME,
    NAMES,
    Disclosures,
    read_campaigns,
    read_disclosures,
)
from skewscope.errors import InputError
from skewscope.options import TableLike, Tables
from skewscope.people.reading import Reading
from skewscope.report import Participant, Report
from skewscope.text import count, listing


@dataclass(frozen=True, slots=True)
class Loaded:
    study: Study
    ads: Disclosures
    pages: Disclosures
    notes: list[str]

    def categories(self, words: TableLike | None, named: list[str]) -> pl.Series:
        """The sensitive categories of each attribute, or null."""
        attributes, keys = self.study.attributes, same_attribute(pl.Series(named, dtype=pl.String))
        if absent := [name for name, key in zip(named, keys, strict=True) if key not in attributes["key"]]:
            raise InputError(
                f'--sensitive "{absent[0]}" is not an attribute. They are {listing(attributes["name"], 12)}.'
            )
        chosen = pl.when(pl.col("key").is_in(keys.implode())).then(pl.lit("named as sensitive"))
        return attributes.select(
            pl.coalesce(categories_of(attributes["name"], read_words(words)), chosen)
        ).to_series()

    def sign(self, report: Report, pages: str) -> Report:
        """Record what was read (`pages` names the profiles' argument), and warn of unmatched names."""
        report.provenance["inputs"] = {"explanations": self.ads.digests, pages: self.pages.digests}
        report.warnings += _mismatches(self.study)
        report.notes += self.notes
        report.participants += map(Participant, self.study.viewers)
        return report


def load(
    reading: Reading,
    *,
    explanations: Tables | None = None,
    campaigns: TableLike | None = None,
    profiles: Tables | None = None,
    one_viewer: bool = False,
) -> Loaded:
    """Without `explanations`, those in the archives among `profiles` are taken."""
    pages = (
        Disclosures()
        if profiles is None
        else read_disclosures(profiles, "profiles", reading, one_viewer=one_viewer)
    )
    ads = (
        Disclosures(pages.explanations)
        if explanations is None
        else read_disclosures(explanations, "explanations", reading, one_viewer=one_viewer)
    )
    if profiles is not None and pages.page.is_empty():
        raise InputError(
            "The archive has no profile page: neither X's personalization.js nor Meta's "
            "ads_interests.json. Give the whole archive."
        )
    seen, page = ads.explanations, pages.page
    # One person's own files go together, whether or not they name that person.
    if len(owners := page["viewer"].unique()) == 1 and set(seen["viewer"].unique()) <= {None, ME}:
        seen = seen.with_columns(viewer=pl.lit(owners[0], pl.String))
    elif owners.to_list() == [ME] and len(viewers := seen["viewer"].unique()) == 1:
        page = page.with_columns(viewer=pl.lit(viewers[0], pl.String))
        pages = replace(pages, lists=pages.lists.with_columns(viewer=pl.lit(viewers[0], pl.String)))
    tests = CAMPAIGNS.to_frame() if campaigns is None else read_campaigns(campaigns, reading)
    reading.check(NAMES)
    return Loaded(assemble(seen, tests, page), ads, pages, reading.notes)


def load_person(archive: Tables) -> tuple[Study, Disclosures]:
    """The parts of one archive are one snapshot, whenever each was saved."""
    for part in archive if isinstance(archive, list | tuple) else [archive]:
        if not isinstance(part, str | os.PathLike):
            raise InputError("Give the path of an archive, not a data frame.")
        if Path(part).exists() and not archives.is_archive(Path(part)) and not any(Path(part).glob("*.zip")):
            raise archives.no_ad_files(part)
    found = read_disclosures(archive, "profiles", Reading(), one_viewer=True, archives_only=True)
    page = found.page.with_columns(pl.max("seen_at"))
    return assemble(found.explanations, CAMPAIGNS.to_frame(), page), found


def _mismatches(study: Study) -> list[str]:
    shown, warnings = study.shown, []
    run = study.targeting["ad"].unique()
    if unseen := study.ads.gather(run.filter(~run.is_in(shown["ad"].unique().implode())).sort()).to_list():
        warnings.append(
            f"{count(len(unseen), 'campaign has', 'campaigns have')} no explanation under that name: "
            f"{listing(unseen)}."
        )
    if study.snapshots.height and len(
        strangers := shown.filter(pl.col("before").is_null())["viewer"].drop_nulls().unique()
    ):
        warnings.append(
            f"{count(len(strangers), 'viewer has', 'viewers have')} no profile: "
            f"{listing('viewer ' + study.viewers.gather(strangers.sort()))}."
        )
    return warnings
