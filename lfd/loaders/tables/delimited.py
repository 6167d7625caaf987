"""CSV, TSV and other tables of text."""

import csv
import io
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lfd.errors import LfdError
from lfd.files import MAX_BYTES
from lfd.loaders import column_names
from lfd.loaders.numeric_cells import looks_numeric, number
from lfd.loaders.signals import ReadOptions, Recording, check_size
from lfd.loaders.tables.dialect import (
    BLANK,
    COMMENT,
    TableLayout,
    find_table_layout,
    plain_table_layout,
    split,
    transpose,
)
from lfd.loaders.tables.exports import interpret_table, select_vicon_section
from lfd.loaders.text import read_text

_HEAD, _SPARE_LINES = 1 << 14, 30  # bytes, and lines after them, that show how a file is written
# Below these sizes NumPy parses a file sooner than pandas: with pandas' import, and without.
_SMALL, _TINY = 1 << 23, 1 << 18
_REMARK = re.compile(r"(?<=\d) +# [^\n,;\t\"]*$", re.MULTILINE)
_SWAP_MARKS = str.maketrans(",.", ".,")

Columns = tuple[TableLayout, list[Any], Callable[[int], str]]


def read(path: Path, options: ReadOptions) -> Iterator[Recording]:
    """The one recording of a table."""
    try:
        clean = None if options.transpose else _read_clean(path, options)
        layout, columns, place = clean or _read_any(path, options)
    except csv.Error as error:
        raise LfdError(f"{options.source} is not a table ({error}). Export it again.") from error
    yield interpret_table(layout, columns, place, options)


