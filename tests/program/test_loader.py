"""Deployment through Solana's upgradeable loader, where SIMD-0500 admits only sBPF v3."""

import struct

import pytest
from solders.instruction import AccountMeta, Instruction
from solders.keypair import Keypair
from solders.litesvm import LiteSVM
from solders.message import Message
from solders.pubkey import Pubkey
from solders.signature import Signature
from solders.system_program import ID as SYSTEM_PROGRAM
from solders.system_program import create_account
from solders.sysvar import CLOCK, RENT
from solders.transaction import Transaction
from solders.transaction_metadata import FailedTransactionMetadata

from moorlog.dev.chain.runtime import LAMPORTS_PER_BYTE, RENT_RULE, UPGRADEABLE_LOADER
from tests.support import rfc9162
from tests.support.manual import sections
from tests.support.program import (
    PROGRAM_ID,
    RELEASE,
    SIMD_0500,
    Chain,
    Refused,
    honest_commit,
    leaves,
)

MEMO = Pubkey.from_string("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr")  # LiteSVM's is sBPF v0

INITIALIZE_BUFFER, WRITE, DEPLOY, UPGRADE, SET_AUTHORITY = range(5)
BUFFER_HEADER, PROGRAM_SIZE, CHUNK = 37, 36, 900


class Loader:
    """What `solana program` sends. Signatures go unchecked, since the shipped id has no key."""

    def __init__(self):
        self.svm = LiteSVM().with_sigverify(False)
        self.svm.set_rent(RENT_RULE)
        self.wallet = Keypair().pubkey()
        self.svm.airdrop(self.wallet, 10**12)
        self.data = Pubkey.find_program_address([bytes(PROGRAM_ID)], UPGRADEABLE_LOADER)[0]

    def ban_old_versions(self):
        features = LiteSVM.mainnet_feature_set()
        features.activate(SIMD_0500, 0)
        self.svm.with_feature_set(features)

    def deploy(self, binary):
        accounts = [self.wallet, self.data, PROGRAM_ID, self._buffer(binary)]
        self._send(
            self._create(PROGRAM_ID, PROGRAM_SIZE),
            self._call(
                struct.pack("<IQ", DEPLOY, len(binary)), accounts, RENT, CLOCK, SYSTEM_PROGRAM
            ),
        )

    def upgrade(self, binary):
        accounts = [self.data, PROGRAM_ID, self._buffer(binary), self.wallet]
        self._send(self._call(struct.pack("<I", UPGRADE), accounts, RENT, CLOCK))

    def make_final(self):
        self._send(self._call(struct.pack("<I", SET_AUTHORITY), [self.data]))

    def _buffer(self, binary):
        buffer = Keypair().pubkey()
        self._send(
            self._create(buffer, BUFFER_HEADER + len(binary)),
            self._call(struct.pack("<I", INITIALIZE_BUFFER), [buffer]),
        )
        for at in range(0, len(binary), CHUNK):
            chunk = binary[at : at + CHUNK]
            self._send(self._call(struct.pack("<IIQ", WRITE, at, len(chunk)) + chunk, [buffer]))
        return buffer

    def _create(self, address, size):
        rent = self.svm.minimum_balance_for_rent_exemption(size)
        account = {"to_pubkey": address, "space": size, "owner": UPGRADEABLE_LOADER}
        return create_account({"from_pubkey": self.wallet, "lamports": rent, **account})

    def _call(self, data, writable, *read_only):
        accounts = [AccountMeta(key, False, key in writable) for key in (*writable, *read_only)]
        return Instruction(
            UPGRADEABLE_LOADER, data, [*accounts, AccountMeta(self.wallet, True, False)]
        )

    def _send(self, *instructions):
        message = Message.new_with_blockhash(instructions, self.wallet, self.svm.latest_blockhash())
        signatures = [Signature.new_unique() for _ in range(message.header.num_required_signatures)]
        result = self.svm.send_transaction(Transaction.populate(message, signatures))
        if isinstance(result, FailedTransactionMetadata):
            raise Refused("\n".join(result.meta().logs()))
        # A program can be run or changed from the slot after its deployment.
        self.svm.warp_to_slot(self.svm.get_clock().slot + 1)


@pytest.fixture
def binary():
    return (RELEASE / "commitment.so").read_bytes()


def test_the_binary_deploys_is_made_final_and_runs(binary):
    loader = Loader()
    loader.ban_old_versions()

    loader.deploy(binary)
    loader.make_final()

    with pytest.raises(Refused, match="not upgradeable"):
        loader.upgrade(binary)
    chain = Chain(svm=loader.svm)
    owner = chain.open_at(5, rfc9162.root(leaves(5)))
    chain.commit(owner, honest_commit(5, leaves(11)))
    assert chain.tip(owner) == (11, rfc9162.root(leaves(11)))


def test_the_ban_refuses_a_v0_program():
    loader = Loader()
    loader.ban_old_versions()
    with pytest.raises(Refused, match="sbpf_version"):
        loader.deploy(loader.svm.get_account(MEMO).data)


def test_a_v0_program_from_before_the_ban_can_be_made_final_once_it_is_upgraded(binary):
    loader = Loader()
    loader.deploy(loader.svm.get_account(MEMO).data.ljust(len(binary), b"\0"))
    loader.ban_old_versions()
    with pytest.raises(Refused, match="invalid account data"):
        loader.make_final()

    loader.upgrade(binary)
    loader.make_final()

    chain = Chain(svm=loader.svm)
    assert chain.tip(chain.open()) == (0, rfc9162.root([]))


def test_the_manual_gives_the_programs_rent(binary):
    loader = Loader()
    loader.deploy(binary)

    rent = loader.svm.get_balance(PROGRAM_ID) + loader.svm.get_balance(loader.data)

    costs = sections("docs/deployment.md")["4. Fund the keys"]
    assert f"| Your wallet | About {round(rent, -7):,} |" in costs
    assert f"{LAMPORTS_PER_BYTE:,} lamports a byte" in costs
