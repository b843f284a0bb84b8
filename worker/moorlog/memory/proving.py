"""Making proof bundles, in O(log n)."""

from contextlib import suppress

from msgspec import UNSET
from msgspec.structs import replace
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.anchoring.cluster import require_registry
from moorlog.chain import reading
from moorlog.chain.errors import ChainError, WrongClusterError
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import DamageError, InputError, UnavailableError
from moorlog.memory import ledger
from moorlog.memory.vault import Vault
from moorlog.proof import tree
from moorlog.proof.bundle import Bundle, InclusionProof, Memory
from moorlog.proof.ledger import tag_of
from moorlog.proof.tree import Tip
from moorlog.protocol.views import MemoryView
from moorlog.store import batches, deployment, logs, tiles, users
from moorlog.store.batches import Batch, Finalized
from moorlog.store.deployment import Deployment
from moorlog.store.ledger import commits, state


def prove(
    vault: Vault, gateway: Gateway, program: Program, owner: Pubkey, view: MemoryView
) -> Bundle:
    """If the chain can't be reached, the bundle's fields about the live tip are null."""
    with vault.connect() as db:
        batch = batches.covering(db, user_id_of(owner), view.leaf_index)
        is_shared = state.exists(db)
        pinned = read_deployment(db, program)
    genesis_hash = pinned.genesis_hash if pinned else None
    if genesis_hash and genesis_hash != gateway.expected_cluster:
        gateway.expect_cluster(genesis_hash)
    tip = read_tip(gateway, program, program.ledger if is_shared else program.address(owner))
    batch = batch if batch and batch.state == "finalized" else None
    bundle = up_to_batch(vault, program, owner, view, genesis_hash, is_shared, batch, tip)
    if batch and is_shared:
        with vault.connect() as db:
            return _through_ledger(db, bundle, tag_of(program.registry, owner), batch, tip)
    return bundle


def read_deployment(db: Connection, program: Program) -> Deployment | None:
    """Refuses another registry than the database's, since any proof that named it would fail."""
    try:
        require_registry(pinned := deployment.read(db), program)
    except WrongClusterError as error:
        raise UnavailableError(f"{error}: the operator must correct MOORLOG_REGISTRY") from None
    return pinned


def up_to_batch(
    vault: Vault,
    program: Program,
    owner: Pubkey,
    view: MemoryView,
    genesis_hash: str | None,
    is_shared: bool,
    batch: Batch | Finalized | None,
    tip: Tip | None,
) -> Bundle:
    """All of a bundle but its way through a shared ledger. `batch` is a finalized one."""
    user_id, index = user_id_of(owner), view.leaf_index
    bundle = Bundle(
        version=2 if is_shared else 1,
        genesis_hash=genesis_hash,
        program_id=str(program.id),
        registry=str(program.registry),
        owner=str(owner),
        memory=Memory(view.content, view.metadata, view.salt),
        proof=InclusionProof(view.leaf_hash, index, [], []),
        ledger=None if is_shared else UNSET,
        onchain_root=tip.root.hex() if tip else None,
        onchain_count=tip.size if tip else None,
        consistency=[] if tip else None,
    )
    if batch is None:
        return bundle

    path = tree.inclusion_spans(index, batch.to_count)
    with vault.connect() as db:
        folded, _ = logs.lengths(db, user_id)
        can_link = tip is not None and not is_shared and batch.to_count <= tip.size <= folded
        link = tree.consistency_spans(batch.to_count, tip.size) if tip and can_link else []
        stored = tiles.read(db, {user_id: [*path, *link]})[user_id]
    siblings = stored.hashes(path)
    try:
        tree.check_inclusion(bytes.fromhex(view.leaf_hash), index, siblings, batch.tip)
    except tree.ProofError:
        raise DamageError(f"the stored tree of {owner} is damaged: run `moorlog audit`") from None
    consistency = stored.hashes(link)
    if tip and not _extends(tip, batch.tip, consistency):
        consistency = []  # the log has diverged, so only the batch's transaction can vouch for it
    directions = tree.directions(index, batch.to_count)
    return replace(
        bundle,
        proof=InclusionProof(view.leaf_hash, index, [each.hex() for each in siblings], directions),
        batch_root=batch.merkle_root.hex(),
        batch_count=batch.to_count,
        tx_signature=batch.tx_signature,
        consistency=[each.hex() for each in consistency] if tip else None,
    )


def _through_ledger(
    db: Connection, bundle: Bundle, tag: bytes, batch: Batch, tip: Tip | None
) -> Bundle:
    path = ledger.prove_checkpoint(db, tag, batch)
    if tip is None:
        return replace(bundle, ledger=path)
    can_link = path.size <= tip.size <= commits.tip(db).size
    link = ledger.prove_growth(db, path.size, tip.size) if can_link else []
    if not _extends(tip, Tip(path.size, bytes.fromhex(path.root)), link):
        link = []
    return replace(bundle, ledger=path, consistency=[each.hex() for each in link])


def prove_consistency(vault: Vault, owner: Pubkey, old_size: int, new_size: int) -> list[bytes]:
    """The hashes that show that the log at `new_size` leaves extends the log at `old_size`."""
    if old_size > new_size:
        raise InputError("from must not be greater than to")
    user_id = user_id_of(owner)
    with vault.connect() as db:
        folded = logs.lengths(db, user_id)[0] if users.leaf_count(db, user_id) else 0
        if new_size > folded:
            raise InputError(f"to must be at most {folded}, which is as far as the log is swept")
        spans = tree.consistency_spans(old_size, new_size) if old_size else []
        return tiles.read(db, {user_id: spans})[user_id].hashes(spans)


def _extends(new: Tip, old: Tip, proof: list[bytes]) -> bool:
    with suppress(tree.ProofError):
        tree.check_consistency(old, new, proof)
        return True
    return False


def read_tip(gateway: Gateway, program: Program, address: Pubkey) -> Tip | None:
    with suppress(ChainError):
        account = reading.as_user_commit(program, gateway.accounts([address], "finalized")[0])
        return reading.tip_of(account) if account else None
    return None
