"""What each instruction does when all is in order."""

import base64
import json
import struct
from hashlib import sha256
from pathlib import Path

import pytest
from solders.account import Account
from solders.clock import Clock
from solders.keypair import Keypair
from solders.rent import Rent

from moorlog.chain.program import USER_COMMIT_SIZE, Program, Registry, UserCommit
from tests.support import rfc9162
from tests.support.program import PROGRAM_ID, honest_commit, leaves


def set_clock(chain, slot, unix_time):
    chain.svm.set_clock(Clock(slot, 0, 0, 0, unix_time))


def rent_of_an_account(chain):
    return chain.svm.minimum_balance_for_rent_exemption(USER_COMMIT_SIZE)


def test_the_creator_of_a_registry_is_its_admin(chain):
    assert chain.registry() == Registry(chain.admin.pubkey(), chain.authority.pubkey())


def test_a_new_authority_commits_to_the_same_address(chain):
    owner = chain.open_at(3, rfc9162.root(leaves(3)))
    chain.authority = Keypair()
    rotate = chain.program.set_authority(chain.admin.pubkey(), chain.authority.pubkey())
    chain.send([rotate], chain.admin)

    chain.commit(owner, honest_commit(3, leaves(5)))

    assert chain.registry() == Registry(chain.admin.pubkey(), chain.authority.pubkey())
    assert chain.tip(owner) == (5, rfc9162.root(leaves(5)))


def test_a_new_admin_can_set_the_authority(chain):
    heir, authority = Keypair(), Keypair().pubkey()
    chain.send([chain.program.set_admin(chain.admin.pubkey(), heir.pubkey())], chain.admin, heir)
    assert chain.registry() == Registry(heir.pubkey(), chain.authority.pubkey())

    chain.send([chain.program.set_authority(heir.pubkey(), authority)], heir)
    assert chain.registry() == Registry(heir.pubkey(), authority)


def test_an_opened_account_holds_the_empty_log(chain):
    set_clock(chain, slot=10**9, unix_time=1_800_000_000)
    owner = chain.open()

    empty = sha256(b"").digest()
    expected = UserCommit(chain.program.registry, owner, empty, 0, 10**9, 1_800_000_000)
    assert chain.account(owner) == expected
    address, bump = chain.program.find_address(owner)
    assert chain.svm.get_account(address).data[-1] == bump


def test_another_key_can_pay_the_rent(chain):
    payer, authority, owner = chain.funded_key(), chain.authority, Keypair().pubkey()
    before = [chain.svm.get_balance(key.pubkey()) for key in (payer, authority)]

    chain.send([chain.program.open(authority.pubkey(), payer.pubkey(), owner)], authority, payer)

    after = [chain.svm.get_balance(key.pubkey()) for key in (payer, authority)]
    assert after == [before[0] - rent_of_an_account(chain), before[1]]
    assert chain.account(owner).owner == owner


@pytest.mark.parametrize("gift", [1_000_000, 10**9], ids=["less than the rent", "more"])
def test_an_address_that_someone_funded_still_opens(chain, gift):
    owner = Keypair().pubkey()
    address = chain.program.address(owner)
    chain.svm.airdrop(address, gift)
    assert chain.svm.get_balance(address) == gift

    chain.open(owner)

    assert chain.tip(owner) == (0, rfc9162.root([]))
    assert chain.svm.get_balance(address) == max(gift, rent_of_an_account(chain))


@pytest.mark.parametrize(
    ("per_byte", "threshold"),
    [(3480, 2.0), (6960, 1.0), (5080, 1.0), (696, 1.0), (1237, 1.7), (999_983, 0.3)],
)
def test_open_pays_whatever_the_clusters_rent_is(chain, per_byte, threshold):
    # This is the program's only floating point, which runs in software.
    chain.svm.set_rent(Rent(per_byte, threshold, 50))
    owner = chain.open()
    expected = int((128 + USER_COMMIT_SIZE) * per_byte * threshold)
    assert chain.svm.get_balance(chain.program.address(owner)) == expected


def test_a_commit_stores_the_tip_and_the_time(chain):
    owner = chain.open_at(3, rfc9162.root(leaves(3)))
    set_clock(chain, slot=10**9, unix_time=1_800_000_000)

    chain.commit(owner, honest_commit(3, leaves(7)))

    root = rfc9162.root(leaves(7))
    expected = UserCommit(chain.program.registry, owner, root, 7, 10**9, 1_800_000_000)
    assert chain.account(owner) == expected


def test_one_transaction_can_open_and_commit_twice(chain):
    owner = Keypair().pubkey()
    commits = honest_commit(0, leaves(1)), honest_commit(1, leaves(2))
    instructions = [chain.commit_instruction(owner, commit) for commit in commits]

    chain.send([chain.open_instruction(owner), *instructions], chain.authority)

    assert chain.tip(owner) == (2, rfc9162.root(leaves(2)))


def test_a_commit_emits_one_event(chain):
    owner = chain.open_at(3, rfc9162.root(leaves(3)))

    logs = chain.commit(owner, honest_commit(3, leaves(7))).logs()

    [event] = [line.split()[-1] for line in logs if line.startswith("Program data: ")]
    assert struct.unpack("<8s32s32sQQ32s", base64.b64decode(event)) == (
        sha256(b"event:Committed").digest()[:8],
        bytes(chain.program.registry),
        bytes(owner),
        3,
        7,
        rfc9162.root(leaves(7)),
    )


def test_an_account_that_release_0_1_wrote_takes_a_commit(chain):
    recording = json.loads((Path(__file__).parents[1] / "released/0.1/recording.json").read_bytes())
    data = base64.b64decode(recording["account"])
    old = UserCommit.decode(data)
    chain.svm.set_account(old.registry, chain.svm.get_account(chain.program.registry))
    chain.program = Program(PROGRAM_ID, old.registry)
    chain.svm.set_account(chain.program.address(old.owner), Account(1_788_720, data, PROGRAM_ID))
    log = [bytes.fromhex(view["id"]) for view in recording["export"]] + leaves(3)

    chain.commit(old.owner, honest_commit(old.memory_count, log))

    assert chain.tip(old.owner) == (len(log), rfc9162.root(log))
