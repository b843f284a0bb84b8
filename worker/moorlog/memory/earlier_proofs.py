"""Bundles for a registry that this deployment has left. They show the earlier time."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from msgspec.structs import replace
from solders.pubkey import Pubkey

from moorlog.anchoring.cluster import is_registry_of
from moorlog.archive import ledger as archived
from moorlog.archive.bucket import open_bucket
from moorlog.archive.objects import Archive
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program
from moorlog.chain.reading import read_kind
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import DamageError, InputError
from moorlog.memory import proving
from moorlog.memory.vault import Vault
from moorlog.proof import tree
from moorlog.proof.bundle import Bundle, LedgerProof
from moorlog.proof.ledger import Checkpoint, hash_entry, tag_of
from moorlog.proof.tree import Frontier, ProofError, Span, Tip
from moorlog.protocol.views import MemoryView
from moorlog.store import earlier
from moorlog.store.deployment import Deployment

_LOST = "the archive has lost part of that registry's ledger"

_PartKey = tuple[int, bytes]  # its first entry's index, and its batch's root


def prove_earlier(
    vault: Vault, gateway: Gateway, program: Program, owner: Pubkey, view: MemoryView
) -> Bundle | None:
    """None unless `program` and the gateway's cluster are those of a registry that was left."""
    with vault.connect() as db:
        left = earlier.deployments(db)
    if not any(is_registry_of(each, program) for each in left):
        return None
    old = Deployment(gateway.genesis_hash(), str(program.id), str(program.registry))
    if old not in left:
        return None
    with vault.connect() as db:
        batch = earlier.covering(db, left.index(old), user_id_of(owner), view.leaf_index)
    if batch is None:
        raise InputError(f"memory {view.leaf_index} was never anchored in {old}, which was left")
    is_shared = read_kind(gateway, program, "finalized") == "shared"
    tip = proving.read_tip(
        gateway, program, program.ledger if is_shared else program.address(owner)
    )
    bundle = proving.up_to_batch(
        vault, program, owner, view, old.genesis_hash, is_shared, batch, tip
    )
    if not is_shared:
        return bundle
    checkpoint = Checkpoint(tag_of(program.registry, owner), batch.tip).encode()
    archive = Archive(open_bucket(vault.archive_url), b"", vault.secret.signing_key)
    return replace(bundle, ledger=_prove_entry(archive, old, checkpoint, tip))


def _prove_entry(
    archive: Archive, old: Deployment, entry: bytes, onchain: Tip | None
) -> LedgerProof:
    """Only the archive still has that ledger, so it is read from its start."""

    @lru_cache(maxsize=1)
    def read(name: str) -> dict[_PartKey, archived.Part]:
        with suppress(DamageError):
            return {(it.start, it.root): it for it in archived.unpack(archive.read(name))}
        return {}

    names = sorted(each.name for each in archived.listing(archive.bucket, old))
    found = ((name, part) for name in names for part in read(name).values())
    ledger, index, places = _find_entry(found, entry, onchain)
    parts = (read(name)[key] for key, name in places)
    leaves = (hash_entry(each) for part in parts for _, each, _ in part.entries)
    path, hashes = tree.inclusion_spans(index, ledger.size), {}
    for span in sorted([*path, Span(index, index + 1)]):
        frontier = Frontier()
        for row in tree.in_rows(islice(leaves, span.end - span.start)):
            frontier, _ = frontier.fold(row)
        hashes[span] = frontier.root
    siblings = [hashes[span] for span in path]
    try:
        tree.check_inclusion(hash_entry(entry), index, siblings, ledger)
    except ProofError:
        raise DamageError(_LOST) from None
    return LedgerProof(index, ledger.size, ledger.root.hex(), [each.hex() for each in siblings])


def _find_entry(
    parts: Iterable[tuple[str, archived.Part]], entry: bytes, onchain: Tip | None
) -> tuple[Tip, int, list[tuple[_PartKey, str]]]:
    """The ledger as the entry's commit left it, the entry's index, and the objects up to there.

    The archive may also hold the entry in a batch that never landed. No batch follows such a one.
    """
    before: dict[Tip, Tip] = {}
    objects: dict[Tip, dict[_PartKey, str]] = defaultdict(dict)
    holders: dict[Tip, int] = {}
    for name, part in parts:
        start, end = Tip(part.from_count, part.root_before), Tip(part.to_count, part.root)
        if start in holders:
            onchain = start
        before[end], objects[end][part.start, part.root] = start, name
        if entry in (held := [each for _, each, _ in part.entries]):
            holders[end] = part.start + held.index(entry)
    if not holders:
        raise DamageError(_LOST)
    ledger = tip = onchain if onchain in holders else max(holders)
    names = dict(objects[tip])
    while (tip := before[tip]) in before:
        names |= objects[tip]
    return ledger, holders[ledger], sorted(names.items())
