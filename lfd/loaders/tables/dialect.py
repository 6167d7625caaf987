"""Work out from a table's first lines how it is separated, and where its header and rows are."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import dropwhile, zip_longest

from lfd.errors import LfdError, Option, warn
from lfd.loaders import column_names
from lfd.loaders.numeric_cells import looks_numeric, number
from lfd.loaders.signals import MAX_CHANNELS, NoRecordingError, check_size

COMMENT = re.compile(r'\s*"?(#(?!N/A|[A-Z/0]+[!?])|%|//)+')
BLANK = re.compile(r'[\s,;|"\x00\x1a]*')
_SEPARATORS = "\t;|, "
_MOST_LINES = 1000
_SAMPLE = 20
_STARTS_NUMERIC = re.compile(r'[\s"]*[-+.]?\d')
_LINE = re.compile(r"^.*$", re.MULTILINE)
_DECIMAL_COMMA = re.compile(r"[-+−]?[\d.'\s]{0,30}\d,\d+([eE][-+]?\d+)?")
_DATE_TIME = re.compile(r"[\w ./-]{0,30}\d:\d\d(:\d\d([.,]\d+)?)?( ?[a-zA-Z]{1,4}|[-+][\d:]{2,5})?")
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}(,\d{3})+")
_UNIT = re.compile(
    r"[(\[].*[)\]]|-?|units?|([mcnuµμ]?[ms]|secs?|seconds?|(milli)?met(er|re)s?|rad(ians?)?"
    r"|deg(rees?)?|°|n|nm|kg|hz|%|a|v)(/s.{0,3})?",
    re.IGNORECASE,
)

Row = list[str]


@dataclass(frozen=True)
class TableLayout:
    """How a table is written.

    Args:
        start: The number of lines above the first row of data.
        header: One cell a column, empty where it has no name. So is ``units``.
        above: The rows above the header.
    """

    separator: str
    decimal: str
    start: int
    header: Row
    units: Row
    above: list[Row]


def split(line: str, separator: str) -> Row:
    """The cells of one line."""
    line = line.replace("\t", " ").strip() if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def find_table_layout(text: str, source: str) -> TableLayout:
    """The layout of the table that this text starts."""
    lines = _first_lines(text)
    plain = {index: line for index, line in lines.items() if not COMMENT.match(line)}
    if any(len(line) > 40 * MAX_CHANNELS for line in lines.values()):
        raise _too_wide(source)
    last = list(plain.values())[-_SAMPLE:]
    marks = [mark for mark in _SEPARATORS if mark in "".join(last)] or [";"]
    shares = {mark: _share_of_numbers(last, mark) for mark in marks}
    separator = max(shares, key=shares.__getitem__)
    if shares[separator] <= (0.33 if separator == " " else 0):
        kind = LfdError if source.lower().endswith("sv") else NoRecordingError
        raise kind(f"{source} holds no rows of numbers. Check that it is a recording.")
    if separator == "," and _is_one_column(list(plain.values())):
        separator = ";"
    rows = {index: split(line, separator) for index, line in plain.items()}
    if max(map(len, rows.values())) > MAX_CHANNELS:
        raise _too_wide(source)
    start = _first_data_row(rows, source)
    data = [row for index, row in rows.items() if index >= start]
    width = Counter(map(len, data)).most_common(1)[0][0]
    used = max(len(_trim(row[:width])) for row in data)
    preamble = {index: line for index, line in lines.items() if index < start}
    header, units, above = _header(preamble, separator, used, source)
    width = max(width, len(header))
    header, units = (row + [""] * (width - len(row)) for row in (header, units))
    return TableLayout(separator, _decimal(data, separator), start, header, units[:width], above)


def plain_table_layout(lines: list[str]) -> TableLayout | None:
    """The commonest layout, at a glance: a line of names, then numbers, with commas between."""
    header, first = (line.rstrip("\r").split(",") for line in [*lines, ""][:2])
    is_named = all(name.isidentifier() and not _is_number(name) for name in header)
    if is_named and 1 < len(header) == len(first) <= MAX_CHANNELS and all(map(_is_number, first)):
        return TableLayout(",", ".", 1, header, [""] * len(header), [])
    return None


def transpose(text: str, source: str) -> str:
    """A table with a channel a row, as one with a channel a column. Titles are left out."""
    lines = [
        line for line in text.split("\n") if not (BLANK.fullmatch(line) or COMMENT.match(line))
    ]
    starts = [line[:2000] for line in lines[-_SAMPLE:]]
    separator = max(_SEPARATORS, key=lambda mark: _share_of_numbers(starts, mark))
    rows = [_trim(split(line, separator)) for line in lines]

    def is_title(row: Row) -> bool:
        start = row[:_SAMPLE]
        return 2 * sum(map(_is_number, start)) < len(start) or 2 * len(row) <= len(rows[-1])

    rows = list(dropwhile(is_title, rows))
    check_size(source, len(rows), max(map(len, rows), default=0))
    turned = io.StringIO()
    csv.writer(turned, delimiter="\t", lineterminator="\n").writerows(
        zip_longest(*rows, fillvalue="")
    )
    return turned.getvalue()


def _first_lines(text: str) -> dict[int, str]:
    """By number, the lines that are not blank, as far as a fair sample of rows."""
    lines, n_numeric = {}, 0
    for index, match in enumerate(_LINE.finditer(text)):
        if not BLANK.fullmatch(match[0]):
            lines[index] = match[0]
            n_numeric += bool(_STARTS_NUMERIC.match(match[0]))
            if n_numeric > _SAMPLE or len(lines) == _MOST_LINES:
                break
    return lines


def _too_wide(source: str) -> LfdError:
    return LfdError(
        f"{source} has rows past the limit of {MAX_CHANNELS:,} columns. If each row is a channel, "
        f"give ",
        Option("transpose", True),
        ".",
    )


@lru_cache(maxsize=4096)  # each cell of the sample is judged several times
def _is_number(cell: str) -> bool:
    return bool(cell) and looks_numeric(cell)


def _share_of_numbers(lines: list[str], separator: str) -> float:
    """How well a separator cuts these lines into numbers. Spaces also stand within cells."""
    rows = [split(line, separator) for line in lines]
    rows = [row for row in rows if any(map(_is_number, row))]
    cells = [_is_number(c) or bool(_DATE_TIME.fullmatch(c)) for row in rows for c in row if c]
    if not cells or 3 * len(rows) < len(lines) - 8:
        return 0.0
    trust = 0.5 if max(map(len, rows)) == 1 else 0.8 if separator == " " else 1.0
    return trust * sum(cells) / len(cells)


def _is_one_column(lines: list[str]) -> bool:
    """Whether the only commas are decimal ones under a one-word heading."""
    pairs = all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in lines[1:])
    return pairs and lines[0].strip().isidentifier()


def _first_data_row(rows: dict[int, Row], source: str) -> int:
    """The first line of numbers, unless it is a title that a header follows."""
    sample = [row for row in rows.values() if any(map(_is_number, row))][-_SAMPLE:]
    votes = Counter(i for row in sample for i, cell in enumerate(row) if _is_number(cell))
    against = Counter(i for row in sample for i, c in enumerate(row) if c and not _is_number(c))
    columns = sorted(i for i in votes if votes[i] >= against[i]) or sorted(votes)
    marks = [
        [_is_number(row[i]) for i in columns if i < len(row) and row[i]] for row in rows.values()
    ]
    worded = [2 * len(mark) > len(columns) and not any(mark) for mark in marks]
    indices, cells = list(rows), list(rows.values())

    def is_clean(at: int) -> bool:
        sure = len(marks[at]) == len(columns) or not any(worded[at + 1 : at + 4])
        return bool(marks[at]) and all(marks[at]) and sure

    def is_flawed(at: int) -> bool:
        """Whether a row above the first clean one is data too, with bad or empty cells."""
        evident = any(worded[:at]) or any("." in c and _is_number(c) for c in cells[at])
        return (
            len(cells[at]) == len(sample[-1]) and 2 * sum(marks[at]) >= len(marks[at]) and evident
        )

    first = next((at for at in range(len(rows)) if is_clean(at)), len(rows) - 1)
    while first and is_flawed(first - 1):
        first -= 1
    if not first and _numbers_the_columns(cells[0]) and _stands_apart(cells[:3]):
        warn(f"{source}: the first row only numbers the columns, and is read as a header.")
        first = 1
    return indices[first]


def _numbers_the_columns(row: Row) -> bool:
    """Whether a row is the ``0,1,2`` that pandas writes above unnamed columns."""
    cells = row[1:] if row[:1] == [""] else row
    return len(cells) > 1 and cells == [str(i) for i in range(len(cells))]


def _stands_apart(rows: list[Row]) -> bool:
    """Whether the first of three rows is no sample: the second does not continue it."""
    columns = [[number(cell) or 0.0 for cell in cells] for cells in zip(*rows, strict=False)]
    return len(rows) == 3 and any(b % 1 and abs(b - a) > 3 * abs(c - b) for a, b, c in columns)


def _trim(row: Row) -> Row:
    return row[: max((i + 1 for i, cell in enumerate(row) if cell), default=0)]


def _heading_cells(line: str, separator: str, width: int) -> Row:
    """A line above the data, cut by the separator that gives it one cell a column, if any does."""
    comment = COMMENT.match(line)
    if comment:
        line = line[: comment.end()].count('"') * '"' + line[comment.end() :]
    own = split(line, separator)
    if separator != " " and (len(_trim(own)) > 1 or not comment):
        return own
    options = [split(line, mark) for mark in _SEPARATORS]
    options.append(re.findall(r"\S+(?: [(\[]\S*[)\]])?", line))
    options.append(re.split(r"\s{2,}", line.strip()))
    return next((row for row in options if len(row) == width), own)


def _header(
    preamble: dict[int, str], separator: str, width: int, source: str
) -> tuple[Row, Row, list[Row]]:
    """The header, the unit row, and the rows above them."""
    lines = list(preamble.values())
    rows = [_heading_cells(line, separator, width) for line in lines]
    full = [i for i, row in enumerate(rows) if _names_each(row, width, lines[i], separator)]
    full = [i for i in full if not COMMENT.match(lines[i])] or full
    named = [i for i in full if not _are_units(rows[i])] or full
    if named:
        return _merge_header_rows(rows, named)
    if rows and not COMMENT.match(lines[-1]):
        place, n_names = f"{source}, line {max(preamble) + 1}", len(_trim(rows[-1]))
        if n_names > 1 and separator != " ":
            raise LfdError(
                f"{place}: the header names {n_names} columns, but the rows have {width}. Give "
                "each column a name; decimal commas need semicolons between the columns."
            )
        warn(f"{place} does not name the {width} columns below it, and is read as a title.")
    return [], [], rows


def _are_units(row: Row) -> bool:
    units = [bool(_UNIT.fullmatch(cell)) for cell in row if cell]
    return 3 * sum(units) > 2 * len(units)


def _merge_header_rows(rows: list[Row], named: list[int]) -> tuple[Row, Row, list[Row]]:
    """The header is the lowest row of names, unless only the row above it names the time."""
    at = named[-1]
    header, upper = rows[at], rows[at - 1] if at - 1 in named else []
    clocks = [
        column for column, name in enumerate(upper[: len(header)]) if column_names.is_clock(name)
    ]
    is_timed = any(column_names.is_clock(name) and not _UNIT.fullmatch(name) for name in header)
    if clocks and not is_timed and not any(map(_is_number, upper)):
        if header[clocks[0]]:
            return upper, header, rows[: at - 1]
        header[clocks[0]], upper[clocks[0]] = upper[clocks[0]], ""
    units = next(filter(_are_units, rows[at + 1 :]), [])
    return ([] if _numbers_the_columns(header) else header), units, rows[:at]


def _names_each(row: Row, width: int, line: str, separator: str) -> bool:
    if separator == " ":
        return len(row) == width
    enough = 2 * sum(map(bool, row[:width])) > width or (width == 2 and bool(row[1:] and row[1]))
    return len(row) >= width and enough and (len(_trim(row)) <= width or not COMMENT.match(line))


def _decimal(data: list[Row], separator: str) -> str:
    commas = [
        cell for row in data for cell in row if "," in cell and _DECIMAL_COMMA.fullmatch(cell)
    ]
    points = separator == "," or any("." in c and number(c) for row in data for c in row)
    return "," if commas and not (points and all(map(_GROUPED.fullmatch, commas))) else "."
