"""Each memory's vector: made once, by whichever process gets to it, and kept encrypted."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
from solders.pubkey import Pubkey

from moorlog.crypto.hashes import user_id_of
from moorlog.errors import DamageError
from moorlog.memory import reading
from moorlog.memory.vault import Vault
from moorlog.recall.ranking.models import Embedder
from moorlog.store import embeddings

# Half precision moves a cosine by less than 0.001, and halves the table.
STORED = np.dtype("<f2")


class Vectors:
    def __init__(self, vault: Vault, embedder: Embedder) -> None:
        self.vault = vault
        self.embedder = embedder

    def read(self, owner: Pubkey, leaves: Collection[bytes]) -> dict[bytes, bytes]:
        """The vectors of those leaves that have one. One that won't decrypt counts as missing."""
        with self.vault.connect() as db:
            keyring = self.vault.keyring(db, owner)
            rows = embeddings.read(db, user_id_of(owner), self.embedder.id, leaves)
        vectors = {}
        for leaf, key_id, encrypted in rows:
            with suppress(DamageError, KeyError):
                vectors[leaf] = keyring[key_id].decrypt_embedding(leaf, self.embedder.id, encrypted)
        return vectors

    def make(self, owner: Pubkey, indices: Sequence[int]) -> None:
        """Embed those of these memories that no process has embedded yet."""
        while page := reading.open_at(self.vault, owner, indices, most_bytes=reading.SCAN_BYTES):
            indices = indices[len(page) :]
            texts = {bytes.fromhex(view.id): view.content for view in page}
            if missing := list(texts.keys() - self.read(owner, texts).keys()):
                made = self.embedder.embed([texts[leaf] for leaf in missing]).astype(STORED)
                self._write(owner, dict(zip(missing, map(bytes, made), strict=True)))

    def _write(self, owner: Pubkey, vectors: dict[bytes, bytes]) -> None:
        model = self.embedder.id
        key = self.vault.unwrap(owner, self.vault.writing_keys([owner])[owner])
        encrypted = {leaf: key.encrypt_embedding(leaf, model, it) for leaf, it in vectors.items()}
        with self.vault.engine.begin() as db:
            embeddings.write(db, user_id_of(owner), model, key.id, encrypted)
