"""How `moorlog demo --shared` ends: the program takes a rewrite, and a witness proves it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from solders.pubkey import Pubkey

from moorlog.chain.admin import execute
from moorlog.chain.program import Commit
from moorlog.client.ledger_source import Served
from moorlog.dev.demo import Demo
from moorlog.errors import MoorlogError
from moorlog.proof import tree
from moorlog.proof.evidence import Evidence
from moorlog.proof.leaf import hash_leaf
from moorlog.proof.ledger import Checkpoint, Head, hash_entry, is_checkpoint, tag_of
from moorlog.proof.ledger_map import Map
from moorlog.proof.tree import Span, Tip
from moorlog.store.ledger import commits, entries
from moorlog.witness.confirming import confirm
from moorlog.witness.watching import open_witness
from moorlog.wording import counted


@dataclass
class _Published:
    """The entries that the operator serves. The plain install has no API to serve them with."""

    entries: list[Served]

    def pages(self, start: int, end: int) -> Iterator[list[Served]]:
        yield self.entries[start:end]


class SharedDemo(Demo):
    def _cheat(self, owner: Pubkey) -> None:
        with self.vault.connect() as db:
            stored = entries.read(db, Span(0, commits.tip(db).size))
        published = _Published([(each.entry, each.consistency) for each in stored])
        program, tag = self.settings.program, tag_of(self.settings.program.registry, owner)
        with (
            TemporaryDirectory(prefix="moorlog-witness-") as folder,
            open_witness(Path(folder), published, self.gateway, program) as witness,
        ):
            if (before := witness.check()).findings or before.withheld:
                raise MoorlogError("the witness found fault with an honest ledger")
            self._say(f"So far, a witness finds no fault in {counted(before.replayed, 'entry')}.")
            self._rewrite(owner, tag, published)
            self._say(
                f"Rewrote the first memory of {owner}, whose tag is {tag.hex()}.\n"
                "The program took that commit: it sees only that the ledger has grown."
            )

            self._heading("6. Let the witness look again")
            if (after := witness.check()).findings != {"rewritten": 1}:
                raise MoorlogError("the witness missed the rewrite")
            (path,) = after.evidence
            self._say(f"It raised the alarm, and left {path.name}.")

            self._heading("7. Check that evidence as a stranger would, with nothing but the chain")
            confirmed = confirm(Evidence.from_json(path.read_text()), self.gateway, program)
            self._say(f"confirmed: {confirmed.charge}")

    def _rewrite(self, owner: Pubkey, tag: bytes, published: _Published) -> None:
        forged = [hash_leaf("Forged.", {}, bytes(16)), *self._leaves(owner)[1:]]
        checkpoint = Checkpoint(tag, Tip(len(forged), tree.root_of(forged))).encode()
        honest = [entry for entry, _ in published.entries]
        head = Head(Map([*filter(is_checkpoint, honest), checkpoint]).root).encode()
        published.entries += [(checkpoint, b""), (head, b"")]

        leaves = [hash_entry(entry) for entry, _ in published.entries]
        spans = tree.consistency_spans(len(honest), len(leaves))
        proof = [tree.root_of(leaves[start:end]) for start, end in spans]
        commit = Commit(len(honest), len(leaves), tree.root_of(leaves), proof)
        program, authority = self.settings.program, self.settings.authority_keypair
        instruction = program.commit(authority.pubkey(), program.ledger, commit)
        execute(self.gateway, [instruction], [authority])
