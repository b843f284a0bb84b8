"""The browser's verifier, held to the published vectors and to the Python one."""

import json
import random
from base64 import b64decode
from hashlib import sha256
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from solders.address_lookup_table_account import AddressLookupTableAccount
from solders.hash import Hash
from solders.instruction import AccountMeta, Instruction
from solders.keypair import Keypair
from solders.message import Message, MessageV0, MessageV1, TransactionConfig
from solders.pubkey import Pubkey
from solders.transaction import VersionedTransaction

from moorlog.chain.program import Commit, Program
from moorlog.errors import InputError
from moorlog.proof import tree
from moorlog.proof.bundle import Bundle, VerificationError
from moorlog.proof.leaf import hash_leaf
from tests.support import rfc9162
from tests.support.forgery import ELSEWHERE, FAKE, changed, invented, land_and_fail
from tests.support.local_chain import as_base64
from tests.support.logs import anchor, new_owner, prove, verify, write
from tests.support.shared import SHARED, needs_shared
from tests.support.strategies import contents, metadatas

MODULES = ["address", "bundle", "bytes", "chain", "leaf", "transaction", "tree", "verifier"]


@pytest.fixture(scope="module")
def tab(browser, api):
    page = browser.new_page()
    page.goto(api.url)
    load = "async (name) => Object.assign(globalThis, await import(`./web/${name}.js`))"
    page.evaluate(f"async (names) => void await Promise.all(names.map({load}))", MODULES)
    return page


@pytest.fixture(scope="module")
def each(tab):
    """Maps a JavaScript function over JSON values, one after another."""

    def each(function, values):
        script = f"""async (json) => {{
            const results = [];
            for (const value of JSON.parse(json)) results.push(await ({function})(value));
            return JSON.stringify(results);
        }}"""
        return json.loads(tab.evaluate(script, json.dumps(values)))

    return each


def refusal_of(call):
    return f"(c) => {call}.then(() => false, (e) => e instanceof ProofError || e.stack)"


INCLUSION = refusal_of("checkInclusion(c.leaf, c.index, c.proof, c.tip)")
CONSISTENCY = refusal_of("checkConsistency(c.old, c.tip, c.proof)")


def test_the_worked_examples(each):
    examples = json.loads((Path(__file__).parents[1] / "proof" / "leaf.json").read_text("utf-8"))
    grow = """async (memory) => {
        globalThis.grown ??= new Frontier();
        await grown.append(await hashLeaf(memory));
        return [await hashLeaf(memory), await grown.root()];
    }"""
    assert each(grow, examples) == [[it["leaf"], it["rootSoFar"]] for it in examples]


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.tuples(contents, metadatas), min_size=5, max_size=10))
def test_any_leaf_agrees_with_python(each, drafts):
    drafts = [*drafts, ("x", {"__proto__": {"10": 1e21, "9": -0.0}, "😀": 1e-7, "\ufb33": 1e20})]
    memories = [{"content": text, "metadata": labels, "salt": "07" * 16} for text, labels in drafts]
    assert each("hashLeaf", memories) == [hash_leaf(*draft, b"\7" * 16).hex() for draft in drafts]


@needs_shared
def test_canonical_form_agrees_with_the_published_vectors(each):
    inputs = sorted((SHARED / "vectors" / "rfc8785" / "input").iterdir())
    wanted = [(path.parents[1] / "output" / path.name).read_text("utf-8") for path in inputs]
    texts = [path.read_text("utf-8") for path in inputs]
    assert each("(text) => canonical(JSON.parse(text))", texts) == wanted != []


@needs_shared
@pytest.mark.parametrize("kind", ["inclusion", "consistency"])
def test_proofs_agree_with_the_published_vectors(each, kind):
    def hexed(text):
        return b64decode(text).hex()

    def shaped(case):
        proof = {"proof": list(map(hexed, case["proof"] or []))}
        if kind == "inclusion":
            tip = {"size": case["treeSize"], "root": hexed(case["root"])}
            return proof | {"leaf": hexed(case["leafHash"]), "index": case["leafIdx"], "tip": tip}
        old, tip = ({"size": case[f"size{n}"], "root": hexed(case[f"root{n}"])} for n in (1, 2))
        return proof | {"old": old, "tip": tip}

    paths = (SHARED / "vectors" / "rfc6962" / kind).rglob("*.json")
    cases = [json.loads(path.read_text()) for path in paths]
    refused = each(INCLUSION if kind == "inclusion" else CONSISTENCY, list(map(shaped, cases)))
    assert refused == [case["wantErr"] for case in cases] and len(cases) > 50


