"""A witness's evidence against a shared ledger, and the part of checking it that needs no chain."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

import msgspec

from moorlog.errors import InputError
from moorlog.proof import tree
from moorlog.proof.bundle import Base58, Count, FalseProofError, Hash, Hex
from moorlog.proof.ledger import (
    TAG,
    decode_checkpoint,
    decode_head,
    hash_entry,
    is_checkpoint,
    is_head,
)
from moorlog.proof.ledger_map import EMPTY_HASH, TAG_BITS, halves, hash_fork, hash_subtree
from moorlog.proof.strict_json import parse_stored
from moorlog.proof.tree import HASH_SIZE, Frontier, ProofError, Tip
from moorlog.wording import counted

# Evidence of a wrong head holds a whole commit, and takes under 1 kB for each checkpoint in it.
MAX_EVIDENCE_BYTES = 256 * 1024 * 1024
_MOST_CHECKPOINTS_TO_TRY = 100

Kind = Literal[
    "rewritten", "shortened", "wrong-head", "no-head", "malformed", "unproven", "withheld"
]


class Exhibit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An entry, with its inclusion proof in the ledger."""

    index: Count
    entry: Hex
    siblings: list[Hash]


class Evidence(
    msgspec.Struct,
    frozen=True,
    rename="camel",
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
):
    evidence: Kind
    version: Literal[1]
    # Whose log it concerns. None if it concerns no one log, or if there is no telling which.
    tag: Hash | None
    genesis_hash: Base58
    program_id: Base58
    registry: Base58
    # The ledger as a commit left it, and that commit.
    ledger_size: Count
    ledger_root: Hash
    tx_signature: Base58 | None
    entries: list[Exhibit]
    # Between two checkpoints: the proof that was served with the later one.
    consistency: list[Hash] = []
    # For a wrong head: the checkpoints since the head before, and the part of the map they touch.
    checkpoints: list[Hex] = []
    map: list[Hex] = []

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            return msgspec.convert(parse_stored(text), cls)
        except (msgspec.ValidationError, InputError, UnicodeError) as error:
            raise InputError(f"not a witness's evidence: {error}") from None

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=2) + b"\n"

    @property
    def ledger(self) -> Tip:
        return Tip(self.ledger_size, bytes.fromhex(self.ledger_root))

    def check(self) -> str:
        """Step 2: its entries are in its ledger. Step 1: they show the charge. Returns that."""
        entries = [bytes.fromhex(each.entry) for each in self.entries]
        for entry, each in zip(entries, self.entries, strict=True):
            try:
                siblings = tree.from_hex(each.siblings)
                tree.check_inclusion(hash_entry(entry), each.index, siblings, self.ledger)
            except ProofError as error:
                raise FalseProofError(2, f"for entry {each.index}, {error}") from None
        try:
            tag, charge = self._charge(entries)
        except ProofError as error:
            raise FalseProofError(1, str(error)) from None
        if self.tag != (tag and tag.hex()):
            raise FalseProofError(1, f"the entries do not concern the tag {self.tag}")
        return charge

    def _charge(self, entries: Sequence[bytes]) -> tuple[bytes | None, str]:
        at = [each.index for each in self.entries]
        match self.evidence, entries:
            case "rewritten" | "shortened" | "unproven", [earlier, later] if at[0] < at[1]:
                (tag, old), (later_tag, new) = map(decode_checkpoint, (earlier, later))
                found = compare_tips(old, new, tree.from_hex(self.consistency))
                if tag == later_tag and found == self.evidence:
                    return tag, (
                        f"the log with tag {tag.hex()} {_HOW[self.evidence]}: entry {at[0]} of the "
                        f"ledger gives it {counted(old.size)} with root {old.root.hex()}, and "
                        f"entry {at[1]} gives it {new.size} with root {new.root.hex()}"
                    )
            case "wrong-head", [_] | [_, _]:
                left_out = self._check_wrong_head(entries)
                charge = f"the head at entry {at[-1]} is not the root of the map"
                if left_out:
                    charge += f": it leaves out the newest checkpoint of tag {left_out.hex()}"
                return left_out, charge
            case "no-head", [last] if at[0] == self.ledger_size - 1 and not is_head(last):
                tag_of_last = last[TAG] if is_checkpoint(last) else None
                return tag_of_last, f"a commit ended at entry {at[0]}, which is not a head"
            case "malformed", [entry] if not (is_checkpoint(entry) or is_head(entry)):
                return None, f"entry {at[0]} of the ledger is neither a checkpoint nor a head"
            case "withheld", []:
                ledger = f"the ledger of {counted(self.ledger_size, 'entry')}"
                return None, f"{ledger} is not served whole"
        raise ProofError(f"the entries do not bear out the charge {self.evidence!r}")

    def _check_wrong_head(self, heads: Sequence[bytes]) -> bytes | None:
        """The earlier head's map, or an empty one, and the checkpoints do not give this head."""
        frontiers = [
            tree.frontier_before(each.index, tree.from_hex(each.siblings), self.ledger_size)
            for each in self.entries
        ]
        checkpoints, nodes = tree.from_hex(self.checkpoints), tree.from_hex(self.map)
        start = frontiers[0] if len(heads) == 2 else Frontier()
        reached, _ = start.fold(b"".join(map(hash_entry, [*heads[:-1], *checkpoints])))
        if reached.tip != frontiers[-1].tip or not all(map(is_checkpoint, checkpoints)):
            raise ProofError("the checkpoints are not the entries that come before the head")
        *earlier, claimed = (decode_head(each).map_root for each in heads)
        before, after = update_map(nodes, checkpoints)
        if [before] != (earlier or [EMPTY_HASH]):
            raise ProofError("the map is not that of the earlier head")
        if after == claimed:
            raise ProofError("the head is the root of the map")
        return find_left_out(nodes, checkpoints, claimed)


