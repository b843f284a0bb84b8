"""The shapes of requests and answers, judged by solana-py wherever it has the method."""

import asyncio
import random

import httpx2
import pytest
from solana.rpc.async_api import AsyncClient
from solana.rpc.core import RPCException
from solders.keypair import Keypair
from solders.pubkey import Pubkey
from solders.signature import Signature

from moorlog.chain.program import Program, Registry, UserCommit
from moorlog.chain.shipped import shipped_program, shipped_program_id
from moorlog.dev.chain import wire
from tests.support.local_chain import SOL, pay

PROGRAM_ID = shipped_program_id()


@pytest.fixture
def ask(chain):
    """Calls a method of solana-py's client."""
    with asyncio.Runner() as runner:
        client = AsyncClient(chain.rpc.url)
        yield lambda method, *args, **options: runner.run(getattr(client, method)(*args, **options))
        runner.run(client.close())


@pytest.fixture
def program(chain, payer):
    program = Program.created_by(PROGRAM_ID, payer.pubkey())
    chain.send(chain.sign(payer, [program.create_registry(payer.pubkey(), payer.pubkey())]))
    chain.advance()
    return program


def test_solana_py_reads_the_cluster(chain, ask):
    assert ask("is_connected")
    assert str(ask("get_genesis_hash").value) == chain.rpc("getGenesisHash")
    assert "moorlog" in ask("get_version").value.solana_core
    epoch = ask("get_epoch_info").value
    assert epoch.absolute_slot == ask("get_slot").value != epoch.block_height
    assert ask("get_block_height").value == epoch.block_height
    assert ask("get_latest_blockhash").value.last_valid_block_height == epoch.block_height + 150
    assert ask("get_minimum_balance_for_rent_exemption", 0).value == 650_240
    assert len(ask("get_recent_prioritization_fees").value) == 150


def test_equal_airdrops_both_land(chain, ask):
    address = Keypair().pubkey()
    signatures = [ask("request_airdrop", address, SOL).value for _ in range(2)]
    chain.advance()
    assert ask("get_balance", address).value == 2 * SOL
    assert [s.err for s in ask("get_signature_statuses", signatures).value] == [None, None]


@pytest.mark.parametrize("version", ["legacy", 0, 1])
def test_solana_py_sends_and_reads_back(chain, ask, payer, program, version):
    owner = Keypair().pubkey()
    transaction = chain.sign(payer, [program.open(payer.pubkey(), payer.pubkey(), owner)], version)
    assert ask("get_fee_for_message", transaction.message).value == 5_000
    units = ask("simulate_transaction", transaction).value.units_consumed
    signature = ask("send_transaction", transaction).value
    chain.advance()

    def read(encoding):
        return ask(
            "get_transaction", signature, encoding, max_supported_transaction_version=1
        ).value

    assert read("base64").transaction.transaction == transaction
    parsed = read("json").transaction
    assert parsed.transaction.message.account_keys == transaction.message.account_keys
    assert (parsed.meta.fee, parsed.meta.compute_units_consumed) == (5_000, units)
    assert len(parsed.meta.inner_instructions) == 1
    address = program.address(owner)
    assert [r.signature for r in ask("get_signatures_for_address", address).value] == [signature]
    assert UserCommit.decode(ask("get_account_info", address).value.data).owner == owner
    registry, missing = ask("get_multiple_accounts", [program.registry, owner]).value
    assert (Registry.decode(registry.data).admin, missing) == (payer.pubkey(), None)


def test_solana_py_parses_refusals(chain, ask, payer):
    with pytest.raises(RPCException) as caught:
        ask("send_transaction", chain.sign(payer, [pay(payer, lamports=99 * SOL)]))
    assert caught.value.args[0].data.err.err.code == 1
    with pytest.raises(RPCException, match="Too many inputs"):
        ask("get_multiple_accounts", [PROGRAM_ID] * 101)


@pytest.mark.parametrize(("version", "supported"), [(0, None), (1, None), (1, 0)])
def test_a_newer_transaction_than_the_client_supports(chain, payer, version, supported):
    signature = chain.send(chain.sign(payer, [pay(payer)], version))
    chain.advance()
    too_old = {"maxSupportedTransactionVersion": supported}
    assert chain.error_code("getTransaction", signature, too_old) == -32015
    enough = {"maxSupportedTransactionVersion": version}
    assert chain.rpc("getTransaction", signature, enough)["version"] == version


