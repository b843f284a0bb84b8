"""What each part of the benchmark is given, and the table that it gives back."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bench.lab import Lab, Stack
from moorlog.settings import RecallSettings


class Setting(NamedTuple):
    lab: Lab
    stack: Stack
    settings: RecallSettings
    folder: Path
    is_quick: bool


class Row(NamedTuple):
    work: str
    found: str
    target: str = ""
    is_met: bool = True


def table_of(rows: Iterable[Row]) -> str:
    lines = (
        f"| {row.work} | {row.found} | {row.target}{'' if row.is_met else ', missed'} |"
        for row in rows
    )
    return "\n".join(["| Work | Result | Target |", "|---|---|---|", *lines])
