"""Whose fault a failed transaction is. Only that batch backs off, not those packed beside it."""

import json
import re
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any
from uuid import UUID

import structlog
from solana.rpc.jsonrpc import JsonRpcErrorCode as Code
from sqlalchemy import Connection

from moorlog.anchoring.backend import backend_of
from moorlog.chain.errors import RefusedError
from moorlog.store import attempts, tallies

log = structlog.get_logger()

_PREFLIGHT_FAILED = Code.SERVER_ERROR_SEND_TRANSACTION_PREFLIGHT_FAILURE
_FORMAT_CODES = (
    Code.SERVER_ERROR_UNSUPPORTED_TRANSACTION_VERSION,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
)
# What a node that predates a format says as it fails to parse it.
_FORMAT_WORDS = re.compile(r"failed to deserialize|too large|version is unsupported", re.IGNORECASE)
# The system program's error for a payer that can't afford the rent. Anchor's start at 100.
_CANNOT_PAY_RENT = {"Custom": 1}


def reason_for(refusal: RefusedError) -> Any:
    """The transaction's own error if the node tried it, or None if the node left that out."""
    if refusal.code != _PREFLIGHT_FAILED:
        return str(refusal)
    if isinstance(refusal.data, dict) and "err" in refusal.data:
        return refusal.data["err"]
    # Some providers drop an error's `data`. Its message still names the failed instruction.
    if found := re.search(r"Error processing Instruction (\d+): (.*)", str(refusal)):
        code = re.fullmatch(r"custom program error: (0x[0-9a-f]+)", found[2])
        cause = {"Custom": int(code[1], 16)} if code else found[2]
        return {"InstructionError": [int(found[1]), cause]}
    return None


def is_about_format(refusal: RefusedError) -> bool:
    """Whether the node can't take a transaction of this version or size, whatever it holds."""
    if refusal.code == _PREFLIGHT_FAILED:
        return bool(reason_for(refusal) == "UnsupportedVersion")
    return refusal.code in _FORMAT_CODES or bool(_FORMAT_WORDS.search(str(refusal)))


def is_about_transaction(refusal: RefusedError) -> bool:
    return refusal.code == _PREFLIGHT_FAILED or is_about_format(refusal)


def is_payers_fault(error: Any) -> bool:
    match error:
        case "AccountNotFound" | "InsufficientFundsForFee" | {"InsufficientFundsForRent": _}:
            return True
        case {"InstructionError": [_, cause]}:
            return bool(cause == _CANNOT_PAY_RENT)
    return False


def culprits(error: Any, batch_ids: Sequence[UUID | None]) -> set[UUID | None]:
    match error:
        case _ if is_payers_fault(error):
            return set()
        case {"InstructionError": [int(index), _]} if index < len(batch_ids) and batch_ids[index]:
            return {batch_ids[index]}
    return set(batch_ids)


def fail(
    db: Connection,
    signature: str,
    outcome: attempts.Outcome,
    error: Any,
    at_fault: set[UUID | None],
) -> None:
    """Close an attempt that can never succeed, and send its batches back."""
    reason = error if isinstance(error, str) else json.dumps(error)
    backend = backend_of(db)
    carried = backend.in_flight(db, [signature])
    backend.lock(db, carried)
    for batch in carried:
        backend.send_back(db, batch, error=reason if batch.id in at_fault else None)
    closed, fees, _ = attempts.close(db, [signature], outcome, reason)
    paid = fees if outcome == "failed" else 0
    tallies.add(db, {("transactions", outcome): closed, ("fees", ""): paid})
    log.warning(f"transaction_{outcome}", signature=signature, error=reason)
