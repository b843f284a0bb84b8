"""Counters and gauges. They change in the transaction that does the work, so none miscounts."""

from collections import defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection

from moorlog.store.database import run
from moorlog.store.rows import Rows

# A tally's name, and its label ("" for none).
Key = tuple[str, str]


def add(db: Connection, amounts: Mapping[Key, float]) -> None:
    """Call this last in a transaction: these rows are shared by every worker."""
    _write(db, {key: n for key, n in amounts.items() if n}, "tallies.value + excluded.value")


def put(db: Connection, values: Mapping[Key, float]) -> None:
    _write(db, values, "excluded.value")


def replace(db: Connection, name: str, values: Mapping[str, float]) -> None:
    """Set all the labels of a gauge, and drop those that are gone."""
    put(db, {(name, label): value for label, value in values.items()})
    run(
        db,
        "DELETE FROM tallies WHERE name = :name AND label <> ALL(CAST(:labels AS text[]))",
        name=name,
        labels=list(values),
    )


def _write(db: Connection, values: Mapping[Key, float], new_value: str) -> None:
    if values:
        rows = ((*key, float(value)) for key, value in values.items())
        given = Rows("given", "name text, label text, value float8", rows)
        run(
            db,
            f"""
            INSERT INTO tallies SELECT * FROM {given} ORDER BY 1, 2
            ON CONFLICT (name, label) DO UPDATE SET value = {new_value}
            """,
            **given.values,
        )


def read(db: Connection) -> dict[str, dict[str, float]]:
    tallies: dict[str, dict[str, float]] = defaultdict(dict)
    for name, label, value in run(db, "SELECT name, label, value FROM tallies"):
        tallies[name][label] = value
    return tallies


def reserve_request(db: Connection, rate: float) -> float:
    """Take the next turn at the RPC node, which all workers share. Returns how long to wait."""
    wait = run(
        db,
        """
        INSERT INTO tallies VALUES ('next_request', '', date_part('epoch', now()))
        ON CONFLICT (name, label)
        DO UPDATE SET value = greatest(tallies.value + :gap, excluded.value)
        RETURNING value - date_part('epoch', clock_timestamp())
        """,
        gap=1 / rate,
    )
    return max(0.0, float(wait.scalar_one()))
