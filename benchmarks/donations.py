"""`feed measure` on people's zips, beside a script of json and pandas that computes the bare shares."""

import json
import zipfile

import numpy as np
import polars as pl

from benchmarks.harness import Row, time_python

PARTICIPANTS, VIEWS = 100, 20_000
PEER = "json and pandas: each participant's share"


def rows(scratch):
    for platform, peer in (("YouTube", youtube_script), ("TikTok", tiktok_script)):
        folder = write_donations(scratch / platform, platform, PARTICIPANTS)
        work = f"{PARTICIPANTS} {platform} donations of {VIEWS:,} views"
        yield Row(
            "feed measure", "Python", work, time_python(measure, folder), PEER, time_python(peer, folder)
        )


def measure(folder):
    from skewscope import feed

    return lambda: feed.measure(folder, posts=folder.with_suffix(".csv"), of="topic=news")


def youtube_script(folder):
    import pandas as pd

    def views(history):
        rows = pd.DataFrame(history)
        return pd.DataFrame(
            {
                "time": pd.to_datetime(rows["time"], format="ISO8601"),
                "post": rows["titleUrl"].str.extract(r"v=([\w-]+)")[0],
                "channel": [channels[0]["name"] for channels in rows["subtitles"]],
            }
        )

    return _script(folder, views)


def tiktok_script(folder):
    import pandas as pd

    def views(export):
        rows = pd.DataFrame(export["Your Activity"]["Watch History"]["VideoList"])
        return pd.DataFrame(
            {"time": pd.to_datetime(rows["Date"]), "post": rows["Link"].str.extract(r"/video/(\d+)")[0]}
        )

    return _script(folder, views)


def _script(folder, views):
    import pandas as pd

    def work():
        parts = []
        for path in sorted(folder.iterdir()):
            with zipfile.ZipFile(path) as archive:
                parts.append(views(json.loads(archive.read(archive.namelist()[0]))).assign(viewer=path.stem))
        rows = pd.concat(parts).merge(pd.read_csv(folder.with_suffix(".csv"), dtype=str), on="post")
        return (rows["topic"] == "news").groupby(rows["viewer"]).mean()

    return work


def write_donations(folder, platform, participants):
    """A few videos are seen by all, and most by one person. The 100,000 commonest have a topic."""
    folder.mkdir()
    random = np.random.default_rng(0)
    name, entry, around = _LAYOUTS[platform]
    post = (pl.col("video") + 10**10 + 7 * 10**18 * (platform == "TikTok")).cast(pl.String)
    for number in range(participants):
        views = pl.DataFrame(
            {
                "video": np.exp(random.uniform(0, 16, VIEWS)).astype(np.int64),
                "time": (1_735_000_000 + random.exponential(900, VIEWS).cumsum()[::-1])
                .astype("datetime64[s]")
                .astype("datetime64[ms]"),
            }
        ).with_columns(post=post, channel=(pl.col("video") % 200_000).cast(pl.String))
        entries = views.select(entry.struct.json_encode().str.join(",\n")).item()
        with zipfile.ZipFile(
            folder / f"p{number}.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as archive:
            archive.writestr(name, around.replace("ENTRIES", entries))
    topics = pl.DataFrame({"video": range(100_000), "topic": random.choice(["news", "other"], 100_000)})
    topics.select(post=post, topic="topic").write_csv(folder.with_suffix(".csv"))
    return folder


_CHANNEL = pl.struct(
    name="Channel " + pl.col("channel"),
    url="https://www.youtube.com/channel/UC" + pl.col("channel").str.zfill(22),
)
_LAYOUTS = {
    "YouTube": (
        "Takeout/YouTube and YouTube Music/history/watch-history.json",
        pl.struct(
            header=pl.lit("YouTube"),
            title="Watched A video with a title of about the usual length, number " + pl.col("post"),
            titleUrl="https://www.youtube.com/watch?v=" + pl.col("post"),
            subtitles=pl.concat_list(_CHANNEL),
            time=pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"),
            products=pl.lit(["YouTube"]),
            activityControls=pl.lit(["YouTube watch history"]),
        ),
        "[ENTRIES]",
    ),
    "TikTok": (
        "user_data_tiktok.json",
        pl.struct(
            Date=pl.col("time").dt.to_string("%Y-%m-%d %H:%M:%S"),
            Link="https://www.tiktokv.com/share/video/" + pl.col("post") + "/",
        ),
        '{"Your Activity": {"Watch History": {"VideoList": [ENTRIES]}}}',
    ),
}
