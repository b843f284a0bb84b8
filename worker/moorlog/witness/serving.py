"""What a witness serves: its metrics, and its copy of the ledger by the API's own two routes."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from socket import AF_INET, AF_INET6
from socketserver import ThreadingMixIn
from typing import Any, get_args
from urllib.parse import parse_qsl
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec
from prometheus_client import CollectorRegistry, Gauge, make_wsgi_app

from moorlog.errors import InputError
from moorlog.proof import tree
from moorlog.proof.evidence import Kind
from moorlog.protocol.ledger import MAX_PAGE_ENTRIES, LedgerEntry, LedgerPage
from moorlog.protocol.views import Consistency
from moorlog.store.witness_file import open_file
from moorlog.witness.ledger_copy import LedgerCopy
from moorlog.witness.watching import FILE_NAME, Report
from moorlog.wording import counted

_MOST_AT_ONCE = 4


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._ledger = self._gauge("ledger_entries", "Entries that the chain counts.")
        self._replayed = self._gauge("replayed_entries", "Entries that the witness has checked.")
        self._withheld = self._gauge("withheld_entries", "Entries on the chain, but not served.")
        self._findings = self._gauge("findings", "Entries that break the ledger's rules.", "kind")
        self._checked = self._gauge("last_check_timestamp_seconds", "When a check last ended.")

    def show(self, report: Report) -> None:
        self._ledger.set(report.ledger.size)
        self._replayed.set(report.replayed)
        self._withheld.set(report.ledger.size - report.replayed if report.withheld else 0)
        for kind in get_args(Kind):
            if kind != "withheld":
                self._findings.labels(kind).set(report.findings.get(kind, 0))
        self._checked.set(time.time())

    def _gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(f"moorlog_witness_{name}", text, labels, registry=self.registry)


def _page(copy: LedgerCopy, query: Mapping[str, str]) -> LedgerPage:
    start, limit = _numbers(query, {"from": 0, "limit": MAX_PAGE_ENTRIES})
    if limit < 1:
        raise InputError("limit must be at least 1")
    end = min(start + min(limit, MAX_PAGE_ENTRIES), size := copy.size)
    entries = [
        LedgerEntry(entry.hex(), [each.hex() for each in tree.split_hashes(proof)])
        for entry, proof in copy.entries(start, end)
    ]
    return LedgerPage(entries, end if end < size else None)


def _consistency(copy: LedgerCopy, query: Mapping[str, str]) -> Consistency:
    old_size, new_size = _numbers(query, {"from": None, "to": None})
    if old_size > new_size:
        raise InputError("from must not be greater than to")
    if new_size > copy.size:
        raise LookupError(f"the witness has copied only {counted(copy.size, 'entry')} so far")
    spans = tree.consistency_spans(old_size, new_size) if old_size else []
    return Consistency([each.hex() for each in copy.hashes(spans)])


def _numbers(query: Mapping[str, str], defaults: Mapping[str, int | None]) -> list[int]:
    if set(query) - set(defaults):
        raise InputError(f"the only parameters are {' and '.join(defaults)}")
    texts = {name: query.get(name, str(default)) for name, default in defaults.items()}
    for name, text in texts.items():
        if not (text.isascii() and text.isdigit() and len(text) < 19):
            raise InputError(f"{name} must be a whole number")
    return list(map(int, texts.values()))


class _App:
    def __init__(self, folder: Path, metrics: Metrics, hurry: threading.Event) -> None:
        self._hurry = hurry
        self._path = folder / FILE_NAME
        self._metrics = make_wsgi_app(metrics.registry)
        self._turns = threading.Semaphore(_MOST_AT_ONCE)

    def __call__(self, request: WSGIEnvironment, respond: StartResponse) -> Any:
        if request["PATH_INFO"] == "/metrics":
            return self._metrics(request, respond)
        status, answer = self._answer(request)
        headers = [("Content-Type", "application/json"), ("Access-Control-Allow-Origin", "*")]
        respond(status, headers + [("Retry-After", "1")] * status.startswith("503"))
        return [msgspec.json.encode(answer)]

    def _answer(self, request: WSGIEnvironment) -> tuple[str, object]:
        routes = {"/v1/ledger": _page, "/v1/ledger/consistency": _consistency}
        route = routes.get(request["PATH_INFO"])
        if route is None or request["REQUEST_METHOD"] != "GET":
            return "404 Not Found", {"error": f"a witness serves {', '.join(routes)} and /metrics"}
        query = dict(parse_qsl(request["QUERY_STRING"], keep_blank_values=True))
        try:
            with self._turns, open_file(self._path, read_only=True) as file:
                answer = route(LedgerCopy(file), query)
        except InputError as error:
            return "400 Bad Request", {"error": str(error)}
        except LookupError as error:
            # The reader's node is a little ahead. Its client will ask again, after the next check.
            self._hurry.set()
            return "503 Service Unavailable", {"error": str(error)}
        if answer == LedgerPage([], None):  # likewise
            self._hurry.set()
        return "200 OK", answer


class _Handler(WSGIRequestHandler):
    timeout = 30

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serve(
    host: str, port: int, folder: Path, metrics: Metrics, hurry: threading.Event
) -> Iterator[int]:
    """Serve from background threads, and yield the port. `hurry` is set if the copy is behind."""

    class Server(ThreadingMixIn, WSGIServer):
        daemon_threads = True
        address_family = AF_INET6 if ":" in host else AF_INET

        def handle_error(self, request: Any, client_address: Any) -> None:
            """A reader who hangs up or says nothing is no news."""

    with Server((host, port), _Handler) as server:
        server.set_app(_App(folder, metrics, hurry))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
