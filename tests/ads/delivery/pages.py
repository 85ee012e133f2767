"""Made-up pages of the Ad Library API."""

import json

AGES = ("18-24", "25-34", "35-44", "45-54", "55-64", "65+")


def ad(name, female, male, *, gender="All", ages=(18, 65), bands=AGES, country="DE"):
    """An ad with the same reach in each of `bands`. `gender=None` leaves its targeting out."""
    reach = {side: number for side, number in (("female", female), ("male", male)) if number}
    cells = [{"age_range": band, **reach} for band in bands]
    targeting = {"target_gender": gender, "target_ages": list(map(str, ages))} if gender else {}
    return {
        "id": name,
        **targeting,
        "age_country_gender_reach_breakdown": [{"country": country, "age_gender_breakdowns": cells}],
    }


def save(folder, *ads, name="page.json"):
    (folder / name).write_text(json.dumps({"data": ads}))
    return folder / name
