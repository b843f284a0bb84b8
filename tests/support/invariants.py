"""What must be true of a deployment at every moment, whatever has just gone wrong.

It reads the tables and the chain itself, and hashes with the literal RFC, so it shares none of the
worker's reasoning. It may run beside live workers and writers.
"""

import struct
from base64 import b64decode
from collections import Counter, defaultdict
from hashlib import sha256

from solders.pubkey import Pubkey
from solders.transaction import VersionedTransaction
from sqlalchemy import text

from tests.support import rfc9162
from tests.support.ledger import Replay

_COMMIT = sha256(b"global:commit").digest()[:8]
_TIP = struct.Struct("<72x32sQ")
_TABLES = {
    "logs": "SELECT * FROM logs JOIN users ON id = user_id",
    "batches": "SELECT * FROM batches ORDER BY user_id, from_count",
    "attempts": "SELECT signature, state, fee, rent FROM attempts",
    "segments": "SELECT * FROM segments ORDER BY created_at",
    "appends": "SELECT coalesce(sum(to_count - from_count), 0) AS leaves FROM appends",
    "tallies": "SELECT * FROM tallies",
}


class Checker:
    """Remembers what can't change, so checking again is cheap."""

    def __init__(self, stack):
        self.stack = stack
        self.may_lack_signatures = False  # set it once the node has been made to forget history
        self._leaves = defaultdict(list)
        self._roots, self._addresses, self._transactions, self._final = {}, {}, {}, {}
        self._ledger = Replay(stack) if stack.is_shared else None

    def check(self):
        with self.stack.engine.connect().execution_options(isolation_level="REPEATABLE READ") as db:
            rows = {name: db.execute(text(sql)).all() for name, sql in _TABLES.items()}
        # In this order, each reading is at least as new as the one before it.
        final_tips, tips = (self._tips(rows["logs"], each) for each in ("finalized", "confirmed"))
        self._read_leaves()

        batches = defaultdict(list)
        for batch in rows["batches"]:
            batches[batch.user_id].append(batch)
        pending = {each.signature for each in rows["attempts"] if each.state == "pending"}
        archived = self._archived_counts(rows["segments"])
        for log, final_tip, (root, count) in zip(rows["logs"], final_tips, tips, strict=True):
            assert log.stall is None, f"{log.owner_pubkey} is {log.stall}: {log.stall_reason}"
            assert log.folded_count <= archived[log.user_id], "a leaf is folded but not archived"
            assert log.merkle_root == self._root(log.user_id, log.folded_count)
            assert not count or root == self._root(log.user_id, count), "the tip is not a prefix"
            self._check_batches(log, batches[log.user_id], pending, final_count=final_tip[1])
        final = {batch.id for batch in rows["batches"] if batch.state == "finalized"}
        assert final == self._final.keys(), "a finalized batch is gone"
        _check_tallies(rows)

    def _check_batches(self, log, batches, pending, final_count):
        counts = [0, *(batch.to_count for batch in batches)]
        assert [batch.from_count for batch in batches] == counts[:-1], "batches do not tile"
        assert counts[-1] == log.sealed_count <= log.folded_count <= log.leaf_count
        states = [batch.state for batch in batches]
        order = ["finalized", "confirmed", "submitted", "sealed"]
        assert states == sorted(states, key=order.index) and set(states[:-1]) <= set(order[:2])
        for batch in batches:
            assert batch.merkle_root == self._root(log.user_id, batch.to_count), "its root is wrong"
            if batch.state == "finalized":
                assert batch.to_count <= final_count, "it is finalized in Postgres alone"
                self._check_signature(log, batch)
            elif batch.state != "sealed":
                assert batch.tx_signature in pending, "nobody will ever settle this batch"

    def _check_signature(self, log, batch):
        record = batch.tx_signature, batch.slot
        assert self._final.setdefault(batch.id, record) == record, "a finalized batch changed"
        if batch.tx_signature is None:
            assert self.may_lack_signatures, "a finalized batch has no signature"
            return
        slot, commits = self._transaction(batch.tx_signature)
        commit = self._address(log), batch.from_count, batch.to_count, batch.merkle_root
        if self._ledger:
            commit = self.stack.program.ledger, *self._ledger.commit_of(log.owner_pubkey, batch)
        assert commit in commits, f"{batch.tx_signature} did not commit {batch}"
        assert slot == batch.slot or self.may_lack_signatures, f"{batch} landed in slot {slot}"

    def _transaction(self, signature):
        if signature not in self._transactions:
            config = {"encoding": "base64", "maxSupportedTransactionVersion": 1}
            found = self.stack.rpc("getTransaction", signature, config)
            assert found and not found["meta"]["err"], f"{signature} is not a finalized success"
            message = VersionedTransaction.from_bytes(b64decode(found["transaction"][0])).message
            keys = message.account_keys
            self._transactions[signature] = (
                found["slot"],
                {
                    (keys[each.accounts[2]], *struct.unpack_from("<8xQQ32s", each.data))
                    for each in message.instructions
                    if each.data.startswith(_COMMIT)
                },
            )
        return self._transactions[signature]

    def _tips(self, logs, commitment):
        if self._ledger is None:
            return self._read_tips([self._address(log) for log in logs], commitment)
        ((root, size),) = self._read_tips([self.stack.program.ledger], commitment)
        return self._ledger.tips([log.owner_pubkey for log in logs], size, root)

    def _read_tips(self, addresses, commitment):
        config = {"commitment": commitment, "encoding": "base64"}
        return [
            _TIP.unpack_from(b64decode(account["data"][0])) if account else (None, 0)
            for at in range(0, len(addresses), 100)
            for account in self.stack.rpc("getMultipleAccounts", addresses[at:][:100], config)[
                "value"
            ]
        ]

    def _address(self, log):
        if log.user_id not in self._addresses:
            owner = Pubkey.from_string(log.owner_pubkey)
            self._addresses[log.user_id] = self.stack.program.address(owner)
        return self._addresses[log.user_id]

    def _read_leaves(self):
        self._leaves.clear()
        with self.stack.engine.connect() as db:
            sql = (
                "SELECT user_id, array_agg(leaf_hash ORDER BY leaf_index) FROM memories GROUP BY 1"
            )
            self._leaves.update(db.execute(text(sql)).all())

    def _root(self, user_id, count):
        if (user_id, count) not in self._roots:
            assert count <= len(self._leaves[user_id]), f"there is no leaf {count - 1}"
            self._roots[user_id, count] = rfc9162.root(self._leaves[user_id][:count])
        return self._roots[user_id, count]

    def _archived_counts(self, segments):
        """How far each log is covered, without a gap, by segments that are really there."""
        runs = []
        for segment in segments:
            assert (self.stack.archive / segment.name).is_file()
            runs += zip(segment.from_counts, segment.to_counts, segment.user_ids, strict=True)
        counts = Counter()
        for from_count, to_count, user_id in sorted(runs):
            if from_count <= counts[user_id] < to_count:
                counts[user_id] = to_count
        return counts


def _check_tallies(rows):
    tallies = Counter({(row.name, row.label): row.value for row in rows["tallies"]})
    attempts, ended = rows["attempts"], Counter(each.state for each in rows["attempts"])
    for outcome in ("finalized", "failed", "expired"):
        assert tallies["transactions", outcome] == ended[outcome], outcome
    assert tallies["transactions", "refused"] >= ended["refused"]  # it may be signed again, or land
    fees = sum(each.fee for each in attempts if each.state in ("finalized", "failed"))
    assert tallies["fees", ""] == fees, "the fees do not add up"
    assert tallies["rent", ""] == sum(a.rent for a in attempts if a.state == "finalized")
    assert tallies["finalized_batches", ""] == sum(b.state == "finalized" for b in rows["batches"])
    timed = sum(value for (name, _), value in tallies.items() if name == "latency_bucket")
    assert timed + int(rows["appends"][0].leaves) == sum(log.leaf_count for log in rows["logs"])
