"""Sealing and proving, which must cost a huge log what they cost a small one."""

import random
import time
from statistics import median

from pymerkle import SqliteTree
from solders.pubkey import Pubkey

from bench import data
from bench.baselines.rebuild import Rebuilt
from bench.lab import Lab, Stack
from bench.meters import median_ms, seconds, statements
from bench.results import Count, Figure, Findings, Target
from bench.rows.huge import huge_log
from moorlog.anchoring.archive import archive
from moorlog.anchoring.seal import seal as seal_step
from moorlog.anchoring.settle import settle
from moorlog.anchoring.submit import submit
from moorlog.memory import proving, reading
from moorlog.memory.writing import remember
from moorlog.proof import tree
from moorlog.store import tiles

_SMALL = 1_000
_SEALS = 9


def _seal_one(stack: Stack, owner: Pubkey) -> float:
    """Only checking, archiving, folding and sealing are timed."""
    context = stack.context
    remember(stack.vault, owner, *data.memory())
    began = time.perf_counter()
    archive(context, None)
    (claim,) = seal_step(context, None)
    elapsed = time.perf_counter() - began
    submit(context, [claim])
    stack.rpc("local_advanceSlots", stack.chain.options.finality_depth)
    settle(context)
    return 1000 * elapsed


def seal(lab: Lab) -> Findings:
    log, (owner,) = lab.shared(huge_log), data.owners(1)
    ours, small, rebuilt = [], [], []
    with lab.stack() as stack:
        data.grow(stack, {owner: _SMALL})
        stack.anchor()
        for _ in lab.repeats:
            pairs = [
                (_seal_one(log.stack, log.owner), _seal_one(stack, owner)) for _ in range(_SEALS)
            ]
            ours.append(median(each for each, _ in pairs))
            small.append(median(each for _, each in pairs))
            rebuilt.append(1000 * seconds(Rebuilt, log.stack.sql, log.user_id))
    log.stack.anchor()
    work = f"seal 1 new leaf on a log of {log.size:,}"
    yield Figure("seal", work, "ms", ours, f"on a log of {_SMALL:,}", small, Target("within", 2))
    yield Figure(
        "seal.rebuild", work, "ms", ours, "load-and-rebuild", rebuilt, Target("faster", 100)
    )


def proof(lab: Lab) -> Findings:
    log, draw = lab.shared(huge_log), random.Random(1)
    stack, user_id = log.stack, log.user_id

    def cases(number: int) -> list[tuple[int, int]]:
        """A leaf, and the size of a batch within the log's last tenth."""
        sizes = (draw.randint(log.size * 9 // 10, log.size) for _ in range(number))
        return [(draw.randrange(size), size) for size in sizes]

    def from_stored(index: int, size: int) -> list[bytes]:
        spans = tree.inclusion_spans(index, size)
        with stack.vault.connect() as db:
            return tiles.read(db, {user_id: spans})[user_id].hashes(spans)

    def from_rebuilt(index: int, size: int) -> list[bytes]:
        return Rebuilt(stack.sql, user_id, size).hashes(tree.inclusion_spans(index, size))

    def bundle(index: int, _: int) -> None:
        view = reading.whole(reading.read_page(stack.vault, log.owner, index, 1)[0])
        proving.prove(stack.vault, stack.context.gateway, stack.program, log.owner, view)

    path = lab.folder() / "pymerkle.sqlite3"
    with SqliteTree(str(path)) as peer:
        peer.append_entries([bytes(32)] * log.size)
        peer.get_root()
    ours, bundles, cached, cold, rebuilt = [], [], [], [], []
    with SqliteTree(str(path)) as peer:

        def from_peer(index: int, size: int) -> None:
            peer.prove_inclusion(index + 1, size)

        for _ in lab.repeats:
            ours.append(median_ms(from_stored, cases(500)))
            bundles.append(median_ms(bundle, cases(100)))
            rebuilt.append(median_ms(from_rebuilt, cases(1)))
            peer.cache_clear()
            cold.append(median_ms(from_peer, cases(1)))
            median_ms(from_peer, cases(100))
            cached.append(median_ms(from_peer, cases(100)))

    work, tenfold = f"proof at {log.size:,} leaves, at any size", Target("faster", 10)
    yield Figure("proof", work, "ms", ours, "pymerkle, cold", cold, tenfold)
    yield Figure("proof.warm", work, "ms", ours, "pymerkle, after 100 proofs", cached, tenfold)
    yield Figure(
        "proof.rebuild", work, "ms", ours, "load-and-rebuild", rebuilt, Target("faster", 1000)
    )
    yield Figure("proof.bundle", "a whole bundle, with its memory and the live tip", "ms", bundles)
    (case,) = cases(1)
    is_wrong = from_rebuilt(*case) != from_stored(*case)
    with statements() as queries:
        from_stored(*case)
    yield Count("queries for a proof", len(queries), 1)
    yield Count("proofs that differ from the rebuilt tree's", int(is_wrong), 0)
