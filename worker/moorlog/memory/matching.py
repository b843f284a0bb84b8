"""Matching a file's records with what their logs hold, however many there are of either.

Each record, each id that one names, and each stored memory that might equal one leaves a *mark*.
Sorting brings together the marks that have the same subject, and one pass over them gives the
verdicts. The subject is an owner and an id, or an owner and the digest of a record.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from enum import IntEnum
from hashlib import sha256
from itertools import groupby
from operator import attrgetter

from solders.pubkey import Pubkey

from moorlog.crypto.envelope import Envelope
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import DamageError, InputError
from moorlog.memory.files import Record
from moorlog.memory.spool import Item, Spool
from moorlog.memory.vault import Vault
from moorlog.proof.leaf import SALT_SIZE, canonical_of_jsonb
from moorlog.proof.strict_json import parse_stored
from moorlog.store import imports, keys
from moorlog.store.planning import prefer_indexes

_IDS_AT_ONCE = 5_000
_TAG_SIZE = 16  # what AES-GCM adds to a salt and a content
_BEFORE_THE_FILE, _AFTER_THE_FILE = -1, 2**62


class _Kind(IntEnum):
    STORED = 0
    RECORD = 1
    EXPORTED = 2
    SUPERSEDES = 3
    SUPERSEDED_BY = 4


_RECORDS = (_Kind.RECORD, _Kind.EXPORTED)


class _Mark(Item):
    subject: bytes
    place: int
    kind: _Kind
    line: int = 0
    number: int = 0  # which of the record's `supersedes`


class Verdict(Item):
    """A record that has no verdict is new, and is the first of its kind."""

    owner: bytes
    place: int
    refusal: str = ""
    is_held: bool = False
    equals_before: int = 0


class Matcher:
    """Give it every record, then every log that they name, and then ask for the verdicts."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._marks = Spool(_Mark)
        self._lengths: set[int] = set()
        self._ids: set[tuple[bytes, bytes]] = set()
        self.missing_successors = 0

    def close(self) -> None:
        self._marks.close()

    def add_record(self, record: Record, owner: bytes, place: int) -> bytes:
        """Returns its digest, which for an exported memory is its id."""
        content, metadata = record.draft
        if b'"supersedes"' in metadata:
            for number, each in enumerate(parse_stored(metadata.decode()).get("supersedes", ())):
                self._add_id(
                    owner, bytes.fromhex(each), place, _Kind.SUPERSEDES, record.line, number
                )
        if exported := record.exported:
            if exported.superseded_by:
                self._add_id(owner, exported.superseded_by, _AFTER_THE_FILE, _Kind.SUPERSEDED_BY)
            self._add_id(owner, leaf := record.draft.leaf(exported.salt), place, _Kind.EXPORTED)
            return leaf
        self._lengths.add(SALT_SIZE + len(encoded := content.encode()) + _TAG_SIZE)
        digest = _digest(encoded, metadata)
        self._marks.add(_Mark(owner + digest, place, _Kind.RECORD))
        return digest

    def add_logs(self, owners: Collection[Pubkey]) -> None:
        """Mark the stored memories that might equal a record.

        They are decrypted and compared, and not found by their leaves, since release 0.1 derived
        each salt from the whole file, and so does not give the same leaf for the same record.
        """
        if not self._lengths:
            return
        owner_of = {user_id_of(owner): owner for owner in owners}
        with self._vault.engine.begin() as db:
            prefer_indexes(db)
            if not (wrapped := keys.by_user(db, owner_of)):
                return
            found = imports.candidates(db, wrapped, self._lengths)
            for user_id, rows in groupby(found, attrgetter("user_id")):
                owner = owner_of[user_id]
                keyring = {key.id: self._vault.unwrap(owner, key) for key in wrapped[user_id]}
                for row in rows:
                    with suppress(DamageError, InputError):  # a damaged log still takes writes
                        metadata = canonical_of_jsonb(row.metadata)
                        memory = Envelope(
                            row.leaf_hash, row.data_key_id, row.iv, row.ciphertext, metadata
                        )
                        digest = _digest(memory.open(keyring).content.encode(), metadata)
                        self._add_stored(bytes(owner), digest)

    def verdicts(self) -> Iterator[Verdict]:
        """If a log has a record twice and the file has it three times, the third is new."""
        self._look_up_ids()
        subject, stored, seen = b"", 0, 0
        for mark in self._marks:
            if mark.subject != subject:
                subject, stored, seen = mark.subject, 0, 0
            if mark.kind in _RECORDS:
                if stored or seen:
                    is_held = seen < stored or mark.kind == _Kind.EXPORTED
                    yield Verdict(_owner(mark), mark.place, is_held=is_held, equals_before=seen)
                seen += 1
            elif mark.kind == _Kind.STORED:
                stored += 1
            elif stored or seen:
                pass
            elif mark.kind == _Kind.SUPERSEDED_BY:
                self.missing_successors += 1
            else:
                refusal = (
                    f"line {mark.line}: metadata.supersedes[{mark.number}] is not the id of a "
                    "memory in this log, or of one before it in the file"
                )
                yield Verdict(_owner(mark), mark.place, refusal)

    def _add_id(
        self, owner: bytes, leaf: bytes, place: int, kind: _Kind, line: int = 0, number: int = 0
    ) -> None:
        self._marks.add(_Mark(owner + leaf, place, kind, line, number))
        self._ids.add((owner, leaf))
        if len(self._ids) >= _IDS_AT_ONCE:
            self._look_up_ids()

    def _look_up_ids(self) -> None:
        if not self._ids:
            return
        ids, self._ids = list(self._ids), set()
        with self._vault.engine.begin() as db:
            prefer_indexes(db)
            held = imports.held_among(db, [(user_id_of(Pubkey(key)), leaf) for key, leaf in ids])
        for place in held:
            self._add_stored(*ids[place])

    def _add_stored(self, owner: bytes, digest: bytes) -> None:
        self._marks.add(_Mark(owner + digest, _BEFORE_THE_FILE, _Kind.STORED))


def _digest(content: bytes, metadata: bytes) -> bytes:
    """Canonical metadata holds no NUL. It begins with a brace, so this is never a leaf."""
    return sha256(b"%b\0%b" % (metadata, content)).digest()


def _owner(mark: _Mark) -> bytes:
    return mark.subject[: Pubkey.LENGTH]
