"""The proof bundle, and the two steps of verifying it that need no chain."""

from typing import Annotated, Any, Literal, Self

import msgspec

from moorlog.errors import InputError, MoorlogError
from moorlog.proof import tree
from moorlog.proof.leaf import Metadata, hash_leaf
from moorlog.proof.ledger import Checkpoint, hash_entry
from moorlog.proof.strict_json import parse_stored

MAX_BUNDLE_BYTES = 16 * 1024 * 1024

Hash = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Hex = Annotated[str, msgspec.Meta(pattern=r"\A(?:[0-9a-f]{2})*\Z")]
Salt = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]
Base58 = Annotated[str, msgspec.Meta(pattern=r"\A[1-9A-HJ-NP-Za-km-z]{32,88}\Z")]
Count = Annotated[int, msgspec.Meta(ge=0)]


class VerificationError(MoorlogError):
    """A memory was not verified. The subclass says what that means."""

    verdict: str

    def __init__(self, step: int, reason: str) -> None:
        super().__init__(step, reason)
        self.step = step
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.verdict} at step {self.step}: {self.reason}"


class FalseProofError(VerificationError):
    """The bundle is wrong."""

    verdict = "false"


class PendingError(VerificationError):
    """The memory is not anchored yet."""

    verdict = "pending"


class UnknownError(VerificationError):
    """The RPC node can't tell: it is down, lags, or lacks the history."""

    verdict = "unknown"


class Memory(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    content: str
    metadata: Metadata
    salt: Salt

    def leaf(self) -> str:
        return hash_leaf(self.content, self.metadata, bytes.fromhex(self.salt)).hex()


class InclusionProof(msgspec.Struct, frozen=True, rename="camel"):
    leaf: Hash
    leaf_index: Count
    siblings: list[Hash]
    directions: list[bool]


class LedgerProof(msgspec.Struct, frozen=True):
    """The path from a batch's checkpoint to the shared ledger, as that commit left it."""

    index: Count
    size: Count
    root: Hash
    siblings: list[Hash]


class Bundle(msgspec.Struct, frozen=True, rename="camel", kw_only=True):
    version: Literal[1, 2]  # 2 in a shared registry
    genesis_hash: Base58 | None  # null only while pending, before the worker has met the cluster
    program_id: Base58
    registry: Base58
    owner: Base58
    memory: Memory
    proof: InclusionProof
    batch_root: Hash | None = None
    batch_count: Count | None = None
    # Only version 2 has this member, which is null while pending. The four below it then speak of
    # the ledger's account.
    ledger: LedgerProof | msgspec.UnsetType | None = msgspec.UNSET
    tx_signature: Base58 | None = None
    onchain_root: Hash | None = None
    onchain_count: Count | None = None
    consistency: list[Hash] | None = None

    def __post_init__(self) -> None:
        if (self.version == 1) != (self.ledger is msgspec.UNSET):
            raise ValueError("version 2 has the member `ledger`, and version 1 does not")

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            return msgspec.convert(parse_stored(text), cls)
        except (msgspec.ValidationError, InputError, UnicodeError) as error:
            raise InputError(f"not a proof bundle: {error}") from None

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self), indent=2).decode()

    def check_leaf(self, memory_id: str | None = None) -> None:
        """Step 1: the memory hashes to the leaf, which is the id that was asked about."""
        try:
            leaf = self.memory.leaf()
        except InputError as error:
            raise FalseProofError(1, str(error)) from None
        if leaf != self.proof.leaf:
            raise FalseProofError(1, f"the memory hashes to {leaf}, not to {self.proof.leaf}")
        if memory_id not in (None, leaf):
            raise FalseProofError(1, f"the bundle is for memory {leaf}, not for {memory_id}")

    def check_path(self) -> tree.Tip:
        """Step 2: the path leads from the leaf to the batch's root. Returns the batch's tip."""
        if self.batch_root is None or self.batch_count is None:
            raise PendingError(2, "the memory is not anchored yet")
        batch = tree.Tip(self.batch_count, bytes.fromhex(self.batch_root))
        proof = self.proof
        try:
            if proof.directions != tree.directions(proof.leaf_index, batch.size):
                raise tree.ProofError(
                    f"the directions are not those of leaf {proof.leaf_index} among {batch.size}"
                )
            siblings = tree.from_hex(proof.siblings)
            tree.check_inclusion(bytes.fromhex(proof.leaf), proof.leaf_index, siblings, batch)
        except tree.ProofError as error:
            raise FalseProofError(2, str(error)) from None
        return batch

    def check_checkpoint(self, tag: bytes, batch: tree.Tip) -> tree.Tip:
        """Step 2 goes on in version 2: the batch is in the ledger. Returns that ledger's tip."""
        if not isinstance(self.ledger, LedgerProof):
            raise FalseProofError(2, "the bundle has no path from its batch to the ledger")
        if batch.size >= 2**64:
            raise FalseProofError(2, "no checkpoint can hold the batch's count")
        ledger = tree.Tip(self.ledger.size, bytes.fromhex(self.ledger.root))
        leaf = hash_entry(Checkpoint(tag, batch).encode())
        try:
            siblings = tree.from_hex(self.ledger.siblings)
            tree.check_inclusion(leaf, self.ledger.index, siblings, ledger)
        except tree.ProofError as error:
            raise FalseProofError(2, f"in the ledger, {error}") from None
        return ledger
