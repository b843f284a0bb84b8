"""Erase: destroy the archive's copies of the keys of erased memories. This needs no chain."""

from uuid import UUID

from moorlog.anchoring.context import Context
from moorlog.archive.shredding import shred
from moorlog.errors import ArchiveError
from moorlog.store import alarms


def erase(context: Context, only: UUID | None) -> bool:
    """Returns whether more is waiting."""
    try:
        with context.engine.begin() as db:
            if not alarms.take_retry(db, "archive_unavailable"):
                return False
            return shred(db, context.bucket, only, waits=False)
    except ArchiveError as error:
        context.sound("archive_unavailable", str(error))
        return False
