"""Prometheus metrics, all read from Postgres when scraped.

So the lag climbs while workers are stuck, counters are right under prefork and across restarts, and
every worker reports the same figures for the whole deployment.
"""

import threading
import time
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import get_args
from urllib.parse import urlsplit

import structlog
from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Connection, Engine, NullPool
from sqlalchemy.exc import DBAPIError

from moorlog.anchoring.finalize import LATENCY_BOUNDS
from moorlog.chain.errors import ERROR_KINDS
from moorlog.store import alarms, attempts, backlog, clock, orders, replicas, tallies
from moorlog.store.database import connect
from moorlog.store.ledger import commits
from moorlog.store.planning import prefer_indexes

log = structlog.get_logger()

_BIND_RETRY_SECONDS = 2

Family = type[GaugeMetricFamily] | type[CounterMetricFamily]


def _metric(
    family: Family, name: str, text: str, value: float | Mapping[str, float], label: str = ""
) -> Metric:
    if not isinstance(value, Mapping):
        return family(f"moorlog_{name}", text, value=value)
    metric = family(f"moorlog_{name}", text, labels=[label])
    for key, each in value.items():
        metric.add_metric([key], each)
    return metric


def gauge(name: str, text: str, value: float | Mapping[str, float], label: str = "") -> Metric:
    return _metric(GaugeMetricFamily, name, text, value, label)


def counter(name: str, text: str, value: float | Mapping[str, float], label: str = "") -> Metric:
    return _metric(CounterMetricFamily, name, text, value, label)


def measure(db: Connection) -> Iterator[Metric]:
    prefer_indexes(db)  # a queue's table keeps every page of its longest backlog
    waiting, stalled, tally = backlog.measure(db), backlog.stalled_logs(db), tallies.read(db)
    erasures = orders.measure(db)
    raised = {alarm.name for alarm in alarms.read(db)}

    def total(name: str) -> float:
        return tally[name].get("", 0)

    def each_of(name: str, labels: tuple[str, ...]) -> dict[str, float]:
        return {label: tally[name].get(label, 0) for label in labels}

    caught_up, head = total("last_replication"), replicas.head(db)
    walrus_lag = caught_up and clock.now(db).timestamp() - caught_up
    newest_blob = {head.blob_id: 1.0} if head else {}
    by_state = backlog.open_batches(db) | {"finalized": total("finalized_batches")}
    is_raised = {name: float(name in raised) for name in get_args(alarms.Name)}
    outcomes = each_of("transactions", get_args(attempts.Outcome))
    yield from [
        gauge("anchor_lag_seconds", "Age of the oldest unanchored memory.", waiting.lag_seconds),
        gauge("unanchored_leaves", "Memories written but not yet finalized.", waiting.leaves),
        gauge("unanchored_logs", "Logs that hold an unanchored memory.", waiting.logs),
        gauge("pending_erasures", "Erasures not in the archive yet.", erasures.erasures),
        gauge("erasure_lag_seconds", "Age of the oldest of those.", erasures.lag_seconds),
        gauge("diverged_logs", "Logs whose on-chain tip is not their prefix.", stalled["diverged"]),
        gauge("damaged_logs", "Logs stalled by a row that changed.", stalled["damaged"]),
        gauge("batches", "Batches in each state.", by_state, "state"),
        gauge("ledger_entries", "Entries in the shared ledger.", commits.tip(db).size),
        gauge("walrus_lag_seconds", "Since the replica last caught up.", walrus_lag),
        gauge("walrus_blob", "1 for the newest blob.", newest_blob, "blob"),
        gauge("alarm", "1 while this alarm is raised.", is_raised, "cause"),
        gauge("last_sweep_timestamp_seconds", "When a sweep last ended.", total("last_sweep")),
        gauge("payer_balance_lamports", "As of the last sweep.", tally["payer_balance"], "payer"),
        counter("rpc_errors", "Failed RPC requests.", each_of("rpc_errors", ERROR_KINDS), "kind"),
        counter("transactions", "Signed transactions, by how they ended.", outcomes, "outcome"),
        counter("fees_lamports", "Base and priority fees paid.", total("fees")),
        counter("rent_lamports", "Rent paid for new users' accounts.", total("rent")),
        gauge("last_audit_timestamp_seconds", "When an audit last ended.", total("last_audit")),
        gauge("audit_damaged", "1 if the last audit found damage.", total("audit_damaged")),
        gauge("audit_findings", "Damage at the last audit.", tally["audit_findings"], "kind"),
        gauge("audit_warnings", "Warnings at the last audit.", tally["audit_warnings"], "kind"),
    ]
    latencies = each_of("latency_bucket", (*map(str, LATENCY_BOUNDS), "+Inf"))
    yield HistogramMetricFamily(
        "moorlog_write_to_finalized_seconds",
        "Time from a memory's write to its batch's finality.",
        buckets=list(zip(latencies, accumulate(latencies.values()), strict=True)),
        sum_value=total("latency_sum"),
    )


class _FromPostgres(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> list[Metric]:
        try:
            with self._engine.connect() as db:
                metrics = list(measure(db))
        except DBAPIError:
            metrics = []  # no figure is better than a stale one
        return [gauge("database_up", "1 if Postgres answered.", float(bool(metrics))), *metrics]


def serve(metrics_url: str, database_url: str) -> None:
    """Serve from a background thread. Where workers share a port, one serves and the rest wait."""
    registry = CollectorRegistry()
    # No pool: the worker forks its children from this process.
    registry.register(_FromPostgres(connect(database_url, poolclass=NullPool)))
    address = urlsplit(metrics_url)
    host, port = address.hostname or "", address.port or 80

    def bind() -> OSError | None:
        try:
            start_http_server(port, host, registry)
        except OSError as error:
            return error
        log.info("serving_metrics", host=host, port=port)
        return None

    def keep_trying() -> None:
        while bind():
            time.sleep(_BIND_RETRY_SECONDS)

    if error := bind():
        log.warning("waiting_for_metrics_port", host=host, port=port, detail=error.strerror)
        threading.Thread(target=keep_trying, name="metrics", daemon=True).start()
