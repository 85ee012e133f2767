"""`model calibrate` beside the paper's loop and HiGHS, and `model amplification` beside pandas."""

import numpy as np

from benchmarks.harness import Row, Timing, time_command, time_python, time_script

INSTANCES, OUTPUTS, MARGIN = 25_000, 212, 0.05
EPOCHS, STEP = 100, 0.1  # the paper's
HIGHS_INSTANCES, HIGHS_SECONDS = 250, 4


def rows(scratch):
    yield from _solver_rows(scratch)
    yield from _calibrate_rows(scratch)
    yield from _amplification_rows(scratch)


def _solver_rows(scratch):
    from validation.amplification import simulated

    counts, scores = simulated(INSTANCES, OUTPUTS, seed=21)
    np.savez(scratch / "problem.npz", counts=counts, scores=scores)
    work = f"solver alone: {INSTANCES:,} instances, {OUTPUTS} outputs, 2 groups"
    ours, larger = (
        time_python(_solver, scratch, copies, repeat=3 if copies == 1 else 2) for copies in (1, 10)
    )
    left = [_violations(picks, counts) for picks in (_solver(scratch, 1)(), subgradient(scores, counts))]
    note = f"{left[0]} violations left, against {left[1]}"
    loop = time_python(_subgradient, scratch)
    yield Row(
        "model calibrate",
        "Python",
        work,
        ours,
        "the paper's loop in numpy, 100 steps",
        loop,
        10,
        larger.seconds / ours.seconds,
        note,
    )
    part = time_python(_highs, scratch, repeat=1)
    note = (
        f"HiGHS had {HIGHS_INSTANCES:,} instances and a limit of {HIGHS_SECONDS} s: its time is a lower bound"
    )
    yield Row(
        "model calibrate",
        "Python",
        work,
        ours,
        "HiGHS on the whole problem",
        Timing(part.seconds, extrapolated=True),
        10,
        note=note,
    )


def _calibrate_rows(scratch):
    import polars as pl

    from validation.amplification import counted, listed, simulated

    for instances, outputs in ((5_000, 20), (INSTANCES, OUTPUTS)):
        counts, scores = simulated(instances, outputs, seed=22)
        for name, table in (("train", counted(counts)), ("scores", listed(scores))):
            named = table.with_columns(
                output=pl.format("verb {}", "output"), group=pl.format("group {}", "group")
            )
            named.write_parquet(scratch / f"{name}.parquet")
        work, peer = (
            f"{scores.size:,} candidates, Parquet",
            "pandas and the paper's loop, which leaves violations",
        )
        files = scratch / "train.parquet", scratch / "scores.parquet"
        yield Row(
            "model calibrate",
            "Python",
            work,
            time_python(_calibrate, *files),
            peer,
            time_python(_pandas_calibrate, *files),
        )
        yield Row(
            "model calibrate",
            "command",
            work,
            time_command("model", "calibrate", *files, "--count", "n"),
            peer,
            time_script(_pandas_calibrate, *files),
        )


def _amplification_rows(scratch):
    import polars as pl

    rng, files, earlier = np.random.default_rng(23), (scratch / "train.csv", scratch / "predicted.csv"), None
    for size in (25_000, 500_000, 5_000_000):
        for file in files:
            codes = pl.DataFrame(
                {"output": rng.integers(OUTPUTS, size=size), "group": rng.integers(2, size=size)}
            )
            codes.select(
                output=pl.format("verb {}", "output"), group=pl.format("group {}", "group")
            ).write_csv(file)
        ours, work, peer = (
            time_python(_amplification, *files),
            f"2 × {size:,} labels, CSV",
            "pandas: read and count",
        )
        if size != 500_000:
            growth = earlier and ours.seconds / earlier.seconds
            yield Row(
                "model amplification",
                "Python",
                work,
                ours,
                peer,
                time_python(_pandas_amplification, *files),
                growth=growth,
            )
            yield Row(
                "model amplification",
                "command",
                work,
                time_command("model", "amplification", *files),
                peer,
                time_script(_pandas_amplification, *files),
            )
        earlier = ours


def subgradient(scores, counts):
    """Each instance's cell after the paper's algorithm: decode everything, then step along the violations."""
    target, flat = counts[:, :1] / counts.sum(1, keepdims=True), scores.reshape(len(scores), -1)
    first = np.array([1, 0])
    rows, multipliers = (
        np.stack([first - target - MARGIN, target - MARGIN - first]),
        np.zeros((2, len(counts))),
    )
    for _ in range(EPOCHS):
        picks = (flat - (multipliers[..., None] * rows).sum(0).ravel()).argmax(1)
        excess = (rows * np.bincount(picks, minlength=counts.size).reshape(counts.shape)).sum(2)
        if (excess <= 0).all():
            break
        multipliers = np.maximum(multipliers + STEP * excess * len(counts) / len(scores), 0)
    return picks


def _violations(picks, counts):
    found = np.bincount(picks, minlength=counts.size).reshape(counts.shape)
    target = counts[:, 0] / counts.sum(1)
    return int((np.abs(found[:, 0] - target * found.sum(1)) > (MARGIN + 1e-9) * found.sum(1)).sum())


def _problem(scratch):
    with np.load(scratch / "problem.npz") as saved:
        return saved["counts"], saved["scores"]


def _solver(scratch, copies):
    from skewscope.model._calibrate.candidates import Candidates
    from skewscope.model._calibrate.problem import Constraints
    from skewscope.model._calibrate.solver import solve

    counts, scores = _problem(scratch)
    if copies > 1:  # each copy has noise of its own
        rng = np.random.default_rng(0)
        scores = np.concatenate(
            [scores + 0.3 * rng.standard_normal(scores.shape, np.float32) for _ in range(copies)]
        )
    target, least = counts / counts.sum(1, keepdims=True), np.zeros(OUTPUTS, int)
    codes = np.indices(scores.shape, np.int32).reshape(3, -1)
    return lambda: (
        solve(
            Candidates.of(*codes, scores.ravel(), shape=scores.shape[1:]),
            Constraints(target, MARGIN, least),
            keep=0.25,
        ).picks.cells.indices
    )


def _subgradient(scratch):
    counts, scores = _problem(scratch)
    return lambda: subgradient(scores, counts)


def _highs(scratch):
    from validation.amplification import as_options, whole_problem

    counts, scores = _problem(scratch)
    options = as_options(scores[:HIGHS_INSTANCES])
    return lambda: whole_problem(*options, counts, MARGIN, time_limit=HIGHS_SECONDS)


def _calibrate(train, scores):
    from skewscope import model

    return lambda: model.calibrate(train, scores, count="n")


def _pandas_calibrate(train, scores):
    import pandas as pd

    def work():
        counts, table = (
            pd.read_parquet(train).pivot(index="output", columns="group", values="n"),
            pd.read_parquet(scores),
        )
        instance, ids = pd.factorize(table["instance"])
        output, group = (pd.factorize(table[name], sort=True)[0] for name in ("output", "group"))
        matrix = np.full((len(ids), *counts.shape), -np.inf)
        matrix[instance, output, group] = table["score"]
        return subgradient(matrix, counts.to_numpy())

    return work


def _amplification(train, predicted):
    from skewscope import model

    return lambda: model.amplification(train, predicted)


def _pandas_amplification(train, predicted):
    import pandas as pd

    def work():
        counts = (
            pd.read_csv(file, dtype="category").value_counts().unstack(fill_value=0)
            for file in (train, predicted)
        )
        before, after = (table.div(table.sum(axis=1), axis=0) for table in counts)
        return (after - before)[before > 0.5].sum().sum() / len(before)

    return work
