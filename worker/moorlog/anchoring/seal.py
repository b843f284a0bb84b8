"""Seal: close a batch over the leaves that each log has gained."""

from uuid import UUID

import structlog

from moorlog.anchoring.context import Context
from moorlog.store import sealing
from moorlog.store.sealing import Claim

log = structlog.get_logger()


def seal(context: Context, only: UUID | None) -> list[Claim]:
    """Seal every log that is due. Returns the page of batches whose turn it is, claimed.

    Only archived leaves are sealed, so no batch is ever submitted before its memories are safe.
    """
    page_size, timeout = context.settings.page_size, context.settings.claim_timeout
    room = context.page.size if context.may_use_chain() else 0
    with context.engine.begin() as db:
        waiting = sealing.claim(db, room, timeout, only)
        new = sealing.seal(db, room - len(waiting), timeout, only)
    claims, sealed = waiting + new, len(new)
    is_more = len(claims) == room
    while is_more:  # the rest join the queue, so that no log is passed over for good
        with context.engine.begin() as db:
            queued = len(sealing.seal(db, page_size, 0, only))
        sealed, is_more = sealed + queued, queued == page_size
    if sealed:
        log.info("sealed", batches=sealed)
    return claims
