"""Checking every log in Postgres: its rows, the hashes stored for it, and its tip on the chain."""

from collections.abc import Callable, Iterator, Mapping
from itertools import count
from uuid import UUID

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.audit import findings, registry, regrow, rows
from moorlog.audit.desk import IN_PAGE, Desk
from moorlog.audit.findings import ABOUT_ROWS
from moorlog.crypto.hashes import owner_of
from moorlog.crypto.keys import MasterKeys
from moorlog.store import keys, memories
from moorlog.store.database import run, stream

_ROWS_BETWEEN_REPORTS = 1_000


def check_logs(desk: Desk) -> None:
    """The chain was read first, and each page is one snapshot, so live work raises no alarm."""
    with desk.db.begin():
        total = int(run(desk.db, "SELECT coalesce(sum(leaf_count), 0) FROM users").scalar_one())
    seen = count(1)

    def on_row() -> None:
        if (done := next(seen)) % _ROWS_BETWEEN_REPORTS == 0:
            desk.on_progress("Checking memories", done, total)

    for page in desk.pages("users", "id"):
        registry.catch_up(desk, page)
        with desk.snapshot() as db:
            regrow.create_tables(db)
            leaves = _check_rows(db, page, desk.site.master_keys, on_row)
            regrow.regrow(db, leaves, _sizes(db, page))
            _check_against_chain(db, page)
            _check_stored_hashes(db, page)
            _check_bookkeeping(db, page)
    with desk.db.begin():
        _find_strangers(desk.db)


def _sizes(db: Connection, page: list[UUID]) -> Iterator[tuple[UUID, int]]:
    return stream(
        db,
        f"""
        SELECT user_id, to_count FROM batches WHERE {IN_PAGE}
        UNION SELECT user_id, folded_count FROM logs WHERE {IN_PAGE}
        UNION SELECT user_id, size FROM tips WHERE {IN_PAGE} ORDER BY 1, 2
        """,
        page=page,
    )


def _check_rows(
    db: Connection, page: list[UUID], master_keys: MasterKeys | None, on_row: Callable[[], None]
) -> Iterator[tuple[UUID, int, bytes]]:
    """Yields each leaf as it is stored, damaged or not."""
    users = run(
        db,
        "SELECT id, owner_pubkey, leaf_count FROM users WHERE id = ANY(CAST(:page AS uuid[]))",
        page=page,
    ).all()
    lengths = {user.id: user.leaf_count for user in users}
    owners = {}
    for user_id, stored, _ in users:
        if owner := owner_of(user_id, stored):
            owners[user_id] = owner
        else:
            detail = f"users.owner_pubkey is not the owner of user {user_id}"
            findings.add(db, "log", detail, user_id)
    keyrings = _check_keys(db, page, owners, master_keys)

    reached = dict.fromkeys(lengths, 0)
    for user_id, row in memories.scan(db, lengths):
        index = row.leaf_index
        if index > reached[user_id]:
            findings.add(db, "missing", "not in Postgres", user_id, (reached[user_id], index))
        if fault := rows.row_fault(user_id, row, keyrings[user_id], lengths[user_id]):
            findings.add(db, *fault, user_id, (index, index + 1))
        reached[user_id] = index + 1
        on_row()
        yield user_id, index, row.memory.leaf_hash
    for user_id, length in lengths.items():
        if length > reached[user_id]:
            findings.add(db, "missing", "not in Postgres", user_id, (reached[user_id], length))
        elif length < reached[user_id]:
            detail = f"users.leaf_count is {length}, but the log holds {reached[user_id]}"
            findings.add(db, "log", detail, user_id)


def _check_keys(
    db: Connection, page: list[UUID], owners: Mapping[UUID, Pubkey], master_keys: MasterKeys | None
) -> Mapping[UUID, rows.Keyring]:
    wrapped = keys.read(db, page)
    for key in wrapped:
        if fault := rows.key_fault(key, master_keys):
            findings.add(db, "data_key", f"data key {key.id} {fault}", key.user_id)
    findings.add_each(
        db,
        "data_key",
        f"""
        SELECT user_id, min(leaf_index), count(*), NULL,
               format('data key %s is missing', data_key_id)
        FROM memories
        WHERE {IN_PAGE} AND NOT EXISTS (
            SELECT FROM data_keys WHERE user_id = memories.user_id AND id = data_key_id)
        GROUP BY user_id, data_key_id
        """,
        page=page,
    )
    return rows.keyrings(wrapped, owners, master_keys)


