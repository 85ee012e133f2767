"""The public function of `ads simulate`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

from skewscope.ads._design.api import design
from skewscope.errors import InputError
from skewscope.options import SEED, PathLike, TableLike, as_names, check_choice
from skewscope.report import Report, command

Fault = Literal[
    "incorrect", "misleading", "impersonal", "incomplete", "typed",  # of one explanation
    "inconsistent", "erratic",  # between explanations
    "vague", "hidden", "forgetful",  # of the profile page
]  # fmt: skip


@command("ads simulate", inputs=("campaigns",))
def simulate(
    folder: PathLike | None = None,
    *,
    fault: Sequence[Fault] = (),
    campaigns: TableLike | None = None,
    viewers: int = 40,
    days: int = 7,
    seed: int = SEED,
) -> Report:
    """Run test campaigns on a simulated ad platform, honest or with faults, to see what an audit would find.

    Args:
        folder: Where to write the four tables as CSV files.
        fault: A fault to switch on. Repeatable.
        campaigns: The campaigns to run. By default, those that `ads design` chooses.
        viewers: How many people take part.
        days: How long the campaigns run.
        seed: Fixes the viewers and the auctions.

    Returns:
        The tables `explanations`, `campaigns`, `profiles` (what is true) and `page` (what is shown).
    """
    import numpy as np

    from skewscope.ads._formats.disclosures import read_campaigns, save_tables
    from skewscope.ads._simulate import platform
    from skewscope.people.reading import Reading
    from skewscope.text import count, listing

    faults = [check_choice("--fault", name, get_args(Fault)) for name in as_names(fault)]
    if min(viewers, days) < 1 or viewers * days > 1_000_000:
        raise InputError("--viewers and --days must be 1 or more, and their product at most 1,000,000.")
    rng = np.random.default_rng(seed)
    has = platform.infer_attributes(viewers, days, rng)
    profiles = platform.snapshots(has)
    tests = read_campaigns(
        design(profiles).tables["campaigns"] if campaigns is None else campaigns, Reading()
    )
    tables = {
        "explanations": platform.run_ads(has, platform.campaigns_of(tests), faults, rng),
        "campaigns": platform.as_written(tests),
        "profiles": profiles,
        "page": platform.profile_page(has, faults),
    }
    kind = f"a platform with the fault{'s' * (len(faults) > 1)} {listing(faults, 10)}"
    summary = [
        f"{count(viewers, 'viewer')} for {count(days, 'day')} on {kind if faults else 'an honest platform'}, with "
        f"{count(tests['ad'].n_unique(), 'test campaign')}."
    ]
    if folder is not None:
        save_tables({Path(folder, f"{name}.csv"): rows for name, rows in tables.items()})
        summary.append(f"Saved {listing(f'{name}.csv' for name in tables)} in {folder}.")
    return Report("A simulated ad platform", tables, summary=summary)
