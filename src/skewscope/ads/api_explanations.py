"""Audits of what a platform tells its users about ads, and about themselves."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from skewscope.errors import InputError
from skewscope.options import (
    SEED,
    Columns,
    DateOrder,
    Names,
    PathLike,
    TableLike,
    Tables,
    as_names,
    check_choice,
)
from skewscope.report import Participant, Report, command

# Each fault of the simulated platform, and the property that it breaks.
FAULTS = {
    "incorrect": "correctness",
    "misleading": None,
    "impersonal": "personalization",
    "incomplete": "completeness",
    "typed": "completeness",
    "inconsistent": "consistency",
    "erratic": "determinism",
    "vague": "specificity",
    "hidden": "snapshot_completeness",
    "forgetful": "temporal_completeness",
}


@command("ads explanations", inputs=("campaigns", "words"))
def explanations(
    explanations: Tables,
    *,
    campaigns: TableLike | None = None,
    profiles: Tables | None = None,
    sensitive: Names = (),
    words: TableLike | None = None,
    column: Columns = (),
    date_order: DateOrder | None = None,
    timezone: str | None = None,
    seed: int = SEED,
) -> Report:
    """Test a platform's answers to "Why am I seeing this ad?".

    Args:
        explanations: A table (ad, viewer, attribute, and optionally role and seen_at), Facebook's text or
            HTML, or an X archive.
        campaigns: The true targeting of your own ads (ad, attribute, and clause for OR and NOT).
        profiles: What is true of each viewer (viewer, attribute, and optionally seen_at), or their archives.
        sensitive: An attribute to treat as sensitive, besides those that the word list finds. Repeatable.
        words: Your own list of sensitive words (category, word).
        column: NAME=COLUMN for a column that is called something else. Repeatable.
        date_order: How to read a date such as 01/02/2024.
        timezone: The zone of times that state none. UTC by default.
        seed: Recorded only: nothing here is random.

    Returns:
        The tables `properties`, `counterexamples`, `misleading`, `preferences`, `masking` and `unread`.
    """
    from skewscope.ads._explanations.ad_report import report_explanations
    from skewscope.ads._explanations.loading import load
    from skewscope.ads._formats.reading import Reading

    loaded = load(
        Reading(column, date_order, timezone),
        explanations=explanations,
        campaigns=campaigns,
        profiles=profiles,
    )
    report = report_explanations(loaded.study, loaded.ads, loaded.categories(words, as_names(sensitive)))
    return loaded.sign(report, "profiles")


@command("ads profile", inputs=("campaigns",))
def profile(
    page: Tables,
    *,
    explanations: Tables | None = None,
    campaigns: TableLike | None = None,
    one_viewer: bool = False,
    column: Columns = (),
    date_order: DateOrder | None = None,
    timezone: str | None = None,
    seed: int = SEED,
) -> Report:
    """Test a platform's "Your interests" page.

    Args:
        page: Snapshots of the page (viewer, attribute, and optionally seen_at, reason and type), or archives
            from X or Meta.
        explanations: The ads that the viewers saw, as for `ads explanations`. An X archive has its own.
        campaigns: The true targeting of your own ads (ad, attribute, and clause for OR and NOT).
        one_viewer: The archives are one person's at different times, not different people's.
        column: NAME=COLUMN for a column that is called something else. Repeatable.
        date_order: How to read a date such as 01/02/2024.
        timezone: The zone of times that state none. UTC by default.
        seed: Recorded only: nothing here is random.

    Returns:
        The tables `properties`, `counterexamples`, `not_shown` and `unread`.
    """
    from skewscope.ads._explanations.loading import load
    from skewscope.ads._explanations.page_report import report_profile
    from skewscope.ads._formats.reading import Reading

    reading = Reading(column, date_order, timezone)
    loaded = load(
        reading, explanations=explanations, campaigns=campaigns, profiles=page, one_viewer=one_viewer
    )
    report = report_profile(loaded.study, loaded.pages.lists, loaded.pages.unread + loaded.ads.unread)
    return loaded.sign(report, "page")


@command("ads design", inputs=("words",))
def design(
    profiles: Tables,
    *,
    save: PathLike | None = None,
    probe: Names = (),
    sensitive: Names = (),
    words: TableLike | None = None,
    column: Columns = (),
    date_order: DateOrder | None = None,
    timezone: str | None = None,
    seed: int = SEED,
) -> Report:
    """Choose a few test campaigns that make every property of a platform's explanations assessable.

    Args:
        profiles: What is true of each viewer (viewer, attribute, and optionally type), or their archives.
        save: A CSV file to write the campaigns to, for --campaigns.
        probe: An attribute on the platform's menu that no profile shows, such as a data broker's. Repeatable.
        sensitive: An attribute to treat as sensitive, besides those that the word list finds. Repeatable.
        words: Your own list of sensitive words (category, word).
        column: NAME=COLUMN for a column that is called something else. Repeatable.
        date_order: How to read a date such as 01/02/2024.
        timezone: The zone of times that state none. UTC by default.
        seed: Recorded only: nothing here is random.

    Returns:
        The tables `plan` and `campaigns`.
    """
    from skewscope.ads._explanations import experiment
    from skewscope.ads._explanations.experiment_report import report_design
    from skewscope.ads._explanations.loading import load
    from skewscope.ads._formats.reading import Reading
    from skewscope.ads._formats.saving import save_tables

    loaded = load(Reading(column, date_order, timezone), profiles=profiles)
    panel = experiment.panel_of(loaded.study, loaded.categories(words, as_names(sensitive)))
    if not panel.names:
        raise InputError(
            "No viewer has an attribute that lasts through all their snapshots. Give the latest alone."
        )
    campaigns, plan = experiment.campaign_tables(panel, experiment.choose_tests(panel), as_names(probe))
    if save is not None:
        save_tables({Path(save): campaigns})
    report = report_design(campaigns, plan, loaded.study.snapshots["viewer"].n_unique(), save)
    return loaded.sign(report, "profiles")


@command("ads me", inputs=("words",))
def me(archive: Tables, *, words: TableLike | None = None, seed: int = SEED) -> Report:
    """Show who targets you and by what, from your X or Meta archive. Only its ad files are read, offline.

    Args:
        archive: The archive, as a zip file or a folder. Give all of its parts.
        words: Your own list of sensitive words (category, word).
        seed: Recorded only: nothing here is random.

    Returns:
        The tables `advertisers`, `attributes`, `lists`, `sensitive`, `missing`, `page`, `words` and `unread`.
    """
    from skewscope.ads._explanations.loading import load_person
    from skewscope.ads._explanations.personal import personal_tables
    from skewscope.ads._explanations.personal_report import report_person
    from skewscope.ads._explanations.reporting import add_unread
    from skewscope.ads._explanations.sensitivity import read_words
    from skewscope.ads._formats.disclosures import ME

    study, found = load_person(archive)
    tables = personal_tables(study, found, read_words(words))
    report = report_person(tables, [Path(digest["file"]).name for digest in found.digests])
    add_unread(report, found.unread)
    report.provenance["inputs"] = {"archive": found.digests}
    report.participants.append(Participant(ME))
    return report


@command("ads simulate", inputs=("campaigns",))
def simulate(
    folder: PathLike | None = None,
    *,
    fault: Sequence[
        Literal[
            "incorrect",
            "misleading",
            "impersonal",
            "incomplete",
            "typed",
            "inconsistent",
            "erratic",
            "vague",
            "hidden",
            "forgetful",
        ]
    ] = (),
    campaigns: TableLike | None = None,
    viewers: int = 40,
    days: int = 7,
    seed: int = SEED,
) -> Report:
    """Run test campaigns on a simulated ad platform, honest or with faults, to see what an audit would find.

    Args:
        folder: Where to write the four tables as CSV files.
        fault: A fault to switch on. Repeatable.
        campaigns: The campaigns to run. By default, those that `ads design` chooses.
        viewers: How many people take part.
        days: How long the campaigns run.
        seed: Fixes the viewers and the auctions.

    Returns:
        The tables `explanations`, `campaigns`, `profiles` (what is true) and `page` (what is shown).
    """
    import numpy as np

    from skewscope.ads._explanations import simulation
    from skewscope.ads._formats.disclosures import read_campaigns
    from skewscope.ads._formats.reading import Reading
    from skewscope.ads._formats.saving import save_tables
    from skewscope.text import count, listing

    faults = [check_choice("--fault", name, list(FAULTS)) for name in as_names(fault)]
    if min(viewers, days) < 1 or viewers * days > 1_000_000:
        raise InputError("--viewers and --days must be 1 or more, and their product at most 1,000,000.")
    rng = np.random.default_rng(seed)
    has = simulation.infer_attributes(viewers, days, rng)
    profiles = simulation.snapshots(has)
    own = read_campaigns(design(profiles).tables["campaigns"] if campaigns is None else campaigns, Reading())
    tables = {
        "explanations": simulation.run_ads(has, simulation.campaigns_of(own), faults, rng),
        "campaigns": simulation.as_written(own),
        "profiles": profiles,
        "page": simulation.profile_page(has, faults),
    }
    platform = (
        f"a platform with the {count(len(faults), 'fault').partition(' ')[2]} {listing(faults, 10)}"
        if faults
        else "an honest platform"
    )
    summary = [
        f"{count(viewers, 'viewer')} for {count(days, 'day')} on {platform}, with "
        f"{count(own['ad'].n_unique(), 'test campaign')}."
    ]
    if folder is not None:
        save_tables({Path(folder, f"{name}.csv"): rows for name, rows in tables.items()})
        summary.append(f"Saved {listing(f'{name}.csv' for name in tables)} in {folder}.")
    return Report("A simulated ad platform", tables, summary=summary)
