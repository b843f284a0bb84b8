"""Restoring tenants and their users' names."""

from sqlalchemy import Connection

from moorlog.audit.tenants import unreadable_names
from moorlog.crypto.keys import RootSecret
from moorlog.store import tenants
from moorlog.store.scratch import tenants as copies


def mend_tenants(db: Connection, secret: RootSecret) -> None:
    """A name that neither side can decrypt is dropped, so that the user's next write stores it."""
    copies.restore(db)
    copies.drop_names(db, [name.owner for name in unreadable_names(db, secret)])


def recount_tenants(db: Connection) -> None:
    """Each in a transaction of its own, since its writes wait meanwhile."""
    with db.begin():
        tenant_ids = tenants.ids(db)
    for tenant_id in tenant_ids:
        with db.begin():
            tenants.recount(db, tenant_id)
