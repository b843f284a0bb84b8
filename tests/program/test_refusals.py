"""Each thing that the program must refuse, and the error that it refuses it with."""

from contextlib import contextmanager
from dataclasses import replace

import pytest
from solders.account import Account
from solders.instruction import AccountMeta, Instruction
from solders.keypair import Keypair

from moorlog.chain.program import Commit
from tests.support import rfc9162
from tests.support.program import PROGRAM_ID, Chain, Refused, honest_commit, leaves

NEXT = honest_commit(5, leaves(11))


@pytest.fixture
def owner(chain):
    """Has five leaves anchored, so that `NEXT` would be accepted."""
    return chain.open_at(5, rfc9162.root(leaves(5)))


@pytest.fixture
def refused(chain, owner):
    @contextmanager
    def refused(error):
        before = chain.registry(), chain.account(owner)
        with pytest.raises(Refused, match=f"^{error}$"):
            yield
        assert (chain.registry(), chain.account(owner)) == before

    return refused


def without_signature(instruction, key):
    accounts = [
        AccountMeta(meta.pubkey, meta.is_signer and meta.pubkey != key.pubkey(), meta.is_writable)
        for meta in instruction.accounts
    ]
    return Instruction(instruction.program_id, instruction.data, accounts)


def test_the_commit_that_these_tests_spoil_is_accepted(chain, owner):
    chain.commit(owner, NEXT)
    assert chain.tip(owner) == (11, NEXT.new_root)


def test_an_equal_count(chain, owner, refused):
    with refused("CountNotGreater"):
        chain.commit(owner, honest_commit(5, leaves(5)))


def test_an_equal_count_with_another_root(chain, owner, refused):
    with refused("CountNotGreater"):
        chain.commit(owner, honest_commit(5, leaves(5, "other")))


@pytest.mark.parametrize("count", [0, 4])
def test_a_lower_count(chain, owner, refused, count):
    with refused("CountNotGreater"):
        chain.commit(owner, Commit(5, count, rfc9162.root(leaves(count)), []))


@pytest.mark.parametrize("old_count", [0, 4, 6])
def test_a_wrong_old_count(chain, owner, refused, old_count):
    with refused("WrongOldCount"):
        chain.commit(owner, honest_commit(old_count, leaves(11)))


def test_the_same_commit_again(chain, owner, refused):
    chain.commit(owner, NEXT)
    with refused("WrongOldCount"):
        chain.commit(owner, NEXT)


@pytest.mark.parametrize("index", range(5))
def test_a_longer_log_with_one_old_leaf_changed(chain, owner, refused, index):
    rewritten = leaves(11)
    rewritten[index] = rfc9162.leaf_hash(b"never said")
    commit = honest_commit(5, rewritten)
    for proof in (commit.proof, NEXT.proof):
        with refused("InconsistentRoots"):
            chain.commit(owner, replace(commit, proof=proof))


@pytest.mark.parametrize(
    "proof", [NEXT.proof[:-1], NEXT.proof[1:], []], ids=["end", "start", "all"]
)
def test_a_cut_proof(chain, owner, refused, proof):
    with refused("WrongProofLength"):
        chain.commit(owner, replace(NEXT, proof=proof))


@pytest.mark.parametrize("at", [0, len(NEXT.proof)], ids=["start", "end"])
def test_a_padded_proof(chain, owner, refused, at):
    with refused("WrongProofLength"):
        chain.commit(owner, replace(NEXT, proof=[*NEXT.proof[:at], bytes(32), *NEXT.proof[at:]]))


def test_a_proof_with_the_first_commit(chain, refused):
    with refused("WrongProofLength"):
        chain.commit(chain.open(), Commit(0, 1, leaves(1)[0], leaves(1)))


def test_a_proof_that_claims_more_hashes_than_it_holds(chain, owner, refused):
    whole = chain.commit_instruction(owner, NEXT)
    with refused("InstructionDidNotDeserialize"):
        chain.send([Instruction(PROGRAM_ID, whole.data[:-1], whole.accounts)], chain.authority)


@pytest.mark.parametrize("who", ["stranger", "admin", "owner"])
def test_a_commit_by_a_wrong_signer(chain, refused, who):
    keys = {"stranger": Keypair(), "admin": chain.admin, "owner": Keypair()}
    address = chain.program.address(chain.open(keys["owner"].pubkey()))
    commit = chain.program.commit(keys[who].pubkey(), address, honest_commit(0, leaves(1)))
    with refused("NotAuthority"):
        chain.send([commit], keys[who])


def test_a_commit_that_the_authority_did_not_sign(chain, owner, refused):
    with refused("AccountNotSigner"):
        chain.send([without_signature(chain.commit_instruction(owner, NEXT), chain.authority)])