def _read_clean(path: Path, options: ReadOptions) -> Columns | None:
    """The quick way, for nothing but full rows of UTF-8 below the header; else ``None``."""
    size = path.stat().st_size
    try:
        lines, is_ended = _outer_lines(path, size)
        with warnings.catch_warnings(action="error"):
            head = lines[:-2] if size > _HEAD else lines
            layout = plain_table_layout(head) or find_table_layout("\n".join(head), options.source)
        check_size(options.source, size * len(lines) // sum(map(len, lines)), len(layout.header))
        if (
            size > MAX_BYTES
            or "Sub Frame" in layout.header
            or any(line.count('"') % 2 for line in lines[: layout.start])
            or (
                not is_ended and is_torn(lines[layout.start :], layout.separator, layout.header[-1])
            )
        ):
            return None
        types = _types(lines[layout.start], lines[-1], layout)
        is_large = size > (_TINY if "pandas" in sys.modules else _SMALL)
        # Before 2.3, NumPy only warns as it cuts a fraction in a column of integers.
        with warnings.catch_warnings(action="error", category=DeprecationWarning):
            columns = _parse(path, layout) if is_large else _parse_small(path, layout, types)
    except (ValueError, LfdError, Warning, csv.Error):
        return None
    if not all(map(_is_sound, columns, types)) or (columns[-1] != columns[-1]).any():
        return None
    return layout, columns, lambda row: _rows(read_text(path, MAX_BYTES), layout)[1](row)


def _outer_lines(path: Path, size: int) -> tuple[list[str], bool]:
    """A file's first lines and its last two, and whether a line break ends it."""
    with path.open("rb") as file:
        data = file.read(_HEAD)
        if size > _HEAD:
            data += b"".join(file.readline(_HEAD) for _ in range(_SPARE_LINES))
            if file.tell() < size:
                file.seek(max(size - _HEAD, file.tell()))
                data += b"".join(file.readlines()[-2:])
    return data.decode("utf-8-sig").rstrip("\r\n").split("\n"), data.endswith(b"\n")


def _types(first: str, last: str, layout: TableLayout) -> list[type]:
    """Each column's type, by its outer cells. Stamps in nanoseconds need integers."""
    rows = (split(line, layout.separator) for line in (first, last))
    return [
        np.int64 if (top + bottom).isdigit() else np.float64 if looks_numeric(top) else object
        for _, top, bottom in zip(layout.header, *rows, strict=True)
    ]


def _is_sound(column: Any, expected: type) -> bool:
    """Whether a column shows no trace of a comment, a repeated header or an open quote."""
    if column.dtype != object:
        return True
    return expected is object and all(
        isinstance(text, str) and not ("\n" in text or BLANK.fullmatch(text) or COMMENT.match(text))
        for text in set(column)
    )


def _parse_small(path: Path, layout: TableLayout, types: list[type]) -> list[Any]:
    """With NumPy, which is done long before pandas is imported."""
    if layout.decimal == "," and (layout.separator == "," or object in types):
        return _parse(path, layout)
    with path.open(encoding="utf-8-sig") as lines:
        table = np.loadtxt(
            (line.translate(_SWAP_MARKS) for line in lines) if layout.decimal == "," else lines,
            [("", kind) for kind in types],
            comments=None,
            delimiter=layout.separator.strip(" ") or None,
            skiprows=layout.start,
            quotechar='"',
            ndmin=1,
        )
    return [table[name] for name in table.dtype.names or ()]


def _read_any(path: Path, options: ReadOptions) -> Columns:
    text = select_vicon_section(read_text(path, MAX_BYTES), options)
    text = _REMARK.sub("", text) if "#" in text else text
    text = transpose(text, options.source) if options.transpose else text
    layout = find_table_layout(text, options.source)
    check_size(options.source, text.count("\n"), len(layout.header))
    lines, place = _rows(text, layout)
    if (
        not text.endswith("\n")
        and text.endswith(lines[-1])
        and is_torn(lines, layout.separator, layout.header[-1])
    ):
        raise LfdError(
            f"{options.source}, {place(len(lines) - 1)} is cut short: {lines[-1][-60:]!r}. Close "
            "the program that records it and copy it again, or delete that line if no more is lost."
        )
    _check_widths(lines, layout, lambda row: f"{options.source}, {place(row)}")
    columns = _parse(io.StringIO("\n".join(lines)), layout)
    if layout.decimal == ",":
        columns = [
            _respell_decimals(column) if column.dtype == object else column for column in columns
        ]
    return (
        layout,
        columns,
        (lambda row: place(row).replace("line", "column")) if options.transpose else place,
    )


def _rows(text: str, layout: TableLayout) -> tuple[list[str], Callable[[int], str]]:
    """The lines that hold data, and where each stands. Joined files repeat their header."""
    lines = text.split("\n")
    above = set(lines[: layout.start])
    kept = [
        index
        for index, line in enumerate(lines[layout.start :], layout.start)
        if not (line in above or BLANK.fullmatch(line) or COMMENT.match(line))
    ]
    kept = kept or [layout.start]
    return [lines[index] for index in kept], lambda row: f"line {kept[row] + 1}"


def _parse(source: Path | io.StringIO, layout: TableLayout) -> list[Any]:
    """A whole file, or its lines of data."""
    import pandas as pd

    # From 3.1 on, pandas reads every float exactly and deprecates the option that asks for it.
    is_exact = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
    spaced = layout.separator == " "
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        frame = pd.read_csv(
            source,
            sep=r"\s+" if spaced else layout.separator,
            decimal=layout.decimal,
            header=None,
            names=range(len(layout.header)),
            index_col=False,
            skiprows=layout.start if isinstance(source, Path) else 0,
            skipinitialspace=not isinstance(source, Path),
            **({} if is_exact else {"float_precision": "round_trip"}),
        )
    return [frame[name].to_numpy() for name in frame]


def is_torn(lines: list[str], separator: str, last_heading: str) -> bool:
    """Whether an unended last line has too few cells, or a last cell unlike those above it."""
    sample = lines[: -2 : 1 + len(lines) // 30] + lines[-2:]
    *above, last = (split(line, separator) for line in sample)
    if len(above) < 2:
        return False
    if len(last) != len(above[-1]):
        return len(last) < len(above[-1])
    if column_names.DEMO_LABEL.fullmatch(column_names.words(last_heading)):
        return last[-1] != above[-1][-1] and above[-1][-1].startswith(last[-1])
    cells = [row[-1].replace(",", ".") for row in (*above, last)]
    if any(not cell or number(cell) is None for cell in cells[:-1]):
        return False
    if re.fullmatch(r"[-+]?|[-+]?[\d.]+[eE][-+]?", cells[-1]):
        return True
    *usual, final = (len(cell.partition(".")[2]) for cell in cells)
    is_padded = len(set(usual)) == 1 and any(cell.endswith("0") for cell in cells[:-1])
    return len(above) > 8 and is_padded and final < usual[0] and usual[0] > 3


def _check_widths(lines: list[str], layout: TableLayout, place: Callable[[int], str]) -> None:
    """A row with a cell too many or too few would put its values under the wrong names."""
    mark, width = layout.separator, len(layout.header)
    counts = [len(line.split()) if mark == " " else line.count(mark) + 1 for line in lines]
    suspects = {
        row: split(line, mark)
        for row, line in enumerate(lines)
        if counts[row] != width or '"' in line or "\0" in line
    }
    # Spreadsheets may leave out empty cells at the end of a row; then many rows are short.
    lengths = [len(suspects[row]) if row in suspects else width for row in range(len(lines))]
    least = sorted(lengths)[len(lines) // 10] if mark != " " else width
    for row, cells in suspects.items():
        if lines[row].count('"') % 2 or "\0" in lines[row]:
            raise LfdError(f"{place(row)} has an open quote or a null byte. Correct or delete it.")
        if len(cells) < least or any(cells[width:]):
            raise LfdError(
                f"{place(row)} has {len(cells)} cells where the table has {width}: "
                f"{lines[row][:60]!r}. Correct or delete that line."
            )
        if len(cells) > width:
            lines[row] = lines[row].rstrip(mark + " ")


def _respell_decimals(column: Any) -> Any:
    """A column of text with decimal commas, respelled with decimal points."""
    numeric = [isinstance(c, str) and bool(re.fullmatch(r"[-+−\d.,eE'\s]+", c)) for c in column]
    if not any("," in cell for cell in column[numeric]):
        return column
    respelled = column.copy()
    respelled[numeric] = [cell.translate(_SWAP_MARKS) for cell in column[numeric]]
    return respelled
