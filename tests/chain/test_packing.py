import random

import pytest
from solders.hash import Hash
from solders.keypair import Keypair

from moorlog.chain.packing import Job, Signer, pack
from moorlog.chain.program import Commit, Program

PROGRAM = Program(Keypair().pubkey(), Keypair().pubkey())


def job(number, hashes, opens=False):
    owner = Keypair().pubkey()
    commit = Commit(1, 2, bytes(32), [bytes(32)] * hashes)
    return Job(number, owner, *PROGRAM.find_address(owner), commit, opens)


@pytest.mark.parametrize("signers", [1, 2])
@pytest.mark.parametrize(("version", "limit"), [(0, 1232), (1, 4096)])
def test_every_job_is_packed_once_into_transactions_that_are_full_but_fit(version, limit, signers):
    draw, authority = random.Random(version), Signer(Keypair())
    payer = authority if signers == 1 else Signer(Keypair())
    jobs = [job(n, 0, opens=True) if n % 5 == 0 else job(n, draw.randrange(22)) for n in range(300)]
    packed = []
    for parcel in pack(jobs, version, signers):
        transaction, tags = parcel.sign(PROGRAM, authority, payer, Hash.default(), price=1_000)
        size = len(bytes(transaction))
        assert size <= parcel.load.size <= min(limit, size + 2 * len(tags))
        assert len(tags) == len(transaction.message.instructions)
        assert all(transaction.verify_with_results())
        packed += [each.tag for each in parcel.jobs]
    assert sorted(packed) == list(range(300))


def test_v0_has_room_for_the_longest_proof_on_a_log_of_2_to_the_23():
    (parcel,) = pack([job(0, hashes=24)], version=0, signers=2)
    assert parcel.load.size <= 1232
