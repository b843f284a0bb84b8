"""Checking a file from `export --proofs`: that it is an owner's log, and all of it."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

import msgspec
from solders.pubkey import Pubkey

from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program
from moorlog.client import anchors
from moorlog.client.anchors import Claim, Standing, other_root
from moorlog.client.calls import checked
from moorlog.client.errors import ApiError
from moorlog.client.ledger_source import LedgerSource, link_through
from moorlog.client.verifier import read_upgrade_authority
from moorlog.errors import InputError
from moorlog.proof import tree
from moorlog.proof.bundle import FalseProofError, PendingError, UnknownError
from moorlog.proof.ledger import TAG, decode_checkpoint, hash_entry, is_checkpoint, tag_of
from moorlog.proof.strict_json import parse_stored
from moorlog.proof.tree import Frontier, ProofError, Tip
from moorlog.protocol.ledger import TipProof
from moorlog.protocol.log_file import LogHeader
from moorlog.protocol.views import Entry
from moorlog.witness.changes import Changes
from moorlog.wording import counted

T = TypeVar("T")

# No leaf covers these members of a memory's line.
_OPERATORS_WORD = ("batchId", "anchored", "createdAt", "supersededBy")


class _Line(Entry, frozen=True, rename="camel", forbid_unknown_fields=True):
    owner: str | None = None


@dataclass(frozen=True, slots=True)
class WholeLog:
    owner: str
    # The first `anchored_count` memories are exactly the owner's log. The rest are unchecked.
    anchored_count: int
    pending_count: int
    root: str
    link: str
    existed_by: datetime
    # Whether that is the log as the chain holds it now. If not, the ledger has moved on unread.
    current: bool
    # If it is not current: when the commit ran that left it so, if the node says.
    complete_at: datetime | None
    upgrade_authority: str | None
    unchecked: tuple[str, ...]


def parse_line(shape: type[T], line: bytes, number: int) -> T:
    try:
        return msgspec.convert(parse_stored(line.decode("utf-8-sig")), shape)
    except (msgspec.ValidationError, InputError, UnicodeError) as error:
        raise InputError(f"line {number} is not from `export --proofs`: {error}") from None


def verify_whole_log(
    header: LogHeader,
    lines: Iterable[bytes],
    changes: Changes,
    gateway: Gateway,
    program: Program,
    owner: Pubkey,
    source: LedgerSource | None = None,
) -> WholeLog:
    """Return only if the lines hold the whole log, with its `changes` filled in; else raise."""
    anchors.check_names([header.program_id, header.registry, header.owner], program, owner)
    tag = tag_of(program.registry, owner)
    batch, claim = _claim_of(header, tag)
    standing = anchors.examine(claim, gateway, program, owner)
    upgrade_authority = read_upgrade_authority(gateway, program)
    standing = link_through(source, standing)
    newest = _newest_tip(header.tip, tag, batch, standing, source)
    tip = newest or batch

    count, roots = _fold(_leaves(lines, header.owner, changes), {batch.size, tip.size})
    changes.finish()
    if count < batch.size:
        raise FalseProofError(4, f"the log has {counted(batch.size)}, but the file only {count}")
    if roots[batch.size] != batch.root:
        raise FalseProofError(2, "the file's memories do not give its batchRoot")
    if count < tip.size:
        raise UnknownError(
            4,
            f"the file is not the whole log: the chain now counts {counted(tip.size)}, and the "
            f"file holds {count}. Get a fresh export",
        )
    if roots[tip.size] != tip.root:
        raise FalseProofError(4, other_root(tip, Tip(tip.size, roots[tip.size])))
    return WholeLog(
        owner=header.owner,
        anchored_count=tip.size,
        pending_count=count - tip.size,
        root=tip.root.hex(),
        link="tip" if newest else standing.require_link(),
        existed_by=(tip != batch and standing.anchor.time) or standing.existed_by,
        current=newest is not None,
        complete_at=None if newest else standing.committed_at,
        upgrade_authority=upgrade_authority,
        unchecked=(*standing.unchecked, *_OPERATORS_WORD),
    )


def _claim_of(header: LogHeader, tag: bytes) -> tuple[Tip, Claim]:
    """The log's tip by the header, and what that says of the chain."""
    if header.batch_root is None or not header.batch_count:
        raise PendingError(2, "nothing in the log was anchored when it was exported")
    batch = Tip(header.batch_count, bytes.fromhex(header.batch_root))
    if (header.version == 2) != (header.tip is not None):
        raise FalseProofError(2, "version 2 has a path in the map, and version 1 does not")
    if header.tip is None:
        return batch, Claim("accounts", header.genesis_hash, batch, header.tx_signature)
    ledger = Tip(header.tip.ledger_size, bytes.fromhex(header.tip.ledger_root))
    try:
        if header.tip.check(tag, ledger) != batch:
            raise ProofError("the map holds another tip for this owner")
    except ProofError as error:
        raise FalseProofError(2, str(error)) from None
    return batch, Claim("shared", header.genesis_hash, ledger, header.tx_signature)


def _newest_tip(
    path: TipProof | None, tag: bytes, batch: Tip, standing: Standing, source: LedgerSource | None
) -> Tip | None:
    """The owner's tip on the chain now. None if only the ledger's later entries could show it."""
    then, now = standing.claim.tip, standing.anchor.tip
    if now.size < then.size:
        raise UnknownError(4, f"the RPC node may lag: it counts only {now.size}")
    if path is None:
        return now
    if then == now:
        return batch
    if source is None:
        return None
    before_head = tree.frontier_before(then.size - 1, tree.from_hex(path.head_siblings), then.size)
    frontier, _ = before_head.fold(hash_entry(bytes.fromhex(path.head or "")))
    newest = batch
    try:
        for page in source.pages(then.size, now.size):
            frontier, _ = frontier.fold(b"".join(hash_entry(entry) for entry, _ in page))
            for entry, _ in page:
                if entry[TAG] == tag and is_checkpoint(entry):
                    newest = decode_checkpoint(entry).tip
    except ApiError as error:
        raise UnknownError(4, f"the ledger's later entries are not served: {error}") from None
    if frontier.tip != now:
        raise UnknownError(4, "the later entries that are served do not give the chain's root")
    if newest.size < batch.size:
        raise FalseProofError(4, f"the ledger has since shortened the log to {newest.size}")
    return newest


def _leaves(lines: Iterable[bytes], owner: str, changes: Changes) -> Iterator[bytes]:
    index = 0
    for number, text in enumerate(lines, 2):
        if not text.strip():
            continue
        *members, named_owner = msgspec.structs.astuple(parse_line(_Line, text, number))
        entry = checked(Entry(*members))
        if entry.leaf_index != index:
            raise FalseProofError(2, f"memory {index} is missing from its place in the log")
        if named_owner not in (None, owner):
            raise FalseProofError(3, f"memory {index} names another owner")
        changes.add(entry)
        yield bytes.fromhex(entry.id)
        index += 1


def _fold(leaves: Iterable[bytes], sizes: Container[int]) -> tuple[int, dict[int, bytes]]:
    """How many leaves there are, and the root at each of `sizes` that they reach."""
    frontier, roots = Frontier(), {}
    for row in tree.in_rows(leaves, sizes):
        frontier, _ = frontier.fold(row)
        if frontier.size in sizes:
            roots[frontier.size] = frontier.root
    return frontier.size, roots
