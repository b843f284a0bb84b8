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
from operator import itemgetter

from solders.pubkey import Pubkey

from moorlog.crypto.envelope import ciphertext_lengths
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import DamageError
from moorlog.memory.files import Record
from moorlog.memory.spool import Item, Spool
from moorlog.memory.vault import Vault
from moorlog.proof.erasure import Erasure
from moorlog.proof.leaf import MEMORY_ID
from moorlog.proof.strict_json import parse_stored
from moorlog.store import imports, keys
from moorlog.store.planning import prefer_indexes

_IDS_AT_ONCE = 5_000
_BEFORE_THE_FILE, _AFTER_THE_FILE = -1, 2**62


class _Kind(IntEnum):
    STORED = 0
    RECORD = 1
    EXPORTED = 2
    SUPERSEDES = 3
    SUPERSEDED_BY = 4
    STORED_ERASED = 5
    ERASED = 6


_RECORDS = (_Kind.RECORD, _Kind.EXPORTED)


class _Mark(Item):
    subject: bytes
    place: int
    kind: _Kind
    line: int = 0
    number: int = 0  # which of the record's `supersedes`


class Verdict(Item):
    """A record that has no verdict is new."""

    owner: bytes
    place: int
    refusal: str = ""
    is_held: bool = False
    is_of_erased: bool = False  # the refusal is of an erased memory that follows this record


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
            if erasure := Erasure.in_draft(record.draft):
                for each in filter(MEMORY_ID.fullmatch, erasure.ids):
                    self.add_erased(owner, bytes.fromhex(each), place, record.line)
            self._add_id(owner, leaf := record.draft.leaf(exported.salt), place, _Kind.EXPORTED)
            return leaf
        self._lengths.update(ciphertext_lengths(len(encoded := content.encode()), len(metadata)))
        digest = _digest(encoded, metadata)
        self._marks.add(_Mark(owner + digest, place, _Kind.RECORD))
        return digest

    def add_erased(self, owner: bytes, leaf: bytes, place: int, line: int) -> None:
        self._add_id(owner, leaf, place, _Kind.ERASED, line)

    def add_logs(self, owners: Collection[Pubkey]) -> None:
        """Mark the stored memories that might equal a record. Each has to be decrypted."""
        if not self._lengths:
            return
        owner_of = {user_id_of(owner): owner for owner in owners}
        with self._vault.engine.begin() as db:
            prefer_indexes(db)
            if not (wrapped := keys.by_user(db, owner_of)):
                return
            found = imports.candidates(db, wrapped, self._lengths)
            for user_id, rows in groupby(found, itemgetter(0)):
                owner = owner_of[user_id]
                keyring = {key.id: self._vault.unwrap(owner, key) for key in wrapped[user_id]}
                for _, memory in rows:
                    with suppress(DamageError):  # a damaged log still takes writes
                        content, metadata = memory.open(keyring).draft
                        self._add_stored(bytes(owner), _digest(content.encode(), metadata))

    def verdicts(self) -> Iterator[Verdict]:
        """If a log has a record twice and the file has it three times, the third is new."""
        self._look_up_ids()
        subject, stored, seen, is_erased = b"", 0, 0, False
        for mark in self._marks:
            if mark.subject != subject:
                subject, stored, seen, is_erased = mark.subject, 0, 0, False
            if mark.kind in _RECORDS:
                if seen < stored or (mark.kind == _Kind.EXPORTED and (seen or is_erased)):
                    yield Verdict(_owner(mark), mark.place, is_held=True)
                seen += 1
            elif mark.kind == _Kind.STORED:
                stored += 1
            elif mark.kind in (_Kind.STORED_ERASED, _Kind.ERASED):
                if (stored or seen) and not is_erased:
                    refusal = (
                        f"line {mark.line}: memory {mark.subject[Pubkey.LENGTH :].hex()} is given "
                        "as erased, but the log or an earlier line still holds it; run `moorlog "
                        "erase`, or take the earlier line out"
                    )
                    yield Verdict(_owner(mark), mark.place, refusal, is_of_erased=True)
                is_erased = True
            elif stored or seen or is_erased:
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
        for place, is_erased in held.items():
            self._add_stored(*ids[place], _Kind.STORED_ERASED if is_erased else _Kind.STORED)

    def _add_stored(self, owner: bytes, digest: bytes, kind: _Kind = _Kind.STORED) -> None:
        self._marks.add(_Mark(owner + digest, _BEFORE_THE_FILE, kind))


def _digest(content: bytes, metadata: bytes) -> bytes:
    """Canonical metadata holds no NUL. It begins with a brace, so this is never a leaf."""
    return sha256(b"%b\0%b" % (metadata, content)).digest()


def _owner(mark: _Mark) -> bytes:
    return mark.subject[: Pubkey.LENGTH]
