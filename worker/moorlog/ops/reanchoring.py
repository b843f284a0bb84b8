"""Moving a deployment to another registry.

1. `plan_move` checks the new registry, and works out the cost. It changes nothing.
2. `move` compares Postgres with the archive, hands the archive to the new registry, and then, in
   one transaction, sets the old batches aside and ties the database to it.
3. `anchor_all` runs the ordinary sweep, to which every log is now one that was never anchored.

The old registry is never read, since its cluster may be gone. After a kill, start again at 1.
"""

import time
from collections.abc import Callable
from functools import partial

import msgspec
from solders.pubkey import Pubkey

from moorlog.anchoring.context import Context
from moorlog.anchoring.settle import settle
from moorlog.anchoring.sign import going_price
from moorlog.anchoring.sweep import sweep
from moorlog.archive import ownership, secret
from moorlog.audit.accounts import has_commits
from moorlog.audit.report import examine
from moorlog.audit.session import OnProgress, Session, Site, open_session
from moorlog.chain.packing import SIGNATURE_FEE, Job, pack
from moorlog.chain.program import USER_COMMIT_SIZE, Commit
from moorlog.chain.reading import Kind, read_kind, read_ledger, read_registry, tip_of
from moorlog.errors import InputError, MoorlogError
from moorlog.ops.waiting import wait_until_anchored
from moorlog.proof.tree import EMPTY_ROOT
from moorlog.restore.moving import archive_earlier_batches, move_database
from moorlog.restore.rebuilding import retry_deadlocks
from moorlog.restore.restore import take_sole_charge
from moorlog.settings import SweepSettings
from moorlog.store import deployment, earlier, reanchoring
from moorlog.store.deployment import Deployment
from moorlog.store.scratch import reanchoring as doubts

_IN_DOUBT = "an audit before the move to this registry found damage in it: run `moorlog restore`"
_AVERAGE_BUMP = 254
_MORE_THAN_FIT = 64  # commits in one transaction
_SECONDS_BETWEEN_REPORTS = 5


class Cost(msgspec.Struct, frozen=True):
    """In lamports. The fees are at today's priority fee, for transactions that are full."""

    logs: int
    transactions: int
    fees: int
    rent: int
    funds: int  # what the payers can spend


class Plan(msgspec.Struct, frozen=True):
    left: list[Deployment]  # the last is the one that this move leaves
    here: Deployment
    kind: Kind
    cost: Cost
    is_begun: bool  # the database has moved, and only the commits remain


def plan_move(site: Site, settings: SweepSettings) -> Plan:
    gateway, program = site.gateway, site.program
    here = Deployment(gateway.genesis_hash(), str(program.id), str(program.registry))
    gateway.expect_cluster(here.genesis_hash)
    with site.engine.connect() as db:
        old, left = deployment.read(db), earlier.deployments(db)
    if old is None:
        raise InputError("this database is tied to no registry: run `moorlog init` or `restore`")
    if old == here and not left:
        raise InputError(f"the database is anchored to {here} already: name a new registry")
    if here in left:
        raise InputError(f"this deployment has left {here}, and can't go back: name a new registry")
    kind = _check_registry(site, settings)
    if old != here:
        left.append(old)
        _check_archive(site, left, here)
        if tip_of(read_ledger(gateway, program, "confirmed")).size or has_commits(site):
            raise InputError(
                f"registry {program.registry} has anchored logs already. If this database is a "
                "backup from before the move there, run `moorlog restore`; else name a new registry"
            )
    with site.engine.connect() as db:
        logs = reanchoring.count_logs(db, uncommitted=old == here)
    return Plan(left, here, kind, _price(site, settings, kind, logs), is_begun=old == here)


def move(site: Site, plan: Plan, on_progress: OnProgress | None = None) -> None:
    if plan.is_begun:
        return
    if (short := plan.cost.fees + plan.cost.rent - plan.cost.funds) > 0:
        raise MoorlogError(f"the payers lack {short:,} lamports for the move; nothing was changed")
    with open_session(site, on_progress) as session:
        take_sole_charge(session.db)
        with session.db.begin():
            if deployment.read(session.db) != plan.left[-1]:
                raise MoorlogError("another `moorlog reanchor` has moved the database meanwhile")
        _check_logs(session, plan.left[-1])
        with session.db.begin():
            ownership.claim(secret.open_unclaimed(session.db, site.bucket), plan.here, plan.left)
        session.on_progress("Setting the old batches aside", 0, 0)
        _switch(session, plan)


