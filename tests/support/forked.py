"""Worker processes that start in milliseconds, forked from one that has only done the imports.

They can't be forked from pytest: once obstore has run in a process, it hangs in its forks.
"""

import multiprocessing
import os
import signal
from itertools import count

from sqlalchemy import event

from moorlog.anchoring.context import Context
from moorlog.anchoring.sweep import sweep
from moorlog.settings import SweepSettings

WARM = multiprocessing.get_context("forkserver")
WARM.set_forkserver_preload(
    ["pytest", "moorlog.anchoring.sweep", "sqlalchemy.dialects.postgresql.psycopg", "httpcore2"]
)


def start(function, *arguments):
    process = WARM.Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


def finish(process):
    """Its exit code, or None if it hung."""
    process.join(60)
    exit_code = process.exitcode
    process.kill()
    return exit_code


def sweep_and_die(env, fatal_step, note):
    """Be killed just before the Nth step: a commit that writes, an archive put or a request."""
    steps = count()

    def step(kind):
        if next(steps) == fatal_step:
            note.write_text(kind)
            os.kill(os.getpid(), signal.SIGKILL)

    def before_commit(db):
        if db.exec_driver_sql("SELECT pg_current_xact_id_if_assigned()").scalar():
            step("commit")

    def counted(kind, function):
        def call(*arguments, **options):
            step(kind)
            return function(*arguments, **options)

        return call

    with Context(SweepSettings.of(env)) as context:
        event.listen(context.engine, "commit", before_commit)
        context.bucket.put = counted("put", context.bucket.put)
        transport = context.gateway._transport
        transport._take_turn = counted("request", transport._take_turn)
        sweep(context)


def ask(env, times, together):
    with Context(SweepSettings.of(env)) as context:
        together.wait(60)
        for _ in range(times):
            context.gateway.genesis_hash()
