"""`model influence` beside shap and shapiq, at equal error against exact values, model calls included.

For each rival we take the fewest `samples` whose error is no larger than the rival's. Errors are root mean
squares over a few rows, and ours over two seeds. Rows that are explained together share a surrogate, so our
error for one row is that of rows explained alone. With 100 inputs the exact values are those of a long run,
whose own error counts against both sides.
"""

import pickle
import time
from bisect import bisect_left
from functools import cache, partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import influence_models as models
from benchmarks.harness import Row, Timing, time_command, time_python, time_script

SAMPLES = (*range(8, 48, 4), *range(48, 100, 8), *range(100, 200, 20), *range(200, 1000, 100))
SAMPLES += tuple(range(1000, 4001, 200))
SEEDS = (2, 3)
JUDGED, JUDGED_SLOWLY = 16, 6  # rows, for the permutation explainer and for the slower rivals


def rows(scratch):
    models.shap_permutation(lambda x: x.sum(1), np.eye(3), np.eye(3))  # compiles shap's masker
    for inputs in (13, 100):
        for kind in models.MODELS:
            fitted = models.fit(kind, inputs)
            with threadpool_limits(1):  # a model's threads wait for each other whenever the machine is busy
                found = list(_at_equal_error(kind, *fitted))
            yield from found
    yield from _with_defaults(scratch)


def _at_equal_error(kind, estimator, x):
    inputs = x.shape[1]
    background, subjects = x[: models.BACKGROUND], x[200:300]

    def run(explain, count=JUDGED, **options):
        """The values, and the time and model evaluations for each row."""
        score, start = models.Counted(estimator), time.perf_counter()
        values = explain(score, background, subjects[:count], **options)
        return values, (time.perf_counter() - start) / count, score.rows / count

    exact = run(models.ours, seed=1, **({"tolerance": 0} if inputs == 13 else {"samples": 1000}))[0]

    def error(values):
        return np.sqrt(np.mean((values - exact[: len(values)]) ** 2))

    def own_error(count, together, samples):
        parts = [subjects[:count]] if together else subjects[:count, None]
        score = models.Counted(estimator)
        found = [
            np.vstack(
                [
                    models.ours(score, background, part, 100 * seed + at, samples=samples)
                    for at, part in enumerate(parts)
                ]
            )
            for seed in SEEDS
        ]
        return np.sqrt(np.mean([error(values) ** 2 for values in found]))

    def fewest(rival, together):
        """The fewest samples that are as exact as the rival on the same rows, and their error."""
        own = cache(partial(own_error, len(rival), together))
        place = bisect_left(SAMPLES[:-1], True, key=lambda samples: own(samples) <= error(rival))
        return SAMPLES[place], own(SAMPLES[place])

    rivals = {name: run(explain, JUDGED_SLOWLY) for name, explain in models.RIVALS.items()}
    # Error falls with the root of the work, so the best rival is that with the least time × error².
    best = min(rivals, key=lambda name: rivals[name][1] * error(rivals[name][0]) ** 2)
    for name, (values, seconds, evaluations), target in (
        ("shap permutation, defaults", run(models.shap_permutation), 10),
        (f"{best}, the best of {len(rivals)} others", rivals[best], 2),
    ):
        for count in (1, 100):
            samples, own = fewest(values, together=count > 1)
            timed = count if samples * inputs * count <= 300_000 else 10
            _, each, asked = min(
                (run(models.ours, timed, samples=samples) for _ in range(3 if count == 1 else 1)),
                key=lambda found: found[1],
            )
            yield Row(
                "model influence",
                "Python",
                f"{kind}, {inputs} inputs, {count} {'row' if count == 1 else 'rows'}",
                Timing(each * count, extrapolated=timed < count),
                name,
                Timing(seconds * count, extrapolated=count > len(values)),
                target,
                note=f"{evaluations / asked:.1f}× fewer model evaluations; "
                f"error {own:.4f} against {error(values):.4f}",
            )


def _with_defaults(scratch):
    """Both sides as they come. shap looks at 100 rows of the data, and we at all of them."""
    import pandas as pd

    estimator, x = models.fit("boosted forest", 13)
    (scratch / "model.pkl").write_bytes(pickle.dumps(estimator))
    pd.DataFrame(x).add_prefix("x").to_csv(scratch / "people.csv", index=False)
    peer = "shap permutation, defaults"
    for count in (1, 100):
        work = f"boosted forest, 4,000 rows of data, {count} explained, defaults"
        chosen = ",".join(map(str, range(count)))
        options = (
            "--model",
            scratch / "model.pkl",
            "--data",
            scratch / "people.csv",
            "--trust-model",
            "--rows",
            chosen,
        )
        yield Row(
            "model influence",
            "command",
            work,
            time_command("model", "influence", *options, "--json"),
            peer,
            time_script(_shap, scratch, count),
        )
    yield Row(
        "model influence",
        "Python",
        work,
        time_python(_ours, scratch, 100),
        peer,
        time_python(_shap, scratch, 10, True).times(10),
    )


def _loaded(scratch):
    import pandas as pd

    return pickle.loads((scratch / "model.pkl").read_bytes()), pd.read_csv(scratch / "people.csv").to_numpy()


def _ours(scratch, count):
    from skewscope import model

    estimator, x = _loaded(scratch)
    return lambda: model.influence(estimator, x, rows=range(count))


def _shap(scratch, count, warm=False):
    estimator, x = _loaded(scratch)
    if warm:
        models.shap_permutation(models.Counted(estimator), x, x[:1])
    return lambda: models.shap_permutation(models.Counted(estimator), x, x[:count])
