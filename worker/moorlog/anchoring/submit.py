"""Submit: prove, pack and sign a page of sealed batches; store the transactions; then send them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import structlog

from moorlog.anchoring import failure
from moorlog.anchoring.backend import Backend, backend_of
from moorlog.anchoring.context import Context, HaltError, clear_alarms
from moorlog.anchoring.send import send
from moorlog.anchoring.sign import Outgoing, sign
from moorlog.anchoring.signers import Signers, load_signers
from moorlog.chain.errors import ChainError
from moorlog.store import attempts, backlog
from moorlog.store.batches import Batch
from moorlog.store.sealing import Claim

log = structlog.get_logger()


def submit(context: Context, claims: Sequence[Claim]) -> bool:
    """Returns whether more batches are ready to go right now."""
    with context.engine.begin() as db:
        backend = backend_of(db)
        if not claims and backend.is_busy(db):
            return False
    if claims or context.may_use_chain():
        with context.using_chain():
            with _giving_back_on_trouble(context, backend, claims):
                signers = load_signers(context)
            with context.engine.begin() as db:
                is_settled = not attempts.any_pending(db)
            is_full = len(claims) >= context.page.size
            with context.page.timing(len(claims)):
                is_more = bool(claims) and _submit_page(context, backend, signers, claims, is_full)
            _clear_mended(context, is_settled)
            return is_more
    return False


@contextmanager
def _giving_back_on_trouble(
    context: Context, backend: Backend, claims: Sequence[Claim]
) -> Iterator[None]:
    try:
        yield
    except (ChainError, HaltError):
        with context.engine.begin() as db:
            backend.unclaim(db, [claim.batch for claim in claims])
        raise


def _clear_mended(context: Context, is_settled: bool) -> None:
    """One page's success is not enough, or an alarm would flicker while its cause lasts."""
    with context.engine.begin() as db:
        if is_settled:  # otherwise it is for `settle` to say that the node works
            clear_alarms(db, "rpc_unavailable")
        if not backlog.waits_for_payer(db):
            clear_alarms(db, "payer_empty")


def _submit_page(
    context: Context, backend: Backend, signers: Signers, claims: Sequence[Claim], is_full: bool
) -> bool:
    # A node that has not seen the commits that these build on would mislead us.
    min_slot = max(claim.previous_slot for claim in claims)
    with _giving_back_on_trouble(context, backend, claims):
        jobs, misfits = backend.prepare(context, claims, min_slot)
        signed, shortfall = sign(context, signers, jobs, min_slot)
    stored = _store(context, backend, signed, [job.tag for job in jobs])
    with _giving_back_on_trouble(context, backend, list(misfits)):
        refusals = send(context, stored, min_slot)
        waiting = backend.resolve(context, misfits)  # last, since it may be slow
    if sent := [batch for each in stored for batch in each.batches]:
        backend.note_sent(context, sent)
        log.info("submitted", transactions=len(stored), batches=len(sent), refused=len(refusals))

    if shortfall or any(map(failure.is_payers_fault, refusals)):
        payers = " or ".join(str(payer.address) for payer in signers.payers)
        context.sound("payer_empty", f"the payer can't cover fees and rent: send SOL to {payers}")
        return False
    # A page that only waits for finality would come round again and again.
    is_moving = waiting < len(claims)
    return bool(refusals) or (is_moving and is_full)


def _store(
    context: Context, backend: Backend, signed: Sequence[Outgoing], claimed: Sequence[Batch]
) -> list[Outgoing]:
    """Nothing is sent that Postgres does not know of. Batches left out are free for others."""
    with context.begin_unless_moved() as db:
        backend.lock(db, claimed)
        lost = backend.lost(db, claimed)
        whole = [each for each in signed if lost.isdisjoint(each.batches)]
        new = attempts.add(db, [each.attempt for each in whole], context.settings.claim_timeout)
        stored = [each for each in whole if each.attempt.signature in new]
        signatures = {batch: each.attempt.signature for each in stored for batch in each.batches}
        backend.submit(db, signatures)
        backend.unclaim(db, [batch for batch in claimed if batch not in signatures])
    return stored
