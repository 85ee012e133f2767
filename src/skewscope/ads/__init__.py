"""Audits of ads: whom they are aimed at, whom they reach, and how a platform explains them."""

from skewscope.ads._audience.api import audience
from skewscope.ads._delivery.api import delivery
from skewscope.ads._design.api import design
from skewscope.ads._explanations.api import explanations
from skewscope.ads._fetch.api import fetch
from skewscope.ads._lookalike.api import lookalike
from skewscope.ads._me.api import me
from skewscope.ads._profile.api import profile
from skewscope.ads._proxies.api import proxies
from skewscope.ads._simulate.api import simulate

COMMANDS = (audience, proxies, lookalike, delivery, fetch, explanations, profile, design, me, simulate)

__all__ = [
    "audience",
    "delivery",
    "design",
    "explanations",
    "fetch",
    "lookalike",
    "me",
    "profile",
    "proxies",
    "simulate",
]
