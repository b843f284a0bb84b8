"""Restore: audit, mend what was found, and audit again.

Each page of logs is rebuilt in one transaction, from what is there at that moment. So a restore
can be interrupted anywhere, and run again.
"""

from collections.abc import Callable, Iterator, Mapping
from uuid import UUID

import msgspec
from psycopg.errors import DeadlockDetected
from solders.pubkey import Pubkey
from sqlalchemy import Connection
from tenacity import retry, retry_if_exception, stop_after_attempt

from moorlog.archive import ownership
from moorlog.audit import access, anchors, findings, losses, placing, rewriting
from moorlog.audit.anchors import Anchor
from moorlog.audit.desk import IN_PAGE, Desk, OnProgress, Site, no_progress, open_desk, try_lock
from moorlog.audit.gathering import gather
from moorlog.audit.owners import mend_owners
from moorlog.audit.rearchiving import mend_archive
from moorlog.audit.reconcile import Report, conclude, examine
from moorlog.audit.rows import keyrings
from moorlog.audit.secret import Secrets
from moorlog.crypto.keys import MasterKeys
from moorlog.errors import InputError, MoorlogError
from moorlog.store import alarms, deployment, keys, logs, tallies, users
from moorlog.store.database import run, stream

# Writers to a page's logs wait while it is rebuilt. A longer log is a page by itself.
_MEMORIES_PER_PAGE = 50_000


class Move(msgspec.Struct, frozen=True, rename="camel"):
    """A memory that was set aside has no `to_index`, and no id if nothing was left of it."""

    owner: str
    id: str | None
    from_index: int
    to_index: int | None


class Restored(msgspec.Struct, frozen=True, rename="camel"):
    found: dict[str, int]  # the findings of each kind, before
    logs: int
    memories: int  # rows that were added, mended or moved
    started_archive: bool  # it had no root secret, so it was missing or new
    audit: Report  # after: its findings are what is beyond repair


def restore(
    site: Site,
    on_move: Callable[[Move], None],
    on_progress: OnProgress = no_progress,
    *,
    set_aside: bool = False,
) -> Restored:
    if (master_keys := site.master_keys) is None:
        raise InputError("MOORLOG_MASTER_KEY is not set")
    with open_desk(site, on_progress) as desk:
        db = desk.db
        if not try_lock(db, "moorlog restore"):
            raise MoorlogError("another restore is running on this database")
        # This refuses a wrong key, cluster or archive, and has written nothing by then.
        staged = examine(desk, keep_contents=True)
        with db.begin():
            found = findings.count(db)
            secrets = Secrets.read(db, site.bucket)
            secrets.mend(db, site.bucket, master_keys)
            if staged.writers <= {staged.here}:  # an archive that is shared stays open to both
                ownership.claim(site.bucket, staged.here)
            deployment.pin(db, staged.here)
            access.restore_api_keys(db)
            total = _list_unsound(db)
            mend_owners(db)
        done = written = 0
        for owners in _pages(desk):
            on_progress("Rebuilding logs", done, total)
            written += _rebuild(db, owners, anchors.read(desk, owners), master_keys, set_aside)
            done += len(owners)
        with db.begin():
            if done:  # plans that were made for empty tables would take forever on full ones
                run(db, "ANALYZE users, data_keys, logs, memories, tiles, batches, appends")
            _recount_batches(db)
        mend_archive(desk, master_keys, set_aside=set_aside)
        if found or done:
            examine(desk)
        restored = Restored(found, done, written, secrets.file is None, conclude(desk))
        with db.begin():
            alarms.clear(db, "archive_unavailable")
            _report_moves(db, on_move)
    return restored


