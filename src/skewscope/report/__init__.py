"""What every audit returns: computed once, then rendered as HTML, JSON, Markdown or a workbook."""

from skewscope.report.parts import Figure, Finding, Participant
from skewscope.report.provenance import command
from skewscope.report.result import Report

__all__ = ["Figure", "Finding", "Participant", "Report", "command"]
