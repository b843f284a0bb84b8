"""Restoring users, their data keys, and who has access. A good copy is taken from either side."""

from collections import defaultdict
from collections.abc import Mapping
from uuid import UUID

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.audit.bit_flips import mend_key
from moorlog.audit.desk import IN_PAGE
from moorlog.audit.mirror import KEYS_OF_REVOKED_KEYS, LOST_SUSPENSIONS, TRUE_API_KEYS
from moorlog.audit.rows import key_fault
from moorlog.crypto.keys import MasterKeys, WrappedKey
from moorlog.store import api_keys, keys, memories, sign_ins
from moorlog.store.database import run


def restore_users(db: Connection, owners: Mapping[UUID, Pubkey]) -> None:
    given = {"page": list(owners), "owners": list(map(str, owners.values()))}
    these = "unnest(CAST(:page AS uuid[]), CAST(:owners AS text[])) these (user_id, owner)"
    for statement in (
        f"INSERT INTO users (id, owner_pubkey) SELECT * FROM {these} ORDER BY 1 "
        "ON CONFLICT DO NOTHING",
        f"INSERT INTO logs (user_id) SELECT user_id FROM {these} "
        f"EXCEPT SELECT user_id FROM logs WHERE {IN_PAGE}",
    ):
        run(db, statement, **given)


def restore_data_keys(db: Connection, page: list[UUID], master_keys: MasterKeys) -> None:
    """An owner who was created both before and after a loss ends up with two keys."""
    master_key_id = keys.hold_master_key_id(db)
    copies: dict[tuple[UUID, int], list[WrappedKey]] = defaultdict(list)
    ours = {(key.user_id, key.id): key for key in keys.read(db, page)}
    for row in run(
        db,
        f"""
        SELECT user_id, id, master_key_id, wrapped, checksum FROM archived_keys
        WHERE {IN_PAGE} ORDER BY opens DESC
        """,
        page=page,
    ):
        copies[row.user_id, row.id].append(WrappedKey(*row))

    restored = []
    for name in ours.keys() | copies.keys():
        if name in ours and key_fault(ours[name], master_keys) is None:
            continue
        offered = copies[name] + ([ours[name]] if name in ours else [])
        if good := next(filter(None, (mend_key(key, master_keys) for key in offered)), None):
            plain = good.unwrap(master_keys)
            restored.append(WrappedKey.wrap(*name, plain, master_keys, master_key_id))
    run(
        db,
        """
        INSERT INTO data_keys (user_id, id, wrapped, checksum, master_key_id, archived)
        SELECT *, :master_key_id, true FROM unnest(
            CAST(:user_ids AS uuid[]), CAST(:ids AS bigint[]),
            CAST(:wrapped AS bytea[]), CAST(:checksums AS bigint[]))
        ON CONFLICT (user_id, id) DO UPDATE
        SET wrapped = excluded.wrapped, checksum = excluded.checksum, master_key_id = :master_key_id
        """,
        master_key_id=master_key_id,
        user_ids=[key.user_id for key in restored],
        ids=[key.id for key in restored],
        wrapped=[key.wrapped for key in restored],
        checksums=[key.checksum for key in restored],
    )


def set_aside_keys(db: Connection, page: list[UUID], master_keys: MasterKeys) -> None:
    """Those that do not open, once no memory needs them."""
    for key in keys.read(db, page):
        if key_fault(key, master_keys):
            run(
                db,
                """
                WITH gone AS (
                    DELETE FROM data_keys WHERE user_id = :user_id AND id = :id AND NOT EXISTS (
                        SELECT FROM memories WHERE user_id = :user_id AND data_key_id = :id)
                    RETURNING *)
                INSERT INTO set_aside (user_id, contents) SELECT user_id, to_jsonb(gone) FROM gone
                """,
                user_id=key.user_id,
                id=key.id,
            )


def give_keys(db: Connection, page: list[UUID], master_keys: MasterKeys) -> None:
    """A writer makes a key only along with a new user, so no user may be left without one."""
    if keyless := set(page) - {key.user_id for key in keys.read(db, page)}:
        master_key_id = keys.hold_master_key_id(db)
        keys.add(db, [WrappedKey.generate(each, master_keys, master_key_id) for each in keyless])
    memories.recount_sizes(db, page)


def restore_api_keys(db: Connection) -> None:
    """A revocation wins, whichever side knows of it."""
    run(
        db,
        f"""
        INSERT INTO api_keys AS k
            (id, owner_pubkey, digest, created_at, made_with, revoked_at, archived)
        SELECT *, true FROM ({TRUE_API_KEYS}) a
        WHERE NOT EXISTS (
            SELECT FROM api_keys
            WHERE (id, owner_pubkey, digest) = (a.id, a.owner_pubkey, a.digest)
              AND made_with IS NOT DISTINCT FROM a.made_with
              AND (revoked_at IS NOT NULL OR a.revoked_at IS NULL))
        ON CONFLICT (id) DO UPDATE SET
            owner_pubkey = excluded.owner_pubkey, digest = excluded.digest,
            made_with = excluded.made_with,
            revoked_at = least(k.revoked_at, excluded.revoked_at),
            archived = k.revoked_at IS NULL OR excluded.revoked_at IS NOT NULL
        """,
    )
    orphans = run(db, f"SELECT id FROM ({KEYS_OF_REVOKED_KEYS}) orphans")
    api_keys.revoke(db, orphans.scalars().all())
    restore_suspensions(db)
    sign_ins.end_all(db)  # a backup holds those that were signed out after it was taken


def restore_suspensions(db: Connection) -> None:
    """A lifting wins, whichever side knows of it."""
    run(
        db,
        f"""
        INSERT INTO suspensions AS s (id, owner_pubkey, suspended_at, lifted_at, archived)
        SELECT *, true FROM ({LOST_SUSPENSIONS}) lost
        ON CONFLICT (id) DO UPDATE SET
            owner_pubkey = excluded.owner_pubkey,
            lifted_at = least(s.lifted_at, excluded.lifted_at),
            archived = s.lifted_at IS NULL OR excluded.lifted_at IS NOT NULL
        """,
    )
