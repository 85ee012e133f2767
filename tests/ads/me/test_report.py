import json

import polars as pl
import pytest

from skewscope import ads
from skewscope.ads._explanations.sensitivity import categories_of, read_words
from tests.ads.explanations.tables import table, verdicts


@pytest.fixture(scope="module")
def mine(data):
    return ads.me(data / "x_archive")


def test_all_91_impressions_and_307_criteria_are_read(data, mine):
    rows = ads.explanations(data / "x_archive").tables["explanations"]
    assert (rows["explanation"].n_unique(), rows["attribute"].count(), rows["attribute"].null_count()) == (
        91,
        307,
        4,
    )
    assert mine.tables["advertisers"]["ads"].sum() == 91


def test_a_real_archive_cannot_show_correctness(data):
    assert verdicts(ads.explanations(data / "x_archive"))["correctness"] == "cannot be assessed"


def test_the_report_names_lists_sensitive_attributes_and_what_the_page_leaves_out(mine):
    assert ("HBO Max", "customer list", "HMX_All-Paid-Subs (email)") in mine.tables["lists"].select(
        "advertiser", "kind", "list"
    ).rows()
    assert "@AlexionPharma" in mine.tables["sensitive"].filter(category="health")["attribute"]
    missing = set(mine.tables["missing"]["attribute"])
    assert {"Men", "@BillGates", "finance"} <= missing
    assert not {"Technology", "English", "United States", "18 and up", "Desktop"} & missing
    assert mine.tables["page"].filter(attribute="Dogs").height == 1
    assert mine.html().count("<svg") >= 2


def test_ones_own_words_replace_the_list(data):
    report = ads.me(data / "x_archive", words=table("category word", "pets dog*"))
    assert report.tables["sensitive"].select("category", "attribute").rows() == [("pets", "Dogs")]


@pytest.mark.parametrize(
    ("name", "category"),
    [
        ("Diabetes care", "health"),
        ("@NHS_HealthEdEng", "health"),
        ("Same-sex marriage", "sexuality"),
        *((title, None) for title in ("Doctor Who", "Cory Doctorow", "Prison Break", "Procter & Gamble")),
        *((name, None) for name in ("Activision", "Winston Churchill", "AS Roma", "Christian Bale")),
        ("Essex", None),
        ("Conservation", None),
        ("Romance", None),
    ],
)
def test_sensitive_words_match_as_words(name, category):
    assert categories_of(pl.Series([name]), read_words(None))[0] == category


def test_a_list_that_an_ad_names_is_no_membership_and_autoplay_is_no_engagement(tmp_path):
    ad = {
        "advertiserInfo": {"advertiserName": "Bank", "screenName": "@bank"},
        "matchedTargetingCriteria": [{"targetingType": "List", "targetingValue": "Unpaid debt"}],
    }
    actions = ["ChargeableImpression", "VideoSession", "VideoContentPlayback25", "CardUrlClick", "Wave"]
    entry = {"impressionAttributes": ad, "engagementAttributes": [{"engagementType": one} for one in actions]}
    engagements = {"ad": {"adsUserData": {"adEngagements": {"engagements": [entry]}}}}
    holders = {"advertisers": ["@shop"], "catalogAudienceAdvertisers": ["@mall"], "numAudiences": "1"}
    page = {"p13nData": {"interests": {"interests": [{"name": "Dogs"}], "audienceAndAdvertisers": holders}}}
    (tmp_path / "ad-engagements.js").write_text(json.dumps([engagements]))
    (tmp_path / "personalization.js").write_text(json.dumps([page]))
    report = ads.me(tmp_path)
    assert [finding.text for finding in report.findings] == [
        "1 advertiser has you on an uploaded list: @shop."
    ]
    members = dict(report.tables["lists"].select("advertiser", "member").iter_rows())
    assert members == {"@shop": True, "@mall": True, "Bank": None}
    assert report.tables["advertisers"]["engagements"].sum() == 1
    assert report.tables["unread"]["wording"].to_list() == ["an engagement of the type Wave"]


def test_metas_ads_are_counted_in_any_language(tmp_path):
    def viewed(title, *fields):
        owner = {
            "title": title,
            "dict": [{"title": "", "dict": [{"label": label, "value": value} for label, value in fields]}],
        }
        return {"label_values": [{"label": "URL", "value": "https://example.com/p"}, owner]}

    records = [
        viewed("Owner", ("Name", ""), ("Username", "bolt")),
        viewed("Eigenaar", ("Naam", "Cola"), ("Gebruikersnaam", "cola")),
    ]
    (tmp_path / "ads_viewed.json").write_text(json.dumps(records))
    assert set(ads.me(tmp_path).tables["advertisers"]["advertiser"]) == {"bolt", "Cola"}
