"""Measure what algorithms show, hide and amplify."""

from skewscope import ads, collect, feed, model, relevance, study, web, words
from skewscope.errors import InputError
from skewscope.report import Finding, Report

__all__ = [
    "Finding",
    "InputError",
    "Report",
    "ads",
    "collect",
    "feed",
    "model",
    "relevance",
    "study",
    "words",
]

COMMANDS = tuple(
    function
    for package in (feed, study, collect, ads, model, words, relevance, web)
    for function in getattr(package, "COMMANDS", ())
)
