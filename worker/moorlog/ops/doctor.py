"""One check for each thing that a deployment depends on. None of them changes anything.

A check returns what it found if all is well, and raises if not. They run in the order written.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Literal, NamedTuple, NoReturn

import msgspec
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from moorlog.anchoring.cluster import WRONG_KIND, expect_cluster, read_balances
from moorlog.anchoring.ledger import diverged
from moorlog.archive import secret
from moorlog.archive.bucket import open_bucket
from moorlog.archive.walrus.client import open_walrus
from moorlog.chain import reading
from moorlog.chain.errors import ChainError
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program, Registry
from moorlog.crypto import custody
from moorlog.crypto.keys import WrappedSecret
from moorlog.errors import InputError, MoorlogError
from moorlog.ops.presence import Daemon, Presence, read_presence
from moorlog.settings import (
    ArchiveSettings,
    AuthoritySettings,
    BrokerSettings,
    ChainSettings,
    DatabaseSettings,
    MasterKeySettings,
    NodeSettings,
    OptionalMasterKeySettings,
    PayerSettings,
    RpcSettings,
    WalrusSettings,
)
from moorlog.store import alarms, deployment, keys
from moorlog.store.database import connect, describe_failure
from moorlog.store.ledger import commits, state
from moorlog.store.migrations import require_current
from moorlog.wording import counted

Verdict = Literal["ok", "warning", "failed", "skipped"]

_LOW_LAMPORTS = 10**8  # as in the alert
_TOO_FEW_LAMPORTS = 3 * 10**6  # one new user's rent, and the payer's own


class Finding(msgspec.Struct, frozen=True):
    check: str
    verdict: Verdict
    detail: str
    remedy: str | None = None


class _NotOkError(MoorlogError):
    """For a verdict other than "failed", or a remedy other than the check's usual one."""

    def __init__(self, verdict: Verdict, detail: str, remedy: str | None = None) -> None:
        super().__init__(detail)
        self.verdict, self.remedy = verdict, remedy


class _Parts:
    """What the checks look at. Each part is opened by the first check that needs it."""

    def __init__(self, variables: Mapping[str, str], cleanup: ExitStack) -> None:
        self.variables, self._cleanup = variables, cleanup

    @cached_property
    def engine(self) -> Engine:
        engine = connect(DatabaseSettings.of(self.variables).database_url)
        self._cleanup.callback(engine.dispose)
        return engine

    @cached_property
    def presence(self) -> Presence:
        return read_presence(BrokerSettings.of(self.variables).redis_url)

    @cached_property
    def gateway(self) -> Gateway:
        return self._cleanup.enter_context(Gateway.of(NodeSettings.of(self.variables)))

    @cached_property
    def program(self) -> Program:
        return ChainSettings.of(self.variables).program

    @cached_property
    def registry(self) -> Registry:
        if (registry := reading.read_registry(self.gateway, self.program, "confirmed")) is None:
            raise MoorlogError(f"registry {self.program.registry} is not on this cluster")
        return registry

    @cached_property
    def secret(self) -> WrappedSecret:
        with self.engine.connect() as db:
            return keys.read_secret(db) or _not_initialised()

    def skip_without(self, name: str, holders: str) -> None:
        if not self.variables.get(name, "").strip():
            raise _NotOkError("skipped", f"{name} is not set here; {holders} need it")


_Run = Callable[[_Parts], str]


class _Check(NamedTuple):
    run: _Run
    remedy: str
    needs: tuple[str, ...]


CHECKS: dict[str, _Check] = {}


def check_up(variables: Mapping[str, str], names: Sequence[str] = ()) -> Iterator[Finding]:
    """The named checks and those that they need, or all. Each fault fails one check, not many."""
    wanted, blocked_by = set(names or CHECKS), dict[str, str]()
    for name in reversed(CHECKS):
        wanted.update(CHECKS[name].needs if name in wanted else ())
    with ExitStack() as cleanup:
        parts = _Parts(variables, cleanup)
        for name in filter(wanted.__contains__, CHECKS):
            if causes := [blocked_by[need] for need in CHECKS[name].needs if need in blocked_by]:
                blocked_by[name] = causes[0]
                yield Finding(name, "skipped", f"until {causes[0]} is mended")
                continue
            finding = _run(name, parts)
            if finding.verdict == "failed":
                blocked_by[name] = name
            yield finding


