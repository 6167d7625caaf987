"""Demonstrations from a stream of CSV rows, read as they arrive."""

import csv
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain

from lfd.errors import LfdError, listed, warn
from lfd.files import PathLike
from lfd.loaders import column_names
from lfd.loaders.numeric_cells import number
from lfd.motion import Demonstrations
from lfd.robots.takes import Takes, collect_takes, output_path


def record_stream(lines: Iterable[str], path: PathLike | None = None) -> Demonstrations:
    """Takes from a CSV header and then rows, as they arrive, until the stream ends or Ctrl-C.

    Rows keep their own stamps if there is a time column, and are stamped on arrival if not. A new
    take begins where a ``demo`` column changes or time runs backwards. Unreadable rows are left
    out, with a warning.
    """
    if path is not None:
        output_path(path)  # say so now, not when the header arrives
    numbered = ((n, line.strip()) for n, line in enumerate(lines, 1))
    filled = ((n, line) for n, line in numbered if line.strip(",;") and line[0] != "#")
    table, rows = _find_header(filled)
    previous = (-math.inf, "")
    with Takes(path, table.channels) as takes, suppress(KeyboardInterrupt):
        for line_number, stamp, label, values in table.parse_rows(rows):
            if label != previous[1]:
                takes.end_take()
            elif stamp < previous[0]:
                warn(f"Time runs backwards on line {line_number}, so a new take begins there.")
                takes.end_take()
            takes.add(stamp, values)
            previous = stamp, label
    if table.n_unreadable > 1:
        warn(f"{table.n_unreadable} unreadable rows were left out in all.")
    if any(take.duration > len(take) > 10 for take in takes.finished):
        warn("Samples are over a second apart. If time is in milliseconds, head it time_ms.")
    return collect_takes(takes)


def _find_header(
    lines: Iterator[tuple[int, str]],
) -> tuple["_StreamTable", Iterable[tuple[int, str]]]:
    """The header is the last line before the first that holds a number; others are a title."""
    header = next(lines, (0, ""))[1]
    for line_number, line in lines:
        if any(map(_is_number, _split_cells(line, _find_separator(line)))):
            return _StreamTable(header), chain([(line_number, line)], lines)
        header = line
    return _StreamTable(header), ()


class _StreamTable:
    """The columns that a stream's header announces."""

    def __init__(self, header: str) -> None:
        self._separator = _find_separator(header)
        self._names = names = _split_cells(header.lstrip("\ufeff"), self._separator)
        ranks = [(column_names.clock_rank(name), index) for index, name in enumerate(names)]
        time_columns = sorted((rank, index) for rank, index in ranks if rank is not None)
        self._time_column = time_columns[0][1] if time_columns else None
        self._labels = [
            index
            for index, name in enumerate(names)
            if column_names.DEMO_LABEL.fullmatch(column_names.words(name))
        ]
        # ROS splits a stamp into whole seconds and nanoseconds.
        ticks = {column_names.ticks_a_second(names[index]): index for _, index in time_columns}
        self._nanoseconds = ticks.get(1e9) if ticks.get(1.0) == self._time_column else None
        counter = 0 if names[:1] == [""] else None  # pandas leaves its row numbers unnamed
        others = (counter, self._time_column, self._nanoseconds, *self._labels)
        self._columns = [c for c in range(len(names)) if c not in others]
        self.channels = [names[column] for column in self._columns]
        self.n_unreadable, self._began = 0, time.perf_counter()
        distinct = len({*self.channels} - {""}) == len(self.channels) > 0
        if not distinct or any(map(_is_number, names)):
            raise LfdError(
                "The stream must begin with a header that names each column once, such as "
                f"time,x,y,z. It began with: {listed(names) or 'nothing':.200}."
            )

    def parse_rows(
        self, lines: Iterable[tuple[int, str]]
    ) -> Iterator[tuple[int, float, str, list[float]]]:
        """The line number, seconds, demo label and values of each readable row."""
        for line_number, line in lines:
            cells = _split_cells(line, self._separator)
            if len(cells) == len(self._names):
                stamp = self._parse_stamp(cells)
                values = [_parse_number(cells[column]) for column in self._columns]
                if math.isfinite(stamp + sum(values)):
                    yield line_number, stamp, " ".join(cells[c] for c in self._labels), values
                    continue
            self.n_unreadable += 1
            if self.n_unreadable == 1:
                warn(
                    f"Line {line_number} is left out: it is not a number for each of "
                    f"{listed(self._names)}, but {line!r:.100}."
                )

    def _parse_stamp(self, cells: list[str]) -> float:
        if self._time_column is None:
            return round(time.perf_counter() - self._began, 9)
        seconds = _parse_number(cells[self._time_column])
        if math.isnan(seconds):
            with suppress(ValueError, OverflowError):
                return datetime.fromisoformat(cells[self._time_column]).timestamp()
        seconds /= column_names.ticks_a_second(self._names[self._time_column]) or 1.0
        while 1e11 < seconds < math.inf:  # since 1970, in milli-, micro- or nanoseconds
            seconds /= 1000
        return seconds + (
            0.0 if self._nanoseconds is None else _parse_number(cells[self._nanoseconds]) / 1e9
        )


def _find_separator(line: str) -> str:
    return next((mark for mark in ";\t," if mark in line), " ")


def _split_cells(line: str, separator: str) -> list[str]:
    """The cells of a line, without the empty one that a separator at the end of the line leaves."""
    try:
        rows = csv.reader(
            [line.removesuffix(separator)], delimiter=separator, skipinitialspace=True
        )
        return [cell.strip() for cell in next(rows, [])]
    except csv.Error:
        return []


def _is_number(cell: str) -> bool:
    return not math.isnan(_parse_number(cell))


def _parse_number(cell: str) -> float:
    value = number(cell.replace(",", "."))
    return math.nan if value is None else value
