"""Warnings: nothing is damaged yet, but it could come to that."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from moorlog.anchoring.cluster import read_balances
from moorlog.audit.secret import Secrets
from moorlog.audit.session import Session, Site
from moorlog.chain import reading
from moorlog.chain.packing import SIGNATURE_FEE
from moorlog.errors import ArchiveError
from moorlog.store import attempts
from moorlog.store.scratch import objects
from moorlog.wording import counted

Kind = Literal[
    "bucket_expiry",
    "foreign_object",
    "payer_low",
    "program_upgradeable",
    "unsigned_archive",
    "walrus_unchecked",
]

_WARN_AT_DAYS = 3
_NAMED_OBJECTS = 1_000


class Risk(msgspec.Struct, frozen=True):
    kind: Kind
    detail: str


def risks(session: Session) -> Iterator[Risk]:
    yield from _payers(session)
    yield from _bucket(session.site)
    yield from _foreign_objects(session)
    with session.db.begin():
        secrets = Secrets.read(session.db, session.site.bucket)
    if secrets.theirs and not (secrets.theirs.is_narrowed or secrets.held):
        detail = (
            "the archive is as release 0.1 left it, so a forgery would pass: run `moorlog init`"
        )
        yield Risk("unsigned_archive", detail)
    if authority := reading.read_upgrade_authority(session.site.gateway, session.site.program.id):
        detail = f"{authority} can still upgrade the program, and so change its rules"
        yield Risk("program_upgradeable", detail)


def _payers(session: Session) -> Iterator[Risk]:
    site = session.site
    with session.db.begin():
        daily = attempts.daily_spending(session.db)
    balances, reserve = read_balances(site.engine, site.gateway, site.program), site.gateway.rent(0)
    left = sum(max(lamports - reserve, 0) for lamports in balances.values())
    if left < max(daily * _WARN_AT_DAYS, SIGNATURE_FEE):
        lasts = f"will run dry in {24 * left / daily:.1f} hours" if daily else "is empty"
        names = " or ".join(balances)
        yield Risk("payer_low", f"at the recent rate the payer {lasts}: send SOL to {names}")


def _bucket(site: Site) -> Iterator[Risk]:
    try:
        rules = site.bucket.harmful_rules()
    except ArchiveError as error:
        yield Risk("bucket_expiry", f"{error}; make sure that none would expire or freeze segments")
        return
    for rule, harm in rules.items():
        yield Risk("bucket_expiry", f"the bucket's lifecycle rule {rule!r} would {harm}")


def _foreign_objects(session: Session) -> Iterator[Risk]:
    with session.db.begin():
        found = objects.foreign(session.db, _NAMED_OBJECTS)
    for name, why, _ in found:
        yield Risk("foreign_object", f"{name} was passed over: {why}")
    if found and (unnamed := found[0].total - len(found)):
        yield Risk("foreign_object", f"passed over {counted(unnamed, 'more foreign object')}")
