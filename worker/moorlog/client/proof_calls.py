"""The SDK's calls that fetch from the server, and then have the `Verifier` check the answer."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from moorlog.client import calls
from moorlog.client.anchors import NO_LOG, Anchor, extends, other_root
from moorlog.client.errors import ApiError, NotFoundError, StalledError
from moorlog.client.http import Http
from moorlog.client.last_tips import LastTip
from moorlog.client.steps import Pause, Steps, blocking
from moorlog.client.verifier import Examined, Verified, Verifier
from moorlog.proof.bundle import Bundle, FalseProofError, PendingError, UnknownError
from moorlog.proof.erasure import BareLeaves
from moorlog.proof.ledger import tag_of
from moorlog.proof.tree import EMPTY_TIP, Frontier, ProofError, Tip, from_hex
from moorlog.protocol.ledger import TipProof
from moorlog.protocol.views import Consistency, MemoryView
from moorlog.wording import counted

# Before each further read of the ledger's account, while the server has no map of that size.
_TIP_PAUSES = (0.0, 0.25, 1.0)
_FIRST_POLL = 0.1
_LONGEST_POLL = 2.0
_LAST = "the log that this client last verified"


@dataclass(frozen=True, slots=True)
class VerifiedLog:
    # The first `anchored_count` memories are exactly those on the chain. The rest are unchecked.
    anchored_count: int
    pending_count: int
    root: str
    # The chain's word for when those existed, at the latest.
    existed_by: datetime
    # Each is named by a later record.
    erased_count: int = 0
    # Of those, how many by a record that is still pending, and so is only the server's word.
    pending_erased_count: int = 0


def verify(http: Http, verifier: Verifier, memory: str | Bundle) -> Steps[Verified]:
    """A bundle is checked as it is, without the server."""
    if isinstance(memory, Bundle):
        return (yield from blocking(partial(verifier.verify, memory)))
    last = yield from _last_tip(verifier)
    bundle = yield from calls.get_proof(http, memory)
    try:
        examined = yield from blocking(partial(verifier.examine, bundle, memory))
    except PendingError:
        yield from calls.refuse_if_stalled(http, memory)
        raise
    examined = yield from _link_to_tip(http, examined)
    verified, anchor = examined.conclude(), examined.standing.anchor
    if anchor.kind == "accounts" and verified.link == "transaction":
        return verified  # the log may have diverged, and then the server can't speak for its tip

    anchor, tip = yield from _read_tip(http, verifier, anchor, examined.standing.claim.tip.size)
    if anchor.kind == "shared":
        yield from _check_extends(http, tip, examined.batch, "the memory's batch")
    if last:
        _check_not_behind(anchor, last)
        yield from _check_extends(http, tip, last.tip, _LAST)
    yield from _keep(verifier, anchor, tip)
    return verified


def verify_log(http: Http, verifier: Verifier) -> Steps[VerifiedLog]:
    last = yield from _last_tip(verifier)
    # The tip comes first: the log only grows, so whatever is read later must cover it.
    anchor, tip = yield from _read_tip(http, verifier, (yield from blocking(verifier.read_anchor)))
    if last:
        _check_not_behind(anchor, last)
        _check_not_shorter(tip, last.tip, _LAST)
    log, bare, is_said_anchored = calls.LogReader(http, calls.Listing()), BareLeaves(), False
    frontiers = dict.fromkeys([tip.size, last.count if last else 0], Frontier())
    blanked_by, pending_erased = Counter[str | None](), 0
    while log.has_more:
        page = yield from log.next_page()
        for entry in page:
            if isinstance(entry, MemoryView):
                bare.add_whole(entry.id, entry.metadata)
                pending_erased += blanked_by.pop(entry.id, 0) * (entry.leaf_index >= tip.size)
            else:
                bare.add_bare(entry.id, entry.leaf_index, entry.erased_by or "")
                blanked_by[entry.erased_by] += 1
        for size, frontier in frontiers.items():
            covered = "".join(entry.id for entry in page[: size - frontier.size])
            frontiers[size], _ = frontier.fold(bytes.fromhex(covered))
        is_said_anchored |= any(view.anchored for view in page)
    bare.finish()
    if tip == EMPTY_TIP or anchor.time is None:
        if is_said_anchored:
            raise UnknownError(3, NO_LOG)
        raise PendingError(3, "nothing in this owner's log is anchored yet")
    if log.count < tip.size:
        raise FalseProofError(
            4, f"the chain counts {counted(tip.size)}, but the server gave only {log.count}"
        )
    if frontiers[tip.size].tip != tip:
        raise FalseProofError(4, other_root(tip, frontiers[tip.size].tip))
    if last and frontiers[last.count].tip != last.tip:
        raise _not_extended(last.tip, _LAST)
    yield from _keep(verifier, anchor, tip)
    pending = log.count - tip.size
    return VerifiedLog(tip.size, pending, tip.root.hex(), anchor.time, bare.count, pending_erased)


def _link_to_tip(http: Http, examined: Examined) -> Steps[Examined]:
    """For a node that keeps no history, and whose tip is not the one that the server saw."""
    standing = examined.standing
    if not standing.needs_proof:
        return examined
    path = "/v1/ledger/consistency" if standing.anchor.kind == "shared" else "/v1/consistency"
    try:
        proof = yield from _ask_proof(http, path, standing.claim.tip, standing.anchor.tip)
    except ApiError:
        return examined
    return examined._replace(standing=standing.with_proof(proof))


def _read_tip(
    http: Http, verifier: Verifier, anchor: Anchor, least_size: int = 0
) -> Steps[tuple[Anchor, Tip]]:
    """The owner's tip, and the account that shows it, whose count is `least_size` or more.

    In a shared registry the server is asked for the map as of the account that the reader's node
    holds. So it does not matter how often the ledger moves meanwhile.
    """
    if anchor.kind != "shared":
        return anchor, anchor.tip
    tag = tag_of(verifier.program.registry, verifier.owner)
    for pause in [*_TIP_PAUSES, None]:
        if anchor.tip == EMPTY_TIP and not least_size:
            return anchor, EMPTY_TIP
        try:
            if anchor.tip.size >= least_size:
                path = yield from http.ask(TipProof, f"/v1/tip?size={anchor.tip.size}")
                return anchor, path.check(tag, anchor.tip)
        except ProofError as error:
            raise FalseProofError(3, f"the server's proof of the owner's tip: {error}") from None
        except NotFoundError:
            pass
        if pause is not None:
            yield Pause(pause)
            anchor = yield from blocking(verifier.read_anchor)
    raise UnknownError(
        3,
        f"the server shows no map for the ledger of {counted(anchor.tip.size, 'entry')} that the "
        "RPC node holds: the node lags, or the server withholds it",
    )


def _check_extends(http: Http, tip: Tip, old: Tip, what: str) -> Steps[None]:
    _check_not_shorter(tip, old, what)
    proof: list[bytes] = []
    if tip.size > old.size:
        try:
            proof = yield from _ask_proof(http, "/v1/consistency", old, tip)
        except ApiError as error:
            reason = f"the server does not show that the log extends {what}: {error}"
            raise UnknownError(4, reason) from None
    if not extends(old, tip, proof):
        raise _not_extended(old, what)


def _check_not_shorter(tip: Tip, old: Tip, what: str) -> None:
    if tip.size < old.size:
        raise FalseProofError(
            4, f"the chain shows a log of {counted(tip.size)}, though {what} had {old.size}"
        )


def _check_not_behind(anchor: Anchor, last: LastTip) -> None:
    if anchor.tip.size < last.onchain_count:
        raise UnknownError(3, f"the RPC node lags: it is behind {_LAST}")


def _not_extended(old: Tip, what: str) -> FalseProofError:
    return FalseProofError(
        4,
        f"the log does not extend {what}, which had {counted(old.size)} and root {old.root.hex()}",
    )


def _ask_proof(http: Http, path: str, old: Tip, new: Tip) -> Steps[list[bytes]]:
    answer = yield from http.ask(Consistency, f"{path}?from={old.size}&to={new.size}")
    return from_hex(answer.proof)


def _last_tip(verifier: Verifier) -> Steps[LastTip | None]:
    """Read before the chain is, so that another thread's newer tip is not taken for a lag."""
    return blocking(partial(verifier.last_tips.get, verifier.program.registry, verifier.owner))


def _keep(verifier: Verifier, anchor: Anchor, tip: Tip) -> Steps[None]:
    registry, owner = verifier.program.registry, verifier.owner
    return blocking(partial(verifier.last_tips.keep, registry, owner, tip, anchor.tip.size))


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
