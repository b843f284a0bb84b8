"""What a lying server may say, and what a client must make of it.

`python -m tests.support.lies` writes it all to tests/client/cases, for every SDK to replay.
"""

import json
from pathlib import Path

from moorlog.chain.program import Commit
from tests.support.forgery import ELSEWHERE, FAKE, changed, invented
from tests.support.model_world import GENESIS, ME, OTHER, PROGRAM, World, key, memory, ok

FOLDER = Path(__file__).parents[1] / "client" / "cases"
LOG = [memory(f"memory {n}", n=n) for n in range(8)]
IDS = [each["id"] for each in LOG]
THEIRS = [memory("theirs"), memory("theirs too")]
REWRITTEN = [memory("rewritten"), *LOG[1:]]
FIRST, SECOND, THIRD = (f"2027-01-15T08:0{minute}:00Z" for minute in range(3))
LISTING = "GET /v1/memories"
GONE = {"status": 404, "body": {"error": "not found"}}
ERROR = {"verdict": "error"}


def honest(kind):
    """A log of six memories in two batches of three, and another owner's."""
    return World(kind).commit({ME: LOG[:3], OTHER: THEIRS[:1]}).commit({ME: LOG[:6]})


def false(step):
    return {"verdict": "false", "step": step}


def unknown(step):
    return {"verdict": "unknown", "step": step}


def pending(step):
    return {"verdict": "pending", "step": step}


def returns(**fields):
    return {"verdict": "ok", "result": fields}


def call(name, *arguments, expect, **answers):
    return {"call": name, "args": list(arguments), **answers, "expect": expect}


def proof_of(memory_id):
    return f"GET /v1/memories/{memory_id}/proof"


def told(bundle, expect, memory_id=None, api=(), **answers):
    """`verify` of a memory's id, when the server answers with this bundle."""
    memory_id = memory_id or bundle["proof"]["leaf"]
    api = {proof_of(memory_id): ok(bundle), **dict(api)}
    return call("verify", memory_id, expect=expect, api=api, **answers)


def saved(bundle, expect, **answers):
    return call("verifyBundle", bundle, expect=expect, **answers)


def listed(views, expect, name="verifyLog", **answers):
    api = answers.pop("api", {}) | {LISTING: ok({"memories": views, "next": None})}
    return call(name, expect=expect, api=api, **answers)


def no_history(world):
    return dict.fromkeys(world.transactions)


def bundles(kind):
    world = honest(kind)
    early, late, theirs = world.bundle(0), world.bundle(4), world.bundle(0, OTHER)
    # A ledger's checkpoint names the owner and the count, so those lies end sooner.
    at_the_link = false(2 if kind == "shared" else 4)
    yield "the truth", [
        told(early, returns(link="consistency", existedBy=FIRST, unchecked=[], leafIndex=0)),
        told(late, returns(link="tip", existedBy=SECOND, unchecked=[], batchCount=6)),
        call("verifyLog", expect=returns(anchoredCount=6, pendingCount=0, existedBy=SECOND)),
    ]  # fmt: skip
    for path, value, step in [
        ("memory.content", "memory 9", 1),
        ("memory.metadata", {"n": 9}, 1),
        ("memory.salt", "0" * 32, 1),
        ("memory.salt", "not a salt", 1),
        ("proof.leafIndex", 5, 2),
        ("proof.leafIndex", 2, 2),
        ("batchCount", 5, 2),
        ("batchCount", 2**50, 2),
        ("proof.directions", [not side for side in late["proof"]["directions"]], 2),
        ("proof.siblings.0", FAKE, 2),
        ("onchainRoot", FAKE, 3),
        ("onchainRoot", None, 3),
        ("registry", ELSEWHERE, 3),
        ("programId", ELSEWHERE, 3),
        ("owner", ELSEWHERE, 3),
        ("genesisHash", ELSEWHERE, 3),
        ("txSignature", ELSEWHERE, 4),
        ("txSignature", early["txSignature"], 4),
        ("consistency", [FAKE], 4),
    ]:
        name = f"{path} changed to {str(value)[:10]}"
        yield name, [told(changed(late, path, value), false(step), IDS[4])]
    yield "a wrong count that fits the path", [told(early | {"batchCount": 4}, at_the_link)]
    yield "a false consistency proof", [told(changed(early, "consistency.0", FAKE), false(4))]
    yield "another memory's bundle", [told(world.bundle(1), false(1), IDS[0])]
    yield "another owner's bundle", [told(theirs, false(3))]
    yield "the same, relabelled", [told(theirs | {"owner": str(ME)}, at_the_link)]
    unanchored = dict.fromkeys(["batchRoot", "batchCount", "txSignature", "ledger"])
    waiting = {name: unanchored.get(name, value) for name, value in late.items()}
    yield "not anchored yet", [told(waiting, pending(2))]
    forged = invented(early)
    tip = {"onchainRoot": forged["batchRoot"], "onchainCount": 2}
    yield "an invented tip", [told(forged | tip, at_the_link)]
    if kind == "accounts":
        yield "an invented batch", [told(forged | {"txSignature": None}, unknown(4))]


