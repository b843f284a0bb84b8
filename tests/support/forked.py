"""What tests run in a worker process of its own."""

import os
import signal
from itertools import count

from sqlalchemy import event

from moorlog.anchoring.context import Context
from moorlog.anchoring.sweep import sweep
from moorlog.settings import SweepSettings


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
