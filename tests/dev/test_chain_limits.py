"""The limits and fees that a validator applies and LiteSVM does not."""

import pytest
from solders.compute_budget import set_compute_unit_limit, set_compute_unit_price
from solders.instruction import AccountMeta, Instruction
from solders.keypair import Keypair
from solders.message import to_bytes_versioned
from solders.pubkey import Pubkey
from solders.signature import Signature
from solders.transaction import VersionedTransaction

from moorlog.chain.program import Program
from moorlog.chain.shipped import shipped_program, shipped_program_id
from tests.support.local_chain import AMPLE, SOL, as_base64, pay, still_chain

MEMO = Pubkey.from_string("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr")


def padded(chain, payer, version, size):
    """A transfer of exactly `size` bytes: the system program ignores trailing data."""
    plain = pay(payer)

    def sign(padding):
        longer = Instruction(plain.program_id, plain.data + bytes(padding), plain.accounts)
        return chain.sign(payer, [longer], version)

    transaction = sign(200 + size - len(bytes(sign(200))))
    assert len(bytes(transaction)) == size
    return transaction


def create_registry(payer):
    program = Program.created_by(shipped_program_id(), payer.pubkey())
    return program, program.create_registry(payer.pubkey(), payer.pubkey())


@pytest.mark.parametrize(("version", "limit"), [("legacy", 1232), (0, 1232), (1, 4096)])
def test_size_limit(chain, payer, version, limit):
    assert chain.status(chain.send(padded(chain, payer, version, limit)))["err"] is None
    refusal = chain.refusal(padded(chain, payer, version, limit + 1), skipPreflight=True)
    assert (refusal.code, "too large" in str(refusal)) == (-32602, True)


def test_64_accounts(chain, payer):
    def naming(count):
        plain = pay(payer)
        extra = [AccountMeta(Keypair().pubkey(), False, False) for _ in range(count - 3)]
        return chain.sign(
            payer, [Instruction(plain.program_id, plain.data, plain.accounts + extra)], 1
        )

    chain.send(naming(64))
    assert chain.refusal(naming(65)).code == -32602


