"""The root secret and the users' data keys, all wrapped by the master key."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.crypto.keys import WrappedKey, WrappedSecret
from moorlog.store.database import run
from moorlog.store.rows import Rows

COLUMNS = "user_id, id, master_key_id, wrapped, checksum"
_IS_OLD = "master_key_id <> :current AND user_id <> ALL(CAST(:skip AS uuid[]))"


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


def replace_secret(db: Connection, secret: WrappedSecret) -> None:
    add_secret(db, secret)
    run(
        db,
        """
        UPDATE root_secret SET master_key_id = :master_key_id, wrapped = :wrapped,
                               archive_public_key = :archive_public_key
        """,
        **msgspec.structs.asdict(secret),
    )


def hold_master_key_id(db: Connection) -> bytes:
    """The master key to wrap with. A rotation waits for this transaction, so misses no key."""
    return bytes(run(db, "SELECT master_key_id FROM root_secret FOR SHARE").scalar_one())


def put(db: Connection, keys: Sequence[WrappedKey], *, archived: bool = False) -> None:
    """Add data keys, or replace their wrapping. `archived` applies to those that are added."""
    columns = "user_id uuid, id bigint, master_key_id bytea, wrapped bytea, checksum bigint"
    new = Rows("given", columns, map(msgspec.structs.astuple, keys))
    run(
        db,
        f"""
        INSERT INTO data_keys ({COLUMNS}, archived) SELECT *, :archived FROM {new}
        ON CONFLICT (user_id, id) DO UPDATE SET master_key_id = excluded.master_key_id,
            wrapped = excluded.wrapped, checksum = excluded.checksum
        """,
        archived=archived,
        **new.values,
    )


def read(db: Connection, user_ids: Iterable[UUID]) -> list[WrappedKey]:
    sql = f"SELECT {COLUMNS} FROM data_keys WHERE user_id = ANY(CAST(:user_ids AS uuid[]))"
    return [WrappedKey(*row) for row in run(db, sql, user_ids=list(user_ids))]


def by_user(db: Connection, user_ids: Iterable[UUID]) -> dict[UUID, list[WrappedKey]]:
    found = defaultdict(list)
    for key in read(db, user_ids):
        found[key.user_id].append(key)
    return found


def count_old(db: Connection, current: bytes, skip: Iterable[UUID]) -> int:
    """The keys that another master key than `current` wraps, but for the users in `skip`."""
    sql = f"SELECT count(*) FROM data_keys WHERE {_IS_OLD}"
    return int(run(db, sql, current=current, skip=list(skip)).scalar_one())


def claim_old(
    db: Connection, current: bytes, skip: Iterable[UUID], first: UUID, limit: int
) -> list[WrappedKey]:
    """Lock some of those, from the user `first` on. It passes over any that a sweep has locked."""
    rows = run(
        db,
        f"""
        SELECT {COLUMNS} FROM data_keys WHERE user_id >= :first AND {_IS_OLD}
        ORDER BY user_id LIMIT :limit FOR NO KEY UPDATE SKIP LOCKED
        """,
        current=current,
        skip=list(skip),
        first=first,
        limit=limit,
    )
    return [WrappedKey(*row) for row in rows]


def take_unarchived(db: Connection, user_ids: Iterable[UUID]) -> list[WrappedKey]:
    """The rows stay locked until the caller commits, so a rotation can't pass their key file by."""
    rows = run(
        db,
        f"""
        UPDATE data_keys SET archived = true
        WHERE user_id = ANY(CAST(:user_ids AS uuid[])) AND NOT archived RETURNING {COLUMNS}
        """,
        user_ids=list(user_ids),
    )
    return [WrappedKey(*row) for row in rows]
