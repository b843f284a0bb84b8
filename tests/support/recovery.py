"""Auditing and restoring in the test's own process, and the disasters that call for it."""

from contextlib import contextmanager

from moorlog.anchoring.archive import archive as archive_step
from moorlog.audit import report as auditing
from moorlog.chain.admin import execute
from moorlog.chain.gateway import Gateway
from moorlog.cli.audit import AuditSettings, open_site
from moorlog.crypto.hashes import user_id_of
from moorlog.restore import restore as restoring
from moorlog.store.database import run
from tests.support.logs import chain_tip, context_of, export, prove, query, verify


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
        return auditing.audit(site)


def restore(stack, set_aside=False, **env):
    """Returns the outcome, and each move as `(id, from, to)`."""
    moves = []
    with site_of(stack, **env) as site:
        restored = restoring.restore(site, moves.append, set_aside=set_aside)
    return restored, [(each.id, each.from_index, each.to_index) for each in moves]


def mend(stack, **options):
    """A restore that must leave nothing to find. Returns its moves."""
    restored, moves = restore(stack, **options)
    assert restored.audit.findings == []
    return moves


def back_up(stack, label="backup"):
    stack.engine.dispose()
    with stack.postgres.connect() as postgres:
        postgres.execute(f"CREATE DATABASE {stack.database}_{label} TEMPLATE {stack.database}")
    return f"{stack.database}_{label}"


def lose_database(stack, backup="migrated"):
    """Replace it by a backup, or by an empty one."""
    stack.engine.dispose()
    with stack.postgres.connect() as postgres:
        postgres.execute(f"DROP DATABASE {stack.database} WITH (FORCE)")
        postgres.execute(f"CREATE DATABASE {stack.database} TEMPLATE {backup}")


def commit_by_hand(stack, owner, commit):
    """What anyone who holds the authority's key can do. Returns the signature and the slot."""
    program, authority = stack.program, stack.keys.authority
    key = authority.pubkey()
    steps = [] if chain_tip(stack, owner).size else [program.open(key, key, owner)]
    steps.append(program.commit(key, program.address(owner), commit))
    with Gateway.at(stack.rpc.url) as gateway:
        signature = execute(gateway, steps, [authority])
        return signature, gateway.transaction(signature, "finalized").slot


def stalls(stack):
    sql = "SELECT owner_pubkey, stall FROM logs JOIN users ON id = user_id WHERE stall NOTNULL"
    return dict(query(stack, sql))


def ids(memories):
    return [each.id for each in memories]


def assert_all_verify(stack, owner, receipts):
    assert ids(export(stack, owner)) == ids(receipts)
    for index in range(len(receipts)):
        verify(stack, prove(stack, owner, index))  # it raises unless verified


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


def load_rows(db, table, rows):
    """Fill a table with the rows that a release's recording holds for it."""
    columns = run(
        db,
        """SELECT string_agg(column_name, ', ') FROM information_schema.columns
           WHERE table_name = :table AND table_schema = 'public' AND is_generated = 'NEVER'""",
        table=table,
    ).scalar()
    source = f"json_populate_recordset(CAST(NULL AS {table}), CAST(:rows AS json))"
    run(db, f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {source}", rows=rows)
