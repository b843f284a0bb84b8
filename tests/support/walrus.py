"""A stand-in for Walrus on loopback: a publisher, an aggregator behind a CDN, and a storage node.

It follows Walrus 1.56's documentation and source, traps included. It has never met the network.
"""

import json
import secrets
import threading
from base64 import urlsafe_b64encode
from collections import defaultdict, deque
from contextlib import ExitStack
from dataclasses import dataclass
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import jwt

MOST_BYTES, MOST_EPOCHS = 10 * 1024 * 1024, 53
SERVICES = "publisher", "aggregator", "node"
OWNER = "0x" + "ab" * 32


@dataclass
class Blob:
    data: bytes
    end_epoch: int  # exclusive
    is_deletable: bool
    owner: str | None


class StandIn:
    """A context manager. Epochs pass only when `epoch` is set.

    Each of `faults[service]` spoils one request. It is a status, or a function that gets the true
    answer's maker, and returns a status and a body. A service in `down` drops every connection.
    """

    def __init__(self):
        self.epoch, self.blobs, self.bills = 7, {}, []
        self.faults, self.down = defaultdict(deque), set()
        self.stale_reads = 1  # how often the CDN says 404 for a blob that was just written
        self._secret, self._tokens = secrets.token_bytes(32), set()
        self._not_found, self._cached, self._cleanup = {}, {}, ExitStack()

    def __enter__(self):
        self.env = {
            "MOORLOG_WALRUS_JWT_SECRET": f"0x{self._secret.hex()}",
            "MOORLOG_WALRUS_OWNER": OWNER,
        }
        for service in SERVICES:
            server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler(service))
            threading.Thread(
                target=self._cleanup.enter_context(server).serve_forever, args=[0.01]
            ).start()
            self._cleanup.callback(server.shutdown)
            self.env[f"MOORLOG_WALRUS_{service.upper()}_URL"] = (
                f"http://127.0.0.1:{server.server_port}"
            )
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def live(self):
        return {name: blob for name, blob in self.blobs.items() if self.epoch < blob.end_epoch}

    def flush_cdn(self):
        """What it does a day after a blob's end."""
        self._cached.clear()

    def _publisher(self, request, path, query, body):
        if (request.command, path) != ("PUT", "/v1/blobs"):
            return 404, b""
        if refusal := self._check_token(request.headers.get("Authorization", "")):
            return refusal, b""
        if query.keys() - {"epochs", "permanent", "deletable", "send_object_to"}:
            return 400, b""
        if len(body) > MOST_BYTES:
            return 413, b""
        if not 1 <= (epochs := int(query.get("epochs", 1))) <= MOST_EPOCHS:
            return 500, b""
        blob_id = urlsafe_b64encode(sha256(b"walrus" + body).digest()).decode().rstrip("=")
        end, is_deletable = self.epoch + epochs, query.get("permanent") != "true"
        held = self.live().get(blob_id)
        if held and not (is_deletable or held.is_deletable) and held.end_epoch >= end:
            return 200, {"alreadyCertified": {"blobId": blob_id, "endEpoch": held.end_epoch}}
        self.blobs[blob_id] = Blob(body, end, is_deletable, query.get("send_object_to"))
        self.bills.append((blob_id, epochs * (4.5 * len(body) + 64e6)))
        self._not_found[blob_id] = 0 if held else self.stale_reads
        created = {
            "id": "0x" + secrets.token_hex(32),
            "blobId": blob_id,
            "registeredEpoch": self.epoch,
            "storage": {"startEpoch": self.epoch, "endEpoch": end},
            "deletable": is_deletable,
        }
        return 200, {"newlyCreated": {"blobObject": created}}

    def _check_token(self, header):
        try:
            required = {"require": ["exp", "jti"]}
            claims = jwt.decode(header.removeprefix("Bearer "), self._secret, ["HS256"], required)
        except jwt.ExpiredSignatureError:
            return 504
        except jwt.InvalidTokenError:
            return 401
        is_spent = claims["jti"] in self._tokens
        self._tokens.add(claims["jti"])
        return 429 if is_spent else None

    def _aggregator(self, request, path, query, body):
        blob_id = path.removeprefix("/v1/blobs/")
        if self._not_found.get(blob_id):
            self._not_found[blob_id] -= 1
            return 404, b""
        if blob := self.live().get(blob_id):
            self._cached[blob_id] = blob.data
        return (200, self._cached[blob_id]) if blob_id in self._cached else (404, b"")

    def _node(self, request, path, query, body):
        if path == "/v1/health":
            data = {"epoch": self.epoch, "nodeStatus": "Active"}
        elif path.startswith("/v1/blobs/") and path.endswith("/status"):
            data = "nonexistent"
            if (blob := self.live().get(path.split("/")[3])) and blob.is_deletable:
                data = {"deletable": {"initialCertifiedEpoch": self.epoch}}
            elif blob:
                data = {"permanent": {"endEpoch": blob.end_epoch, "isCertified": True}}
        else:
            return 404, b""
        return 200, {"success": {"code": 200, "data": data}}

    def _handler(self, service):
        walrus, serve = self, getattr(self, f"_{service}")

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if service in walrus.down:
                    return
                url = urlsplit(self.path)

                def truth():
                    return serve(self, url.path, dict(parse_qsl(url.query)), body)

                fault = walrus.faults[service].popleft() if walrus.faults[service] else None
                if isinstance(fault, int):
                    if service == "publisher":
                        walrus._check_token(self.headers["Authorization"])  # it is spent anyway
                    status, answer = fault, b""
                else:
                    status, answer = fault(truth) if fault else truth()
                answer = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
                self.send_response_only(status)
                self.send_header("Content-Length", str(len(answer)))
                self.end_headers()
                self.wfile.write(answer)

            do_GET = do_PUT = answer

        return Handler
