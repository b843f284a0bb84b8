"""The other tests lean on the checker, so it has to notice what is wrong."""

import pytest

from tests.support.invariants import Checker
from tests.support.logs import query, tamper

FIRST = "from_count = 0"
SPOILS = [
    ("did not commit", f"batches SET tx_signature = :other WHERE {FIRST}"),
    ("has no signature", f"batches SET tx_signature = NULL WHERE {FIRST}"),
    ("landed in slot", f"batches SET slot = slot + 1 WHERE {FIRST}"),
    ("root is wrong", f"batches SET merkle_root = sha256('') WHERE {FIRST}"),
    ("do not tile", "batches SET to_count = 3, from_count = 2 WHERE from_count = 1"),
    ("not archived", "segments SET from_counts = to_counts"),
    ("fees", "tallies SET value = value + 1 WHERE name = 'fees'"),
]


def test_the_checker_names_each_kind_of_damage(rig, stack):
    owner = rig.submit()
    rig.drain()
    rig.submit(owner)
    rig.drain()
    for finding, change in SPOILS:
        table = change.split()[0]
        query(stack, f"CREATE TABLE kept AS TABLE {table}")
        tamper(stack, f"UPDATE {change}", other=rig.signatures()[1])
        with pytest.raises(AssertionError, match=finding):
            Checker(stack).check()
        put_back(rig, table)
    Checker(stack).check()


def put_back(rig, table):
    (columns,) = rig.column(
        """
        SELECT string_agg(column_name, ', ') FROM information_schema.columns
        WHERE table_name = :table AND is_generated = 'NEVER'
        """,
        table=table,
    )
    tamper(rig.stack, f"DELETE FROM {table}")
    tamper(rig.stack, f"INSERT INTO {table} ({columns}) SELECT {columns} FROM kept")
    query(rig.stack, "DROP TABLE kept")
