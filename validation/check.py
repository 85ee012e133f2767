"""One measured claim about a statistic. The tests assert it, and docs/validation.md prints it."""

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


def check_functions():
    """Every `check_*` function of this folder. One that has a parameter is given the published data's folder."""
    for found in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if found.name not in ("check", "__main__"):
            module = import_module(f"validation.{found.name}")
            for name, function in list(vars(module).items()):
                if name.startswith("check_") and function.__module__ == module.__name__:
                    yield f"{found.name}.{name}", function
