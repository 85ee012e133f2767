"""Audits of ads: whom they are aimed at, whom they reach, and how a platform explains them."""

from skewscope.ads.api_delivery import delivery, fetch
from skewscope.ads.api_explanations import design, explanations, me, profile, simulate
from skewscope.ads.api_targeting import audience, lookalike, proxies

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
