"""Demos in which objects are moved, matched to the most typical one.

Contact depends on the order and the timing of small events, which a mean over a smooth time warp
blurs. Dynamic time warping (DTW) to one real demo keeps them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from lfd.arrays import Array
from lfd.learning.object_motion import LEVER, ObjectMove
from lfd.motion import Demonstrations, Trajectory
from lfd.motion.pose_channels import PoseChannels
from lfd.motion.resampling import linear
from lfd.motion.smoothing import blur
from lfd.preprocessing.alignment import Alignment
from lfd.preprocessing.dtw import warping_paths
from lfd.preprocessing.gaps import with_samples

_MOST_STEPS = 300  # of a demo of median length, in a match
_FEWEST_STEPS = 100  # likewise, which is enough to tell the typical one
_N_CANDIDATES = 5  # the shortest demos, among which the typical one is sought
_PACE_WINDOW, _AGREEMENT_WINDOW = 0.02, 0.05  # of phase
# Shares of the size of the tool's path:
_RANGE = 0.3  # what a gripper's or a force's range, or an object's whole way, counts as
_PENALTY = 0.02  # what a step off the diagonal costs
_MOVING = 0.03  # this far from its first or last pose, a demo is under way
_NEAR, _IN_STEP = 0.08, 0.03  # to the typical demo


def match_to_typical(
    alignment: Alignment,
    demos: Demonstrations,
    channels: PoseChannels,
    moves: Sequence[ObjectMove],
    size: float,
) -> tuple[Alignment, int]:
    """The alignment with every demo matched to the medoid and on its clock; and which one that is.

    Args:
        demos: In one scene, each on its own clock.
    """
    features = _features(demos, channels, moves, size)
    spans = np.array([_span(*each) for each in zip(demos, features, alignment.times, strict=True)])
    lengths = np.diff(spans)[:, 0]
    period = max(
        np.median([d.duration / (len(d) - 1) for d in demos]), np.median(lengths) / _MOST_STEPS
    )
    counts = np.clip(np.rint(lengths / period) + 1, 8, 4 * _MOST_STEPS).astype(int)
    nodes = [np.linspace(a, b, count) for (a, b), count in zip(spans, counts, strict=True)]
    series = [linear(d.time, *each) for d, *each in zip(demos, features, nodes, strict=True)]
    stride = max(int(np.median(counts)) // _FEWEST_STEPS, 1)
    typical = _medoid(
        [each[::stride] for each in series], np.argsort(lengths)[:_N_CANDIDATES].tolist()
    )
    matches = np.array([_match(series[typical], *each) for each in zip(series, nodes, strict=True)])
    clock = _without_pauses(nodes[typical], matches)
    phase = np.linspace(0.0, 1.0, alignment.times.shape[1])
    times = np.array([np.interp(phase * clock[-1], clock, match) for match in matches])

    def rephase(old: float) -> float:
        pairs = zip(alignment.times, times, strict=True)
        return float(np.median([np.interp(np.interp(old, phase, a), b, phase) for a, b in pairs]))

    keypoints = [
        replace(k, phase=rephase(k.phase), until=rephase(k.until)) for k in alignment.keypoints
    ]
    return replace(
        alignment, times=times, duration=float(clock[-1]), keypoints=tuple(keypoints)
    ), typical


def recentre(
    demos: Demonstrations, guide: Demonstrations, channels: PoseChannels, typical: int, size: float
) -> Demonstrations:
    """Aligned demos, all shifted so that their mean keeps to the typical one. Their spread stays.

    A demo counts in that mean while it is near the typical one, and in its quick movements only
    while it is very near. All take the typical one's switches, whose timing they have.

    Args:
        guide: The demos by which nearness is judged.
    """
    layout, plain, switches = (
        channels.layout,
        list(channels.layout.plain),
        list(channels.layout.switches),
    )
    points = np.array([demo.position[:, channels.position] for demo in guide]) / size
    squares = blur(np.square(points - points[typical]).sum(axis=2).T, _AGREEMENT_WINDOW).T
    values = np.array([demo.position for demo in demos])
    apart = values[..., plain] - values[typical][:, plain]
    weights = np.exp(-squares / (2 * np.array([_NEAR, _IN_STEP])[:, None, None] ** 2))
    near, in_step = np.einsum("kds,dsc->ksc", weights / weights.sum(axis=1, keepdims=True), apart)
    values[..., plain] += in_step + blur(near - in_step, _AGREEMENT_WINDOW) - apart.mean(axis=0)
    values[..., switches] = values[typical][:, switches]
    return Demonstrations(
        with_samples(d, layout, d.time, v) for d, v in zip(demos, values, strict=True)
    )


def _features(
    demos: Demonstrations, channels: PoseChannels, moves: Sequence[ObjectMove], size: float
) -> list[Array]:
    """The pose, the grippers, the forces and each object's progress, in shares of the size."""
    others = [*channels.layout.grippers, *channels.layout.forces]
    ranges = np.ptp(np.vstack([demo.position[:, others] for demo in demos]), axis=0)
    ranges[ranges == 0] = np.inf
    first, features = channels.read(demos[0].position[:1])[1][0], []
    for index, demo in enumerate(demos):
        points, rotations = channels.read(demo.position)
        rotations = rotations * np.copysign(2 * LEVER, rotations[0] @ first)
        progress = [move.progress(index, demo.time) for move in moves if not move.in_motion]
        shares = np.column_stack([demo.position[:, others] / ranges, *progress])
        features.append(np.hstack([points / size, rotations, _RANGE * shares]))
    return features


