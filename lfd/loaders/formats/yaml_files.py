"""A ``JointTrajectory`` in YAML, as ``ros2 action send_goal`` takes it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from lfd.loaders.nested import split_recordings
from lfd.loaders.records import build_tree
from lfd.loaders.signals import NoRecordingError, ReadOptions, Recording
from lfd.safe_yaml import read_yaml

_MAX_BYTES = 32 * 1024**2


def read(path: Path, options: ReadOptions) -> Iterator[Recording]:
    """The trajectory, with its velocities and accelerations."""
    data = read_yaml(path, max_bytes=_MAX_BYTES)
    message = data.get("trajectory", data) if isinstance(data, dict) else None
    if not isinstance(message, dict) or "points" not in message:
        raise NoRecordingError(f"{options.source} holds no JointTrajectory (joint_names, points).")
    for recording in split_recordings(build_tree(message, options.source), options):
        signals = dict(recording.signals)
        if position := signals.get("points/positions"):
            rates = (signals.get(f"points/{name}") for name in ("velocities", "accelerations"))
            velocity, acceleration = (
                np.asarray(rate.values, float) if rate and rate.shape == position.shape else None
                for rate in rates
            )
            signals["points/positions"] = replace(position, derivatives=(velocity, acceleration))
        yield replace(recording, signals=signals)
