"""Before anything is signed: is this our cluster, are we its authority, and who can pay?"""

import random
from dataclasses import dataclass

from solders.pubkey import Pubkey

from moorlog.anchoring.cluster import WRONG_KIND, expect_cluster
from moorlog.anchoring.context import Context, HaltError, clear_alarms
from moorlog.chain.packing import Signer
from moorlog.chain.reading import as_registry, as_user_commit
from moorlog.store import deployment, tallies
from moorlog.store.ledger import state


@dataclass
class Signers:
    """The keys that sign one page of commits, and what the payers have left for it."""

    authority: Signer
    payers: list[Signer]
    balances: dict[Pubkey, int]

    @property
    def signatures(self) -> int:
        return 1 if self.balances.keys() == {self.authority.address} else 2

    def charge(self, lamports: int, reserve: int) -> Signer | None:
        """Payers take turns, since Solana caps the compute that one account gets in a block."""
        for _ in self.payers:
            self.payers.append(payer := self.payers.pop(0))
            if self.balances[payer.address] - lamports >= reserve:
                self.balances[payer.address] -= lamports
                return payer
        return None


def load_signers(context: Context) -> Signers:
    settings, program = context.settings, context.program
    here = expect_cluster(context.engine, context.gateway, program)
    # During a rotation either key may be the authority; the registry says which.
    either = settings.authority_keypair, settings.next_authority_keypair
    held = [Signer(key) for key in either if key]
    named = [Signer(key) for key in settings.payer_keypairs]
    wallets = [key.address for key in named or held]
    addresses = [program.registry, program.ledger, *wallets]
    found, ledger, *accounts = context.gateway.accounts(addresses, "confirmed")
    context.clear("wrong_cluster")

    if (registry := as_registry(program, found)) is None:
        raise HaltError(
            "no_registry",
            f"registry {program.registry} is not on this cluster: either `moorlog init` has not "
            "been run, or this is another cluster, or one that was reset",
        )
    authority = next((key for key in held if key.address == registry.authority), None)
    if authority is None:
        raise HaltError(
            "wrong_authority",
            f"the registry's authority is {registry.authority}, but MOORLOG_AUTHORITY_KEYPAIR "
            f"holds {settings.authority_keypair.pubkey()}",
        )

    lamports = {
        key: each.lamports if each else 0 for key, each in zip(wallets, accounts, strict=True)
    }
    # The old authority goes on paying until its funds have been moved to the new one.
    payers = named or [max(held, key=lambda key: lamports[key.address])]
    balances = {payer.address: lamports[payer.address] for payer in payers}
    with context.engine.begin() as db:
        if state.exists(db) != bool(as_user_commit(program, ledger)):
            raise HaltError("ledger_stalled", WRONG_KIND)
        clear_alarms(db, "no_registry", "wrong_authority")
        deployment.pin(db, here)
        tallies.replace(db, "payer_balance", {str(key): n for key, n in balances.items()})
    return Signers(authority, random.sample(payers, len(payers)), balances)
