"""A deployment on paper: what its API and an RPC node would answer, from fixed keys and salts."""

import struct
from base64 import b64encode
from hashlib import sha256

import msgspec
from solders.hash import Hash
from solders.keypair import Keypair
from solders.message import Message
from solders.transaction import VersionedTransaction

from moorlog.chain.program import (
    REGISTRY_DISCRIMINATOR,
    USER_COMMIT_DISCRIMINATOR,
    Commit,
    Program,
)
from moorlog.proof import tree
from moorlog.proof.leaf import hash_leaf
from moorlog.proof.ledger import tag_of
from tests.support import rfc9162
from tests.support.local_chain import as_base64
from tests.support.model_ledger import ModelLedger, hexed, tip_of

FIRST_COMMIT_TIME = 1_800_000_000  # 2027-01-15T08:00:00Z. Each later commit is a minute on.


def key(label):
    return Keypair.from_seed(sha256(label.encode()).digest())


AUTHORITY, ME, OTHER = key("authority"), key("me").pubkey(), key("other").pubkey()
PROGRAM = Program.created_by(key("program").pubkey(), AUTHORITY.pubkey())
GENESIS = str(key("genesis").pubkey())


def memory(content, **metadata):
    salt = sha256(content.encode()).digest()[:16]
    leaf = hash_leaf(content, metadata, salt).hex()
    return {"id": leaf, "content": content, "metadata": metadata, "salt": salt.hex()}


def leaves_of(memories):
    return [bytes.fromhex(each["id"]) for each in memories]


def ok(body):
    return {"status": 200, "body": body}


