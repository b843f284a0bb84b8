"""The chain's side: every account of the registry, whether or not Postgres knows its owner."""

from collections.abc import Iterable, Iterator
from uuid import UUID

from sqlalchemy import Connection

from moorlog.audit import findings
from moorlog.audit.desk import IN_PAGE, Desk, Site
from moorlog.chain import reading
from moorlog.chain.errors import WrongClusterError
from moorlog.chain.program import UserCommit
from moorlog.crypto.hashes import owner_of, user_id_of
from moorlog.store import deployment
from moorlog.store.database import run
from moorlog.store.deployment import Deployment

_REGISTRY_AT = 8  # the owner follows it
_ACCOUNTS_PER_ANSWER = 10_000


def check_cluster(desk: Desk) -> Deployment:
    """Refuse any cluster, program or registry but the database's own."""
    gateway, program = desk.site.gateway, desk.site.program
    here = Deployment(gateway.genesis_hash(), str(program.id), str(program.registry))
    with desk.db.begin():
        pinned = deployment.read(desk.db)
    if pinned and pinned != here:
        raise WrongClusterError(f"this database is anchored to {pinned}, not to {here}")
    gateway.expect_cluster(here.genesis_hash)
    if reading.read_registry(gateway, program, "confirmed") is None:
        raise WrongClusterError(f"registry {program.registry} is not on this cluster")
    return here


def list_accounts(desk: Desk) -> None:
    """Fill `tips`. The method has no pages, so a large registry is read by owners' first byte."""
    with desk.db.begin():
        known = run(desk.db, "SELECT count(*) FROM users").scalar_one()
    sampled = 256 * sum(1 for _ in _accounts(desk.site, b"\x80"))
    is_large = max(known, sampled) > _ACCOUNTS_PER_ANSWER
    prefixes = [bytes([first]) for first in range(256)] if is_large else [b""]
    for done, prefix in enumerate(prefixes, 1):
        accounts = list(_accounts(desk.site, prefix))
        with desk.db.begin():
            _note(desk.db, accounts)
        desk.on_progress("Listing accounts", done, len(prefixes))
    with desk.db.begin():
        run(desk.db, "ANALYZE tips")


def catch_up(desk: Desk, page: list[UUID]) -> None:
    """Read again those accounts that Postgres says have grown since they were listed."""
    with desk.db.begin():
        ahead = run(
            desk.db,
            f"""
            SELECT user_id, owner_pubkey, max(to_count) AS anchored, max(slot) AS slot
            FROM batches JOIN users ON users.id = user_id
            WHERE {IN_PAGE} AND state = 'finalized' GROUP BY 1, 2
            HAVING max(to_count)
                 > coalesce((SELECT size FROM tips WHERE user_id = batches.user_id), 0)
            """,
            page=page,
        ).all()
    owners = {row: owner for row in ahead if (owner := owner_of(row.user_id, row.owner_pubkey))}
    if not owners:
        return
    min_slot = max(row.slot or 0 for row in owners)
    accounts = reading.read_user_commits(
        desk.site.gateway, desk.site.program, list(owners.values()), "finalized", min_slot
    )
    with desk.db.begin():
        _note(desk.db, filter(None, accounts))
        for row, account in zip(owners, accounts, strict=True):
            if (size := reading.tip_of(account).size) < row.anchored:
                detail = f"Postgres calls {row.anchored} anchored, but the chain holds {size}"
                findings.add(desk.db, "batch", detail, row.user_id, (size, row.anchored))


def _accounts(site: Site, owner_prefix: bytes) -> Iterator[UserCommit]:
    holding = bytes(site.program.registry) + owner_prefix
    found = site.gateway.program_accounts(
        site.program.id, "finalized", offset=_REGISTRY_AT, holding=holding
    )
    return filter(None, (reading.as_user_commit(site.program, each) for each in found))


def _note(db: Connection, accounts: Iterable[UserCommit]) -> None:
    by_owner = {account.owner: account for account in accounts}
    tips = [reading.tip_of(account) for account in by_owner.values()]
    run(
        db,
        """
        INSERT INTO tips SELECT * FROM unnest(
            CAST(:user_ids AS uuid[]), CAST(:owners AS text[]),
            CAST(:sizes AS bigint[]), CAST(:roots AS bytea[]), CAST(:slots AS bigint[]))
        ON CONFLICT (user_id) DO UPDATE
        SET size = excluded.size, root = excluded.root, slot = excluded.slot
        """,
        user_ids=list(map(user_id_of, by_owner)),
        owners=list(map(str, by_owner)),
        sizes=[tip.size for tip in tips],
        roots=[tip.root for tip in tips],
        slots=[account.slot for account in by_owner.values()],
    )
