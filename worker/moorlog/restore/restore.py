"""Restore: audit, mend what was found, and audit again.

Each page of logs is rebuilt in one transaction, from what is there at that moment. So a restore
can be interrupted anywhere, and run again.
"""

from collections.abc import Callable, Iterator
from uuid import UUID

import msgspec
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.archive import ownership
from moorlog.audit.report import Report, conclude, examine
from moorlog.audit.session import OnProgress, Site, open_session
from moorlog.crypto.labels import Labeller
from moorlog.errors import InputError, MoorlogError
from moorlog.restore.archive import mend_archive
from moorlog.restore.keys import mend_root_secret
from moorlog.restore.ledger import mended_ledger, read_ledger
from moorlog.restore.moving import follow_archive
from moorlog.restore.owners import mend_owners
from moorlog.restore.reading import read_chain
from moorlog.restore.rebuilding import rebuild
from moorlog.restore.tenants import mend_tenants, recount_tenants
from moorlog.store import alarms, batches, deployment, earlier, sign_ins, tallies
from moorlog.store.scratch import access, findings, rearchiving, rebuilding, reerasing, tables
from moorlog.store.scratch.earlier import restore_batches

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
    vouched: int  # unsigned objects that were taken on trust
    audit: Report  # after: its findings are what is beyond repair


def restore(
    site: Site,
    on_move: Callable[[Move], None],
    on_progress: OnProgress | None = None,
    *,
    set_aside: bool = False,
    trust_unsigned: bool = False,
) -> Restored:
    if (master_keys := site.master_keys) is None:
        raise InputError("MOORLOG_MASTER_KEY is not set")
    with open_session(site, on_progress) as session:
        db = session.db
        take_sole_charge(db)
        follow_archive(session, master_keys)
        # Nothing is mended before this has passed.
        archive, ledger = examine(session, keep_contents=True, trust_unsigned=trust_unsigned)
        secret = archive.secret
        assert secret is not None
        labeller = Labeller(secret, site.plain_metadata)

        with db.begin():
            found = findings.count(db)
            started_archive = mend_root_secret(db, archive.signed, master_keys)
            # An archive that two deployments share stays open to both.
            if archive.earlier or archive.writers <= {archive.here}:
                ownership.claim(archive.signed, archive.here, archive.earlier)
            deployment.pin(db, archive.here)
            earlier.set_deployments(db, archive.earlier)
            restore_batches(db)
            mend_tenants(db, secret)
            rearchiving.note_packs(db)
            reerasing.note_places_of_names(db)
            access.restore_api_keys(db)
            access.restore_suspensions(db)
            sign_ins.end_all(db)  # a backup holds those that were signed out after it was taken
        done = written = 0
        with mended_ledger(session, archive, ledger) as ledger:
            with db.begin():
                total = access.list_logs_to_rebuild(db)
                mend_owners(db)
            for owners in _pages(db):
                session.on_progress("Rebuilding logs", done, total)
                chain = read_ledger(db, ledger, owners) if ledger else read_chain(session, owners)
                written += rebuild(db, owners, chain, master_keys, secret, labeller, set_aside)
                done += len(owners)
        with db.begin():
            if done:
                rebuilding.analyze(db)
            _recount_batches(db)
        recount_tenants(db)
        mend_archive(db, site.bucket, master_keys, secret, set_aside=set_aside)

        if found or done:
            examine(session)
        vouched = len(archive.signed.taken_on_trust or ())
        restored = Restored(found, done, written, started_archive, vouched, conclude(session))
        with db.begin():
            alarms.clear(db, "archive_unavailable")
            for move in rebuilding.take_moves(db):  # those of an interrupted restore too
                on_move(Move(*move))
    return restored


def take_sole_charge(db: Connection) -> None:
    """Restores, rotations and re-encryptions all rewrite keys, so only one runs at a time."""
    if not tables.try_lock(db, "moorlog restore"):
        raise MoorlogError("another restore, rotation or re-encryption is running on this database")


def _pages(db: Connection) -> Iterator[dict[UUID, Pubkey]]:
    for listed in access.logs_to_rebuild(db):
        owners: dict[UUID, Pubkey] = {}
        used = 0
        for user_id, owner, length in listed:
            if owners and used + length > _MEMORIES_PER_PAGE:
                yield owners
                owners, used = {}, 0
            owners[user_id] = Pubkey.from_string(owner)
            used += length
        yield owners


def _recount_batches(db: Connection) -> None:
    """Writing the tally first locks it, which keeps out a worker that finalizes one meanwhile."""
    tally = ("finalized_batches", "")
    tallies.put(db, {tally: 0})
    tallies.put(db, {tally: batches.count_finalized(db)})
