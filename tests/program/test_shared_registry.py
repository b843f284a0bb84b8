"""The ledger's account: only a new shared registry gets one, and it moves as any log does."""

import pytest
from solders.account import Account
from solders.instruction import AccountMeta, Instruction
from solders.pubkey import Pubkey
from solders.system_program import ID as SYSTEM_PROGRAM

from moorlog.chain.program import Program, Registry, UserCommit
from tests.support import rfc9162
from tests.support.program import PROGRAM_ID, Refused, honest_commit, leaves


@pytest.fixture
def creator(chain):
    return chain.funded_key()


@pytest.fixture
def shared(creator):
    return Program.created_by(PROGRAM_ID, creator.pubkey())


def create(chain, program, creator):
    chain.send(
        [program.create_shared_registry(creator.pubkey(), chain.authority.pubkey())], creator
    )


def ledger_of(chain, program):
    account = chain.svm.get_account(program.ledger)
    return account and UserCommit.decode(account.data)


@pytest.mark.parametrize("is_funded", [False, True])
def test_it_makes_the_registry_and_an_empty_ledger(chain, shared, creator, is_funded):
    if is_funded:  # anyone can send lamports to the address beforehand
        chain.svm.set_account(shared.ledger, Account(1_000_000, b"", SYSTEM_PROGRAM))
    create(chain, shared, creator)

    registry = Registry.decode(chain.svm.get_account(shared.registry).data)
    assert registry == Registry(creator.pubkey(), chain.authority.pubkey())
    ledger = ledger_of(chain, shared)
    assert (ledger.registry, ledger.owner) == (shared.registry, Pubkey.default())
    assert (ledger.memory_count, ledger.merkle_root) == (0, rfc9162.root([]))


def test_a_registrys_kind_never_changes(chain, shared, creator):
    with pytest.raises(Refused, match="AccountAlreadyInUse"):
        create(chain, chain.program, chain.admin)
    chain.open(Pubkey.default())  # the ledger's owner, but another address
    assert ledger_of(chain, chain.program) is None

    create(chain, shared, creator)
    for again in (shared.create_registry, shared.create_shared_registry):
        with pytest.raises(Refused, match="AccountAlreadyInUse"):
            chain.send([again(creator.pubkey(), creator.pubkey())], creator)


def test_no_ledger_can_be_made_for_anothers_registry(chain, shared, creator):
    honest = shared.create_shared_registry(creator.pubkey(), creator.pubkey())
    registry, _, *rest = honest.accounts
    accounts = [registry, AccountMeta(chain.program.ledger, False, True), *rest]
    with pytest.raises(Refused, match="ConstraintSeeds"):
        chain.send([Instruction(PROGRAM_ID, honest.data, accounts)], creator)


def test_the_ledger_only_grows_and_only_by_its_authority(chain, shared, creator):
    def commit(commit, program=shared, signer=chain.authority):
        chain.send([program.commit(signer.pubkey(), shared.ledger, commit)], signer)

    create(chain, shared, creator)
    commit(honest_commit(0, leaves(5)))
    for error, *arguments in [
        ("InconsistentRoots", honest_commit(5, leaves(9, "rewritten"))),
        ("WrongOldCount", honest_commit(0, leaves(9))),
        ("NotAuthority", honest_commit(5, leaves(9)), shared, creator),
        ("WrongRegistry", honest_commit(5, leaves(9)), chain.program),
    ]:
        with pytest.raises(Refused, match=error):
            commit(*arguments)
    commit(honest_commit(5, leaves(9)))
    assert ledger_of(chain, shared).merkle_root == rfc9162.root(leaves(9))