def links(kind):
    world = honest(kind)
    early, late = world.bundle(0), world.bundle(4)
    unlinked = early | {"consistency": None}
    by_transaction = returns(link="transaction", existedBy=FIRST, unchecked=["consistency"])
    yield "linked by its transaction alone", [told(unlinked, by_transaction)]
    anchored = early.get("ledger", {"size": 3, "root": early["batchRoot"]})
    commit = Commit(0, anchored["size"], bytes.fromhex(anchored["root"]), [bytes(32)])
    failure = {"InstructionError": [0, {"Custom": 6000}]}
    for name, address, err in [
        ("a transaction that failed", world.address(), failure),
        ("a transaction to another account", PROGRAM.address(OTHER), None),
    ]:
        signature = world.transaction(address, commit, err)
        transactions = {signature: world.transactions.pop(signature)}
        bundle = unlinked | {"txSignature": signature}
        yield name, [told(bundle, false(4), transactions=transactions)]

    forgotten = {"transactions": no_history(world)}
    spoiled = {request: ok({"proof": [FAKE]}) for request in world.api() if "from=" in request}
    yield "a node without history", [
        saved(late, returns(link="tip", existedBy=SECOND, unchecked=["txSignature"]), **forgotten),
        saved(unlinked, unknown(4), **forgotten),
        told(unlinked, unknown(4), api=spoiled, **forgotten),
        told(unlinked, returns(link="consistency", existedBy=SECOND), **forgotten),
    ]  # fmt: skip

    grown = honest(kind).commit({ME: LOG}).answers()
    unchecked = ["onchainRoot", "onchainCount", "consistency"]
    yield "saved bundles, after the log has grown", [
        saved(late, returns(link="transaction", existedBy=SECOND, unchecked=[]), **grown),
        saved(early, returns(link="transaction", unchecked=unchecked), **grown),
        saved(changed(early, "consistency.0", FAKE), false(4), **grown),
        saved(late | {"onchainRoot": FAKE}, false(4), **grown),
    ]  # fmt: skip
    nothing = dict.fromkeys(world.accounts)
    yield "a node that knows no registry", [told(late, unknown(3), accounts=nothing)]


def logs(kind):
    def renumbered(views):
        return [view | {"leafIndex": index} for index, view in enumerate(views)]

    views = honest(kind).views()
    planted = memory("planted")
    for name, lie, step in [
        ("a gap", views[:2] + views[3:], 2),
        ("a memory withheld", renumbered(views[:2] + views[3:]), 4),
        ("its end cut off", views[:3], 4),
        ("nothing", [], 4),
        ("its order reversed", renumbered(views[::-1]), 4),
        ("a memory replaced", [views[0] | planted | {"leafHash": planted["id"]}, *views[1:]], 4),
    ]:
        yield f"a log with {name}", [listed(lie, false(step))]

    empty = World(kind).commit({OTHER: THEIRS}).answers()
    empty["accounts"] = {str(PROGRAM.address(ME)): None} | empty["accounts"]
    yield "no log", [listed([], pending(3), **empty), listed(views, unknown(3), **empty)]


def erasures(kind):
    def erased(record, blank, by=None, is_anchored=True, **rest):
        record = memory("Erasure record.", moorlog=record)
        world = honest(kind).commit({ME: [*LOG[:6], record, LOG[7]]})
        views, world = world.views(), world if is_anchored else honest(kind)
        bare = {"content": None, "metadata": None, "salt": None, "erasedBy": by or record["id"]}
        for index in blank:
            views[index] |= bare | rest
        return {"views": views} | {
            name: answers for name, answers in world.answers().items() if name != "api"
        } | {"api": {k: v for k, v in world.api().items() if "/tip" in k}}  # fmt: skip

    def counts(erased, pending):
        return returns(erasedCount=erased, pendingErasedCount=pending)

    by_id, by_index = {"erases": [IDS[1]]}, {"erasesBefore": 6}
    for name, expect, answers in [
        ("erased by its id", returns(anchoredCount=8, erasedCount=1), erased(by_id, [1])),
        ("erased by its index", counts(6, pending=0), erased(by_index, range(6))),
        ("erased, pending", counts(6, pending=6), erased(by_index, range(6), is_anchored=False)),
        ("blanked with no record", false(1), erased(by_id, [2], FAKE)),
        ("blanked, and naming no record", false(1), erased(by_id, [2], erasedBy=None)),
        ("blanked, by a record that names another", false(1), erased(by_id, [1, 2])),
        ("blanked, by a memory that is no record", false(1), erased(by_id, [2], IDS[7])),
        ("blanked, by a record before it", false(1), erased({"erasesBefore": 99}, [7])),
        ("blanked only in part", false(1), erased(by_id, [1], salt="0" * 32)),
    ]:
        yield f"a memory {name}", [listed(expect=expect, **answers)]


