"""What `moorlog demo` shows. It checks each thing that it prints, and fails if one is untrue."""

import textwrap
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace
from rich.console import Console
from solders.pubkey import Pubkey

from moorlog.chain.admin import execute
from moorlog.chain.errors import RefusedError
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Commit
from moorlog.chain.shipped import shipped_idl
from moorlog.client.verifier import verify_bundle
from moorlog.errors import MoorlogError
from moorlog.memory import proving, reading
from moorlog.memory.files import read_records
from moorlog.memory.importing import import_records
from moorlog.memory.vault import Vault
from moorlog.ops.status import LogStatus, read_status
from moorlog.ops.waiting import wait_until_anchored
from moorlog.proof import tree
from moorlog.proof.bundle import Bundle, FalseProofError
from moorlog.proof.leaf import hash_leaf
from moorlog.settings import Settings
from moorlog.wording import counted

ProgressBar = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]


@dataclass
class Demo:
    settings: Settings
    vault: Vault
    gateway: Gateway
    screen: Console
    check_stack: Callable[[], None]  # raises, with its log, if a service or a daemon has died

    def run(self, path: Path, progress_bar: ProgressBar) -> None:
        self._heading("1. Import")
        with path.open("rb") as file, progress_bar("Importing") as advance:
            imported = import_records(self.vault, read_records(file), advance)
        self._say(f"Encrypted and appended {counted(imported.added)}.")

        self._heading("2. Let beat anchor them")
        began = time.monotonic()
        with progress_bar("Anchoring") as advance:
            # Where `sweep --wait` would wake the workers, this only checks that they live.
            check = self.check_stack
            wait_until_anchored(self.vault.engine, sweep=check, settle=check, on_progress=advance)
        status = read_status(self.vault.engine, self.gateway, self.settings.program)
        logs = f"{counted(status.users, 'log')} {'was' if status.users == 1 else 'were'}"
        self._say(f"{logs} finalized after {time.monotonic() - began:.1f} s.")
        for log in status.logs:
            self._show(log)
        owner = Pubkey.from_string(max(status.logs, key=lambda log: log.postgres_count).owner)

        self._heading("3. Verify a memory, with nothing but its proof and the chain")
        bundle = self._verify(owner)
        self._heading("4. Alter that memory")
        self._alter(bundle, owner)
        self._heading("5. Take the operator's own key, and try to change history")
        self._cheat(owner)

    def _show(self, log: LogStatus) -> None:
        recomputed = tree.root_of(self._leaves(Pubkey.from_string(log.owner))).hex()
        if (log.chain_count, log.chain_root) != (log.postgres_count, recomputed):
            raise MoorlogError(f"the chain does not hold the log of {log.owner}")
        self._say(
            f"\nowner      {log.owner}"
            f"\nmemories   {log.postgres_count:,} in Postgres, {log.chain_count:,} on the chain"
            f"\nroot       {log.chain_root}, as recomputed from the memories"
            f"\nsignature  {log.tx_signature}"
        )

    def _verify(self, owner: Pubkey) -> Bundle:
        program = self.settings.program
        view = reading.whole(reading.read_page(self.vault, owner, 0, 1)[0])
        bundle = proving.prove(self.vault, self.gateway, program, owner, view)
        verified = verify_bundle(bundle, self.gateway, program, owner)
        self._say(repr(view.content[:80]))
        self._say(
            f"verified: memory {verified.leaf_index} of {verified.batch_count:,}, by a path of "
            f"{counted(len(bundle.proof.siblings), 'hash')} to the root on the chain"
        )
        return bundle

    def _alter(self, bundle: Bundle, owner: Pubkey) -> None:
        memory = replace(bundle.memory, content=f"Not so: {bundle.memory.content}")
        self._say(repr(memory.content[:80]))
        try:
            verify_bundle(
                replace(bundle, memory=memory), self.gateway, self.settings.program, owner
            )
        except FalseProofError as error:
            self._say(str(error))
        else:
            raise MoorlogError("an altered memory verified")

    def _cheat(self, owner: Pubkey) -> None:
        leaves = self._leaves(owner)
        size = len(leaves)
        self._refuse("A shorter log", owner, Commit(size, size - 1, tree.root_of(leaves[:-1]), []))

        forged = [hash_leaf("Forged.", {}, bytes(16)), *leaves[1:], leaves[0]]
        proof = [tree.root_of(forged[a:b]) for a, b in tree.consistency_spans(size, size + 1)]
        rewrite = Commit(size, size + 1, tree.root_of(forged), proof)
        self._refuse("A longer log with its first memory rewritten", owner, rewrite)

    def _refuse(self, what: str, owner: Pubkey, commit: Commit) -> None:
        program, authority = self.settings.program, self.settings.authority_keypair
        instruction = program.commit(authority.pubkey(), program.address(owner), commit)
        try:
            execute(self.gateway, [instruction], [authority])
        except RefusedError as refusal:
            code = refusal.data["err"]["InstructionError"][1]["Custom"]
            (error,) = (each for each in shipped_idl()["errors"] if each["code"] == code)
            self._say(f"{what}: refused by the program ({error['name']}: {error['msg']})")
        else:
            raise MoorlogError(f"the program accepted: {what}")

    def _leaves(self, owner: Pubkey) -> list[bytes]:
        views = map(reading.whole, reading.read_log(self.vault, owner))
        return [hash_leaf(each.content, each.metadata, bytes.fromhex(each.salt)) for each in views]

    def _heading(self, text: str) -> None:
        self.screen.print(f"\n{text}", style="bold")

    def _say(self, text: str) -> None:
        self.screen.print(textwrap.indent(text, "   "), soft_wrap=True)
