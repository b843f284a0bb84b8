"""The archive's upkeep, which the audit's wake-up starts too."""

import psycopg
import structlog
from sqlalchemy.exc import DBAPIError

from moorlog.anchoring.context import Context
from moorlog.archive.walrus.client import open_walrus
from moorlog.errors import MoorlogError
from moorlog.ops.upkeep import Upkeep, keep_up
from moorlog.settings import WorkerSettings
from moorlog.store.database import describe_failure

log = structlog.get_logger()


def keep_up_if_due(settings: WorkerSettings) -> Upkeep | None:
    try:
        with Context(settings, scans_tables=True) as context, open_walrus(settings) as walrus:
            return keep_up(context.engine, context.bucket, walrus)
    except (MoorlogError, DBAPIError, psycopg.Error) as error:
        log.error("upkeep_failed", detail=describe_failure(error))
        return None
