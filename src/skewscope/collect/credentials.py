"""Passwords and tokens, from the environment or the system keyring. They go nowhere else."""

import os
import threading
from getpass import getpass

from skewscope.errors import InputError
from skewscope.http import Refused
from skewscope.study.settings import secret_variable

SERVICE = "skewscope"

_keyring_lock = threading.Lock()  # its backends are not safe between threads


def find_secret(account: str) -> str:
    variable = secret_variable(account)
    secret = (os.environ.get(variable) or _from_keyring(account) or "").strip()
    if not secret:
        raise Refused(f"there is no password or token: set {variable}, or run `skewscope study login`")
    if not (secret.isascii() and secret.isprintable()):
        raise Refused(
            f"the password or token has a line break or a character outside ASCII: check {variable}"
        )
    return secret


def keep_secret(account: str, secret: str) -> None:
    import keyring.errors

    try:
        keyring.set_password(SERVICE, account.lower(), secret)
    except keyring.errors.KeyringError:
        raise InputError(
            f"This machine has no keyring that can be used. Set {secret_variable(account)} in the "
            "environment of `skewscope collect` instead."
        ) from None


def _from_keyring(account: str) -> str | None:
    import keyring.errors  # slow, and not needed when the environment has the secret

    with _keyring_lock:
        try:
            return keyring.get_password(SERVICE, account.lower())
        except keyring.errors.KeyringError:
            return None


def ask_secret(what: str) -> str:
    try:
        secret = getpass(f"{what}: ").strip()
    except EOFError:
        secret = ""
    if not secret:
        raise InputError("Nothing was typed. Run this in a terminal, and paste the secret when asked.")
    return secret