_HOW = {
    "rewritten": "was rewritten",
    "shortened": "was shortened",
    "unproven": "grew, with no proof that it kept what it held",
}


def compare_tips(old: Tip, new: Tip, proof: Sequence[bytes]) -> Kind | None:
    """None if the proof shows that `new` extends `old`.

    A proof that leads to the new root from another old one shows a rewrite. One that leads nowhere
    shows nothing, since anyone could have spoiled it: the ledger does not hold the proofs.
    """
    if new.size <= old.size:
        return "shortened" if new.size < old.size else "rewritten" if new != old else None
    try:
        old_root, new_root = tree.follow_consistency(old, new.size, proof)
    except ProofError:
        return "unproven"
    return "unproven" if new_root != new.root else "rewritten" if old_root != old.root else None


def newest_of(checkpoints: Sequence[bytes]) -> list[bytes]:
    """The last checkpoint of each tag, sorted."""
    return sorted({each[TAG]: each for each in checkpoints}.values())


def update_map(
    nodes: Sequence[bytes], checkpoints: Sequence[bytes], leaving_out: bytes | None = None
) -> tuple[bytes, bytes]:
    """A map's root before and after these checkpoints enter it.

    `nodes` is the part of the map on their paths, depth first and left first. A fork is no bytes,
    a subtree with one checkpoint is that checkpoint, and any other subtree is its hash.
    """

    def update(rest: Iterator[bytes], new: Sequence[bytes], depth: int) -> tuple[bytes, bytes]:
        node = next(rest, None)
        if node == b"" and new and depth < TAG_BITS:
            left, right = (update(rest, half, depth + 1) for half in halves(new, depth))
            return hash_fork(left[0], right[0]), hash_fork(left[1], right[1])
        if node is not None and len(node) == HASH_SIZE and not new:
            return node, node
        if node is None or not (node == EMPTY_HASH or is_checkpoint(node)):
            raise ProofError("the map lacks a part that the checkpoints touch")
        old = [] if node == EMPTY_HASH else [node]
        if old and new and (_number(node) ^ _number(new[0])) >> (TAG_BITS - depth):
            raise ProofError("the map holds a checkpoint that belongs elsewhere")
        entering = [each for each in new if each != leaving_out]
        return hash_subtree(old, depth), hash_subtree(newest_of([*old, *entering]), depth)

    return update(iter(nodes), newest_of(checkpoints), 0)


def find_left_out(
    nodes: Sequence[bytes], checkpoints: Sequence[bytes], map_root: bytes
) -> bytes | None:
    """The tag of the one checkpoint without which the map has this root, in a small commit.

    A wrong root says nothing else about what its maker changed.
    """
    if len(checkpoints) <= _MOST_CHECKPOINTS_TO_TRY:
        for each in checkpoints:
            if update_map(nodes, checkpoints, each)[1] == map_root:
                return each[TAG]
    return None


def _number(checkpoint: bytes) -> int:
    return int.from_bytes(checkpoint[TAG])
