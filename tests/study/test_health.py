import polars as pl

import skewscope
from tests.study.samples import START, impressions


def test_status_and_the_audit_count_the_same_missed_snapshots_and_empty_days_show(tmp_path):
    skewscope.study.init(study := tmp_path / "a.study", timezone="Pacific/Honolulu")
    day = (pl.col("seen_at") - START).dt.total_days()
    rows = impressions(days=10).filter(~day.is_in([3, 4]), (pl.col("viewer") == "anna") | (day < 7))
    skewscope.study.add(study, rows, viewers=pl.DataFrame({"viewer": ["carlo"]}))
    status, quality = skewscope.study.status(study), skewscope.feed.audit(study).tables["quality"]
    missed = dict(status.tables["viewers"].select("viewer", "missed").rows())
    assert missed == {"anna": 2, "bruno": 4, "carlo": 0}
    audited = quality.filter(pl.nth(1) == "missed_snapshots")
    assert dict(audited.select("viewer", "count").rows()) == {"anna": 2, "bruno": 4}
    days = status.tables["days"]
    assert (days.height, str(days["day"][0])) == (30, "2026-01-04")
    assert days.filter(viewer="bruno")["taken"].to_list() == [1, 1, 1, 0, 0, 1, 1, 0, 0, 0]
    assert (
        status.summary[0]
        == "Needs attention. Over 5% of the snapshots of viewers anna and bruno are missing."
    )


def test_a_whole_study_and_an_empty_one_are_well(study):
    assert skewscope.study.status(study).summary[0] == "All is well."
    skewscope.study.add(study, impressions(days=5))
    assert skewscope.study.status(study).summary[0] == "All is well."