def test_every_proof_in_a_small_log_passes_and_no_spoiled_one(each):
    leaves = [sha256(bytes([n])).digest() for n in range(13)]
    tips = {n: {"size": n, "root": rfc9162.root(leaves[:n]).hex()} for n in range(1, 14)}

    def cases(spans, **rest):
        proof = [rfc9162.root(leaves[start:end]).hex() for start, end in spans]
        spoiled = [[*proof[:at], FAKE, *proof[at + 1 :]] for at in range(len(proof) + 1)]
        return [rest | {"proof": it, "isSpoiled": it != proof} for it in [proof, *spoiled]]

    included, linked = [], []
    for size, tip in tips.items():
        for at in range(size):
            included += cases(
                tree.inclusion_spans(at, size), leaf=leaves[at].hex(), index=at, tip=tip
            )
            linked += cases(tree.consistency_spans(at + 1, size), old=tips[at + 1], tip=tip)
    assert each(INCLUSION, included) == [case["isSpoiled"] for case in included]
    assert each(CONSISTENCY, linked) == [case["isSpoiled"] for case in linked]


def test_addresses_agree_with_solders(each):
    rng = random.Random(7)
    edges = [n.to_bytes(32, "little") for n in (0, 1, 2, 2**255 - 20, 2**255 - 18, 2**256 - 1)]
    keys = [Pubkey(raw) for raw in [*edges, *(rng.randbytes(32) for _ in range(60))]]
    program = Program(keys[-1], keys[-2])
    chain = json.dumps({"programId": str(program.id), "registry": str(program.registry)})
    derive = f"async (key) => [isOnCurve(parseKey(key)), await new Chain({chain}).addressOf(key)]"
    wanted = [[key.is_on_curve(), str(program.address(key))] for key in keys]
    assert each(derive, list(map(str, keys))) == wanted
    assert min(program.find_address(key)[1] for key in keys) < 253


def test_each_version_of_transaction_decodes_as_it_was_built(each):
    payer, other, blockhash = Keypair(), Keypair(), Hash.new_unique()
    written, read = new_owner(), new_owner()
    metas = [(read, False, False), (other.pubkey(), True, False), (written, False, True)]
    calls = [
        Instruction(new_owner(), bytes(range(size)) * 2, [AccountMeta(*meta) for meta in metas])
        for size in (0, 200, 3)
    ]
    table = AddressLookupTableAccount(new_owner(), [read, written])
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
    sent = [
        [as_base64(VersionedTransaction(message, [payer, other])), list(map(str, loaded))]
        for message, loaded in messages
    ]
    decode = """([bytes, loaded]) =>
        callsIn(fromBase64(bytes), loaded).map((c) => [c.programId, c.accounts, toHex(c.data)])"""
    accounts = [str(key) for key, _, _ in metas]
    wanted = [[str(call.program_id), accounts, call.data.hex()] for call in calls]
    assert each(decode, sent) == [wanted] * len(messages)


@pytest.fixture(scope="module")
def truth(api):
    """Bundles of a log in two batches of three, a pending one, and another owner's."""
    stack, owner, other = api.stack, new_owner(), new_owner()
    write(stack, other)
    for _ in range(2):
        write(stack, owner, 3)
        anchor(stack)
    write(stack, owner)
    wanted = [(owner, 0), (owner, 4), (owner, 6), (other, 0)]
    return owner, *(prove(stack, *which).to_dict() for which in wanted)


@pytest.fixture(scope="module")
def judge(api, each, truth):
    """The browser's answer to a bundle's text: its link, or its verdict and step."""
    program = api.stack.program
    chain = {"programId": str(program.id), "registry": str(program.registry)}
    script = """async ({text, chain, owner, id}) => {
        try {
            return (await verifyBundle(parseBundle(text), new Chain(chain), owner, id)).link;
        } catch (error) {
            if (error instanceof VerificationError) return `${error.verdict} ${error.step}`;
            return error.message.split(":")[0];
        }
    }"""

    def judge(text, memory_id=None, rpc_url=api.stack.rpc.url):
        case = {"text": text, "chain": chain | {"rpcUrl": rpc_url}, "id": memory_id}
        return each(script, [case | {"owner": str(truth[0])}])[0]

    return judge


