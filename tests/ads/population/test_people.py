import polars as pl
import pytest
from polars.testing import assert_frame_equal

from skewscope import ads
from skewscope.errors import InputError


def scan(people, **options):
    return ads.proxies(people, sensitive="sex", **options).tables["proxies"].sort("rule", "group")


@pytest.fixture(scope="module")
def long(crowd):
    wide = crowd.drop("race")
    return wide.unpivot(index=["person", "sex"], variable_name="attribute").filter(value=1).drop("value")


def test_a_separate_long_table_gives_the_same_scan_as_columns(crowd, long):
    twice = pl.concat([long, long.head(500)]).drop("sex")
    assert_frame_equal(scan(crowd.select("person", "sex"), attributes=twice), scan(crowd.drop("race")))


def test_one_long_file_gives_the_same_scan_as_columns(crowd, long, tmp_path):
    without_any = crowd.select("person", "sex").join(long, on="person", how="anti")
    pl.concat([long, without_any], how="diagonal").write_csv(tmp_path / "long.csv")
    assert_frame_equal(scan(tmp_path / "long.csv"), scan(crowd.drop("race")))


def test_a_predicate_can_name_an_interest(crowd, long):
    options = {"target": "Yoga AND NOT trucks", "sensitive": "sex"}
    from_long = ads.audience(crowd.select("person", "sex"), attributes=long, **options)
    assert_frame_equal(from_long.tables["audience"], ads.audience(crowd, **options).tables["audience"])


def test_a_person_with_two_sexes_is_refused_at_the_row(long):
    changed = pl.concat([long.head(1).with_columns(sex=pl.lit("other")), long])
    with pytest.raises(InputError, match='row 1: "sex" differs'):
        scan(changed)


def test_categories_and_numbers_become_rules_that_select_the_same_people(crowd):
    people = crowd.select("sex", "race", age=pl.col("person") % 70 + 18, kids=pl.col("person") % 4)
    rows = scan(people).filter(group="female")
    assert {"race = 'x'", "kids = 3", "age >= 66", "age < 24"} <= set(rows["rule"])
    for rule, targeted in rows.select("rule", "targeted").iter_rows():
        assert (
            ads.audience(people, target=rule, sensitive="sex").tables["audience"]["targeted"][0] == targeted
        )


def test_identifiers_and_rare_values_never_become_rules(crowd):
    people = crowd.with_columns(
        email=pl.format("p{}@example.org", pl.col("person") // 20),
        token=pl.format("secret{}", "person"),
        job=pl.when(pl.col("person") == 3).then(pl.lit("lighthouse keeper")).otherwise(pl.lit("clerk")),
    )
    text = ads.proxies(people, sensitive="sex").json()
    assert "clerk" in text
    assert not any(word in text for word in ("example.org", "secret", "lighthouse"))


def test_a_long_table_can_be_asked_for_its_rows(crowd, long):
    report = ads.audience(
        long, target="attribute IN ('yoga', 'gym') AND NOT attribute = 'a'", sensitive="sex"
    )
    assert (
        report.tables["audience"]["targeted"].sum()
        == crowd.filter(pl.col("yoga") + pl.col("gym") > 0, a=0).height
    )


def test_people_are_not_mistaken_for_counts_or_for_a_long_table(crowd):
    people = crowd.select(id="person", group="sex", relevant="a", targeted="yoga", interest="race")
    report = ads.audience(
        people, target="targeted AND interest = 'x'", relevant="relevant", sensitive="group"
    )
    assert report.tables["audience"]["targeted"].sum() == crowd.filter(a=1, yoga=1, race="x").height


def test_flags_with_decimals_and_an_empty_column_change_nothing(crowd, tmp_path):
    saved = crowd.with_columns(pl.col("yoga").cast(pl.Float64), blank=None)
    saved.write_csv(tmp_path / "people.csv", float_precision=2)
    assert_frame_equal(scan(tmp_path / "people.csv"), scan(crowd))


def test_a_slip_in_a_column_of_numbers_is_refused_at_its_row(crowd):
    income = pl.when(pl.col("person") == 4).then(pl.lit("about 50")).otherwise(pl.format("{}", "person"))
    with pytest.raises(InputError, match='row 5: "about 50"'):
        scan(crowd.with_columns(income=income))
