"""Running the checks in order, and saying how to mend what they find."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import msgspec
from sqlalchemy.exc import DBAPIError

from moorlog.errors import InputError, MoorlogError
from moorlog.ops.checks import Amiss, Checks, Verdict
from moorlog.store.database import describe_failure


class Finding(msgspec.Struct, frozen=True):
    check: str
    verdict: Verdict
    detail: str
    remedy: str | None = None


class _Check(NamedTuple):
    run: Callable[[Checks], str]
    needs: tuple[str, ...]
    remedy: str


CHECKS = {
    "database": _Check(Checks.database, (), "Start Postgres, or correct MOORLOG_DATABASE_URL."),
    "schema": _Check(Checks.schema, ("database",), "Run the newest release's `moorlog migrate`."),
    "broker": _Check(
        Checks.broker,
        (),
        "Start Redis, or correct MOORLOG_REDIS_URL. Name a private CA with ?ssl_ca_certs=FILE.",
    ),
    "worker": _Check(Checks.worker, ("broker",), "Start `moorlog worker` on this Redis."),
    "beat": _Check(Checks.beat, ("broker",), "Start `moorlog beat` on this Redis."),
    "rpc": _Check(Checks.rpc, (), "Correct MOORLOG_RPC_URL, or name another node."),
    "cluster": _Check(
        Checks.cluster, ("schema", "rpc"), "Set MOORLOG_RPC_URL to the database's cluster."
    ),
    "program": _Check(Checks.program, ("rpc",), "Deploy it, or correct MOORLOG_PROGRAM_ID."),
    "registry": _Check(
        Checks.registry,
        ("cluster", "program"),
        "Set MOORLOG_PROGRAM_ID and MOORLOG_REGISTRY as they were for `moorlog init`.",
    ),
    "authority": _Check(
        Checks.authority,
        ("registry",),
        "Set MOORLOG_AUTHORITY_KEYPAIR to the key it names, or run `moorlog rotate authority`.",
    ),
    "balance": _Check(Checks.balance, ("registry",), "Send SOL to the payer."),
    "archive": _Check(
        Checks.archive, ("schema",), "Correct MOORLOG_ARCHIVE_URL, or the rights to it."
    ),
    "master-key": _Check(
        Checks.master_key, ("schema",), "Set MOORLOG_MASTER_KEY to this deployment's key."
    ),
    "alarms": _Check(
        Checks.alarms,
        ("schema", "authority", "balance", "archive"),
        "See MoorlogAlarm in the runbook. Once its cause is gone, the next sweep clears an alarm.",
    ),
}


def check_up(variables: Mapping[str, str], names: Sequence[str] = ()) -> Iterator[Finding]:
    """The named checks and those that they need, or all. Each fault fails one check, not many."""
    wanted, blocked_by = set(names or CHECKS), dict[str, str]()
    for name in reversed(CHECKS):
        wanted.update(CHECKS[name].needs if name in wanted else ())
    with ExitStack() as cleanup:
        checks = Checks(variables, cleanup)
        for name in filter(wanted.__contains__, CHECKS):
            if causes := [blocked_by[need] for need in CHECKS[name].needs if need in blocked_by]:
                blocked_by[name] = causes[0]
                yield Finding(name, "skipped", f"until {causes[0]} is mended")
                continue
            finding = _run(name, checks)
            if finding.verdict == "failed":
                blocked_by[name] = name
            yield finding


def _run(name: str, checks: Checks) -> Finding:
    check = CHECKS[name]
    try:
        return Finding(name, "ok", check.run(checks))
    except Amiss as amiss:
        remedy = None if amiss.verdict == "skipped" else amiss.remedy or check.remedy
        return Finding(name, amiss.verdict, str(amiss), remedy)
    except InputError as error:
        return Finding(name, "failed", str(error), "Correct the setting.")
    except (MoorlogError, DBAPIError) as error:
        return Finding(name, "failed", describe_failure(error), check.remedy)
