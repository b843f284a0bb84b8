"""Each memory's vector: made once, by whichever process gets to it, and kept encrypted."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from solders.pubkey import Pubkey

from moorlog.crypto.envelope import decrypt_embedding, encrypt_embedding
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

    def read(self, owner: Pubkey, salts: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
        """The vectors of those leaves that have one. One that won't decrypt counts as missing."""
        model = self.embedder.id
        with self.vault.connect() as db:
            rows = embeddings.read(db, user_id_of(owner), model, salts)
        vectors = {}
        for leaf, encrypted in rows:
            with suppress(DamageError):
                vectors[leaf] = decrypt_embedding(salts[leaf], leaf, model, encrypted)
        return vectors

    def make(self, owner: Pubkey, indices: Sequence[int]) -> None:
        """Embed those of these memories that no process has embedded yet."""
        while page := reading.open_at(self.vault, owner, indices, most_bytes=reading.SCAN_BYTES):
            indices = indices[len(page) :]
            views = {bytes.fromhex(it.id): it for it in map(reading.ordinary, page) if it}
            salts = {leaf: bytes.fromhex(view.salt) for leaf, view in views.items()}
            if missing := list(views.keys() - self.read(owner, salts).keys()):
                made = self.embedder.embed([views[leaf].content for leaf in missing]).astype(STORED)
                encrypted = {
                    leaf: encrypt_embedding(salts[leaf], leaf, self.embedder.id, bytes(vector))
                    for leaf, vector in zip(missing, made, strict=True)
                }
                with self.vault.engine.begin() as db:
                    embeddings.write(db, user_id_of(owner), self.embedder.id, encrypted)
