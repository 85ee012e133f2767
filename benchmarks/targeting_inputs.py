"""Made-up people, lists and Ad Library pages for the benchmarks of ad targeting."""

import json
from contextlib import contextmanager
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import parse_qsl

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


def write_people(path, size, attributes):
    import polars as pl

    frame = pl.DataFrame(people(size, attributes))
    frame.write_parquet(path, compression="lz4") if path.suffix == ".parquet" else frame.write_csv(path)
    return path


def write_interests(folder, size, interests):
    """People, and 20 interests for each, whose popularity falls as 1 / rank."""
    import polars as pl

    rank = (interests ** np.random.default_rng(0).random(20 * size)).astype(int)
    pl.DataFrame({"person": np.arange(size), **people(size, 0)}).write_csv(folder / "holders.csv")
    long = pl.DataFrame({"person": np.repeat(np.arange(size), 20), "attribute": rank})
    long.with_columns(attribute=pl.format("interest {}", "attribute")).write_csv(folder / "interests.csv")
    return folder / "holders.csv", folder / "interests.csv"


def write_list(folder, size):
    """People with e-mail addresses, and a hashed list of a tenth of them."""
    import polars as pl

    emails = [f"Person{at}@example.org" for at in range(size)]
    pl.DataFrame({"email": emails, **people(size, 0)}).write_csv(folder / "contacts.csv")
    hashes = [sha256(email.lower().encode()).hexdigest() for email in emails[::10]]
    pl.DataFrame({"email": hashes}).write_csv(folder / "list.csv")
    return folder / "contacts.csv", folder / "list.csv"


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


@contextmanager
def ad_library(folder):
    """The address of a local server that gives the pages of `folder`, one after another."""
    pages = [json.loads(path.read_text()) for path in sorted(folder.iterdir())]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            at = int(dict(parse_qsl(self.path)).get("after", 0))
            paging = {"cursors": {"after": str(at + 1)}, "next": "more"} if at + 1 < len(pages) else {}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(pages[at] | {"paging": paging}).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
