import polars as pl
import pytest

from skewscope import ads
from skewscope.errors import InputError
from tests.ads.delivery.pages import AGES, ad, save

NEUTRAL = [ad(f"neutral{at}", 20_000, 20_000) for at in range(3)]


def rows_of(report, name):
    return {row["group"]: row for row in report.tables["delivery"].filter(ad=name).iter_rows(named=True)}


def test_exclusion_by_the_advertiser_is_told_from_skew_in_delivery(tmp_path):
    others = ad("closed", 0, 500, gender="Men"), ad("skewed", 50, 500), ad("silent", 0, 500, gender=None)
    report = ads.delivery(save(tmp_path, *NEUTRAL, *others))
    women = {name: rows_of(report, name)["female"] for name in ("closed", "skewed", "silent")}
    assert [row["cause"] for row in women.values()] == [
        "excluded by the advertiser",
        "delivery",
        "targeting or delivery",
    ]
    assert women["skewed"]["rep_ratio"] == pytest.approx(0.1)
    assert rows_of(report, "closed")["male"]["verdict"] == "cannot tell"
    assert [finding.code for finding in report.findings] == [
        "delivery_skew",
        "skew_of_unknown_cause",
        "advertiser_exclusion",
    ]


def test_an_age_limit_does_not_make_the_open_ages_look_favoured(tmp_path):
    young = ad("young", 5000, 5000, ages=(18, 34), bands=AGES[:2])
    rows = rows_of(ads.delivery(save(tmp_path, *NEUTRAL, young)), "young")
    assert (rows["18-24"]["rep_ratio"], rows["18-24"]["verdict"]) == (pytest.approx(1), "within")
    assert rows["65+"]["cause"] == "excluded by the advertiser"


def test_a_band_that_is_partly_open_is_expected_in_part(tmp_path):
    rows = rows_of(
        ads.delivery(save(tmp_path, *NEUTRAL, ad("x", 500, 500, ages=(30, 44), bands=AGES[1:3]))), "x"
    )
    assert (rows["25-34"]["open"], rows["25-34"]["expected"]) == (0.5, pytest.approx(1 / 3))


def test_an_ad_for_women_only_is_no_baseline_for_an_open_ad(tmp_path):
    report = ads.delivery(save(tmp_path, *NEUTRAL, ad("women", 10**7, 0, gender="Women")))
    assert rows_of(report, "neutral0")["male"]["verdict"] == "within"


def test_each_country_is_compared_with_its_own_baseline(tmp_path):
    abroad = [ad(f"abroad{at}", 1000, 4000, country="FR") for at in range(2)]
    assert not ads.delivery(save(tmp_path, *NEUTRAL, *abroad)).findings


def test_a_lone_ad_is_compared_with_an_even_split_and_says_so(tmp_path):
    report = ads.delivery(save(tmp_path, ad("x", 100, 400)))
    rows = rows_of(report, "x")
    assert (rows["female"]["rep_ratio"], rows["female"]["baseline"]) == (pytest.approx(0.25), "an even split")
    assert (rows["65+"]["verdict"], rows["65+"]["baseline"]) == ("cannot tell", None)


def test_a_population_in_single_years_is_gathered_into_bands(tmp_path):
    population = pl.DataFrame(
        [(sex, age, size) for age in range(75) for sex, size in (("F", 2000), ("M", 1000))],
        ["sex", "age", "people"],
        orient="row",
    )
    report = ads.delivery(save(tmp_path, ad("x", 200, 100)), population=population, intersect=True)
    rows = rows_of(report, "x")
    assert (rows["female"]["rep_ratio"], rows["female"]["group_size"]) == (pytest.approx(1), 57 * 2000)
    assert rows["female"]["recall"] == pytest.approx(1200 / 114_000)
    assert rows["18-24"]["rep_ratio"] == pytest.approx(10 / 7)
    assert rows["18-24 & male"]["expected"] == pytest.approx(7 / 57 / 3)


def test_each_ad_can_have_its_own_eligible_audience(tmp_path):
    eligible = pl.DataFrame(
        {"ad": ["x", "x", "y", "y"], "group": ["women", "men"] * 2, "share": [0.2, 0.8, 0.5, 0.5]}
    )
    report = ads.delivery(
        save(tmp_path, ad("x", 1000, 4000), ad("y", 1000, 4000)), eligible=eligible, sensitive="gender"
    )
    assert [rows_of(report, name)["female"]["verdict"] for name in "xy"] == ["within", "under"]
    assert "the eligible audience" in report.findings[0].text


def test_a_small_baseline_widens_the_interval(tmp_path):
    def low(size):
        return rows_of(
            ads.delivery(save(tmp_path, ad("x", 2000, 1000), ad("pair", size, size)), paired="pair"), "x"
        )["female"]["low"]

    assert low(3) < 1.25 < 1.9 < low(10**6)


def test_the_truck_driver_ad_against_the_preschool_ad(data):
    report = ads.delivery(data / "delivery_algorithmwatch/facebook.csv", paired="Germany - preschool")
    rows = rows_of(report, "DE - Germany - Truck Driver")
    assert rows["female"]["rep_ratio"] == pytest.approx(386 / 4864 / (6456 / 258))
    assert rows["female"]["baseline"] == "the paired ad DE - Germany - Preschool teacher"
    assert (rows["unknown"]["reach"], rows["unknown"]["verdict"]) == (10, "cannot tell")
    assert "<svg" in report.html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"paired": "neutral"}, "must name one ad"),
        ({"paired": "neutral0", "population": "x.csv"}, "one baseline"),
        ({"sensitive": "race"}, "not broken down by race"),
        ({"population": pl.DataFrame({"age": ["18-49", "50+"], "people": [1, 1]})}, "50\\+ spans several"),
        (
            {"population": pl.DataFrame({"gender": ["f"], "country": ["Germany"], "people": [1]})},
            "two-letter",
        ),
    ],
)
def test_a_faulty_request_names_its_cause(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        ads.delivery(save(tmp_path, *NEUTRAL), **options)


def test_a_finding_holds_of_an_ad_that_reached_more_of_the_group_than_of_the_others():
    reach = {"ad": ["a", "a", "b", "b"], "gender": ["female", "male"] * 2, "reach": [400, 600, 100, 900]}
    assert (
        ads.delivery(pl.DataFrame(reach), paired="b")
        .findings[0]
        .text.startswith(
            'Compared with the paired ad b, the ad "a" reached a smaller share of men: 600, or 60% of '
        )
    )


def test_one_large_skewed_ad_is_not_blamed_on_the_even_ones():
    reach = {"large": (100_000, 900_000)} | {f"even {at}": (1000 + at, 1000) for at in range(6)}
    rows = [
        (ad, *cell) for ad, counts in reach.items() for cell in zip(["female", "male"], counts, strict=True)
    ]
    table = ads.delivery(pl.DataFrame(rows, ["ad", "gender", "reach"], orient="row")).tables["delivery"]
    assert set(table.filter(cause="delivery")["ad"]) == {"large"}
