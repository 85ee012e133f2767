import polars as pl
import pytest
from polars.testing import assert_frame_equal

from skewscope import ads
from skewscope.errors import InputError
from skewscope.people.attributes import attributes_of
from skewscope.people.people import people_of
from skewscope.people.predicates import select
from skewscope.people.reading import Reading
from skewscope.tables.read import read_table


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


def test_a_negated_rule_selects_the_people_that_were_measured(crowd):
    people = crowd.select(
        "sex",
        income=pl.when(pl.col("trucks") == 1).then(pl.col("person") % 97),
        code=pl.when(pl.col("yoga") == 1).then(pl.lit("5")).when(pl.col("a") == 1).then(pl.lit("5b")),
    )
    attributes = attributes_of(people_of(read_table(people), None, Reading()), ["sex"], 10)
    assert "code = '5'" in attributes.names
    for at in range(len(attributes.names)):
        selected = select(read_table(people), attributes.sql(at, negated=True), "--target").members
        assert (selected == ~attributes.matrix.flags(at)).all()


def test_a_rule_that_is_a_name_with_spaces_can_be_the_target(crowd, long):
    for people in (
        crowd.rename({"yoga": "Hot yoga"}),
        long.with_columns(pl.col("attribute").replace("yoga", "Hot yoga")),
    ):
        rows = ads.audience(people, target="Hot yoga", sensitive="sex").tables["audience"]
        assert rows["targeted"].sum() == crowd["yoga"].sum()


@pytest.mark.parametrize("contact", ["p{}@example.org", "+44 20 7946 0{}", "a" * 60 + "{}"])
def test_contacts_never_become_rules_whatever_their_column_is_called(crowd, contact):
    people = crowd.select("sex", "yoga", key=pl.format(contact, pl.col("person") // 20))
    assert set(scan(people)["rule"]) == {"yoga"}


def test_row_numbers_of_a_sorted_file_are_no_proxy(crowd):
    people = crowd.sort("sex").select("sex", "noise0").with_row_index("Unnamed: 0")
    assert set(scan(people)["rule"]) == {"noise0"}


def test_amounts_of_money_are_numbers(crowd):
    amounts = crowd.select("sex", income=pl.col("person") % 4000 * 7)
    assert_frame_equal(scan(amounts.with_columns(income=pl.format("${}", "income"))), scan(amounts))


def test_a_person_on_several_rows_counts_once(crowd):
    assert_frame_equal(scan(pl.concat([crowd] * 3)), scan(crowd))
    with pytest.raises(InputError, match='"yoga" differs'):
        scan(pl.concat([crowd, crowd.with_columns(yoga=1 - pl.col("yoga"))]))


def test_a_long_table_must_name_its_people(crowd, long):
    with pytest.raises(InputError, match="--column person=NAME"):
        scan(long.rename({"person": "who"}))
    assert_frame_equal(scan(long.rename({"person": "who"}), column="person=who"), scan(long))


@pytest.mark.parametrize(
    "word", ["U", "Prefer not to answer", "Not reported", "Don’t know", "declined_to_state", "(blank)"]
)
def test_a_group_that_was_not_recorded_is_never_among_the_others(crowd, word):
    def measured(unknown):
        people = crowd.with_columns(pl.col("race").replace("z", unknown))
        return ads.audience(people, target="yoga", sensitive="race").tables["audience"]

    assert_frame_equal(measured(word), measured(None))


@pytest.mark.parametrize(
    ("spellings", "groups"),
    [(["F", "M", "Women", "male"], ["female", "male"]), (["no", "TRUE", "0", "1.0"], ["no", "yes"])],
)
def test_the_spellings_of_one_group_are_one_group(spellings, groups):
    people = pl.DataFrame({"group": spellings * 50, "hit": [1, 0] * 100})
    rows = ads.audience(people, target="hit", sensitive="group").tables["audience"]
    assert rows.select("group", "targeted").rows() == [(groups[0], 100), (groups[1], 0)]


def test_a_melted_table_gives_only_the_attributes_whose_value_is_yes(crowd):
    wide = crowd.drop("race")
    melted = wide.unpivot(index=["person", "sex"], variable_name="attribute")
    assert_frame_equal(scan(melted), scan(wide))
    assert_frame_equal(scan(wide.select("person", "sex"), attributes=melted.drop("sex")), scan(wide))
    with pytest.raises(InputError, match="more than yes and no"):
        scan(melted.with_columns(value="person"))


def test_a_column_of_durations_is_no_attribute(crowd):
    people = crowd.with_columns(stay=pl.duration(days="yoga"))
    assert_frame_equal(scan(people), scan(crowd))
    with pytest.raises(InputError, match="Make it numbers or text"):
        scan(people, relevant="stay = '1d'")


@pytest.mark.parametrize(("name", "text"), [("ban.txt", "Yoga, hot\n"), ("ban.csv", '"Yoga, hot"\n')])
def test_a_ban_list_may_be_one_name_with_a_comma(crowd, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    rules = scan(crowd.rename({"yoga": "Yoga, hot"}), ban_list=tmp_path / name)["rule"]
    assert set(rules) == set(scan(crowd)["rule"]) - {"yoga"}
