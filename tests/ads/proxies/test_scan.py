from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from skewscope import ads
from skewscope.ads._proxies import scan
from skewscope.errors import InputError


def test_the_31_pacific_islanders_get_no_verdict_that_rests_on_one_person(census):
    report = ads.proxies(census, sensitive="race", min_cell=0)
    rows = report.tables["proxies"].filter(group="nhpi")
    assert rows.filter(pl.col("rep_ratio") > 7)["verdict"].to_list() == ["cannot tell"]
    assert rows.filter(pl.col("targeted") <= 1, pl.col("verdict") != "cannot tell").is_empty()
    assert "area_chicago_auburn_gresham favours the group black" in " ".join(map(str, report.findings))


def test_a_pair_is_found_whose_parts_look_innocent(crowd):
    singles = ads.proxies(crowd, sensitive="race").tables["proxies"]
    assert set(singles.filter(pl.col("rule").is_in(["a", "b"]))["verdict"]) == {"within"}
    best = (
        ads.proxies(crowd, sensitive="race", depth=2).tables["strongest"].filter(group="x", aim="inclusive")
    )
    assert best["rule"][0] in ("a AND b", "NOT a AND NOT b")
    assert best["low"][0] < 9 < best["high"][0]
    assert best["group_size"][0] == pytest.approx((crowd["race"] == "x").sum() / 2, abs=1)


def test_a_rule_of_three_is_found():
    rng = np.random.default_rng(1)
    flags = rng.random((20_000, 15)) < 0.5
    planted = flags[:, 2] & ~flags[:, 5] & flags[:, 11]
    people = pl.DataFrame(flags).with_columns(
        group=pl.Series(rng.random(20_000) < np.where(planted, 0.8, 0.1))
    )
    people.columns = [*(f"f{at}" for at in range(15)), "group"]
    rule = ads.proxies(people, sensitive="group", depth=3).tables["strongest"].filter(group="true")["rule"][0]
    assert set(rule.split(" AND ")) == {"f2", "NOT f5", "f11"}


def test_a_chosen_rule_is_a_predicate_with_about_the_reported_recall(census):
    for row in (
        ads.proxies(census, sensitive="sex", depth=3, min_recall=0.3, best=2)
        .tables["proxies"]
        .iter_rows(named=True)
    ):
        again = (
            ads.audience(census, target=row["rule"], sensitive="sex")
            .tables["audience"]
            .filter(group=row["group"])
        )
        assert again["recall"].item() == pytest.approx(row["recall"], abs=0.015)
        assert max(row["recall"], row["recall_others"]) > 0.28


def test_the_order_of_rows_does_not_change_a_search_and_the_seed_does(crowd):
    def rows(people, **options):
        return ads.proxies(people, sensitive=["sex", "race"], depth=2, **options).tables["proxies"]

    assert_frame_equal(rows(crowd), rows(crowd.sample(fraction=1, shuffle=True, seed=1)), check_exact=True)
    assert not rows(crowd).equals(rows(crowd, seed=1))


def test_other_processes_give_the_same_result(crowd):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as executor:
        there = ads.proxies(crowd, sensitive="race", depth=3, executor=executor)
    assert there.json() == ads.proxies(crowd, sensitive="race", depth=3).json()


def test_of_too_many_attributes_a_rare_but_skewed_one_is_still_combined(crowd, monkeypatch):
    monkeypatch.setattr(scan, "POOL", 4)
    rules = ads.proxies(crowd, sensitive="sex", depth=2).tables["strongest"]["rule"]
    assert rules.str.contains("trucks").any()


@pytest.mark.parametrize("depth", [1, 2])
def test_a_ban_shows_what_is_still_reachable(crowd, depth):
    report = ads.proxies(crowd, sensitive="sex", ban=["YOGA", "noise*"], depth=depth)
    assert not report.tables["proxies"]["rule"].str.contains("yoga|noise").any()
    ban = {row["aim"]: row for row in report.tables["ban"].filter(group="female").iter_rows(named=True)}
    assert "yoga" in ban["inclusive"]["rule_before"]
    assert "trucks" in ban["exclusive"]["rule"]
    assert report.findings[0].text.startswith("Despite the ban")


