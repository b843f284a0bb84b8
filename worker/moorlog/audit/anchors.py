"""What the chain says of the logs that are about to be rebuilt, asked before any lock is taken."""

from collections.abc import Collection, Mapping
from typing import NamedTuple
from uuid import UUID

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.audit.desk import IN_PAGE, Desk, Spill
from moorlog.chain import reading
from moorlog.chain.reading import PastCommit
from moorlog.chain.transport import UnavailableError
from moorlog.proof.tree import EMPTY_TIP, Tip
from moorlog.store.database import run

# Every record of a finalized batch, and how far to trust it: the lower, the more.
_RECORDS = f"""
    SELECT user_id, from_count, to_count, root, tx_signature, slot, 0 AS doubt
    FROM archived_batches WHERE {IN_PAGE}
    UNION ALL SELECT user_id, from_count, to_count, merkle_root, tx_signature, slot, 2
    FROM batches WHERE {IN_PAGE} AND state = 'finalized'
"""


class Anchor(NamedTuple):
    final: Tip
    final_slot: int | None
    confirmed: Tip
    believed: int  # how many leaves Postgres called anchored before the chain was asked
    history: list[PastCommit]  # of the stretch for which no record has batches


def read(desk: Desk, owners: Mapping[UUID, Pubkey]) -> dict[UUID, Anchor]:
    db, gateway, program = desk.db, desk.site.gateway, desk.site.program
    with db.begin():
        known = run(
            db,
            f"""
            SELECT user_id, max(to_count) FILTER (WHERE doubt > 0) AS believed,
                   coalesce(max(slot) FILTER (WHERE doubt = 0), max(slot)) AS slot
            FROM ({_RECORDS}) records GROUP BY user_id
            """,
            page=list(owners),
        ).all()
    believed = {row.user_id: row.believed or 0 for row in known}
    # A node that lags would have us move memories that are committed.
    min_slot = max((row.slot or 0 for row in known), default=0)
    keys = list(owners.values())
    final = reading.read_user_commits(gateway, program, keys, "finalized", min_slot)
    min_slot = max([min_slot, *(account.slot for account in final if account)])
    confirmed = reading.read_user_commits(gateway, program, keys, "confirmed", min_slot)

    anchors = {
        user_id: Anchor(
            final=reading.tip_of(account),
            final_slot=account.slot if account else None,
            confirmed=reading.tip_of(newer),
            believed=believed.get(user_id, 0),
            history=[],
        )
        for user_id, account, newer in zip(owners, final, confirmed, strict=True)
    }
    with db.begin():
        holes = _first_holes(db, anchors)
    for user_id, count in holes.items():
        try:
            history = reading.commits_since(gateway, program, owners[user_id], count, min_slot)
        except UnavailableError:
            gateway.genesis_hash()  # raises if the trouble is the node's, and not this log's
            continue
        anchors[user_id] = anchors[user_id]._replace(history=history)
    return anchors


def _first_holes(db: Connection, anchors: Mapping[UUID, Anchor]) -> dict[UUID, int]:
    rows = run(
        db,
        f"""
        WITH final (user_id, size) AS (
            SELECT * FROM unnest(CAST(:page AS uuid[]), CAST(:sizes AS bigint[])))
        SELECT user_id, min(covered) AS hole FROM (
            SELECT user_id, from_count, coalesce(max(to_count) OVER (
                PARTITION BY user_id ORDER BY from_count
                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS covered
            FROM (SELECT user_id, from_count, to_count
                  FROM ({_RECORDS}) records JOIN final USING (user_id) WHERE to_count <= size
                  UNION ALL SELECT user_id, size, size FROM final) spans
        ) steps WHERE from_count > covered GROUP BY user_id
        """,
        page=list(anchors),
        sizes=[anchor.final.size for anchor in anchors.values()],
    )
    return {row.user_id: row.hole for row in rows}


def stage(db: Connection, anchors: Mapping[UUID, Anchor]) -> None:
    """Fill `anchors`, and `commits`: where each finalized batch ends, and what is known of it.

    A stretch that every record and node has forgotten thus becomes one batch, with no signature.
    """
    columns = "user_id uuid, final_size int8, final_root bytea, final_slot int8"
    columns += ", confirmed_size int8, believed int8"
    recalled = "user_id uuid, from_count int8, to_count int8, root bytea"
    recalled += ", tx_signature text, slot int8"
    run(db, f"CREATE TEMP TABLE anchors ({columns}) ON COMMIT DROP")
    run(db, f"CREATE TEMP TABLE recalled ({recalled}) ON COMMIT DROP")
    with Spill(db, "anchors", columns) as tips, Spill(db, "recalled", recalled) as commits:
        for user_id, (final, slot, confirmed, believed, history) in anchors.items():
            tips.add(user_id, final.size, final.root, slot, confirmed.size, believed)
            for commit, signature, landed in history:
                span = commit.old_count, commit.new_count
                commits.add(user_id, *span, commit.new_root, signature, landed)
    run(
        db,
        f"""
        CREATE TEMP TABLE commits ON COMMIT DROP AS
        WITH records AS ({_RECORDS} UNION ALL SELECT *, 1 FROM recalled)
        SELECT DISTINCT ON (user_id, to_count) user_id, to_count, tx_signature, slot,
               doubt = 0 AS archived
        FROM (SELECT user_id, to_count, tx_signature, slot, doubt FROM records
              UNION ALL SELECT user_id, final_size, NULL, final_slot, 3 FROM anchors
              UNION ALL SELECT user_id, from_count, NULL, NULL, 4 FROM records) ends
        JOIN anchors USING (user_id) WHERE to_count BETWEEN 1 AND final_size
        ORDER BY user_id, to_count, tx_signature IS NULL, doubt
        """,
        page=list(anchors),
    )
    run(db, "ANALYZE anchors, commits")


def last_own_commits(db: Connection, page: Collection[UUID]) -> dict[UUID, Tip]:
    """Each log's newest finalized commit that this deployment is known to have made.

    It either recorded the batch, or had computed the root that the chain shows.
    """
    rows = run(
        db,
        f"""
        SELECT DISTINCT ON (user_id) user_id, to_count, root FROM (
            SELECT user_id, to_count, root, doubt FROM ({_RECORDS}) records
            UNION ALL SELECT *, 1 FROM (
                (SELECT user_id, to_count, root FROM recalled
                 UNION SELECT user_id, final_size, final_root FROM anchors)
                INTERSECT
                (SELECT user_id, to_count, root_after FROM runs WHERE {IN_PAGE}
                 UNION SELECT user_id, to_count, merkle_root FROM batches WHERE {IN_PAGE})) seen
        ) own JOIN anchors USING (user_id)
        WHERE to_count < final_size OR (to_count, root) = (final_size, final_root)
        ORDER BY user_id, to_count DESC, doubt
        """,
        page=list(page),
    )
    return dict.fromkeys(page, EMPTY_TIP) | {each: Tip(size, root) for each, size, root in rows}
