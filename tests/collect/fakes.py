"""Small stand-ins on loopback, for the faults that a real server cannot be made to show."""

import json
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)
PASSWORD = "s3cr3t-password"


@dataclass(frozen=True)
class Request:
    path: str
    query: dict
    headers: dict
    body: bytes

    @property
    def token(self):
        return self.headers.get("authorization", "").removeprefix("Bearer ")


@dataclass(frozen=True)
class Answer:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


class Server(ThreadingHTTPServer):
    """`routes` maps the end of a path to JSON, an `Answer`, or a function that gives either."""

    request_queue_size = 256

    def __init__(self, delay=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes, self.requests, self.delay = {}, [], delay
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # clients are killed on purpose

    def asked(self, ending):
        return [request for request in self.requests if request.path.endswith(ending)]

    def answer(self, request):
        self.requests.append(request)
        time.sleep(self.delay)
        endings = [ending for ending in self.routes if request.path.endswith(ending)]
        found = self.routes[max(endings, key=len)] if endings else Answer({"error": "NotFound"}, 404)
        found = found(request) if callable(found) else found
        return found if isinstance(found, Answer) else Answer(found)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        address = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.answer(Request(address.path, dict(parse_qsl(address.query)), headers, sent))
        text = isinstance(answer.body, str)
        body = (
            answer.body
            if isinstance(answer.body, bytes)
            else (answer.body if text else json.dumps(answer.body)).encode()
        )
        self.send_response(answer.status)
        usual = {"Content-Type": "text/html" if text else "application/json", "Content-Length": len(body)}
        for name, value in (usual | answer.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


def in_turn(*answers):
    """A route that gives these answers in order, and the last one ever after."""
    left = list(answers)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


def actor(handle):
    return {"did": f"did:plc:{handle.partition('.')[0]}", "handle": handle}


def entry(number, handle="news.test", at=None, **fields):
    """A Bluesky feed entry. A higher number is older."""
    at = (at or NOON - timedelta(minutes=10 * number)).isoformat()
    post = {
        "uri": f"at://{actor(handle)['did']}/app.bsky.feed.post/{number}",
        "cid": f"cid{number}",
        "author": actor(handle),
        "record": {"text": f"Post {number}", "createdAt": at},
        "indexedAt": at,
    }
    return {"post": post | fields}


def page(numbers, cursor=None):
    return {"feed": [entry(number) for number in numbers]} | ({"cursor": cursor} if cursor else {})


def bluesky_routes():
    """A Bluesky at which everyone can log in, follows news.test, and sees its five posts."""

    def log_in(request):
        given = json.loads(request.body)
        if given["password"] != PASSWORD:
            return Answer(
                {"error": "AuthenticationRequired", "message": "Invalid identifier or password"}, 401
            )
        return actor(given["identifier"]) | {"accessJwt": f"jwt-{given['identifier']}", "refreshJwt": "again"}

    def profile(request):
        name = request.query["actor"]
        return actor(f"{name[8:]}.test" if name.startswith("did:") else name) | {"postsCount": 5}

    return {
        "createSession": log_in,
        "getTimeline": page(range(1, 6)),
        "getPreferences": {
            "preferences": [{"$type": "app.bsky.actor.defs#interestsPref", "tags": ["art", "news"]}]
        },
        "getProfile": profile,
        "getAuthorFeed": page(range(1, 6)),
        "getFollows": {"follows": [actor("news.test")]},
    }


def study_file(path, *, viewers=(), sources=(), treatments=(), schedule=None, **settings):
    """Write a study file. A viewer or source is a mapping, or a name."""

    def lines(table):
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())

    text = lines({"platform": "bluesky"} | settings) + "[schedule]\n" + lines(schedule or {})
    for kind, tables in {"viewers": viewers, "sources": sources, "treatments": treatments}.items():
        for table in tables:
            text += f"[[{kind}]]\n" + lines({"name": table} if isinstance(table, str) else table)
    path.write_text(text)
    return path