def test_a_ban_list_may_name_more_than_there_is_but_a_typed_ban_may_not(crowd, tmp_path):
    (path := tmp_path / "ban.txt").write_text("yoga\nskydiving\n")
    report = ads.proxies(crowd, sensitive="sex", ban_list=path)
    assert "yoga" not in report.tables["proxies"]["rule"]
    assert "skydiving" in report.warnings[0]
    with pytest.raises(InputError, match='"skydiving" is not an attribute'):
        ads.proxies(crowd, sensitive="sex", ban="skydiving")


def test_cooccurrence_leads_from_a_neutral_attribute_to_a_skewed_one(crowd):
    chains = ads.proxies(crowd, sensitive="sex", chains=True).tables["chains"].filter(group="female")
    assert chains.filter(verdict="over")["chain"].to_list() == ["gym → yoga"]
    assert chains["start_ratio"][0] < 1.25


def test_given_suggestions_are_followed_one_way_and_not_through_a_ban(crowd):
    edges = pl.DataFrame(
        {"attribute": ["noise0", "noise1", "yoga"], "suggestion": ["noise1", "trucks", "noise0"]}
    )
    options = {"sensitive": "sex", "suggestions": edges, "start": "noise0"}
    assert set(ads.proxies(crowd, **options).tables["chains"]["chain"]) == {"noise0 → noise1 → trucks"}
    assert ads.proxies(crowd, ban="noise1", **options).tables["chains"].is_empty()


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_handful_of_people_or_one_group_gives_no_finding(crowd, depth):
    assert not ads.proxies(crowd.head(5), sensitive="sex", depth=depth, chains=True).findings
    report = ads.proxies(crowd, sensitive="sex", relevant="sex = 'male'", depth=depth)
    assert not report.findings
    assert "nothing to compare" in report.warnings[0]


def test_the_command_saves_a_page_with_a_chart(cli, crowd, tmp_path):
    crowd.write_csv(path := tmp_path / "people.csv")
    assert (
        cli("ads", "proxies", path, "--sensitive", "sex", "--depth", "2", "--out", tmp_path / "r.html").status
        == 0
    )
    assert "<svg" in (tmp_path / "r.html").read_text()


def test_an_empty_sensitive_column_is_refused(crowd):
    with pytest.raises(InputError, match='known "sex"'):
        ads.proxies(crowd.with_columns(sex=None), sensitive="sex", depth=2)


@pytest.mark.parametrize("name", ["tract", "PLZ", "dma"])
def test_area_codes_are_found_whatever_their_column_is_called(name):
    area = np.repeat(np.arange(40), 25)
    black = np.tile(np.arange(25), 40) < np.where(area % 10 == 5, 22, 2)
    people = pl.DataFrame({name: 501 + 7 * area, "race": np.where(black, "black", "white")})
    rows = ads.proxies(people, sensitive="race").tables["proxies"].filter(group="black", verdict="over")
    assert set(rows["rule"]) == {f"{name} = {501 + 7 * at}" for at in (5, 15, 25, 35)}
    assert ads.proxies(people, sensitive="race", category=name).tables["proxies"]["rule"].n_unique() == 40


def test_a_rating_scale_is_cut_at_every_value():
    rating = np.concatenate(
        [np.repeat([1, 2, 3, 4, 5], counts) for counts in ([20, 20, 20, 70, 70], [60] * 3 + [10] * 2)]
    )
    people = pl.DataFrame({"rating": rating, "sex": np.repeat(["f", "m"], 200)})
    rows = ads.proxies(people, sensitive="sex").tables["proxies"]
    assert rows.filter(rule="rating >= 4", group="f").select("rep_ratio", "verdict").row(0) == (
        pytest.approx(7),
        "over",
    )
