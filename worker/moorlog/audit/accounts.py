"""The chain's side: every account of the registry, whether or not Postgres knows its owner."""

from collections.abc import Iterable
from uuid import UUID

from sqlalchemy import Connection

from moorlog.audit.session import Session, Site
from moorlog.chain import reading
from moorlog.chain.errors import WrongClusterError
from moorlog.chain.program import UserCommit
from moorlog.crypto.hashes import owner_of, user_id_of
from moorlog.store import users
from moorlog.store.scratch import findings, logs, tables

_REGISTRY_AT = 8  # in an account's data; the owner follows it
_ACCOUNTS_PER_ANSWER = 10_000


def list_accounts(session: Session) -> None:
    """The RPC method has no pages, so a large registry is read by its owners' first byte."""
    db, site = session.db, session.site
    if reading.read_registry(site.gateway, site.program, "confirmed") is None:
        raise WrongClusterError(f"registry {site.program.registry} is not on this cluster")
    with db.begin():
        known, _ = users.totals(db)
    is_large = max(known, 256 * len(_accounts(site, b"\x80"))) > _ACCOUNTS_PER_ANSWER
    prefixes = [bytes([first]) for first in range(256)] if is_large else [b""]
    for done, prefix in enumerate(prefixes, 1):
        accounts = _accounts(site, prefix)
        with db.begin():
            _note(db, accounts)
        session.on_progress("Listing accounts", done, len(prefixes))
    with db.begin():
        tables.analyze(db)


def catch_up(session: Session, page: list[UUID]) -> None:
    """Read again those accounts that Postgres says have grown since they were listed."""
    db, site = session.db, session.site
    with db.begin():
        ahead = logs.ahead_of_tips(db, page)
    owners = {row: owner for row in ahead if (owner := owner_of(row.user_id, row.owner_pubkey))}
    if not owners:
        return
    min_slot = max(row.slot or 0 for row in owners)
    accounts = reading.read_user_commits(
        site.gateway, site.program, list(owners.values()), "finalized", min_slot
    )
    with db.begin():
        _note(db, filter(None, accounts))
        for row, account in zip(owners, accounts, strict=True):
            if (size := reading.tip_of(account).size) < row.anchored:
                detail = f"Postgres calls {row.anchored} anchored, but the chain holds {size}"
                findings.add(db, "batch", detail, row.user_id, (size, row.anchored))


def has_commits(site: Site) -> bool:
    return any(account.memory_count for account in _accounts(site, b""))


def _accounts(site: Site, owner_prefix: bytes) -> list[UserCommit]:
    holding = bytes(site.program.registry) + owner_prefix
    found = site.gateway.program_accounts(
        site.program.id, "finalized", offset=_REGISTRY_AT, holding=holding
    )
    return list(filter(None, (reading.as_user_commit(site.program, each) for each in found)))


def _note(db: Connection, accounts: Iterable[UserCommit]) -> None:
    tips = {(user_id_of(a.owner), str(a.owner), *reading.tip_of(a), a.slot) for a in accounts}
    logs.note_tips(db, tips)
