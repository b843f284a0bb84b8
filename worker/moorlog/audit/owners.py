"""Finding a user's owner when what was stored is wrong.

A user's id is a hash of the owner's key. So a guess can be checked, but the key can't be derived.
"""

from collections.abc import Collection
from itertools import chain
from uuid import UUID

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.audit.bit_flips import flips
from moorlog.crypto.hashes import owner_of, user_id_of
from moorlog.store.database import run, stream


def parse(stored: str) -> Pubkey | None:
    try:
        return Pubkey.from_string(stored)
    except ValueError:
        return None


def nearby_owner(user_id: UUID, stored: str) -> Pubkey | None:
    """The true owner, if what is stored is at most one bit away from it."""
    guesses = chain([stored], (each.decode("latin-1") for each in flips(stored.encode()[:44])))
    return next(filter(None, (owner_of(user_id, each) for each in guesses)), None)


def mend_owners(db: Connection) -> None:
    """Put the true owner in `unsound` and in `users`. Where none is found, `unsound` has null."""
    listed = stream(db, "SELECT user_id, coalesce(owner, '') FROM unsound")
    wrong = {user_id: stored for user_id, stored in listed if not owner_of(user_id, stored)}
    found = {user_id: nearby_owner(user_id, stored) for user_id, stored in wrong.items()}
    found |= _search(db, {user_id for user_id, owner in found.items() if owner is None})
    run(
        db,
        """
        UPDATE unsound SET owner = found.owner
        FROM unnest(CAST(:user_ids AS uuid[]), CAST(:owners AS text[])) found (id, owner)
        WHERE user_id = id
        """,
        user_ids=list(found),
        owners=[owner and str(owner) for owner in found.values()],
    )
    # Owners are unique, so a user who holds another's key gives it up first.
    run(
        db,
        """
        UPDATE users SET owner_pubkey = 'user ' || id FROM unsound
        WHERE owner_pubkey = owner AND id <> user_id;
        UPDATE users SET owner_pubkey = owner FROM unsound
        WHERE id = user_id AND owner_pubkey <> owner
        """,
    )


def _search(db: Connection, user_ids: Collection[UUID]) -> dict[UUID, Pubkey]:
    """Try every owner's key that Postgres or the archive mentions."""
    if not user_ids:
        return {}
    mentioned = stream(
        db,
        """
        SELECT owner_pubkey FROM users UNION SELECT owner_pubkey FROM sign_ups
        UNION SELECT owner_pubkey FROM api_keys UNION SELECT owner_pubkey FROM archived_api_keys
        UNION SELECT named FROM runs WHERE named IS NOT NULL
        """,
    )
    owners = filter(None, (parse(stored) for (stored,) in mentioned))
    return {user_id: owner for owner in owners if (user_id := user_id_of(owner)) in user_ids}
