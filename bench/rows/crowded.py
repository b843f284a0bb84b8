"""What one owner's worst requests cost the API, and a bystander who uses it meanwhile."""

import json
import socket
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from statistics import median
from threading import Event
from typing import NamedTuple
from urllib.parse import urlsplit

from solders.pubkey import Pubkey

from bench import data
from bench.lab import Lab, Stack
from bench.meters import peak_megabytes, reset_peak, seconds
from bench.results import Count, Figure, Findings, Target
from moorlog.memory.files import Record
from moorlog.memory.importing import import_records
from moorlog.proof.leaf import MAX_CONTENT_BYTES, draft
from tests.support.api import Api, Caller
from tests.support.waiting import wait_for

_BYSTANDERS_MEMORIES = 100
# Between a bystander's calls, so that it meets the load at any moment and leaves it time to run.
_THINKING_SECONDS = 0.05
_PATIENCE_SECONDS = 120
_TRY_AGAIN = {429, 503}
_EMPTY_OBJECTS = b'{"content":"x","metadata":{"a":[%b{}]}}' % (b"{}," * (4 * 2**20 // 3 - 20))


class _Load(NamedTuple):
    key: str
    name: str
    clients: int
    # One request, which gives its status, or 0 if it got none.
    send: Callable[[Caller], int]
    # What it gets unless it is told to try again.
    status: int
    cached_megabytes: float = 0


def _post(caller: Caller, path: str, body: bytes) -> int:
    """The answer is not parsed, which would hold up the bystander in this process."""
    address = urlsplit(caller.url).netloc
    with (
        closing(HTTPConnection(address, timeout=_PATIENCE_SECONDS)) as connection,
        suppress(OSError, HTTPException),
    ):
        connection.request("POST", path, body, {"Authorization": f"Bearer {caller.token}"})
        answer = connection.getresponse()
        while answer.read(65_536):
            pass
        return answer.status
    return 0


def _send_empty_objects(caller: Caller) -> int:
    return _post(caller, "/v1/memories", _EMPTY_OBJECTS)


def _stall(caller: Caller) -> int:
    """Announces 4 MiB and sends all but the last of it."""
    head = (
        f"POST /v1/memories HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {caller.token}\r\n"
        f"Content-Length: {len(_EMPTY_OBJECTS)}\r\n\r\n"
    )
    address = "127.0.0.1", urlsplit(caller.url).port
    with socket.create_connection(address, _PATIENCE_SECONDS) as connection, suppress(OSError):
        with suppress(ConnectionError):  # it was refused before it was all sent
            connection.sendall(head.encode())
            connection.sendall(memoryview(_EMPTY_OBJECTS)[:-1])
        return int(connection.recv(12)[9:] or 0)
    return 0


def _recall(mode: str, query: str) -> Callable[[Caller], int]:
    body = json.dumps({"query": query, "mode": mode}).encode()
    return lambda caller: _post(caller, "/v1/recall", body)


def _loads(large: int) -> list[_Load]:
    recalls = f"recalls over {large} memories of 1 MiB"
    # The cache holds at least the log's text.
    cached = large * MAX_CONTENT_BYTES / 1e6
    return [
        _Load("objects", "40 clients send 4 MiB of `{},`", 40, _send_empty_objects, 400),
        _Load("stalled", "200 bodies stall", 200, _stall, 408),
        _Load("ranked", f"16 ranked {recalls}", 16, _recall("ranked", "tea"), 200, cached),
        _Load("substring", f"16 substring {recalls}", 16, _recall("substring", "ale"), 200),
    ]


def _watch(writer: Caller, reader: Caller, duration: float) -> dict[str, float]:
    """Each call's median milliseconds. They are two owners, so the recalled log doesn't grow."""
    calls: dict[str, Callable[[], object]] = {
        "write": lambda: writer.remember(data.memory()[0]),
        "recall": lambda: reader.recall("a short answer"),
    }
    times: dict[str, list[float]] = {name: [] for name in calls}
    end = time.monotonic() + duration
    while time.monotonic() < end:
        for name, call in calls.items():
            time.sleep(_THINKING_SECONDS)
            times[name].append(seconds(call))
    return {name: 1000 * median(each) for name, each in times.items()}


class _Trial(NamedTuple):
    idle_ms: dict[str, float]
    loaded_ms: dict[str, float]
    idle_megabytes: float
    peak_megabytes: float
    statuses: Counter[int]


def _try(stack: Stack, load: _Load, owner: Pubkey, reader: Pubkey, duration: float) -> _Trial:
    """In a new process, so that no load finds memory that another has freed."""
    api, is_over = Api(stack).ready(), Event()
    loader, bystanders = api.caller(owner), (api.caller(), api.caller(reader))

    def keep_sending() -> Counter[int]:
        statuses = Counter([load.send(loader)])
        while not is_over.is_set():
            statuses[load.send(loader)] += 1
        return statuses

    _watch(*bystanders, duration / 8)  # loads the model, and fills the cache
    idle_ms = _watch(*bystanders, duration / 4)
    reset_peak(api.process)
    idle_megabytes = peak_megabytes(api.process)
    with ThreadPoolExecutor(load.clients) as pool:
        clients = [pool.submit(keep_sending) for _ in range(load.clients)]
        try:
            loaded_ms = _watch(*bystanders, duration)
        finally:
            is_over.set()
    statuses = sum((client.result() for client in clients), Counter[int]())
    # The owner must be served in the end, and by then the cache that is allowed for is full.
    wait_for(lambda: statuses[load.status] or statuses.update([load.send(loader)]), timeout=600)
    peak = peak_megabytes(api.process)
    api.process.stop()
    return _Trial(idle_ms, loaded_ms, idle_megabytes, peak, statuses)


def crowded(lab: Lab) -> Findings:
    """Each load runs once, since a bystander's time is already the median of many calls."""
    owner, reader = data.owners(2)
    with lab.stack() as stack:
        large = range(lab.scale.large_memories)
        import_records(stack.vault, (Record(owner, draft(data.large_content())) for _ in large))
        data.grow(stack, {reader: _BYSTANDERS_MEMORIES})
        # Embedding leaves a process larger, which would flatter the first trial.
        first = Api(stack).ready()
        first.caller(reader).recall("tea")
        first.process.stop()
        stack.rest()
        for load in _loads(len(large)):
            yield from _findings(load, _try(stack, load, owner, reader, lab.scale.seconds))


def _findings(load: _Load, trial: _Trial) -> Findings:
    key, during = f"crowded.{load.key}", f"while {load.name}"
    for call, idle in trial.idle_ms.items():
        work, loaded = f"a bystander's {call}, median, {during}", trial.loaded_ms[call]
        yield Figure(f"{key}.{call}", work, "ms", [loaded], "idle", [idle], Target("within", 5))
    peak, floor = trial.peak_megabytes, trial.idle_megabytes + load.cached_megabytes
    work, beside = f"the API's peak {during}", "idle" + " + cache" * bool(load.cached_megabytes)
    yield Figure(f"{key}.memory", work, "MB", [peak], beside, [floor], Target("over", 300))
    yield Count(f"MB over {beside}, {during}", peak - floor, 300)
    wrong = trial.statuses.keys() - {load.status} - _TRY_AGAIN
    requests = sum(trial.statuses[status] for status in wrong)
    yield Count(f"requests with no answer or a wrong one, {during}", requests, 0)
