"""Whose fault a failed transaction is. Only that batch backs off, not those packed beside it."""

import json
import re
from collections.abc import Sequence
from typing import Any
from uuid import UUID

import structlog
from sqlalchemy import Connection

from moorlog.chain.transport import RefusedError
from moorlog.store import attempts, batches, logs, tallies

log = structlog.get_logger()

# The system program's error for a payer that can't afford the rent. Anchor's start at 100.
_CANNOT_PAY_RENT = {"Custom": 1}


def preflight_error(refusal: RefusedError) -> Any:
    """Some providers drop an error's `data`. Its message still names the failed instruction."""
    if isinstance(refusal.data, dict) and "err" in refusal.data:
        return refusal.data["err"]
    if found := re.search(r"Error processing Instruction (\d+): (.*)", str(refusal)):
        code = re.fullmatch(r"custom program error: (0x[0-9a-f]+)", found[2])
        cause = {"Custom": int(code[1], 16)} if code else found[2]
        return {"InstructionError": [int(found[1]), cause]}
    return None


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
    carried = batches.in_flight(db, [signature])
    logs.lock(db, [batch.user_id for batch in carried])
    for batch in carried:
        batches.send_back(db, batch, error=reason if batch.id in at_fault else None)
    closed, fees, _ = attempts.close(db, [signature], outcome, reason)
    paid = fees if outcome == "failed" else 0
    tallies.add(db, {("transactions", outcome): closed, ("fees", ""): paid})
    log.warning(f"transaction_{outcome}", signature=signature, error=reason)
