"""Auditing and restoring in the test's own process, and the disasters that call for it."""

from contextlib import contextmanager

from moorlog.anchoring.archive import archive as archive_step
from moorlog.audit import reconcile
from moorlog.cli.audit import AuditSettings, open_site
from moorlog.store.encryption import user_id_of
from tests.support.logs import context_of


@contextmanager
def site_of(stack, **env):
    settings = AuditSettings.of(stack.env | {f"MOORLOG_{k.upper()}": v for k, v in env.items()})
    with open_site(settings) as site:
        try:
            yield site
        finally:
            site.engine.dispose()


def audit(stack, key=True, **env):
    with site_of(stack, **env, **({} if key else {"master_key": ""})) as site:
        return reconcile.audit(site)


def named(report):
    return {(each.kind, each.owner, each.leaf_index) for each in report.findings}


def archive(stack):
    """The part of a sweep that goes on while the chain is down."""
    with context_of(stack) as context:
        while archive_step(context, None):
            pass


def of(owner, condition="true"):
    return f"user_id = '{user_id_of(owner)}' AND {condition}"


def objects(stack, folder="segments"):
    return sorted(path for path in (stack.archive / folder).rglob("*") if path.is_file())


def flip_file(path, at=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if at is None else at] ^= 2
    path.write_bytes(data)
