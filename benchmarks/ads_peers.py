"""The same audits of ads in vectorised pandas."""

import json

import numpy as np
import pandas as pd

from benchmarks.ads_inputs import SENSITIVE, people


def _ratios(hits, sizes):
    """Ratios with Wald bounds, for a row of `hits` for each group."""
    a, n = np.asarray(hits, float), np.asarray(sizes, float)[:, None]
    b, m = a.sum(0) - a, n.sum() - n
    with np.errstate(all="ignore"):
        ratio, spread = a / n / (b / m), np.exp(1.96 * np.sqrt(1 / a - 1 / n + 1 / b - 1 / m))
        return ratio, ratio / spread, ratio * spread


def _by_group(frame, columns):
    """One pass serves every sensitive column. A few columns at a time is faster, and far smaller."""
    grouped = frame.groupby(SENSITIVE)
    parts = (grouped[list(columns[at : at + 16])].sum() for at in range(0, len(columns), 16))
    hits, sizes = pd.concat(parts, axis=1), grouped.size()
    return [_ratios(hits.groupby(name).sum(), sizes.groupby(name).sum()) for name in SENSITIVE]


def scan(size, attributes):
    table = pd.DataFrame(people(size, attributes))
    return lambda: _by_group(table, table.columns[2:])


def lookalike(path):
    from sklearn.naive_bayes import BernoulliNB

    def work():
        table = pd.read_parquet(path)
        flags, source = table.iloc[:, 2:].to_numpy(), table["a0"].to_numpy() == 1
        scores = BernoulliNB(binarize=None).fit(flags, source).predict_joint_log_proba(flags) @ [-1, 1]
        rank = pd.Series(np.where(source, -np.inf, scores)).rank(ascending=False, method="first", pct=True)
        tiers = {f"{size}%": rank <= size / 100 for size in range(1, 11)}
        return _by_group(table[SENSITIVE].assign(source=source, **tiers), ["source", *tiers])

    return work


def delivery(folder):
    def work():
        records = {ad["id"]: ad for path in folder.iterdir() for ad in json.loads(path.read_bytes())["data"]}
        cells = pd.DataFrame(
            (name, country["country"], cell["age_range"], gender, cell.get(gender, 0))
            for name, ad in records.items()
            for country in ad["age_country_gender_reach_breakdown"]
            for cell in country["age_gender_breakdowns"]
            for gender in ("female", "male")
        ).set_axis(["ad", "country", "age", "gender", "reach"], axis=1)
        found = []
        for name in ("gender", "age"):
            reach = cells.groupby(["ad", "country", name])["reach"].sum().unstack(fill_value=0)
            others = reach.groupby("country").transform("sum") - reach
            expected = others.mul(reach.sum(axis=1) / others.sum(axis=1), axis=0).groupby("ad").sum()
            reach = reach.groupby("ad").sum()
            rest, expected_rest = (
                reach.rsub(reach.sum(axis=1), axis=0),
                expected.rsub(expected.sum(axis=1), axis=0),
            )
            ratio, spread = (
                reach / expected / (rest / expected_rest),
                np.exp(1.96 * (1 / reach + 1 / rest) ** 0.5),
            )
            found.append(
                pd.concat({"ratio": ratio, "low": ratio / spread, "high": ratio * spread}, axis=1).stack()
            )
        return found

    return work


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
