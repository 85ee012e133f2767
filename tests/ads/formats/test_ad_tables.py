import json

import pandas as pd
import pytest

from skewscope import ads
from skewscope.errors import InputError


def record(number, women, page="Page"):
    cells = [
        {"percentage": str(share / 2), "age": age, "gender": gender}
        for gender, share in (("female", women), ("male", 1 - women))
        for age in ("18-24", "65+")
    ]
    return {
        "id": str(number),
        "page_name": page,
        "bylines": f"Friends of {page}",
        "ad_delivery_start_time": f"2024-0{1 + number % 2}-15",
        "currency": "EUR",
        "impressions": {"lower_bound": "10000", "upper_bound": "14999"},
        "spend": {"lower_bound": "100", "upper_bound": "199"},
        "demographic_distribution": cells,
        "delivery_by_region": [{"percentage": "1", "region": "Val d'Oise" if women > 0.5 else "Nord"}],
    }


RECORDS = [record(1, 0.5), record(2, 0.5), record(3, 0.125)]


def women(source):
    return dict(
        ads.delivery(source).tables["delivery"].filter(group="female").select("ad", "share").iter_rows()
    )


def long_rows(scale=1):
    rows = pd.json_normalize(RECORDS, "demographic_distribution", "id").rename(columns={"id": "ad_id"})
    return rows.assign(percentage=rows["percentage"].astype(float) * scale)


def website():
    """JSON without its outer brackets, and ranges without braces."""
    rows = pd.DataFrame(RECORDS).rename(columns={"id": "ad_archive_id"})
    shares = [json.dumps(cell)[1:-1] for cell in rows["demographic_distribution"]]
    return rows.assign(demographic_distribution=shares, impressions="lower_bound: 10000, upper_bound: 14999")


def wide():
    rows = long_rows()
    return (
        rows.assign(name=rows["gender"] + "_" + rows["age"])
        .pivot(index="ad_id", columns="name", values="percentage")
        .reset_index()
    )


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "frame"])
@pytest.mark.parametrize(
    "layout",
    [
        lambda: pd.DataFrame(RECORDS),
        lambda: pd.json_normalize(RECORDS),
        website,
        long_rows,
        lambda: long_rows(100),
        wide,
    ],
)
def test_records_give_the_same_shares_however_they_were_saved(tmp_path, layout, suffix):
    source, rows = tmp_path / f"ads.{suffix}", layout()
    if suffix == "csv":
        rows.to_csv(source, index=False)
    elif suffix == "xlsx":
        rows.to_excel(source, index=False, engine="xlsxwriter")
    assert women(rows if suffix == "frame" else source) == pytest.approx({"1": 0.5, "2": 0.5, "3": 0.125})


def test_one_bad_cell_costs_one_ad(tmp_path):
    bad = record(4, 0.5) | {"demographic_distribution": [{"age": "18-24", "gender": "male"}]}
    (tmp_path / "ads.json").write_text(json.dumps({"data": [*RECORDS, bad]}))
    pd.DataFrame([*RECORDS, bad | {"demographic_distribution": "[{'percentage': '0.1"}]).to_csv(
        tmp_path / "cut.csv"
    )
    pd.concat([long_rows(), long_rows()[:1].assign(ad_id="4", percentage="?")]).to_csv(tmp_path / "long.csv")
    pd.concat([long_rows(), long_rows()[:1].assign(ad_id="4", gender="femal")]).to_csv(tmp_path / "slip.csv")
    for name in ("ads.json", "cut.csv", "long.csv", "slip.csv"):
        assert set(women(tmp_path / name)) == {"1", "2", "3"}
        assert "1 ad with a cell that cannot be read" in ads.delivery(tmp_path / name).warnings[0]


def test_an_upper_age_may_have_a_plus(tmp_path):
    (tmp_path / "ads.json").write_text(json.dumps({"data": [RECORDS[0] | {"target_ages": ["25", "65+"]}]}))
    rows = ads.delivery(tmp_path / "ads.json").tables["delivery"].filter(sensitive="age")
    assert dict(rows.select("group", "open").iter_rows()) == {"18-24": 0, "65+": 1}


def test_a_file_of_targeting_alone_is_refused_as_such():
    with pytest.raises(InputError, match="targeting and no delivery"):
        ads.delivery(
            pd.DataFrame({"Ad_ID": ["CR1"], "Impressions": ["10k-100k"], "Gender_Targeting": ["Male"]})
        )


def test_advertisers_are_compared_by_their_ads():
    from scipy import stats

    left, right = [0.6, 0.7, 0.65, 0.75], [0.4, 0.3, 0.45, 0.35]
    records = [record(at, share, "Left" if share > 0.5 else "Right") for at, share in enumerate(left + right)]
    report = ads.delivery(pd.DataFrame(records), by="advertiser")
    row = report.tables["by_advertiser"].filter(advertiser="Left", group="female").row(0, named=True)
    assert (row["ads"], row["share"], row["verdict"]) == (4, pytest.approx(0.675), "over")
    assert (row["difference_low"], row["difference_high"]) == pytest.approx(
        stats.ttest_ind(left, right).confidence_interval()
    )
    assert report.tables["spend"].row(0) == ("Left", "EUR", 4, 400, 796)
    assert report.tables["regions"].select("advertiser", "region", "share").row(0) == (
        "Left",
        "Val d'Oise",
        1,
    )
    assert ads.delivery(pd.DataFrame(records), by="month").tables["by_month"][
        "month"
    ].unique().sort().to_list() == ["2024-01", "2024-02"]
    even = pd.DataFrame({"gender": ["female", "male"], "people": [1000, 1000]})
    row = (
        ads.delivery(pd.DataFrame(records), by="payer", population=even).tables["by_payer"].row(0, named=True)
    )
    assert (row["difference_low"], row["difference_high"]) == pytest.approx(
        (row["low"] - 0.5, row["high"] - 0.5)
    )