def _list_unsound(db: Connection) -> int:
    """Logs with findings of their own, and those with commits that no worker is waiting for."""
    run(
        db,
        f"""
        CREATE TEMP TABLE unsound AS
        SELECT user_id, {findings.owner_of("listed.user_id")} AS owner, greatest(
            (SELECT leaf_count FROM users WHERE id = listed.user_id),
            (SELECT max(to_count) FROM runs WHERE user_id = listed.user_id), 0) AS length
        FROM (SELECT user_id FROM findings
              WHERE user_id IS NOT NULL AND kind NOT IN ('segment', 'key_file')
              UNION SELECT user_id FROM tips WHERE size > 0 AND NOT EXISTS (
                  SELECT FROM batches
                  WHERE user_id = tips.user_id AND to_count >= size AND state <> 'sealed')) listed;
        CREATE INDEX ON unsound (user_id)
        """,
    )
    return int(run(db, "SELECT count(*) FROM unsound").scalar_one())


def _pages(desk: Desk) -> Iterator[dict[UUID, Pubkey]]:
    """A user whose owner nothing names is left as it is, for the last audit to report."""
    for page in desk.pages("unsound"):
        with desk.db.begin():
            rows = run(
                desk.db, f"SELECT * FROM unsound WHERE {IN_PAGE} ORDER BY 1", page=page
            ).all()
        owners: dict[UUID, Pubkey] = {}
        used = 0
        for user_id, owner, length in rows:
            if owners and used + length > _MEMORIES_PER_PAGE:
                yield owners
                owners, used = {}, 0
            if owner:
                owners[user_id] = Pubkey.from_string(owner)
                used += length
        if owners:
            yield owners


@retry(
    retry=retry_if_exception(lambda e: isinstance(getattr(e, "orig", e), DeadlockDetected)),
    stop=stop_after_attempt(5),
    reraise=True,
)
def _rebuild(
    db: Connection,
    owners: Mapping[UUID, Pubkey],
    on_chain: Mapping[UUID, Anchor],
    master_keys: MasterKeys,
    set_aside: bool,
) -> int:
    page = list(owners)
    with db.begin():
        run(db, "SET LOCAL moorlog.restoring = on")
        access.restore_users(db, owners)
        logs.keep_from_archiving(db, page)
        logs.lock(db, page)  # the workers' locks first, so that no writer waits for a sweep
        lengths = users.lock(db, page)
        access.restore_data_keys(db, page, master_keys)
        gather(db, lengths, keyrings(keys.read(db, page), owners, master_keys))

        anchors.stage(db, on_chain)
        fixed = placing.place_committed(db, on_chain)
        own = placing.place_own_commits(db, on_chain.keys() - fixed.keys())
        committed = fixed | own
        placing.list_claims(db)
        losses.add_gaps(db, committed)
        if set_aside:
            losses.set_aside(db, fixed)
        sizes = {user_id: anchor.confirmed.size for user_id, anchor in on_chain.items()}
        stalls = losses.explain(db, sizes, proved=fixed, own=own)
        broken = {user_id for user_id, (kind, _) in stalls.items() if kind == "damaged"}
        whole = {user_id: size for user_id, size in committed.items() if user_id not in broken}
        placing.place_the_rest(db, whole)
        blocked = placing.salvage(db, broken)

        written = rewriting.write_memories(db, page)
        rewriting.write_lengths(db, page, list(whole))
        rewriting.write_logs(db, {each: committed[each] for each in committed.keys() - blocked})
        for user_id, (kind, reason) in stalls.items():
            logs.stall(db, user_id, kind, reason)
        if set_aside:
            access.set_aside_keys(db, list(whole.keys() & fixed.keys()), master_keys)
        access.give_keys(db, page, master_keys)
    return written


def _recount_batches(db: Connection) -> None:
    """Holding the tally's row keeps out any worker that has finalized one more meanwhile."""
    tally = ("finalized_batches", "")
    tallies.put(db, {tally: 0})
    count = run(db, "SELECT count(*) FROM batches WHERE state = 'finalized'").scalar_one()
    tallies.put(db, {tally: count})


def _report_moves(db: Connection, on_move: Callable[[Move], None]) -> None:
    """Those of an interrupted restore too."""
    for move in stream(
        db,
        """
        SELECT owner_pubkey, encode(leaf_hash, 'hex'), from_index, to_index
        FROM moves JOIN users ON users.id = user_id WHERE NOT reported ORDER BY moves.id
        """,
    ):
        on_move(Move(*move))
    run(db, "UPDATE moves SET reported = true WHERE NOT reported")