@pytest.mark.parametrize("version", [0, 1])
def test_64_instructions(chain, payer, version):
    transfer = pay(payer, lamports=SOL // 100)
    chain.send(chain.sign(payer, [transfer] * 60, version))
    too_many = [Instruction(MEMO, b"a", [])] * 65
    assert chain.refusal(chain.sign(payer, too_many, version)).code == -32602


def test_inner_calls_count_as_instructions(chain, payer):
    _, with_one_inner_call = create_registry(payer)
    transfers = [pay(payer, lamports=SOL // 100)] * 63
    refusal = chain.refusal(chain.sign(payer, [*transfers, with_one_inner_call], 1))
    assert refusal.data["err"] == {"InstructionError": [63, "MaxInstructionTraceLengthExceeded"]}
    chain.send(chain.sign(payer, [*transfers[1:], with_one_inner_call], 1))


def test_logs_are_cut_at_10_000_bytes(chain, payer):
    transaction = chain.sign(payer, [Instruction(MEMO, b"a", [])] * 60, 1)
    result = chain.rpc("simulateTransaction", as_base64(transaction), {"encoding": "base64"})
    assert result["value"]["err"] is None
    assert "Log truncated" in result["value"]["logs"]


@pytest.mark.parametrize(
    ("version", "config", "fee"),
    [
        (0, None, 5_000 + 3),  # 1,000 units at 2,500 micro-lamports, rounded up
        (1, AMPLE, 5_000),  # v1 ignores those instructions
        (1, AMPLE | {"priority_fee": 777}, 5_777),
    ],
)
def test_priority_fee(chain, payer, version, config, fee):
    instructions = [set_compute_unit_limit(1_000), set_compute_unit_price(2_500), pay(payer)]
    transaction = chain.sign(payer, instructions, version, config=config)
    message = as_base64(to_bytes_versioned(transaction.message))
    assert chain.rpc("getFeeForMessage", message)["value"] == fee
    chain.send(transaction)
    assert chain.balance(payer.pubkey()) == 9 * SOL - fee


def test_recent_fees_give_each_slots_lowest_price(chain, payer):
    chain.advance(1)
    for price in (900, 400, 700):
        budget = [set_compute_unit_limit(1_000_000), set_compute_unit_price(price)]
        signature = chain.send(chain.sign(payer, [*budget, pay(payer)]))
    chain.advance(1)
    fees = chain.rpc("getRecentPrioritizationFees")
    assert len(fees) == 150
    assert fees[-1] == {"slot": chain.status(signature)["slot"], "prioritizationFee": 400}


@pytest.mark.parametrize(
    ("unset", "error"),
    [
        ("compute_unit_limit", {"InstructionError": [0, "ComputationalBudgetExceeded"]}),
        ("loaded_accounts_data_size_limit", "MaxLoadedAccountsDataSizeExceeded"),
    ],
)
def test_an_unset_v1_limit_is_zero(chain, payer, unset, error):
    transaction = chain.sign(payer, [pay(payer)], 1, config=AMPLE | {unset: None})
    assert chain.refusal(transaction).data["err"] == error
    assert chain.status(chain.send(transaction, skipPreflight=True))["err"] == error
    assert chain.balance(payer.pubkey()) == 10 * SOL - 5_000


@pytest.mark.parametrize(
    ("limit", "measure"),
    [
        ("compute_unit_limit", "unitsConsumed"),
        ("loaded_accounts_data_size_limit", "loadedAccountsDataSize"),
    ],
)
def test_v1_limits_are_exact(chain, payer, limit, measure):
    _, instruction = create_registry(payer)
    trial = as_base64(chain.sign(payer, [instruction], 1))
    needs = chain.rpc("simulateTransaction", trial, {"encoding": "base64"})["value"]
    assert needs["loadedAccountsDataSize"] > len(shipped_program())

    short = chain.sign(payer, [instruction], 1, config=AMPLE | {limit: needs[measure] - 1})
    assert chain.refusal(short).code == -32002
    chain.send(chain.sign(payer, [instruction], 1, config=AMPLE | {limit: needs[measure]}))


def test_v0_compute_limit(chain, payer):
    transaction = chain.sign(payer, [set_compute_unit_limit(299), pay(payer)])
    error = chain.refusal(transaction).data["err"]
    assert error == {"InstructionError": [1, "ComputationalBudgetExceeded"]}
    chain.send(chain.sign(payer, [set_compute_unit_limit(300), pay(payer)]))


@pytest.mark.parametrize(
    ("lamports", "error"),
    [
        (0, "AccountNotFound"),
        (5_999, "InsufficientFundsForFee"),
        (650_240 + 5_999, {"InsufficientFundsForRent": {"account_index": 0}}),
    ],
)
def test_a_payer_who_cannot_pay_lands_nothing(chain, lamports, error):
    poor = chain.funded(lamports)
    config = AMPLE | {"priority_fee": 1_000}
    transaction = chain.sign(poor, [Instruction(MEMO, b"a", [])], 1, config=config)
    assert chain.refusal(transaction).data["err"] == error
    assert chain.status(chain.send(transaction, skipPreflight=True)) is None
    assert chain.balance(poor.pubkey()) == lamports


def test_a_new_account_must_be_rent_exempt(chain, payer):
    minimum = chain.rpc("getMinimumBalanceForRentExemption", 0)
    refusal = chain.refusal(chain.sign(payer, [pay(payer, lamports=minimum - 1)]))
    assert refusal.data["err"] == {"InsufficientFundsForRent": {"account_index": 1}}
    chain.send(chain.sign(payer, [pay(payer, lamports=minimum)]))


def test_a_bad_signature_lands_nothing(chain, payer):
    message = chain.sign(payer, [pay(payer)]).message
    forged = VersionedTransaction.populate(message, [Signature.new_unique()])
    assert chain.refusal(forged).code == -32003
    assert chain.status(chain.send(forged, skipPreflight=True)) is None


@pytest.mark.parametrize(
    ("method", "item", "limit"),
    [
        ("getMultipleAccounts", Pubkey.default(), 100),
        ("getSignatureStatuses", Signature.default(), 256),
    ],
)
def test_request_limits(chain, method, item, limit):
    assert len(chain.rpc(method, [item] * limit)["value"]) == limit
    assert chain.error_code(method, [item] * (limit + 1)) == -32602


@pytest.mark.parametrize(("v1", "code"), [("inactive", -32002), ("unknown", -32602)])
def test_a_cluster_without_v1(tmp_path, v1, code):
    with still_chain(tmp_path, v1=v1) as chain:
        payer = chain.funded()
        assert chain.refusal(chain.sign(payer, [pay(payer)], 1)).code == code
        assert chain.refusal(padded(chain, payer, 1, 2_000)).code == code
        assert chain.status(chain.send(chain.sign(payer, [pay(payer)], 0)))["err"] is None
