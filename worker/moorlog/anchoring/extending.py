"""Proving that a batch extends the tip before it. A commit can't be undone, so this comes first."""

from collections.abc import Sequence

from moorlog.proof.tree import ProofError, Span, Tip, check_consistency, consistency_spans
from moorlog.store.batches import Batch
from moorlog.store.tiles import StoredTree
from moorlog.wording import counted


def spans_of(batch: Batch) -> Sequence[Span]:
    """What `prove` needs of the stored tree."""
    if batch.from_count == 0:
        return [Span(0, batch.to_count)]
    return consistency_spans(batch.from_count, batch.to_count)


def prove(batch: Batch, tip: Tip, stored: StoredTree) -> list[bytes]:
    """Make the proof that leads from `tip` to the batch, and check it as the program will."""
    if tip.size != batch.from_count:
        raise ProofError(
            f"the batch starts at {counted(batch.from_count, 'leaf')}, not at {tip.size}"
        )
    if batch.from_count == 0:
        # The program takes a first root on trust, so nothing but this check stands behind it.
        if stored.tip(batch.to_count) != batch.tip:
            raise ProofError("the stored hashes do not lead to the batch's root")
        return []
    proof = stored.hashes(spans_of(batch))
    check_consistency(tip, batch.tip, proof)
    return proof
