"""How far anchoring has come, and why anything is stalled."""

from datetime import UTC, datetime
from uuid import UUID

import msgspec
from solders.pubkey import Pubkey
from sqlalchemy import Connection, Engine

from moorlog.anchoring.cluster import WRONG_KIND, expect_cluster, read_balances
from moorlog.anchoring.ledger import diverged
from moorlog.chain import reading
from moorlog.chain.errors import ChainError
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program
from moorlog.crypto.hashes import owner_of, user_id_of
from moorlog.errors import MoorlogError, NoLogError
from moorlog.ops.presence import Presence, read_presence
from moorlog.proof.tree import Tip
from moorlog.store import alarms, backlog, logs, orders, progress, replicas, tallies, tiles, users
from moorlog.store.ledger import commits, entries, state
from moorlog.wording import counted

_LISTED_LOGS = 20
_SWEEPS_OF_PATIENCE = 3
_LEAST_PATIENCE_SECONDS = 60


class LogStatus(msgspec.Struct, rename="camel"):
    owner: str
    postgres_count: int
    anchored_count: int
    merkle_root: str | None  # this and the signature are those of the last finalized batch
    tx_signature: str | None
    state: str  # anchored, pending, failing, diverged or damaged
    reason: str | None
    chain_count: int | None = None
    chain_root: str | None = None


class LedgerStatus(msgspec.Struct, rename="camel"):
    """How many entries the shared ledger has."""

    postgres_count: int
    chain_count: int | None = None


class Problem(msgspec.Struct):
    cause: str
    detail: str


class Status(msgspec.Struct, rename="camel"):
    users: int
    memories: int
    unanchored_leaves: int
    lag_seconds: float
    last_sweep: datetime | None
    batches: dict[str, int]
    diverged_logs: int
    damaged_logs: int
    balances: dict[str, int]
    problems: list[Problem]
    logs: list[LogStatus]
    ledger: LedgerStatus | None  # None in a registry of accounts
    pending_erasures: int = 0  # those that have not reached the archive yet
    walrus: replicas.Head | None = None  # the blob that a restore from Walrus starts from
    running: Presence | None = None  # unknown without the broker

    @property
    def is_healthy(self) -> bool:
        is_stalled = any(each.reason for each in self.logs)
        return not (self.problems or self.diverged_logs or self.damaged_logs or is_stalled)


def read_status(
    engine: Engine, gateway: Gateway, program: Program, owner: Pubkey | None = None
) -> Status:
    """Lists one owner's log, or else a few: stalled ones first, then those that are waiting."""
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as db:
        listed = [user_id_of(owner)] if owner else progress.worth_listing(db, _LISTED_LOGS)
        status = _from_postgres(db, listed)
    if owner and not status.logs:
        raise NoLogError(owner)
    try:
        expect_cluster(engine, gateway, program)
        _add_chain(engine, gateway, program, status)
    except ChainError as error:
        if all(problem.detail != str(error) for problem in status.problems):
            status.problems.append(Problem("chain_unreadable", str(error)))
    return status


def add_daemons(status: Status, sweep_interval: float, redis_url: str | None) -> None:
    """Say who is running, and explain a backlog that has waited too long with no alarm raised."""
    try:
        status.running = read_presence(redis_url) if redis_url else None
    except MoorlogError as error:
        status.problems.append(Problem("broker_unreachable", f"no worker can be woken. {error}"))
    patience = max(_SWEEPS_OF_PATIENCE * sweep_interval, _LEAST_PATIENCE_SECONDS)
    if status.lag_seconds < patience:
        return
    if not status.last_sweep or (datetime.now(UTC) - status.last_sweep).total_seconds() > patience:
        status.problems.append(Problem("no_sweep", f"memories wait because {_idle(status)}"))
    elif status.is_healthy:
        status.problems.append(Problem("behind", _behind(status)))


def _idle(status: Status) -> str:
    if status.running is None:
        return "no worker or beat is running, or they can't reach Redis: run `moorlog doctor`"
    if status.running.missing:
        return f"no {status.running.missing} is running"
    return "the workers run but finish no sweep: read their logs"


def _behind(status: Status) -> str:
    in_flight = status.batches["submitted"] + status.batches["confirmed"]
    if in_flight > status.batches["sealed"]:
        return "commits are sent but slow to finalize: the cluster is congested, or the node lags"
    return "sweeps run but have not caught up with the writes: wait, or add workers"


