"""The compiled program in a bare VM, with one registry."""

import json
import os
from importlib.resources import files
from pathlib import Path

from solders.keypair import Keypair
from solders.litesvm import LiteSVM
from solders.pubkey import Pubkey
from solders.transaction import Transaction
from solders.transaction_metadata import FailedTransactionMetadata

from moorlog.chain.program import Commit, Program, Registry, UserCommit
from tests.support import rfc9162

# scripts/check-program names a folder that it has just built.
REBUILT = os.environ.get("MOORLOG_TEST_RELEASE")
RELEASE = Path(REBUILT or files("moorlog.program"))
IDL = json.loads((RELEASE / "commitment.json").read_text())
SIMD_0500 = Pubkey.from_string("B8JJXCy5amZyWG9r7EnUYLwzXSXTxG7GZ1qZ1qggo83g")
PROGRAM_ID = Pubkey.from_string(IDL["address"])

ERROR_NAMES = {
    0: "AccountAlreadyInUse",  # the system program's
    101: "InstructionFallbackNotFound",  # Anchor's, from here on
    102: "InstructionDidNotDeserialize",
    2006: "ConstraintSeeds",
    3002: "AccountDiscriminatorMismatch",
    3007: "AccountOwnedByWrongProgram",
    3010: "AccountNotSigner",
    3012: "AccountNotInitialized",
    4100: "DeclaredProgramIdMismatch",
} | {error["code"]: error["name"] for error in IDL["errors"]}


class Refused(Exception):
    """Its message is the name of the program's error."""


class Chain:
    def __init__(self, binary=RELEASE / "commitment.so", program_id=PROGRAM_ID, svm=None):
        """A given `svm` has the program deployed already."""
        self.svm = svm or LiteSVM()
        if svm is None:
            self.svm.add_program_from_file(program_id, binary)
        self.fee_payer = self.funded_key()
        self.admin, self.authority = self.funded_key(), self.funded_key()
        self.program = self.create_registry(self.admin, self.authority, program_id)

    def funded_key(self):
        key = Keypair()
        self.svm.airdrop(key.pubkey(), 10**12)
        return key

    def send(self, instructions, *signers):
        self.svm.expire_blockhash()  # so that a repeat is a new transaction
        transaction = Transaction.new_signed_with_payer(
            instructions,
            self.fee_payer.pubkey(),
            [self.fee_payer, *signers],
            self.svm.latest_blockhash(),
        )
        result = self.svm.send_transaction(transaction)
        if isinstance(result, FailedTransactionMetadata):
            code = getattr(result.err().err, "code", None)
            raise Refused(ERROR_NAMES.get(code, result))
        return result

    def create_registry(self, creator, authority, program_id=PROGRAM_ID):
        program = Program.created_by(program_id, creator.pubkey())
        self.send([program.create_registry(creator.pubkey(), authority.pubkey())], creator)
        return program

    def open_instruction(self, owner):
        return self.program.open(self.authority.pubkey(), self.authority.pubkey(), owner)

    def open(self, owner=None):
        owner = owner or Keypair().pubkey()
        self.send([self.open_instruction(owner)], self.authority)
        return owner

    def open_at(self, count, root):
        """A new owner whose tip is this one. From count 0, the program takes any root."""
        owner = self.open()
        self.commit(owner, Commit(0, count, root, []))
        return owner

    def commit_instruction(self, owner, commit):
        return self.program.commit(self.authority.pubkey(), self.program.address(owner), commit)

    def commit(self, owner, commit):
        return self.send([self.commit_instruction(owner, commit)], self.authority)

    def account(self, owner):
        return UserCommit.decode(self.svm.get_account(self.program.address(owner)).data)

    def tip(self, owner):
        account = self.account(owner)
        return account.memory_count, account.merkle_root

    def registry(self):
        return Registry.decode(self.svm.get_account(self.program.registry).data)


def leaves(count, label="leaf"):
    return [rfc9162.leaf_hash(f"{label} {index}".encode()) for index in range(count)]


def honest_commit(old_count, log):
    return Commit(old_count, len(log), rfc9162.root(log), rfc9162.consistency_proof(old_count, log))
