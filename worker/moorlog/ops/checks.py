"""One check for each thing that a deployment depends on. None of them changes anything."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from typing import Literal, NoReturn

from solders.pubkey import Pubkey
from sqlalchemy import Engine

from moorlog.archive import ownership, secret
from moorlog.archive.bucket import open_bucket
from moorlog.chain import reading
from moorlog.chain.errors import ChainError
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Registry
from moorlog.chain.transport import Transport
from moorlog.crypto.keys import MasterKeys, WrappedSecret
from moorlog.errors import MoorlogError
from moorlog.ops.presence import Daemon, Presence, read_presence
from moorlog.settings import (
    ArchiveSettings,
    AuthoritySettings,
    BrokerSettings,
    ChainSettings,
    DatabaseSettings,
    NodeSettings,
    PayerSettings,
    RpcSettings,
    VaultSettings,
)
from moorlog.store import alarms, deployment, keys, tallies
from moorlog.store.database import connect
from moorlog.store.migrations import require_current

Verdict = Literal["ok", "warning", "failed", "skipped"]

_LOW_LAMPORTS = 10**8  # as in the alert
_TOO_FEW_LAMPORTS = 3 * 10**6  # one new user's rent, and the payer's own


class Amiss(MoorlogError):
    """A finding other than "ok", where the check's usual remedy may not be the right one."""

    def __init__(self, verdict: Verdict, detail: str, remedy: str | None = None) -> None:
        super().__init__(detail)
        self.verdict, self.remedy = verdict, remedy


