"""Running the API as a daemon."""

import socket

import structlog
import uvicorn

from moorlog.api.app import create_app
from moorlog.api.service import open_service
from moorlog.errors import MoorlogError
from moorlog.settings import ApiSettings

log = structlog.get_logger()

_GRACE_SECONDS = 8


def serve(settings: ApiSettings, host: str, port: int) -> None:
    """Until SIGINT or SIGTERM, after which the requests under way get time to finish."""
    with open_service(settings) as service:
        config = uvicorn.Config(
            create_app(service),
            log_config=None,
            access_log=False,  # it prints paths and queries, which are the caller's text
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        config.load()
        with _listen(host, port, config.backlog) as listener:
            log.info("api_starting", host=host, port=port)
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int, backlog: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=backlog)
    except OSError as error:
        raise MoorlogError(f"can't listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener
