"""Growing trees again from their leaves alone, so that every stored hash can be judged in SQL."""

from collections.abc import Iterable
from heapq import merge
from itertools import groupby
from operator import itemgetter
from uuid import UUID

from sqlalchemy import Connection

from moorlog.audit.desk import Spill
from moorlog.proof.tree import Frontier, split_hashes
from moorlog.store import tiles
from moorlog.store.database import run

_LEAVES_AT_ONCE = 4_096


def create_tables(db: Connection) -> None:
    """They last for one transaction."""
    run(
        db,
        """
        CREATE TEMP TABLE regrown_tips (
            user_id uuid, size bigint, root bytea, frontier bytea, PRIMARY KEY (user_id, size)
        ) ON COMMIT DROP;
        CREATE TEMP TABLE regrown_nodes (
            user_id uuid, level integer, position bigint, hash bytea
        ) ON COMMIT DROP
        """,
    )


def regrow(
    db: Connection, leaves: Iterable[tuple[UUID, int, bytes]], sizes: Iterable[tuple[UUID, int]]
) -> None:
    """Record each log's tip at these sizes, and its nodes. Nothing is recorded past a gap.

    Both must be in order, without repeats.
    """
    marks = ((user_id, size, b"") for user_id, size in sizes)
    with (
        Spill(db, "regrown_tips", "user_id uuid, size int8, root bytea, frontier bytea") as tips,
        Spill(db, "regrown_nodes", "user_id uuid, level int4, position int8, hash bytea") as grown,
    ):
        for user_id, steps in groupby(merge(marks, leaves), itemgetter(0)):
            frontier = Frontier()
            waiting: list[bytes] = []
            for _, place, leaf in steps:
                if place != frontier.size + len(waiting):
                    continue
                if leaf:
                    waiting.append(leaf)
                if not leaf or len(waiting) == _LEAVES_AT_ONCE:
                    frontier, completed = tiles.fold(user_id, frontier, b"".join(waiting))
                    waiting = []
                    for _, level, first, hashes in completed:
                        for position, node in enumerate(split_hashes(hashes), first):
                            grown.add(user_id, level, position, node)
                if not leaf:
                    tips.add(user_id, place, frontier.root, b"".join(frontier.hashes))
    run(db, "ANALYZE regrown_tips, regrown_nodes")
