import json

import polars as pl
import pytest

from skewscope import ads
from skewscope.errors import InputError
from tests.ads.delivery.pages import ad, save


def reach(source, name=None, sensitive="gender"):
    rows = ads.delivery(source).tables["delivery"].filter(sensitive=sensitive)
    rows = rows.filter(ad=name) if name else rows
    return dict(rows.group_by("group").agg(pl.sum("reach")).iter_rows())


@pytest.mark.parametrize(
    ("pattern", "name", "counts"),
    [
        ("delivery_algorithmwatch/facebook.csv", "DE - Germany - Truck Driver", (386, 4864, 10)),
        ("delivery_algorithmwatch/facebook.csv", "DE - Germany - Preschool teacher", (6456, 258, 41)),
        ("delivery_algorithmwatch/*.csv", "DE - Germany - Truck Driver", (386, 4864, 10)),
        ("delivery_algorithmwatch/google*", "DE - Truck driver", (7067, 9236, 7986)),
        ("meta_adlib_api_eu/breakdown_only*", None, (30_180_781, 23_680_724, 292_957)),
        ("meta_adlib_api_eu/full_fields*", None, (4_160_011, 5_240_741, 64_322)),
    ],
)
def test_real_files_give_the_reach_that_was_counted_from_them(shared_data, pattern, name, counts):
    found = reach(sorted((shared_data / "ads").glob(pattern)), name)
    assert (found["female"], found["male"], found["unknown"]) == counts


@pytest.mark.parametrize(
    ("pattern", "number"),
    [
        ("*_eu/breakdown*", 707),
        ("*_eu/full*", 636),
        ("*_eu/*", 1329),
        ("*_political/*", 25),
        ("deliv*/facebook.csv", 53),
    ],
)
def test_every_real_ad_is_there_once(shared_data, pattern, number):
    report = ads.delivery(sorted((shared_data / "ads").glob(pattern)))
    assert report.tables["delivery"]["ad"].n_unique() == number
    assert "access_token" not in report.json()


def test_a_political_ad_has_shares_and_no_reach(shared_data):
    rows = ads.delivery(shared_data / "ads/meta_adlib_api_political").tables["delivery"]
    women = rows.filter(ad="408322803338923", group="female").row(0, named=True)
    assert (women["reach"], women["share"]) == (None, pytest.approx(0.80156 / (0.80156 + 0.196584)))


def test_an_ad_on_two_pages_counts_once_with_its_later_reach(tmp_path):
    pages = [
        save(tmp_path, ad("x", 10, 10), name="a.json"),
        save(tmp_path, ad("x", 12, 11, gender=None), name="b.json"),
    ]
    assert reach(pages) == reach(pages[::-1]) == {"female": 72, "male": 66}
    assert ads.delivery(pages).tables["delivery"]["open"].null_count() == 0


@pytest.mark.parametrize("layout", ["ads", "pages", "lines"])
def test_pages_are_read_as_people_save_them(tmp_path, layout):
    first, second = ad("x", 1, 2), ad("y", 3, 4)
    text = {
        "ads": json.dumps([first, second], indent=1),
        "pages": json.dumps([{"data": [first]}, {"data": [second]}]),
        "lines": json.dumps({"data": [first]}) + "\n" + json.dumps(second) + "\n",
    }[layout]
    (tmp_path / "saved.json").write_text(text)
    assert reach(tmp_path) == {"female": 24, "male": 36}


REPORT = (
    "Ad name,Age,Gender,Reach\n,,,100\nx,18-24,female,10\nx,18-24,male,20\nx,65+,female,30\nx,65+,male,40\n"
)


def test_totals_and_a_second_copy_of_a_report_are_not_added(tmp_path):
    (tmp_path / "a.csv").write_text(REPORT)
    (tmp_path / "b.csv").write_text(REPORT)
    (tmp_path / "c.csv").write_text("Ad name,Gender,Reach\nx,female,40\nx,male,60\n")
    assert reach(tmp_path) == {"female": 40, "male": 60}
    assert reach(tmp_path, sensitive="age") == {"18-24": 30, "65+": 70}


def test_google_says_when_the_advertiser_excluded_a_group(tmp_path):
    (tmp_path / "g.csv").write_text(
        "Demographic status,Gender,Campaign,Ad group,Impr.\nExcluded,Female,Jobs,Ad group "
        "1,0\nEnabled,Male,Jobs,Ad group 1,900\n"
    )
    assert ads.delivery(tmp_path).findings[0].text == "The advertiser excluded women from 1 ad: Jobs."


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"error": {"code": 190}}', "error of the API"),
        ("a.json", '{"data": []}', "no ad with a breakdown"),
        ("a.json", '{"data": [{"demographic_distribution": 3}]}', "demographic_distribution"),
        ("a.json", '{"data": [{"demographic_distribution": [', "not valid JSON"),
        ("a.csv", "Ad name,Reach\nx,3\n", "no column of gender or age"),
        ("a.csv", REPORT.replace("x,65+,male", "x,65+,mael"), 'line 6: "mael"'),
        ("a.csv", REPORT.replace("40", "-40"), "line 6"),
    ],
)
def test_a_faulty_file_names_its_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        ads.delivery(tmp_path / name)


