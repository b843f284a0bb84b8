"""What a day costs at sizes that were never run, worked out from what one commit costs."""

import math
from statistics import median

from bench.results import Run
from bench.table import markdown, number
from moorlog.chain.program import USER_COMMIT_SIZE

_USERS = (10_000, 1_000_000, 10_000_000, 100_000_000)
_COMMITS_A_DAY = 2  # for each user: a tenth of them are active, and each in twenty sweeps
_PEAK_TO_MEAN = 5
_SWEEPS_A_DAY = 86_400 / 30
_REQUESTS_IN_A_SWEEP = 6  # the cluster, the registry, the accounts, a price, a blockhash, a send
_LOOKS_A_SECOND = 2  # for the statuses of what is in flight
_SECONDS_TO_FINALITY = 15
_SOL = 10**9
_LOWEST_RENT = (128 + USER_COMMIT_SIZE) * 696  # of a user's account, after SIMD-0437's last step


def kinds(run: Run) -> str:
    """What each kind of registry guarantees, and what it costs in a year."""

    def measured(key: str) -> float:
        return median(run[key].ours)

    def costs(users: int) -> list[str]:
        fees, rent = 365 * _daily_fees(run, users) / _SOL, users * measured("fee.rent") / _SOL
        shared = 365 * _SWEEPS_A_DAY * (5_000 + measured("fee.whole") - measured("fee")) / _SOL
        return [
            f"Yearly cost at {users:,} users",
            f"{number(fees + rent)} SOL in the first year, then {number(fees)}",
            f"{number(shared)} SOL",
        ]

    guarantees = [
        ["An anchored memory stays provable", "Yes, by the program", "Yes, by the program"],
        ["Everyone sees the same tip for an owner", "Yes, in the account", "Yes, in the map"],
        ["A rewritten or shortened log is", "Refused by the program", "Caught by any witness"],
    ]
    rows = [*guarantees, *map(costs, (1_000, 100_000, 10_000_000))]
    return markdown(("", "Accounts", "Shared"), rows)


def _daily_fees(run: Run, users: int) -> float:
    commits = users * _COMMITS_A_DAY
    base, whole = (median(run[key].ours) for key in ("fee", "fee.whole"))
    # A narrow sweep can't fill its transactions.
    return max(commits * base, _SWEEPS_A_DAY * 5_000) + commits * (whole - base)


def guide(run: Run) -> str:
    def measured(key: str) -> float:
        return median(run[key].ours)

    def row(users: int) -> list[str]:
        commits = users * _COMMITS_A_DAY
        peak = commits / 86_400 * _PEAK_TO_MEAN
        requests = commits * measured("sweep.requests")
        requests += _SWEEPS_A_DAY * (_REQUESTS_IN_A_SWEEP + _LOOKS_A_SECOND * _SECONDS_TO_FINALITY)
        worker, postgres = (
            peak * measured(f"sweep.{each}") / 1000 for each in ("worker", "postgres")
        )
        return [
            f"{users:,}",
            f"{commits:,}",
            str(math.ceil(worker)),
            str(math.ceil(postgres)),
            f"{round(requests, -3):,.0f}",
            number(_daily_fees(run, users) / _SOL),
            number(users * measured("fee.rent") / _SOL),
            number(users * _LOWEST_RENT / _SOL),
        ]

    header = ("Users", "Commits a day", "Worker cores", "Postgres cores", "RPC requests a day")
    costs = ("Fees a day, SOL", "Rent, once, SOL", "Rent after the scheduled cuts, SOL")
    return markdown((*header, *costs), map(row, _USERS))