def histories(kind):
    """Only a ledger can hold a rewrite, unless the program itself was changed."""
    world, first = honest(kind), call("verifyLog", expect=returns(anchoredCount=6))
    for name, log in [("the same length", 6), ("greater length", 8)]:
        later = honest(kind).commit({ME: REWRITTEN[:log]}).answers()
        yield f"a log rewritten at {name}", [
            first,
            call("verifyLog", expect=false(4), **later),
            call("verify", REWRITTEN[0]["id"], expect=false(4), **later),
        ]  # fmt: skip
    grown = honest(kind).commit({ME: LOG}).answers()
    behind = {"accounts": World(kind).commit({ME: LOG[:3], OTHER: THEIRS[:1]}).accounts}
    refusing = {request: GONE for request in grown["api"] if "/v1/consistency" in request}
    yield "a log that grows, and a node that falls behind", [
        told(world.bundle(4), returns(link="tip")),
        call("verify", IDS[7], expect=unknown(4), **grown | {"api": grown["api"] | refusing}),
        call("verify", IDS[7], expect=returns(link="tip", existedBy=THIRD), **grown),
        call("verifyLog", expect=returns(anchoredCount=8), **grown),
        call("verifyLog", expect=unknown(3), **behind),
    ]  # fmt: skip


def kinds(kind):
    """The other kind's proof. The operator has made it true of that kind's account, if it can."""
    other = honest("accounts" if kind == "shared" else "shared")
    answers = other.answers()
    if kind == "accounts":
        # Only `create_shared_registry` can make the program's account at this address.
        ledger = answers["accounts"][str(PROGRAM.ledger)] | {"owner": ELSEWHERE}
        answers["accounts"] = {str(PROGRAM.ledger): ledger}
    yield (
        "a proof for the other kind of registry",
        [call("verify", IDS[4], expect=false(3), **answers)],
    )
    relabelled = other.bundle(4) | {"version": 3 - other.bundle(4)["version"]}
    yield "the same, under this kind's version", [told(relabelled, false(1))]


def tips():
    world = honest("shared")
    size, address = world.sizes[-1], str(PROGRAM.ledger)
    true, stale, theirs = world.tip_proof(), world.tip_proof(3), world.tip_proof(owner=OTHER)
    foreign = World("shared").commit({ME: LOG[:3], OTHER: THEIRS}).commit({ME: LOG[:4]})
    as_now = {name: true[name] for name in ("ledgerSize", "ledgerRoot")}
    path = ("mapSiblings", "endsIn")
    for name, lie in [
        ("a stale head", stale),
        ("a stale head, relabelled", stale | as_now),
        ("a foreign head", foreign.tip_proof() | as_now),
        ("a checkpoint for a head", true | {"head": true["endsIn"]}),
        ("no head", true | {"head": None}),
        ("an older tip, by its older path", true | {name: stale[name] for name in path}),
        ("an older tip, by today's path", true | {"endsIn": stale["endsIn"]}),
        ("no log, by an empty end", true | {"endsIn": None}),
        ("no log, by an empty map", true | {"mapSiblings": [], "endsIn": None}),
        ("no log, by another owner's path", theirs),
    ]:
        api = {f"GET /v1/tip?size={size}": ok(lie)}
        yield name, [
            call("verify", IDS[0], expect=false(3), api=api),
            listed(world.views()[: 3 * ("no log" not in name)], false(3), api=api),
        ]  # fmt: skip
    for field, value in [("index", 0), ("size", 4), ("root", FAKE), ("siblings.0", FAKE)]:
        bundle = changed(world.bundle(4), f"ledger.{field}", value)
        yield f"ledger.{field} changed", [told(bundle, false(2))]
    yield "no path to the ledger", [told(world.bundle(4) | {"ledger": None}, false(2))]

    for name, cheat, memory_id in [
        ("a tip that the map hides", honest("shared").commit({ME: LOG}, hidden=True), IDS[7]),
        ("a log that the map hides", World("shared").commit({ME: LOG[:3]}, hidden=True), IDS[0]),
    ]:
        yield name, [call("verify", memory_id, expect=false(4), **cheat.answers())]
    for name, log in [("shortened", LOG[:3]), ("rewritten", REWRITTEN)]:
        later = honest("shared").commit({ME: log}).answers()
        later["api"][proof_of(IDS[4])] = ok(world.bundle(4))
        yield f"a batch of a log since {name}", [call("verify", IDS[4], expect=false(4), **later)]
    shortened = honest("shared").commit({ME: LOG[:3]}).answers()
    yield "a log shortened", [
        call("verifyLog", expect=returns(anchoredCount=6)),
        call("verifyLog", expect=false(4), **shortened),
    ]  # fmt: skip

    states = [world.accounts[address]]
    for logs in {ME: LOG[:7]}, {OTHER: THEIRS}, {ME: LOG}:
        states.append(world.commit(logs).accounts[address])
    moving = world.answers() | {"accounts": {address: states}}
    yield "a ledger that moves at every read", [
        call("verify", IDS[0], expect=returns(existedBy=FIRST), **moving),
        call("verifyLog", expect=returns(erasedCount=0), **moving),
    ]  # fmt: skip
    dropped = moving | {"api": moving["api"] | {f"GET /v1/tip?size={size}": GONE}}
    yield "a map that the server no longer keeps", [
        call("verify", IDS[0], expect=returns(existedBy=FIRST), **dropped),
        call("verifyLog", expect=returns(erasedCount=0), **dropped),
    ]  # fmt: skip
    withheld = {f"GET /v1/tip?size={size}": GONE}
    yield "a map withheld", [call("verifyLog", expect=unknown(3), api=withheld)]


