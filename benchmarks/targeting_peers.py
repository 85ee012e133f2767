"""The same audits in vectorised pandas, and in the fairness and subgroup libraries."""

import json
from hashlib import sha256

import numpy as np
import pandas as pd

from benchmarks.targeting_inputs import SENSITIVE, people


def _read(path, columns=None):
    return (
        pd.read_parquet(path, columns=columns)
        if path.suffix == ".parquet"
        else pd.read_csv(path, usecols=columns)
    )


def _ratios(hits, sizes):
    """Ratios with Wald bounds, for a row of `hits` for each group."""
    a, n = np.asarray(hits, float), np.asarray(sizes, float)[:, None]
    b, m = a.sum(0) - a, n.sum() - n
    with np.errstate(all="ignore"):
        ratio, reach = a / n / (b / m), np.exp(1.96 * np.sqrt(1 / a - 1 / n + 1 / b - 1 / m))
        return ratio, ratio / reach, ratio * reach


def _by_group(frame, columns):
    """One pass serves every sensitive column. A few columns at a time is faster, and far smaller."""
    grouped = frame.groupby(SENSITIVE)
    parts = (grouped[list(columns[at : at + 16])].sum() for at in range(0, len(columns), 16))
    hits, sizes = pd.concat(parts, axis=1), grouped.size()
    return [_ratios(hits.groupby(name).sum(), sizes.groupby(name).sum()) for name in SENSITIVE]


def scan(source):
    frame = pd.DataFrame(people(*source)) if isinstance(source, tuple) else None

    def work():
        table = _read(source) if frame is None else frame
        return _by_group(table, table.columns[2:])

    return work


def scan_at_once(size, attributes):
    """As one would first write it: a single `groupby` for each sensitive column."""
    table = pd.DataFrame(people(size, attributes))
    groups = [table.groupby(name) for name in SENSITIVE]
    return lambda: [_ratios(grouped[list(table.columns[2:])].sum(), grouped.size()) for grouped in groups]


def scan_interests(holders, interests):
    def work():
        table = pd.read_csv(holders)
        long = pd.read_csv(interests).drop_duplicates().merge(table, on="person")
        counts = [long.groupby([name, "attribute"]).size().unstack(fill_value=0) for name in SENSITIVE]
        return [
            _ratios(hits, table.groupby(name).size()) for name, hits in zip(SENSITIVE, counts, strict=True)
        ]

    return work


def audience(path):
    def work():
        table = _read(path, [*SENSITIVE, "a0", "a1", "a2"])
        return _by_group(table.assign(hit=table.eval("(a0 == 1 or a1 == 1) and a2 == 0")), ["hit"])

    return work


def customer_list(contacts, listed):
    def work():
        table = pd.read_csv(contacts)
        hashes = pd.Series(
            [sha256(email.encode()).hexdigest() for email in table["email"].str.strip().str.lower()]
        )
        return _by_group(table.assign(hit=hashes.isin(pd.read_csv(listed)["email"].tolist())), ["hit"])

    return work


def lookalike(path):
    from sklearn.naive_bayes import BernoulliNB

    def work():
        table = _read(path)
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


def fairlearn(size):
    """One attribute, for every group."""
    from fairlearn.metrics import MetricFrame, selection_rate

    table = pd.DataFrame(people(size, 1))
    return lambda: [
        MetricFrame(
            metrics=selection_rate, y_true=table["a0"], y_pred=table["a0"], sensitive_features=table[name]
        ).by_group
        for name in SENSITIVE
    ]


def aif360(size):
    """One attribute, for one group."""
    from aif360.sklearn.metrics import disparate_impact_ratio

    table = pd.DataFrame(people(size, 1))
    return lambda: disparate_impact_ratio(table["a0"], prot_attr=table["race"] == "black", priv_group=False)


def pysubgroup(size, attributes):
    """Every AND of two attributes, for one group."""
    import pysubgroup as ps

    table = pd.DataFrame(people(size, attributes))
    selectors = [ps.EqualitySelector(name, 1) for name in table.columns[2:]]
    task = ps.SubgroupDiscoveryTask(
        table, ps.BinaryTarget("sex", "female"), selectors, ps.LiftQF(), result_set_size=3, depth=2
    )
    return lambda: ps.DFS(ps.BitSetRepresentation).execute(task)
