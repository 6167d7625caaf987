"""Loading a clean CSV, with every check and into demos, beside pandas' bare parser."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import lfd
from scripts.benchmarks.harness import ARM, Row, Size, best_times, positions

MILLION = Size("one file", 1, 1_000_000, 14)
WITHIN = 0.77  # at most 1.3 times the time


def run() -> Iterator[Row]:
    yield _row("load a CSV of a million rows by 15", MILLION, WITHIN)
    yield _row("load a folder of CSV files", ARM, 1 / 1.5)


def _row(operation: str, size: Size, target: float | None) -> Row:
    header = ",".join(["time", *(f"joint_{index}" for index in range(size.n_channels))])
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"demo_{index}.csv") for index in range(size.n_demos)]
        for file, demo in zip(files, positions(size), strict=True):
            table = np.column_stack([np.arange(size.n_steps) / 1000, demo])
            np.savetxt(file, table, "%.6f", ",", header=header, comments="")
        # All five turns, since the first touch of so much fresh memory varies widely in cost.
        ours, theirs = best_times(
            lambda: lfd.load_demos(folder), lambda: [pd.read_csv(file) for file in files], budget=10
        )
        return Row(operation, size, ours, "pandas.read_csv", theirs, target)
