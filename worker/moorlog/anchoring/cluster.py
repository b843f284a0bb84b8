"""Two questions that the sweep shares with the commands: is this our cluster, and who can pay?"""

from collections.abc import Sequence

from solders.pubkey import Pubkey
from sqlalchemy import Engine

from moorlog.chain.errors import ChainError, WrongClusterError
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program
from moorlog.chain.reading import read_registry
from moorlog.store import deployment, tallies
from moorlog.store.deployment import Deployment

WRONG_KIND = (
    "the chain and the database disagree about whether this registry is a shared one: "
    "run `moorlog init`; or `moorlog restore`, if this database replaces a lost one"
)


def expect_cluster(engine: Engine, gateway: Gateway, program: Program) -> Deployment:
    """Refuse a program or registry that is not the database's, and hold the gateway to its cluster.

    A database that is tied to none yet takes the cluster that the gateway finds.
    """
    with engine.begin() as db:
        pinned = deployment.read(db)
    require_registry(pinned, program)
    here = pinned or Deployment(gateway.genesis_hash(), str(program.id), str(program.registry))
    gateway.expect_cluster(here.genesis_hash)
    return here


def is_registry_of(pinned: Deployment | None, program: Program) -> bool:
    """Any registry will do for a database that is tied to none yet."""
    named = str(program.id), str(program.registry)
    return pinned is None or (pinned.program_id, pinned.registry) == named


def require_registry(pinned: Deployment | None, program: Program) -> None:
    if not is_registry_of(pinned, program):
        raise WrongClusterError(
            f"this database is anchored to {pinned}, "
            f"not to registry {program.registry} of program {program.id}"
        )


def read_balances(
    engine: Engine, gateway: Gateway, program: Program, payers: Sequence[Pubkey] = ()
) -> dict[str, int]:
    """In lamports. By default, of those that the workers last paid from, or else the authority."""
    if (registry := read_registry(gateway, program, "confirmed")) is None:
        raise ChainError(f"registry {program.registry} is not on this cluster")
    if not payers:
        with engine.connect() as db:
            payers = list(map(Pubkey.from_string, tallies.read(db)["payer_balance"]))
    payers = payers or [registry.authority]
    wallets = zip(payers, gateway.accounts(payers, "confirmed"), strict=True)
    return {str(payer): wallet.lamports if wallet else 0 for payer, wallet in wallets}
