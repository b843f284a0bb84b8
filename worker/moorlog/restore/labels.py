"""After the logs are rebuilt: making their labels again, and leaving no row on a retired key."""

from collections.abc import Collection, Mapping
from uuid import UUID

from msgspec.structs import replace
from sqlalchemy import Connection

from moorlog.audit.rows import try_open
from moorlog.crypto.envelope import Envelope, Keyring
from moorlog.store import rewriting
from moorlog.store.erasing import Eraser


def relabel(
    db: Connection,
    keyrings: Mapping[UUID, Keyring],
    logs: Mapping[UUID, Eraser],
    renewed: Collection[UUID],
    retired: Collection[int],
) -> None:
    """A row of release 0.1 keeps its form, unless its key is `retired` or its log `renewed`."""
    after = rewriting.START
    while rows := rewriting.read_rows(db, keyrings, after):
        changed = []
        for user_id, row in rows:
            memory, log = row.memory, logs[user_id]
            if not (opened := row.is_intact(user_id) and try_open(memory, keyrings[user_id])[0]):
                continue
            labels = log.labeller.corrected(user_id, opened.draft.metadata, memory.labels)
            if memory.data_key_id in retired or (memory.version == 1 and user_id in renewed):
                right = Envelope.encrypt(
                    *opened, log.key, labels, memory.request_key, memory.is_record
                )
            else:
                right = replace(
                    memory, labels=replace(labels, plain=b"{}") if memory.metadata else labels
                )
            if right != memory:
                changed.append((user_id, row.leaf_index, right))
        rewriting.put(db, changed)
        after = rows[-1][0], rows[-1][1].leaf_index
