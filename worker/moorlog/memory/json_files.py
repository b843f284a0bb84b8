"""Reading JSON of any size and layout, a record at a time.

This only finds where each record ends. `parse_input` then reads it, as it does a request's body.
"""

import re
from collections.abc import Iterator
from typing import Any

from moorlog.errors import InputError
from moorlog.memory.lines import Fields, Lines
from moorlog.proof.strict_json import parse_input

# Files that were joined end to end have a byte order mark at the start of each.
_VISIBLE = re.compile(r"[^\s\ufeff]")
# A string, even one that is left open; a bracket; or a bare word, such as a number.
_TOKEN = re.compile(r'"(?:[^"\\\r\n]++|\\.?)*+"?|[\[\]{}]|[^\s"\[\]{},:]+')
_NESTING = {"[": 1, "{": 1, "]": -1, "}": -1}


class JsonReader:
    """Its iterators stop before each value in turn, which the caller must then read."""

    def __init__(self, first: str, lines: Lines) -> None:
        self._lines = lines
        self._text, self._at = first, 0

    def records(self) -> Iterator[None]:
        """The values that follow each other in the file, and the items of any that is an array."""
        while first := self.peek():
            if first == "[":
                yield from self.items()
            else:
                self._lines.start_record(self._lines.number)
                yield

    def items(self) -> Iterator[None]:
        """The items of the array that comes next. Each is a record."""
        for _ in self._between("[", "]"):
            self.peek()
            self._lines.start_record(self._lines.number)
            yield

    def members(self) -> Iterator[str]:
        """The keys of the object that comes next."""
        seen = set()
        for _ in self._between("{", "}"):
            if not isinstance(key := self.value(), str) or key in seen:
                raise InputError("not valid JSON: an object's keys must be distinct strings")
            seen.add(key)
            self._take(":")
            yield key

    def fields(self) -> Fields:
        """The record before which `records` or `items` has stopped."""
        if not self._text.startswith("{", self._at):
            raise InputError("a record must be a JSON object")
        # In JSON Lines the record is the line, and finding its end would double the work.
        if self._at == 0 and self._text.endswith(("}\n", "}\r\n")):
            try:
                fields: Fields = parse_input(self._text)
                self._text = ""
                return fields
            except InputError:
                pass  # the line may hold several records, or part of one
        return dict(self.value())

    def value(self) -> Any:
        self.peek()
        parts, depth, end = [], 0, self._at
        while True:
            token = _TOKEN.search(self._text, end)
            if token is None or token.end() == len(self._text):  # it may go on in the next piece
                begun = token[0] if token else ""
                if more := self._lines.piece(len(begun)):
                    parts.append(self._text[self._at : len(self._text) - len(begun)])
                    self._lines.count(len(parts[-1]), ahead=len(begun))
                    self._text, self._at, end = begun + more, 0, 0
                    continue
                if token is None:
                    end = len(self._text)
                    break
            end = token.end()
            if (depth := depth + _NESTING.get(token[0], 0)) <= 0:
                break
        parts.append(self._text[self._at : end])
        self._lines.count(len(parts[-1]))
        self._at = end
        return parse_input("".join(parts))

    def peek(self) -> str:
        """Skip any space, and return the next character. Empty at the end of the file."""
        while not (self._text and (found := _VISIBLE.search(self._text, self._at))):
            self._text, self._at = self._lines.piece(), 0
            if not self._text:
                return ""
        self._at = found.start()
        return found[0]

    def _between(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() == closing:
            self._take(closing)
            return
        yield
        while self._take(",", closing) == ",":
            if self.peek() == closing:
                self._lines.start_record(self._lines.number)
                raise InputError(f"not valid JSON: a comma stands before {closing!r}")
            yield

    def _take(self, *expected: str) -> str:
        if (found := self.peek()) not in expected:
            self._lines.start_record(self._lines.number)
            raise InputError(f"not valid JSON: expected {' or '.join(map(repr, expected))}")
        self._at += 1
        return found
