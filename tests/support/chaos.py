"""Seeded faults for a running deployment, and writers that go on through them.

The seed fixes which faults come in which order. Where each one strikes depends on timing.
"""

import random
import threading
from collections import Counter
from contextlib import suppress

import psycopg
from sqlalchemy.exc import DBAPIError

from moorlog.memory.erasing import erase
from moorlog.memory.reading import find
from moorlog.memory.writing import remember
from tests.support import proxy as faults
from tests.support.deployment import FAST_CHAIN, LAMPORTS
from tests.support.logs import query, vault_of
from tests.support.waiting import wait_for

# A name, the fault, the method that it waits for (None: any), and its weight.
SPOILERS = [
    ("unheard", faults.unheard, None, 6),
    ("answer lost", faults.after(faults.unheard), None, 6),
    ("HTML page", faults.html_page(502), None, 4),
    ("answer cut short", faults.cut_short, None, 4),
    ("error without data", faults.error(-32005, "Node is unhealthy"), None, 4),
    ("429", faults.too_many_requests("1"), None, 1),
    ("hang", faults.hang, None, 1),
    ("answer lost", faults.after(faults.unheard), "sendTransaction", 4),
    ("dropped", faults.dropped, "sendTransaction", 6),
    ("misreported", faults.misreported, "sendTransaction", 4),
    ("forgotten", faults.forgetting(), "getSignatureStatuses", 6),
    ("stale", faults.stale, "getSignatureStatuses", 2),
    ("stale", faults.stale, "getMultipleAccounts", 4),
    ("stale", faults.stale, "getLatestBlockhash", 1),
    ("stale", faults.stale, "getEpochInfo", 1),
]
_REQUESTS_PER_FAULT = 3
_SHARE_ERASED = 0.2


class Chaos:
    def __init__(self, daemons, proxy, seed):
        self.daemons, self.stack, self.proxy = daemons, daemons.stack, proxy
        self.random = random.Random(seed)
        self.struck = Counter()
        self.upheavals = [
            self.kill_pool,
            self.kill_worker,
            self.kill_beat,
            self.repeat_wake_ups,
            self.flush_redis,
            self.restart_redis,
            self.crash_postgres,
            self.crash_chain,
            self.fork,
            self.fork_and_expire,
            self.expire,
            self.empty_payer,
        ]
        self._next = []

    def strike(self, spoiled_requests):
        """One upheaval amid some spoiled requests. Only faults that took effect are counted."""
        weights = [weight for *_, weight in SPOILERS]
        rules = []
        for name, fault, method, _ in self.random.choices(SPOILERS, weights, k=spoiled_requests):
            times, skip = self.random.choice([1, 1, 1, 3]), self.random.randrange(3)
            skip += 0 if method else self.random.randrange(spoiled_requests)
            times = 1 if name in ("hang", "429") else times
            rules.append((name, self.proxy.inject(fault, method, times, skip)))
        enough = len(self.proxy.calls) + _REQUESTS_PER_FAULT * spoiled_requests
        self._next = self._next or self.random.sample(self.upheavals, len(self.upheavals))
        upheaval = self._next.pop()
        upheaval()
        self.struck[upheaval.__name__.replace("_", " ")] += 1
        enough = max(enough, len(self.proxy.calls) + 3)  # the worker has to come back by itself
        wait_for(lambda: len(self.proxy.calls) >= enough, what=f"life after {upheaval.__name__}")
        self.proxy.heal()
        self.struck.update(name for name, rule in rules if rule.fired)

    def kill_pool(self):
        self.daemons.kill_pool()

    def kill_worker(self):
        self.daemons.worker.kill()
        self.daemons.start_worker()

    def kill_beat(self):
        self.daemons.beat.kill()
        self.daemons.beat = self.stack.spawn("beat")

    def repeat_wake_ups(self):
        self.daemons.repeat_wake_ups(5)

    def flush_redis(self):
        self.daemons.flush_redis()

    def restart_redis(self):
        _crash(self.stack.redis)

    def crash_postgres(self):
        _crash(self.stack.postgres)

    def crash_chain(self):
        _crash(self.stack.chain)

    def fork(self, slots=0):
        self.expire()  # frees the logs that wait on a transaction which can't land
        self.stack.rpc("local_holdFinality")
        held = self.stack.rpc("getSlot", {"commitment": "finalized"})
        sql = "SELECT FROM batches WHERE state = 'confirmed' AND slot > :held"
        wait_for(lambda: query(self.stack, sql, held=held), what="a batch to fork away")
        assert self.stack.rpc("local_fork")
        self.stack.rpc("local_advanceSlots", slots)
        self.stack.rpc("local_releaseFinality")

    def fork_and_expire(self):
        self.fork(FAST_CHAIN.blockhash_window + 10)

    def expire(self):
        self.stack.rpc("local_advanceSlots", FAST_CHAIN.blockhash_window + 10)

    def empty_payer(self):
        payer = self.stack.keys.authority.pubkey()
        self.stack.rpc("local_setLamports", payer, 0)
        self.expire()
        wait_for(lambda: "payer_empty" in self.daemons.alarms(), what="the payer's alarm")
        self.stack.rpc("local_setLamports", payer, LAMPORTS)


def _crash(service):
    service.kill()
    service.start()


class Writers:
    """A context manager. `receipts` holds each write that was acknowledged, with its owner.

    Now and then one of them is erased. `erased` holds those for which that was acknowledged.
    """

    def __init__(self, stack, proxy, owners, seed):
        self.receipts, self.erased = [], []
        self._vault, self._proxy, self._owners = vault_of(stack), proxy, owners
        self._done = threading.Event()
        self._threads = [threading.Thread(target=self._write, args=[seed, n]) for n in range(2)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        for thread in self._threads:
            thread.join()

    def _pause(self):
        """Keep pace with the worker, so that a slow machine is not left with more to prove."""
        return 0.1 if 2 * len(self.receipts) < len(self._proxy.calls) else 0.5

    def _write(self, seed, number):
        choices = random.Random(f"{seed} {number}")
        unmet = self._owners[number :: len(self._threads)]
        while not self._done.wait(self._pause()):
            # Half of the writes go to a few busy logs, so that batches build on unfinalized ones.
            among = choices.choice([self._owners[:4], unmet[:1] or self._owners])
            owner = choices.choice(among)
            with suppress(DBAPIError, psycopg.Error):
                self.receipts.append(
                    (owner, remember(self._vault, owner, f"memory {choices.random()}"))
                )
                unmet = [each for each in unmet if each != owner]
                if choices.random() < _SHARE_ERASED:
                    self._erase(*choices.choice(self.receipts))

    def _erase(self, owner, receipt):
        if (view := find(self._vault, owner, receipt.id)) and not view.erased_by:
            erase(self._vault, owner, [receipt.id])
            self.erased.append((owner, view))
