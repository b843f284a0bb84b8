"""Reading files of memories: JSON Lines, or CSV with a header."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import IO, NamedTuple

from solders.pubkey import Pubkey

from moorlog.chain.keys import parse_pubkey
from moorlog.errors import InputError
from moorlog.proof.leaf import MAX_CONTENT_BYTES, Draft, draft
from moorlog.proof.strict_json import parse_input

# Room for the largest memory with every character escaped.
MAX_RECORD_CHARACTERS = 8 * MAX_CONTENT_BYTES

_FIELDS = ("owner", "content", "metadata")
_UNDECODABLE = re.compile("[\udc80-\udcff]")
_DELIMITER = re.compile("[,;\t|]")
_EXCEL_HINT = re.compile(r"sep=.\s*", re.IGNORECASE)
_NOTHING = re.compile(r'[\s,;|"]*')  # spreadsheets save an empty row as its delimiters


class Record(NamedTuple):
    owner: Pubkey
    draft: Draft


class _Lines:
    """A file's lines, which know where in the file the record that is being read began."""

    def __init__(self, file: IO[bytes]) -> None:
        # Bytes that are not UTF-8 are let through the decoder so that their line can be named.
        self._text = io.TextIOWrapper(file, "utf-8-sig", errors="surrogateescape", newline="")
        self._number = self._record_size = 0
        self.record_start = 1

    def start_record(self) -> None:
        self.record_start, self._record_size = self._number + 1, 0

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        if not (line := self._text.readline(MAX_RECORD_CHARACTERS + 1)):
            raise StopIteration
        self._number += 1
        self._record_size += len(line)
        if self._record_size > MAX_RECORD_CHARACTERS:
            raise InputError(
                f"the record is over the limit of {MAX_RECORD_CHARACTERS:,} characters"
            )
        if not line.isascii() and _UNDECODABLE.search(line):
            raise InputError("the file is not UTF-8; save it as UTF-8")
        return line


def read_records(file: IO[bytes]) -> Iterator[Record]:
    """Yield checked records, or raise `InputError` naming the first bad line and what is wrong."""
    lines = _Lines(file)
    try:
        for first in lines:
            if first.lstrip().startswith(("{", "[")):
                yield from _read_json_lines(first, lines)
            elif not (_NOTHING.fullmatch(first) or _EXCEL_HINT.fullmatch(first)):
                yield from _read_csv(first, lines)
            lines.start_record()
    except InputError as error:
        raise InputError(f"line {lines.record_start}: {error}") from None
    except csv.Error as error:
        raise InputError(f"line {lines.record_start}: not valid CSV: {error}") from None


def _read_json_lines(first: str, lines: _Lines) -> Iterator[Record]:
    for line in chain([first], lines):
        # Files that were joined end to end have a byte order mark at the start of each.
        if text := line.lstrip("\ufeff").strip():
            if not (text.startswith("{") and text.endswith("}")):
                raise InputError("not valid JSON Lines: each line must hold one whole JSON object")
            fields = parse_input(text)
            yield _record(dict(zip(_field_names(tuple(fields)), fields.values(), strict=True)))
        lines.start_record()


def _read_csv(first: str, lines: _Lines) -> Iterator[Record]:
    csv.field_size_limit(MAX_RECORD_CHARACTERS)
    delimiter = found[0] if (found := _DELIMITER.search(first)) else ","
    header = [
        cell.strip()
        for cell in next(csv.reader([first], delimiter=delimiter, skipinitialspace=True))
    ]
    named = [place for place, cell in enumerate(header) if cell]
    try:
        columns = dict(zip(named, _field_names(tuple(header[at] for at in named)), strict=True))
    except InputError as error:
        raise InputError(f"the first row must be the header, but {error}") from None
    lines.start_record()
    # A header of `owner, content` shows that the space belongs to the delimiter, not to the text.
    is_spaced = f"{delimiter} " in first
    for cells in csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=is_spaced):
        if any(cell.strip() for cell in cells):
            yield _record(_csv_fields(columns, cells))
        lines.start_record()


def _csv_fields(columns: Mapping[int, str], cells: Iterable[str]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for place, cell in enumerate(cells):
        if place not in columns:
            if cell.strip():
                raise InputError(f"cell {place + 1} is under no header; is a delimiter unquoted?")
        elif columns[place] != "metadata":
            fields[columns[place]] = cell
        elif cell.strip():
            try:
                fields["metadata"] = parse_input(cell)
            except InputError as error:
                raise InputError(f"metadata: {error}") from None
    return fields


@lru_cache(maxsize=16)
def _field_names(given: tuple[str, ...]) -> list[str]:
    """An unknown field is refused, since its data would otherwise be dropped for good."""
    names = [name.strip().lower() for name in given]
    for required in _FIELDS[:2]:
        if required not in names:
            raise InputError(f"there is no {required!r} field")
    for place, name in enumerate(names):
        if name not in _FIELDS:
            raise InputError(f"{name[:40]!r} is not one of owner, content and metadata")
        if name in names[:place]:
            raise InputError(f"{name!r} is given twice")
    return names


def _record(fields: Mapping[str, object]) -> Record:
    owner = parse_pubkey(fields.get("owner"))
    return Record(owner, draft(fields.get("content"), fields.get("metadata")))
