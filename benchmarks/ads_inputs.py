"""Made-up people, Ad Library pages and explanations for the benchmarks of ads."""

import json

import numpy as np

SENSITIVE = ["sex", "race"]
AGES = ("18-24", "25-34", "35-44", "45-54", "55-64", "65+")


def people(size, attributes):
    """Columns of a table: sex, race, and 0/1 attributes that 1% to 30% have, somewhat by race."""
    rng = np.random.default_rng(size)
    race = rng.choice(5, size, p=[0.55, 0.2, 0.15, 0.07, 0.03]).astype(np.uint8)
    columns = {
        "sex": np.array(["female", "male"])[rng.integers(2, size=size)],
        "race": np.array(["white", "black", "hispanic", "asian", "other"])[race],
    }
    draws = rng.integers(256, size=2 * size, dtype=np.uint8)
    lifts = [(race == group).view(np.uint8) for group in range(5)]
    for at in range(attributes):
        start, cut = rng.integers(size), np.uint8(rng.integers(3, 60))
        columns[f"a{at}"] = (draws[start : start + size] < cut + lifts[at % 5] * (cut // 3)).view(np.uint8)
    return columns


def write_pages(folder, ads):
    rng = np.random.default_rng(ads)
    folder.mkdir()

    def country(code):
        reach = rng.poisson(np.exp(rng.uniform(0, 8)) * rng.uniform(0.3, 1, (6, 2))).tolist()
        cells = [{"age_range": age, "female": f, "male": m} for age, (f, m) in zip(AGES, reach, strict=True)]
        return {"country": code, "age_gender_breakdowns": cells}

    for start in range(0, ads, 250):
        page = [
            {
                "id": str(at),
                "page_name": f"Advertiser {at % 97}",
                "ad_creative_bodies": ["Some words of advertising. " * 15],
                "target_gender": "All" if at % 12 else "Women",
                "target_ages": [str(18 if at % 5 else 20 + at % 11), "65"],
                "age_country_gender_reach_breakdown": [
                    *map(country, ["DE", "FR", "NL", "IT", "ES"][: at % 5 + 1])
                ],
            }
            for at in range(start, min(start + 250, ads))
        ]
        (folder / f"page-{start}.json").write_text(json.dumps({"data": page}))
    return folder


def write_study(folder, size):
    """Each ad asks for three of 200 attributes. Its explanation gives two, now and then a wrong one."""
    import numpy as np
    import polars as pl

    rng, viewers, ads = np.random.default_rng(size), size // 500, size // 200
    folder.mkdir()
    aims = (rng.integers(200, size=(ads, 1)) + np.array([0, 7, 31])) % 200
    ad, viewer = rng.integers(ads, size=size // 2), rng.integers(viewers, size=size // 2)
    said = (aims[ad, :2].ravel() + (rng.random(size) < 0.001)) % 200
    holder, held = np.nonzero(rng.random((viewers, 200)) < 0.3)
    names = [pl.format(f"{name} {{}}", name).alias(name) for name in ("ad", "viewer", "attribute")]

    def days(values):
        return pl.Series((values * 86_400_000 + 1.7e12).astype(np.int64) // 1000 * 1000).cast(
            pl.Datetime("ms")
        )

    tables = {
        "explanations": pl.DataFrame(
            {"ad": ad.repeat(2), "viewer": viewer.repeat(2), "attribute": said}
        ).with_columns(*names, seen_at=days(rng.uniform(0, 30, size // 2).repeat(2))),
        "campaigns": pl.DataFrame({"ad": np.arange(ads).repeat(3), "attribute": aims.ravel()}).with_columns(
            names[::2]
        ),
        "profiles": pl.DataFrame({"viewer": holder, "attribute": held}).with_columns(names[1:]),
    }
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    return folder
