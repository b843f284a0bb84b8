"""The link between a memory that was put back and the copy that was made of it.

A copy supersedes the memory that it was made from, and is stored under a request key that names
that memory. So a memory has at most one copy, and either finds the other without being opened.
"""

from collections.abc import Collection

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.crypto.hashes import user_id_of
from moorlog.memory.vault import Vault
from moorlog.store import memories

# Of one memory, each made from the last. One erasure record must be able to name them all.
MAX_COPIES = 100


def request_key(vault: Vault, owner: Pubkey, original_id: str) -> bytes:
    return vault.secret.digest("copy", bytes(owner) + original_id.encode())


def with_copies(db: Connection, vault: Vault, owner: Pubkey, ids: Collection[str]) -> set[str]:
    """These ids, and those of every memory that is linked to one of them, in either direction."""
    found, new = set[str](), set(ids)
    while new:
        found |= new
        keys = [request_key(vault, owner, each) for each in new]
        links = memories.first_superseded(db, user_id_of(owner), new, keys)
        new = {
            each
            for copy, key, original in links
            if key == request_key(vault, owner, original)
            for each in (copy, original)
        } - found
    return found
