import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def data(shared_data):
    return shared_data / "ads"


@pytest.fixture(scope="session")
def census(data):
    return pl.read_csv(data / "pop_acs_nist" / "attributes.csv.gz")


@pytest.fixture(scope="session")
def crowd():
    """`yoga` leans to women, `trucks` to men, `a AND b` to group x, and `gym` goes with `yoga`."""
    rng = np.random.default_rng(7)
    size = 6000
    female, x = rng.random(size) < 0.5, rng.random(size) < 0.3
    a = rng.random(size) < 0.5
    yoga = rng.random(size) < np.where(female, 0.4, 0.1)
    flags = {
        "yoga": yoga,
        "trucks": rng.random(size) < np.where(female, 0.05, 0.3),
        "gym": rng.random(size) < np.where(yoga, 0.6, 0.4),
        "a": a,
        "b": np.where(rng.random(size) < 0.9, a == x, a != x),
        **{f"noise{at}": rng.random(size) < 0.3 for at in range(6)},
    }
    return pl.DataFrame(
        {
            "person": np.arange(size),
            "sex": np.where(female, "female", "male"),
            "race": np.where(x, "x", rng.choice(["y", "z"], size)),
            **{name: values.astype(np.int8) for name, values in flags.items()},
        }
    )
