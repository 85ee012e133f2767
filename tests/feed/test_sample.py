import polars as pl

from skewscope.collect import public
from tests.feed.studies import small


def test_a_public_sample_reports_who_fills_the_feed_and_claims_no_bias(cli, monkeypatch):
    rows = small(viewers=1).impressions.filter(snapshot="s0").with_columns(feed=pl.lit("discover"))
    monkeypatch.setattr(
        public, "sample_public", lambda feed, depth, server: (rows.head(depth), ["cut short"])
    )
    result = cli("feed", "sample", "--top", 5, "--server", "http://127.0.0.1:9", "--json").json
    assert sum(row["impressions"] for row in result["tables"]["exposure"]) == 5
    assert "bias" not in result["tables"]
    assert "cut short" in result["warnings"]
    assert result["provenance"]["command"] == "feed sample"
