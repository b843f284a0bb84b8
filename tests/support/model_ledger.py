"""A shared ledger in memory, kept the slow and obvious way, by an operator who may cheat."""

from urllib.parse import parse_qsl, urlsplit

from moorlog.proof.ledger import Checkpoint, Head, hash_entry, is_checkpoint
from moorlog.proof.ledger_map import Map
from moorlog.proof.tree import Tip
from moorlog.protocol.ledger import TipProof
from tests.support import rfc9162


def hexed(hashes):
    return [each.hex() for each in hashes]


def tip_of(leaves):
    return Tip(len(leaves), rfc9162.root(leaves))


class ModelLedger:
    def __init__(self):
        self.entries, self.proofs, self._counts, self._left_out = [], [], {}, set()

    def __len__(self):
        return len(self.entries)

    def add(self, entry, proof=()):
        self.entries.append(entry)
        self.proofs.append(list(proof))
        return len(self) - 1

    def checkpoint(self, tag, leaves, *, hidden=False):
        """Returns its index. The map leaves out one that is `hidden`."""
        old = min(self._counts.get(tag, 0), len(leaves))
        self._counts[tag] = len(leaves)
        entry = Checkpoint(tag, tip_of(leaves)).encode()
        if hidden:
            self._left_out.add(len(self))
        return self.add(entry, rfc9162.consistency_proof(old, leaves))

    def head(self):
        return self.add(Head(self.map(len(self)).root).encode())

    def map(self, size):
        kept = (each for at, each in enumerate(self.entries[:size]) if at not in self._left_out)
        return Map(filter(is_checkpoint, kept))

    def leaves(self, size=None):
        return [hash_entry(each) for each in self.entries[:size]]

    def tip_proof(self, tag, size):
        leaves = self.leaves(size)
        siblings = rfc9162.inclusion_path(size - 1, leaves)
        path = self.map(size).path(tag)
        return TipProof.of(tip_of(leaves), self.entries[size - 1], siblings, path)

    def respond(self, request):
        """The two routes that need no token, for a `scripted_server`."""
        url = urlsplit(request.path)
        query = {name: int(value) for name, value in parse_qsl(url.query)}
        start = query["from"]
        if url.path == "/v1/ledger/consistency":
            return 200, {"proof": hexed(rfc9162.consistency_proof(start, self.leaves(query["to"])))}
        end = min(
            start + query["limit"], start + 7, len(self)
        )  # short pages, so that there are many
        entries = [
            {"entry": self.entries[at].hex(), "consistency": hexed(self.proofs[at])}
            for at in range(start, end)
        ]
        return 200, {"entries": entries, "next": end if end < len(self) else None}