def anchor_all(settings: SweepSettings, on_progress: Callable[[int, int], None]) -> None:
    """Workers that have the new settings share the work."""

    def sweep_a_while(context: Context) -> None:
        deadline = time.monotonic() + _SECONDS_BETWEEN_REPORTS
        while sweep(context) and time.monotonic() < deadline:
            pass

    with Context(settings) as context:
        wait_until_anchored(
            context.engine,
            sweep=partial(sweep_a_while, context),
            settle=partial(settle, context),
            on_progress=on_progress,
            despite=["wrong_cluster"],  # workers with the old settings raise it
        )


def _check_registry(site: Site, settings: SweepSettings) -> Kind:
    # Finalized, since no fork may take away a registry that the database has moved to.
    registry = read_registry(site.gateway, site.program, "finalized")
    if registry is None or (kind := read_kind(site.gateway, site.program, "finalized")) is None:
        raise InputError(
            f"registry {site.program.registry} is not on this cluster: "
            "create it with `moorlog init --registry-only`"
        )
    held = settings.authority_keypair, settings.next_authority_keypair
    if registry.authority not in [key.pubkey() for key in held if key]:
        raise InputError(
            f"the new registry's authority is {registry.authority}, but "
            f"MOORLOG_AUTHORITY_KEYPAIR holds {settings.authority_keypair.pubkey()}"
        )
    return kind


def _check_archive(site: Site, left: list[Deployment], here: Deployment) -> None:
    """It may have moved already, if an earlier run was killed just then."""
    with site.engine.connect() as db:
        archive = secret.open_unclaimed(db, site.bucket)
    if ownership.read_all(archive) != [*left, here]:
        ownership.check(archive, left[-1])


def _price(site: Site, settings: SweepSettings, kind: Kind, logs: int) -> Cost:
    gateway, has_accounts = site.gateway, kind == "accounts"
    either = settings.authority_keypair, settings.next_authority_keypair
    payers = [key.pubkey() for key in settings.payer_keypairs or either if key]
    reserve = gateway.rent(0)
    spare = [
        max(it.lamports - reserve, 0) if it else 0 for it in gateway.accounts(payers, "confirmed")
    ]
    funds = sum(spare) if settings.payer_keypairs else max(spare)

    commits, signers = logs if has_accounts else min(logs, 1), 1 + bool(settings.payer_keypairs)
    nobody, first = Pubkey.default(), Commit(0, 1, EMPTY_ROOT, [])
    job = Job(None, nobody, nobody, _AVERAGE_BUMP, first, opens=has_accounts)
    full = next(pack([job] * max(min(commits, _MORE_THAN_FIT), 1), 1, signers))
    price = min(going_price(gateway, settings), settings.max_priority_fee)
    transactions = -(-commits // len(full.jobs))
    fees = transactions * (SIGNATURE_FEE * signers + full.priority_fee(price))
    rent = logs * gateway.rent(USER_COMMIT_SIZE) if has_accounts else 0
    return Cost(logs, transactions, fees, rent, funds)


def _check_logs(session: Session, old: Deployment) -> None:
    """The new registry takes each log's root on trust, so the archive must vouch for it."""
    archive, _ = examine(session, without_chain=old)
    if not (archive.writers <= {old} or ownership.read(archive.signed)):
        raise MoorlogError(
            "another deployment has written to this archive too: give one of them a new "
            "MOORLOG_ARCHIVE_URL, and run `moorlog restore` there"
        )
    with session.db.begin():
        if missing := doubts.count_missing_logs(session.db):
            raise MoorlogError(
                f"Postgres lacks {missing:,} of the logs that the archive holds: first run "
                "`moorlog restore`, with the old registry's settings"
            )


@retry_deadlocks
def _switch(session: Session, plan: Plan) -> None:
    with session.db.begin():
        move_database(session.db, plan.left, plan.here, plan.kind)
        doubts.stall_logs_in_doubt(session.db, _IN_DOUBT)
        archive_earlier_batches(session.db, session.site.bucket)
