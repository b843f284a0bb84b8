"""The shared ledger in Postgres, replayed by a literal reading of its format."""

import struct
from hashlib import sha256

from solders.pubkey import Pubkey
from sqlalchemy import text

from moorlog.proof.tree import Tip, check_consistency
from tests.support import rfc9162


def map_root(checkpoints, depth=0):
    if len(checkpoints) < 2:
        return rfc9162.leaf_hash(checkpoints[0]) if checkpoints else bytes(32)
    bits = {each: int.from_bytes(each[1:33]) >> 255 - depth & 1 for each in checkpoints}
    halves = ([each for each in checkpoints if bits[each] == bit] for bit in (0, 1))
    return sha256(b"\x02" + b"".join(map_root(half, depth + 1) for half in halves)).digest()


class Replay:
    """Fails if an entry that it has seen on the chain changes, or if any is a cheat."""

    def __init__(self, stack):
        self._stack = stack
        self._entries = []
        self._maps = {0: {}}  # at each size where a head ends the ledger
        self._roots = {0: rfc9162.root([])}
        self._commits = {}  # for each checkpoint

    def tips(self, owners, size, root):
        """Each owner's root and count, in the ledger that the chain holds."""
        self._read(size)
        assert self._roots[size] == root, "the chain holds another ledger"
        newest = (self._maps[size].get(self._tag(owner)) for owner in owners)
        return [struct.unpack(">33xQ32s", each)[::-1] if each else (None, 0) for each in newest]

    def commit_of(self, owner, batch):
        """The old count, new count and root with which the ledger took this batch."""
        return self._commits[
            b"\x01" + self._tag(owner) + batch.to_count.to_bytes(8) + batch.merkle_root
        ]

    def _tag(self, owner):
        registry = bytes(self._stack.program.registry)
        return sha256(b"moorlog tag" + registry + bytes(Pubkey.from_string(owner))).digest()

    def _read(self, size):
        sql = "SELECT entry, consistency FROM ledger_entries WHERE position < :n ORDER BY position"
        with self._stack.engine.connect() as db:
            rows = db.execute(text(sql), {"n": max(size, len(self._entries))}).all()
        began = len(self._entries)
        assert [entry for entry, _ in rows[:began]] == self._entries, "an entry has changed"
        newest = dict(self._maps[began])
        for entry, consistency in rows[began:]:
            self._entries.append(entry)
            if entry[0] == 1:
                _check_extends(newest.get(entry[1:33]), entry, consistency)
                newest[entry[1:33]] = entry
                continue
            assert entry == b"\x02" + map_root(list(newest.values())), "a head is wrong"
            end = len(self._entries)
            self._maps[end] = dict(newest)
            self._roots[end] = rfc9162.root(list(map(rfc9162.leaf_hash, self._entries)))
            self._commits |= dict.fromkeys(self._entries[began:], (began, end, self._roots[end]))
            began = end


def _check_extends(old, new, consistency):
    if old is None:
        assert not consistency
        return
    (old_size, old_root), (size, root) = (struct.unpack(">33xQ32s", each) for each in (old, new))
    proof = [consistency[at : at + 32] for at in range(0, len(consistency), 32)]
    assert old_size < size
    check_consistency(Tip(old_size, old_root), Tip(size, root), proof)
