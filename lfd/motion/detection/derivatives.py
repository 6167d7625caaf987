"""Find channels that are the velocity or acceleration of others."""

import re
from collections.abc import Sequence

import numpy as np

from lfd.arrays import Array
from lfd.motion import quaternions
from lfd.motion.channel_names import is_derivative, words
from lfd.motion.detection.samples import Samples
from lfd.motion.rotations import RotationChannels

_MOST_DEMOS, _MOST_STEPS, _MOST_CHANNELS = 4, 512, 512  # that are looked at
_N_INTERVALS = 16  # a demo; over one, noise and a filter's lag hardly show
_ALIKE = 0.97  # the cosine between a channel's integrals and another's changes


def find_derivatives(
    samples: Samples, free: list[int], rotations: Sequence[RotationChannels]
) -> list[int]:
    """The free columns whose integral over each interval is another channel's change.

    A name such as ``vx`` needs only to be in proportion. Without one, it takes two columns side by
    side and in the same units, since the ``y`` of a circle is also the derivative of its ``x``.
    """
    named = [column for column in free if is_derivative(samples.names[column])]
    unnamed = [column for column in free if re.fullmatch(r".*\d", samples.names[column])]
    if not (named or len(unnamed) >= 4) or len(samples.names) > _MOST_CHANNELS:
        return []
    pairs = list(zip(samples.times, samples.positions, strict=True))[:_MOST_DEMOS]
    parts = [_intervals(*pair, rotations if named else ()) for pair in pairs if len(pair[0]) > 20]
    if not parts:
        return []
    integrals, changes = (np.vstack(part) for part in zip(*parts, strict=True))
    sizes, change_sizes = (np.linalg.norm(each, axis=0) + 1e-150 for each in (integrals, changes))
    cosine = (integrals / sizes).T @ (changes / change_sizes)
    np.fill_diagonal(cosine, 0.0)
    cosine[samples.low == samples.high] = 0.0
    # A joint that stands still confirms nothing, so its velocity goes with the others'.
    confirmed = {_family(samples.names[c]) for c in named if np.abs(cosine[c]).max() > _ALIKE}
    found = {column for column in named if _family(samples.names[column]) in confirmed}
    square = cosine[:, : len(sizes)]
    ratio = sizes[:, None] / change_sizes[: len(sizes)]
    exact = (square > _ALIKE) & (np.abs(ratio - 1) < 0.1) & (square.T > -_ALIKE)
    for column, source in np.argwhere(np.tril(exact[:-1, :-1] & exact[1:, 1:], -2)).tolist():
        offset = column - source
        first = column // offset * offset  # positions, then as many velocities
        block = range(first, first + offset) if len(sizes) % offset == 0 else (column, column + 1)
        found |= set(block) & set(unnamed)
    return sorted(found) if len(found) < len(samples.names) else []


def _family(name: str) -> str:
    return re.sub(r"\d+|[xyz]\b", "", words(name))


def _intervals(
    time: Array, position: Array, rotations: Sequence[RotationChannels]
) -> tuple[Array, Array]:
    """Each channel's integral and its change over some intervals, then each rotation's change."""
    stride = 1 + len(time) // _MOST_STEPS
    time, position = time[::stride], position[::stride]
    edges = np.unique(np.arange(_N_INTERVALS + 1) * (len(time) - 1) // _N_INTERVALS)
    areas = (position[1:] + position[:-1]) * (np.diff(time)[:, None] / 2)
    changes = [np.diff(position[edges], axis=0)]
    for rotation in rotations:
        with np.errstate(invalid="ignore"):  # a zero quaternion
            q = np.nan_to_num(rotation.to_quaternion(position[edges][:, rotation.columns]))
        after, undo = q[1:], quaternions.inverse(q[:-1])
        changes += [
            quaternions.log(quaternions.multiply(*two)) for two in ((after, undo), (undo, after))
        ]
    return np.add.reduceat(areas, edges[:-1]), np.hstack(changes)
