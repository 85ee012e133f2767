import json
import zipfile

import pytest

from skewscope import ads
from skewscope.errors import InputError


def mangled(text):
    return text.encode().decode("latin-1")


def labelled(label, *values):
    return {"label": label, "vec": [{"value": mangled(value)} for value in values]}


OLD = {
    "ads_and_businesses/ads_interests.json": {"topics": [mangled("Café"), "Diabetes"]},
    "ads_and_businesses/advertisers_who_uploaded_a_contact_list_with_your_information.json": {
        "custom_audiences": [mangled("Škoda")]
    },
    "ads_and_businesses/advertisers_you've_interacted_with.json": {
        "history": [{"title": "Shop", "action": "Clicked ad", "timestamp": 1}]
    },
}
MIDDLE = {
    "other_logged_information/ads_interests.json": {"topics_v2": [mangled("Café")]},
    "ads_information/other_categories_used_to_reach_you.json": {"bcts": ["Diabetes"]},
    "ads_information/advertisers_using_your_activity_or_information.json": {
        "custom_audiences_all_types_v2": [
            {"advertiser_name": mangled("Škoda"), "has_data_file_custom_audience": True}
        ]
    },
    "ads_information/advertisers_you've_interacted_with.json": {
        "history_v2": [{"title": "Shop", "action": "Clicked ad"}]
    },
}
CURRENT = {
    "ads_information/ad_preferences.json": {"label_values": [labelled("Ads interests", "Café")]},
    "ads_information/other_categories_used_to_reach_you.json": {
        "media": [],
        "label_values": [labelled("Name", "Diabetes")],
        "fbid": "1",
    },
    "ads_information/advertisers_using_your_activity_or_information.json": {
        "label_values": [labelled("A list uploaded or used by the advertiser", "Škoda")]
    },
    "ads_information/advertisers_you've_interacted_with.json": [
        {
            "timestamp": 1,
            "label_values": [{"label": "Action", "value": "Clicked ad"}, {"label": "Title", "value": "Shop"}],
        }
    ],
}
INSTAGRAM = {
    "ads_interests.json": {
        "inferred_data_ig_interest": [
            {"title": "", "string_map_data": {"Interest": {"href": "", "value": name}}}
            for name in ("Café", "Diabetes")
        ]
    },
    "advertisers_using_your_activity_or_information.json": {
        "ig_custom_audiences_all_types": [{"advertiser_name": "Škoda", "has_data_file_custom_audience": True}]
    },
    "ads_clicked.json": {
        "impressions_history_ads_clicked": [{"title": "Shop", "string_list_data": [{"timestamp": 1}]}]
    },
}


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return path


def impression(time, value="Golf"):
    return {
        "advertiserInfo": {"advertiserName": "Shop", "screenName": "@shop"},
        "promotedTweetInfo": {"tweetId": "1"},
        "matchedTargetingCriteria": [
            {"targetingType": "Interests", "targetingValue": value},
            {"targetingType": "List"},
        ],
        "impressionTime": time,
    }


def x_files(day="2021-08-01", interests=("Golf",)):
    seen, other = impression(f"{day} 10:00:00"), impression(f"{day} 11:00:00", "Tea")
    engaged = [
        {"impressionAttributes": one, "engagementAttributes": [{"engagementType": "Click"}]}
        for one in (seen, other)
    ]
    page = {
        "interests": [{"name": name} for name in interests],
        "audienceAndAdvertisers": {"advertisers": ["@Shop"]},
    }
    files = {
        "ad-impressions": {"ad": {"adsUserData": {"adImpressions": {"impressions": [seen]}}}},
        "ad-engagements": {"ad": {"adsUserData": {"adEngagements": {"engagements": engaged}}}},
        "personalization": {"p13nData": {"interests": page}},
    }
    return {
        f"data/{name}.js": f"window.YTD.{name.replace('-', '_')}.part0 = {json.dumps([body])}"
        for name, body in files.items()
    }


