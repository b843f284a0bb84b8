"""The audit: Postgres against itself, against the chain, and against the archive.

It changes nothing but its own records, and takes no lock that a writer or a sweep waits for.
"""

from collections import Counter
from functools import partial
from itertools import islice
from typing import get_args

import msgspec
from sqlalchemy import Connection

from moorlog.anchoring.cluster import expect_cluster
from moorlog.archive import erasure_key, ownership
from moorlog.archive.objects import Archive
from moorlog.audit import accounts, warnings
from moorlog.audit.archive import ArchiveReader
from moorlog.audit.ledger import TrueLedger, catch_up, examine_ledger
from moorlog.audit.logs import check_logs
from moorlog.audit.secret import Secrets, erasure_key_fault
from moorlog.audit.session import OnProgress, Session, Site, open_session
from moorlog.audit.tenants import check_tenants
from moorlog.audit.walrus import WalrusReport, check_walrus
from moorlog.crypto.labels import Labeller
from moorlog.errors import MoorlogError
from moorlog.store import clock, deployment, tallies
from moorlog.store.deployment import Deployment
from moorlog.store.scratch import erasures, findings, mirror, objects, tables

_LISTED_FINDINGS = 10_000
_LISTED_LOGS = 1_000


class Counts(msgspec.Struct, frozen=True):
    users: int
    memories: int


class LogReport(msgspec.Struct, frozen=True, rename="camel"):
    owner: str
    postgres_count: int
    chain_count: int
    roots_agree: bool  # at the chain's count, as recomputed from the leaves
    state: str  # anchored, pending or damaged


class Report(msgspec.Struct, frozen=True, rename="camel"):
    ok: bool
    parity: bool  # every log is as long as its on-chain tip, and leads to the same root
    decrypted: bool
    postgres: Counts
    chain: Counts
    segments: int
    finding_counts: dict[str, int]
    findings: list[findings.Finding]
    warnings: list[warnings.Risk]
    logs: list[LogReport]
    walrus: WalrusReport | None


def audit(site: Site, on_progress: OnProgress | None = None, *, is_daily: bool = False) -> Report:
    """The daily one has no master key, so it can do without most of the archive's contents."""
    assert not (is_daily and site.master_keys)
    with open_session(site, on_progress, is_daily=is_daily) as session:
        archive, _ = examine(session)
        with session.db.begin():
            if deployment.read(session.db) not in (None, archive.here):
                raise MoorlogError("the deployment moved to another registry during the audit")
            objects.note_audited(session.db, is_daily=is_daily)
        return conclude(session, check_walrus(session))


def examine(
    session: Session,
    *,
    keep_contents: bool = False,
    without_chain: Deployment | None = None,
    trust_unsigned: bool = False,
) -> tuple[ArchiveReader, TrueLedger | None]:
    """Fill the scratch tables afresh, the findings among them.

    Refuses a wrong master key, cluster, registry or archive. Given the database's registry as
    `without_chain`, it reads no chain, and compares only Postgres and the archive.
    """
    db, site, master_keys = session.db, session.site, session.site.master_keys
    with db.begin():
        tables.empty(db)
        secrets = Secrets.read(db, site.bucket)
        for place, fault in secrets.faults(master_keys):
            findings.add(db, "root_secret", fault, name=place)
    secret = secrets.choose(master_keys).unwrap(master_keys) if master_keys else None
    signed = secrets.open_archive(site.bucket, master_keys, trust_unsigned=trust_unsigned)
    with db.begin():
        if wrong := erasure_key_fault(db, signed, secret):
            findings.add(db, "root_secret", wrong, name=erasure_key.NAME)
    labeller, ledger = Labeller(secret) if secret else None, None
    if here := without_chain:
        check_logs(session, lambda page: None, labeller)
    elif ledger := examine_ledger(session, signed, here := _find_deployment(session, signed)):
        check_logs(session, partial(catch_up, session, ledger), labeller)
    else:
        accounts.list_accounts(session)
        check_logs(session, partial(accounts.catch_up, session), labeller)

    # The snapshot is taken after the listing, and whatever it calls archived is then read too. So
    # whatever either side holds, the other has had the time to get.
    archive = ArchiveReader(session, signed, here, secret, keep_contents)
    archive.read_listed()
    with tables.snapshot(db):
        archive.read_expected()
        mirror.compare(db, with_contents=secret is not None, is_daily=session.is_daily)
        erasures.check_archive(db)
        if secret:
            check_tenants(db, secret)
    return archive, ledger


def _find_deployment(session: Session, archive: Archive) -> Deployment:
    """Refuses a database, or settings, from before a move to another registry."""
    site, claimed = session.site, ownership.read_all(archive)
    left = claimed[:-1]
    with session.db.begin():
        pinned = deployment.read(session.db)
    if pinned in left:
        raise ownership.LeftError(pinned, claimed[-1])
    if (here := expect_cluster(site.engine, site.gateway, site.program)) in left:
        raise ownership.LeftError(here, claimed[-1])
    return here


def conclude(session: Session, walrus: WalrusReport | warnings.Risk | None = None) -> Report:
    """Sum up what was examined, for the caller and for the metrics."""
    db, risks = session.db, list(warnings.risks(session))
    if isinstance(walrus, warnings.Risk):
        risks, walrus = [*risks, walrus], None
    with db.begin():
        totals, found = findings.totals(db), findings.count(db)
        report = Report(
            ok=not found,
            parity=totals.agree and found.keys().isdisjoint(findings.ABOUT_ROWS),
            decrypted=session.site.master_keys is not None,
            postgres=Counts(totals.users, totals.memories),
            chain=Counts(totals.accounts, totals.leaves),
            segments=totals.segments,
            finding_counts=found,
            findings=list(islice(findings.read(db), _LISTED_FINDINGS)),
            warnings=risks,
            logs=[LogReport(*row) for row in findings.list_logs(db, _LISTED_LOGS)],
            walrus=walrus,
        )
    with db.begin():
        _record(db, report)
    return report


def _record(db: Connection, report: Report) -> None:
    warned = Counter(each.kind for each in report.warnings)
    values: dict[tallies.Key, float] = {
        ("last_audit", ""): clock.now(db).timestamp(),
        ("audit_damaged", ""): not report.ok,
    }
    for kind in get_args(findings.Kind):
        values["audit_findings", kind] = report.finding_counts.get(kind, 0)
    for kind in get_args(warnings.Kind):
        values["audit_warnings", kind] = warned[kind]
    tallies.put(db, values)
