"""The same properties in vectorised pandas, for campaigns without OR and profiles without dates."""

import json
import zipfile

import pandas as pd


def _sets(rows, keys):
    """One number for each set of attributes."""
    return (
        rows.assign(said=pd.util.hash_pandas_object(rows["attribute"], index=False))
        .groupby(keys)["said"]
        .sum()
    )


def _found(rows, table, keys):
    return (
        rows.merge(table[keys].drop_duplicates().assign(found=True), on=keys, how="left")["found"]
        .notna()
        .to_numpy()
    )


def explanations(folder):
    def work():
        shown, campaigns, profiles = (
            pd.read_csv(folder / f"{name}.csv") for name in ("explanations", "campaigns", "profiles")
        )
        shown["seen_at"] = pd.to_datetime(shown["seen_at"])
        shown["explanation"] = shown.groupby(["ad", "viewer", "seen_at"]).ngroup()
        shown["used"], shown["true"] = (
            _found(shown, campaigns, ["ad", "attribute"]),
            _found(shown, profiles, ["viewer", "attribute"]),
        )
        each = shown.groupby("explanation").agg(
            ad=("ad", "first"), viewer=("viewer", "first"), used=("used", "all"), true=("true", "all")
        )
        owed = each.reset_index().merge(campaigns, on="ad")
        owed["said"] = _found(owed, shown, ["explanation", "attribute"])
        each = each.assign(
            complete=owed.groupby("explanation")["said"].all(),
            said=_sets(shown, "explanation"),
            aim=each["ad"].map(_sets(campaigns, "ad")),
        )
        return (
            [
                each.groupby(cluster)[["used", "true", "complete"]].agg(["sum", "size"])
                for cluster in ("ad", "viewer")
            ],
            each.groupby("ad")["said"].nunique().eq(1).mean(),
            each.groupby(["viewer", "aim"])["said"].nunique().eq(1).mean(),
            shown[~shown["used"] | ~shown["true"]],
            owed[~owed["said"]],
        )

    return work


def profile(folder):
    def work():
        shown, page = pd.read_csv(folder / "explanations.csv"), pd.read_csv(folder / "page.csv")
        shown["seen_at"], page["seen_at"] = pd.to_datetime(shown["seen_at"]), pd.to_datetime(page["seen_at"])
        page["snapshot"] = page.groupby(["viewer", "seen_at"]).ngroup()
        times = page[["viewer", "seen_at", "snapshot"]].drop_duplicates().sort_values("seen_at")
        near = pd.merge_asof(
            shown.sort_values("seen_at"), times, on="seen_at", by="viewer", direction="nearest"
        )
        near["held"] = _found(near, page, ["snapshot", "attribute"])
        earlier = page[page["snapshot"] < page.groupby("viewer")["snapshot"].transform("max")]
        earlier = earlier.assign(
            held=_found(earlier.assign(snapshot=earlier["snapshot"] + 1), page, ["snapshot", "attribute"])
        )
        page["held"] = ~page["reason"].str.contains("related to|such as")
        return [rows.groupby(["viewer", "attribute"])["held"].all().mean() for rows in (near, earlier, page)]

    return work


def me(path):
    def work():
        with zipfile.ZipFile(path) as archive:
            days, (page,) = (
                json.loads(archive.read(f"data/{name}.js").partition(b"=")[2])
                for name in ("ad-impressions", "personalization")
            )
        rows = pd.DataFrame(
            (at, seen["advertiserInfo"]["advertiserName"], seen["impressionTime"], *criterion.values())
            for at, seen in enumerate(
                seen for day in days for seen in day["ad"]["adsUserData"]["adImpressions"]["impressions"]
            )
            for criterion in seen["matchedTargetingCriteria"]
        ).set_axis(["ad", "advertiser", "seen_at", "type", "attribute"], axis=1)
        rows["seen_at"] = pd.to_datetime(rows["seen_at"])
        attributes = (
            rows.groupby(["attribute", "type"])
            .agg(ads=("ad", "size"), by=("advertiser", "unique"))
            .reset_index()
        )
        shown = [entry["name"] for entry in page["p13nData"]["interests"]["interests"]]
        return (
            rows.groupby("advertiser").agg(
                ads=("ad", "nunique"), types=("type", "unique"), first=("seen_at", "min")
            ),
            attributes[~attributes["attribute"].isin(shown)],
            attributes[attributes["attribute"].str.contains(r"(?i)\b(?:health|politic|church|debt)")],
        )

    return work
