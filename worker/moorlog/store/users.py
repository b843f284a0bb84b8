"""Users: one for each owner, made at the first write."""

from collections.abc import Collection
from uuid import UUID

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.crypto.envelope import DataKey
from moorlog.crypto.hashes import user_id_of
from moorlog.crypto.keys import MasterKeys, WrappedKey
from moorlog.store import keys
from moorlog.store.database import run


def add(db: Connection, owners: Collection[Pubkey]) -> list[UUID]:
    """Give each new owner a user and an empty log. Returns the users that this call made."""
    added = run(
        db,
        """
        WITH added AS (
            INSERT INTO users (id, owner_pubkey)
            SELECT * FROM unnest(CAST(:ids AS uuid[]), CAST(:owners AS text[])) ORDER BY 1
            ON CONFLICT DO NOTHING RETURNING id
        )
        INSERT INTO logs (user_id) SELECT id FROM added RETURNING user_id
        """,
        ids=[user_id_of(owner) for owner in owners],
        owners=[str(owner) for owner in owners],
    )
    return list(added.scalars())


def writing_keys(
    db: Connection, master_keys: MasterKeys, owners: Collection[Pubkey]
) -> dict[Pubkey, DataKey]:
    """A data key for each owner, making the user if there is none."""
    owner_of = {user_id_of(owner): owner for owner in owners}
    wrapped = {key.user_id: key for key in keys.read(db, owner_of)}
    if missing := owner_of.keys() - wrapped.keys():
        master_key_id = keys.hold_master_key_id(db)
        added = add(db, [owner_of[user_id] for user_id in missing])
        keys.put(db, [WrappedKey.generate(each, master_keys, master_key_id) for each in added])
        wrapped |= {key.user_id: key for key in keys.read(db, missing)}
    return {
        owner: DataKey(wrapped[user_id].id, owner, wrapped[user_id].unwrap(master_keys))
        for user_id, owner in owner_of.items()
    }


def reading_keys(db: Connection, master_keys: MasterKeys, owner: Pubkey) -> dict[int, DataKey]:
    """All of an owner's data keys, by id. A restore can leave an owner with more than one."""
    wrapped = keys.read(db, [user_id_of(owner)])
    return {key.id: DataKey(key.id, owner, key.unwrap(master_keys)) for key in wrapped}


def lock(db: Connection, user_ids: Collection[UUID]) -> dict[UUID, int]:
    """Keep other writers off these logs until commit, and return their lengths."""
    rows = run(
        db,
        """
        SELECT id, leaf_count FROM users WHERE id = ANY(CAST(:ids AS uuid[]))
        ORDER BY id FOR NO KEY UPDATE
        """,
        ids=list(user_ids),
    )
    return {row.id: row.leaf_count for row in rows}


def leaf_count(db: Connection, user_id: UUID) -> int | None:
    return run(db, "SELECT leaf_count FROM users WHERE id = :id", id=user_id).scalar()


def totals(db: Connection) -> tuple[int, int]:
    """How many users there are, and how many memories. It reads every user."""
    users, memories = run(db, "SELECT count(*), coalesce(sum(leaf_count), 0) FROM users").one()
    return users, int(memories)