class Checks:
    """Each check returns what it found if all is well, and raises if not."""

    def __init__(self, variables: Mapping[str, str], cleanup: ExitStack) -> None:
        self._variables, self._cleanup = variables, cleanup

    def database(self) -> str:
        with self._engine.connect() as db:
            return f"Postgres {'.'.join(map(str, db.dialect.server_version_info or ()))} answers"

    def schema(self) -> str:
        require_current(self._engine)
        return "at this release's version"

    def broker(self) -> str:
        _ = self._presence
        return "Redis answers"

    def worker(self) -> str:
        return self._running("worker")

    def beat(self) -> str:
        return self._running("beat")

    def rpc(self) -> str:
        """Asks each node, since failing over would hide a spare that is down or is elsewhere."""
        settings = NodeSettings.of(self._variables)
        found, down = set(), []
        for number, url in enumerate(settings.rpc_url, 1):
            with Gateway(Transport([url], timeout=settings.rpc_timeout, tries=1)) as gateway:
                try:
                    found.add(gateway.genesis_hash())
                except ChainError as error:
                    down.append(f"address {number}: {error}")
        if len(found) > 1:
            raise MoorlogError(f"the nodes serve different clusters: {', '.join(sorted(found))}")
        if down:
            raise Amiss("warning" if found else "failed", "; ".join(down))
        return "every node answers"

    def cluster(self) -> str:
        found, pinned = self._gateway.genesis_hash(), self._pinned
        if found != pinned.genesis_hash:
            raise MoorlogError(
                f"the node's genesis hash is {found}, but the database's is {pinned.genesis_hash}"
            )
        return f"genesis hash {found}"

    def program(self) -> str:
        program_id = RpcSettings.of(self._variables).program_id
        if self._gateway.accounts([program_id], "confirmed", first_bytes=0) == [None]:
            raise MoorlogError(f"{program_id} is not deployed on this cluster")
        if upgrader := reading.read_upgrade_authority(self._gateway, program_id):
            freeze = f"solana program set-upgrade-authority {program_id} --final"
            raise Amiss("warning", f"{upgrader} can still change its rules", f"Run `{freeze}`.")
        return f"{program_id}, which nobody can upgrade"

    def registry(self) -> str:
        program, pinned = ChainSettings.of(self._variables).program, self._pinned
        if (pinned.program_id, pinned.registry) != (str(program.id), str(program.registry)):
            raise MoorlogError(f"the database is anchored to {pinned}")
        return f"{program.registry}, whose admin is {self._registry.admin}"

    def authority(self) -> str:
        self._skip_without("MOORLOG_AUTHORITY_KEYPAIR", "workers")
        settings, named = AuthoritySettings.of(self._variables), self._registry.authority
        held = (settings.authority_keypair, settings.next_authority_keypair)
        if named not in [key.pubkey() for key in held if key]:
            raise MoorlogError(
                f"the registry names {named}, not {settings.authority_keypair.pubkey()}"
            )
        return str(named)

    def balance(self) -> str:
        payers = [key.pubkey() for key in PayerSettings.of(self._variables).payer_keypairs]
        if not payers:  # those that the workers last paid from
            with self._engine.connect() as db:
                payers = list(map(Pubkey.from_string, tallies.read(db)["payer_balance"]))
        payers = payers or [self._registry.authority]
        held = [
            each.lamports if each else 0 for each in self._gateway.accounts(payers, "confirmed")
        ]
        detail = ", ".join(f"{n / 1e9:,.4f} SOL in {p}" for n, p in zip(held, payers, strict=True))
        if min(held) < _LOW_LAMPORTS:
            raise Amiss("failed" if max(held) < _TOO_FEW_LAMPORTS else "warning", detail)
        return detail

    def archive(self) -> str:
        ours, bucket = self._secret, open_bucket(ArchiveSettings.of(self._variables).archive_url)
        if (theirs := secret.read(bucket)) is None:
            detail = "it is missing or empty: this is not the archive that `init` wrote to"
            raise Amiss("failed", detail, secret.MissingError.REMEDY)
        secret.check_same(ours, theirs)
        with self._engine.connect() as db:
            if here := deployment.read(db):
                ownership.check(bucket, here)
        secret.write(bucket, theirs)  # takes the right to write, yet leaves the object as it is
        return "this database's, and writable"

    def master_key(self) -> str:
        self._skip_without("MOORLOG_MASTER_KEY", "the API and commands that read or write memories")
        settings = VaultSettings.of(self._variables)
        self._secret.unwrap(MasterKeys(settings.master_key, settings.previous_master_key))
        return "opens this database's keys"

    def alarms(self) -> str:
        """A node can answer every check here, and still refuse what the workers ask of it."""
        with self._engine.connect() as db:
            raised = alarms.read(db)
        if raised:
            raise MoorlogError("; ".join(f"{each.name}: {each.detail}" for each in raised))
        return "the workers have raised none"

    def _running(self, daemon: Daemon) -> str:
        if not getattr(self._presence, daemon):
            raise MoorlogError(f"no {daemon} is running")
        return "running"

    def _skip_without(self, name: str, holders: str) -> None:
        if not self._variables.get(name, "").strip():
            raise Amiss("skipped", f"{name} is not set here; {holders} need it")

    @cached_property
    def _engine(self) -> Engine:
        engine = connect(DatabaseSettings.of(self._variables).database_url)
        self._cleanup.callback(engine.dispose)
        return engine

    @cached_property
    def _presence(self) -> Presence:
        return read_presence(BrokerSettings.of(self._variables).redis_url)

    @cached_property
    def _gateway(self) -> Gateway:
        settings = NodeSettings.of(self._variables)
        transport = Transport(settings.rpc_url, timeout=settings.rpc_timeout)
        return self._cleanup.enter_context(Gateway(transport))

    @cached_property
    def _registry(self) -> Registry:
        program = ChainSettings.of(self._variables).program
        if (registry := reading.read_registry(self._gateway, program, "confirmed")) is None:
            raise MoorlogError(f"registry {program.registry} is not on this cluster")
        return registry

    @cached_property
    def _pinned(self) -> deployment.Deployment:
        with self._engine.connect() as db:
            return deployment.read(db) or _not_initialised()

    @cached_property
    def _secret(self) -> WrappedSecret:
        with self._engine.connect() as db:
            return keys.read_secret(db) or _not_initialised()


def _not_initialised() -> NoReturn:
    remedy = "Run `moorlog init`; or `moorlog restore`, if this database replaces a lost one."
    raise Amiss("failed", "the database is not tied to a registry and an archive yet", remedy)
