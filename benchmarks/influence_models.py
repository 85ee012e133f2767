"""The models and the rival estimators of the influence benchmark."""

import warnings

import numpy as np

BACKGROUND = 100  # shap's own default
MODELS = ("linear pipeline", "boosted forest", "neural network")


def fit(kind, inputs, seed=11):
    """A classifier and its data: correlated inputs whose weights fall off, an interaction and a bend."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rng = np.random.default_rng(seed)
    x = rng.normal(size=(4000, inputs)) + 0.4 * rng.normal(size=(4000, 1))
    x[:, 1::3] = x[:, 1::3] > 0.5  # a third of the inputs are flags
    weights = rng.normal(size=inputs) / np.sqrt(1 + np.arange(inputs))
    odds = x @ weights * 1.8 / np.linalg.norm(weights) + x[:, 0] * x[:, 2] + np.abs(x[:, 3]) - 1
    estimator = {
        "linear pipeline": make_pipeline(StandardScaler(), LogisticRegression()),
        "boosted forest": HistGradientBoostingClassifier(max_iter=60, random_state=0),
        "neural network": make_pipeline(
            StandardScaler(), MLPClassifier((64, 32), alpha=1, max_iter=25, random_state=0)
        ),
    }[kind]
    with warnings.catch_warnings(action="ignore"):
        return estimator.fit(x, odds + rng.logistic(size=len(x)) > 0), x


class Counted:
    """The probability of the second class, as a black box that counts the rows which it is given."""

    def __init__(self, estimator):
        self.estimator, self.rows = estimator, 0

    def __call__(self, table):
        self.rows += len(table)
        return self.estimator.predict_proba(table)[:, 1]


def ours(score, background, subjects, seed=0, **effort):
    from skewscope import model

    table = model.influence(score, background, rows=subjects, seed=seed, **effort).tables["influence"]
    table = table.sort("row", table["feature"].str.slice(1).cast(int))
    return table["influence"].to_numpy().reshape(subjects.shape)


def shap_permutation(score, background, subjects, seed=0):
    import shap

    return shap.PermutationExplainer(score, background, seed=seed)(subjects, silent=True).values


def shap_kernel(score, background, subjects, seed=0):
    import shap

    np.random.seed(seed)  # noqa: NPY002 (shap draws from the global generator)
    explainer = shap.KernelExplainer(score, background)
    return explainer.shap_values(subjects, nsamples=_coalitions(subjects), l1_reg=False, silent=True)


def shap_sampling(score, background, subjects, seed=0):
    import shap

    np.random.seed(seed)  # noqa: NPY002
    return shap.SamplingExplainer(score, background).shap_values(
        subjects, nsamples=BACKGROUND * _coalitions(subjects), silent=True
    )


def shapiq_kernel(score, background, subjects, seed=0):
    """shapiq's regression with paired coalitions, on a game that calls the model in one batch."""
    from shapiq import KernelSHAP

    def explain(subject):
        def game(coalitions):
            mixed = np.where(np.atleast_2d(coalitions)[:, None], subject, background)
            return score(mixed.reshape(-1, len(subject))).reshape(len(mixed), -1).mean(1)

        approximator = KernelSHAP(len(subject), pairing_trick=True, random_state=seed)
        return approximator.approximate(_coalitions(subjects), game).get_n_order_values(1)

    return np.array([explain(subject) for subject in subjects])


def _coalitions(subjects):
    return max(1000, 10 * subjects.shape[1])


RIVALS = {"shap kernel": shap_kernel, "shap sampling": shap_sampling, "shapiq kernel": shapiq_kernel}
