"""Long gaps during motion. What happened in them is unknown, so the other demos supply it."""

from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.errors import LfdError, Option, warn
from lfd.motion import Demonstrations, Layout, Trajectory
from lfd.motion.resampling import linear, normalise_quaternions
from lfd.preprocessing.gaps import with_samples
from lfd.preprocessing.onset import Activity, find_activity
from lfd.preprocessing.phases import Phases, find_phases

_FEW_FRAMES = 4  # so many dropped frames are never a long gap
_LONGEST, _LONGEST_SHARE = 0.5, 0.1  # of a gap that is short: in seconds; of the duration
# How much a long gap may hide, as a share of each channel's range.
_MOTION = 0.02  # less in every channel is rest, and is simply bridged
_GUESSWORK = 0.1  # more, as a root mean square, is never bridged
_DONORS = 20  # the most similar demos, which are all that count
# The matches that are tried at a hole's edge. Times are shares of the hole's length.
_SHIFTS = np.linspace(-0.3, 0.3, 121)
_SPEEDS = np.geomspace(0.6, 1 / 0.6, 9)
_BESIDE = np.linspace(0, 0.3, 12)
_PHASES = np.linspace(0, 1, 2048)


class LongGap(NamedTuple):
    """The demo's index, and the times of the samples on either side."""

    demo: int
    begin: float
    end: float


def find_long_gaps(index: int, demo: Trajectory, gaps: Indices, usual: float) -> list[LongGap]:
    """The gaps that are too long to be a few dropped frames."""
    lengths = demo.time[gaps + 1] - demo.time[gaps]
    long = gaps[lengths > max(_FEW_FRAMES * usual, _longest_to_bridge(demo))]
    return [LongGap(index, *demo.time[row : row + 2]) for row in long]


def impute_gaps(
    demos: Demonstrations, layout: Layout, gaps: list[LongGap], remedies: list[Option | None]
) -> Demonstrations:
    """Bridged demos, with the others' motion in those of the long gaps that hide any."""
    phases = find_phases(demos, find_activity(demos, layout))
    hidden = {gap: _estimate_hidden_motion(demos[gap.demo], gap, phases.activity) for gap in gaps}
    holes = [gap for gap in gaps if (hidden[gap] > _MOTION).any()]
    if not holes:
        return demos
    demos, uncovered = _impute(demos, layout, holes, phases)
    for hole in sorted(holes, key=lambda hole: hole not in uncovered):
        problem = (
            f"{demos.name(hole.demo)} has no samples from {hole.begin:.2f} s to {hole.end:.2f} s, "
            "during motion"
        )
        # Recorders often stall after their first sample, alike in every demo, as the arm sets off.
        allowed = _GUESSWORK * (3 if hole.begin == 0 else 1)
        if hole in uncovered and np.mean(hidden[hole] ** 2) > allowed**2:
            option = remedies[hole.demo]
            first = (
                "Leave out the channels that have the holes with ",
                option or "",
                ". Or else: ",
            )
            raise LfdError(
                f"{problem}, and no other demo covers that part. ",
                *(first if option else ()),
                "Record it again, or add a demo that has no gap there.",
            )
        remedy = "It is slight, and bridged" if hole in uncovered else "The other demos supply it"
        warn(f"{problem}. {remedy}.")
    return demos


def _longest_to_bridge(demo: Trajectory) -> float:
    return min(_LONGEST, _LONGEST_SHARE * demo.duration)


def _estimate_hidden_motion(demo: Trajectory, gap: LongGap, activity: Activity) -> Array:
    reach = min((gap.end - gap.begin) / 4, 0.25)
    at = np.clip([gap.begin - reach, gap.begin, gap.end, gap.end + reach], 0, demo.duration)
    edges = linear(demo.time, demo.position, at)[:, activity.columns] / activity.ranges
    before, across, after = np.abs(np.diff(edges, axis=0)) - 4 * activity.noise
    # Fast on both sides and yet in the same place: it went out and came back.
    return np.asarray(np.maximum(across, 4 * np.minimum(before, after)).clip(0))


