import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


@pytest.fixture(scope="session")
def applicants():
    """The district is a proxy for sex, which is no input. The pet decides nothing."""
    rng = np.random.default_rng(0)
    woman = rng.random(1500) < 0.45
    frame = pd.DataFrame(
        {
            "income": np.where(rng.random(1500) < 0.05, np.nan, rng.normal(50, 12, 1500).round(1)),
            "district": np.where(woman ^ (rng.random(1500) < 0.1), "east", "west"),
            "years": rng.integers(0, 20, 1500),
            "pet": rng.choice(["cat", "dog", "fish"], 1500),
            "sex": np.where(woman, "woman", "man"),
        }
    )
    odds = (frame.income.fillna(50) - 50) / 6 + 2 * (frame.district == "west") + frame.years / 10 - 2
    return frame.assign(loan=np.where(odds + rng.logistic(size=1500) > 0, "yes", "no"))


@pytest.fixture(scope="session")
def lender(applicants):
    columns = make_column_transformer(
        (OneHotEncoder(), ["district", "pet"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["income", "years"]),
    )
    return make_pipeline(columns, LogisticRegression()).fit(
        applicants.drop(columns=["sex", "loan"]), applicants.loan
    )
