"""The SDK's calls that fetch from the server, and then have the `Verifier` check the answer."""

import time
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from moorlog.client import calls
from moorlog.client.errors import ApiError, StalledError
from moorlog.client.http import Http
from moorlog.client.steps import Pause, Steps, blocking
from moorlog.client.verifier import Verified, Verifier
from moorlog.proof.bundle import Bundle, FalseProofError, PendingError, UnknownError
from moorlog.proof.erasure import BareLeaves
from moorlog.proof.tree import EMPTY_TIP, Frontier
from moorlog.protocol.views import Consistency, MemoryView

_FIRST_POLL = 0.1
_LONGEST_POLL = 2.0


@dataclass(frozen=True, slots=True)
class VerifiedLog:
    # The first `anchored_count` memories are exactly those on the chain. The rest are unchecked.
    anchored_count: int
    pending_count: int
    root: str
    # Each is named by a later record, though that record may itself still be pending.
    erased_count: int = 0


def verify(http: Http, verifier: Verifier, memory: str | Bundle) -> Steps[Verified]:
    """A bundle is checked as it is, without the server."""
    if isinstance(memory, Bundle):
        return (yield from blocking(partial(verifier.verify, memory)))
    bundle = yield from calls.get_proof(http, memory)
    try:
        return (yield from blocking(partial(verifier.verify, bundle, memory)))
    except PendingError:
        yield from calls.refuse_if_stalled(http, memory)
        raise
    except UnknownError as error:
        if error.step != 4 or not (linked := (yield from _link_to_tip(http, verifier, bundle))):
            raise
    return (yield from blocking(partial(verifier.verify, linked, memory)))


def _link_to_tip(http: Http, verifier: Verifier, bundle: Bundle) -> Steps[Bundle | None]:
    """For a node that keeps no history, and whose tip is not the one that the server saw."""
    tip = yield from blocking(verifier.read_tip)
    path = f"/v1/consistency?from={bundle.batch_count}&to={tip.size}"
    try:
        return replace(bundle, consistency=(yield from http.ask(Consistency, path)).proof)
    except ApiError:
        return None


def verify_log(http: Http, verifier: Verifier) -> Steps[VerifiedLog]:
    # The tip comes first: the log only grows, so whatever is read later must cover it.
    tip = yield from blocking(verifier.read_tip)
    log, frontier, is_said_anchored = calls.LogReader(http, calls.Listing()), Frontier(), False
    bare = BareLeaves()
    while log.has_more:
        page = yield from log.next_page()
        for entry in page:
            if isinstance(entry, MemoryView):
                bare.add_whole(entry.id, entry.metadata)
            else:
                bare.add_bare(entry.id, entry.leaf_index, entry.erased_by or "")
        covered = page[: tip.size - frontier.size]
        frontier, _ = frontier.fold(bytes.fromhex("".join(view.id for view in covered)))
        is_said_anchored |= any(view.anchored for view in page)
    bare.finish()
    if tip == EMPTY_TIP:
        if is_said_anchored:
            raise UnknownError(3, "the RPC node knows no log of this owner; it may lag")
        raise PendingError(3, "nothing in this owner's log is anchored yet")
    if frontier.size < tip.size:
        raise FalseProofError(
            4, f"the chain counts {tip.size} memories, but the server gave only {frontier.size}"
        )
    if frontier.tip != tip:
        found = frontier.root.hex()
        raise FalseProofError(
            4, f"at {tip.size} leaves the chain has root {tip.root.hex()}, not {found}"
        )
    return VerifiedLog(tip.size, log.count - tip.size, tip.root.hex(), bare.count)


def wait_until_anchored(
    http: Http, verifier: Verifier | None, memory_id: str, timeout: float
) -> Steps[MemoryView]:
    deadline, pause = time.monotonic() + timeout, _FIRST_POLL
    while True:
        try:
            if not (view := (yield from calls.get(http, memory_id))).anchored:
                yield from calls.refuse_if_stalled(http, memory_id)
                raise PendingError(2, f"the memory is not anchored after {timeout:g} s")
            if verifier:
                yield from verify(http, verifier, memory_id)
            return view
        except StalledError:
            raise
        except (PendingError, UnknownError):
            if (left := deadline - time.monotonic()) <= 0:
                raise
        yield Pause(min(pause, left))
        pause = min(pause * 1.5, _LONGEST_POLL)
