"""Seal: close a batch over the leaves that each log has gained."""

from uuid import UUID

from moorlog.anchoring.backend import backend_of
from moorlog.anchoring.context import Context
from moorlog.store.sealing import Claim


def seal(context: Context, only: UUID | None) -> list[Claim]:
    """Seal every log that is due. Returns the page of batches whose turn it is, claimed.

    Only archived leaves are sealed, so no batch is ever submitted before its memories are safe.
    """
    with context.engine.begin() as db:
        backend = backend_of(db)
    return backend.seal(context, only)
