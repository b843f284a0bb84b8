"""A worker in the test's own process, behind the proxy, on a chain that moves only when told to."""

from contextlib import ExitStack

from moorlog.anchoring.archive import archive
from moorlog.anchoring.seal import seal
from moorlog.anchoring.settle import settle
from moorlog.anchoring.submit import submit
from moorlog.anchoring.sweep import sweep
from moorlog.crypto.hashes import user_id_of
from moorlog.memory.writing import remember
from tests.support.deployment import FAST_CHAIN
from tests.support.invariants import Checker
from tests.support.logs import context_of, new_owner, query, vault_of

TRIES = 3  # of one request, on one node
_MOST_ROUNDS = 12


class Rig:
    """A context manager. The checker runs after each of the worker's moves."""

    def __init__(self, stack, proxy):
        self.stack, self.proxy = stack, proxy
        self.checker = Checker(stack)
        self.payer = stack.keys.authority.pubkey()
        self._vault = vault_of(stack)
        self._cleanup = ExitStack()

    def __enter__(self):
        self.stack.rpc("local_pauseSlots")
        self.finalize()
        self._funds = self.balance()
        self.restart()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def restart(self, **settings):
        self._cleanup.close()
        self.context = self._cleanup.enter_context(context_of(self.stack, **settings))

    def write(self, owner=None, count=1):
        owner = owner or new_owner()
        for number in range(count):
            remember(self._vault, owner, f"memory {number}")
        return owner

    def sweep(self):
        is_more = sweep(self.context)
        self.checker.check()
        return is_more

    def settle(self):
        settle(self.context)
        self.checker.check()

    def submit(self, owner=None, fault=None):
        """Write a memory and send its batch, settling nothing. Returns the owner."""
        owner = self.write(owner)
        if fault:
            self.proxy.inject(fault, "sendTransaction", times=1)
        archive(self.context, user_id_of(owner))
        submit(self.context, seal(self.context, user_id_of(owner)))
        return owner

    def confirm(self):
        self.stack.rpc("local_advanceSlots", 1)

    def finalize(self):
        self.stack.rpc("local_advanceSlots", FAST_CHAIN.finality_depth)

    def expire(self):
        self.stack.rpc("local_advanceSlots", FAST_CHAIN.blockhash_window + 10)

    def fork(self):
        assert self.stack.rpc("local_fork"), "there was nothing to undo"

    def wait(self):
        """Let every claim, back-off and pause run out, without the minutes that would take."""
        query(
            self.stack,
            """
            WITH alarms AS (UPDATE alarms SET retry_at = now()),
                 batches AS (UPDATE batches SET not_before = now() WHERE state = 'sealed'),
                 ledger AS (UPDATE ledger_batches SET not_before = now() WHERE state = 'sealed')
            UPDATE attempts SET not_before = now(), sent_at = sent_at - interval '1 minute'
            WHERE state = 'pending'
            """,
        )

    def drain(self):
        """Sweep until all is anchored, no transaction is in flight, and no alarm is left."""
        for _ in range(_MOST_ROUNDS):
            self.wait()
            self.finalize()
            sweep(self.context)
            if not (left := self.left()):
                return self.checker.check()
        raise AssertionError(f"still there after {_MOST_ROUNDS} sweeps: {left}")

    def left(self):
        return self.column(
            """
            SELECT 'a write' FROM appends UNION SELECT name || ': ' || detail FROM alarms
            UNION SELECT 'a transaction' FROM attempts WHERE state = 'pending'
            """
        )

    def column(self, sql, **parameters):
        return [row[0] for row in query(self.stack, sql, **parameters)]

    def alarms(self):
        return self.column("SELECT name FROM alarms ORDER BY 1")

    def outcomes(self):
        return self.column("SELECT state FROM attempts ORDER BY signed_at")

    def signatures(self):
        return self.column("SELECT signature FROM attempts ORDER BY signed_at")

    def batches(self, owner):
        sql = "SELECT * FROM batches WHERE user_id = :id ORDER BY from_count"
        return query(self.stack, sql, id=user_id_of(owner))

    def states(self, owner):
        return [batch.state for batch in self.batches(owner)]

    def balance(self):
        return self.stack.rpc("getBalance", self.payer, {"commitment": "processed"})["value"]

    def set_balance(self, lamports):
        self._funds += lamports - self.balance()
        self.stack.rpc("local_setLamports", self.payer, lamports)

    def lamports_wasted(self):
        """What has left the payer beyond the price of the transactions that succeeded."""
        sql = "SELECT coalesce(sum(fee + rent), 0) FROM attempts WHERE state = 'finalized'"
        return self._funds - self.balance() - self.column(sql)[0]