class World:
    def __init__(self, kind):
        self.ledger = ModelLedger() if kind == "shared" else None
        self.logs, self.batches, self.sizes, self.transactions, self.tips = {}, {}, [], {}, {}
        self.time = FIRST_COMMIT_TIME - 60
        registry = REGISTRY_DISCRIMINATOR + bytes(AUTHORITY.pubkey()) * 2 + b"\xff"
        self.accounts = {str(PROGRAM.registry): account(registry)}
        if self.ledger is not None:
            self._set_account(PROGRAM.ledger, bytes(32), tree.Tip(0, bytes(32)))

    def address(self, owner=ME):
        return PROGRAM.address(owner) if self.ledger is None else PROGRAM.ledger

    def commit(self, logs, hidden=False):
        """Anchor each owner's whole log as given, whether or not it extends the last."""
        self.time += 60
        self.logs |= logs
        if self.ledger is None:
            for owner, log in logs.items():
                signature = self._land(self.address(owner), bytes(owner), leaves_of(log))
                self.batches.setdefault(owner, []).append((log, signature, None, None))
            return self
        places = {
            owner: self.ledger.checkpoint(self.tag(owner), leaves_of(log), hidden=hidden)
            for owner, log in logs.items()
        }
        self.ledger.head()
        self.sizes.append(size := len(self.ledger))
        signature = self._land(PROGRAM.ledger, bytes(32), self.ledger.leaves())
        for owner, log in logs.items():
            self.batches.setdefault(owner, []).append((log, signature, places[owner], size))
        return self

    def tag(self, owner=ME):
        return tag_of(PROGRAM.registry, owner)

    def transaction(self, address, commit, err=None):
        """Returns its signature."""
        instruction = PROGRAM.commit(AUTHORITY.pubkey(), address, commit)
        message = Message.new_with_blockhash([instruction], AUTHORITY.pubkey(), Hash.default())
        signed = VersionedTransaction(message, [AUTHORITY])
        self.transactions[signature := str(signed.signatures[0])] = {
            "slot": self.time - FIRST_COMMIT_TIME + 100,
            "blockTime": self.time,
            "version": "legacy",
            "meta": {"err": err, "loadedAddresses": {"writable": [], "readonly": []}},
            "transaction": [as_base64(signed), "base64"],
        }
        return signature

    def bundle(self, index, owner=ME):
        wanted = self.logs[owner][index]
        log, signature, place, size = next(it for it in self.batches[owner] if wanted in it[0])
        leaves = leaves_of(log)
        onchain, anchored, through_ledger = leaves_of(self.logs[owner]), len(log), {}
        if self.ledger is not None:
            onchain, anchored = self.ledger.leaves(), size
            siblings = hexed(rfc9162.inclusion_path(place, onchain[:size]))
            root = rfc9162.root(onchain[:size]).hex()
            path = {"index": place, "size": size, "root": root, "siblings": siblings}
            through_ledger = {"version": 2, "ledger": path}
        return {
            "version": 1,
            "genesisHash": GENESIS,
            "programId": str(PROGRAM.id),
            "registry": str(PROGRAM.registry),
            "owner": str(owner),
            "memory": {name: wanted[name] for name in ("content", "metadata", "salt")},
            "proof": {
                "leaf": wanted["id"],
                "leafIndex": index,
                "siblings": hexed(rfc9162.inclusion_path(index, leaves)),
                "directions": tree.directions(index, len(leaves)),
            },
            "batchRoot": rfc9162.root(leaves).hex(),
            "batchCount": len(leaves),
            "txSignature": signature,
            "onchainRoot": rfc9162.root(onchain).hex(),
            "onchainCount": len(onchain),
            "consistency": hexed(rfc9162.consistency_proof(anchored, onchain)),
        } | through_ledger

    def views(self):
        rest = {"batchId": None, "anchored": True, "createdAt": "2027-01-15T07:00:00Z"}
        rest |= {"supersededBy": None, "erasedBy": None}
        return [
            each | {"leafHash": each["id"], "leafIndex": index} | rest
            for index, each in enumerate(self.logs.get(ME, []))
        ]

    def tip_proof(self, size=None, owner=ME):
        return msgspec.to_builtins(self.ledger.tip_proof(self.tag(owner), size or self.sizes[-1]))

    def api(self):
        """Honest answers about the log of `ME`, as it stands."""
        leaves = leaves_of(self.logs.get(ME, []))
        answers = {"GET /v1/me": {}, "GET /v1/memories": {"memories": self.views(), "next": None}}
        for index, leaf in enumerate(leaves):
            answers[f"GET /v1/memories/{leaf.hex()}/proof"] = self.bundle(index)
        counts = [len(batch[0]) for batch in self.batches.get(ME, [])]
        answers |= _proofs("/v1/consistency", counts, leaves)
        if self.ledger is not None:
            answers |= _proofs("/v1/ledger/consistency", self.sizes, self.ledger.leaves())
            answers |= {f"GET /v1/tip?size={size}": self.tip_proof(size) for size in self.sizes}
        return {request: ok(body) for request, body in answers.items()}

    def answers(self):
        return {"api": self.api(), "accounts": dict(self.accounts)} | {
            "transactions": dict(self.transactions)
        }

    def _land(self, address, owner, leaves):
        old, self.tips[address] = self.tips.get(address, 0), len(leaves)
        tip, proof = tip_of(leaves), rfc9162.consistency_proof(min(old, len(leaves)), leaves)
        self._set_account(address, owner, tip)
        return self.transaction(address, Commit(old, *tip, proof))

    def _set_account(self, address, owner, tip):
        numbers = struct.pack(
            "<QQqB", tip.size, self.time - FIRST_COMMIT_TIME + 100, self.time, 255
        )
        data = USER_COMMIT_DISCRIMINATOR + bytes(PROGRAM.registry) + owner + tip.root + numbers
        self.accounts[str(address)] = account(data)


def account(data):
    encoded = [b64encode(data).decode(), "base64"]
    rest = {"executable": False, "rentEpoch": 0, "space": len(data)}
    return {"lamports": 10**6, "owner": str(PROGRAM.id), "data": encoded} | rest


def _proofs(path, sizes, leaves):
    return {
        f"GET {path}?from={old}&to={new}": {
            "proof": hexed(rfc9162.consistency_proof(old, leaves[:new]))
        }
        for old in sizes
        for new in sizes
        if old < new <= len(leaves)
    }
