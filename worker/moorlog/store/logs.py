"""The worker's record of each log: how far it is folded, and whether it is stalled.

A log has two locks. Its row in `logs` guards its batches, and is held briefly. Its oldest
unarchived row in `appends` is held while those writes are archived, which waits for object storage.
Whoever takes both takes the second one first.
"""

from collections.abc import Collection, Mapping
from typing import Literal
from uuid import UUID, uuid4

import msgspec
from sqlalchemy import Connection

from moorlog.proof.tree import Frontier, Span, split_hashes
from moorlog.store.database import fetch, run
from moorlog.store.memories import ROW_OVERHEAD
from moorlog.store.rows import Rows

Stall = Literal["diverged", "damaged"]

WRONG_OWNER = "its owner's key in the table `users` is not the one that it was written with"


class Log(msgspec.Struct, frozen=True):
    user_id: UUID
    owner: str
    frontier: Frontier
    merkle_root: bytes
    stall: Stall | None


class Unarchived(msgspec.Struct, frozen=True):
    """The oldest writes to one log that are not in the archive."""

    user_id: UUID
    span: Span
    size: int
    is_all: bool


def claim_changed(db: Connection, limit: int, only: UUID | None) -> list[Log]:
    """Take a page of logs to archive. Starting at random gives every log the same chance."""
    if only:
        page = _claim_between(db, only, only, limit)
    else:
        pivot = uuid4()
        page = _claim_between(db, pivot, UUID(int=2**128 - 1), limit)
        page += _claim_between(db, UUID(int=0), UUID(int=pivot.int - 1), limit - len(page))
    if not page:
        return []
    # A statement of its own, so that it sees what the lock's last holder wrote.
    rows = fetch(
        db,
        """
        SELECT user_id, (SELECT owner_pubkey FROM users WHERE id = user_id),
               folded_count, frontier, merkle_root, stall
        FROM logs WHERE user_id = ANY(CAST(:user_ids AS uuid[]))
        """,
        user_ids=page,
    )
    return [
        Log(user_id, owner, Frontier(size, split_hashes(frontier)), root, stall)
        for user_id, owner, size, frontier, root, stall in rows
    ]


def _claim_between(db: Connection, first: UUID, last: UUID, limit: int) -> list[UUID]:
    rows = fetch(
        db,
        """
        SELECT oldest.user_id
        FROM (SELECT DISTINCT ON (user_id) user_id, to_count FROM appends
              WHERE NOT archived AND user_id BETWEEN :first AND :last
              ORDER BY user_id, to_count) oldest,
             LATERAL (SELECT FROM appends
                      WHERE (user_id, to_count) = (oldest.user_id, oldest.to_count) AND NOT archived
                      FOR NO KEY UPDATE SKIP LOCKED) claimed
        LIMIT :limit
        """,
        first=first,
        last=last,
        limit=limit,
    )
    return [user_id for (user_id,) in rows]


def keep_from_archiving(db: Connection, user_ids: Collection[UUID]) -> None:
    """Wait for any sweep that is archiving these logs, and keep the next one away until commit."""
    run(
        db,
        """
        SELECT FROM appends WHERE user_id = ANY(CAST(:user_ids AS uuid[])) AND NOT archived
        ORDER BY user_id, to_count FOR NO KEY UPDATE
        """,
        user_ids=list(user_ids),
    )


def unarchived(db: Connection, user_ids: Collection[UUID], share: int) -> list[Unarchived]:
    """Each log's oldest writes, up to about `share` bytes of them; the smallest first."""
    rows = fetch(
        db,
        """
        SELECT user_id, min(from_count), max(to_count) FILTER (WHERE fits),
               CAST(sum(size) FILTER (WHERE fits) AS bigint) AS size, bool_and(fits)
        FROM unnest(CAST(:user_ids AS uuid[])) log (user_id), LATERAL (
            SELECT from_count, to_count, size,
                   sum(size) OVER (ORDER BY to_count) - size < :share AS fits
            FROM appends WHERE user_id = log.user_id AND NOT archived
            ORDER BY to_count LIMIT :most
        ) oldest
        GROUP BY user_id ORDER BY size
        """,
        user_ids=list(user_ids),
        share=share,
        most=share // ROW_OVERHEAD + 2,  # more than can fit, so that a remainder shows
    )
    return [
        Unarchived(user_id, Span(start, end), size, is_all)
        for user_id, start, end, size, is_all in rows
    ]


def appends_up_to_counts(condition: str) -> str:
    """Picks the `appends` of `:user_ids` that end by `:counts`, with one look-up for each log.

    As a join it would be quadratic whenever the last ANALYZE found the queue empty.
    """
    return f"""
        ctid = ANY(ARRAY(
            SELECT unnest(ARRAY(SELECT ctid FROM appends
                                WHERE user_id = log.id AND to_count <= log.count AND {condition}))
            FROM unnest(CAST(:user_ids AS uuid[]), CAST(:counts AS bigint[])) log (id, count)))
    """


def mark_archived(db: Connection, to_counts: Mapping[UUID, int]) -> None:
    run(
        db,
        f"UPDATE appends SET archived = true WHERE {appends_up_to_counts('NOT archived')}",
        user_ids=list(to_counts),
        counts=list(to_counts.values()),
    )


def advance(db: Connection, frontiers: Mapping[UUID, Frontier]) -> None:
    rows = ((each, *tree.tip, b"".join(tree.hashes)) for each, tree in frontiers.items())
    grown = Rows("grown", "id uuid, size bigint, root bytea, hashes bytea", rows)
    run(
        db,
        f"""
        UPDATE logs SET folded_count = size, merkle_root = root, frontier = hashes
        FROM {grown} WHERE user_id = id
        """,
        **grown.values,
    )


def lock(db: Connection, user_ids: Collection[UUID]) -> None:
    run(
        db,
        """
        SELECT FROM logs WHERE user_id = ANY(CAST(:user_ids AS uuid[]))
        ORDER BY user_id FOR NO KEY UPDATE
        """,
        user_ids=list(user_ids),
    )


def stall(db: Connection, user_id: UUID, kind: Stall, reason: str) -> None:
    """Stop committing a log, until `restore` mends it."""
    run(
        db,
        "UPDATE logs SET stall = :kind, stall_reason = :reason WHERE user_id = :user_id",
        user_id=user_id,
        kind=kind,
        reason=reason,
    )


def lengths(db: Connection, user_id: UUID) -> tuple[int, int]:
    """How many leaves of a log are folded, and how many are written."""
    folded, written = run(
        db,
        "SELECT folded_count, leaf_count FROM logs JOIN users ON id = user_id WHERE id = :user_id",
        user_id=user_id,
    ).one()
    return folded, written
