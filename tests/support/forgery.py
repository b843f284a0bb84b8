"""Ways to falsify a proof bundle, which the SDK and the web page must both see through."""

from copy import deepcopy

from solders.hash import Hash
from solders.message import Message
from solders.pubkey import Pubkey
from solders.transaction import VersionedTransaction

from moorlog.proof.tree import hash_node
from tests.support.local_chain import as_base64
from tests.support.waiting import wait_for

FAKE = "ab" * 32
ELSEWHERE = str(Pubkey(bytes(range(32))))


def changed(answer, path, value):
    answer = inner = deepcopy(answer)
    *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
    for part in parents:
        inner = inner[part]
    inner[last] = value(inner[last]) if callable(value) else value
    return answer


def invented(bundle):
    """A tree of two leaves that holds the real memory, but was never anchored."""
    root = hash_node(bytes.fromhex(bundle["proof"]["leaf"]), bytes.fromhex(FAKE)).hex()
    proof = bundle["proof"] | {"siblings": [FAKE], "directions": [False]}
    return bundle | {"proof": proof, "batchRoot": root, "batchCount": 2, "consistency": None}


def land_and_fail(stack, owner, commit):
    authority, program = stack.keys.authority, stack.program
    instruction = program.commit(authority.pubkey(), program.address(owner), commit)
    blockhash = Hash.from_string(stack.rpc("getLatestBlockhash")["value"]["blockhash"])
    message = Message.new_with_blockhash([instruction], authority.pubkey(), blockhash)
    signed = as_base64(VersionedTransaction(message, [authority]))
    signature = stack.rpc("sendTransaction", signed, {"encoding": "base64", "skipPreflight": True})
    final = {"commitment": "finalized", "encoding": "base64"}
    assert wait_for(lambda: stack.rpc("getTransaction", signature, final))["meta"]["err"]
    return signature
