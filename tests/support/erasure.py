"""Writing what is worth erasing, in today's form and in release 0.1's, and changing keys."""

import os
import secrets

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from moorlog.archive.bucket import open_bucket
from moorlog.crypto.envelope import Envelope
from moorlog.memory import erasing, reading, writing
from moorlog.ops.reencryption import reencrypt
from moorlog.ops.rekeying import rekeying
from moorlog.ops.rotation import rotate_master_key
from moorlog.proof.erasure import BareLeaves
from moorlog.proof.leaf import draft
from moorlog.protocol.fields import NewMemory
from moorlog.store.database import run
from tests.support.logs import export, vault_of


def confide(stack, owner, text=None, metadata=None, **fields):
    """Write a memory whose every part would give it away. Returns its view."""
    vault, word = vault_of(stack), secrets.token_hex(8)
    metadata = {"note": f"private {word}"} | (metadata or {})
    memory = NewMemory(text or f"Has condition {word}.", metadata, **{"key": word} | fields)
    (receipt,) = writing.store(vault, writing.Request(owner, [memory.checked()]))
    return reading.find(vault, owner, receipt.id)


def confide_as_0_1(stack, owner, **metadata):
    vault, word, salt, iv = vault_of(stack), secrets.token_hex(8), os.urandom(16), os.urandom(12)
    key = vault.writing_keys([owner])[owner]
    checked = draft(f"Has condition {word}.", {"note": f"private {word}"} | metadata)
    cipher, leaf = AESGCM(key.unwrap(vault.master_keys)), checked.leaf(salt)
    ciphertext = cipher.encrypt(iv, salt + checked.content.encode(), bytes(owner) + leaf)
    total = Envelope(leaf, key.id, iv, ciphertext, checked.metadata).checksum(key.user_id, 0)
    with stack.engine.begin() as db:
        run(
            db,
            """
            WITH grown AS (
                UPDATE users SET leaf_count = leaf_count + 1, old_count = leaf_count + 1
                WHERE id = :id RETURNING id, leaf_count - 1 AS n
            ), queued AS (INSERT INTO appends SELECT id, n, n + 1, 600 FROM grown)
            INSERT INTO memories (user_id, leaf_index, checksum, leaf_hash, data_key_id, iv,
                                  ciphertext, metadata, version)
            SELECT id, n, CAST(:total AS int8) # n, :leaf, :key_id, :iv, :ciphertext,
                   CAST(:metadata AS jsonb), 1 FROM grown
            """,
            **{"id": key.user_id, "total": total, "leaf": leaf, "key_id": key.id, "iv": iv},
            **{"ciphertext": ciphertext, "metadata": checked.metadata.decode()},
        )
    return reading.find(vault, owner, leaf.hex())


def erase(stack, owner, *memories):
    return erasing.erase(vault_of(stack), owner, [each.id for each in memories])


def erase_all(stack, owner):
    return erasing.erase_all(vault_of(stack), owner)


def erased_ids(stack, owner):
    """It fails unless a verifier would accept each of them."""
    bare, log = BareLeaves(), export(stack, owner)
    for entry in log:
        if entry.erased_by:
            bare.add_bare(entry.id, entry.leaf_index, entry.erased_by)
        else:
            bare.add_whole(entry.id, entry.metadata)
    bare.finish()
    return {entry.id for entry in log if entry.erased_by}


def roll_out_a_new_master_key(stack):
    stack.env["MOORLOG_PREVIOUS_MASTER_KEY"] = stack.env["MOORLOG_MASTER_KEY"]
    stack.env["MOORLOG_MASTER_KEY"] = secrets.token_hex(32)


def rotate(stack, on_progress=None):
    return _rekey(stack, rotate_master_key, on_progress)


def renew(stack, on_progress=None):
    return _rekey(stack, reencrypt, on_progress)


def _rekey(stack, job, on_progress):
    settings, master_keys = stack.settings, vault_of(stack).master_keys
    bucket = open_bucket(settings.archive_url)
    with rekeying(stack.engine, bucket, master_keys, settings.plain_metadata, on_progress) as work:
        return job(work)
