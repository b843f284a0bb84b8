"""Writing, anchoring and proving in the test's own process, which is quicker than by command."""

from functools import partial

from solders.keypair import Keypair
from solders.pubkey import Pubkey
from sqlalchemy import text

from moorlog.anchoring.context import Context
from moorlog.anchoring.settle import settle
from moorlog.anchoring.sweep import sweep
from moorlog.chain.gateway import Gateway
from moorlog.chain.reading import read_ledger, read_user_commits, tip_of
from moorlog.client.verifier import verify_bundle
from moorlog.memory import proving, reading
from moorlog.memory.ledger import prove_tip
from moorlog.memory.vault import Vault
from moorlog.memory.writing import remember
from moorlog.ops.waiting import wait_until_anchored
from moorlog.proof.ledger import tag_of
from moorlog.settings import Settings


def new_owner():
    return Keypair().pubkey()


def vault_of(stack):
    return Vault.open(stack.engine, stack.settings)


def write(stack, owner, count=1, label="memory"):
    vault = vault_of(stack)
    return [remember(vault, owner, f"{label} {n}", {"n": n}) for n in range(count)]


def context_of(stack, **settings):
    """A worker's context, with settings overridden as in `context_of(stack, page_size=3)`."""
    overrides = {f"MOORLOG_{name.upper()}": str(value) for name, value in settings.items()}
    return Context(Settings.of(stack.env | overrides))


def anchor(stack, **settings):
    """What `moorlog sweep --inline --wait` does."""
    with context_of(stack, **settings) as context:
        wait_until_anchored(
            stack.engine, sweep=partial(sweep, context), settle=partial(settle, context)
        )


def export(stack, owner):
    return list(reading.read_log(vault_of(stack), owner))


def prove(stack, owner, index):
    vault = vault_of(stack)
    (view,) = reading.read_page(vault, owner, index, 1)
    with Gateway.at(stack.rpc.url) as gateway:
        return proving.prove(vault, gateway, stack.program, owner, view)


def verify(stack, bundle, owner=None):
    with Gateway.at(stack.rpc.url) as gateway:
        return verify_bundle(
            bundle, gateway, stack.program, owner or Pubkey.from_string(bundle.owner)
        )


def ledger_tip(stack, commitment="finalized"):
    with Gateway.at(stack.rpc.url) as gateway:
        return tip_of(read_ledger(gateway, stack.program, commitment))


def chain_tip(stack, owner, commitment="finalized"):
    if stack.is_shared:
        if not (ledger := ledger_tip(stack, commitment)).size:
            return ledger
        tag = tag_of(stack.program.registry, owner)
        with stack.engine.connect() as db:
            return prove_tip(db, tag, ledger.size).check(tag, ledger)
    with Gateway.at(stack.rpc.url) as gateway:
        return tip_of(read_user_commits(gateway, stack.program, [owner], commitment)[0])


def query(stack, sql, **parameters):
    with stack.engine.begin() as db:
        result = db.execute(text(sql), parameters)
        return result.all() if result.returns_rows else result.rowcount


def tamper(stack, sql, **parameters):
    """Change rows behind the triggers' backs, as a bad disk or a careless superuser would."""
    with stack.engine.begin() as db:
        db.execute(text("SET LOCAL session_replication_role = replica"))
        assert db.execute(text(sql), parameters).rowcount, "nothing was changed"


def flip_bit(stack, table, column, where="true", **parameters):
    flipped = f"set_bit({column}, 9, 1 - get_bit({column}, 9))"
    tamper(stack, f"UPDATE {table} SET {column} = {flipped} WHERE {where}", **parameters)
