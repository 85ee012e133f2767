"""The public function of `ads explanations`."""

from __future__ import annotations

from skewscope.options import SEED, Columns, DateOrder, Names, TableLike, Tables, as_names
from skewscope.report import Report, command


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
    from skewscope.ads._explanations.loading import load
    from skewscope.ads._explanations.report import report_explanations
    from skewscope.people.reading import Reading

    loaded = load(
        Reading(column, date_order, timezone),
        explanations=explanations,
        campaigns=campaigns,
        profiles=profiles,
    )
    report = report_explanations(loaded.study, loaded.ads, loaded.categories(words, as_names(sensitive)))
    return loaded.sign(report, "profiles")
