"""A node: slots that follow the clock, blockhashes that expire, and transactions that land."""

import time
from collections import deque
from hashlib import sha256
from pathlib import Path

import msgspec
from solders.account import Account
from solders.hash import Hash
from solders.keypair import Keypair
from solders.message import MessageV1
from solders.pubkey import Pubkey
from solders.transaction import VersionedTransaction

from moorlog.chain.shipped import shipped_program, shipped_program_id
from moorlog.dev.chain.budget import budget_of
from moorlog.dev.chain.disk import Disk, Entry, Record
from moorlog.dev.chain.ledger import Ledger
from moorlog.dev.chain.options import ChainOptions
from moorlog.dev.chain.params import Commitment
from moorlog.dev.chain.runtime import NO_ACCOUNT, Outcome, Runtime, with_lamports
from moorlog.dev.chain.views import meta_json

_FAUCET_LAMPORTS = 5 * 10**18
_SLOTS_RESERVED_AT_ONCE = 32
SLOTS_OF_FEE_HISTORY = 150


class Activity(msgspec.Struct, rename="camel"):
    """What the node has done since it started."""

    requests: int = 0  # apart from `local_*`
    instructions: int = 0  # in the transactions that landed
    last_landed_at: float = 0


class Node:
    """Not thread-safe: the server calls it under one lock, after `tick`."""

    def __init__(self, folder: Path, options: ChainOptions) -> None:
        self.options = options
        self._disk = Disk(folder)
        self.genesis_hash = self._disk.genesis_hash
        self.ledger = Ledger(self._disk)
        self.program_id = shipped_program_id()
        self.runtime = Runtime(self.program_id, shipped_program())
        self.faucet = Keypair.from_seed(bytes(self.genesis_hash))
        if self._disk.account(self.faucet.pubkey()) is None:
            self.ledger.overwrite(self.faucet.pubkey(), with_lamports(NO_ACCOUNT, _FAUCET_LAMPORTS))

        self.activity = Activity()
        self.paused = False
        self.finality_held = False
        self.lowest_prices: deque[tuple[int, int]] = deque(maxlen=SLOTS_OF_FEE_HISTORY)
        self.slot = self._finalized_slot = self._disk.reserved_slot
        self._slot_began = time.monotonic()
        self.advance(options.finality_depth)

    def tick(self) -> None:
        """Catch up with the clock. Slots cost nothing while nobody looks at them."""
        slots = int((time.monotonic() - self._slot_began) / self.options.slot_seconds)
        self._slot_began += slots * self.options.slot_seconds
        if slots and not self.paused:
            self.advance(slots)

    def advance(self, slots: int) -> None:
        if self.slot + slots > self._disk.reserved_slot:
            self._disk.reserve(self.slot + slots + _SLOTS_RESERVED_AT_ONCE)
        self.slot += slots
        self._unix_time = int(time.time())
        self.runtime.set_clock(self.slot, self._unix_time)
        if not self.finality_held:
            finalized_slot = self.slot - self.options.finality_depth
            self.ledger.finalize(finalized_slot)
            self._finalized_slot = finalized_slot

    def close(self) -> None:
        """A cluster goes on while one node is down, so what has landed becomes final."""
        if not self.finality_held:
            self.ledger.finalize(self.slot)
        self._disk.reserve(self.slot)
        self._disk.close()

    def slot_at(self, commitment: Commitment) -> int:
        if commitment == "finalized":
            return self._finalized_slot
        return self.slot - 1 if commitment == "confirmed" else self.slot

    def commitment_of(self, slot: int) -> Commitment:
        if slot <= self._finalized_slot:
            return "finalized"
        return "confirmed" if slot < self.slot else "processed"

    def blockhash(self, slot: int) -> Hash:
        """It ends with its own slot, so that its age is known without a table."""
        number = slot.to_bytes(8, "big")
        return Hash(sha256(bytes(self.genesis_hash) + number).digest()[:24] + number)

    def accepts(self, blockhash: Hash, slot: int) -> bool:
        made_at = int.from_bytes(bytes(blockhash)[24:], "big")
        fresh = 0 <= slot - made_at <= self.options.blockhash_window
        return fresh and blockhash == self.blockhash(made_at)

    def account(self, address: Pubkey, slot: int) -> Account:
        return self.ledger.account(address, slot) or self.runtime.built_in(address) or NO_ACCOUNT

    def simulate(
        self, transaction: VersionedTransaction, slot: int, *, check_blockhash: bool = True
    ) -> Outcome:
        refusal = self._refusal(transaction, slot, check_blockhash=check_blockhash)
        return refusal or self.runtime.execute(transaction, self._load(transaction, slot))

    def send(self, transaction: VersionedTransaction, preflight_slot: int | None) -> Outcome | None:
        """Land the transaction, or drop it in silence. Returns a failed preflight's outcome."""
        accounts = self._load(transaction, self.slot)
        refusal = self._refusal(transaction, self.slot)
        outcome = refusal or self.runtime.execute(transaction, accounts)
        if preflight_slot is not None and (
            outcome.error or not self._passes_as_well(transaction, accounts, preflight_slot)
        ):
            preflight = self.simulate(transaction, preflight_slot)
            if preflight.error:
                return preflight
        if outcome.lands:
            self._land(transaction, accounts, outcome)
        return None

    def _passes_as_well(
        self, transaction: VersionedTransaction, accounts: dict[Pubkey, Account], slot: int
    ) -> bool:
        """Whether it would also pass at `slot`, since nothing but a richer payer differs there."""
        payer, *others = accounts
        return (
            self.accepts(transaction.message.recent_blockhash, slot)
            and self.account(payer, slot).lamports >= accounts[payer].lamports
            and all(
                self.account(address, slot) == accounts[address]
                for address in others
                if self.ledger.is_recent(address)
            )
        )

    def _refusal(
        self, transaction: VersionedTransaction, slot: int, *, check_blockhash: bool = True
    ) -> Outcome | None:
        message = transaction.message
        if isinstance(message, MessageV1) and self.options.v1 != "on":
            return Outcome("UnsupportedVersion")
        if not check_blockhash:
            return None
        if not self.accepts(message.recent_blockhash, slot):
            return Outcome("BlockhashNotFound")
        if self.ledger.record(transaction.signatures[0], slot):
            return Outcome("AlreadyProcessed")
        return None

    def _load(self, transaction: VersionedTransaction, slot: int) -> dict[Pubkey, Account]:
        return {key: self.account(key, slot) for key in transaction.message.account_keys}

    def _land(
        self, transaction: VersionedTransaction, accounts: dict[Pubkey, Account], outcome: Outcome
    ) -> None:
        record = Record(
            position=self.ledger.last_position + 1,
            signature=transaction.signatures[0],
            slot=self.slot,
            unix_time=self._unix_time,
            error=outcome.error,
            wire=bytes(transaction),
            meta=meta_json(accounts, outcome),
        )
        self.ledger.append(Entry(record, frozenset(accounts), list(outcome.writes)), outcome.writes)
        self.activity.instructions += len(transaction.message.instructions)
        self.activity.last_landed_at = time.time()
        price = budget_of(transaction.message).unit_price
        if self.lowest_prices and self.lowest_prices[-1][0] == self.slot:
            price = min(price, self.lowest_prices.pop()[1])
        self.lowest_prices.append((self.slot, price))
