"""The audit that beat starts, without the master key.

Beat forgets its schedule when it restarts, so it only asks often, and Postgres says if one is due.
"""

import threading

import psycopg
import structlog
from celery import Celery
from sqlalchemy.exc import DBAPIError

from moorlog.anchoring.context import Context
from moorlog.archive.walrus.client import open_walrus
from moorlog.audit.report import Report, audit
from moorlog.audit.session import Site
from moorlog.daemon.app import schedule
from moorlog.daemon.upkeep import keep_up_if_due
from moorlog.errors import MoorlogError
from moorlog.settings import BrokerSettings, WorkerSettings
from moorlog.store import clock, tallies
from moorlog.store.database import describe_failure
from moorlog.store.scratch.tables import own_session, try_lock

log = structlog.get_logger()

AUDIT = "moorlog.audit"

_SECONDS_BETWEEN_WAKE_UPS = 300
_LOGGED_FINDINGS = 100


def schedule_audits(app: Celery, settings: BrokerSettings) -> None:
    schedule(app, AUDIT, min(settings.audit_interval, _SECONDS_BETWEEN_WAKE_UPS))


def register(app: Celery, settings: WorkerSettings) -> None:
    """The task returns at once, so an audit of hours meets no time limit and holds up no sweep."""

    def work() -> None:
        keep_up_if_due(settings)  # first, since no packing goes on beside an audit
        audit_if_due(settings)

    def start() -> None:
        threading.Thread(target=work, name="audit", daemon=True).start()

    app.task(name=AUDIT, shared=False)(start)


def audit_if_due(settings: WorkerSettings) -> Report | None:
    """One that fails or is killed stays due, and is tried again at the next wake-up."""
    try:
        with Context(settings, scans_tables=True) as context, own_session(context.engine) as db:
            if not try_lock(db, "moorlog audit"):
                return None
            with db.begin():
                age = clock.now(db).timestamp() - tallies.read(db)["last_audit"].get("", 0)
            if age < settings.audit_interval:
                return None
            with open_walrus(settings) as walrus:
                parts = context.engine, context.bucket, context.gateway, context.program
                report = audit(Site(*parts, walrus=walrus), is_daily=True)
    except (MoorlogError, DBAPIError, psycopg.Error) as error:
        log.error("audit_failed", detail=describe_failure(error))
        return None
    for finding in report.findings[:_LOGGED_FINDINGS]:
        log.error("audit_finding", kind=finding.kind, detail=str(finding))
    for warning in report.warnings:
        log.warning("audit_warning", kind=warning.kind, detail=warning.detail)
    if ends := report.walrus:
        log.info("walrus_audited", epoch=ends.epoch, blobs_by_end=ends.blobs_by_end)
    log.info("audited", ok=report.ok, parity=report.parity, findings=report.finding_counts)
    return report
