"""The ad files of an X (Twitter) archive: impressions, engagements and personalization."""

import re
from datetime import UTC, datetime
from typing import Any

from skewscope.formats.ads.evidence import CUSTOMER_LIST, LOOK_ALIKE, Evidence, Reason
from skewscope.formats.files import parse_json

FILES = re.compile(r"(ad.impressions|ad.engagements|personalization)(.part\d+| \(\d+\))?\.js(on)?")


def read_file(name: str, place: str, text: str, viewer: str, found: Evidence, seen: set[Any]) -> None:
    """`seen` holds the impressions of earlier files: one that was engaged with stands in two of them."""
    records = parse_json(re.sub(r"\A\s*window\.[\w.]+\s*=", "", text).rstrip("; \r\n"), place)
    new = set()
    for record in records:
        if name.startswith("personalization"):
            _profile(record["p13nData"], viewer, found)
            continue
        data = record["ad"]["adsUserData"]
        entries = [(entry, ()) for entry in data.get("adImpressions", {}).get("impressions", ())]
        entries += [
            (entry["impressionAttributes"], entry.get("engagementAttributes", ()))
            for entry in data.get("adEngagements", {}).get("engagements", ())
        ]
        for other in sorted(set(data) - {"adImpressions", "adEngagements"}):
            found.unread[place, other] += 1
        for impression, actions in entries:
            info = impression.get("advertiserInfo", {})
            advertiser = info.get("advertiserName") or info.get("screenName") or "(not named)"
            ad = str(impression.get("promotedTweetInfo", {}).get("tweetId") or f"promoted by {advertiser}")
            found.engagements += [
                (viewer, advertiser, action.get("engagementType", "")) for action in actions
            ]
            new.add(key := (ad, impression.get("impressionTime"), impression.get("displayLocation")))
            if key not in seen:
                by = (advertiser, info.get("screenName"))
                found.explain(ad, viewer, by, _time(key[1]), _reasons(impression, place, found))
    seen |= new


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text).replace(tzinfo=UTC) if text else None


def _reasons(impression: dict[str, Any], place: str, found: Evidence) -> list[Reason]:
    reasons = []
    for criterion in impression.get("matchedTargetingCriteria") or ():
        if kind := criterion.get("targetingType"):
            reasons.append(Reason(str(criterion.get("targetingValue") or kind), str(kind)))
        else:
            found.unread[place, f"a criterion without a type: {criterion}"] += 1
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
    audiences = interests.get("audienceAndAdvertisers", {})
    for key, kind in (
        ("advertisers", CUSTOMER_LIST),
        ("lookalikeAdvertisers", LOOK_ALIKE),
        ("doNotReachAdvertisers", "do-not-reach list"),
    ):
        found.lists += [(viewer, str(handle), kind) for handle in audiences.get(key, ())]
