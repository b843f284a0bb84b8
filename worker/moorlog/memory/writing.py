"""Remembering one memory. This touches Postgres alone: not the chain, and not the broker."""

import os

import msgspec
from solders.pubkey import Pubkey

from moorlog.memory.vault import Vault
from moorlog.proof.leaf import SALT_SIZE, draft
from moorlog.store import memories, users
from moorlog.store.encryption import user_id_of


class Receipt(msgspec.Struct, frozen=True, rename="camel"):
    id: str
    leaf_hash: str
    leaf_index: int
    salt: str


def remember(vault: Vault, owner: Pubkey, content: object, metadata: object = None) -> Receipt:
    checked, salt = draft(content, metadata), os.urandom(SALT_SIZE)
    with vault.engine.begin() as db:
        key = users.writing_keys(db, vault.master_keys, [owner])[owner]
        sealed = memories.Sealed.of(checked, salt, key)
        leaf_index = memories.append_one(db, user_id_of(owner), sealed)
    return Receipt(sealed.leaf_hash.hex(), sealed.leaf_hash.hex(), leaf_index, salt.hex())