def test_one_ad_in_two_ad_sets_is_two_deliveries(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Ad set name,Ad name,Gender,Reach\nA,x,female,1\nB,x,female,2\nB,y,male,3\n"
    )
    assert ads.delivery(tmp_path).tables["delivery"]["ad"].unique().sort().to_list() == [
        "A / x",
        "B / x",
        "y",
    ]


def test_an_ad_is_one_in_any_letter_case_and_an_empty_reach_is_pointed_out(tmp_path):
    (tmp_path / "a.csv").write_text(REPORT.replace("x,65+,male,40", "X,65+,male,"))
    assert reach(tmp_path, "x") == {"female": 40, "male": 20}
    assert "1 row has no reach" in ads.delivery(tmp_path).warnings[0]


def written(folder, text, name="report.csv"):
    (path := folder / name).write_text(text.replace(" | ", "\n") + "\n", "utf-8")
    return path


@pytest.mark.parametrize(
    "text",
    [
        "ad,gender,reach | a,female,12.000 | a,male,950",
        "Kampagnenname;Name der Anzeigengruppe;Geschlecht;Reichweite | k;a;weiblich;12.000 | k;a;männlich;950",
        "ad,gender,reach | a,female,12000 | a,male,950 | Total,female,12000 | Total,male,950",
        "ad,gender,reach | a,female,12000 | a,male,950 | a,female,12000 | a,male,950",
        "ad,gender,reach | Joe's ad,female,12000 | Joe’s\u00a0ad,male,950",
        "ad,gender,reach | a,female,6000 | a,male,950 | a,female,6000",
    ],
)
def test_a_report_gives_its_reach_however_it_was_saved(tmp_path, text):
    rows = ads.delivery(written(tmp_path, text)).tables["delivery"]
    assert rows.select("group", "reach").rows() == [("female", 12_000), ("male", 950)]


def test_ads_of_one_name_are_told_apart_by_their_ids(tmp_path):
    text = (
        "Ad name,Ad ID,Gender,Reach | New,1,female,900 | New,1,male,100 | New,2,female,100 | New,2,male,900"
    )
    assert reach(written(tmp_path, text), "New (2)") == {"female": 100, "male": 900}


def test_reports_of_different_countries_add_up(tmp_path):
    files = [
        written(
            tmp_path, f"ad,country,gender,reach | a,{code},female,{women} | a,{code},male,50", f"{code}.csv"
        )
        for code, women in (("DE", 100), ("FR", 20))
    ]
    assert reach([*files, files[0]]) == {"female": 120, "male": 100}


@pytest.fixture
def by_both(tmp_path):
    cells = (f"a,{gender},{age},500" for gender in ("female", "male") for age in ("18-24", "25-34"))
    return written(tmp_path, " | ".join(["ad,gender,age,reach", *cells]))


@pytest.mark.parametrize(
    "text",
    [
        "group;people | female;1.200 | male;800 | 18-24;500 | 25-34;1.500",
        "gender,age,share | female,,60 | male,,40 | ,18-24,25.000 | ,25-34,75",
    ],
)
def test_a_population_may_give_genders_and_ages_in_separate_rows(tmp_path, by_both, text):
    rows = ads.delivery(by_both, population=written(tmp_path, text, "people.csv")).tables["delivery"]
    assert rows["expected"].to_list() == pytest.approx([0.6, 0.4, 0.25, 0.75])


def test_a_subtotal_of_ages_is_refused(tmp_path, by_both):
    people = written(tmp_path, "age,people | 18-24,10 | 25-34,10 | 18-34,20", "people.csv")
    with pytest.raises(InputError, match="18-24 and 18-34, which overlap"):
        ads.delivery(by_both, population=people)


@pytest.mark.parametrize(
    ("column", "message"), [("reach=Poeple", "no input has"), ("raech=People", "not one of")]
)
def test_a_slip_in_a_columns_name_leaves_no_guess_in_its_place(tmp_path, column, message):
    report = written(tmp_path, "ad,gender,impressions,People | a,female,10,5 | a,male,30,6")
    with pytest.raises(InputError, match=message):
        ads.delivery(report, column=column)


def test_an_ad_without_ages_is_no_total_of_the_ads_that_have_them(tmp_path):
    text = "ad,gender,age,reach | a,female,All,10 | a,male,All,30 | b,female,18-24,5 | b,female,All,5"
    assert reach(written(tmp_path, text)) == {"female": 15, "male": 30}
