"""The terms that a page explains where they first appear, and the works that many methods cite."""

import re
from collections.abc import Mapping

from skewscope.report.parts import Content

TERMS = {
    "top K": "the first K positions of a feed: at K = 3, the first three posts.",
    "lift": "the exposure of a source's posts, over that of equally old posts by a typical source. At 2 they got "
    "twice as much, and at 1 the same.",
    "exposure": "how often and how high a post was shown: a high position counts for more than a low one.",
    "FIFO": "first in, first out: a model of a feed in which each new post pushes the older ones down.",
    "impression": "one post, shown once to one viewer.",
    "snapshot": "one viewer's feed, recorded at one moment.",
    "slot": "one position in one snapshot.",
    "pool": "the posts that the feed could have shown.",
    "occupancy": "the mean number of a source's posts among the first positions.",
    "visibility": "the share of snapshots with a post by the source among the first positions.",
    "95% interval": "the range of values that fit the data. One such range in twenty misses the truth.",
    "cannot tell": "the data fit a difference, and also none. It does not show that there is none.",
    "no material difference": "the whole interval lies within the stated margin.",
    "representation ratio": "how likely a group's members are to be included, over how likely all others are.",
    "AUC": "the chance that a case that should score higher does so. Guessing gives 0.5, and no error 1.",
    "F1": "the harmonic mean of precision (how much of what was kept is relevant) and recall (the reverse).",
}
_SPELLINGS = {"top K": r"\b[Kk]\b(?!-)"}

# Each is listed if the method names it.
_WORKS = {
    "Benjamini": "Benjamini, Y. and Hochberg, Y. (1995). Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing. Journal of the Royal Statistical Society B 57, 289–300.",
    "Bonett": "Bonett, D. G. and Price, R. M. (2012). Adjusted Wald confidence interval for a difference of "
    "binomial proportions based on paired data. Journal of Educational and Behavioral Statistics 37, 479–488.",
    "Clopper": "Clopper, C. J. and Pearson, E. S. (1934). The use of confidence or fiducial limits illustrated in "
    "the case of the binomial. Biometrika 26, 404–413.",
    "Hargreaves": "Hargreaves, E., Agosti, C., Menasché, D., Neglia, G., Reiffers-Masson, A. and Altman, E. (2018). "
    "Biases in the Facebook News Feed: a case study on the Italian elections. ASONAM 2018.",
    "Korn": "Korn, E. L. and Graubard, B. I. (1998). Confidence intervals for proportions with small expected "
    "number of positive counts estimated from survey data. Survey Methodology 24, 193–201.",
    "Westfall": "Westfall, P. H. and Young, S. S. (1993). Resampling-Based Multiple Testing. Wiley.",
}


class Glossary:
    """Gives each term once, for the first texts that use it."""

    def __init__(self, extra: Mapping[str, str]) -> None:
        self._unexplained = {**TERMS, **extra}

    def __call__(self, *texts: object) -> list[tuple[str, str]]:
        text = " ".join(map(str, texts))
        patterns = {term: _SPELLINGS.get(term, rf"(?i)\b{re.escape(term)}s?\b") for term in self._unexplained}
        found = sorted(
            (use.start(), term) for term, pattern in patterns.items() if (use := re.search(pattern, text))
        )
        return [(term, self._unexplained.pop(term)) for _, term in found]


def references(report: Content) -> list[str]:
    method, listed = " ".join(report.method), " ".join(report.references)
    cited = [work for author, work in _WORKS.items() if author in method and author not in listed]
    return sorted({*cited, *report.references})
