"""Restoring users, keys and suspensions from their archived copies."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from moorlog.crypto.keys import WrappedKey
from moorlog.store import api_keys, keys
from moorlog.store.database import run, stream
from moorlog.store.rows import Rows
from moorlog.store.scratch import findings, mirror
from moorlog.store.scratch.tables import IN_PAGE, pages

# A retired data key is still needed while the archive has it: its rotation has not ended.
KEY_HAS_COPY = "EXISTS (SELECT FROM archived_keys WHERE (user_id, id) = (k.user_id, k.id))"


def list_logs_to_rebuild(db: Connection) -> int:
    """Those with findings, keys from before a rotation, or commits that no worker waits for."""
    run(
        db,
        f"""
        CREATE TEMP TABLE to_rebuild AS
        SELECT user_id, {findings.owner_of("listed.user_id")} AS owner, greatest(
            (SELECT leaf_count FROM users WHERE id = listed.user_id),
            (SELECT max(to_count) FROM runs WHERE user_id = listed.user_id), 0) AS length
        FROM (SELECT user_id FROM findings
              WHERE user_id IS NOT NULL AND kind NOT IN ('segment', 'key_file')
              UNION SELECT user_id FROM data_keys k WHERE {keys.IS_RETIRED} AND NOT {KEY_HAS_COPY}
              UNION SELECT user_id FROM tips WHERE size > 0 AND NOT EXISTS (
                  SELECT FROM batches
                  WHERE user_id = tips.user_id AND to_count >= size AND state <> 'sealed')) listed;
        CREATE INDEX ON to_rebuild (user_id)
        """,
    )
    return int(run(db, "SELECT count(*) FROM to_rebuild").scalar_one())


def logs_to_rebuild(db: Connection) -> Iterator[list[Any]]:
    """Pages of each one's user, owner and length. One whose owner is not known is left out."""
    return pages(db, "SELECT * FROM to_rebuild WHERE owner IS NOT NULL")


def scan_listed_owners(db: Connection) -> Iterator[tuple[Any, ...]]:
    return stream(db, "SELECT user_id, owner FROM to_rebuild")


def scan_mentioned_owners(db: Connection) -> Iterator[tuple[Any, ...]]:
    return stream(
        db,
        """
        SELECT owner_pubkey FROM users UNION SELECT owner_pubkey FROM sign_ups
        UNION SELECT owner_pubkey FROM api_keys UNION SELECT owner_pubkey FROM archived_api_keys
        UNION SELECT owner_pubkey FROM names UNION SELECT named FROM runs WHERE named IS NOT NULL
        """,
    )


def set_owners(db: Connection, corrected: Mapping[UUID, str | None]) -> None:
    """Correct the list of logs to rebuild, and then make `users` agree with it."""
    found = Rows("found", "id uuid, key text", corrected.items())
    run(db, f"UPDATE to_rebuild SET owner = key FROM {found} WHERE user_id = id", **found.values)
    # Owners are unique, so a user who holds another's key gives it up first.
    run(
        db,
        """
        UPDATE users SET owner_pubkey = 'user ' || id FROM to_rebuild
        WHERE owner_pubkey = owner AND id <> user_id;
        UPDATE users SET owner_pubkey = owner FROM to_rebuild
        WHERE id = user_id AND owner_pubkey <> owner
        """,
    )


def restore_users(db: Connection, page: Sequence[UUID]) -> None:
    for statement in (
        f"""INSERT INTO users (id, owner_pubkey)
            SELECT user_id, owner FROM to_rebuild WHERE {IN_PAGE} ORDER BY 1
            ON CONFLICT DO NOTHING""",
        f"""INSERT INTO logs (user_id) SELECT unnest(CAST(:page AS uuid[]))
            EXCEPT SELECT user_id FROM logs WHERE {IN_PAGE}""",
    ):
        run(db, statement, page=page)


def archived_data_keys(db: Connection, page: Sequence[UUID]) -> list[WrappedKey]:
    """Those that open come first."""
    sql = f"SELECT {keys.COLUMNS} FROM archived_keys WHERE {IN_PAGE} ORDER BY opens DESC"
    return [WrappedKey(*row) for row in run(db, sql, page=page)]


def set_aside_if_unused(db: Connection, key: WrappedKey) -> None:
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


def restore_api_keys(db: Connection) -> None:
    """A revocation wins, whichever side knows of it."""
    run(
        db,
        f"""
        INSERT INTO api_keys AS k
            (id, owner_pubkey, digest, created_at, made_with, can_erase, revoked_at, archived)
        SELECT *, true FROM ({mirror.TRUE_API_KEYS}) a
        WHERE NOT EXISTS (
            SELECT FROM api_keys
            WHERE (id, owner_pubkey, digest, can_erase)
                = (a.id, a.owner_pubkey, a.digest, a.can_erase)
              AND made_with IS NOT DISTINCT FROM a.made_with
              AND (revoked_at IS NOT NULL OR a.revoked_at IS NULL))
        ON CONFLICT (id) DO UPDATE SET
            owner_pubkey = excluded.owner_pubkey, digest = excluded.digest,
            made_with = excluded.made_with, can_erase = excluded.can_erase,
            revoked_at = least(k.revoked_at, excluded.revoked_at),
            archived = k.revoked_at IS NULL OR excluded.revoked_at IS NOT NULL
        """,
    )
    orphans = run(db, f"SELECT id FROM ({mirror.KEYS_OF_REVOKED_KEYS}) orphans")
    api_keys.revoke(db, orphans.scalars().all())


def restore_suspensions(db: Connection) -> None:
    """A lifting wins, whichever side knows of it."""
    run(
        db,
        f"""
        INSERT INTO suspensions AS s (id, owner_pubkey, suspended_at, lifted_at, archived)
        SELECT *, true FROM ({mirror.LOST_SUSPENSIONS}) lost
        ON CONFLICT (id) DO UPDATE SET
            owner_pubkey = excluded.owner_pubkey,
            lifted_at = least(s.lifted_at, excluded.lifted_at),
            archived = s.lifted_at IS NULL OR excluded.lifted_at IS NOT NULL
        """,
    )
