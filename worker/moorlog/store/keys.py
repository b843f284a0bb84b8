"""The root secret and the users' data keys, all wrapped by the master key."""

from collections.abc import Iterable, Sequence
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.crypto.keys import WrappedKey, WrappedSecret
from moorlog.store.database import run


def read_secret(db: Connection) -> WrappedSecret | None:
    row = run(db, "SELECT master_key_id, wrapped, archive_public_key FROM root_secret").first()
    return WrappedSecret(*row) if row else None


def add_secret(db: Connection, secret: WrappedSecret) -> None:
    run(
        db,
        """
        INSERT INTO root_secret (master_key_id, wrapped, archive_public_key)
        VALUES (:master_key_id, :wrapped, :archive_public_key) ON CONFLICT DO NOTHING
        """,
        **msgspec.structs.asdict(secret),
    )


def hold_master_key_id(db: Connection) -> bytes:
    """The master key to wrap with. A rotation waits for this transaction, so misses no key."""
    return bytes(run(db, "SELECT master_key_id FROM root_secret FOR SHARE").scalar_one())


def add(db: Connection, keys: Sequence[WrappedKey]) -> None:
    run(
        db,
        """
        INSERT INTO data_keys (user_id, id, master_key_id, wrapped, checksum)
        SELECT * FROM unnest(
            CAST(:user_ids AS uuid[]), CAST(:ids AS bigint[]), CAST(:master_key_ids AS bytea[]),
            CAST(:wrapped AS bytea[]), CAST(:checksums AS bigint[]))
        """,
        user_ids=[key.user_id for key in keys],
        ids=[key.id for key in keys],
        master_key_ids=[key.master_key_id for key in keys],
        wrapped=[key.wrapped for key in keys],
        checksums=[key.checksum for key in keys],
    )


def read(db: Connection, user_ids: Iterable[UUID]) -> list[WrappedKey]:
    rows = run(
        db,
        """
        SELECT user_id, id, master_key_id, wrapped, checksum FROM data_keys
        WHERE user_id = ANY(CAST(:user_ids AS uuid[]))
        """,
        user_ids=list(user_ids),
    )
    return [WrappedKey(*row) for row in rows]


def take_unarchived(db: Connection, user_ids: Iterable[UUID]) -> list[WrappedKey]:
    """The rows stay locked until the caller commits, so a rotation can't pass their key file by."""
    rows = run(
        db,
        """
        UPDATE data_keys SET archived = true
        WHERE user_id = ANY(CAST(:user_ids AS uuid[])) AND NOT archived
        RETURNING user_id, id, master_key_id, wrapped, checksum
        """,
        user_ids=list(user_ids),
    )
    return [WrappedKey(*row) for row in rows]
