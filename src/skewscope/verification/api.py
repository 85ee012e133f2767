"""The `verify` command."""

from __future__ import annotations

from skewscope.options import PathLike
from skewscope.report import Report, command


@command("verify", inputs=("report",))
def verify(report: PathLike, *, data: PathLike | None = None, run_code: bool = False) -> Report:
    """Rerun a report from its recorded parameters, and say whether its inputs and every number are the same.

    Args:
        report: A report that was saved as JSON.
        data: The folder that holds its input files, under any names, if they have moved.
        run_code: Allow the rerun to import or download the model that the report names.
    """
    from skewscope.verification.rerun import verify_report

    return verify_report(report, data, run_code)
