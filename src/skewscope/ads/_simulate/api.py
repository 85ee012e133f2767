"""The public function of `ads simulate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from skewscope.ads._design.api import design
from skewscope.errors import InputError
from skewscope.options import SEED, PathLike, TableLike, as_names, check_choice
from skewscope.report import Report, command

# Each fault of the simulated platform, and the property that it breaks.
FAULTS = {
    "incorrect": "correctness",
    "misleading": None,
    "impersonal": "personalization",
    "incomplete": "completeness",
    "typed": "completeness",
    "inconsistent": "consistency",
    "erratic": "determinism",
    "vague": "specificity",
    "hidden": "snapshot_completeness",
    "forgetful": "temporal_completeness",
}


@command("ads simulate", inputs=("campaigns",))
def simulate(
    folder: PathLike | None = None,
    *,
    fault: Sequence[
        Literal[
            "incorrect",
            "misleading",
            "impersonal",
            "incomplete",
            "typed",
            "inconsistent",
            "erratic",
            "vague",
            "hidden",
            "forgetful",
        ]
    ] = (),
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

    faults = [check_choice("--fault", name, list(FAULTS)) for name in as_names(fault)]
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
    kind = (
        f"a platform with the {count(len(faults), 'fault').partition(' ')[2]} {listing(faults, 10)}"
        if faults
        else "an honest platform"
    )
    summary = [
        f"{count(viewers, 'viewer')} for {count(days, 'day')} on {kind}, with "
        f"{count(tests['ad'].n_unique(), 'test campaign')}."
    ]
    if folder is not None:
        save_tables({Path(folder, f"{name}.csv"): rows for name, rows in tables.items()})
        summary.append(f"Saved {listing(f'{name}.csv' for name in tables)} in {folder}.")
    return Report("A simulated ad platform", tables, summary=summary)
