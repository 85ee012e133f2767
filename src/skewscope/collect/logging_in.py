"""Letting a person log a viewer in, once."""

import sys
from getpass import getpass

from skewscope.collect import graph
from skewscope.collect.browser import log_in_by_hand
from skewscope.collect.credentials import keep_secret
from skewscope.collect.limits import Refused
from skewscope.collect.session import Session
from skewscope.errors import InputError
from skewscope.study.location import profile_path
from skewscope.text import listing


def log_in(session: Session, name: str) -> str:
    """Returns a sentence that says where the login is kept."""
    plan, network = session.plan, session.network
    viewer = next((viewer for viewer in session.viewers if viewer.name == name), None)
    if viewer is None and name == graph.ACCOUNT:
        keep_secret(graph.ACCOUNT, _ask("Graph API access token"))
        return "The token is in the system keyring."
    if viewer is None:
        names = listing((viewer.name for viewer in session.viewers), 20) or "none"
        raise InputError(f'The study file has no viewer "{name}". Its viewers are: {names}.')
    try:
        if network.has_api:
            secret = _ask(
                f"{'App password' if plan.platform == 'bluesky' else 'Access token'} of {viewer.login}"
            )
            network.log_in(viewer, secret)
            keep_secret(viewer.login, secret)
            return f"{name} can log in. The secret is in the system keyring."
        profile = profile_path(session.enrol()[name][1])
        print("Log in in the browser's window, open the feed, then close the window.", file=sys.stderr)
        if not log_in_by_hand(plan.platform, network.servers[name], profile):
            raise Refused("the window was closed before the login was complete")
    except Refused as refusal:
        raise InputError(f"{name} is not logged in: {refusal}.") from None
    return f"{name} is logged in. The browser's profile is {profile}: guard it like a password."


def _ask(what: str) -> str:
    try:
        secret = getpass(f"{what}: ").strip()
    except EOFError:
        secret = ""
    if not secret:
        raise InputError("Nothing was typed. Run this in a terminal, and paste the secret when asked.")
    return secret
