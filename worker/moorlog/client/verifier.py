"""The reader's own view of the chain. Nothing in it comes from the server."""

import os

from solders.pubkey import Pubkey

from moorlog.chain.errors import ChainError
from moorlog.chain.gateway import Gateway
from moorlog.chain.keys import parse_pubkey
from moorlog.chain.program import Program, UserCommit
from moorlog.chain.reading import read_user_commits, tip_of
from moorlog.chain.shipped import shipped_program_id
from moorlog.client.bundles import Verified, verify_bundle
from moorlog.client.http import parse_url
from moorlog.proof.bundle import Bundle, UnknownError
from moorlog.proof.tree import Tip

Key = str | Pubkey


class Verifier:
    """Checks bundles with nothing but an RPC node. It holds no connection between calls.

    `registry` defaults to MOORLOG_REGISTRY. `program_id` defaults to MOORLOG_PROGRAM_ID, and then
    to the id of the program that ships with Moorlog.
    """

    def __init__(
        self,
        rpc_url: str,
        owner: Key,
        *,
        registry: Key | None = None,
        program_id: Key | None = None,
    ) -> None:
        parse_url(rpc_url, "rpc_url")
        self._rpc_url = rpc_url
        self.owner = parse_pubkey(owner)
        program_id = program_id or os.environ.get("MOORLOG_PROGRAM_ID") or shipped_program_id()
        self.program = Program(
            parse_pubkey(program_id, "program_id"),
            parse_pubkey(registry or os.environ.get("MOORLOG_REGISTRY"), "registry"),
        )

    def verify(self, bundle: Bundle, memory_id: str | None = None) -> Verified:
        """Return only if the memory is anchored in the owner's log; else raise."""
        with Gateway.at(self._rpc_url) as gateway:
            return verify_bundle(bundle, gateway, self.program, self.owner, memory_id)

    def read_user_commit(self) -> UserCommit | None:
        with Gateway.at(self._rpc_url) as gateway:
            return read_user_commits(gateway, self.program, [self.owner], "finalized")[0]

    def read_tip(self) -> Tip:
        try:
            return tip_of(self.read_user_commit())
        except ChainError as error:
            raise UnknownError(3, str(error)) from None


def read_user_commit(
    rpc_url: str, owner: Key, *, registry: Key | None = None, program_id: Key | None = None
) -> UserCommit | None:
    """The owner's finalized account, or None if there is none yet. Defaults are `Verifier`'s."""
    return Verifier(rpc_url, owner, registry=registry, program_id=program_id).read_user_commit()
