"""Reading a table with a header: CSV, TSV and their kin, as spreadsheets and scripts save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from solders.pubkey import Pubkey

from moorlog.errors import InputError
from moorlog.memory.lines import MAX_RECORD_CHARACTERS, Fields, Lines, Note, folded

_MOST_TITLES = 20
_DELIMITER = re.compile("[,;\t|]")
# Spreadsheets save an empty row as its delimiters, and Excel names its delimiter in a first line.
_NOTHING = re.compile(r'[\s,;|"]*|sep=.\s*', re.IGNORECASE)
_UNNAMED = re.compile(r"|Unnamed: [\d.]+")  # the second is pandas' name for the first
# Any number of cells, and then one that has space before its opening quote.
_SPACED_QUOTE = '(?:(?:(?:"[^"]*+")++|(?!")[^{0}]*+)[{0}])*? +"'


def read_rows(first: str, lines: Lines, note: Note) -> Iterator[Fields]:
    csv.field_size_limit(MAX_RECORD_CHARACTERS)
    try:
        if (table := _find_header(first, lines, note)) is None:
            return
        lines.start_record(lines.number + 1)
        for line in lines:
            # Files that were joined end to end have a header at the start of each.
            if line.lstrip("\ufeff").rstrip() != table.header:
                cells = table.cells(line, lines)
                if any(cell.strip() for cell in cells):
                    yield table.fields(cells)
            lines.start_record(lines.number + 1)
    except csv.Error as error:
        raise InputError(f"not valid CSV: {error}; is there a stray quote?") from None


class _Table:
    """How the rows under one header are read."""

    def __init__(self, header: str, delimiter: str) -> None:
        self.header = header.rstrip()
        self._delimiter = delimiter
        # A header of `owner, content` shows that the space belongs to the delimiter.
        self._is_spaced = f"{delimiter} " in header
        self._has_spaced_quote = re.compile(_SPACED_QUOTE.format(delimiter)).match
        cells = next(csv.reader([header], delimiter=delimiter, skipinitialspace=True))
        self._names = ["" if _UNNAMED.fullmatch(each.strip()) else each.strip() for each in cells]
        self.columns = list(map(folded, self._names))
        # pandas and R write each row's number first, under no name.
        self.index_columns = next((at for at, name in enumerate(self._names) if name), 0)

    def cells(self, first: str, lines: Lines) -> list[str]:
        """The row that begins with this line. A quoted cell may take further lines."""
        taken = [first]
        is_tsv, cells = self._delimiter == "\t", None
        if not is_tsv and self._has_spaced_quote(first):
            cells = self._parse(taken, lines, is_spaced=True)
        cells = cells or self._parse(taken, lines, self._is_spaced)
        if cells is None:
            if not is_tsv:
                raise csv.Error("a quoted cell must end with its quote")
            # Many programs write TSV with no quoting at all, so a quote there may be mere text.
            cells = first.rstrip("\r\n").split("\t")
        if len(taken) > 1 and self.look_like_rows(taken):
            raise InputError(
                f"a quote opens here and closes on line {lines.number}, around what look like "
                "other rows; quote each cell that holds a quote and double its own, or use JSON"
            )
        return cells

    def _parse(self, taken: list[str], lines: Lines, is_spaced: bool) -> list[str] | None:
        """Adds the lines that it reads to `taken`. None if the first line's quoting is broken."""

        def source() -> Iterator[str]:
            yield taken[0]
            for line in lines:
                taken.append(line)
                yield line

        try:
            return next(
                csv.reader(
                    source(), delimiter=self._delimiter, strict=True, skipinitialspace=is_spaced
                )
            )
        except csv.Error:
            if len(taken) > 1:
                raise
            return None

    def look_like_rows(self, lines: list[str]) -> bool:
        """Whether each of these lines would be a row of its own, if quotes were mere text."""
        rows = [line.split(self._delimiter) for line in lines if not _NOTHING.fullmatch(line)]
        if "owner" in self.columns:
            at = self.columns.index("owner")
            return sum(len(row) > max(at, 1) and _is_key(row[at]) for row in rows) >= min(
                2, len(lines)
            )
        # In prose a space follows a comma, so such a comma does not count as a delimiter.
        width = len(self.columns)
        is_prose = self._delimiter != "\t" and not self._is_spaced
        return len(rows) >= min(2, len(lines)) and all(
            1 < width == sum(not (is_prose and cell.startswith(" ")) for cell in row)
            for row in rows
        )

    def fields(self, cells: list[str]) -> Fields:
        fields = {}
        for at, cell in enumerate(cells):
            name, column = (
                (self._names[at], self.columns[at]) if at < len(self._names) else ("", "")
            )
            if column != "content" and not cell.strip():
                continue
            if column == "user" and cell != cell.strip():
                raise InputError("there is space around the user's name, which makes it another")
            if name:
                fields[name] = cell
            elif not (at < self.index_columns and cell.strip().isdecimal()):
                raise InputError(f"cell {at + 1} is under no header; is a delimiter unquoted?")
        return fields


def _find_header(first: str, lines: Lines, note: Note) -> _Table | None:
    """The first line that has a `content` column. None if the file holds nothing."""
    titles: dict[int, str] = {}
    filled = (line for line in chain([first], lines) if not _NOTHING.fullmatch(line))
    for line in islice(filled, _MOST_TITLES + 1):
        for delimiter in dict.fromkeys(_DELIMITER.findall(line) or ","):
            if "content" in (table := _Table(line, delimiter)).columns:
                _check_header(table, titles, lines, note)
                return table
        titles[lines.number] = line
    if not titles:
        return None
    lines.start_record(min(titles))
    raise InputError("the file is neither JSON, nor a table whose header has a 'content' column")


def _check_header(table: _Table, titles: dict[int, str], lines: Lines, note: Note) -> None:
    for column, times in Counter(table.columns).items():
        if column and times > 1:
            lines.start_record(lines.number)
            raise InputError(f"the header has {column[:40]!r} twice")
    for number, title in titles.items():
        if table.look_like_rows([title]):
            lines.start_record(number)
            raise InputError(f"this looks like a row, but the header is on line {lines.number}")
        note(f"line {number} stands above the header, and is not imported")
    if table.index_columns:
        note("the row numbers before the first named column are not imported")


def _is_key(cell: str) -> bool:
    try:
        Pubkey.from_string(cell.strip().strip('"'))
    except ValueError:
        return False
    return True
