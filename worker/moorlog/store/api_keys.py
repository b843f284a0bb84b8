"""API keys. Only a digest of each is stored."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
from sqlalchemy import Connection

from moorlog.store.database import run


class ApiKey(msgspec.Struct, frozen=True, array_like=True):
    id: str
    owner: str
    digest: bytes
    created_at: datetime
    revoked_at: datetime | None


_COLUMNS = "id, owner_pubkey, digest, created_at, revoked_at"
_IS_OWNED = "(CAST(:owner AS text) IS NULL OR owner_pubkey = :owner)"


def add(db: Connection, key_id: str, owner: str, digest: bytes, most_live: int) -> ApiKey | None:
    """None if the owner has `most_live` keys that are not revoked."""
    run(db, "SELECT pg_advisory_xact_lock(hashtext('moorlog keys'), hashtext(:owner))", owner=owner)
    row = run(
        db,
        f"""
        INSERT INTO api_keys (id, owner_pubkey, digest) SELECT :id, :owner, :digest
        WHERE (SELECT count(*) FROM api_keys
               WHERE owner_pubkey = :owner AND revoked_at IS NULL) < :most_live
        RETURNING {_COLUMNS}
        """,
        id=key_id,
        owner=owner,
        digest=digest,
        most_live=most_live,
    ).first()
    return ApiKey(*row) if row else None


def read(db: Connection, key_id: str) -> ApiKey | None:
    row = run(db, f"SELECT {_COLUMNS} FROM api_keys WHERE id = :id", id=key_id).first()
    return ApiKey(*row) if row else None


def owned_by(db: Connection, owner: str | None) -> list[ApiKey]:
    """Oldest first. An owner of None, here and in `revoke`, stands for any."""
    rows = run(
        db,
        f"SELECT {_COLUMNS} FROM api_keys WHERE {_IS_OWNED} ORDER BY created_at, id",
        owner=owner,
    )
    return [ApiKey(*row) for row in rows]


def revoke(db: Connection, key_id: str, owner: str | None) -> bool:
    """False if there is no such key. It is archived again, so that no restore revives it."""
    revoked = run(
        db,
        f"""
        UPDATE api_keys SET revoked_at = coalesce(revoked_at, now()),
                            archived = archived AND revoked_at IS NOT NULL
        WHERE id = :id AND {_IS_OWNED}
        """,
        id=key_id,
        owner=owner,
    )
    return revoked.rowcount == 1


def unarchived(db: Connection, limit: int) -> list[ApiKey]:
    """Takes no lock, so that revoking a key never waits for a sweep."""
    rows = run(
        db,
        f"SELECT {_COLUMNS} FROM api_keys WHERE NOT archived ORDER BY id LIMIT :limit",
        limit=limit,
    )
    return [ApiKey(*row) for row in rows]


def mark_archived(db: Connection, archived: Sequence[ApiKey]) -> None:
    """A key that was revoked meanwhile stays due."""
    if not archived:
        return
    run(
        db,
        """
        UPDATE api_keys SET archived = true
        FROM unnest(CAST(:ids AS text[]), CAST(:revoked AS boolean[])) seen (key_id, was_revoked)
        WHERE id = key_id AND (revoked_at IS NOT NULL) = was_revoked
        """,
        ids=[key.id for key in archived],
        revoked=[key.revoked_at is not None for key in archived],
    )
