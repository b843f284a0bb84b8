"""The audit: Postgres against itself, against the chain, and against the archive.

It changes nothing but its own metrics, and takes no lock that a writer or a worker waits for.
"""

from collections import Counter
from itertools import islice
from typing import get_args

import msgspec
from sqlalchemy import Connection

from moorlog.audit import findings, outlook, registry
from moorlog.audit.desk import Desk, OnProgress, Site, no_progress, open_desk
from moorlog.audit.findings import Finding, owner_of
from moorlog.audit.logs import check_logs
from moorlog.audit.mirror import check_mirror
from moorlog.audit.outlook import Risk
from moorlog.audit.secret import Secrets
from moorlog.audit.staging import Stager
from moorlog.store import backlog, tallies
from moorlog.store.database import run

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
    findings: list[Finding]
    warnings: list[Risk]
    logs: list[LogReport]


def audit(site: Site, on_progress: OnProgress = no_progress) -> Report:
    with open_desk(site, on_progress) as desk:
        examine(desk)
        return conclude(desk)


def examine(desk: Desk, *, keep_contents: bool = False) -> Stager:
    """Fill the desk's tables afresh, `findings` among them."""
    db, site = desk.db, desk.site
    with db.begin():
        secrets = Secrets.read(db, site.bucket)
        run(db, "TRUNCATE findings, tips, verdicts")
        for place, fault in secrets.faults(site.master_keys):
            findings.add(db, "root_secret", fault, name=place)
    master_keys = site.master_keys
    secret = secrets.choose(master_keys).unwrap(master_keys) if master_keys else None
    stager = Stager(desk, registry.check_cluster(desk), secret, keep_contents)
    registry.list_accounts(desk)
    check_logs(desk)
    check_mirror(stager)
    return stager


def conclude(desk: Desk) -> Report:
    """Sum up what was examined, for the caller and for the metrics."""
    warnings = list(outlook.risks(desk))
    db = desk.db
    with db.begin():
        users, memories, accounts, leaves, segments, parity = run(
            db,
            """
            SELECT count(v.size), CAST(coalesce(sum(v.size), 0) AS bigint),
                   count(t.size), CAST(coalesce(sum(t.size), 0) AS bigint),
                   (SELECT count(*) FROM objects
                    WHERE starts_with(name, 'segments') AND fault IS NULL AND why_foreign IS NULL),
                   bool_and(roots_agree IS TRUE AND v.size = coalesce(t.size, 0)) IS NOT false
            FROM verdicts v FULL JOIN tips t USING (user_id)
            """,
        ).one()
        found = findings.count(db)
        report = Report(
            ok=not found,
            parity=parity and not found.keys() & {"altered", "metadata", "missing", "swapped"},
            decrypted=desk.site.master_keys is not None,
            postgres=Counts(users, memories),
            chain=Counts(accounts, leaves),
            segments=segments,
            finding_counts=found,
            findings=list(islice(findings.read(db), _LISTED_FINDINGS)),
            warnings=warnings,
            logs=_list_logs(db),
        )
    with db.begin():
        _record(db, report)
    return report


def _list_logs(db: Connection) -> list[LogReport]:
    rows = run(
        db,
        f"""
        SELECT {owner_of("listed.user_id")}, ours, theirs, roots_agree, state FROM (
            SELECT user_id, coalesce(v.size, 0) AS ours, coalesce(t.size, 0) AS theirs,
                   roots_agree IS TRUE AS roots_agree,
                   CASE WHEN damaged THEN 'damaged'
                        WHEN v.size > coalesce(t.size, 0) THEN 'pending'
                        ELSE 'anchored' END AS state
            FROM verdicts v FULL JOIN tips t USING (user_id)
            LEFT JOIN (SELECT DISTINCT user_id, true AS damaged FROM findings) f USING (user_id)
            ORDER BY damaged, v.size = coalesce(t.size, 0), user_id LIMIT :limit
        ) listed
        """,
        limit=_LISTED_LOGS,
    )
    return [LogReport(*row) for row in rows]


def _record(db: Connection, report: Report) -> None:
    warned = Counter(each.kind for each in report.warnings)
    values: dict[tallies.Key, float] = {
        ("last_audit", ""): backlog.now(db).timestamp(),
        ("audit_damaged", ""): not report.ok,
    }
    for kind in get_args(findings.Kind):
        values["audit_findings", kind] = report.finding_counts.get(kind, 0)
    for kind in get_args(outlook.Kind):
        values["audit_warnings", kind] = warned[kind]
    tallies.put(db, values)
