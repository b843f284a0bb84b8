"""The line that ties an export to the chain."""

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.chain.program import Program
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import DamageError
from moorlog.memory import ledger
from moorlog.memory.proving import read_deployment
from moorlog.memory.vault import Vault
from moorlog.proof.ledger import tag_of
from moorlog.proof.tree import EMPTY_TIP, Tip
from moorlog.protocol.ledger import TipProof
from moorlog.protocol.log_file import LogHeader
from moorlog.store import batches
from moorlog.store.ledger import commits, state


def prove_log(vault: Vault, program: Program, owner: Pubkey) -> LogHeader:
    """Call this before reading the memories, so that they reach the tip that it names."""
    with vault.connect() as db:
        pinned, path = read_deployment(db, program), None
        if is_shared := state.exists(db):
            tip, signature, path = _in_the_map(db, tag_of(program.registry, owner))
        elif batch := batches.last_finalized(db, user_id_of(owner)):
            tip, signature = batch.tip, batch.tx_signature
        else:
            tip, signature = EMPTY_TIP, None
    return LogHeader(
        proofs="log",
        version=2 if is_shared else 1,
        genesis_hash=pinned.genesis_hash if pinned else None,
        program_id=str(program.id),
        registry=str(program.registry),
        owner=str(owner),
        batch_root=tip.root.hex() if tip.size else None,
        batch_count=tip.size or None,
        tx_signature=signature,
        tip=path,
    )


def _in_the_map(db: Connection, tag: bytes) -> tuple[Tip, str | None, TipProof | None]:
    if (commit := commits.last_finalized(db)) is None:
        return EMPTY_TIP, None, None
    if (path := ledger.prove_tip(db, tag, commit.to_count)) is None:
        raise DamageError("the ledger's newest map is missing: run `moorlog audit`")
    return path.check(tag, commit.tip), commit.tx_signature, path
