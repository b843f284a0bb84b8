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


def unarchived(db: Connection, limit: int) -> list[ApiKey]:
    """Takes no lock, so that revoking a key never waits for a sweep."""
    rows = run(
        db,
        """
        SELECT id, owner_pubkey, digest, created_at, revoked_at FROM api_keys
        WHERE NOT archived ORDER BY id LIMIT :limit
        """,
        limit=limit,
    )
    return [ApiKey(*row) for row in rows]


def mark_archived(db: Connection, archived: Sequence[ApiKey]) -> None:
    """A key that was revoked meanwhile stays due."""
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
