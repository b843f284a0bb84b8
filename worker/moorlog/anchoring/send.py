"""Sending stored transactions for the first time, and acting on those that a node refuses."""

from collections.abc import Sequence
from typing import Any

import structlog

from moorlog.anchoring import failure
from moorlog.anchoring.context import Context
from moorlog.anchoring.sign import Outgoing
from moorlog.chain.errors import RefusedError
from moorlog.store import attempts, deployment

log = structlog.get_logger()

# These say nothing against the transaction: it has landed already, or the node lags.
_INCONCLUSIVE = (None, "AlreadyProcessed", "BlockhashNotFound")
_REFUSALS_BEFORE_V0 = 5


def send(context: Context, stored: Sequence[Outgoing], min_slot: int) -> list[Any]:
    """Returns the errors of the transactions that were refused. `settle` looks after the rest."""
    signatures = [each.attempt.signature for each in stored]
    errors = context.gateway.send_each([each.attempt.transaction for each in stored], min_slot)
    sent = [signature for signature, error in zip(signatures, errors, strict=True) if not error]
    reasons, trouble = [], []
    for outgoing, error in zip(stored, errors, strict=True):
        if isinstance(error, RefusedError):
            # If the node took no transaction, and faults none, then the trouble is its own.
            is_nodes_fault = not (sent or failure.is_about_transaction(error))
            reasons.append(_record_refusal(context, outgoing, error, is_nodes_fault))
            if not is_nodes_fault:
                continue
        if error:
            trouble.append(error)
    with context.engine.begin() as db:
        attempts.unclaim(db, signatures, sent)

    if sent:
        context.unexplained_refusals = 0
    elif any(isinstance(each, RefusedError) for each in trouble):
        # A provider may refuse v1 in words of its own. That shows only in that it keeps refusing.
        context.unexplained_refusals += 1
        if stored[0].version == 1 and context.unexplained_refusals >= _REFUSALS_BEFORE_V0:
            _fall_back_to_v0(context)
    if trouble:
        raise trouble[0]
    return [reason for reason in reasons if reason is not None]


def _record_refusal(
    context: Context, outgoing: Outgoing, refusal: RefusedError, is_nodes_fault: bool
) -> Any:
    attempt, error = outgoing.attempt, failure.reason_for(refusal)
    if error in _INCONCLUSIVE:
        return None
    is_v1_unknown = outgoing.version == 1 and failure.is_about_format(refusal)
    is_blameless = is_v1_unknown or is_nodes_fault
    at_fault = set() if is_blameless else failure.culprits(error, attempt.batch_ids)
    with context.engine.begin() as db:
        failure.fail(db, attempt.signature, "refused", error, at_fault)
    if is_v1_unknown:
        _fall_back_to_v0(context)
    return error


def _fall_back_to_v0(context: Context) -> None:
    with context.engine.begin() as db:
        deployment.note_v1_refused(db)
    log.warning("falling_back_to_v0")
