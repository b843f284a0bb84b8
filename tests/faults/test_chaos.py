"""MOORLOG_TEST_CHAOS=long runs the long form, and MOORLOG_TEST_SEED chooses other faults."""

import os
from collections import defaultdict
from functools import cache

import pytest

from moorlog.chain.gateway import Gateway
from moorlog.client.verifier import verify_bundle
from moorlog.memory import proving
from tests.support.chaos import Chaos, Writers
from tests.support.daemons import Daemons
from tests.support.erasure import erased_ids
from tests.support.examiner import examine
from tests.support.invariants import Checker
from tests.support.logs import export, new_owner, query, vault_of
from tests.support.waiting import wait_for

IS_LONG = os.environ.get("MOORLOG_TEST_CHAOS") == "long"
SEED = int(os.environ.get("MOORLOG_TEST_SEED", "1"))
USERS, FAULTS, FAULTS_AT_ONCE = (200, 1_000, 24) if IS_LONG else (12, 30, 3)


@pytest.mark.timeout(3_600 if IS_LONG else 240)
@pytest.mark.both_kinds
def test_chaos_loses_nothing_and_forks_nothing(stack, proxy):
    stack.env["MOORLOG_PAGE_SIZE"] = "10"
    daemons, checker = Daemons(stack, concurrency=2), Checker(stack)
    chaos, owners = Chaos(daemons, proxy, SEED), [new_owner() for _ in range(USERS)]
    with Writers(stack, proxy, owners, SEED) as writers:
        wait_for(lambda: proxy.heard("sendTransaction"))
        rounds = 0
        while rounds < len(chaos.upheavals) or chaos.struck.total() < FAULTS:
            chaos.strike(FAULTS_AT_ONCE)
            checker.check()
            rounds += 1
        wait_for(lambda: len({owner for owner, _ in writers.receipts}) == USERS)
        wait_for(lambda: writers.erased)

    chaos.expire()  # or the end would wait two minutes for the transactions that can't land
    daemons.drain()
    checker.check()
    proved = prove_all(stack, owners)
    for owner, receipt in writers.receipts:
        assert proved[owner][receipt.leaf_index] == receipt.id
    wait_for(lambda: not query(stack, "SELECT FROM erasure_orders"))
    examiner = examine(stack)
    for owner, view in writers.erased:
        assert view.id in erased_ids(stack, owner) and not examiner.finds(owner, view)
    audit = stack.run("audit", env={"MOORLOG_RPC_URL": stack.rpc.url})
    assert audit.returncode == 0, audit.stdout + audit.stderr
    assert proxy.api_key not in daemons.output()

    outcomes = dict(query(stack, "SELECT state, count(*) FROM attempts GROUP BY 1"))
    (batches,) = query(stack, "SELECT count(*) FROM batches")
    print(f"\nseed {SEED}: {chaos.struck.total()} faults in {rounds} rounds: {dict(chaos.struck)}")
    print(f"{len(writers.receipts)} memories of {USERS} users in {batches[0]} batches; {outcomes}")
    print(audit.stdout)


def prove_all(stack, owners):
    """The ids of each owner's memories. All but the erased are verified against the chain."""
    vault, proved = vault_of(stack), defaultdict(list)
    with Gateway.at(stack.rpc.url) as gateway:
        gateway.genesis_hash = cache(gateway.genesis_hash)
        gateway.accounts = _asking_once(gateway.accounts)
        for owner in owners:
            for view in export(stack, owner):
                if not view.erased_by:
                    bundle = proving.prove(vault, gateway, stack.program, owner, view)
                    assert verify_bundle(bundle, gateway, stack.program, owner).memory_id == view.id
                proved[owner].append(view.id)
    return proved


def _asking_once(accounts):
    """Nothing is being committed any more, so each account is read only once."""
    cached = cache(accounts)
    return lambda addresses, *rest, **options: cached(tuple(addresses), *rest, **options)
