"""Accounts and posts on snac, the real server of tests/servers/run that speaks the Mastodon API."""

import re
import secrets
import subprocess
from dataclasses import dataclass

import httpx

from tests.servers.addresses import FOLDER, addresses


@dataclass(frozen=True)
class Account:
    acct: str
    token: str


class Snac:
    def __init__(self):
        self.server = addresses()["mastodon"]

    def account(self, name):
        name = f"{name}_{secrets.token_hex(4)}"
        command = [FOLDER / "snac" / "snac", "adduser", (FOLDER / "data" / "snac").resolve(), name]
        said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        login = {"login": name, "passwd": re.search(r"password is (\S+)", said)[1]}
        token = httpx.post(f"{self.server}/oauth/x-snac-get-token", data=login).text
        return Account(f"{name}@{httpx.URL(self.server).netloc.decode()}", token)

    def call(self, account, method, path, **fields):
        headers = {"Authorization": f"Bearer {account.token}"}
        reply = httpx.request(method, f"{self.server}/api/v1/{path}", headers=headers, json=fields or None)
        return reply.raise_for_status().json()
