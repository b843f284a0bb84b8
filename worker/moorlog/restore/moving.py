"""Tying Postgres to the registry that the archive has moved to.

A move changes the archive's claim first. So a database that is still tied to a registry which the
archive has left is either in the middle of a move, or a backup from before one.
"""

from collections.abc import Sequence

from sqlalchemy import Connection

from moorlog.archive import ownership
from moorlog.archive.bucket import Bucket
from moorlog.archive.objects import Archive
from moorlog.archive.segment import Segment
from moorlog.archive.writing import MOST_RECORDS, write_segment
from moorlog.audit.secret import Secrets
from moorlog.audit.session import Session
from moorlog.chain.reading import Kind, read_kind
from moorlog.crypto.keys import MasterKeys
from moorlog.restore.rebuilding import retry_deadlocks
from moorlog.store import alarms, deployment, earlier, reanchoring, tallies
from moorlog.store.deployment import Deployment
from moorlog.store.ledger import state


def move_database(db: Connection, left: Sequence[Deployment], here: Deployment, kind: Kind) -> None:
    """In the caller's transaction. `left` has the database's present registry in it."""
    reanchoring.hold_back_sweeps(db)
    old = deployment.read(db)
    assert old is not None
    earlier.keep_batches(db, left.index(old))
    earlier.set_deployments(db, left)
    deployment.move(db, here)
    state.stop(db)
    reanchoring.start_over(db)
    if kind == "shared":
        state.start(db)
    reanchoring.analyze(db)
    alarms.clear_all(db)  # they were about the old registry, or the archive's new claim
    tallies.replace(db, "payer_balance", {})
    tallies.put(db, {("finalized_batches", ""): 0})


def archive_earlier_batches(db: Connection, bucket: Bucket) -> None:
    """Each segment names the registry that its batches were finalized in."""
    for number, old in enumerate(earlier.deployments(db)):
        while batches := earlier.take_unarchived(db, number, MOST_RECORDS):
            write_segment(db, bucket, Segment(old, batches=batches))


@retry_deadlocks
def follow_archive(session: Session, master_keys: MasterKeys) -> None:
    """Move a database that the archive has left behind, if the settings name the new registry."""
    db, site = session.db, session.site
    with db.begin():
        good = Secrets.read(db, site.bucket).choose(master_keys)  # refuses a wrong key
        archive = Archive(
            site.bucket, good.archive_public_key, good.unwrap(master_keys).signing_key
        )
        if deployment.read(db) not in (claimed := ownership.read_all(archive))[:-1]:
            return
    here = Deployment(site.gateway.genesis_hash(), str(site.program.id), str(site.program.registry))
    if here == claimed[-1] and (kind := read_kind(site.gateway, site.program, "confirmed")):
        with db.begin():
            move_database(db, claimed[:-1], here, kind)
