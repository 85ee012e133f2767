"""The public function of `ads design`."""

from __future__ import annotations

from pathlib import Path

from skewscope.errors import InputError
from skewscope.options import SEED, Columns, DateOrder, Names, PathLike, TableLike, Tables, as_names
from skewscope.report import Report, command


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
    from skewscope.ads._design.campaigns import campaign_tables, choose_tests, panel_of
    from skewscope.ads._design.report import report_design
    from skewscope.ads._explanations.loading import load
    from skewscope.ads._formats.disclosures import save_tables
    from skewscope.people.reading import Reading

    loaded = load(Reading(column, date_order, timezone), profiles=profiles)
    panel = panel_of(loaded.study, loaded.categories(words, as_names(sensitive)))
    if not panel.names:
        raise InputError(
            "No viewer has an attribute that lasts through all their snapshots. Give the latest alone."
        )
    campaigns, plan = campaign_tables(panel, choose_tests(panel), as_names(probe))
    if save is not None:
        save_tables({Path(save): campaigns})
    report = report_design(campaigns, plan, loaded.study.snapshots["viewer"].n_unique(), save)
    return loaded.sign(report, "profiles")
