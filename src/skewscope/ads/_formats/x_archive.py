"""The ad files of an X (Twitter) archive: impressions, engagements and personalization."""

import re
from datetime import UTC, datetime
from typing import Any

import msgspec

from skewscope.ads._formats.evidence import CUSTOMER_LIST, LOOK_ALIKE, STATED, Evidence
from skewscope.tables.files import parse_json

FILES = re.compile(r"(ad.impressions|ad.engagements|personalization)(.part\d+| \(\d+\))?\.js(on)?")
# X also lists as an "engagement" that an ad was shown, or that its video played by itself.
_ACTIVE = re.compile(
    "click|tap$|url|detail|fav|like|retweet|repost|reply|quote|follow|embeddedmedia|expand|bookmark|share|"
    "hashtag|screenname|profilepic|mute|block|report|dismiss|vote|install",
    re.IGNORECASE,
)
_PASSIVE = re.compile("^$|impression|view|playback|session|dwell", re.IGNORECASE)
_AUDIENCES = {
    "advertisers": CUSTOMER_LIST,
    "lookalikeAdvertisers": LOOK_ALIKE,
    "doNotReachAdvertisers": "do-not-reach list",
    "catalogAudienceAdvertisers": "catalogue audience",
}


class _Record(msgspec.Struct, rename="camel", gc=False):
    """Only the fields that are named are decoded, and the ads' texts are skipped."""


class _Criterion(_Record):
    targeting_type: str | None = None
    targeting_value: str | int | None = None


class _Advertiser(_Record):
    advertiser_name: str | None = None
    screen_name: str | None = None


class _Post(_Record):
    tweet_id: str | int | None = None


class _Impression(_Record):
    advertiser_info: _Advertiser = msgspec.field(default_factory=_Advertiser)
    promoted_tweet_info: _Post = msgspec.field(default_factory=_Post)
    matched_targeting_criteria: list[_Criterion] | None = None
    impression_time: str | None = None
    display_location: str | None = None


class _Action(_Record):
    engagement_type: str = ""


class _Engagement(_Record):
    impression_attributes: _Impression
    engagement_attributes: list[_Action] = []


class _Entries(_Record):
    impressions: list[_Impression] = []
    engagements: list[_Engagement] = []


class _Ad(_Record):
    ads_user_data: dict[str, _Entries]


class _Day(_Record):
    ad: _Ad


def read_file(name: str, place: str, text: str, viewer: str, found: Evidence, seen: set[Any]) -> None:
    """`seen` holds the impressions of earlier files: one that was engaged with stands in two of them."""
    assignment = re.match(r"\s*window\.[\w.]+\s*=", text)
    text = text[assignment.end() if assignment else 0 :].rstrip("; \r\n")
    if name.startswith("personalization"):
        for record in parse_json(text, place):
            _profile(record["p13nData"], viewer, found)
        return
    new = set()
    for day in msgspec.json.decode(text, type=list[_Day]):
        for heading, entries in day.ad.ads_user_data.items():
            if heading not in ("adImpressions", "adEngagements"):
                found.unread[place, heading] += 1
            for entry in (*map(_Engagement, entries.impressions), *entries.engagements):
                impression = entry.impression_attributes
                by, time = impression.advertiser_info, impression.impression_time
                advertiser = by.advertiser_name or by.screen_name or "(not named)"
                ad = str(impression.promoted_tweet_info.tweet_id or f"promoted by {advertiser}")
                for action in (action.engagement_type for action in entry.engagement_attributes):
                    if _ACTIVE.search(action):
                        found.engagements.append((viewer, advertiser, action))
                    elif not _PASSIVE.search(action):
                        found.unread[place, f"an engagement of the type {action}"] += 1
                new.add(key := (ad, time, impression.display_location))
                if key not in seen:
                    at = datetime.fromisoformat(time).replace(tzinfo=UTC) if time else None
                    found.explain(
                        ad, viewer, (advertiser, by.screen_name), at, _reasons(impression, place, found)
                    )
    seen |= new


def _reasons(impression: _Impression, place: str, found: Evidence) -> list[tuple[str, str, str]]:
    reasons = []
    for criterion in impression.matched_targeting_criteria or ():
        if kind := criterion.targeting_type:
            reasons.append((str(criterion.targeting_value or kind), kind, STATED))
        else:
            found.unread[place, f"a criterion without a type: {criterion.targeting_value}"] += 1
    return reasons


def _profile(data: dict[str, Any], viewer: str, found: Evidence) -> None:
    person, interests = data.get("demographics", {}), data.get("interests", {})
    gender = person.get("genderInfo", {})
    listed = {
        "Language": [entry.get("language") for entry in person.get("languages", ())],
        "Gender": [gender.get("genderOverride") or gender.get("gender")],
        "Age": data.get("inferredAgeInfo", {}).get("age", ()),
        "Location": data.get("locationHistory", ()),
        "Interest": interests.get("interests", ()),
        "Partner interest": interests.get("partnerInterests", ()),
        "Show": interests.get("shows", ()),
    }
    for kind, entries in listed.items():
        names = (entry.get("name") if isinstance(entry, dict) else entry for entry in entries)
        found.listed += [(viewer, str(name), kind) for name in names if name]
    for key, handles in interests.get("audienceAndAdvertisers", {}).items():
        if isinstance(handles, list):
            found.lists += [(viewer, str(handle), _AUDIENCES.get(key, key)) for handle in handles]
