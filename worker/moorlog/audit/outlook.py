"""Warnings: nothing is damaged yet, but it could come to that."""

from collections.abc import Iterator
from typing import Literal

import msgspec
from solders.pubkey import Pubkey

from moorlog.audit.desk import Desk, Site
from moorlog.chain import reading
from moorlog.chain.packing import SIGNATURE_FEE
from moorlog.errors import ArchiveError
from moorlog.store import tallies
from moorlog.store.database import run

Kind = Literal["bucket_expiry", "foreign_object", "payer_low", "program_upgradeable"]

_WARN_AT_DAYS = 3
_NAMED_OBJECTS = 1_000


class Risk(msgspec.Struct, frozen=True):
    kind: Kind
    detail: str


def risks(desk: Desk) -> Iterator[Risk]:
    yield from _payers(desk)
    yield from _bucket(desk.site)
    yield from _foreign_objects(desk)
    if authority := reading.read_upgrade_authority(desk.site.gateway, desk.site.program.id):
        detail = f"{authority} can still upgrade the program, and so change its rules"
        yield Risk("program_upgradeable", detail)


def _payers(desk: Desk) -> Iterator[Risk]:
    """The rate is the last day's; in a younger deployment, that of its life, or of an hour."""
    gateway = desk.site.gateway
    with desk.db.begin():
        payers = [Pubkey.from_string(each) for each in tallies.read(desk.db)["payer_balance"]]
        spent, days = run(
            desk.db,
            """
            SELECT coalesce(sum(fee + CASE state WHEN 'finalized' THEN rent ELSE 0 END), 0),
                   date_part('epoch', now() - (SELECT min(signed_at) FROM attempts)) / 86400
            FROM attempts WHERE signed_at > now() - interval '1 day'
              AND state IN ('finalized', 'failed')
            """,
        ).one()
    if not payers and (registry := reading.read_registry(gateway, desk.site.program, "confirmed")):
        payers = [registry.authority]
    reserve = gateway.rent(0)
    wallets = filter(None, gateway.accounts(payers, "confirmed"))
    left = sum(max(wallet.lamports - reserve, 0) for wallet in wallets)
    daily = int(spent) / min(max(days or 0, 1 / 24), 1)
    if left < max(daily * _WARN_AT_DAYS, SIGNATURE_FEE):
        lasts = f"will run dry in {24 * left / daily:.1f} hours" if daily else "is empty"
        names = " or ".join(map(str, payers))
        yield Risk("payer_low", f"at the recent rate the payer {lasts}: send SOL to {names}")


def _bucket(site: Site) -> Iterator[Risk]:
    try:
        rules = site.bucket.harmful_rules()
    except ArchiveError as error:
        yield Risk("bucket_expiry", f"{error}; make sure that none would expire or freeze segments")
        return
    for rule, harm in rules.items():
        yield Risk("bucket_expiry", f"the bucket's lifecycle rule {rule!r} would {harm}")


def _foreign_objects(desk: Desk) -> Iterator[Risk]:
    with desk.db.begin():
        found = run(
            desk.db,
            """
            SELECT name, why_foreign, count(*) OVER () AS total FROM objects
            WHERE why_foreign IS NOT NULL ORDER BY name LIMIT :limit
            """,
            limit=_NAMED_OBJECTS,
        ).all()
    for name, why, _ in found:
        yield Risk("foreign_object", f"{name} was passed over: {why}")
    if found and (unnamed := found[0].total - len(found)):
        yield Risk("foreign_object", f"{unnamed:,} more foreign objects were passed over")