@pytest.mark.parametrize("layout", [OLD, MIDDLE, CURRENT, INSTAGRAM])
def test_every_layout_of_meta_gives_the_same_picture_with_its_accents_repaired(tmp_path, layout):
    path = zipped(tmp_path / "meta.zip", layout)
    tables = ads.me(path).tables
    assert sorted(tables["page"]["attribute"]) == ["Café", "Diabetes"]
    assert tables["lists"].select("advertiser", "kind").rows() == [("Škoda", "customer list")]
    assert tables["advertisers"].filter(engagements=1)["advertiser"].to_list() == ["Shop"]
    assert (tables["sensitive"]["attribute"].to_list(), tables["unread"].height) == (["Diabetes"], 0)
    for audit in (ads.explanations, ads.profile):
        assert set(audit(path).tables["properties"]["verdict"]) == {"cannot be assessed"}


def test_a_label_in_another_language_is_kept_and_counted(tmp_path):
    files = {
        "advertisers_using_your_activity_or_information.json": {
            "label_values": [labelled("Eine Liste", "A", "B")]
        }
    }
    tables = ads.me(zipped(tmp_path / "meta.zip", files)).tables
    assert tables["lists"]["kind"].to_list() == ["Eine Liste"] * 2
    assert tables["unread"].select("wording", "times").rows() == [("Eine Liste", 2)]


def test_a_zip_and_its_folder_give_the_same_and_an_engaged_impression_counts_once(tmp_path):
    path = zipped(tmp_path / "x.zip", x_files())
    zipfile.ZipFile(path).extractall(tmp_path / "x")
    for source in (path, tmp_path / "x", sorted((tmp_path / "x/data").iterdir())):
        tables = ads.me(source).tables
        assert tables["advertisers"].select("advertiser", "ads", "engagements").rows() == [("Shop", 2, 2)]
        assert tables["missing"]["attribute"].to_list() == ["Tea"]


def test_archives_are_different_people_unless_they_are_said_to_be_one(tmp_path):
    paths = [
        zipped(tmp_path / "may.zip", x_files("2021-05-01", ["Golf", "Tea"])),
        zipped(tmp_path / "june.zip", x_files("2021-06-01")),
    ]
    assert ads.profile(paths).tables["properties"]["verdict"][2] == "cannot be assessed"
    gone = (
        ads.profile(paths, one_viewer=True).tables["counterexamples"].filter(property="temporal_completeness")
    )
    assert gone["attribute"].to_list() == ["Tea"]


def test_nothing_but_the_ad_files_of_an_archive_is_opened_or_hashed(tmp_path, monkeypatch):
    path = zipped(
        tmp_path / "x.zip",
        x_files() | {"data/direct-messages.js": "private", "data/tweets_media/1.mp4": "film"},
    )
    opened, original = [], zipfile.ZipFile.open
    monkeypatch.setattr(
        zipfile.ZipFile,
        "open",
        lambda self, entry, *more: opened.append(entry.filename) or original(self, entry, *more),
    )
    for audit in (ads.me, ads.profile, ads.explanations):
        (read,) = audit(path).provenance["inputs"].values()
        assert {digest["file"] for digest in read} == {f"{path}/{name}" for name in x_files()}
    assert set(opened) == set(x_files())
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"data/tweets.js": "[]"}, "holds no ad files"),
        ({"ads_information/ads_interests.html": "<html>"}, "format set to JSON"),
        (
            {"data/ad-impressions.js": "window.YTD.ad_impressions.part0 = [{"},
            "impressions.js is not laid out.*truncated",
        ),
        ({"data/ad-impressions.js": '[{"ad": 3}]'}, "not laid out as the platform writes it"),
    ],
)
def test_a_faulty_archive_names_its_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        ads.me(zipped(tmp_path / "archive.zip", files))


def test_a_download_that_was_cut_short_or_is_not_there_names_its_cause(tmp_path):
    path = zipped(tmp_path / "x.zip", x_files())
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="Download it again"):
        ads.me(path)
    with pytest.raises(InputError, match="does not exist"):
        ads.me(tmp_path / "absent.zip")
