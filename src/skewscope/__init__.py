"""Measure what algorithms show, hide and amplify."""

from skewscope import ads, collect, feed, labels, model, relevance, study, web, words
from skewscope.errors import InputError
from skewscope.feed._audit.api import demo
from skewscope.report import Finding, Report
from skewscope.verification import verify
from skewscope.web import serve

__all__ = [
    "Finding",
    "InputError",
    "Report",
    "ads",
    "collect",
    "demo",
    "feed",
    "labels",
    "model",
    "relevance",
    "serve",
    "study",
    "verify",
    "words",
]

COMMANDS = (
    *(
        function
        for package in (feed, labels, study, collect, ads, model, words, relevance, web)
        for function in package.COMMANDS
    ),
    verify,
)

# These talk to platforms, so they live in `collect`, which `study` may not import.
vars(study).update(login=collect.login, prepare=collect.prepare, reparse=collect.reparse)
