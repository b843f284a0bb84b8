"""A file's text, a line at a time, for readers that must name the line of each fault."""

import io
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from moorlog.errors import InputError
from moorlog.proof.leaf import MAX_CONTENT_BYTES

# Room for the largest memory with every character escaped.
MAX_RECORD_CHARACTERS = 8 * MAX_CONTENT_BYTES
NOT_UTF_8 = "the file is not UTF-8; save it as UTF-8"

# One record as its file has it.
Fields = dict[str, Any]
# Tells the user of something in the file that is neither a fault nor stored.
Note = Callable[[str], None]

_PIECE = 64 * 1024
_UNDECODABLE = re.compile("[\udc80-\udcff]")
_SEPARATORS = re.compile(r"[\s_-]")


def folded(name: str) -> str:
    """A field's name, in the form that `created_at`, `createdAt` and `Created At` share."""
    return _SEPARATORS.sub("", name).lower()


class Lines:
    """Knows where the record that is being read began, and holds it to the limit on size."""

    def __init__(self, file: IO[bytes]) -> None:
        # Bytes that are not UTF-8 are let through the decoder so that their line can be named.
        self._text = io.TextIOWrapper(file, "utf-8-sig", errors="surrogateescape", newline="")
        self._is_within_line = False
        self._record_size = 0
        self.number = self.record_start = 0

    def start_record(self, line: int) -> None:
        self.record_start, self._record_size = line, 0

    def count(self, characters: int, ahead: int = 0) -> None:
        """Add to the size of the record, which is known to have `ahead` characters more."""
        self._record_size += characters
        if self._record_size + ahead > MAX_RECORD_CHARACTERS:
            raise InputError(
                f"the record is over the limit of {MAX_RECORD_CHARACTERS:,} characters, "
                "or leaves a quote or a bracket open"
            )

    def piece(self, length: int = 0) -> str:
        """The rest of the line, or its next part if it is long. Empty at the end of the file."""
        if text := self._text.readline(max(length, _PIECE)):
            self.number += not self._is_within_line
            self._is_within_line = text[-1] not in "\r\n"
            if not text.isascii() and _UNDECODABLE.search(text):
                self.start_record(self.number)
                raise InputError(NOT_UTF_8)
        return text

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        """A whole line, as part of the record."""
        if not (line := self.piece(MAX_RECORD_CHARACTERS + 1)):
            raise StopIteration
        self.count(len(line))
        return line
