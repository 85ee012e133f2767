"""The public function of `ads profile`."""

from __future__ import annotations

from skewscope.options import SEED, Columns, DateOrder, TableLike, Tables
from skewscope.report import Report, command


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
    from skewscope.ads._profile.report import report_profile
    from skewscope.people.reading import Reading

    reading = Reading(column, date_order, timezone)
    loaded = load(
        reading, explanations=explanations, campaigns=campaigns, profiles=page, one_viewer=one_viewer
    )
    report = report_profile(loaded.study, loaded.pages.lists, loaded.pages.unread + loaded.ads.unread)
    return loaded.sign(report, "page")
