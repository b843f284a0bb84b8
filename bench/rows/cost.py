"""What the chain charges, as the chain itself reports it."""

import random
from base64 import b64encode
from functools import cache

from bench import data
from bench.lab import Lab, Stack
from bench.results import Count, Figure, Findings, Target
from moorlog.chain.packing import SIGNATURE_FEE, Job, Signer, pack
from moorlog.chain.program import USER_COMMIT_SIZE, Commit
from moorlog.proof import tree

_LONGEST_LOG = 1_000_000


def fee(lab: Lab) -> Findings:
    base_fees, whole_fees = [], []
    with lab.stack() as stack:
        owners = data.anchored_logs(stack, 500, 1_000)
        payer = stack.keys.authority.pubkey()
        for _ in lab.repeats:
            data.grow(stack, data.one_to_four(owners))
            began, funds = stack.value("SELECT now()"), stack.rpc("getBalance", payer)["value"]
            stack.anchor()
            sent = stack.value("SELECT count(*) FROM attempts WHERE signed_at > %s", began)
            base_fees.append(sent * SIGNATURE_FEE / len(owners))
            whole_fees.append((funds - stack.rpc("getBalance", payer)["value"]) / len(owners))
        rent = stack.context.rent(USER_COMMIT_SIZE)
    work, limit = "base fee for a user's commit, logs to 1,000 leaves", Target("at_most", 450)
    yield Figure("fee", work, "lamports", base_fees, "a transaction each", [SIGNATURE_FEE], limit)
    yield Figure(
        "fee.whole", "whole fee for a commit, at the default priority", "lamports", whole_fees
    )
    yield Figure("fee.rent", "rent for a new user's account, once", "lamports", [rent])
    yield Count(f"{work}, in lamports", max(base_fees), limit.bound)


@cache
def _root(size: int) -> bytes:
    """Of a log whose leaves are all alike, which takes no time to hash at any size."""
    left = 1 << (size - 1).bit_length() >> 1
    return tree.hash_node(_root(left), _root(size - left)) if left else bytes(32)


def _units(stack: Stack, old: int, new: int) -> int:
    (owner,), key, gateway = data.owners(1), Signer(stack.keys.authority), stack.context.gateway

    def signed(commit: Commit) -> bytes:
        job = Job(None, owner, *stack.program.find_address(owner), commit, not commit.old_count)
        (parcel,) = pack([job], version=1, signers=1)
        return bytes(parcel.sign(stack.program, key, key, gateway.latest_blockhash().hash, 0)[0])

    gateway.send(signed(Commit(0, old, _root(old), [])))
    proof = [_root(end - start) for start, end in tree.consistency_spans(old, new)]
    wire = b64encode(signed(Commit(old, new, _root(new), proof))).decode()
    config = {"encoding": "base64", "commitment": "processed"}
    outcome = stack.rpc("simulateTransaction", wire, config)["value"]
    assert outcome["err"] is None, outcome
    return int(outcome["unitsConsumed"])


def compute(lab: Lab) -> Findings:
    # A level costs most where the old count has a 1 bit, so the dearest have a single 0.
    dearest = [old for bit in range(20) if (old := 2**20 - 1 - 2**bit) < _LONGEST_LOG]
    olds = dearest + random.Random(1).sample(range(1, _LONGEST_LOG), 50)
    with lab.stack() as stack:
        worst = max(_units(stack, old, new) for old in olds for new in (old + 1, _LONGEST_LOG))
    work = f"compute units for the dearest commit on a log of up to {_LONGEST_LOG:,}"
    yield Figure("compute", work, "", [worst], target=Target("at_most", 10_000))
    yield Count(work, worst, 10_000)
