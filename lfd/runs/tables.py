"""Tables of results, for a spreadsheet."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from lfd.files import atomic
from lfd.learning import Scores

SCORES = Scores._fields[1:-2]
"""The scores that get a column."""


def score_cells(scores: Scores | None) -> list[object]:
    """The cells under ``SCORES``; empty ones where there are no scores."""
    return [getattr(scores, name, None) for name in SCORES]


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A CSV file in which text is quoted, and is never taken for a formula."""
    with (
        atomic(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([_escape_formula(cell) for cell in row] for row in [header, *rows])


def _escape_formula(cell: object) -> object:
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell
