"""One measured claim about a statistic. The tests assert it, and docs/validation.md prints it."""

import os
import pkgutil
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path


@dataclass(frozen=True)
class Check:
    statistic: str  # "feed audit: bias interval"
    witness: str  # "statsmodels", "enumeration", "400 simulated studies"
    measure: str  # "largest error", "coverage", "studies with a false finding"
    value: float
    at_least: float | None = None
    at_most: float | None = None

    def __post_init__(self):
        if self.at_least is None and self.at_most is None:
            raise ValueError(f"The check of {self.statistic} cannot fail: give it a bound.")

    @property
    def holds(self):
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )


def runs(full, quick):
    """The size of a simulation: `quick` in the tests, and `full` in `make validation`."""
    return quick if "PYTEST_CURRENT_TEST" in os.environ else full


def false_rate_bound(size, rate=0.05):
    """The most that a true error `rate` shows in `size` runs, but for one time in a hundred."""
    from scipy.stats import binom

    return float(binom.ppf(0.99, size, rate)) / size


def check_functions(*modules):
    """Every `check_*` function of this folder. One that has a parameter is given the published data's folder."""
    for found in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if found.name not in ("check", "__main__") and (not modules or found.name in modules):
            module = import_module(f"validation.{found.name}")
            for name, function in list(vars(module).items()):
                if name.startswith("check_") and function.__module__ == module.__name__:
                    yield f"{found.name}.{name}", function