def _span(demo: Trajectory, features: Array, times: Array) -> tuple[float, float]:
    """The trimmed span, widened to all motion: an arm that fumbles may have passed for idle."""
    begun, unfinished = (
        np.linalg.norm(features - features[end], axis=1) > _MOVING for end in (0, -1)
    )
    first, last = (
        max(begun.argmax() - 1, 0),
        min(len(demo) - unfinished[::-1].argmax(), len(demo) - 1),
    )
    return min(times[0], demo.time[first]), max(times[-1], demo.time[last])


def _medoid(series: Sequence[Array], candidates: list[int]) -> int:
    """The one with the least DTW distance to the others, the furthest aside."""
    distances = np.zeros((len(candidates), len(candidates)))
    for (row, a), (column, b) in combinations(enumerate(series[each] for each in candidates), 2):
        ours, theirs = warping_paths(a, b[None], _PENALTY**2)[0]
        distances[row, column] = distances[column, row] = np.linalg.norm(a[ours] - b[theirs])
    totals = np.sort(distances)[:, : max(len(candidates) - 1, 2)].sum(axis=1)
    return candidates[int(totals.argmin())]


def _match(reference: Array, series: Array, time: Array) -> Array:
    """The time in a series of each step of the reference."""
    ours, theirs = warping_paths(reference, series[None], _PENALTY**2)[0]
    match: Array = np.bincount(ours, time[theirs]) / np.bincount(ours)
    match[1:-1] = (match[:-2] + 2 * match[1:-1] + match[2:]) / 4
    match[[0, -1]] = time[[0, -1]]
    return match


def _without_pauses(time: Array, matches: Array) -> Array:
    """The typical demo's clock, shortened where most demos take less than half as long."""
    width, steps = max(round(_PACE_WINDOW * len(time)), 2), np.arange(len(time) - 1)
    ahead, behind = np.minimum(steps + width + 1, len(time) - 1), np.maximum(steps - width, 0)
    pace = np.median(matches[:, ahead] - matches[:, behind], axis=0) / (time[ahead] - time[behind])
    return np.append(0.0, np.cumsum(np.clip(2 * pace, 0.02, 1.0) * np.diff(time)))
