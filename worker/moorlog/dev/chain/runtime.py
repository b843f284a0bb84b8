"""Executing one transaction: accounts in, an outcome out. No state is kept between calls."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from solders.account import Account
from solders.clock import Clock
from solders.compute_budget import ComputeBudget
from solders.litesvm import LiteSVM
from solders.pubkey import Pubkey
from solders.rent import Rent
from solders.system_program import ID as SYSTEM_PROGRAM
from solders.transaction import VersionedTransaction
from solders.transaction_metadata import (
    FailedTransactionMetadata,
    InnerInstruction,
    SimulateResult,
)

from moorlog.dev.chain.budget import Budget, budget_from_instructions, budget_of
from moorlog.dev.chain.errors import TransactionError

UPGRADEABLE_LOADER = Pubkey.from_string("BPFLoaderUpgradeab1e11111111111111111111111")
SLOTS_PER_EPOCH = 432_000
LAMPORTS_PER_BYTE = 5_080  # mainnet's, which SIMD-0437 lowers in steps
RENT_RULE = Rent(LAMPORTS_PER_BYTE, 1.0, 50)
NO_ACCOUNT = Account(0, b"", SYSTEM_PROGRAM)
_BYTES_PER_LOADED_ACCOUNT = 64  # SIMD-0186


@dataclass(frozen=True, slots=True)
class Outcome:
    error: TransactionError | None
    fee: int = 0
    writes: Mapping[Pubkey, Account] = field(default_factory=dict)
    logs: list[str] = field(default_factory=list)
    inner_instructions: list[list[InnerInstruction]] = field(default_factory=list)
    compute_units: int = 0
    loaded_bytes: int = 0

    @property
    def lands(self) -> bool:
        """A block takes any transaction that pays its fee, failed or not."""
        return self.fee > 0


def with_lamports(account: Account, lamports: int) -> Account:
    return Account(lamports, account.data, account.owner, account.executable)


class Runtime:
    def __init__(self, program_id: Pubkey, program: bytes) -> None:
        self._svm = LiteSVM().with_sigverify(False).with_blockhash_check(False)
        self._svm.with_transaction_history(0)
        self._svm.set_rent(RENT_RULE)
        self._svm.add_program_with_loader(program_id, program, UPGRADEABLE_LOADER)
        self._limits = ComputeBudget(False)
        self._program_data_bytes: dict[Pubkey, int] = {}

    def built_in(self, address: Pubkey) -> Account | None:
        """A program or sysvar: the accounts that live in the VM rather than in the ledger."""
        return self._svm.get_account(address)

    def rent_exempt_minimum(self, size: int) -> int:
        return self._svm.minimum_balance_for_rent_exemption(size)

    def set_clock(self, slot: int, unix_time: int) -> None:
        epoch = slot // SLOTS_PER_EPOCH
        self._svm.set_clock(Clock(slot, unix_time, epoch, epoch + 1, unix_time))

    def execute(
        self, transaction: VersionedTransaction, accounts: Mapping[Pubkey, Account]
    ) -> Outcome:
        """`accounts` holds every account that the message names, in the message's order."""
        message = transaction.message
        budget = budget_of(message)
        payer_address, payer = next(iter(accounts.items()))
        if refusal := self._check_payer(payer, budget.fee):
            return Outcome(refusal)
        fee_only = {payer_address: with_lamports(payer, payer.lamports - budget.fee)}

        loaded_bytes = sum(map(self._loaded_bytes, accounts.values()))
        if loaded_bytes > budget.loaded_bytes:
            return Outcome("MaxLoadedAccountsDataSizeExceeded", budget.fee, fee_only)

        # LiteSVM prices a v1 message as if it were v0, so the difference is taken beforehand.
        uncharged = budget.fee - budget_from_instructions(message).fee
        debited = with_lamports(payer, payer.lamports - uncharged)
        result = self._simulate(transaction, {**accounts, payer_address: debited}, budget)
        meta = result.meta()
        if isinstance(result, FailedTransactionMetadata):
            error, writes = json.loads(result.to_json())["err"], fee_only
            if meta.fee() == 0:
                return Outcome(error)
        else:
            error = None
            writes = {key: new for key, new in result.post_accounts() if new != accounts[key]}
        return Outcome(
            error,
            budget.fee,
            writes,
            meta.logs(),
            meta.inner_instructions(),
            meta.compute_units_consumed(),
            loaded_bytes,
        )

    def _simulate(
        self, transaction: VersionedTransaction, accounts: Mapping[Pubkey, Account], budget: Budget
    ) -> SimulateResult:
        self._limits.compute_unit_limit = budget.compute_units
        self._limits.heap_size = budget.heap_bytes
        self._svm.with_compute_budget(self._limits)
        lent = [address for address in accounts if self._svm.get_balance(address) is None]
        try:
            for address in lent:
                self._svm.set_account(address, accounts[address])
            return self._svm.simulate_transaction(transaction)
        finally:
            for address in lent:
                self._svm.set_account(address, NO_ACCOUNT)

    def _check_payer(self, payer: Account, fee: int) -> TransactionError | None:
        if payer.lamports == 0:
            return "AccountNotFound"
        if payer.owner != SYSTEM_PROGRAM or payer.data:
            return "InvalidAccountForFee"
        if payer.lamports < fee:
            return "InsufficientFundsForFee"
        if 0 < payer.lamports - fee < self.rent_exempt_minimum(0) <= payer.lamports:
            return {"InsufficientFundsForRent": {"account_index": 0}}
        return None

    def _loaded_bytes(self, account: Account) -> int:
        if account.lamports == 0:
            return 0
        size = _BYTES_PER_LOADED_ACCOUNT + len(account.data)
        if not (account.executable and account.owner == UPGRADEABLE_LOADER):
            return size
        address = program_data_address(account)
        if address not in self._program_data_bytes:
            program_data = self.built_in(address) or NO_ACCOUNT
            self._program_data_bytes[address] = self._loaded_bytes(program_data)
        return size + self._program_data_bytes[address]


def program_data_address(program: Account) -> Pubkey:
    """Where the upgradeable loader keeps a program's code and upgrade authority."""
    return Pubkey(program.data[4:])