def answers_without_proofs():
    views = honest("accounts").views()
    new = memory("new")
    receipt = {"id": new["id"], "leafHash": new["id"], "leafIndex": 6, "salt": new["salt"]}
    for name, lie, expect in [
        ("a true receipt", {}, returns(leafIndex=6)),
        ("a receipt with another id", {"id": FAKE}, false(1)),
        ("a receipt with another salt", {"salt": "0" * 32}, false(1)),
    ]:
        answer = {"status": 201, "body": receipt | {"metadata": {}} | lie}
        yield name, [call("remember", "new", expect=expect, api={"POST /v1/memories": answer})]
    hits = ok({"hits": [views[0] | {"content": "planted", "score": 1}], "next": None})
    yield "a planted hit", [call("recall", "", expect=false(1), api={"POST /v1/recall": hits})]
    yield (
        "a listing with other metadata",
        [listed([views[0] | {"metadata": {}}], false(1), "memories")],
    )
    another = {f"GET /v1/memories/{IDS[0]}": ok(views[1])}
    yield "another memory than was asked for", [call("get", IDS[0], expect=false(1), api=another)]
    page = ok({"memories": [], "hits": [], "next": "1"})
    endless = {LISTING: page, "POST /v1/recall": page}
    yield "pages that never end", [
        call("verifyLog", expect=ERROR, api=endless),
        call("recall", "", expect=ERROR, api=endless),
    ]  # fmt: skip
    address = str(PROGRAM.address(ME))
    foreign = honest("accounts").accounts[address] | {"owner": str(key("imitator").pubkey())}
    for name, account, expect in [("foreign", foreign, false(3)), ("missing", None, unknown(3))]:
        step = call("verify", IDS[4], expect=expect, accounts={address: account})
        yield f"the owner's account is {name}", [step]


def _without_what_stays(step, world):
    """A step keeps only the answers that differ from its world's, and that its call may need."""
    kept = dict(step)
    for part in "api", "accounts", "transactions":
        answers = {
            name: answer
            for name, answer in step.get(part, {}).items()
            if answer != world[part].get(name)
            and (not name.endswith("/proof") or name in map(proof_of, step["args"]))
            and (name != LISTING or step["call"] in ("verifyLog", "memories"))
            and (part != "api" or step["call"] != "verifyBundle")
        }
        kept.pop(part, None)
        kept |= {part: answers} if answers else {}
    return kept


def files():
    """The text of each file, by its name."""
    trusted = {"programId": str(PROGRAM.id), "registry": str(PROGRAM.registry), "owner": str(ME)}
    texts = {}
    for kind, own in [("accounts", answers_without_proofs), ("shared", tips)]:
        world = {"trusted": trusted, "genesisHash": GENESIS} | honest(kind).answers()
        groups = [each(kind) for each in (bundles, links, logs, erasures, histories, kinds)]
        cases = [
            {"name": name, "steps": [_without_what_stays(step, world) for step in steps]}
            for group in [*groups, own()]
            for name, steps in group
        ]
        lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
        start = json.dumps(world, separators=(",", ":"))
        texts[f"{kind}.json"] = f'{{"world":{start},\n"cases":[\n{lines}\n]}}\n'
    return texts


if __name__ == "__main__":
    for name, text in files().items():
        (FOLDER / name).write_text(text)
