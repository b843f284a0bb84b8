"""The root secret and the users' data keys, all wrapped by the master key."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.crypto.keys import MasterKeys, WorkerKeys, WrappedKey, WrappedSecret
from moorlog.store import memories
from moorlog.store.database import run
from moorlog.store.rows import Rows

COLUMNS = "user_id, id, master_key_id, wrapped, checksum"
IS_RETIRED = "master_key_id <> (SELECT master_key_id FROM root_secret)"

_SECRET_COLUMNS = "master_key_id, wrapped, archive_public_key, signing_key, replica_key"
_SECRET_VALUES = ":master_key_id, :wrapped, :archive_public_key, :signing_key, :replica_key"


def read_secret(db: Connection) -> WrappedSecret | None:
    row = run(db, "SELECT master_key_id, wrapped, archive_public_key FROM root_secret").first()
    return WrappedSecret(*row) if row else None


def read_worker_keys(db: Connection) -> WorkerKeys | None:
    sql = "SELECT signing_key, replica_key FROM root_secret WHERE signing_key IS NOT NULL"
    return WorkerKeys(row[0], row[1] or b"") if (row := run(db, sql).first()) else None


def add_secret(db: Connection, secret: WrappedSecret, held: WorkerKeys | None) -> None:
    _put_secret(db, secret, held, "NOTHING")


def replace_secret(db: Connection, secret: WrappedSecret, held: WorkerKeys | None) -> None:
    _put_secret(db, secret, held, f"UPDATE SET ({_SECRET_COLUMNS}) = ({_SECRET_VALUES})")


def _put_secret(db: Connection, secret: WrappedSecret, held: WorkerKeys | None, on: str) -> None:
    run(
        db,
        f"""
        INSERT INTO root_secret ({_SECRET_COLUMNS}) VALUES ({_SECRET_VALUES})
        ON CONFLICT (only_row) DO {on}
        """,
        **msgspec.structs.asdict(secret),
        signing_key=held and held.signing,
        replica_key=held and held.replica,
    )


def has_archived_erasure_key(db: Connection) -> bool:
    return bool(run(db, "SELECT has_archived_erasure_key FROM root_secret").scalar())


def mark_erasure_key_archived(db: Connection) -> None:
    sql = (
        "UPDATE root_secret SET has_archived_erasure_key = true WHERE NOT has_archived_erasure_key"
    )
    run(db, sql)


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


def holders_of(db: Connection, key_id: int) -> Sequence[UUID]:
    return run(db, "SELECT user_id FROM data_keys WHERE id = :id", id=key_id).scalars().all()


def by_user(db: Connection, user_ids: Iterable[UUID]) -> dict[UUID, list[WrappedKey]]:
    found = defaultdict(list)
    for key in read(db, user_ids):
        found[key.user_id].append(key)
    return found


def read_current(db: Connection, user_ids: Iterable[UUID]) -> dict[UUID, WrappedKey]:
    """The key to write with, for each user who has one that is not retired."""
    rows = run(
        db,
        f"""
        SELECT {COLUMNS} FROM data_keys
        WHERE user_id = ANY(CAST(:user_ids AS uuid[])) AND NOT {IS_RETIRED}
        """,
        user_ids=list(user_ids),
    )
    return {row.user_id: WrappedKey(*row) for row in rows}


def provide(
    db: Connection, user_ids: Collection[UUID], master_keys: MasterKeys
) -> dict[UUID, WrappedKey]:
    """`read_current`, after making a key for each user who lacks one."""
    master_key_id, held = hold_master_key_id(db), read_current(db, user_ids)
    lacking = (each for each in user_ids if each not in held)
    new = {each: WrappedKey.generate(each, master_keys, master_key_id) for each in lacking}
    put(db, list(new.values()))
    return held | new


def has_retired(db: Connection) -> bool:
    """Whether a rotation is under way."""
    return bool(run(db, f"SELECT EXISTS (SELECT FROM data_keys WHERE {IS_RETIRED})").scalar())


def retired_ids(db: Connection, user_ids: Collection[UUID]) -> set[int]:
    sql = (
        f"SELECT id FROM data_keys WHERE user_id = ANY(CAST(:user_ids AS uuid[])) AND {IS_RETIRED}"
    )
    return set(run(db, sql, user_ids=list(user_ids)).scalars())


def drop_retired(db: Connection, user_ids: Collection[UUID], unless: str = "false") -> int:
    """Delete those that no memory needs. `unless` is a condition on the key `k`."""
    memories.allow_changes(db)
    dropped = run(
        db,
        f"""
        DELETE FROM data_keys k
        WHERE user_id = ANY(CAST(:user_ids AS uuid[])) AND {IS_RETIRED} AND NOT {unless} AND (
            SELECT true FROM memories WHERE user_id = k.user_id AND data_key_id = k.id LIMIT 1
        ) IS NULL
        """,
        user_ids=list(user_ids),
    )
    return dropped.rowcount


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
