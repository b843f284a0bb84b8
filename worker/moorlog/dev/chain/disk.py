"""The finalized part of the chain, in SQLite. Every change is flushed before it is reported."""

import secrets
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from solders.account import Account
from solders.hash import Hash
from solders.pubkey import Pubkey
from solders.signature import Signature
from solders.transaction import VersionedTransaction

from moorlog.dev.chain.errors import TransactionError

# Slots run ahead of block heights, as on a real cluster, so that confusing the two shows.
SKIPPED_SLOTS = 1_000_000
_FIRST_SLOT = SKIPPED_SLOTS + 1_000
_CACHED_ACCOUNTS = 100_000

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA wal_autocheckpoint = 10000;
CREATE TABLE IF NOT EXISTS chain (
    id INTEGER PRIMARY KEY, genesis_hash BLOB, reserved_slot INTEGER, last_indexed INTEGER);
CREATE TABLE IF NOT EXISTS accounts (
    address BLOB PRIMARY KEY, lamports INTEGER, data BLOB, owner BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS transactions (
    position INTEGER PRIMARY KEY, signature BLOB UNIQUE, slot INTEGER, unix_time INTEGER,
    error BLOB, wire BLOB, meta BLOB);
CREATE TABLE IF NOT EXISTS mentions (
    address BLOB, position INTEGER, PRIMARY KEY (address, position)) WITHOUT ROWID;
"""


@dataclass(frozen=True, slots=True)
class Record:
    """A transaction in a block."""

    position: int
    signature: Signature
    slot: int
    unix_time: int
    error: TransactionError | None
    wire: bytes
    meta: bytes
    """The `meta` of `getTransaction`, as JSON."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A record with its effects, which are kept in memory until it is finalized."""

    record: Record
    mentions: frozenset[Pubkey]
    written: Sequence[Pubkey]


class Disk:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(folder / "chain.sqlite3", check_same_thread=False)
        self._db.executescript(_SCHEMA)
        with self._db:
            genesis = (secrets.token_bytes(32), _FIRST_SLOT)
            self._db.execute("INSERT OR IGNORE INTO chain VALUES (1, ?, ?, 0)", genesis)
        _, genesis_hash, reserved_slot, _ = self._db.execute("SELECT * FROM chain").fetchone()
        self.genesis_hash = Hash(genesis_hash)
        self.reserved_slot: int = reserved_slot
        self._cached: dict[Pubkey, Account | None] = {}

    def reserve(self, slot: int) -> None:
        """Promise to resume from `slot`, so that no slot up to it is ever reported anew."""
        with self._db:
            self._db.execute("UPDATE chain SET reserved_slot = ?", (slot,))
        self.reserved_slot = slot

    def write(self, entries: Sequence[Entry], accounts: Mapping[Pubkey, Account]) -> None:
        with self._db:
            self._db.executemany(
                "INSERT INTO transactions VALUES (?, ?, ?, ?, ?, ?, ?)",
                (_to_row(entry.record) for entry in entries),
            )
            self._db.executemany(
                "REPLACE INTO accounts VALUES (?, ?, ?, ?)",
                ((bytes(key), a.lamports, a.data, bytes(a.owner)) for key, a in accounts.items()),
            )
        self._cached.update(accounts)

    def account(self, address: Pubkey) -> Account | None:
        try:
            return self._cached[address]
        except KeyError:
            query = "SELECT lamports, data, owner FROM accounts WHERE address = ?"
            row = self._db.execute(query, (bytes(address),)).fetchone()
        if len(self._cached) > _CACHED_ACCOUNTS:
            self._cached.clear()
        self._cached[address] = found = row and Account(row[0], row[1], Pubkey(row[2]))
        return found

    def accounts_of(self, owner: Pubkey) -> Iterator[tuple[Pubkey, Account]]:
        query = "SELECT address, lamports, data FROM accounts WHERE owner = ?"
        for address, lamports, data in self._db.execute(query, (bytes(owner),)):
            yield Pubkey(address), Account(lamports, data, owner)

    def last_position(self) -> int:
        return self._db.execute("SELECT max(position) FROM transactions").fetchone()[0] or 0

    def record(self, signature: Signature) -> Record | None:
        query = "SELECT * FROM transactions WHERE signature = ?"
        row = self._db.execute(query, (bytes(signature),)).fetchone()
        return None if row is None else _from_row(row)

    def records_of(self, address: Pubkey, positions: range, limit: int) -> list[Record]:
        """Newest first."""
        self._index_mentions()
        query = """
            SELECT transactions.* FROM mentions JOIN transactions USING (position)
            WHERE address = ? AND mentions.position >= ? AND mentions.position < ?
            ORDER BY mentions.position DESC LIMIT ?"""
        rows = self._db.execute(query, (bytes(address), positions.start, positions.stop, limit))
        return [_from_row(row) for row in rows]

    def _index_mentions(self) -> None:
        """Only on demand, since few callers ever ask for an account's history."""
        query = """
            SELECT position, wire FROM transactions
            WHERE position > (SELECT last_indexed FROM chain)"""
        mentions = (
            (bytes(key), position)
            for position, wire in self._db.execute(query)
            for key in VersionedTransaction.from_bytes(wire).message.account_keys
        )
        with self._db:
            if self._db.executemany("INSERT INTO mentions VALUES (?, ?)", mentions).rowcount > 0:
                self._db.execute("UPDATE chain SET last_indexed = ?", (self.last_position(),))

    def close(self) -> None:
        self._db.close()


def _to_row(r: Record) -> tuple[object, ...]:
    error = msgspec.json.encode(r.error)
    return r.position, bytes(r.signature), r.slot, r.unix_time, error, r.wire, r.meta


def _from_row(row: tuple[Any, ...]) -> Record:
    position, signature, slot, unix_time, error, wire, meta = row
    error = msgspec.json.decode(error)
    return Record(position, Signature(signature), slot, unix_time, error, wire, meta)