def _run(name: str, parts: _Parts) -> Finding:
    check = CHECKS[name]
    try:
        return Finding(name, "ok", check.run(parts))
    except _NotOkError as error:
        remedy = None if error.verdict == "skipped" else error.remedy or check.remedy
        return Finding(name, error.verdict, str(error), remedy)
    except InputError as error:
        return Finding(name, "failed", str(error), "Correct the setting.")
    except (MoorlogError, DBAPIError) as error:
        return Finding(name, "failed", describe_failure(error), check.remedy)


def _check(remedy: str, *needs: str) -> Callable[[_Run], None]:
    """Register a check under its function's name, to run once those that it `needs` have passed."""

    def register(run: _Run) -> None:
        CHECKS[run.__name__.strip("_").replace("_", "-")] = _Check(run, remedy, needs)

    return register


def _not_initialised() -> NoReturn:
    remedy = "Run `moorlog init`; or `moorlog restore`, if this database replaces a lost one."
    raise _NotOkError("failed", "the database is not tied to a registry and an archive yet", remedy)


def _running(parts: _Parts, daemon: Daemon) -> str:
    if not getattr(parts.presence, daemon):
        raise MoorlogError(f"no {daemon} is running")
    return "running"


@_check("Start Postgres, or correct MOORLOG_DATABASE_URL.")
def _database(parts: _Parts) -> str:
    with parts.engine.connect() as db:
        return f"Postgres {'.'.join(map(str, db.dialect.server_version_info or ()))} answers"


@_check("Run the newest release's `moorlog migrate`.", "database")
def _schema(parts: _Parts) -> str:
    require_current(parts.engine)
    return "at this release's version"


@_check("Start Redis, or correct MOORLOG_REDIS_URL. Name a private CA with ?ssl_ca_certs=FILE.")
def _broker(parts: _Parts) -> str:
    _ = parts.presence
    return "Redis answers"


@_check("Start `moorlog worker` on this Redis.", "broker")
def _worker(parts: _Parts) -> str:
    return _running(parts, "worker")


@_check("Start `moorlog beat` on this Redis.", "broker")
def _beat(parts: _Parts) -> str:
    return _running(parts, "beat")


@_check("Correct MOORLOG_RPC_URL, or name another node.")
def _rpc(parts: _Parts) -> str:
    """Asks each node, since failing over would hide a spare that is down or is elsewhere."""
    settings = NodeSettings.of(parts.variables)
    found, down = set(), []
    for number, url in enumerate(settings.rpc_url, 1):
        with Gateway.of(settings.model_copy(update={"rpc_url": [url]}), tries=1) as gateway:
            try:
                found.add(gateway.genesis_hash())
            except ChainError as error:
                down.append(f"address {number}: {error}")
    if len(found) > 1:
        raise MoorlogError(f"the nodes serve different clusters: {', '.join(sorted(found))}")
    if down:
        raise _NotOkError("warning" if found else "failed", "; ".join(down))
    return "every node answers"


@_check("Set MOORLOG_RPC_URL to the database's cluster.", "schema", "rpc")
def _cluster(parts: _Parts) -> str:
    with parts.engine.connect() as db:
        ours = (deployment.read(db) or _not_initialised()).genesis_hash
    if (found := parts.gateway.genesis_hash()) != ours:
        raise MoorlogError(f"the node's genesis hash is {found}, but the database's is {ours}")
    return f"genesis hash {found}"


@_check("Deploy it, or correct MOORLOG_PROGRAM_ID.", "rpc")
def _program(parts: _Parts) -> str:
    program_id = RpcSettings.of(parts.variables).program_id
    if parts.gateway.accounts([program_id], "confirmed", first_bytes=0) == [None]:
        raise MoorlogError(f"{program_id} is not deployed on this cluster")
    if upgrader := reading.read_upgrade_authority(parts.gateway, program_id):
        freeze = f"solana program set-upgrade-authority {program_id} --final"
        raise _NotOkError("warning", f"{upgrader} can still change its rules", f"Run `{freeze}`.")
    return f"{program_id}, which nobody can upgrade"


@_check(
    "Set MOORLOG_PROGRAM_ID and MOORLOG_REGISTRY to the database's, or run `moorlog reanchor`.",
    "cluster",
    "program",
)
def _registry(parts: _Parts) -> str:
    expect_cluster(parts.engine, parts.gateway, parts.program)
    return f"{parts.program.registry}, whose admin is {parts.registry.admin}"


@_check("Run `moorlog restore`. If the ledger stays stalled, see the runbook.", "registry")
def _ledger(parts: _Parts) -> str:
    account = reading.read_ledger(parts.gateway, parts.program, "confirmed")
    with parts.engine.connect() as db:
        if state.exists(db) != bool(account):
            raise MoorlogError(WRONG_KIND)
        if not commits.has(db, tip := reading.tip_of(account)):
            raise MoorlogError(diverged(tip, commits.tip(db).size))
    if account is None:
        return "none: this registry has an account for each owner"
    return f"Postgres holds the {counted(tip.size, 'entry')} that the chain does"


