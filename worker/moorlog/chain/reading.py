"""What the chain says about a registry and its logs."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple

from solders.pubkey import Pubkey

from moorlog.chain.errors import RefusedError
from moorlog.chain.gateway import Account, Commitment, Gateway, Landed
from moorlog.chain.program import Commit, Program, Registry, UserCommit
from moorlog.proof.tree import EMPTY_TIP, Tip

# A registry anchors each log in an account of its own, or all of them in one shared ledger.
Kind = Literal["accounts", "shared"]

_UPGRADEABLE_LOADER = Pubkey.from_string("BPFLoaderUpgradeab1e11111111111111111111111")
# ProgramData begins with a tag (4 bytes), a slot (8), and an optional authority (1 + 32).
_HAS_AUTHORITY_AT = 12
_PROGRAM_DATA_HEAD = 45


class PastCommit(NamedTuple):
    commit: Commit
    signature: str
    slot: int


def as_user_commit(program: Program, account: Account | None) -> UserCommit | None:
    """None for an address that is unused, or that someone has only sent lamports to."""
    if account is None or account.owner != str(program.id):
        return None
    return UserCommit.decode(account.data)


def as_registry(program: Program, account: Account | None) -> Registry | None:
    if account is None or account.owner != str(program.id):
        return None
    return Registry.decode(account.data)


def tip_of(account: UserCommit | None) -> Tip:
    if account is None or account.memory_count == 0:
        return EMPTY_TIP
    return Tip(account.memory_count, account.merkle_root)


def read_registry(gateway: Gateway, program: Program, commitment: Commitment) -> Registry | None:
    return as_registry(program, gateway.accounts([program.registry], commitment)[0])


def read_ledger(
    gateway: Gateway, program: Program, commitment: Commitment, min_slot: int = 0
) -> UserCommit | None:
    """The ledger's account. None unless the registry exists and is a shared one."""
    return as_user_commit(program, gateway.accounts([program.ledger], commitment, min_slot)[0])


def read_kind(gateway: Gateway, program: Program, commitment: Commitment) -> Kind | None:
    """None if there is no such registry. A registry's kind never changes."""
    # The registry comes first: if it is there, then so is its ledger, even in a later request.
    registry, ledger = gateway.accounts([program.registry, program.ledger], commitment)
    if as_registry(program, registry) is None:
        return None
    return "shared" if as_user_commit(program, ledger) else "accounts"


def read_user_commits(
    gateway: Gateway,
    program: Program,
    owners: Sequence[Pubkey],
    commitment: Commitment,
    min_slot: int = 0,
) -> list[UserCommit | None]:
    accounts = gateway.accounts([program.address(owner) for owner in owners], commitment, min_slot)
    return [as_user_commit(program, account) for account in accounts]


def read_upgrade_authority(gateway: Gateway, program_id: Pubkey) -> Pubkey | None:
    """Who can still change the program's rules, if anyone."""
    program_data, _ = Pubkey.find_program_address([bytes(program_id)], _UPGRADEABLE_LOADER)
    read = partial(gateway.accounts, [program_data], first_bytes=_PROGRAM_DATA_HEAD)
    account = read("finalized")[0] or read("confirmed")[0]  # it may have just been deployed
    option = account.data[_HAS_AUTHORITY_AT:_PROGRAM_DATA_HEAD] if account else b""
    return Pubkey(option[1:]) if option.startswith(b"\x01") else None


def commits_in(transaction: Landed, program: Program, address: Pubkey) -> list[Commit]:
    """What a transaction committed to one account.

    This reads its instructions. Its logs prove nothing, since any program can imitate them.
    """
    if not transaction.succeeded:
        return []
    decoded = (
        Commit.decode(call.data)
        for call in transaction.calls
        if call.program_id == program.id and call.accounts[2:3] == [address]
    )
    return [commit for commit in decoded if commit is not None]


def commits_since(
    gateway: Gateway,
    program: Program,
    owner: Pubkey,
    count: int,
    min_slot: int,
    most_transactions: int = 1_000,
) -> list[PastCommit]:
    return commits_to(gateway, program, program.address(owner), count, min_slot, most_transactions)


def commits_to(
    gateway: Gateway,
    program: Program,
    address: Pubkey,
    count: int,
    min_slot: int,
    most_transactions: int = 1_000,
) -> list[PastCommit]:
    """The finalized commits from `count` leaves on, newest first, as far as the node remembers.

    Each transaction costs a request, and anyone can send an account more of them: hence the bound.
    """
    found: list[PastCommit] = []
    with suppress(RefusedError):  # not every node keeps history
        records = gateway.signatures_for(address, "finalized", min_slot)
        for record in islice(records, most_transactions):
            if record.err is None and (
                landed := gateway.transaction(record.signature, "finalized")
            ):
                for commit in reversed(commits_in(landed, program, address)):
                    if commit.old_count >= count:
                        found.append(PastCommit(commit, record.signature, landed.slot))
                    if commit.old_count <= count:
                        return found
    return found
