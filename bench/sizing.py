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


def guide(run: Run) -> str:
    def measured(key: str) -> float:
        return median(run[key].ours)

    def row(users: int) -> list[str]:
        commits = users * _COMMITS_A_DAY
        peak = commits / 86_400 * _PEAK_TO_MEAN
        # A narrow sweep can't fill its transactions.
        transactions = max(commits * measured("fee") / 5_000, _SWEEPS_A_DAY)
        fees = transactions * 5_000 + commits * (measured("fee.whole") - measured("fee"))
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
            number(fees / _SOL),
            number(users * measured("fee.rent") / _SOL),
            number(users * _LOWEST_RENT / _SOL),
        ]

    header = ("Users", "Commits a day", "Worker cores", "Postgres cores", "RPC requests a day")
    costs = ("Fees a day, SOL", "Rent, once, SOL", "Rent after the scheduled cuts, SOL")
    return markdown((*header, *costs), map(row, _USERS))