def _impute(
    demos: Demonstrations, layout: Layout, holes: list[LongGap], phases: Phases
) -> tuple[Demonstrations, list[LongGap]]:
    """The demos with their long gaps imputed, and the gaps that the others do not cover."""
    result, uncovered, shapes = list(demos), [], phases.shapes()
    for hole in holes:
        demo = result[hole.demo]
        first, last = np.searchsorted(demo.time, [hole.begin, hole.end])
        ends = np.interp([hole.begin, hole.end], phases.times(hole.demo, _PHASES), _PHASES)
        phase = np.linspace(ends[0], ends[1], last - first + 1)
        # The most similar demos count most, so that one on another route does not lead astray.
        distances = ((shapes - shapes[hole.demo]) ** 2).mean(axis=1) + 1e-6
        steps, weights = np.zeros((last - first, len(demos.channels))), np.zeros((last - first, 1))
        for donor in [index for index in np.argsort(distances) if index != hole.demo][:_DONORS]:
            other = demos[donor]
            at = _match_donor(demo, other, hole, phases.times(donor, phase), phases.activity)
            weight = _is_recorded(at, [h for h in holes if h.demo == donor]) / distances[donor] ** 2
            steps += weight * np.diff(linear(other.time, other.position, at), axis=0)
            weights += weight
        if (weights == 0).mean() * (hole.end - hole.begin) > _longest_to_bridge(demo):
            uncovered.append(hole)
            continue
        position = demo.position.copy()
        own = np.diff(position[first : last + 1], axis=0)
        _insert_steps(
            position[first : last + 1], np.divide(steps, weights, own, where=weights > 0), layout
        )
        result[hole.demo] = with_samples(demo, layout, demo.time, position)
    return Demonstrations(result), uncovered


def _match_donor(
    demo: Trajectory, donor: Trajectory, hole: LongGap, at: Array, activity: Activity
) -> Array:
    """The donor's times for a hole, shifted so that it continues what was recorded on each side.

    The warp alone is not enough: it has also matched whatever was guessed in the hole.
    """

    def path(motion: Trajectory, times: Array) -> Array:
        values = linear(motion.time, motion.position, times.clip(0, motion.duration).ravel())
        return (values[:, activity.columns] / activity.ranges).reshape(*times.shape, -1)

    length, shifts = at[-1] - at[0], []
    for edge, guess, side in ((hole.begin, at[0], -_BESIDE), (hole.end, at[-1], _BESIDE)):
        theirs = path(donor, guess + length * (_SHIFTS[:, None, None] + _SPEEDS[:, None] * side))
        miss = theirs - path(demo, edge + (hole.end - hole.begin) * side)
        # Demos pass through different places, so an offset counts far less than a change of shape.
        misfit = miss.var(axis=2) + 0.05 * miss.mean(axis=2) ** 2 + activity.noise**2 + 1e-6
        cost = np.log(misfit).sum(axis=2) + (np.log(_SPEEDS) / 0.3) ** 2
        shifts.append(length * _SHIFTS[(cost.min(axis=1) + (_SHIFTS / 0.2) ** 2).argmin()])
    return np.asarray(np.clip(at + np.linspace(shifts[0], shifts[1], len(at)), 0, donor.duration))


def _is_recorded(at: Array, holes: list[LongGap]) -> Mask:
    """Which steps between the times lie in no hole, shape (n_steps, 1)."""
    middle = (at[1:, None] + at[:-1, None]) / 2
    outside = (middle < [h.begin for h in holes]) | (middle > [h.end for h in holes])
    return np.asarray(outside.all(axis=1, keepdims=True))


def _insert_steps(rows: Array, steps: Array, layout: Layout) -> None:
    """Lead from the first row to the last by the borrowed steps, spreading what they miss."""
    path = rows[0] + np.cumsum(steps, axis=0)
    miss = rows[-1] - path[-1]
    inside = (path + np.linspace(0, 1, len(rows))[1:, None] * miss)[:-1]
    for column, (low, high) in layout.switches.items():
        borrowed = np.where(path[:-1, column] > (low + high) / 2, high, low)
        inside[:, column] = borrowed if abs(miss[column]) < (high - low) / 2 else rows[0, column]
    rows[1:-1] = normalise_quaternions(inside, layout)