@_check(
    "Set MOORLOG_AUTHORITY_KEYPAIR to the key it names, or run `moorlog rotate authority`.",
    "registry",
)
def _authority(parts: _Parts) -> str:
    parts.skip_without("MOORLOG_AUTHORITY_KEYPAIR", "workers")
    settings, named = AuthoritySettings.of(parts.variables), parts.registry.authority
    held = (settings.authority_keypair, settings.next_authority_keypair)
    if named not in [key.pubkey() for key in held if key]:
        raise MoorlogError(f"the registry names {named}, not {settings.authority_keypair.pubkey()}")
    return str(named)


@_check("Send SOL to the payer.", "registry")
def _balance(parts: _Parts) -> str:
    payers = [key.pubkey() for key in PayerSettings.of(parts.variables).payer_keypairs]
    held = read_balances(parts.engine, parts.gateway, parts.program, payers)
    detail = ", ".join(f"{lamports / 1e9:,.4f} SOL in {payer}" for payer, lamports in held.items())
    if min(held.values()) < _LOW_LAMPORTS:
        raise _NotOkError("failed" if max(held.values()) < _TOO_FEW_LAMPORTS else "warning", detail)
    return detail


@_check("Correct MOORLOG_ARCHIVE_URL, or the rights to it.", "schema")
def _archive(parts: _Parts) -> str:
    _, bucket = parts.secret, open_bucket(ArchiveSettings.of(parts.variables).archive_url)
    if (file := bucket.get(secret.NAME)) is None:
        detail = "it is missing or empty: this is not the archive that `init` wrote to"
        raise _NotOkError("failed", detail, secret.MissingError.REMEDY)
    with parts.engine.connect() as db:
        secret.open_archive(db, bucket)
    bucket.put(secret.NAME, file)  # takes the right to write, yet leaves the object as it is
    return "this database's, and writable"


@_check("Correct the MOORLOG_WALRUS_* settings, or name other services.")
def _walrus(parts: _Parts) -> str:
    """The publisher is left alone, since all that it does costs money."""
    with open_walrus(WalrusSettings.of(parts.variables)) as walrus:
        if walrus is None:
            return "no replica is set up here"
        epoch = walrus.epoch()
        walrus.check_aggregator()
    return f"the storage node is in epoch {epoch}, and the aggregator answers"


@_check("Start or unseal the server, or give it a new token. If its key is lost, split again.")
def _key_servers(parts: _Parts) -> str:
    """Has each open its share, since starting up asks no more of them than it must."""
    given = {name: it for name, it in parts.variables.items() if not name.endswith("MASTER_KEY")}
    settings = OptionalMasterKeySettings.of(given)  # a plain key is the next check's
    held = {"key": settings.master_key_shares, "previous key": settings.previous_master_key_shares}
    reports, spares, is_whole = [], [], True
    for name, shares in held.items():
        if shares:
            answers = sorted(custody.ask(shares, settings.key_servers), key=str)
            good = sum(not answer.fault for answer in answers)
            reports.append(f"the {name} needs {shares.threshold} shares, and {good} open")
            reports += map(str, answers)
            spares.append(good - shares.threshold)
            is_whole &= good == len(answers)
    if not reports:
        raise _NotOkError("skipped", "no key is in custody here")
    if not is_whole:
        raise _NotOkError("failed" if min(spares) < 0 else "warning", "; ".join(reports))
    return "; ".join(reports)


@_check("Set MOORLOG_MASTER_KEY, or its shares, to this deployment's key.", "schema", "key-servers")
def _master_key(parts: _Parts) -> str:
    if not parts.variables.get("MOORLOG_MASTER_KEY_SHARES", "").strip():
        parts.skip_without("MOORLOG_MASTER_KEY", "the API and commands that read or write memories")
    parts.secret.unwrap(MasterKeySettings.of(parts.variables).open_master_keys())
    return "opens this database's keys"


@_check(
    "See MoorlogAlarm in the runbook. Once its cause is gone, the next sweep clears an alarm.",
    "authority",
    "balance",
    "archive",
)
def _alarms(parts: _Parts) -> str:
    """A node can answer every other check, and still refuse what the workers ask of it."""
    with parts.engine.connect() as db:
        if raised := alarms.read(db):
            raise MoorlogError("; ".join(f"{each.name}: {each.detail}" for each in raised))
    return "the workers have raised none"
