"""Accounts and posts on the real Bluesky servers of tests/servers/run."""

import base64
import hmac
import json
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx

from tests.servers.addresses import addresses

PASSWORD = "test-password-1"


@dataclass(frozen=True)
class Account:
    handle: str
    did: str
    token: str


class Bluesky:
    def __init__(self):
        self.addresses = addresses()
        self.server = self.addresses["pds"]
        self._http = httpx.Client(timeout=90)

    def account(self, name):
        handle = f"{name}-{secrets.token_hex(4)}.test"
        body = {"handle": handle, "email": f"{handle}@example.com", "password": PASSWORD}
        made = self._call("com.atproto.server.createAccount", body)
        return Account(handle, made["did"], made["accessJwt"])

    def write(self, account, records):
        """Create records, and return a reference (uri and cid) to each."""
        writes = [
            {"$type": "com.atproto.repo.applyWrites#create", "collection": record["$type"], "value": record}
            | ({"rkey": "self"} if record["$type"] == "app.bsky.actor.profile" else {})
            for record in records
        ]
        done = self._call("com.atproto.repo.applyWrites", {"repo": account.did, "writes": writes}, account)
        return [{"uri": result["uri"], "cid": result["cid"]} for result in done["results"]]

    def post(self, account, text, at=None, **fields):
        return self.write(account, [record("feed.post", at, text=text, **fields)])[0]

    def follow(self, account, sources):
        self.write(account, [record("graph.follow", subject=source.did) for source in sources])

    def delete(self, account, reference):
        *_, collection, key = reference["uri"].split("/")
        body = {"repo": account.did, "collection": collection, "rkey": key}
        self._call("com.atproto.repo.deleteRecord", body, account)

    def records(self, account, kind):
        query = {"repo": account.did, "collection": f"app.bsky.{kind}", "limit": 100}
        found = self._http.get(f"{self.server}/xrpc/com.atproto.repo.listRecords", params=query)
        return [entry["value"] for entry in found.json()["records"]]

    def skewed_feed(self, sources, *, boost, bury):
        """The address of a newest-first feed in which `boost` takes the slots of `bury`."""
        return self.feed(sources, boost=boost.did, bury=bury.did)

    def feed(self, sources, **rule):
        generator = record("feed.generator", did=self.addresses["generator"], displayName="Skewed")
        uri = self.write(sources[0], [generator])[0]["uri"]
        plan = {"uri": uri, "sources": [source.did for source in sources], **rule}
        self._http.post(f"{self.addresses['control']}/feed", json=plan).raise_for_status()
        return uri

    def settle(self):
        """Wait until all that was written is indexed."""
        self._http.post(f"{self.addresses['control']}/settle").raise_for_status()

    def _call(self, method, body, account=None):
        headers = {"Authorization": f"Bearer {account.token}"} if account else {}
        reply = self._http.post(f"{self.server}/xrpc/{method}", json=body, headers=headers)
        assert reply.is_success, reply.text
        return reply.json()


def record(kind, at=None, **fields):
    created = (at or datetime.now(UTC)).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"$type": f"app.bsky.{kind}", "createdAt": created, **fields}


def expired(token):
    """The token as it will be once its time is up, signed with the development network's published key."""

    def encoded(raw):
        return base64.urlsafe_b64encode(raw).decode().rstrip("=")

    header, claims, _ = token.split(".")
    claims = json.loads(base64.urlsafe_b64decode(claims + "==")) | {"iat": 1, "exp": 2}
    signed = f"{header}.{encoded(json.dumps(claims).encode())}"
    return f"{signed}.{encoded(hmac.digest(b'jwt-secret', signed.encode(), 'sha256'))}"
