"""Fitting as many commits as possible into each transaction, and sizing its compute limit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import add, le
from typing import Generic, Literal, NamedTuple, TypeVar

import msgspec
from msgspec.structs import astuple, replace
from solders.compute_budget import set_compute_unit_limit, set_compute_unit_price
from solders.hash import Hash
from solders.instruction import Instruction
from solders.keypair import Keypair
from solders.message import MessageV0, MessageV1, TransactionConfig, to_bytes_versioned
from solders.pubkey import Pubkey
from solders.transaction import VersionedTransaction

from moorlog.chain.program import Commit, Program

T = TypeVar("T")
Version = Literal[0, 1]

SIGNATURE_FEE = 5_000

# In v1 an unset limit on loaded data means zero. This one leaves the program room to grow.
_LOADED_DATA_LIMIT = 4 * 1024 * 1024
_COMPUTE_BUDGET_INSTRUCTIONS = 2  # v0 has no config, so these come first
_COMPUTE_BUDGET_UNITS = 300


class Load(msgspec.Struct, frozen=True, gc=False):
    """A share of each thing that a transaction can run out of."""

    size: int = 0
    accounts: int = 0
    instructions: int = 0  # inner calls count too
    log_bytes: int = 0  # past the limit, the program's events would be cut off
    compute_units: int = 0

    def plus(self, other: "Load") -> "Load":
        return Load(*map(add, astuple(self), astuple(other)))

    def fits(self, limit: "Load") -> bool:
        return all(map(le, astuple(self), astuple(limit)))


_LIMITS = {0: Load(1232, 64, 64, 10_000, 1_400_000), 1: Load(4096, 64, 64, 10_000, 1_400_000)}


def _frame(version: Version, signers: int, opens: bool) -> Load:
    """A transaction with no commit in it yet."""
    accounts = signers + 2 + opens  # the program and the registry; to open, the system program
    size = 64 * signers + 32 * accounts
    if version == 1:
        return Load(size + 58, accounts)
    return Load(size + 92, accounts + 1, _COMPUTE_BUDGET_INSTRUCTIONS, 300, _COMPUTE_BUDGET_UNITS)


class Job(msgspec.Struct, Generic[T], frozen=True):
    """One log's commit, preceded by `open` if it has no account yet.

    Its compute units are the program's measured worst case, which the tests hold it to.
    """

    tag: T
    owner: Pubkey
    address: Pubkey
    bump: int
    commit: Commit
    opens: bool = False
    is_prefunded: bool = False
    compute_factor: int = 1
    travels_alone: bool = False

    def load(self) -> Load:
        hashes = len(self.commit.proof)
        load = Load(32 + 67 + 32 * hashes, 1, 1, 400, 3_300 + 370 * hashes)
        if self.opens:
            calls = 3 if self.is_prefunded else 1  # as the program of 0.1 makes, at most
            units = 5_800 + 1_600 * calls + 1_500 * (255 - self.bump)
            load = load.plus(Load(49, 0, 1 + calls, 230 + 110 * calls, units))
        return replace(load, compute_units=min(load.compute_units * self.compute_factor, 1_000_000))


class Signer:
    """A keypair and its address, which solders would derive anew each time that it is asked."""

    def __init__(self, keypair: Keypair) -> None:
        self.keypair = keypair
        self.address = keypair.pubkey()


class Signed(NamedTuple, Generic[T]):
    transaction: VersionedTransaction
    tags: list[T | None]  # for each instruction, its job's


@dataclass(slots=True)
class Parcel(Generic[T]):
    """The jobs of one transaction."""

    version: Version
    signers: int
    load: Load
    jobs: list[Job[T]] = field(default_factory=list)

    def priority_fee(self, price: int) -> int:
        """In lamports, at `price` micro-lamports for each compute unit."""
        return -(-price * self.load.compute_units // 1_000_000)

    def sign(
        self, program: Program, authority: Signer, payer: Signer, blockhash: Hash, price: int
    ) -> Signed[T]:
        signer, paying, units = authority.address, payer.address, self.load.compute_units
        steps: list[tuple[T | None, Instruction]] = []
        if self.version == 0:
            steps += [(None, set_compute_unit_limit(units)), (None, set_compute_unit_price(price))]
        for job in self.jobs:
            if job.opens:
                steps.append((job.tag, program.open(signer, paying, job.owner)))
            steps.append((job.tag, program.commit(signer, job.address, job.commit)))
        instructions = [instruction for _, instruction in steps]
        config = TransactionConfig(self.priority_fee(price), units, _LOADED_DATA_LIMIT)
        message = (
            MessageV1.try_compile(paying, instructions, blockhash, config)
            if self.version == 1
            else MessageV0.try_compile(paying, instructions, [], blockhash)
        )
        signed = to_bytes_versioned(message)
        signers = [payer] if paying == signer else [payer, authority]
        signatures = [each.keypair.sign_message(signed) for each in signers]
        return Signed(VersionedTransaction.populate(message, signatures), [tag for tag, _ in steps])


def pack(jobs: Sequence[Job[T]], version: Version, signers: int) -> Iterator[Parcel[T]]:
    """Jobs that open an account go last and apart, so a payer who lacks rent still sends the rest.

    A job too large for any transaction gets one to itself, which the node will refuse.
    """
    for opens in (False, True):
        frame = _frame(version, signers, opens)
        parcel: Parcel[T] = Parcel(version, signers, frame)
        for job in jobs:
            if job.opens != opens:
                continue
            load = job.load()
            if job.travels_alone:
                yield Parcel(version, signers, frame.plus(load), [job])
                continue
            total = parcel.load.plus(load)
            if parcel.jobs and not total.fits(_LIMITS[version]):
                yield parcel
                parcel, total = Parcel(version, signers, frame), frame.plus(load)
            parcel.jobs.append(job)
            parcel.load = total
        if parcel.jobs:
            yield parcel