def _from_postgres(db: Connection, listed: list[UUID]) -> Status:
    user_count, memories = users.totals(db)
    waiting, stalled, tally = backlog.measure(db), backlog.stalled_logs(db), tallies.read(db)
    last_sweep = tally["last_sweep"].get("")
    problems = [Problem(alarm.name, alarm.detail) for alarm in alarms.read(db)]
    if waiting.seconds_ahead > _LEAST_PATIENCE_SECONDS:
        detail = (
            f"a memory that waits is dated {waiting.seconds_ahead:,.0f} s from now, so the lag "
            "reads too low: Postgres's clock was ahead. The next sweep corrects it"
        )
        problems.append(Problem("clock_went_back", detail))
    if (erasures := orders.measure(db)).error:
        problems.append(Problem("erasure_failed", f"{erasures.error}: run `moorlog restore`"))
    return Status(
        users=user_count,
        memories=memories,
        unanchored_leaves=waiting.leaves,
        lag_seconds=round(waiting.lag_seconds, 1),
        last_sweep=datetime.fromtimestamp(last_sweep, UTC) if last_sweep else None,
        batches=backlog.open_batches(db)
        | {"finalized": int(tally["finalized_batches"].get("", 0))},
        diverged_logs=stalled["diverged"],
        damaged_logs=stalled["damaged"],
        balances={payer: int(lamports) for payer, lamports in tally["payer_balance"].items()},
        problems=problems,
        logs=read_logs(db, listed),
        pending_erasures=erasures.erasures,
        walrus=replicas.head(db),
        ledger=LedgerStatus(commits.tip(db).size) if state.exists(db) else None,
    )


def read_logs(db: Connection, user_ids: list[UUID]) -> list[LogStatus]:
    listed = {each: LogStatus(*fields) for each, *fields in progress.read_states(db, user_ids)}
    for user_id, each in listed.items():
        if owner_of(user_id, each.owner) is None:
            each.state, each.reason = "damaged", logs.WRONG_OWNER
    return list(listed.values())


def _add_chain(engine: Engine, gateway: Gateway, program: Program, status: Status) -> None:
    status.balances = read_balances(engine, gateway, program)
    owned = [each for each in status.logs if each.reason != logs.WRONG_OWNER]
    owners = [Pubkey.from_string(each.owner) for each in owned]
    if (ledger := reading.read_ledger(gateway, program, "finalized")) or status.ledger:
        with engine.connect() as db:
            _add_ledger(db, reading.tip_of(ledger), status, owned)
        return
    accounts = reading.read_user_commits(gateway, program, owners, "finalized")
    with engine.connect() as db:
        for each, owner, account in zip(owned, owners, accounts, strict=True):
            _compare(db, each, user_id_of(owner), reading.tip_of(account))


def _add_ledger(db: Connection, chain: Tip, status: Status, owned: list[LogStatus]) -> None:
    """If Postgres has the ledger that the chain has, its checkpoints speak for the chain."""
    if status.ledger:
        status.ledger.chain_count = chain.size
    if not (status.ledger and commits.has(db, chain)):
        if all(problem.cause != "ledger_stalled" for problem in status.problems):
            ours = status.ledger and diverged(chain, status.ledger.postgres_count)
            status.problems.append(Problem("ledger_stalled", ours or WRONG_KIND))
        return
    user_ids = [user_id_of(Pubkey.from_string(each.owner)) for each in owned]
    tips = entries.newest_tips(db, user_ids, chain.size)
    for each, user_id, tip in zip(owned, user_ids, tips, strict=True):
        _compare(db, each, user_id, tip)


def _compare(db: Connection, log: LogStatus, user_id: UUID, tip: Tip) -> None:
    log.chain_count, log.chain_root = tip.size, tip.root.hex() if tip.size else None
    if tip.size and not log.reason and not _is_prefix(db, user_id, tip):
        log.state = "diverged"
        log.reason = f"the chain's tip of {counted(tip.size, 'leaf')} is not a prefix of this log"


def _is_prefix(db: Connection, user_id: UUID, tip: Tip) -> bool:
    """The worker only compares a log that has grown, so an idle one may differ unnoticed."""
    folded, written = logs.lengths(db, user_id)
    if tip.size > folded:
        return tip.size <= written  # the next sweep will tell
    return tiles.leads_to(db, user_id, tip)
