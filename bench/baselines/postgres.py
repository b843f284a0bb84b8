"""What Postgres alone can do with rows like Moorlog's, in a table with only a primary key."""

import re
import subprocess
from pathlib import Path

from bench.data import CONTENT_CHARACTERS
from bench.lab import Stack
from bench.meters import seconds

_TABLE = """
    DROP TABLE IF EXISTS bare;
    CREATE TABLE bare (LIKE memories INCLUDING DEFAULTS INCLUDING STORAGE,
                       PRIMARY KEY (user_id, leaf_index))
"""
_LOCK_AND_INSERT = """
    WITH grown AS (
        UPDATE users SET leaf_count = leaf_count + 1 WHERE id = '{user_id}'
        RETURNING id, leaf_count)
    INSERT INTO bare (user_id, leaf_index, data_key_id, checksum, leaf_hash, iv, metadata,
                      ciphertext)
    SELECT id, leaf_count, 1, 1, '{leaf}', '{iv}', '{{"source": "chat", "turn": 1}}', '{ciphertext}'
    FROM grown;
"""


def copy_seconds(stack: Stack) -> float:
    """Binary COPY of all that `memories` holds, from a file that is encoded beforehand."""
    dump = stack.folder / "memories.copy"
    with stack.sql.cursor() as cursor:
        with dump.open("wb") as file, cursor.copy("COPY memories TO STDOUT (FORMAT binary)") as out:
            file.writelines(out)
        cursor.execute(_TABLE)
        cursor.execute("CHECKPOINT")

        def load() -> None:
            with dump.open("rb") as file, cursor.copy("COPY bare FROM STDIN (FORMAT binary)") as to:
                while block := file.read(128 * 1024):
                    to.write(block)

        elapsed = seconds(load)
        cursor.execute("DROP TABLE bare")
    dump.unlink()
    return elapsed


def pgbench_ms(stack: Stack, duration: int) -> float:
    """One client, and one prepared statement that locks a user's row and inserts a memory's."""
    stack.sql.execute(_TABLE)
    user_id = stack.value(
        "INSERT INTO users SELECT id, id FROM gen_random_uuid() id RETURNING CAST(id AS text)"
    )
    sizes = {"leaf": 32, "iv": 12, "ciphertext": CONTENT_CHARACTERS + 32}
    script = stack.folder / "remember.sql"
    script.write_text(
        _LOCK_AND_INSERT.format(user_id=user_id, **{name: "x" * n for name, n in sizes.items()})
    )
    pgbench = Path(stack.postgres.programs, "pgbench")
    options = ["--no-vacuum", "--protocol=prepared", f"--time={duration}", f"--file={script}"]
    report = subprocess.check_output(
        [pgbench, *options, stack.env["MOORLOG_DATABASE_URL"]], text=True
    )
    return 1000 / float(re.findall(r"tps = ([\d.]+)", report)[0])
