"""Whether a worker and a beat are running. Each renews a mark in Redis from its own main loop."""

import ssl
from typing import Any, Literal

import msgspec
from kombu.connection import Connection
from kombu.exceptions import OperationalError
from redis import RedisError

from moorlog.errors import MoorlogError

Daemon = Literal["worker", "beat"]

BROKER_OPTIONS = {
    # kombu sets no timeout, so a broker that vanished would otherwise hang its clients.
    "socket_timeout": 10,
    "socket_connect_timeout": 5,
    "ack_emulation": False,  # a wake-up is never worth delivering again
}


class Presence(msgspec.Struct, frozen=True):
    worker: bool
    beat: bool

    @property
    def missing(self) -> str:
        """In words: "worker", "beat", "worker or beat", or nothing."""
        return " or ".join(name for name in ("worker", "beat") if not getattr(self, name))


def tls_options(redis_url: str) -> dict[str, Any] | None:
    """kombu's own default checks no certificate."""
    return {"ssl_cert_reqs": ssl.CERT_REQUIRED} if redis_url.startswith("rediss:") else None


def mark_of(daemon: Daemon) -> str:
    return f"moorlog:running:{daemon}"


def read_presence(redis_url: str) -> Presence:
    options = {"ssl": tls_options(redis_url), "transport_options": BROKER_OPTIONS}
    try:
        with Connection(redis_url, **options) as broker:  # type: ignore[no-untyped-call]
            broker.ensure_connection(max_retries=0)
            marks = broker.default_channel.client.mget(mark_of("worker"), mark_of("beat"))
    except (OperationalError, RedisError) as error:
        raise MoorlogError(f"Redis (MOORLOG_REDIS_URL): {error}") from None
    return Presence(*map(bool, marks))
