"""Seal: close a batch over the leaves that each log has gained."""

from uuid import UUID

from moorlog.anchoring.backend import backend_of
from moorlog.anchoring.cluster import require_registry
from moorlog.anchoring.context import Context
from moorlog.chain.errors import WrongClusterError
from moorlog.store import deployment
from moorlog.store.sealing import Claim


def seal(context: Context, only: UUID | None) -> list[Claim]:
    """Seal every log that is due. Returns the page of batches whose turn it is, claimed.

    Only archived leaves are sealed, so no batch is ever submitted before its memories are safe.
    """
    with context.engine.begin() as db:
        context.sealed_for = deployment.read(db)
        backend = backend_of(db)
    try:
        require_registry(context.sealed_for, context.program)  # a checkpoint's tag depends on it
    except WrongClusterError as error:
        context.sound("wrong_cluster", str(error))
        return []
    return backend.seal(context, only)
