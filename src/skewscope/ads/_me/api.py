"""The public function of `ads me`."""

from __future__ import annotations

from pathlib import Path

from skewscope.options import SEED, TableLike, Tables
from skewscope.report import Participant, Report, command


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
    from skewscope.ads._explanations.report import add_unread
    from skewscope.ads._explanations.sensitivity import read_words
    from skewscope.ads._formats.disclosures import ME
    from skewscope.ads._me.report import personal_tables, report_person

    study, found = load_person(archive)
    tables = personal_tables(study, found, read_words(words))
    report = report_person(tables, [Path(digest["file"]).name for digest in found.digests])
    add_unread(report, found.unread)
    report.provenance["inputs"] = {"archive": found.digests}
    report.participants.append(Participant(ME))
    return report