def _check_against_chain(db: Connection, page: list[UUID]) -> None:
    run(
        db,
        """
        INSERT INTO verdicts
        SELECT id, leaf_count, tip.size IS NULL OR tip.root IS NOT DISTINCT FROM grown.root
        FROM users LEFT JOIN tips tip ON tip.user_id = id
        LEFT JOIN regrown_tips grown USING (user_id, size)
        WHERE id = ANY(CAST(:page AS uuid[]))
        """,
        page=page,
    )
    # Where no row is to blame, the batches whose roots are right narrow it down.
    findings.add_each(
        db,
        "diverged",
        f"""
        SELECT user_id, first, tip.size - first, NULL,
               CASE WHEN tip.size > leaf_count
                    THEN format('the chain holds %s leaves, and Postgres only %s',
                                tip.size, leaf_count)
                    ELSE format('the leaves do not lead to the chain''s root of %s', tip.size) END
        FROM tips tip JOIN users ON id = user_id LEFT JOIN regrown_tips grown USING (user_id, size),
        LATERAL (SELECT coalesce(max(to_count), 0) AS first
                 FROM batches b
                 JOIN regrown_tips at ON (at.user_id, at.size) = (b.user_id, to_count)
                 WHERE b.user_id = tip.user_id AND state = 'finalized' AND to_count < tip.size
                   AND at.root = merkle_root) agreed
        WHERE {IN_PAGE} AND tip.root IS DISTINCT FROM grown.root AND NOT EXISTS (
            SELECT FROM findings
            WHERE user_id = tip.user_id AND {ABOUT_ROWS} AND leaf_index < tip.size)
        """,
        page=page,
    )


def _check_stored_hashes(db: Connection, page: list[UUID]) -> None:
    """A wrong leaf spoils every hash above it, so these are judged only where leaves are sound."""
    sound = f"""
        WITH sound AS MATERIALIZED (
            SELECT user_id, folded_count,
                   merkle_root = root AND logs.frontier = grown.frontier AS fits
            FROM logs JOIN regrown_tips grown USING (user_id)
            WHERE {IN_PAGE} AND size = folded_count AND (merkle_root = root OR NOT EXISTS (
                SELECT FROM findings
                WHERE user_id = logs.user_id AND ({ABOUT_ROWS} OR kind = 'diverged'))))
    """
    findings.add_each(
        db,
        "node",
        f"""
        {sound}
        SELECT user_id, 0, nullif(folded_count, 0), NULL,
               'the stored root or frontier is not what the leaves give'
        FROM sound WHERE NOT fits
        UNION ALL
        SELECT user_id, position << level, CAST(1 AS bigint) << level, NULL,
               format('the stored node at level %s, position %s is %s', level, position,
                      CASE WHEN stored.hash IS NULL THEN 'missing'
                           ELSE 'not what the leaves give' END)
        FROM (SELECT user_id, level, position + at / 32 AS position,
                     substring(hashes FROM at + 1 FOR 32) AS hash
              FROM tiles, generate_series(0, length(hashes) - 1, 32) at WHERE {IN_PAGE}) stored
        FULL JOIN (SELECT grown.* FROM regrown_nodes grown JOIN sound USING (user_id)
                   WHERE (position + 1) << level <= folded_count) grown
        USING (user_id, level, position)
        WHERE stored.hash IS DISTINCT FROM grown.hash AND user_id IN (SELECT user_id FROM sound)
        """,
        page=page,
    )
    findings.add_each(
        db,
        "batch",
        f"""
        {sound}
        SELECT b.user_id, from_count, to_count - from_count, NULL,
               format('the root of batch %s is not what the leaves give', id)
        FROM batches b JOIN sound USING (user_id)
        LEFT JOIN regrown_tips grown ON (grown.user_id, size) = (b.user_id, to_count)
        WHERE b.{IN_PAGE} AND merkle_root IS DISTINCT FROM root
        """,
        page=page,
    )


def _check_bookkeeping(db: Connection, page: list[UUID]) -> None:
    """Any of these would keep memories from ever being anchored, and nobody would be told."""
    findings.add_each(
        db,
        "log",
        """
        SELECT id, NULL, NULL, NULL, fault FROM (
            SELECT id, CASE
                WHEN logs.user_id IS NULL THEN 'its row in logs is missing'
                WHEN folded_count > leaf_count THEN 'more leaves are folded than written'
                WHEN sealed_count <> covered OR sealed_count <> reached
                    THEN 'its batches do not tile the leaves that are sealed'
                WHEN stall IS NULL AND leaf_count > folded_count AND NOT EXISTS (
                    SELECT FROM appends
                    WHERE user_id = id AND to_count = leaf_count AND NOT archived)
                    THEN 'its newest memories are not queued for the sweep'
                END AS fault
            FROM users LEFT JOIN logs ON user_id = id, LATERAL (
                SELECT coalesce(sum(to_count - from_count), 0) AS covered,
                       coalesce(max(to_count), 0) AS reached
                FROM batches WHERE user_id = users.id) sealed
            WHERE id = ANY(CAST(:page AS uuid[]))
        ) judged WHERE fault IS NOT NULL
        """,
        page=page,
    )
    findings.add_each(
        db,
        "stalled",
        f"""
        SELECT user_id, NULL, NULL, NULL, format('it is %s: %s', stall, stall_reason)
        FROM logs WHERE {IN_PAGE} AND stall IS NOT NULL
        """,
        page=page,
    )


def _find_strangers(db: Connection) -> None:
    findings.add_each(
        db,
        "chain_only",
        """
        SELECT user_id, CASE WHEN size > 0 THEN 0 END, nullif(size, 0), NULL,
               'the chain knows this owner, and Postgres does not'
        FROM tips WHERE NOT EXISTS (SELECT FROM users WHERE id = user_id)
        """,
    )
    findings.add_each(
        db,
        "log",
        """
        SELECT user_id, NULL, NULL, NULL, format('user %s has a log, but no row in users', user_id)
        FROM logs WHERE NOT EXISTS (SELECT FROM users WHERE id = user_id)
        """,
    )
