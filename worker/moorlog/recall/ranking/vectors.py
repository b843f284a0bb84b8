"""Each memory's vector: made once, by whichever process gets to it, and kept encrypted."""

from collections.abc import Collection, Sequence

import numpy as np
from solders.pubkey import Pubkey

from moorlog.crypto.hashes import user_id_of
from moorlog.memory import reading
from moorlog.memory.vault import Vault
from moorlog.recall.ranking.models import Embedder
from moorlog.store import embeddings, users

# Half precision moves a cosine by less than 0.001, and halves the table.
STORED = np.dtype("<f2")


class Vectors:
    def __init__(self, vault: Vault, embedder: Embedder) -> None:
        self.vault = vault
        self.embedder = embedder

    def read(self, owner: Pubkey, leaves: Collection[bytes]) -> dict[bytes, bytes]:
        with self.vault.connect() as db:
            data_keys = users.reading_keys(db, self.vault.master_keys, owner)
            return embeddings.read(db, user_id_of(owner), self.embedder.id, data_keys, leaves)

    def make(self, owner: Pubkey, indices: Sequence[int]) -> None:
        """Embed those of these memories that no process has embedded yet."""
        while page := reading.read_at(self.vault, owner, indices, most_bytes=reading.SCAN_BYTES):
            indices = indices[len(page) :]
            texts = {bytes.fromhex(view.id): view.content for view in page}
            if missing := list(texts.keys() - self.read(owner, texts).keys()):
                made = self.embedder.embed([texts[leaf] for leaf in missing]).astype(STORED)
                self._write(owner, dict(zip(missing, map(bytes, made), strict=True)))

    def _write(self, owner: Pubkey, vectors: dict[bytes, bytes]) -> None:
        with self.vault.engine.begin() as db:
            key = users.writing_keys(db, self.vault.master_keys, [owner])[owner]
            embeddings.write(db, user_id_of(owner), self.embedder.id, key, vectors)
