"""Listen, say where, and serve until interrupted."""

import socket
import sys
from contextlib import suppress
from threading import Thread

import psutil
import segno
import uvicorn
from fastapi import FastAPI

from skewscope.errors import InputError
from skewscope.relevance.personal import PersonalFeed
from skewscope.relevance.ranking import PAGE
from skewscope.web.access import Access, is_loopback


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: FastAPI, listener: socket.socket, access: Access, feed: PersonalFeed) -> None:
    bound, port, *_ = listener.getsockname()
    _announce(bound, port, access.token)
    Thread(target=feed.newest, args=(PAGE,)).start()  # train while the browser opens
    # An access log would hold the token, and no proxy is trusted to say who is calling.
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, proxy_headers=False, server_header=False
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _announce(bound: str, port: int, token: str | None) -> None:
    def address(host: str) -> str:
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/{f'?token={token}' if token else ''}"

    here = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound, bound)
    print(f"Open {address(here)}")
    if is_loopback(bound):
        print("Only this machine can reach it. For a phone on the same network, add --host 0.0.0.0.")
    else:
        first, *others = (_network_addresses(bound) if here != bound else []) or [here]
        print(f"On another device, scan this code or open {address(first)}")
        segno.make(address(first)).terminal(compact=True)
        for other in others:
            print(f"On another of this machine's networks: {address(other)}")
        print("Whoever has the address can read the study and rate. The connection is not encrypted.")
    print("Press Ctrl+C to stop.")
    sys.stdout.flush()


def _network_addresses(bound: str) -> list[str]:
    """This machine's addresses, with those that home networks use first."""
    family = socket.AF_INET6 if ":" in bound else socket.AF_INET
    cards = psutil.net_if_addrs().values()
    found = [link.address for card in cards for link in card if link.family == family]
    usable = [address for address in found if not is_loopback(address) and "%" not in address]
    return sorted(usable, key=lambda address: (not address.startswith("192.168."), address))
