"""Closing a transaction that can no longer land, and of which the node has no record."""

import structlog

from moorlog.anchoring.backend import backend_of
from moorlog.anchoring.context import Context
from moorlog.store import attempts, tallies

log = structlog.get_logger()


def close_expired(context: Context, attempt: attempts.Pending, min_slot: int) -> None:
    """`min_slot` is a finalized slot that lies past the transaction's last valid block."""
    signature = attempt.signature
    with context.engine.connect() as db:
        backend = backend_of(db)
        carried = backend.in_flight(db, [signature])
    slots = backend.find_landed(context, signature, carried, min_slot)

    with context.engine.begin() as db:
        backend.lock(db, carried)
        for batch in carried:
            if batch not in slots:  # dropped, or confirmed on a fork that lost
                # A transaction that no node took was not outbid, so its price is not raised.
                backend.send_back(db, batch, outbid=attempt.was_sent)
        if slots:
            backend.finalize(db, [signature], slots)
        else:
            closed, _, _ = attempts.close(db, [signature], "expired")
            tallies.add(db, {("transactions", "expired"): closed})
            log.warning("transaction_expired", signature=signature)
