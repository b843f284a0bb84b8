"""A JSON-RPC proxy on loopback that misbehaves on request.

A fault is a function from a `Call` to a `Reply`, or to None to hang up. It may `forward` the call
to the real node or not: `unheard` requests never happened, and `after(fault)` ones did.
"""

import json
import math
import secrets
import threading
import time
from base64 import b64decode
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from solders.transaction import VersionedTransaction

ALWAYS = math.inf


class Reply(NamedTuple):
    body: str
    status: int = 200
    headers: tuple = (("Content-Type", "application/json"),)


class Call:
    def __init__(self, proxy, request, connection):
        self.proxy, self.request, self.connection = proxy, request, connection
        self.method, self.params = request["method"], request.get("params", [])
        self.at = time.monotonic()

    @property
    def transaction(self):
        return VersionedTransaction.from_bytes(b64decode(self.params[0]))

    @property
    def signature(self):
        return str(self.transaction.signatures[0])

    def forward(self):
        """The real node's answer."""
        with closing(HTTPConnection(self.proxy.upstream, timeout=60)) as node:
            node.request(
                "POST", "/", json.dumps(self.request), {"Content-Type": "application/json"}
            )
            answer = json.load(node.getresponse())
        self.proxy.first_answers.setdefault(self.question, json.dumps(answer))
        return answer

    @property
    def question(self):
        """The request as a careless cache sees it: without `minContextSlot`."""
        params = [
            {**each, "minContextSlot": None} if isinstance(each, dict) else each
            for each in self.params
        ]
        return hash(json.dumps([self.method, params], sort_keys=True))

    def reply(self, **answer):
        return Reply(json.dumps({"jsonrpc": "2.0", **answer, "id": self.request["id"]}))


@dataclass
class Rule:
    fault: Any
    method: str | None
    times: float
    skip: int
    fired: int = 0


class Proxy:
    """A context manager. Its `url` holds an API key, as a provider's would."""

    def __init__(self, upstream_url):
        self.upstream = urlsplit(upstream_url).netloc
        self.calls = []
        self.on_call = lambda call: None
        self.first_answers = {}
        self._rules = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self.api_key = secrets.token_hex(16)
        port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{port}/v2/{self.api_key}?api-key={self.api_key}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def inject(self, fault, method=None, times=ALWAYS, skip=0):
        """Apply `fault` to calls of `method`, or of any. Where rules overlap, the newest wins."""
        rule = Rule(fault, method, times, skip)
        with self._lock:
            self._rules.insert(0, rule)
        return rule

    def heal(self, *rules):
        with self._lock:
            for rule in rules or self._rules:
                rule.times = rule.fired
            self._rules = [rule for rule in self._rules if rule.fired < rule.times]

    def heard(self, method):
        return [call for call in self.calls if call.method == method]

    def fault_for(self, call):
        self.on_call(call)
        with self._lock:
            self.calls.append(call)
            for rule in self._rules:
                if rule.method in (None, call.method) and rule.fired < rule.times:
                    if rule.skip == 0:
                        rule.fired += 1
                        return rule.fault
                    rule.skip -= 1
        return faithful


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError, json.JSONDecodeError):  # the worker or the node was killed
            super().handle()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(self.server.proxy, request, self.connection)
        if (reply := self.server.proxy.fault_for(call)(call)) is None:
            self.close_connection = True
            return
        body = reply.body.encode()
        self.send_response_only(reply.status)
        for name, value in (*reply.headers, ("Content-Length", len(body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def faithful(call):
    return call.reply(**call.forward())


def unheard(call):
    return None


def after(fault):
    """It happened, but `fault` is what the caller sees."""

    def happened(call):
        call.forward()
        return fault(call)

    return happened


def hang(call):
    """Say nothing until the caller gives up."""
    call.connection.recv(1)


def html_page(status):
    def page(call):
        body = f"<html><h1>Bad gateway</h1>No route for {call.proxy.url}</html>"
        return Reply(body, status, (("Content-Type", "text/html"),))

    return page


def cut_short(call):
    return Reply(faithful(call).body[:-9])


def too_many_requests(retry_after):
    return lambda call: Reply("Too many requests", 429, (("Retry-After", retry_after),))


def error(code, message="Something went wrong", **data):
    return lambda call: call.reply(error={"code": code, "message": message} | data)


def with_status(status, fault):
    """The same answer, under another HTTP status."""
    return lambda call: fault(call)._replace(status=status)


def capped(most, refusal):
    """For a method that takes a list of keys: a plan that allows only so many."""
    return lambda call: refusal(call) if len(call.params[0]) > most else faithful(call)


def one_in(seconds):
    """A plan that allows one call in so many seconds, and does not say when to come back."""
    lock, free_at = threading.Lock(), 0.0

    def limited(call):
        nonlocal free_at
        with lock:
            if is_allowed := call.at >= free_at:
                free_at = call.at + seconds
        return faithful(call) if is_allowed else Reply("Too many requests", 429, ())

    return limited


def without_data(call):
    answer = call.forward()
    answer.get("error", {}).pop("data", None)
    return call.reply(**answer)


def dropped(call):
    """For sendTransaction: the node takes it, and no leader ever sees it."""
    return call.reply(result=call.signature)


def misreported(call):
    """For sendTransaction: it lands, and the node says that it can't."""
    refusal = {"err": {"InstructionError": [0, "ProgramFailedToComplete"]}}
    return after(error(-32002, "Transaction simulation failed", data=refusal))(call)


def forgetting(signatures=None):
    """For getSignatureStatuses: the node has no record of these, or of any."""
    return _blanking(signatures)


def hiding(*addresses):
    """For getMultipleAccounts: these accounts seem not to exist."""
    return _blanking(set(map(str, addresses)))


def _blanking(keys):
    def blank(call):
        answer = call.forward()
        for place, key in enumerate(call.params[0] if "result" in answer else ()):
            if keys is None or key in keys:
                answer["result"]["value"][place] = None
        return call.reply(**answer)

    return blank


def stale(call):
    """A node that lags, behind a cache: the first answer that this question ever got."""
    first = call.proxy.first_answers.get(call.question)
    return call.reply(**json.loads(first)) if first else faithful(call)
