"""The common clock of a task: keypoints at which all demos meet, and the steps between them."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from lfd.arrays import Array, Indices
from lfd.motion import Keypoint
from lfd.motion.smoothing import smooth_step
from lfd.preprocessing.events import Event
from lfd.preprocessing.phases import Phases
from lfd.preprocessing.rests import ArmMotion
from lfd.preprocessing.warping import apply_warps

_APART = 0.02  # of phase: a dwell or corner nearer than this to another keypoint is part of it
_IN_PLACE = 0.002  # of the motion's range: this near to a keypoint, the arm is there
_REACH = 4.0  # times the correction that a keypoint needs: how far along the step it is spread


def find_anchors(
    actions: list[Event], features: list[Event], motion: ArmMotion, phases: Phases
) -> list[Event]:
    """The events in order, each with four times a demo: arrival, begin, end and departure.

    Args:
        actions: Grasps, releases, contacts and taps. The rest around one belongs to it.
        features: Dwells and corners, which count where nothing before them in the list does.
    """
    anchors = []
    for event in actions:
        around = motion.around(event.times)
        anchors.append(event._replace(times=np.c_[around[:, 0], event.times, around[:, 1]]))
    taken = [_phase_at(phases, each.times[:, [0, 3]]).mean(axis=0) for each in anchors]
    for event in features:
        begin, end = _phase_at(phases, event.times).mean(axis=0)
        inside = event.kind == "dwell" or _APART < begin < 1 - _APART
        near = [i for i, (a, b) in enumerate(taken) if a - _APART <= end and begin <= b + _APART]
        if event.kind == "dwell" and near:  # the wait for fingers to close, say
            times = anchors[near[-1]].times
            times[:, 0] = np.minimum(times[:, 0], event.times[:, 0])
            times[:, 3] = np.maximum(times[:, 3], event.times[:, 1])
        elif inside and not near:
            anchors.append(event._replace(times=event.times[:, [0, 0, 1, 1]]))
            taken.append(np.array([begin, end]))
    anchors.sort(key=lambda each: each.times[:, 1:3].mean())
    for first, second in pairwise(anchors):  # two actions may share one rest
        first.times[:, 3] = np.minimum(first.times[:, 3], second.times[:, 1])
    return anchors


def join_steps(
    anchors: list[Event], motion: ArmMotion, phases: Phases, in_motion: float, n_steps: int
) -> tuple[Array, float, tuple[Keypoint, ...]]:
    """Each demo's time on an even grid, the typical duration, and the keypoints.

    A step follows the time warp, corrected to meet the keypoints at its ends. A keypoint lasts as
    long as it typically does.

    Args:
        in_motion: The typical duration without rests.
    """
    spans = motion.spans
    marks = np.column_stack([spans[:, 0], *(each.times for each in anchors), spans[:, 1]])
    marks = np.minimum(np.maximum.accumulate(marks, axis=1), spans[:, 1:])
    own = _phase_at(phases, marks)
    common = own.mean(axis=0)
    seconds = np.median(np.diff(marks), axis=0)
    seconds[::4] = in_motion * np.diff(common)[::4]  # every fourth interval is a step
    # Keypoints lie on the grid, so that resampling takes nothing off a corner.
    n_steps = 2 * n_steps - 1 if n_steps < 400 else n_steps
    counts = np.maximum(np.round(seconds / seconds.sum() * (n_steps - 1)), seconds > 1e-9)
    rows = np.append(0, counts.cumsum()).astype(np.intp)
    grid = np.arange(rows[-1] + 1)
    phase = np.tile(np.interp(grid, rows, common), (len(marks), 1))
    stepping = np.zeros(len(grid), bool)
    for first in range(0, len(seconds), 4):
        inside = slice(rows[first] + 1, rows[first + 1])
        stepping[inside], shared = True, phase[0, inside].copy()
        for end in (first, first + 1):
            miss = own[:, end, None] - common[end]
            reach = min(_REACH * np.abs(miss).max() + _APART, common[first + 1] - common[first])
            near = 1 - np.abs(shared - common[end]) / (reach or 1.0)
            phase[:, inside] += miss * smooth_step(near)
    times = np.array([np.interp(grid, rows, each) for each in marks])
    interval = np.searchsorted(rows, grid[stepping]) - 1
    for index, (time, each) in enumerate(zip(times, marks, strict=True)):
        warped = phases.times(index, phase[index, stepping].clip(0, 1))
        time[stepping] = warped.clip(each[interval], each[interval + 1])
    times = np.maximum.accumulate(times, axis=1)
    times[:, 0] = spans[:, 0]
    return times, float(seconds.sum()), _keypoints(anchors, rows, times, motion)


def _phase_at(phases: Phases, times: Array) -> Array:
    return np.array([phases.phase_at(index, each) for index, each in enumerate(times)])


def _keypoints(
    anchors: list[Event], rows: Indices, times: Array, motion: ArmMotion
) -> tuple[Keypoint, ...]:
    """Each for as long as the mean stays where it happens."""
    tolerance = _IN_PLACE + 3 * np.linalg.norm(motion.noise) / len(times) ** 0.5
    stride = max(times.shape[1] // (2 * motion.time.shape[1]), 1)  # the curves show no more

    def find_limit(origin: int, bound: int) -> int:
        """The last step on the way from one to another at which the mean is at the first."""
        if not (way := np.sign(bound - origin)):
            return origin
        steps = np.arange(origin, bound + way, way * stride)
        path = apply_warps(motion.curves, times[:, steps] / motion.time[:, -1:]).mean(axis=0)
        return int(steps[np.square(path - path[:, :1]).sum(axis=0) <= tolerance**2][-1])

    keypoints: list[Keypoint] = []
    for event, marks in zip(anchors, rows[1:-1].reshape(-1, 4).tolist(), strict=True):
        arrival, begin, end, departure = marks
        if event.kind == "dwell":
            begin = end = (begin + end) // 2
        first, last = find_limit(begin, arrival), find_limit(end, departure)
        # A slow stroke anchors the alignment as a dwell does, and so does a rest at either end.
        inside = arrival / rows[-1] > _APART and departure / rows[-1] < 1 - _APART
        if event.kind == "dwell" and not (inside and 2 * (last - first) > departure - arrival):
            continue
        phase, until = float(first / rows[-1]), float(last / rows[-1])
        previous = keypoints[-1] if keypoints else None
        if previous and previous.kind == event.kind == "contact" and previous.until >= phase:
            keypoints[-1] = replace(previous, until=until)  # one press, and its end
        else:
            keypoints.append(Keypoint(phase, event.kind, None, until, event.channels))
    return tuple(keypoints)
