"""Explanations, profile pages, designs and personal archives, beside vectorised pandas."""

import json
import zipfile
from dataclasses import replace

from benchmarks.harness import Row, time_command, time_python
from benchmarks.targeting import both, call

GIGABYTES = 5


def rows(scratch):
    from benchmarks import explanations_peers as peers

    tenth = _write_study(scratch / "tenth", 100_000)
    for size in (5000, 1_000_000):
        folder, work = _write_study(scratch / str(size), size), f"{size:,} rows of explanations, CSV"
        for command, peer in (("explanations", peers.explanations), ("profile", peers.profile)):
            in_python, typed = both(command, work, *_arguments(command, folder), "pandas", peer, folder)
            if size > 100_000:
                growth = (
                    in_python.ours.seconds / time_python(call, command, *_arguments(command, tenth)).seconds
                )
                in_python = replace(in_python, growth=growth, note="growth may be at most 12")
            yield from (in_python, typed)
        profiles, work = folder / "profiles.csv", f"{size // 500:,} viewers"
        yield Row("ads design", "Python", work, time_python(call, "design", profiles, {}))
        yield Row("ads design", "command", work, time_command("ads", "design", profiles))

    for ads, media in ((300, 0), (30_000, GIGABYTES)):
        path = _write_archive(scratch / f"{ads}.zip", ads, media)
        yield from both(
            "me",
            f"an X archive of {ads:,} ads" + f" and {media} GB of media" * bool(media),
            path,
            {},
            "json and pandas",
            peers.me,
            path,
        )
    yield Row("ads simulate", "Python", "40 viewers, 7 days", time_python(call, "simulate", None, {}))
    yield Row("ads simulate", "command", "40 viewers, 7 days", time_command("ads", "simulate"))


def _arguments(command, folder):
    if command == "profile":
        return folder / "page.csv", {"explanations": folder / "explanations.csv"}
    return folder / "explanations.csv", {
        "campaigns": folder / "campaigns.csv",
        "profiles": folder / "profiles.csv",
    }


def _write_study(folder, size):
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
    page = (
        tables["profiles"]
        .join(days(np.array([0, 15, 30])).to_frame("seen_at"), how="cross")
        .sample(fraction=0.98, seed=0)
    )
    tables["page"] = page.with_columns(reason=pl.format("You liked a Page related to {}.", "attribute"))
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    return folder


class _Sparse:
    """A file that skips blocks of zeros, so that gigabytes of media cost no disk."""

    def __init__(self, file):
        self.file = file

    def __getattr__(self, name):
        return getattr(self.file, name)

    def write(self, block):
        self.file.seek(len(block), 1) if block is _ZEROS else self.file.write(block)
        return len(block)


_ZEROS = bytes(100_000_000)


def _write_archive(path, ads, gigabytes):
    kinds = ("Interests", "Follower look-alikes", "Keywords", "Locations", "List")
    impressions = [
        {
            "promotedTweetInfo": {"tweetId": str(at % 5000), "tweetText": "Some words of advertising. " * 8},
            "advertiserInfo": {"advertiserName": f"Shop {at % 1500}", "screenName": f"@shop{at % 1500}"},
            "matchedTargetingCriteria": [
                {"targetingType": kind, "targetingValue": f"{kind} {at * 7 % 900}"} for kind in kinds
            ],
            "impressionTime": f"2024-01-{at % 28 + 1:02} {at % 24:02}:{at % 60:02}:{at % 59:02}",
        }
        for at in range(ads)
    ]
    files = {
        "ad-impressions": [{"ad": {"adsUserData": {"adImpressions": {"impressions": impressions}}}}],
        "personalization": [
            {"p13nData": {"interests": {"interests": [{"name": f"Interests {at}"} for at in range(500)]}}}
        ],
    }
    with path.open("wb") as file, zipfile.ZipFile(_Sparse(file), "w") as archive:
        for at in range(10 * gigabytes):
            archive.writestr(f"data/tweets_media/{at}.mp4", _ZEROS)
        for name, content in files.items():
            archive.writestr(
                f"data/{name}.js", f"window.YTD.part0 = {json.dumps(content, indent=2)}", zipfile.ZIP_DEFLATED
            )
    return path
