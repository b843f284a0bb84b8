"""Someone who has every table, every object in the archive and the master key, and wants a memory.

They follow docs/formats.md with the primitives alone, and try every key on every ciphertext.
"""

from contextlib import suppress
from hashlib import blake2b, sha256

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from nacl.public import PrivateKey, SealedBox
from sqlalchemy import text

from moorlog.crypto.keys import RootSecret, derive
from moorlog.errors import MoorlogError
from tests.support.logs import vault_of

TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"


class Examiner:
    def __init__(self, engine, archive, master_keys, *backups):
        self.values, self._master_keys, self._data_keys = set(), master_keys, set()
        stored = msgspec.json.decode((archive / "root-secret.json").read_bytes())
        fields = (msgspec.convert(each, bytes) for each in list(stored.values())[:3])
        self._secrets = {master_keys.unwrap(*fields)}
        for each in (engine, *backups):
            self._read_database(each)
        self._root = RootSecret(next(iter(self._secrets)))
        self._box = SealedBox(PrivateKey(self._root.key("archive key")))
        for path in archive.rglob("*"):
            if path.is_file():
                self._read_object(path.read_bytes())

    def finds(self, owner, memory):
        """What of this memory they can get at, given a perfect guess at everything but its salt."""
        leaf, found = bytes.fromhex(memory.id), set()
        ivs = [each for each in self.values if len(each) == 12]
        for cipher in map(AESGCM, self._data_keys):
            if any(_opens(cipher, leaf[:12], it[:-4], leaf) for it in self._of_length(52)):
                found.add("its key")
            old = self._of_length(len(memory.content.encode()) + 32)
            if any(_opens(cipher, iv, it, bytes(owner) + leaf) for it in old for iv in ivs):
                found.add("its text, as release 0.1 encrypted it")
        user_id, own = sha256(b"moorlog user" + bytes(owner)).digest()[:16], memory.metadata
        words = [
            memory.content,
            *(it for it in own.values() if isinstance(it, str) and len(it) > 8),
        ]
        if any(self.holds(each.encode()) for each in words):
            found.add("its words")
        if self.holds(bytes.fromhex(memory.salt)) or self.holds(memory.salt.encode()):
            found.add("its salt")
        if place := own.get("moorlog"):
            named = user_id + f"{place.get('space', '')}\0{place.get('key', '')}".encode()
            digest = blake2b(named, key=self._root.key("place digest"), digest_size=16).digest()
            found |= {"its place"} if digest in self.values else set()
        return found

    def holds(self, data):
        return any(data in each for each in self.values)

    def derives_old_salts(self):
        """Whether they have the secret from which release 0.1 derived the salts of imports."""
        seeds = [each for each in self._secrets if len(each) == 32]
        return any(derive(seed, "archive key") == self._root.key("archive key") for seed in seeds)

    def _of_length(self, length):
        return [each for each in self.values if len(each) == length]

    def _read_database(self, engine):
        with engine.connect() as db:
            for table in db.execute(text(TABLES)).scalars().all():
                for row in db.execute(text(f"SELECT * FROM {table}")):
                    self._note(tuple(row))
            for row in db.execute(
                text("SELECT user_id, id, master_key_id, wrapped FROM data_keys")
            ):
                self._note_data_key(row.user_id.bytes, *row[2:])
            secret = "SELECT master_key_id, wrapped, archive_public_key FROM root_secret"
            with suppress(MoorlogError):
                self._secrets.add(self._master_keys.unwrap(*db.execute(text(secret)).one()))

    def _read_object(self, data):
        self.values.add(data)
        if data.startswith(b"moorlog\x01"):
            self._read_sealed(data[8:-32])
        elif data.startswith(b"moorlog\x02"):
            for sealed, slots in msgspec.msgpack.decode(data[8:-64])["parts"]:
                self._note(slots)
                self._read_sealed(sealed)

    def _read_sealed(self, sealed):
        with suppress(Exception):  # the ledger's entries are public, and not sealed
            self._note(contents := msgspec.msgpack.decode(self._box.decrypt(sealed)))
            for user_id, _, master_key_id, wrapped, _ in contents.get("keys", []):
                self._note_data_key(bytes.fromhex(user_id.replace("-", "")), master_key_id, wrapped)

    def _note_data_key(self, user_id, master_key_id, wrapped):
        with suppress(MoorlogError):
            self._data_keys.add(self._master_keys.unwrap(master_key_id, wrapped, user_id))

    def _note(self, value):
        if isinstance(value, dict | list | tuple):
            for each in value.items() if isinstance(value, dict) else value:
                self._note(each)
        else:
            self.values.add(value if isinstance(value, bytes) else str(value).encode())


def examine(stack, *backups):
    return Examiner(stack.engine, stack.archive, vault_of(stack).master_keys, *backups)


def _opens(cipher, iv, ciphertext, bound_to):
    with suppress(InvalidTag):
        return bool(cipher.decrypt(iv, ciphertext, bound_to))
    return False
