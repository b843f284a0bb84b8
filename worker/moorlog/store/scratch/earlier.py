"""The batches of earlier registries: comparing Postgres's with the archive's, and mending both."""

from sqlalchemy import Connection

from moorlog.store.database import run
from moorlog.store.earlier import BATCH_COLUMNS
from moorlog.store.scratch import findings

_KEY = "user_id, registry_number, to_count"
# Each archived batch of which Postgres holds none of the archive's copies.
_LOST = f"""
    SELECT DISTINCT ON ({_KEY}) * FROM archived_earlier_batches WHERE ({_KEY}) IN (
        SELECT {_KEY} FROM archived_earlier_batches
        EXCEPT SELECT {_KEY} FROM (
            SELECT registry_number, {BATCH_COLUMNS} FROM archived_earlier_batches
            INTERSECT SELECT registry_number, {BATCH_COLUMNS} FROM earlier_batches) held)
    ORDER BY {_KEY}, tx_signature IS NULL
"""
_IS_UNARCHIVED = """
    NOT EXISTS (SELECT FROM archived_earlier_batches a
                WHERE (a.user_id, a.registry_number, a.to_count)
                    = (b.user_id, b.registry_number, b.to_count))
"""


def compare(db: Connection) -> None:
    """These findings name no log, since none has to be rebuilt for them."""
    counted = """
        SELECT NULL, NULL, NULL, 'earlier_batches', format(:detail, count(*))
        FROM ({}) found HAVING count(*) > 0
    """
    detail = "Postgres lacks %s of the batches of earlier registries, or holds them differently"
    findings.add_each(db, "batch", counted.format(_LOST), detail=detail)
    lacking = f"SELECT FROM earlier_batches b WHERE {_IS_UNARCHIVED}"
    detail = "the archive lacks %s of the batches of earlier registries"
    findings.add_each(db, "unarchived", counted.format(lacking), detail=detail)


def restore_batches(db: Connection) -> None:
    """Take the archive's into Postgres, and mark as unarchived those that it lacks."""
    run(
        db,
        f"""
        INSERT INTO earlier_batches (registry_number, {BATCH_COLUMNS}, archived)
        SELECT registry_number, {BATCH_COLUMNS}, true FROM ({_LOST}) lost
        ON CONFLICT ({_KEY}) DO UPDATE SET (from_count, merkle_root, tx_signature, slot)
            = (excluded.from_count, excluded.merkle_root, excluded.tx_signature, excluded.slot);

        UPDATE earlier_batches b SET archived = false WHERE {_IS_UNARCHIVED}
        """,
    )
