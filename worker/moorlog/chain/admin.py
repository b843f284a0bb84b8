"""One-off transactions that a person waits for, such as creating the registry."""

import time
from collections.abc import Sequence
from contextlib import suppress

from solders.instruction import Instruction
from solders.keypair import Keypair
from solders.message import MessageV0
from solders.transaction import VersionedTransaction

from moorlog.chain.errors import ChainError, RefusedError
from moorlog.chain.gateway import Gateway

_POLL_SECONDS = 0.2
_POLLS_BETWEEN_SENDS = 10


def execute(
    gateway: Gateway, instructions: Sequence[Instruction], signers: Sequence[Keypair]
) -> str:
    """Send a transaction that the first signer pays for. Returns its signature once it is final."""
    blockhash = gateway.latest_blockhash()
    message = MessageV0.try_compile(signers[0].pubkey(), instructions, [], blockhash.hash)
    transaction = VersionedTransaction(
        message, list({key.pubkey(): key for key in signers}.values())
    )
    signature = str(transaction.signatures[0])
    gateway.send(bytes(transaction))
    while gateway.position("finalized").block_height <= blockhash.last_valid_block_height:
        for _ in range(_POLLS_BETWEEN_SENDS):
            (status,) = gateway.statuses([signature])
            if status and status.confirmation_status == "finalized":
                if status.err is not None:
                    raise ChainError(f"transaction {signature} failed: {status.err}")
                return signature
            time.sleep(_POLL_SECONDS)
        with suppress(RefusedError):  # it has landed already, or will expire
            gateway.send(bytes(transaction))
    raise ChainError(f"transaction {signature} expired before it was seen to land; try again")
