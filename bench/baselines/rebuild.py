"""Load-and-rebuild: keep no tree, and hash all of a log's leaves whenever one is needed."""

from collections.abc import Sequence
from hashlib import sha256
from uuid import UUID

import psycopg

from moorlog.proof import tree


class Rebuilt:
    def __init__(self, sql: psycopg.Connection, user_id: UUID, size: int = 2**62) -> None:
        query = """
            SELECT leaf_hash FROM memories WHERE user_id = %s AND leaf_index < %s
            ORDER BY leaf_index
        """
        row = [leaf for (leaf,) in sql.execute(query, (user_id, size), binary=True).fetchall()]
        self.size = len(row)
        self._levels = [row]
        while len(row) > 1:
            pairs = zip(row[::2], row[1::2], strict=False)
            odd_one = row[len(row) & ~1 :]
            row = [sha256(b"\x01" + left + right).digest() for left, right in pairs] + odd_one
            self._levels.append(row)
        self.root = row[0]

    def hashes(self, spans: Sequence[tree.Span]) -> list[bytes]:
        levels = ((end - start - 1).bit_length() for start, end in spans)
        return [self._levels[k][span.start >> k] for k, span in zip(levels, spans, strict=True)]
