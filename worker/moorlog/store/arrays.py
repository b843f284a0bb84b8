"""Array parameters. A sweep sends some thirty items a log, which psycopg spells one by one."""

from typing import Any
from uuid import UUID

import msgspec
from psycopg.abc import Buffer
from psycopg.types.array import ListDumper


class ArrayDumper(ListDumper):
    def dump(self, obj: list[Any]) -> Buffer | None:
        kinds = set(map(type, obj))
        if kinds == {bytes}:
            return ('{"\\\\x' + '","\\\\x'.join(map(bytes.hex, obj)) + '"}').encode()
        if kinds in ({int}, {UUID}) or (kinds == {str} and "".join(obj).isalnum()):
            # Where nothing needs an escape, JSON's arrays and Postgres's differ only in brackets.
            return b"{%b}" % msgspec.json.encode(obj)[1:-1]
        return super().dump(obj)
