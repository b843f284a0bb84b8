"""Commitment levels, expiry, deduplication, forks, and what survives a restart."""

import random

import pytest
from solders.hash import Hash
from solders.keypair import Keypair

from tests.support.local_chain import DEPTH, SOL, pay, still_chain
from tests.support.waiting import wait_for

LEVELS = ("processed", "confirmed", "finalized")


def test_a_transaction_climbs_the_commitment_levels(chain, payer):
    recipient = Keypair().pubkey()
    signature = chain.send(chain.sign(payer, [pay(payer, recipient)], "legacy"))

    def seen():
        history = [{"commitment": level} for level in LEVELS[1:]]
        return (
            chain.status(signature)["confirmationStatus"],
            [chain.balance(recipient, level) // SOL for level in LEVELS],
            [chain.rpc("getTransaction", signature, at) is not None for at in history],
            [len(chain.rpc("getSignaturesForAddress", recipient, at)) for at in history],
        )

    assert seen() == ("processed", [1, 0, 0], [False, False], [0, 0])
    chain.advance(DEPTH - 1)
    assert seen() == ("confirmed", [1, 1, 0], [True, False], [1, 0])
    chain.advance(1)
    assert seen() == ("finalized", [1, 1, 1], [True, True], [1, 1])
    assert chain.error_code("getTransaction", signature, {"commitment": "processed"}) == -32602


def test_a_blockhash_lasts_150_blocks(chain, payer):
    latest = chain.rpc("getLatestBlockhash", {"commitment": "processed"})["value"]
    blockhash = Hash.from_string(latest["blockhash"])
    now = {"commitment": "processed"}

    chain.advance(150)
    assert chain.rpc("getBlockHeight", now) == latest["lastValidBlockHeight"]
    assert chain.rpc("isBlockhashValid", blockhash, now)["value"]
    assert chain.status(chain.send(chain.sign(payer, [pay(payer)], blockhash=blockhash)))

    chain.advance(1)
    late = chain.sign(payer, [pay(payer)], blockhash=blockhash)
    assert not chain.rpc("isBlockhashValid", blockhash, now)["value"]
    assert chain.refusal(late, preflightCommitment="processed").data["err"] == "BlockhashNotFound"
    assert chain.status(chain.send(late)) is None  # still valid at `finalized`, and then dropped


def test_preflight_looks_at_finalized_by_default(chain, payer):
    too_new = chain.sign(payer, [pay(payer)], blockhash=chain.blockhash("confirmed"))
    assert chain.refusal(too_new).data["err"] == "BlockhashNotFound"
    chain.send(too_new, preflightCommitment="confirmed")

    newcomer = Keypair()
    chain.send(chain.sign(payer, [pay(payer, newcomer.pubkey(), 2 * SOL)]))
    too_soon = chain.sign(newcomer, [pay(newcomer)])
    assert chain.refusal(too_soon).data["err"] == "AccountNotFound"
    chain.send(too_soon, preflightCommitment="processed")


def test_preflight_sees_old_accounts_besides_the_payer(chain, payer):
    newcomer = Keypair()
    chain.send(chain.sign(payer, [pay(payer, newcomer.pubkey(), 2 * SOL)]))
    refusal = chain.refusal(chain.sign(payer, [pay(newcomer)], signers=[newcomer]))
    assert refusal.data["err"] == {"InstructionError": [0, {"Custom": 1}]}
    assert "custom program error: 0x1" in str(refusal)


def test_a_failed_transaction_lands_and_pays(chain, payer):
    chain.send(chain.sign(payer, [pay(payer, lamports=6 * SOL)]))
    passes_at_finalized = chain.sign(payer, [pay(payer), pay(payer, lamports=6 * SOL)])
    status = chain.status(chain.send(passes_at_finalized))
    assert status["status"] == {"Err": {"InstructionError": [1, {"Custom": 1}]}}
    assert chain.balance(payer.pubkey()) == 4 * SOL - 10_000


def test_a_transaction_runs_once(chain, payer):
    first = chain.sign(payer, [pay(payer)])
    signature = chain.send(first)
    assert chain.send(first) == signature  # `finalized` has not seen it yet
    other = chain.funded(100 * SOL)
    for _ in range(40):  # more than LiteSVM remembers
        chain.send(chain.sign(other, [pay(other)]))
    chain.advance()
    assert chain.refusal(first).data["err"] == "AlreadyProcessed"
    assert chain.send(first, skipPreflight=True) == signature
    assert chain.balance(payer.pubkey()) == 9 * SOL - 5_000


def test_old_statuses_need_a_search(chain, payer):
    signature = chain.send(chain.sign(payer, [pay(payer)]))
    chain.advance(299)
    assert chain.status(signature)
    chain.advance(1)
    assert chain.status(signature) is None
    assert chain.status(signature, searchTransactionHistory=True)["confirmations"] is None


def test_min_context_slot(chain, payer):
    slot = chain.rpc("getSlot")
    addresses = [payer.pubkey()]
    reached = chain.rpc("getMultipleAccounts", addresses, {"minContextSlot": slot})
    assert reached["context"]["slot"] == slot
    assert (
        chain.error_code("getMultipleAccounts", addresses, {"minContextSlot": slot + 1}) == -32016
    )
    refusal = chain.refusal(chain.sign(payer, [pay(payer)]), minContextSlot=slot + 1)
    assert (refusal.code, refusal.data) == (-32016, {"contextSlot": slot})


def test_a_fork_undoes_what_is_not_final(chain, payer):
    kept = chain.send(chain.sign(payer, [pay(payer)]))
    chain.advance()
    transaction = chain.sign(payer, [pay(payer)])
    lost = chain.send(transaction)
    chain.advance(1)

    assert chain.rpc("local_fork") == [lost]
    assert chain.status(kept) and not chain.status(lost, searchTransactionHistory=True)
    assert chain.balance(payer.pubkey()) == 9 * SOL - 5_000
    assert chain.status(chain.send(transaction))


def test_views_agree_with_a_plain_list_of_transfers(chain):
    rng = random.Random(2)
    payer, recipient = chain.funded(1_000 * SOL), Keypair().pubkey()
    landed = []
    for step in range(150):
        slots = {level: chain.rpc("getSlot", {"commitment": level}) for level in LEVELS}
        for level, slot in slots.items():
            assert chain.balance(recipient, level) == sum(n for at, n in landed if at <= slot)
        match rng.choices(["send", "advance", "fork"], [6, 4, 1]):
            case ["send"]:
                chain.send(chain.sign(payer, [pay(payer, recipient, SOL + step)]))
                landed.append((slots["processed"], SOL + step))
            case ["advance"]:
                chain.advance(rng.randint(1, 3))
            case ["fork"]:
                chain.rpc("local_fork")
                landed = [(at, n) for at, n in landed if at <= slots["finalized"]]
    assert landed


def test_slots_follow_the_clock_unless_held(tmp_path):
    with still_chain(tmp_path, slot_seconds=0.001) as chain:

        def slot(commitment="processed"):
            return chain.rpc("getSlot", {"commitment": commitment})

        chain.rpc("local_holdFinality")
        held = slot("finalized")
        wait_for(lambda: slot() > held + 50)
        assert slot("finalized") == held
        chain.rpc("local_releaseFinality")
        wait_for(lambda: slot("finalized") > held + 50)

        chain.rpc("local_pauseSlots")
        paused = slot()
        assert {slot() for _ in range(50)} == {paused}
        chain.rpc("local_resumeSlots")
        wait_for(lambda: slot() > paused)


@pytest.mark.parametrize(("end", "recent_survives"), [("stop", True), ("kill", False)])
def test_what_was_finalized_survives(tmp_path, chain, end, recent_survives):
    other_genesis = chain.rpc("getGenesisHash")
    with still_chain(tmp_path) as chain:
        payer, recipient = chain.funded(), Keypair().pubkey()
        final = chain.sign(payer, [pay(payer, recipient)], "legacy")
        signature = chain.send(final)
        chain.advance()
        recent = chain.send(chain.sign(payer, [pay(payer)]))
        genesis, record = chain.rpc("getGenesisHash"), chain.rpc("getTransaction", signature)
        slot = chain.rpc("getSlot", {"commitment": "processed"})

        getattr(chain.service, end)()
        chain.service.start()

        assert chain.rpc("getGenesisHash") == genesis != other_genesis
        assert chain.rpc("getSlot") >= slot
        assert chain.rpc("getTransaction", signature) == record
        assert chain.balance(recipient, "finalized") == SOL
        assert chain.refusal(final).data["err"] == "AlreadyProcessed"
        assert bool(chain.status(recent)) == recent_survives
