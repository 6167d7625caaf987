"""``save_demos``: demonstrations out, as HDF5, CSV or a LeRobot dataset."""

import csv
from collections.abc import Sequence

import numpy as np

from lfd.errors import LfdError
from lfd.files import PathLike, as_path, atomic
from lfd.loaders.formats import native
from lfd.loaders.tables.headers import DERIVATIVES, heading
from lfd.motion import Demonstrations, Demos

DATASET_SUFFIXES = ("", ".lerobot")
SUFFIXES = (".h5", ".hdf5", ".csv", *DATASET_SUFFIXES)
_BLOCK = 10_000  # rows turned into text at a time


def save_demos(
    demos: Demos,
    path: PathLike,
    *,
    derivatives: bool = False,
    rate: float | None = None,
    objects: str | Sequence[str] | None = None,
    task: str | None = None,
) -> None:
    """Write demos in the format of the path's suffix, so that ``load_demos`` reads them back.

    HDF5 (``.h5``, ``.hdf5``) keeps known derivatives, kinds and sources. CSV holds ``time``,
    the positions and, for several demos, a ``demo`` column. A path with no suffix, or with
    ``.lerobot``, becomes the folder of a LeRobot v3.0 dataset.

    Args:
        derivatives: Whether a CSV also gets velocities and accelerations.
        rate: A dataset's frames a second; by default the demos' own, rounded.
        objects: The channels of a dataset's environment state, by name or glob. By default, those
            of each pose such as ``cup_x cup_y ...`` that is not the robot's.
        task: A dataset's task in words; by default its folder's name.
    """
    suffix = as_path(path).suffix.lower()
    if suffix in DATASET_SUFFIXES:
        from lfd.loaders.formats import lerobot_writer

        lerobot_writer.write(Demonstrations(demos), path, rate, objects, task)
    elif suffix not in SUFFIXES:
        raise LfdError(
            f"Cannot save demos as {path}. End the name in .h5, .hdf5 or .csv, or name a folder "
            "for a LeRobot dataset."
        )
    elif (rate, objects, task) != (None, None, None):
        raise LfdError(f"rate, objects and task are for a LeRobot dataset, and not for {path}.")
    elif suffix == ".csv":
        _write_csv(Demonstrations(demos), path, derivatives)
    else:
        native.write(Demonstrations(demos), path)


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
