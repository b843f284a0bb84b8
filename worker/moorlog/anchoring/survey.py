"""Before anything is signed: is this our cluster, are we its authority, and who can pay?"""

import random
from dataclasses import dataclass

from solders.keypair import Keypair
from solders.pubkey import Pubkey

from moorlog.anchoring.context import Context, HaltError
from moorlog.chain.reading import as_registry
from moorlog.chain.transport import WrongClusterError
from moorlog.store import deployment, tallies
from moorlog.store.deployment import Deployment


@dataclass
class Purse:
    """The keys that sign one page of commits, and what the payers have left for it."""

    authority: Keypair
    payers: list[Keypair]
    balances: dict[Pubkey, int]

    @property
    def signers(self) -> int:
        return 1 if self.payers == [self.authority] else 2

    def draw(self, lamports: int, reserve: int) -> Keypair | None:
        """Payers take turns, since Solana caps the compute that one account gets in a block."""
        for _ in self.payers:
            self.payers.append(payer := self.payers.pop(0))
            if self.balances[payer.pubkey()] - lamports >= reserve:
                self.balances[payer.pubkey()] -= lamports
                return payer
        return None


def expect_cluster(context: Context) -> Deployment:
    """Hold the gateway to the pinned cluster, or, on first contact, to the one that it finds."""
    with context.engine.begin() as db:
        pinned = deployment.read(db)
    genesis_hash = pinned.genesis_hash if pinned else context.gateway.genesis_hash()
    here = Deployment(genesis_hash, str(context.program.id), str(context.program.registry))
    if pinned and pinned != here:
        raise WrongClusterError(f"this database is anchored to {pinned}, not to {here}")
    context.gateway.expect_cluster(genesis_hash)
    return here


def survey(context: Context) -> Purse:
    settings, program = context.settings, context.program
    here = expect_cluster(context)
    # During a rotation either key may be the authority; the registry says which.
    held = [key for key in (settings.authority_keypair, settings.next_authority_keypair) if key]
    wallets = [key.pubkey() for key in settings.payer_keypairs or held]
    found, *accounts = context.gateway.accounts([program.registry, *wallets], "confirmed")
    context.clear("wrong_cluster")

    if (registry := as_registry(program, found)) is None:
        raise HaltError(
            "no_registry",
            f"registry {program.registry} is not on this cluster: either `moorlog init` has not "
            "been run, or this is another cluster, or one that was reset",
        )
    authority = next((key for key in held if key.pubkey() == registry.authority), None)
    if authority is None:
        raise HaltError(
            "wrong_authority",
            f"the registry's authority is {registry.authority}, but MOORLOG_AUTHORITY_KEYPAIR "
            f"holds {settings.authority_keypair.pubkey()}",
        )
    context.clear("no_registry", "wrong_authority")

    lamports = {
        key: each.lamports if each else 0 for key, each in zip(wallets, accounts, strict=True)
    }
    # The old authority goes on paying until its funds have been moved to the new one.
    payers = settings.payer_keypairs or [max(held, key=lambda key: lamports[key.pubkey()])]
    balances = {payer.pubkey(): lamports[payer.pubkey()] for payer in payers}
    with context.engine.begin() as db:
        deployment.pin(db, here)
        tallies.replace(db, "payer_balance", {str(key): n for key, n in balances.items()})
    return Purse(authority, random.sample(payers, len(payers)), balances)