def test_program_accounts(chain, payer, program):
    final, recent = Keypair().pubkey(), Keypair().pubkey()
    for owner in (final, recent):
        chain.advance()
        chain.send(chain.sign(payer, [program.open(payer.pubkey(), payer.pubkey(), owner)]))

    def owners(commitment, size=129):
        config = {
            "commitment": commitment,
            "encoding": "base58",
            "filters": [{"dataSize": size}, {"memcmp": {"offset": 8, "bytes": program.registry}}],
            "dataSlice": {"offset": 40, "length": 32},
            "withContext": True,
        }
        found = chain.rpc("getProgramAccounts", PROGRAM_ID, config)["value"]
        return sorted(each["account"]["data"][0] for each in found)

    assert owners("finalized") == [str(final)]
    assert owners("processed") == sorted([str(final), str(recent)])
    assert owners("processed", size=128) == []


def test_signatures_for_an_address_page_across_memory_and_disk(chain, payer):
    sent = []
    for _ in range(8):
        sent.insert(0, chain.send(chain.sign(payer, [pay(payer)])))
        chain.advance(1)

    def page(**config):
        config["commitment"] = "confirmed"
        return [
            r["signature"] for r in chain.rpc("getSignaturesForAddress", payer.pubkey(), config)
        ]

    assert page() == sent
    assert page(limit=5) == sent[:5]
    assert page(before=sent[0], until=sent[6]) == sent[1:6]
    assert page(before=sent[4], limit=2) == sent[5:7]
    assert page(before=Signature.new_unique()) == []


def test_the_upgrade_authority_can_be_read(chain, ask):
    address = Pubkey(ask("get_account_info", PROGRAM_ID).value.data[4:])
    data = ask("get_account_info", address).value.data
    assert (data[12], data[45:]) == (0, shipped_program())

    authority = Keypair().pubkey()
    chain.rpc("local_setUpgradeAuthority", authority)
    assert ask("get_account_info", address).value.data[12:45] == b"\x01" + bytes(authority)
    chain.rpc("local_setUpgradeAuthority", None)
    assert ask("get_account_info", address).value.data == data


@pytest.mark.parametrize(
    "call",
    [
        ("getBalance",),
        ("getBalance", "not a key"),
        ("getBalance", 7),
        ("getSlot", {"commitment": "soon"}),
        ("getSlot", {}, {}),
        ("getTransaction", "short"),
        ("isBlockhashValid", "0"),
        ("getFeeForMessage", "AAAA"),
        ("getFeeForMessage", ""),
        ("sendTransaction", "!", {"encoding": "base64"}),
        ("sendTransaction", "", {"encoding": "base64"}),
        ("sendTransaction", "0O"),
    ],
)
def test_bad_parameters(chain, call):
    assert chain.error_code(*call) == -32602


def test_spoiled_transactions_are_refused_cleanly(chain, payer):
    rng = random.Random(7)
    for version in ["legacy", 0, 1] * 100:
        spoiled = bytearray(bytes(chain.sign(payer, [pay(payer)], version)))
        spoiled[rng.randrange(len(spoiled))] ^= 1 << rng.randrange(8)
        assert chain.refusal(spoiled).code in (-32602, -32003)


def test_the_envelope(chain):
    with httpx2.Client(base_url=chain.rpc.url, trust_env=False, verify=False) as http:
        batch = [
            {"jsonrpc": "2.0", "id": "a", "method": "getHealth"},
            {"jsonrpc": "2.0", "id": 2, "method": "getNothing"},
            {"id": 3},
        ]
        healthy, unknown, invalid = http.post("/", json=batch).json()
        assert healthy == {"jsonrpc": "2.0", "id": "a", "result": "ok"}
        assert (unknown["error"]["code"], invalid["error"]["code"]) == (-32601, -32600)
        broken = http.post("/", content="{", headers={"Content-Type": "application/json"})
        assert broken.json()["error"]["code"] == -32700
        assert http.post("/", content="{}").status_code == 415


def test_base58_agrees_with_solders():
    rng = random.Random(1)
    for zeros in range(33):
        data = bytes(zeros) + rng.randbytes(32 - zeros)
        assert wire.to_base58(data) == str(Pubkey(data))
        assert wire.decode(str(Pubkey(data)), "base58") == data
