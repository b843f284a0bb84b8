"""Seal: close a batch over the leaves that each log has gained."""

from uuid import UUID

import structlog

from moorlog.anchoring.context import Context
from moorlog.store import batches

log = structlog.get_logger()


def seal(context: Context, only: UUID | None) -> None:
    """Seal every log that is due, so that all wait their turn in one queue: that of `submit`.

    Only archived leaves are sealed, so no batch is ever submitted before its memories are safe.
    """
    sealed = page_size = context.settings.page_size
    while sealed == page_size:
        with context.engine.begin() as db:
            sealed = batches.seal(db, page_size, only)
        if sealed:
            log.info("sealed", batches=sealed)
