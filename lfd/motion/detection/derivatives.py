"""Find channels that are the velocity or acceleration of others."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from lfd.arrays import Array, Mask
from lfd.motion import quaternions
from lfd.motion.channel_names import is_derivative, is_joint, words
from lfd.motion.detection.samples import Samples
from lfd.motion.rotations import RotationChannels

_MOST_DEMOS, _MOST_STEPS, _MOST_CHANNELS = 4, 512, 512  # that are looked at
_FEWEST = 20  # samples in a demo; fewer are keyframes
_N_INTERVALS = 16  # a demo; over one, noise and a filter's lag hardly show
_ALIKE = 0.97  # the cosine between a channel's integrals and another's changes
_SAME_UNIT = 0.1  # by which two such proportions may differ


def find_derivatives(
    samples: Samples, free: list[int], rotations: Sequence[RotationChannels]
) -> list[int]:
    """The free columns whose integral over each interval is another channel's change.

    A name such as ``vx`` needs only to be in proportion. Under any other name, it takes several
    columns that stand alike to their sources, since a lift can look like the speed of a reach.
    """
    names = samples.names
    named = [column for column in free if is_derivative(names[column])]
    others = [column for column in free if words(names[column]) not in ("x", "y", "z")]
    if not (named or (len(others) >= 2 and len(names) >= 4)) or len(names) > _MOST_CHANNELS:
        return []
    pairs = list(zip(samples.times, samples.positions, strict=True))[:_MOST_DEMOS]
    parts = [
        _intervals(*pair, rotations if named else ()) for pair in pairs if len(pair[0]) > _FEWEST
    ]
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
    square, ratio = cosine[:, : len(names)], sizes[:, None] / change_sizes[: len(names)]
    # On a circle, y is the derivative of x, but -x is also that of y.
    matches = (square > _ALIKE) & (square.T > -_ALIKE) & np.isin(range(len(names)), others)[:, None]
    for column, source in np.argwhere(matches).tolist():  # joint5 is no velocity of joint1
        if is_joint(names[column]) and _family(names[column]) == _family(names[source]):
            matches[column, source] = False
    for offset, columns in _regular_matches(matches, ratio):
        first = columns[0] // offset * offset  # positions, then as many velocities
        block = range(first, first + offset) if offset > 1 and len(names) % offset == 0 else ()
        found |= {*columns, *(c for c in block if _family(names[c]) == _family(names[columns[0]]))}
    return sorted(found & {*free}) if len(found) < len(names) else []


def _regular_matches(matches: Mask, ratio: Array) -> Iterator[tuple[int, list[int]]]:
    """Each offset from a source to its derivative that several columns share, and those columns.

    Two suffice in their sources' units. It takes three in another unit, or with another rate.

    Args:
        matches: Whether the row's channel is in proportion to the derivative of the column's.
        ratio: That proportion.
    """
    columns, sources = np.nonzero(np.tril(matches, -1))
    for offset in sorted({*(columns - sources).tolist()}):
        own = columns[columns - sources == offset]
        ratios = ratio[own, own - offset]
        for unit, fewest in ((1.0, 2), (np.sort(ratios)[len(own) // 2], 3)):
            if len(alike := own[np.abs(ratios / unit - 1) < _SAME_UNIT]) >= fewest:
                yield offset, alike.tolist()


def _family(name: str) -> str:
    """A name without its number or axis."""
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
