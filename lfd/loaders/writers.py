"""``save_demos``: demonstrations out, as HDF5 or CSV."""

import csv
from pathlib import Path

import numpy as np

from lfd.errors import LfdError
from lfd.files import PathLike, atomic
from lfd.loaders.formats import native
from lfd.loaders.tables.headers import DERIVATIVES, heading
from lfd.motion import Demonstrations, Demos

_BLOCK = 10_000  # rows turned into text at a time


def save_demos(demos: Demos, path: PathLike, *, derivatives: bool = False) -> None:
    """Write demos in the format of the path's suffix, so that ``load_demos`` reads them back.

    HDF5 (``.h5``, ``.hdf5``) keeps known derivatives, kinds and sources. CSV holds ``time``,
    the positions and, for several demos, a ``demo`` column.

    Args:
        derivatives: Whether a CSV also gets velocities and accelerations.
    """
    suffix = Path(path).suffix.lower()
    if suffix in (".h5", ".hdf5"):
        native.write(Demonstrations(demos), path)
    elif suffix == ".csv":
        _write_csv(Demonstrations(demos), path, derivatives)
    else:
        raise LfdError(f"Cannot save demos as {path}. End the name in .h5, .hdf5 or .csv.")


def _write_csv(demos: Demonstrations, path: PathLike, derivatives: bool) -> None:
    for name in demos.channels:
        if name != name.rstrip() or set(name) & set("\n\r\0"):
            raise LfdError(
                f"A CSV cannot keep the line break or the last space in the name {name!r}. Rename "
                "the channel, or save as .h5."
            )
    several = len(demos) > 1
    header = ["time", *map(heading, demos.channels)]
    if derivatives:
        header += [form.format(cell) for form in DERIVATIVES for cell in header[1:]]
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        # Quotes keep a name whole in a spreadsheet that splits at semicolons or tabs.
        risky = any(mark in cell for cell in header for mark in ";\t")
        writer = csv.writer(
            file, lineterminator="\n", quoting=csv.QUOTE_ALL if risky else csv.QUOTE_MINIMAL
        )
        writer.writerow(header + several * ["demo"])
        for index, demo in enumerate(demos):
            extra = [demo.velocity, demo.acceleration] if derivatives else []
            table = np.column_stack([demo.time, demo.position, *extra])
            row = ",".join(["%r"] * table.shape[1] + several * [str(index)]) + "\n"
            for block in np.split(table, range(_BLOCK, len(table), _BLOCK)):
                file.write(row * len(block) % tuple(block.ravel().tolist()))
