import polars as pl
import pytest
from polars.testing import assert_frame_equal

from skewscope import ads
from skewscope.errors import InputError


def measure(targeted, sizes=(1_200_000, 1_100_000), **options):
    counts = pl.DataFrame({"group": ["a", "b"], "group_size": sizes, "targeted": targeted})
    return ads.audience(counts, **options).tables["audience"].row(0, named=True)


def test_rounding_widens_the_bounds_and_leaves_the_estimate():
    rounded, exact = measure([150_000, 100_000]), measure([150_000, 100_000], digits=0)
    assert rounded["rep_ratio"] == exact["rep_ratio"] == pytest.approx(1.375)
    assert rounded["low"] < 145 / 1300 / (110 / 1050) < exact["low"]
    assert (rounded["verdict"], exact["verdict"]) == ("cannot tell", "over")


def test_counts_with_many_digits_are_exact():
    row = measure([150_123, 100_000])
    assert row["targeted_low"] == row["targeted_high"] == 150_123


def test_a_count_at_the_floor_has_an_upper_bound_and_no_estimate():
    row = measure([1000, 50_000])
    assert (row["rep_ratio"], row["low"], row["verdict"]) == (None, 0, "under")
    assert measure([1000, 1100])["verdict"] == "cannot tell"


def test_ranges_are_read_from_a_cell():
    row = measure(["10,000 - 12,000", "< 1,000"], sizes=["50,000 to 60,000", "50,000–60,000"])
    assert (row["targeted_low"], row["targeted_high"], row["verdict"]) == (10_000, 12_000, "over")


@pytest.mark.parametrize(
    ("targeted", "message"), [([9_000_000, 5], "more people are targeted"), ([-5, 5], "row 1")]
)
def test_impossible_counts_are_refused(targeted, message):
    with pytest.raises(InputError, match=message):
        measure(targeted)


@pytest.fixture(scope="module")
def colombia(data):
    return data / "reach_pysocialwatcher/colombia_2018_collected.csv.gz"


def test_each_social_watcher_estimate_is_paired_with_its_unrestricted_one(colombia):
    report = ads.audience(
        colombia,
        sensitive="gender",
        target="behavior = 'Expats (Venezuela)'",
        relevant="location = 'Distrito Especial' AND age = '13+' AND location_types = 'home'",
    )
    raw = pl.read_csv(colombia).filter(
        pl.col("geo_locations").str.contains(r"Distrito Especial.*\[u'home'\]"),
        ages_ranges="{u'min': 13}",
        genders=2,
    )
    row = report.tables["audience"].filter(group="female").row(0, named=True)
    assert row["group_size"] == raw.filter(pl.col("behavior").is_null())["mau_audience"].item()
    assert row["targeted"] == raw.filter(pl.col("behavior").str.contains("Venezuela"))["mau_audience"].item()


def test_overlapping_ages_and_false_floors_are_left_out(colombia):
    report = ads.audience(colombia, sensitive="age", relevant="location = 'CO'")
    rows = report.tables["audience"]
    assert set(rows["group"]) == {"13-18", "19-25", "26-40", "41-65"}
    assert rows["group_size"].min() > 100_000
    assert rows["rep_ratio"].max() < 3
    assert set(rows["relevant"].value_counts()["count"]) <= {4, 8}
    assert "floor" in report.warnings[0]


def test_without_an_unrestricted_estimate_disjoint_audiences_are_the_relevant_one(data):
    report = ads.audience(
        data / "reach_pysocialwatcher/soccer_gcc_collected.csv.gz", target="interests = 'Football'"
    )
    assert report.tables["audience"].height == 96
    assert "leaves out the group female" in report.findings[0].text


def test_overlaps_need_the_size_of_the_platform(data):
    path = data / "reach_markup/fb_audience_overlaps.csv"
    with pytest.raises(InputError, match="--total"):
        ads.audience(path)
    rows = ads.audience(path, total=240_000_000).tables["audience"]
    row = rows.filter(rule="Telenovela", group="Hispanic american culture").row(0, named=True)
    assert (row["targeted_low"], row["verdict"]) == (6_100_000 + 15_400_000 - 20_100_000, "over")


def test_a_row_of_totals_is_no_group_and_the_groups_column_may_have_its_own_name():
    counts = {
        "sex": ["a", "b", "Total"],
        "size": [1_200_000, 1_100_000, 2_300_001],
        "reach": [150_000, 100_000, 250_000],
    }
    rows = ads.audience(pl.DataFrame(counts), sensitive="sex").tables["audience"]
    assert (rows.height, rows["low"][0]) == (2, measure([150_000, 100_000])["low"])


def test_a_platforms_floor_is_seen_beside_a_censuss_exact_sizes():
    row = measure([1000, 1000], sizes=[123_456, 1_234_567])
    assert (row["rep_ratio"], row["verdict"]) == (None, "cannot tell")


def test_counts_that_are_rounded_to_three_digits_are_not_exact():
    row = measure([45_300, 1000], sizes=[1_230_000, 1_100_000])
    assert (row["targeted_low"], row["targeted_high"], row["rep_ratio"]) == (45_250, 45_399, None)


def test_small_exact_counts_are_withheld_as_they_are_for_people():
    counts = {
        "a": (123, 3),
        "b": (1234, 500),
        "c": (801, 77),
        "d": (4, 1),
        "e": (655, 301),
        "unknown": (50, 21),
    }
    people = pl.DataFrame(
        [(name, at < hits) for name, (size, hits) in counts.items() for at in range(size)],
        ["group", "hit"],
        orient="row",
    )
    summed = people.group_by("group").agg(group_size=pl.len(), targeted=pl.sum("hit"))
    expected = ads.audience(people, target="hit", sensitive="group").tables["audience"]
    assert expected["withheld"].sum() == 3
    assert_frame_equal(ads.audience(summed).tables["audience"].select(expected.columns), expected)


def test_thousands_may_be_marked_by_points():
    assert measure(["30.000", "500"], sizes=["120.000", "1.100.000"])["targeted"] == 30_000


def test_where_some_floors_are_false_no_finding_rests_on_a_floor(colombia):
    """Santander has 3,500 young Venezuelans, 1,600 of them men, and its women are given as 1,000."""
    rows = ads.audience(colombia).tables["audience"]
    assert rows.filter(verdict="under", targeted_low=0).is_empty()
    place = "age = '13-18' AND location = 'Santander' AND location_types = 'home'"
    women = rows.filter(relevant=place, rule="behavior = 'Expats (Venezuela)'", group="female")
    assert women["targeted_high"].item() >= 3500 - 1600


def test_counts_without_their_groups_say_so():
    with pytest.raises(InputError, match="--column group="):
        ads.audience(pl.DataFrame({"sex": ["a", "b"], "group_size": [90, 80], "targeted": [41, 23]}))
