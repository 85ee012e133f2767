"""Who may use the app: the names that it answers to, and the token that other devices need."""

import hashlib
import hmac
import secrets
import socket
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

from skewscope.study.settings import profile_path


@dataclass(frozen=True, slots=True)
class Access:
    host: str = "127.0.0.1"
    token: str | None = None

    @property
    def feed_key(self) -> str | None:
        """Opens the Atom feed and nothing else, so that a feed reader never holds the token."""
        return self.token and _derived(self.token, "atom")

    @property
    def cookie(self) -> str:
        """Cookies ignore ports, so each token has a name of its own."""
        return f"skewscope-{_derived(self.token or '', 'cookie')[:8]}"

    def answers_to(self, name: str) -> bool:
        """A web page can point a name of its own at this machine, but it cannot own these."""
        if is_loopback(name) or name == self.host.lower():
            return True
        machine = socket.gethostname().lower()
        return bool(self.token) and (_address(name) is not None or name in (machine, f"{machine}.local"))


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def matches(given: str | None, secret: str | None) -> bool:
    return bool(given and secret and hmac.compare_digest(given.encode(), secret.encode()))


def load_token(store: Path, *, new: bool) -> str:
    """A study's token. It is kept outside the study, and across restarts so that phones stay signed in."""
    path = profile_path(f"serve-{hashlib.sha256(bytes(store.resolve())).hexdigest()[:16]}") / "token"
    if new or not path.exists() or not path.read_text():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(secrets.token_urlsafe(18))
    return path.read_text()


def _derived(token: str, purpose: str) -> str:
    return hmac.new(token.encode(), purpose.encode(), "sha256").hexdigest()[:32]


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
