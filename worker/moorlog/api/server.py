"""Running the API as a daemon."""

import asyncio
import ctypes
import resource
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import structlog
import uvicorn

from moorlog.api.app import create_app
from moorlog.api.connections import MAX_CONNECTIONS, PIECE_BYTES, Connection
from moorlog.api.shares import MAX_MODEL_CALLS
from moorlog.api.state import open_state
from moorlog.errors import MoorlogError
from moorlog.settings import ApiSettings

log = structlog.get_logger()

_GRACE_SECONDS = 8
# How long a thread that computes keeps the others waiting. Python's default is 5 ms.
_SWITCH_SECONDS = 0.0005
_M_ARENA_MAX = -8  # from <malloc.h>


def serve(settings: ApiSettings, host: str, port: int) -> None:
    """Until SIGINT or SIGTERM, after which the requests under way get time to finish."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    _share_freed_memory()
    _allow_open_files(2 * MAX_CONNECTIONS)
    with open_state(settings) as state:
        config = uvicorn.Config(
            create_app(state),
            log_config=None,
            access_log=False,  # it prints paths and queries, which are the caller's text
            server_header=False,
            http=Connection,
            ws="none",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        config.load()
        with _listen(host, port, config.backlog) as listener:
            log.info("api_starting", host=host, port=port)
            asyncio.run(_run(uvicorn.Server(config), listener))


async def _run(server: uvicorn.Server, listener: socket.socket) -> None:
    # Ingest and chat block in these threads. By default there are so few that one owner takes all.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * MAX_MODEL_CALLS))
    await server.serve([listener])


def _share_freed_memory() -> None:
    """glibc has up to eight heaps a core, and each would keep what its largest request freed."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 2)


def _allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:  # a negative limit is none
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < count else count, hard))


def _listen(host: str, port: int, backlog: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=backlog)
    except OSError as error:
        raise MoorlogError(f"can't listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    # And this. Without it, the kernel takes megabytes at once, and a slow reader looks stalled.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, PIECE_BYTES)
    return listener
