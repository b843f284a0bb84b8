"""An archive after very many sweeps, on an S3 server that is 20 ms away."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch
from urllib.parse import urlsplit
from uuid import uuid4

from bench.lab import Lab, Stack
from bench.meters import seconds
from bench.results import Count, Figure, Findings, Target
from bench.sweeps import Sweep, sweeps
from moorlog.archive import objects
from moorlog.archive.bucket import Bucket, _S3Bucket, open_bucket
from moorlog.audit.archive import ArchiveReader
from moorlog.audit.report import audit
from moorlog.dev.environment import inherited_env
from moorlog.dev.folder import free_port
from moorlog.dev.process import Process
from moorlog.ops.upkeep import keep_up
from moorlog.restore.restore import restore
from tests.support.recovery import site_of
from tests.support.s3 import BUCKET, s3_server

_DELAY = 0.020
_UPLOADERS = 8


class _Audit(NamedTuple):
    seconds: float
    archive_seconds: float
    requests: int  # for objects
    megabytes: float


class _Aged(NamedTuple):
    objects: int
    audits: list[_Audit]
    restore_seconds: float
    unpacked_restore_seconds: float | None
    faults: int


@contextmanager
def _distant_s3(lab: Lab) -> Iterator[str]:
    """Points `s3://` at the server through the delay. Yields its address without that."""
    folder, port = lab.folder(), free_port()
    with s3_server(folder) as variables:  # type: ignore[no-untyped-call, unused-ignore]
        near = variables["AWS_ENDPOINT_URL"]
        arguments = map(str, (port, urlsplit(near).port, _DELAY))
        env = inherited_env() | {"PYTHONPATH": str(Path(__file__).parents[2])}
        command = [sys.executable, "-m", "bench.delay", *arguments]
        delay = Process("delay", command, folder / "logs" / "delay.log", env)
        try:
            with patch.dict(os.environ, variables, AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}"):
                yield near
        finally:
            delay.kill()


def _upload(near: str, found: Iterable[tuple[str, bytes]]) -> str:
    """Returns the new archive's address."""
    with patch.dict(os.environ, AWS_ENDPOINT_URL=near):
        bucket = open_bucket(url := f"s3://{BUCKET}/{uuid4()}")
    with ThreadPoolExecutor(_UPLOADERS) as threads:
        list(threads.map(lambda each: bucket.put(*each), found))
    return url


def _files(folder: Path, pattern: str = "**/*") -> Iterator[tuple[str, bytes]]:
    paths = filter(Path.is_file, folder.glob(pattern))
    return ((str(path.relative_to(folder)), path.read_bytes()) for path in paths)


def _store(stack: Stack, some: Iterable[Sweep], also: list[tuple[str, bytes]] | None) -> None:
    for sweep in some:
        for name, data in sweep:
            (stack.archive / name).parent.mkdir(parents=True, exist_ok=True)
            (stack.archive / name).write_bytes(data)
        if also is not None:
            also += sweep


def _daily_audit(stack: Stack, url: str, new: list[str]) -> tuple[_Audit, int]:
    stack.sql.execute("DELETE FROM audited_objects WHERE name = ANY(%s)", [new])
    sizes, spent = [], []
    get, read_listed = _S3Bucket.get, ArchiveReader.read_listed

    def counted_get(bucket: _S3Bucket, name: str) -> bytes | None:
        sizes.append(len((data := get(bucket, name)) or b""))
        return data

    with (
        site_of(stack, archive_url=url, master_key="") as site,
        patch.object(_S3Bucket, "get", counted_get),
        patch.object(
            ArchiveReader, "read_listed", lambda it: spent.append(seconds(read_listed, it))
        ),
    ):
        began = time.perf_counter()
        report = audit(site, is_daily=True)
        elapsed = time.perf_counter() - began
    return _Audit(elapsed, sum(spent), len(sizes), sum(sizes) / 1e6), len(report.findings)


def _restore(lab: Lab, stack: Stack, url: str, memories: int) -> tuple[float, int]:
    with lab.empty_database() as empty, site_of(stack, archive_url=url, database_url=empty) as site:
        began = time.perf_counter()
        done = restore(site, lambda move: None)
        faults = len(done.audit.findings) + abs(done.memories - memories) + (not done.audit.parity)
        return time.perf_counter() - began, faults


def _most_sweeps(lab: Lab) -> int:
    return lab.scale.leaves // 10


def _names(bucket: Bucket) -> set[str]:
    return set(objects.names(bucket, *objects.FOLDERS))


def _age(lab: Lab, near: str, number: int, *, also_unpacked: bool) -> _Aged:
    """All but the last day is packed, and then all but the last hour, as the workers would have."""
    day = _most_sweeps(lab) * 2_880 // 100_000
    hour, unpacked = day // 24, list[tuple[str, bytes]]() if also_unpacked else None
    with lab.stack() as stack:
        made, bucket = sweeps(stack, number), open_bucket(stack.archive.as_uri())
        _store(stack, islice(made, number - day), unpacked)
        keep_up(stack.engine, bucket, now=True)
        old = _names(bucket)
        _store(stack, islice(made, day - hour), unpacked)
        keep_up(stack.engine, bucket, now=True)
        _store(stack, made, unpacked)
        names, url = _names(bucket), _upload(near, _files(stack.archive))
        stack.rest()
        _, *audits = (
            _daily_audit(stack, url, list(names - old)) for _ in range(lab.scale.repeats + 1)
        )
        elapsed, faults = _restore(lab, stack, url, number)
        faults, slow = faults + sum(found for _, found in audits), None
        if unpacked:
            url = _upload(near, [*unpacked, *_files(stack.archive, "*.json")])
            slow, more = _restore(lab, stack, url, number)
            faults += more
    return _Aged(len(names), [each for each, _ in audits], elapsed, slow, faults)


def packed(lab: Lab) -> Findings:
    many, few = _most_sweeps(lab), _most_sweeps(lab) // 10
    with _distant_s3(lab) as near:
        small = _age(lab, near, few, also_unpacked=True)
        large = _age(lab, near, many, also_unpacked=False)
    work, share = f"objects in the archive after {many:,} sweeps", Target("within", 0.01)
    yield Figure("packed.objects", work, "", [large.objects], "unpacked", [2 * many], share)
    yield Count(f"{work}, for each 100 unpacked", 100 * large.objects / (2 * many), 1)
    for field, unit, what in [
        ("requests", "", "objects that a daily audit reads"),
        ("megabytes", "MB", "what a daily audit reads of the archive"),
        ("archive_seconds", "s", "a daily audit's reading of the archive"),
        ("seconds", "s", "the whole daily audit, with its check of every row in Postgres"),
    ]:
        ours, theirs = ([getattr(it, field) for it in side.audits] for side in (large, small))
        work, beside = f"{what}, after {many:,} sweeps", f"after {few:,}"
        yield Figure(f"packed.audit.{field}", work, unit, ours, beside, theirs, Target("within", 2))
    slow, faster = small.unpacked_restore_seconds or 0, Target("faster", 10)
    work = f"restore after {few:,} sweeps"
    yield Figure("packed.restore", work, "s", [small.restore_seconds], "unpacked", [slow], faster)
    work, beside = f"restore after {many:,} sweeps", f"ten times the unpacked {few:,}"
    yield Figure(
        "packed.restore.many", work, "s", [large.restore_seconds], beside, [10 * slow], faster
    )
    yield Count("faults in audits and restores of a packed archive", small.faults + large.faults, 0)