def test_both_verifiers_give_each_lie_the_same_answer(api, truth, judge):
    owner, early, late, pending, theirs = truth
    forged, unlinked = invented(early), early | {"consistency": None}
    failed = land_and_fail(api.stack, owner, Commit(0, 2, bytes.fromhex(forged["batchRoot"]), []))
    names = ["registry", "programId", "owner", "genesisHash"]
    bundles = {
        "tip": [late],
        "consistency": [early],
        "transaction": [unlinked, changed(early, "consistency.0", FAKE)],
        "pending 2": [pending],
        "false 1": [
            changed(late, "memory.content", "memory 9"),
            changed(late, "memory.content", "\ud800"),
            changed(late, "memory.metadata", {"n": 9}),
            changed(late, "memory.salt", "0" * 32),
        ],
        "false 2": [
            *(changed(late, "proof.leafIndex", index) for index in (2, 5, 6)),
            *(changed(late, "batchCount", count) for count in (0, 5, 2**50)),
            changed(late, "proof.directions", lambda sides: [not side for side in sides]),
            changed(late, "proof.siblings.0", FAKE),
            changed(late, "proof.siblings", lambda hashes: [*hashes, FAKE]),
        ],
        "false 3": [theirs, late | {"onchainRoot": FAKE}, *(late | {n: ELSEWHERE} for n in names)],
        "false 4": [
            early | {"batchCount": 4},
            theirs | {"owner": str(owner)},
            forged | {"onchainRoot": forged["batchRoot"], "onchainCount": 2},
            forged | {"txSignature": failed},
            changed(forged, "proof", lambda it: it | {"leafIndex": 4, "directions": [True]})
            | {
                "batchCount": 5,
                "batchRoot": tree.hash_node(
                    *map(bytes.fromhex, [FAKE, early["proof"]["leaf"]])
                ).hex(),
            },
            unlinked | {"txSignature": late["txSignature"]},
            unlinked | {"txSignature": ELSEWHERE},
        ],
        "unknown 4": [
            forged | {"txSignature": None},
            unlinked | {"txSignature": str(Keypair().sign_message(b""))},
        ],
        "not a proof bundle": [
            [],
            None,
            late | {"version": 2},
            late | {"batchCount": 2**53},
            changed(late, "memory.note", "unhashed"),
            changed(late, "memory.metadata", []),
            changed(late, "memory.salt", "not a salt"),
            changed(late, "proof.leaf", str.upper),
            changed(late, "proof.directions", lambda sides: list(map(int, sides))),
        ],
    }
    cases = [(wanted, json.dumps(it)) for wanted, group in bundles.items() for it in group]
    twice = json.dumps(late).replace('"content"', '"c\\u006fntent": "a lie", "content"')
    cases += [("not a proof bundle", text) for text in (twice, "", json.dumps(late)[:-1])]

    def python(text):
        try:
            return verify(api.stack, Bundle.from_json(text), owner).link
        except VerificationError as error:
            return f"{error.verdict} {error.step}"
        except InputError as error:
            return str(error).split(":")[0]

    for wanted, text in cases:
        assert (judge(text), python(text)) == (wanted, wanted), text
    assert judge(json.dumps(late), early["proof"]["leaf"]) == "false 1"


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        (lambda account: account, "tip"),
        (lambda account: account | {"owner": ELSEWHERE}, "false 3"),
        (lambda account: account | {"data": ["A" * 172, "base64"]}, "false 3"),
        (lambda account: None, "unknown 3"),
        (lambda account: "garbage", "unknown 3"),
    ],
)
def test_the_account_must_be_the_programs(api, tab, truth, judge, change, wanted):
    def answer(route):
        call = route.request.post_data_json
        result = api.stack.rpc(call["method"], *call["params"])
        if call["method"] == "getMultipleAccounts":
            assert call["params"][1]["commitment"] == "finalized"
            result["value"] = list(map(change, result["value"]))
        route.fulfill(json={"result": result})

    tab.route("**/node", answer)
    assert judge(json.dumps(truth[2]), rpc_url=f"{api.url}/node") == wanted


def test_without_a_node_the_answer_is_unknown(api, truth, judge):
    for rpc_url in ("", "/v1/site", f"{api.url}/no-node"):
        assert judge(json.dumps(truth[2]), rpc_url=rpc_url) == "unknown 3"
