"""New users behind a provider's free plan, on a chain whose blockhashes last a minute."""

import math

from bench import data
from bench.lab import Lab, Stack
from bench.results import Count, Figure, Findings, Target
from moorlog.chain.packing import Job, pack
from moorlog.chain.program import Commit
from moorlog.dev.chain.options import ChainOptions
from moorlog.dev.services import Services
from tests.support import proxy
from tests.support.deployment import migrated_template

_LIKE_MAINNET = ChainOptions(slot_seconds=0.4, finality_depth=32, blockhash_window=150)
_OVER_THE_PLAN = proxy.with_status(413, proxy.error(-32615, "limited to a 5 range"))


def _fewest_transactions(stack: Stack, users: int) -> int:
    (owner,) = data.owners(1)
    job = Job(None, owner, *stack.program.find_address(owner), Commit(0, 1, bytes(32), []), True)
    (fullest, *_) = pack([job] * users, version=1, signers=1)
    return math.ceil(users / len(fullest.jobs))


def paced(lab: Lab) -> Findings:
    """Measured once: the provider's rate sets the time, and the machine hardly does."""
    users = lab.scale.changed_users // 20
    with Services(lab.folder(), _LIKE_MAINNET) as services:
        template = migrated_template(services.postgres)
        with (
            Stack(services, template, lab.folder()) as stack,
            proxy.Proxy(stack.rpc.url) as provider,
        ):
            provider.inject(proxy.one_in(1), "sendTransaction")
            provider.inject(proxy.capped(5, _OVER_THE_PLAN), "getMultipleAccounts")
            least = _fewest_transactions(stack, users) - 1
            beat = stack.spawn("beat", env={"MOORLOG_SWEEP_INTERVAL": 3_600})
            data.grow(stack, dict.fromkeys(data.owners(users), 1))
            with stack.workers(rpc_url=provider.url):
                elapsed = stack.time_to_land(stack.wake, 2 * users)
                stack.drain()
            beat.stop()
            wasted = stack.value("SELECT count(*) FROM attempts WHERE state <> 'finalized'")

    work = f"{users:,} new users at one send a second, trigger to all landed"
    yield Figure("paced", work, "s", [elapsed], "the least possible", [least], Target("within", 2))
    yield Count("transactions that expired or were refused, at one send a second", wasted, 0)
