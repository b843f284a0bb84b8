"""The chain's state at every commitment: recent slots in memory, finalized ones on disk."""

from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice, takewhile

from solders.account import Account
from solders.pubkey import Pubkey
from solders.signature import Signature

from moorlog.dev.chain.disk import Disk, Entry, Record
from moorlog.dev.chain.runtime import with_lamports


class Ledger:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._recent: dict[Signature, Entry] = {}
        self._versions: dict[Pubkey, deque[tuple[int, Account]]] = {}
        self.last_position = disk.last_position()

    def append(self, entry: Entry, writes: Mapping[Pubkey, Account]) -> None:
        self._recent[entry.record.signature] = entry
        self.last_position = entry.record.position
        for address, account in writes.items():
            self._versions.setdefault(address, deque()).append((entry.record.slot, account))

    def finalize(self, slot: int) -> None:
        """Move everything up to `slot` to disk."""
        entries = list(takewhile(lambda entry: entry.record.slot <= slot, self._recent.values()))
        if not entries:
            return
        written = {address for entry in entries for address in entry.written}
        latest = {key: account for key in written if (account := self.account(key, slot))}
        self._disk.write(entries, latest)
        for entry in entries:
            del self._recent[entry.record.signature]
            for address in entry.written:
                self._versions[address].popleft()
                if not self._versions[address]:
                    del self._versions[address]

    def fork(self) -> list[Signature]:
        """Forget everything that is not finalized."""
        removed = list(self._recent)
        self._recent.clear()
        self._versions.clear()
        return removed

    def overwrite(self, address: Pubkey, account: Account) -> None:
        """Set the finalized account, and give its balance to every later version."""
        self._disk.write([], {address: account})
        if versions := self._versions.get(address):
            self._versions[address] = deque(
                (slot, with_lamports(version, account.lamports)) for slot, version in versions
            )

    def is_recent(self, address: Pubkey) -> bool:
        return address in self._versions

    def account(self, address: Pubkey, slot: int) -> Account | None:
        for written_at, account in reversed(self._versions.get(address, ())):
            if written_at <= slot:
                return account
        return self._disk.account(address)

    def accounts_of(self, owner: Pubkey, slot: int) -> Iterator[tuple[Pubkey, Account]]:
        for address, account in self._disk.accounts_of(owner):
            if address not in self._versions and account.lamports:
                yield address, account
        for address in self._versions:
            version = self.account(address, slot)
            if version and version.lamports and version.owner == owner:
                yield address, version

    def record(self, signature: Signature, slot: int) -> Record | None:
        entry = self._recent.get(signature)
        record = entry.record if entry else self._disk.record(signature)
        return record if record and record.slot <= slot else None

    def records_of(self, address: Pubkey, slot: int, positions: range, limit: int) -> list[Record]:
        """The transactions that name `address`, newest first."""
        matching = (
            entry.record
            for entry in reversed(self._recent.values())
            if address in entry.mentions
            and entry.record.slot <= slot
            and entry.record.position in positions
        )
        recent = list(islice(matching, limit))
        return recent + self._disk.records_of(address, positions, limit - len(recent))
