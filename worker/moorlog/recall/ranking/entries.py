"""Each memory's index entry is made once, by whichever process gets to it, and kept encrypted."""

from collections.abc import Mapping, Sequence
from hashlib import sha256

import msgspec
from solders.pubkey import Pubkey

from moorlog.crypto.envelope import decrypt_embedding, encrypt_embedding
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import DamageError
from moorlog.memory import reading
from moorlog.memory.vault import Vault
from moorlog.recall.ranking import index
from moorlog.recall.ranking.index import IndexEntry
from moorlog.recall.ranking.models import Embedder
from moorlog.store import embeddings

_decode = msgspec.msgpack.Decoder(IndexEntry).decode


class Entries:
    def __init__(self, vault: Vault, embedder: Embedder) -> None:
        self.vault = vault
        self.embedder = embedder
        # What the entries are filed under.
        self.model = sha256(embedder.id + bytes([index.VERSION])).digest()[:16]

    def read(self, owner: Pubkey, salts: Mapping[bytes, bytes]) -> dict[bytes, IndexEntry]:
        """The entries of those leaves that have one. One that won't decrypt counts as missing."""
        with self.vault.connect() as db:
            rows = embeddings.read(db, user_id_of(owner), self.model, salts)
        entries = {}
        for leaf, encrypted in rows:
            try:
                entries[leaf] = _decode(decrypt_embedding(salts[leaf], leaf, self.model, encrypted))
            except DamageError:
                continue
        return entries

    def make(self, owner: Pubkey, indices: Sequence[int]) -> None:
        """Embed those of these memories that no process has embedded yet."""
        while page := reading.open_at(self.vault, owner, indices, most_bytes=reading.SCAN_BYTES):
            indices = indices[len(page) :]
            views = {bytes.fromhex(it.id): it for it in map(reading.ordinary, page) if it}
            salts = {leaf: bytes.fromhex(view.salt) for leaf, view in views.items()}
            if missing := list(views.keys() - self.read(owner, salts).keys()):
                made = index.embed(self.embedder, [views[leaf].content for leaf in missing])
                encrypted = {
                    leaf: encrypt_embedding(salts[leaf], leaf, self.model, entry)
                    for leaf, entry in zip(missing, map(msgspec.msgpack.encode, made), strict=True)
                }
                with self.vault.engine.begin() as db:
                    embeddings.write(db, user_id_of(owner), self.model, encrypted)
