import json
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from moorlog.crypto.hashes import user_id_of
from moorlog.memory.writing import remember
from moorlog.ops.waiting import wait_until_anchored
from moorlog.proof.tree import root_of
from tests.support.logs import chain_tip, export, new_owner, query, vault_of, write
from tests.support.metrics import scrape
from tests.support.waiting import wait_for

NO_SECRETS = {"MOORLOG_MASTER_KEY": None, "MOORLOG_ADMIN_KEYPAIR": None}


def test_two_beats_and_two_workers_give_each_leaf_exactly_one_batch(stack):
    hurried = NO_SECRETS | {"MOORLOG_SWEEP_INTERVAL": "0.2", "MOORLOG_PAGE_SIZE": "4"}
    daemons = [stack.spawn(name, env=hurried) for name in ("worker", "worker", "beat", "beat")]
    vault, owners = vault_of(stack), [new_owner() for _ in range(12)]

    def is_well_under_way():
        ((finalized,),) = query(stack, "SELECT count(*) FROM batches WHERE state = 'finalized'")
        return finalized > 4 * len(owners) and all("sealed" in w.output() for w in daemons[:2])

    def keep_writing(_):
        deadline, written = time.monotonic() + 230, []
        while not is_well_under_way():
            assert time.monotonic() < deadline
            written += [remember(vault, owner, "a private thought").id for owner in owners]
            time.sleep(0.2)
        return written

    with ThreadPoolExecutor(3) as pool:
        acknowledged = {each for ids in pool.map(keep_writing, range(3)) for each in ids}
    wait_until_anchored(stack.engine)

    for owner in owners:
        leaves = [bytes.fromhex(view.id) for view in export(stack, owner)]
        acknowledged -= {leaf.hex() for leaf in leaves}
        batches = query(
            stack,
            """SELECT from_count, to_count, merkle_root, state FROM batches
               WHERE user_id = :user_id ORDER BY from_count""",
            user_id=user_id_of(owner),
        )
        cuts = [0, *(batch.to_count for batch in batches)]
        assert batches == [(a, b, root_of(leaves[:b]), "finalized") for a, b in pairwise(cuts)]
        assert chain_tip(stack, owner) == (cuts[-1], root_of(leaves))
    assert not acknowledged
    assert query(stack, "SELECT DISTINCT state FROM attempts") == [("finalized",)]
    for daemon in daemons:
        assert daemon.running
        events = [json.loads(line) for line in daemon.output().splitlines()]
        assert [event for event in events if event["level"] == "error"] == []
        assert "private thought" not in daemon.output()


def test_the_lag_climbs_until_a_sweep_is_sent_and_the_metrics_add_up_under_prefork(stack):
    url, payer = stack.env["MOORLOG_METRICS_URL"], str(stack.keys.authority.pubkey())
    funds = stack.rpc("getBalance", payer)["value"]
    first, second = new_owner(), new_owner()
    write(stack, first, 3)
    write(stack, second, 2)
    stack.spawn("worker", "--concurrency", 3, env=NO_SECRETS)  # and no beat

    before = wait_for(lambda: scrape(url))
    assert before["moorlog_unanchored_leaves"] == 5
    assert scrape(url)["moorlog_anchor_lag_seconds"] > before["moorlog_anchor_lag_seconds"] > 0

    assert stack.run("sweep", "--wait", "--owner", first).returncode == 0
    assert scrape(url)["moorlog_unanchored_leaves"] == 2
    assert stack.run("sweep", "--wait").returncode == 0

    left = stack.rpc("getBalance", payer)["value"]
    wait_for(lambda: scrape(url)[f"moorlog_payer_balance_lamports[{payer}]"] == left)
    after = scrape(url)
    assert after["moorlog_anchor_lag_seconds"] == after["moorlog_unanchored_leaves"] == 0
    assert after["moorlog_diverged_logs"] == after["moorlog_batches[sealed]"] == 0
    assert (
        after["moorlog_batches[finalized]"] == after["moorlog_transactions_total[finalized]"] == 2
    )
    assert after["moorlog_write_to_finalized_seconds_count"] == 5
    assert (
        after["moorlog_fees_lamports_total"] + after["moorlog_rent_lamports_total"] == funds - left
    )
    assert (
        after["moorlog_last_sweep_timestamp_seconds"]
        > before["moorlog_last_sweep_timestamp_seconds"]
    )
    assert not any(str(owner) in name for name in after for owner in (first, second))
