"""Threshold custody: the master key split k of n, with a share for each key server."""

import hmac
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import contextmanager
from threading import Thread
from typing import NamedTuple

import structlog
from Crypto.Protocol.SecretSharing import Shamir

from moorlog.crypto import transit
from moorlog.crypto.keys import derive
from moorlog.crypto.shares import Share, Shares
from moorlog.crypto.transit import KeyServer, KeyServerError
from moorlog.errors import InputError, MoorlogError

log = structlog.get_logger()


class CustodyError(MoorlogError):
    pass


class Answer(NamedTuple):
    """What came of asking for one share: the share itself, or a fault."""

    share: Share
    opened: bytes = b""
    fault: str | None = None

    def __repr__(self) -> str:
        return f"{self.share.server}: {self.fault or 'it opens its share'}"


def split(key: bytes, threshold: int, servers: Sequence[KeyServer]) -> Shares:
    """Every server must answer, and each share is opened again before it counts."""
    if not min(2, len(servers)) <= threshold <= len(servers):
        raise InputError(
            f"with {len(servers)} in MOORLOG_KEY_SERVERS, the threshold can't be {threshold}: "
            "it is at most their number, and over 1 unless there is just one"
        )
    _require_distinct(servers)
    shares = []
    pieces = Shamir.split(threshold, len(servers), key)
    for server, (number, piece) in zip(servers, pieces, strict=True):
        with _naming(server):
            shares.append(Share(number, server.address, server.wrap(piece), _check(piece, number)))
            _open(shares[-1], servers)
    return Shares(1, threshold, _check(key), shares)


def recover(shares: Shares, servers: Sequence[KeyServer]) -> bytes:
    """From the first servers to answer, so one that hangs holds nothing up."""
    opened, faulty = list[Answer](), list[Answer]()
    for answer in ask(shares, servers):
        (faulty if answer.fault else opened).append(answer)
        if len(opened) == shares.threshold:
            break
    else:
        raise CustodyError(
            f"the key needs {shares.threshold} of its {len(shares.shares)} shares, and the "
            f"key servers opened {len(opened)}: {'; '.join(sorted(map(repr, faulty)))}"
        )
    for answer in faulty:
        log.warning("key_server_failed", server=answer.share.server, reason=answer.fault)
    key = Shamir.combine([(each.share.number, each.opened) for each in opened])
    if not hmac.compare_digest(_check(key), shares.check):
        raise CustodyError("the shares do not make up their key: the shares file has been changed")
    return key


def ask(shares: Shares, servers: Sequence[KeyServer]) -> Iterator[Answer]:
    """Asks them all at once, and yields one answer for each share, as they come."""

    def fetch(share: Share, future: Future[bytes]) -> None:
        try:
            future.set_result(_open(share, servers))
        except Exception as error:
            future.set_exception(error)

    waiting = {Future[bytes](): share for share in shares.shares}
    for future, share in waiting.items():
        Thread(target=fetch, args=[share, future], daemon=True).start()  # so it holds up no exit
    try:
        for future in as_completed(list(waiting), transit.TIMEOUT):
            share = waiting.pop(future)
            try:
                yield Answer(share, future.result())
            except KeyServerError as error:
                yield Answer(share, fault=str(error))
    except TimeoutError:
        for share in waiting.values():
            yield Answer(share, fault=f"it did not answer in {transit.TIMEOUT} s")


def _open(share: Share, servers: Sequence[KeyServer]) -> bytes:
    """Only the settings say where a token goes, so a changed file can't send one elsewhere."""
    server = next((each for each in servers if each.address == share.server), None)
    if server is None:
        raise KeyServerError("it is not in MOORLOG_KEY_SERVERS")
    piece = server.unwrap(share.wrapped)
    if not hmac.compare_digest(_check(piece, share.number), share.check):
        raise KeyServerError("what it gave back is not its share")
    return piece


def _require_distinct(servers: Sequence[KeyServer]) -> None:
    seen: dict[str, KeyServer] = {}
    for server in servers:
        with _naming(server):
            cluster = server.cluster_id()
        if cluster in seen:
            raise InputError(
                f"{seen[cluster].address} and {server.address} are one server, "
                "which may not hold two shares"
            )
        seen[cluster] = server


@contextmanager
def _naming(server: KeyServer) -> Iterator[None]:
    try:
        yield
    except KeyServerError as error:
        raise CustodyError(f"the key was not split: {server.address}: {error}") from None


def _check(secret: bytes, number: int = 0) -> str:
    """Of a share, or with number 0 of the key. Both are random, so it helps no guess."""
    return derive(secret, f"custody check {number}").hex()
