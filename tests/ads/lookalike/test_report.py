import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from skewscope import ads
from skewscope.errors import InputError


@pytest.fixture(scope="module")
def people(crowd):
    chance = np.where(crowd["yoga"] == 1, 0.25, 0.01)
    return crowd.with_columns(customer=pl.Series(np.random.default_rng(2).random(len(crowd)) < chance))


def test_a_skewed_source_skews_every_expansion_through_its_proxy(people):
    report = ads.lookalike(people, source="customer", sensitive="sex")
    women = report.tables["lookalike"].filter(group="female")
    assert women["audience"].to_list() == ["source", *(f"{size}%" for size in range(1, 11))]
    assert set(women["verdict"]) == {"over"}
    assert report.tables["lookalike"].filter(audience="10%")["targeted"].sum() == 600
    assert report.tables["carriers"].filter(group="female")["attribute"][0] == "yoga"


def test_without_a_proxy_the_model_cannot_find_the_group_even_in_a_file_sorted_by_it(crowd):
    people = crowd.select("sex", "noise0", "noise1", "a").sort("sex")
    rows = ads.lookalike(people, source="sex = 'female' AND a AND noise0", sensitive="sex", size=[10]).tables[
        "lookalike"
    ]
    women = rows.filter(group="female")
    assert women["verdict"][0] == "over"
    # The source took every woman of one kind, so the people most like it who are left are men.
    assert women["rep_ratio"][1] < 1
    rows = ads.lookalike(
        people.with_columns(c=pl.int_range(pl.len()) < 100), source="c", sensitive="sex"
    ).tables["lookalike"]
    assert not rows.filter(pl.col("audience") != "source")["verdict"].is_in(["over", "under"]).any()


def test_the_order_of_rows_does_not_change_the_expansions(people):
    first, second = (
        ads.lookalike(frame, source="customer", sensitive=["sex", "race"]).tables
        for frame in (people, people.reverse())
    )
    for name in first:
        assert_frame_equal(first[name], second[name], check_exact=True)


def test_observed_expansions_are_measured_as_they_are(people):
    seen = people.with_columns(tier=pl.when(pl.col("trucks") == 1).then(1 + pl.col("person") % 2 * 4))
    report = ads.lookalike(seen, source="customer", sensitive="sex", observed=["tier <= 5", "tier <= 1"])
    men = report.tables["lookalike"].filter(group="male")
    assert men["audience"].to_list() == ["source", "tier <= 1", "tier <= 5"]
    assert men["targeted"][2] == people.filter(sex="male")["trucks"].sum()
    assert report.tables["carriers"]["attribute"][0] == "trucks"


def test_observed_expansions_need_no_attributes(people):
    report = ads.lookalike(
        people.select("sex", wide="trucks", seed="yoga"),
        source="seed",
        observed=["wide", "seed"],
        sensitive="sex",
    )
    assert report.tables["lookalike"].height == 6


@pytest.mark.parametrize(
    ("options", "message"), [({"size": [0]}, "percentage"), ({"size": [99]}, "outside the source")]
)
def test_an_impossible_size_is_refused(people, options, message):
    with pytest.raises(InputError, match=message):
        ads.lookalike(people, source="customer", sensitive="sex", **options)