def test_a_commit_by_a_replaced_authority(chain, owner, refused):
    chain.send([chain.program.set_authority(chain.admin.pubkey(), Keypair().pubkey())], chain.admin)
    with refused("NotAuthority"):
        chain.commit(owner, NEXT)


def test_a_commit_to_another_registrys_account(chain, owner, refused):
    stranger = chain.funded_key()
    theirs = chain.create_registry(stranger, stranger)
    with refused("WrongRegistry"):
        chain.send([theirs.commit(stranger.pubkey(), chain.program.address(owner), NEXT)], stranger)


def test_a_commit_to_a_lookalike_of_another_program(chain, owner, refused):
    real, lookalike = chain.svm.get_account(chain.program.address(owner)), Keypair().pubkey()
    chain.svm.set_account(lookalike, Account(real.lamports, real.data, Keypair().pubkey()))
    commit = chain.program.commit(chain.authority.pubkey(), lookalike, NEXT)
    with refused("AccountOwnedByWrongProgram"):
        chain.send([commit], chain.authority)


def test_an_owners_account_in_place_of_the_registry(chain, owner, refused):
    # Read as a registry, its `owner` would be the authority.
    user = Keypair()
    posing = replace(chain.program, registry=chain.program.address(chain.open(user.pubkey())))
    with refused("AccountDiscriminatorMismatch"):
        chain.send([posing.commit(user.pubkey(), chain.program.address(owner), NEXT)], user)


def test_a_commit_before_open(chain, refused):
    with refused("AccountNotInitialized"):
        chain.commit(Keypair().pubkey(), honest_commit(0, leaves(1)))


def test_a_second_open(chain, owner, refused):
    with refused("AccountAlreadyInUse"):
        chain.open(owner)


def test_an_open_by_a_wrong_signer(chain, refused):
    stranger = chain.funded_key()
    instruction = chain.program.open(stranger.pubkey(), stranger.pubkey(), Keypair().pubkey())
    with refused("NotAuthority"):
        chain.send([instruction], stranger)


def test_an_open_that_only_the_payer_signed(chain, refused):
    payer = chain.funded_key()
    instruction = chain.program.open(chain.authority.pubkey(), payer.pubkey(), Keypair().pubkey())
    with refused("AccountNotSigner"):
        chain.send([without_signature(instruction, chain.authority)], payer)


def test_an_open_at_another_owners_address(chain, refused):
    one, other = (chain.open_instruction(Keypair().pubkey()) for _ in range(2))
    with refused("ConstraintSeeds"):
        chain.send([Instruction(PROGRAM_ID, one.data, other.accounts)], chain.authority)


def test_a_second_create_registry(chain, refused):
    with refused("AccountAlreadyInUse"):
        chain.create_registry(chain.admin, Keypair())


def test_a_registry_at_another_creators_address(chain, refused):
    stranger = chain.funded_key()
    theirs = chain.program.created_by(PROGRAM_ID, Keypair().pubkey())
    with refused("ConstraintSeeds"):
        chain.send([theirs.create_registry(stranger.pubkey(), stranger.pubkey())], stranger)


def test_set_authority_by_the_authority(chain, refused):
    instruction = chain.program.set_authority(chain.authority.pubkey(), Keypair().pubkey())
    with refused("NotAdmin"):
        chain.send([instruction], chain.authority)


def test_set_authority_that_the_admin_did_not_sign(chain, refused):
    instruction = chain.program.set_authority(chain.admin.pubkey(), Keypair().pubkey())
    with refused("AccountNotSigner"):
        chain.send([without_signature(instruction, chain.admin)])


def test_set_admin_by_a_former_admin(chain, refused):
    heir = Keypair()
    handover = chain.program.set_admin(chain.admin.pubkey(), heir.pubkey())
    chain.send([handover], chain.admin, heir)
    with refused("NotAdmin"):
        chain.send([handover], chain.admin, heir)


@pytest.mark.parametrize("absent", [0, 1], ids=["old admin", "new admin"])
def test_set_admin_without_one_of_its_signatures(chain, refused, absent):
    keys = [chain.admin, Keypair()]
    handover = chain.program.set_admin(*(key.pubkey() for key in keys))
    with refused("AccountNotSigner"):
        chain.send([without_signature(handover, keys[absent])], keys[1 - absent])


def test_an_unknown_instruction(chain, refused):
    with refused("InstructionFallbackNotFound"):
        chain.send([Instruction(PROGRAM_ID, bytes(8), [])])


def test_running_at_an_address_it_was_not_built_for():
    with pytest.raises(Refused, match="DeclaredProgramIdMismatch"):
        Chain(program_id=Keypair().pubkey())
