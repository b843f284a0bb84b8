"""Deciding where each memory of a page of logs stands. The result is the table `places`.

First comes the branch that was committed, which its root proves. All others follow it, once each.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from moorlog.audit import regrow
from moorlog.audit.anchors import Anchor, last_own_commits
from moorlog.audit.desk import IN_PAGE, Spill
from moorlog.audit.mirror import HELD
from moorlog.proof.tree import Tip
from moorlog.store.database import run, stream

# Where a lost segment breaks the way back from the tip, copies are guessed in each of these
# orders: Postgres's first, the newest archived, the oldest. Only the root decides.
_GUESSES = ("run DESC", f"run = {HELD}, run DESC", "run")

# Of a batch joined to `anchors`: its commit may land, or has landed since the chain was asked.
IS_IN_FLIGHT = (
    "(state IN ('submitted', 'confirmed') OR state = 'finalized' AND to_count > believed)"
)


def place_committed(db: Connection, anchors: Mapping[UUID, Anchor]) -> dict[UUID, int]:
    """Returns, for each log whose branch was found, how many of its leaves may never move.

    A commit that is still in flight counts as made, provided that it extends the chain's tip.
    """
    regrow.create_tables(db)
    run(
        db,
        """
        CREATE TEMP TABLE places (
            user_id uuid, leaf_index bigint, leaf_hash bytea, copy bigint, copy_index bigint,
            PRIMARY KEY (user_id, leaf_index)
        ) ON COMMIT DROP
        """,
    )
    on_chain = {user_id: [each.final, each.confirmed] for user_id, each in anchors.items()}
    in_flight = {user_id: [*on_chain[user_id], tip] for user_id, tip in _in_flight(db, anchors)}
    fixed = _place(db, in_flight)
    return fixed | _place(db, {each: on_chain[each] for each in on_chain.keys() - fixed.keys()})


def place_own_commits(db: Connection, page: Collection[UUID]) -> dict[UUID, int]:
    """The same for logs that do not lead to the chain's tip, as far as their own commits go.

    The program lets a tip only grow, so whatever was committed afterwards, those still stand.
    """
    return _place(db, {each: [tip] for each, tip in last_own_commits(db, page).items()})


def _place(db: Connection, aims: Mapping[UUID, list[Tip]]) -> dict[UUID, int]:
    fixed: dict[UUID, int] = {}
    for guess in _GUESSES:
        if left := {user_id: tips for user_id, tips in aims.items() if user_id not in fixed}:
            fixed |= {user_id: left[user_id][-1].size for user_id in _try(db, left, guess)}
    return fixed


def _in_flight(db: Connection, page: Collection[UUID]) -> list[tuple[UUID, Tip]]:
    rows = run(
        db,
        f"""
        SELECT DISTINCT ON (user_id) user_id, to_count, merkle_root
        FROM batches JOIN anchors USING (user_id)
        WHERE {IN_PAGE} AND to_count > confirmed_size AND {IS_IN_FLIGHT}
        ORDER BY user_id, to_count DESC
        """,
        page=list(page),
    )
    return [(user_id, Tip(size, root)) for user_id, size, root in rows]


def _try(db: Connection, aims: Mapping[UUID, list[Tip]], guess: str) -> set[UUID]:
    """Pick leaves for each log, and keep them if they lead to every one of its tips."""
    given: dict[str, Any] = {
        "page": list(aims),
        "user_ids": [user_id for user_id, tips in aims.items() for _ in tips],
        "sizes": [tip.size for tips in aims.values() for tip in tips],
        "roots": [tip.root for tips in aims.values() for tip in tips],
    }
    tips = """
        SELECT * FROM unnest(CAST(:user_ids AS uuid[]), CAST(:sizes AS bigint[]),
                             CAST(:roots AS bytea[])) tips (user_id, size, root)
    """
    run(
        db,
        f"""
        WITH RECURSIVE way_back (user_id, size, root, run) AS (
            SELECT *, CAST(NULL AS bigint) FROM ({tips}) tips
            UNION SELECT user_id, step.* FROM way_back, LATERAL (
                SELECT from_count, root_before, id FROM runs
                WHERE runs.user_id = way_back.user_id AND to_count = size AND root_after = root
                OFFSET 0) step
        )
        INSERT INTO places
        SELECT DISTINCT ON (user_id, leaf_index) user_id, leaf_index, leaf_hash, copy, leaf_index
        FROM offers
        JOIN (SELECT user_id, max(size) AS size FROM ({tips}) tips GROUP BY 1) aim USING (user_id)
        LEFT JOIN (SELECT run, true AS is_on_way FROM way_back) way USING (run)
        WHERE leaf_index < size ORDER BY user_id, leaf_index, is_on_way, {guess}
        """,
        **given,
    )
    leaves = f"SELECT user_id, leaf_index, leaf_hash FROM places WHERE {IN_PAGE} ORDER BY 1, 2"
    sizes = f"""
        SELECT user_id, size FROM ({tips}) tips
        UNION SELECT user_id, to_count FROM commits WHERE {IN_PAGE}
        UNION SELECT user_id, to_count FROM batches WHERE {IN_PAGE} ORDER BY 1, 2
    """
    regrow.regrow(db, stream(db, leaves, page=list(aims)), stream(db, sizes, **given))
    missed = run(db, f"{tips} EXCEPT SELECT user_id, size, root FROM regrown_tips", **given)
    failed = set(missed.scalars())
    _discard(db, failed)
    return aims.keys() - failed


def _discard(db: Connection, user_ids: Collection[UUID]) -> None:
    for table in ("places", "regrown_tips", "regrown_nodes") if user_ids else ():
        run(db, f"DELETE FROM {table} WHERE {IN_PAGE}", page=list(user_ids))


def list_claims(db: Connection) -> None:
    """Fill `claims`: each memory once, with the index that its owner was last given for it."""
    run(
        db,
        f"""
        CREATE TEMP TABLE claims ON COMMIT DROP AS
        SELECT DISTINCT ON (user_id, leaf_hash) user_id, leaf_hash, leaf_index,
               run = {HELD} AS is_held, min(run) OVER same AS first_run,
               first_value(copy) OVER (same ORDER BY run = {HELD}, run DESC) AS copy
        FROM offers WINDOW same AS (PARTITION BY user_id, leaf_hash, leaf_index)
        ORDER BY user_id, leaf_hash, run DESC;
        ANALYZE claims, places
        """,
    )


def place_the_rest(db: Connection, fixed: Mapping[UUID, int]) -> None:
    """Behind the committed branch. Where no two claim one index, they stand in that order."""
    given: dict[str, Any] = {"page": list(fixed), "sizes": list(fixed.values())}
    marked = """
        SELECT claims.*, size, places.copy IS NOT NULL AS is_placed
        FROM claims LEFT JOIN places USING (user_id, leaf_hash)
        JOIN unnest(CAST(:page AS uuid[]), CAST(:sizes AS bigint[])) fixed (user_id, size)
        USING (user_id)
    """
    # Oldest first, by when each was archived, except that Postgres's own stay in their order.
    contested = f"""
        WITH marked AS ({marked})
        SELECT user_id, size, is_placed, leaf_index, copy FROM marked
        WHERE user_id IN (
            SELECT user_id FROM marked WHERE NOT is_placed GROUP BY user_id, size
            HAVING min(leaf_index) < size OR count(DISTINCT leaf_index) < count(*))
        ORDER BY user_id,
            CASE WHEN NOT is_held THEN first_run
                 ELSE min(first_run) OVER (PARTITION BY user_id, is_held ORDER BY leaf_index DESC)
            END, leaf_index
    """
    run(db, "CREATE TEMP TABLE turns (copy int8, waits bool, turn int8) ON COMMIT DROP")
    with Spill(db, "turns", "copy int8, waits bool, turn int8") as turns:
        for turn, (copy, waits) in enumerate(_take_turns(stream(db, contested, **given))):
            turns.add(copy, waits, turn)
    run(
        db,
        f"""
        INSERT INTO places
        SELECT user_id,
               size - 1 + row_number() OVER (PARTITION BY user_id ORDER BY waits, turn, leaf_index),
               leaf_hash, copy, leaf_index
        FROM ({marked}) marked LEFT JOIN turns USING (copy) WHERE NOT is_placed
        """,
        **given,
    )


def _take_turns(claims: Iterable[tuple[Any, ...]]) -> Iterator[tuple[int, bool]]:
    """Each claim, and whether it must wait until all that can keep their indices have done so.

    One that was written right after one that waits, waits too: no writer's memories change order.
    """
    for (_, free), log in groupby(claims, itemgetter(0, 1)):
        last_waiting = None
        for _, _, is_placed, index, copy in log:
            waits = not is_placed and (index != free or last_waiting == index - 1)
            last_waiting = index if waits else None
            if not is_placed:
                free += not waits
                yield copy, waits


def salvage(db: Connection, page: Collection[UUID]) -> set[UUID]:
    """For logs that can't be made whole: move nothing, and fill what places are empty.

    A committed branch stays placed, unless a row of Postgres is in its way. Returns those logs.
    """
    in_the_way = run(
        db,
        f"""
        SELECT user_id FROM places JOIN claims USING (user_id, leaf_index)
        WHERE {IN_PAGE} AND is_held AND places.leaf_hash <> claims.leaf_hash
        UNION SELECT user_id FROM places JOIN claims USING (user_id, leaf_hash)
        WHERE {IN_PAGE} AND is_held AND places.leaf_index <> claims.leaf_index
        UNION SELECT user_id FROM places JOIN losses USING (user_id, leaf_index)
        WHERE {IN_PAGE} AND is_stored
        """,
        page=list(page),
    )
    _discard(db, blocked := set(in_the_way.scalars()))
    run(
        db,
        f"""
        WITH unplaced AS (
            SELECT * FROM claims WHERE {IN_PAGE} AND (user_id, leaf_hash) IN (
                SELECT user_id, leaf_hash FROM claims EXCEPT SELECT user_id, leaf_hash FROM places))
        INSERT INTO places
        SELECT user_id, leaf_index, leaf_hash, copy, leaf_index FROM unplaced WHERE is_held
        UNION ALL (
            SELECT DISTINCT ON (user_id, leaf_index)
                   user_id, leaf_index, leaf_hash, copy, leaf_index
            FROM unplaced JOIN (
                SELECT user_id, leaf_index FROM unplaced
                EXCEPT SELECT user_id, leaf_index FROM places
                EXCEPT SELECT user_id, leaf_index FROM claims WHERE is_held
                EXCEPT SELECT user_id, leaf_index FROM losses WHERE is_stored
            ) empty USING (user_id, leaf_index) ORDER BY user_id, leaf_index, first_run)
        """,
        page=list(page),
    )
    return blocked
