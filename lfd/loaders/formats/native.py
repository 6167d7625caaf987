"""Our own HDF5 file of demonstrations."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lfd.files import PathLike, member, read_hdf5, write_arrays, write_hdf5
from lfd.loaders.signals import ReadOptions, Recording, Signal, check_size
from lfd.motion import Demonstrations
from lfd.motion.kinds import settled

KIND, VERSION = "demos", 1
_DERIVATIVES = ("velocity", "acceleration")


def write(demos: Demonstrations, path: PathLike) -> None:
    """One group a demo. Every dataset carries a checksum."""
    description = {
        "channels": demos.channels,
        "demos": [{"source": demo.source, "kinds": settled(demo.kinds)} for demo in demos],
    }
    with write_hdf5(path, KIND, VERSION) as file:
        # A dataset, because HDF5 keeps the text of attributes where no checksum covers it.
        write_arrays(file, {"description": np.array([json.dumps(description).encode()])})
        for index, demo in enumerate(demos):
            known = zip(_DERIVATIVES, demo.known_derivatives, strict=True)
            arrays = {"time": demo.time, "position": demo.position}
            arrays |= {name: array for name, array in known if array is not None}
            write_arrays(file.create_group(f"demo_{index}"), arrays)


def read(path: Path, options: ReadOptions) -> Iterator[Recording]:
    """The demos as they were saved."""
    with read_hdf5(path, KIND, VERSION) as file:
        description = json.loads(_array(file, "description", options)[0])
        for index, entry in enumerate(description["demos"]):
            group = member(file, f"demo_{index}")
            velocity, acceleration = (
                _array(group, name, options) if name in group else None for name in _DERIVATIVES
            )
            position = Signal(
                _array(group, "position", options),
                tuple(description["channels"]),
                derivatives=(velocity, acceleration),
            )
            several = len(description["demos"]) > 1
            yield Recording(
                entry["source"] or options.source + several * f", demo {index}",
                {"/time": Signal(_array(group, "time", options), unit="s"), "/position": position},
                default=["/position"],
                clock="/time",
                kinds=entry["kinds"],
            )


def _array(group: Any, name: str, options: ReadOptions) -> Any:
    dataset = member(group, name)
    check_size(options.source, dataset.nbytes // 8)
    return dataset[()]
