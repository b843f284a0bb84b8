"""API keys. Only a digest of each is stored."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from sqlalchemy import Connection

from moorlog.store.database import fetch, run
from moorlog.store.rows import Rows


class ApiKey(msgspec.Struct, frozen=True):
    id: str
    owner: str  # for a service key, the tenant's id
    digest: bytes
    created_at: datetime
    revoked_at: datetime | None
    made_with: str | None  # the id of the key that made it
    can_erase: bool = False


# Where a key stands in its owner's list: whether it is revoked, when it was made, and its id.
Place = tuple[bool, datetime, str]

_COLUMNS = "id, owner_pubkey, digest, created_at, revoked_at, made_with, can_erase"
_PLACE = "revoked_at IS NOT NULL, created_at, id"


def add(
    db: Connection,
    key_id: str,
    owner: str,
    digest: bytes,
    made_with: str | None,
    can_erase: bool,
    most_live: int,
) -> ApiKey | None:
    """None if the owner has `most_live` keys that are not revoked. The caller locks access."""
    row = run(
        db,
        f"""
        INSERT INTO api_keys (id, owner_pubkey, digest, made_with, can_erase)
        SELECT :id, :owner, :digest, :made_with, :can_erase
        WHERE (SELECT count(*) FROM api_keys
               WHERE (owner_pubkey, revoked_at IS NOT NULL) = (:owner, false)) < :most_live
        RETURNING {_COLUMNS}
        """,
        id=key_id,
        owner=owner,
        digest=digest,
        made_with=made_with,
        can_erase=can_erase,
        most_live=most_live,
    ).first()
    return ApiKey(*row) if row else None


def read(db: Connection, key_id: str) -> ApiKey | None:
    row = run(db, f"SELECT {_COLUMNS} FROM api_keys WHERE id = :id", id=key_id).first()
    return ApiKey(*row) if row else None


def read_live(db: Connection, key_ids: Iterable[str]) -> dict[str, ApiKey]:
    rows = fetch(
        db,
        f"""
        SELECT {_COLUMNS} FROM api_keys WHERE id = ANY(CAST(:ids AS text[])) AND revoked_at IS NULL
        """,
        ids=list(key_ids),
    )
    return {row[0]: ApiKey(*row) for row in rows}


def owned_by(db: Connection, owner: str | None) -> list[ApiKey]:
    """Oldest first. An owner of None stands for any."""
    rows = run(
        db,
        f"""
        SELECT {_COLUMNS} FROM api_keys WHERE CAST(:owner AS text) IS NULL OR owner_pubkey = :owner
        ORDER BY created_at, id
        """,
        owner=owner,
    )
    return [ApiKey(*row) for row in rows]


def read_page(db: Connection, owner: str, after: Place, limit: int) -> list[ApiKey]:
    """Live keys, then revoked ones. Revoking moves a key later, so paging never skips it."""
    rows = run(
        db,
        f"""
        SELECT {_COLUMNS} FROM api_keys
        WHERE owner_pubkey = :owner AND ({_PLACE}) > (:is_revoked, :created_at, :id)
        ORDER BY {_PLACE} LIMIT :limit
        """,
        owner=owner,
        is_revoked=after[0],
        created_at=after[1],
        id=after[2],
        limit=limit,
    )
    return [ApiKey(*row) for row in rows]


def revoke(db: Connection, key_ids: Sequence[str]) -> list[str]:
    """Revoke these keys, all that were made with them, and theirs. Returns those that were live.

    Each is archived again, so that no restore revives it.
    """
    revoked = run(
        db,
        """
        WITH RECURSIVE family (id) AS (
            SELECT unnest(CAST(:ids AS text[]))
            UNION SELECT made.id FROM api_keys made JOIN family ON made.made_with = family.id
        )
        UPDATE api_keys SET revoked_at = now(), archived = false
        WHERE id = ANY(ARRAY(SELECT id FROM family)) AND revoked_at IS NULL RETURNING id
        """,
        ids=list(key_ids),
    )
    return sorted(revoked.scalars())


def unarchived(db: Connection, limit: int) -> list[ApiKey]:
    """Takes no lock, so that revoking a key never waits for a sweep."""
    rows = run(
        db,
        f"SELECT {_COLUMNS} FROM api_keys WHERE NOT archived ORDER BY id LIMIT :limit",
        limit=limit,
    )
    return [ApiKey(*row) for row in rows]


def mark_archived(db: Connection, archived: Sequence[ApiKey]) -> None:
    """A key that was revoked since it was read stays unarchived."""
    if not archived:
        return
    states = ((key.id, key.revoked_at is not None) for key in archived)
    seen = Rows("seen", "key_id text, was_revoked boolean", states)
    run(
        db,
        f"""
        UPDATE api_keys SET archived = true FROM {seen}
        WHERE id = key_id AND (revoked_at IS NOT NULL) = was_revoked
        """,
        **seen.values,
    )
