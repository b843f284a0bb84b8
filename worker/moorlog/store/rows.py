"""Giving a statement many rows at once, so that one round trip serves a whole page of logs."""

from collections.abc import Iterable, Sequence
from typing import Any


class Rows:
    """Formats as a table for a FROM clause. Pass its `values` as the statement's parameters.

    `columns` is as in CREATE TABLE: "user_id uuid, to_count bigint". Each goes as one array.
    """

    def __init__(self, name: str, columns: str, rows: Iterable[Sequence[Any]]) -> None:
        self._name, self._types = name, dict(map(str.split, columns.split(",")))
        arrays = list(zip(*rows, strict=True)) or [()] * len(self._types)
        self.values: dict[str, Any] = {
            f"{name}_{column}": list(array)
            for column, array in zip(self._types, arrays, strict=True)
        }

    def __str__(self) -> str:
        arrays = (f"CAST(:{self._name}_{each} AS {kind}[])" for each, kind in self._types.items())
        return f"unnest({', '.join(arrays)}) {self._name} ({', '.join(self._types)})"
