"""Finding a user's owner when what was stored is wrong.

A user's id is a hash of the owner's key. So a guess can be checked, but the key can't be derived.
"""

from sqlalchemy import Connection

from moorlog.audit.guesses import nearby_owner, parse_owner
from moorlog.crypto.hashes import owner_of, user_id_of
from moorlog.store.scratch import access


def mend_owners(db: Connection) -> None:
    """Try the keys that are one bit away, and then every key that Postgres or the archive names."""
    found = {
        user_id: nearby_owner(user_id, stored)
        for user_id, stored in access.scan_listed_owners(db)
        if not owner_of(user_id, stored)
    }
    if not all(found.values()):
        for (mentioned,) in access.scan_mentioned_owners(db):
            if (owner := parse_owner(mentioned)) and user_id_of(owner) in found:
                found[user_id_of(owner)] = owner
    access.set_owners(db, {each: str(owner) if owner else None for each, owner in found.items()})
