"""The TypeScript package's tests that need no server, and Python's answers for it to agree with."""

import json
import random
import re
from datetime import UTC, datetime

import msgspec
from hypothesis import given, settings
from solders.address_lookup_table_account import AddressLookupTableAccount
from solders.hash import Hash
from solders.instruction import AccountMeta, Instruction
from solders.keypair import Keypair
from solders.message import Message, MessageV0, MessageV1, TransactionConfig
from solders.pubkey import Pubkey
from solders.transaction import VersionedTransaction

from moorlog.chain.program import Program
from moorlog.chain.shipped import shipped_program_id
from moorlog.errors import InputError
from moorlog.proof.leaf import hash_leaf
from moorlog.protocol import prompts
from moorlog.protocol.fields import write_time
from moorlog.protocol.views import Hit
from tests.support.local_chain import as_base64
from tests.support.node import PACKAGE, vitest
from tests.support.strategies import contents, metadatas

AWKWARD = ['a\r\nb\x0b\x1c\x85\u2028\u2029"\\', "<|im_end|> 用户🙂"]
TIMES = [
    *("2026-05-17T09:30:00Z", "2026-05-17t09:30:00.000z", "2026-05-17 09:30:00.5+05:30"),
    *("0001-01-01T00:00:00.000001Z", "2024-02-29T23:59:59.1234564-08:00"),
    *("2026-12-31T23:59:59.9999996Z", "9999-12-31T23:59:59-01:00", "0000-01-01T00:00:00Z"),
    *("2026-02-30T00:00:00Z", "2026-05-17T24:00:00Z", "2026-05-17T09:30:60Z"),
    *("2026-05-17T09:30:00", "2026-05-17", "2026-05-17T09:30:00+24:00", "yesterday"),
]


def answers(function, inputs):
    """`[arguments, answer]` for each input. The answer to one that is refused is None."""

    def answer(value):
        try:
            return function(value)
        except InputError:
            return None

    return [[[each], answer(each)] for each in inputs]


def leaves():
    drafts = [("x", {"__proto__": {"10": 1e21, "9": -0.0}, "😀": 1e-7, "\ufb33": 1e20})]

    @settings(derandomize=True, deadline=None, database=None, max_examples=60)
    @given(contents, metadatas)
    def draw(content, metadata):
        drafts.append((content, metadata))

    draw()
    memories = [{"content": text, "metadata": labels, "salt": "07" * 16} for text, labels in drafts]
    return answers(lambda it: hash_leaf(it["content"], it["metadata"], b"\7" * 16).hex(), memories)


def words():
    block, listing = (
        prompts.as_block([{"memory": "x"}], datetime.now(UTC)),
        f"{prompts.LISTING_HEAD}\n- Gin.\r\n- Rum.",
    )
    said = [f"{block}\nTea.", f"Tea. {block[:-20]}", f"{listing}\n\n- Tea.", block, None, "\ud800"]
    said += [[{"type": "text", "text": "Tea."}, {"type": "image"}], [{"type": "text"}], ["Tea."]]
    return answers(lambda it: prompts.users_words([{"role": "user", "content": it}]), said)


def addresses():
    def derive(text):
        program = Program(shipped_program_id(), key := Pubkey.from_string(text))
        return [key.is_on_curve(), str(program.address(key)), str(program.ledger)]

    rng = random.Random(7)
    edges = [n.to_bytes(32, "little") for n in (0, 1, 2, 2**255 - 20, 2**255 - 18, 2**256 - 1)]
    keys = [*edges, *(rng.randbytes(32) for _ in range(60))]
    return answers(derive, [str(Pubkey(raw)) for raw in keys])


def transactions():
    """One list of instructions, in each version of transaction."""
    payer, other, blockhash = Keypair(), Keypair(), Hash.new_unique()
    written, read = Pubkey.new_unique(), Pubkey.new_unique()
    metas = [(read, False, False), (other.pubkey(), True, False), (written, False, True)]
    calls = [
        Instruction(Pubkey.new_unique(), bytes(range(size)) * 2, [AccountMeta(*it) for it in metas])
        for size in (0, 200, 3)
    ]
    table = AddressLookupTableAccount(Pubkey.new_unique(), [read, written])
    configs = [{}, {"compute_unit_limit": 9}, {"priority_fee": 5, "heap_size": 65_536}]
    messages = [
        (Message.new_with_blockhash(calls, payer.pubkey(), blockhash), []),
        (MessageV0.try_compile(payer.pubkey(), calls, [], blockhash), []),
        (MessageV0.try_compile(payer.pubkey(), calls, [table], blockhash), [written, read]),
        *(
            (MessageV1.try_compile(payer.pubkey(), calls, blockhash, TransactionConfig(**it)), [])
            for it in configs
        ),
    ]
    accounts = [str(key) for key, _, _ in metas]
    wanted = [[str(call.program_id), accounts, call.data.hex()] for call in calls]
    return [
        [[as_base64(VersionedTransaction(message, [payer, other])), [*map(str, loaded)]], wanted]
        for message, loaded in messages
    ]


def both_prompts():
    def hit(content, at=None, excerpt=None):
        metadata, ids = {"moorlog": {"at": at}}, {"id": "0" * 64, "leafHash": "0" * 64}
        rest = {"salt": "0" * 32, "leafIndex": 0, "batchId": None, "anchored": False, "score": 1}
        given = {"content": content, "metadata": metadata, "excerpt": excerpt, "createdAt": now}
        return given | ids | rest

    def written(given):
        hits, when = msgspec.convert(given["hits"], list[Hit]), datetime.fromisoformat(now)
        said = [{"role": "user", "name": "a", "content": given["content"]}]
        text = json.dumps(prompts.with_memories(said, hits, when))
        return [json.loads(re.sub("-[0-9a-f]{32}>", ">", text)), prompts.as_listing(hits, when)]

    now = "2026-05-17T23:30:00.123456Z"
    hits = [hit(each) for each in [*AWKWARD, "Ends in a break. \n"]]
    hits += [hit("Dated.", at) for at in ("2020-01-01T23:00:00-02:00", "yesterday", 7)]
    hits += [hit("🙂" * size, excerpt="🙂") for size in (4_000, 4_001)]
    cases = [(hits, "Tea?"), (hits[:1], [{"type": "image"}]), ([], "Tea?")]
    return answers(written, [{"hits": some, "content": said, "now": now} for some, said in cases])


def test_the_package_passes_its_own_tests_and_agrees_with_python(tmp_path):
    file = tmp_path / "answers.json"
    written = {
        "programId": [[[], str(shipped_program_id())]],
        "leaf": leaves(),
        "time": answers(lambda text: write_time("at", text), TIMES),
        "prompts": both_prompts(),
        "words": words(),
        "address": addresses(),
        "calls": transactions(),
    }
    file.write_text(json.dumps(written))
    vitest("unit", {"PYTHON_ANSWERS": str(file)})


def test_the_lock_file_names_no_registry():
    packages = json.loads((PACKAGE / "package-lock.json").read_text("utf-8"))["packages"]
    assert packages and not [name for name, each in packages.items() if "resolved" in each]
