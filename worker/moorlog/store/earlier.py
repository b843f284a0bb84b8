"""The registries that this deployment has left, and the batches that were finalized in them.

A registry's number is its place among those, from 0.
"""

from collections.abc import Collection, Sequence
from uuid import UUID

from msgspec.structs import astuple
from sqlalchemy import Connection

from moorlog.proof.tree import Tip
from moorlog.store.batches import Finalized
from moorlog.store.database import fetch, run
from moorlog.store.deployment import Deployment
from moorlog.store.rows import Rows

BATCH_COLUMNS = "user_id, from_count, to_count, merkle_root, tx_signature, slot"


def deployments(db: Connection) -> list[Deployment]:
    sql = "SELECT genesis_hash, program_id, registry FROM earlier_registries ORDER BY number"
    return [Deployment(*row) for row in run(db, sql)]


def set_deployments(db: Connection, left: Sequence[Deployment]) -> None:
    rows = ((number, *astuple(each)) for number, each in enumerate(left))
    given = Rows("given", "number int, genesis_hash text, program_id text, registry text", rows)
    run(db, "DELETE FROM earlier_registries")
    if left:
        run(db, f"INSERT INTO earlier_registries SELECT * FROM {given}", **given.values)


def keep_batches(db: Connection, number: int) -> None:
    """Copy the finalized batches, as those of the registry that is being left."""
    run(
        db,
        f"""
        INSERT INTO earlier_batches (registry_number, {BATCH_COLUMNS}, archived)
        SELECT :number, {BATCH_COLUMNS}, archived FROM batches WHERE state = 'finalized'
        ON CONFLICT DO NOTHING
        """,
        number=number,
    )


def take_unarchived(db: Connection, number: int, limit: int) -> list[Finalized]:
    """The caller commits only once they are in the archive."""
    rows = fetch(
        db,
        f"""
        UPDATE earlier_batches SET archived = true WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM earlier_batches
            WHERE registry_number = :number AND NOT archived LIMIT :limit))
        RETURNING {BATCH_COLUMNS}
        """,
        number=number,
        limit=limit,
    )
    return [Finalized(*row) for row in rows]


def covering(db: Connection, number: int, user_id: UUID, leaf_index: int) -> Finalized | None:
    row = run(
        db,
        f"""
        SELECT {BATCH_COLUMNS} FROM earlier_batches
        WHERE (user_id, registry_number) = (:user_id, :number) AND to_count > :leaf_index
        ORDER BY to_count LIMIT 1
        """,
        user_id=user_id,
        number=number,
        leaf_index=leaf_index,
    ).first()
    return Finalized(*row) if row else None


def longest_tips(db: Connection, user_ids: Collection[UUID]) -> dict[UUID, Tip]:
    """How far each of these logs was anchored in any earlier registry."""
    rows = fetch(
        db,
        """
        SELECT DISTINCT ON (user_id) user_id, to_count, merkle_root FROM earlier_batches
        WHERE user_id = ANY(CAST(:user_ids AS uuid[])) ORDER BY user_id, to_count DESC
        """,
        user_ids=list(user_ids),
    )
    return {user_id: Tip(size, root) for user_id, size, root in rows}
