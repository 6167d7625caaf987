"""A signal's cells as numbers."""

import re
import unicodedata
from typing import Any

import numpy as np

from lfd.errors import LfdError, Option
from lfd.loaders.signals import Recording, check_size

_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(
    ["", "na", "n/a", "#n/a", "null", "none"], np.nan
)
_FORTRAN_EXPONENT = re.compile(r"(?<=\d)d(?=[-+]\d)")
# Not 1,234 on its own, whose comma may be a decimal one.
_THOUSANDS = re.compile(r"[-+]?\d{1,3}((,\d{3})+\.\d*|(,\d{3}){2,}|([ ']\d{3})+(\.\d*)?)")
_NUMBER_LIKE = re.compile(
    r"[-+−(]?\d{1,20}([.,'\xa0\u202f]\d{1,30}){0,7}([eE][-+]?\d+)?[-)]?\s?([mc]?m|m?s|deg|rad|N|°|%)?"
)


def number(cell: object) -> float | None:
    """The number in a cell: NaN if it is empty, ``None`` if it holds something else."""
    text = unicodedata.normalize("NFKC", str(cell)).strip().lower().replace("−", "-")
    if _THOUSANDS.fullmatch(text):
        text = re.sub("[, ']", "", text)
    try:
        return None if "_" in text else float(_FORTRAN_EXPONENT.sub("e", text))
    except ValueError:
        return _WORDS.get(text)


def looks_numeric(cell: object) -> bool:
    """Whether a cell is meant as a number, even one that cannot be read, such as ``12 mm``."""
    return bool(_NUMBER_LIKE.fullmatch(str(cell).strip())) or number(cell) is not None


def read_cells(recording: Recording, path: str) -> Any:
    """A signal's values as the file holds them."""
    signal = recording.signals[path]
    check_size(f"{recording.source}: {path}", *signal.shape)
    return np.asarray(signal.values)


def read_numbers(recording: Recording, path: str) -> Any:
    """A signal's values, NaN where empty. Whole numbers keep their type, and so their digits."""
    values = read_cells(recording, path)
    if not recording.signals[path].is_text:
        return values
    parsed = [number(cell) for cell in values.flat]
    if None in parsed:
        index = parsed.index(None)
        place = recording.place(index * len(values) // values.size)
        raise LfdError(
            f"{recording.source}, {place}: {path} holds {str(values.flat[index])[:40]!r}, which "
            "is not a number. Correct or empty that cell, or choose other signals with ",
            Option("channels"),
            ".",
        )
    return np.array(parsed, dtype=np.float64).reshape(values.shape)


def holds_numbers(recording: Recording, path: str) -> bool:
    """Whether a signal is meant as numbers, even if some cells are not: it is not a text column."""
    if not recording.signals[path].is_text:
        return True
    values = read_cells(recording, path).ravel()
    sample = values[:: max(1, values.size // 1000)]
    filled = [cell for cell in sample if not np.isnan(number(cell) or 0)]
    starts = (re.split("[,;]", str(cell))[0] for cell in filled)  # as in "0.5," among spaces
    return 2 * sum(map(looks_numeric, starts)) >= len(filled)
