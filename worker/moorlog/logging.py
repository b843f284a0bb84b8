"""Logs go to standard error: for people on a terminal, and as JSON Lines anywhere else."""

import logging
import sys

import structlog
from structlog.typing import Processor


def configure_logging() -> None:
    stamped: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
    ]
    # Plain tracebacks: the richer kinds print local variables, which hold keys and memories.
    rendered: list[Processor] = (
        [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler()
    handler.setFormatter(
        formatter(
            processors=[formatter.remove_processors_meta, *rendered], foreign_pre_chain=stamped
        )
    )
    # Libraries are heard from WARNING up. Below that, the HTTP client logs the RPC address.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("moorlog").setLevel(logging.INFO)
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *stamped, formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
