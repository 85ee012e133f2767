"""What every audit returns: computed once, then rendered as HTML, JSON, Markdown or a workbook."""

from skewscope.report.provenance import command
from skewscope.report.result import Figure, Finding, Participant, Report

__all__ = ["Figure", "Finding", "Participant", "Report", "command"]
