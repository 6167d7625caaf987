"""Samples that no arm can have produced: spikes, and a tracker's swaps and dropouts to zero."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Mask
from lfd.errors import warn
from lfd.motion import Demonstrations, Layout, Trajectory, find_layout, unwrap
from lfd.preprocessing.events import find_runs
from lfd.preprocessing.gaps import SLOWEST
from lfd.preprocessing.steps import StepSizes

_FEWEST = 30  # samples; among fewer, each may be meant
_FINE = 0.1  # of a channel's range, in one step of densely sampled motion
_WIDEST = 3  # samples in one spike
_LONGEST = 0.2  # of a demo, for which a tracker may follow the wrong marker
_ABRUPT = 10  # a leap is this many times a channel's usual step, and the steps beside it
_SLIGHT = 0.02  # of a channel's range; a smaller leap does no harm
_NEAR = 0.15  # of the duration, between spikes that are one feature of the task
_WAYPOINTS = 200  # samples at most, among which a far first or last one may be meant


class Cleaned(NamedTuple):
    """Demos without their glitches.

    Attributes:
        demos: Unwrapped. ``layout`` and ``steps`` are theirs.
        recorded: The same samples as they were written.
    """

    demos: Demonstrations
    layout: Layout
    steps: StepSizes
    recorded: Demonstrations


def remove_glitches(demos: Demonstrations) -> Cleaned:
    """Leave out the samples that no arm can have produced, with a warning."""
    layout = find_layout(demos)
    if layout.rotations:
        zero = {index: _zero_quaternions(demo, layout) for index, demo in enumerate(demos)}
        demos = _remove_rows(demos, zero, "have a zero quaternion")
    cleaned = _examine(demos, layout)
    if not (wild := _find_wild_rows(cleaned)):
        return cleaned
    # A glitch may have passed for a wrap or a switch, so kinds and branches are found anew.
    demos = _remove_rows(demos, wild, "leap away from the motion")
    return _examine(demos, find_layout(demos))


def _examine(demos: Demonstrations, layout: Layout) -> Cleaned:
    unwrapped = unwrap(demos, layout)
    return Cleaned(unwrapped, layout, StepSizes.of(unwrapped), demos)


def _find_wild_rows(given: Cleaned) -> dict[int, Mask]:
    """For each demo that has glitches, which of its rows they are."""
    demos, layout, steps, recorded = given
    least_leaps = _SLIGHT * steps.ranges
    least_leaps[:, list(layout.switches)] = np.inf
    found = {
        index: _find_glitches(recorded[index], demos[index], layout, least_leaps[index])
        for index in np.flatnonzero((steps.most > least_leaps).any(axis=1)).tolist()
    }
    n_with = Counter(column for _, shifts in found.values() for column in shifts)
    for index, (rows, shifts) in found.items():
        for first, last in find_runs(rows).tolist() if len(demos) > 1 and rows.any() else ():
            rows[first : last + 1] = not _is_shared(demos, index, first, last)
        # A step there and back may be a command, if most demos have it, or one channel of a lone
        # demo.
        for column, shifted in shifts.items():
            if 2 * n_with[column] <= len(demos) or (len(demos) == 1 and len(shifts) > 1):
                rows |= shifted
    return {index: rows for index, (rows, _) in found.items() if rows.any()}


def _remove_rows(demos: Demonstrations, wild: dict[int, Mask], symptom: str) -> Demonstrations:
    kept = list(demos)
    for index, rows in wild.items():
        if rows.any():
            demo = demos[index]
            warn(
                f"{demos.name(index)}: {rows.sum()} of its samples, the first at "
                f"{demo.time[rows.argmax()]:.3f} s, {symptom} and are left out as glitches."
            )
            time, position = demo.time[~rows], demo.position[~rows]
            kept[index] = Trajectory(
                time, position, demo.channels, kinds=demo.kinds, source=demo.source
            )
    return Demonstrations(kept)


def _is_shared(demos: Demonstrations, index: int, first: int, last: int) -> bool:
    """Whether every other demo makes a like excursion at a like time: a tap, and no glitch."""
    own = demos[index].position
    at_end = first == 0 or last == len(own) - 1
    apex = first if first == 0 else last if at_end else (first + last) // 2
    sides = [row for row in (first - 1, last + 1) if 0 <= row < len(own)]
    leap = own[apex] - own[sides].mean(axis=0)
    zeroed = not own[apex, np.abs(leap) > np.abs(leap).max() / 2].any()
    if zeroed or last - first >= _WIDEST or (at_end and len(own) > _WAYPOINTS):
        return False
    for other in (demo.position for number, demo in enumerate(demos) if number != index):
        if len(other) < _FEWEST:
            return False
        if at_end:
            theirs = (
                other[[0]] - other[last + 1]
                if first == 0
                else other[[-1]] - other[first - len(own) - 1]
            )
        else:
            begin, end = (round((apex / len(own) + side) * len(other)) for side in (-_NEAR, _NEAR))
            near = other[max(begin, 0) : end]
            theirs = near[2:-2] - (near[:-4] + near[4:]) / 2
        # Half or twice as high will do, since samples hit or miss the apex.
        ratio = (theirs @ leap / (leap @ leap)).clip(0.5, 2.0)
        misses = np.linalg.norm(theirs / ratio[:, None] - leap, axis=1)
        if misses.min() > np.linalg.norm(leap) / 3:
            return False
    return True


def _zero_quaternions(demo: Trajectory, layout: Layout) -> Mask:
    """The rows with a zero quaternion. Where most are such, ``unwrap`` is left to refuse them."""
    zero = np.zeros(len(demo), bool)
    for rotation in layout.rotations:
        if rotation.form == "quaternion":
            zero |= ~demo.position[:, rotation.columns].any(axis=1)
    return zero if zero.mean() < 0.5 else np.zeros_like(zero)


def _find_glitches(
    recorded: Trajectory, unwrapped: Trajectory, layout: Layout, least_leaps: Array
) -> tuple[Mask, dict[int, Mask]]:
    """Which rows are spikes or dropouts and, by column, which are shifted for longer."""
    wild, shifts = np.zeros(len(recorded), bool), dict[int, Mask]()
    if len(recorded) < _FEWEST or recorded.duration > SLOWEST * len(recorded):
        return wild, shifts
    columns = [c for c in range(len(layout.names)) if c not in layout.switches]
    values, waits = unwrapped.position.T[columns], recorded.time[1:] - recorded.time[:-1]
    # A step across a gap is no leap, nor is one between stamps that came in a burst.
    steps = np.abs(values[:, 1:] - values[:, :-1])
    steps /= np.maximum(waits * (len(waits) / recorded.duration), 1)
    leaps = _find_leaps(steps, least_leaps[columns])
    if not leaps.any():
        return wild, shifts
    zero, dropouts = recorded.position.T[columns] == 0, np.zeros(len(wild), int)
    # A glitch sets in or ends abruptly, unlike motion that is merely fast beside long rests.
    sudden = steps[:, 1:] > _ABRUPT / 3 * steps[:, :-1], steps[:, :-1] > _ABRUPT / 3 * steps[:, 1:]
    abrupt = ((sudden[0] & leaps[:, 1:]) | (sudden[1] & leaps[:, :-1])).any(axis=1)
    for row in np.flatnonzero(abrupt):
        spikes = _find_spikes(values[row], steps[row], leaps[row])
        zeroed = _between_leaps(zero[row], leaps[row])
        if _stand_out(spikes | zeroed, steps[row], leaps[row]):
            wild |= spikes
            dropouts += zeroed
        if columns[row] not in (*layout.grippers, *layout.forces):
            shifted = _find_offset_runs(values[row], steps[row], leaps[row])
            if _stand_out(shifted, steps[row], leaps[row]):
                shifts[columns[row]] = shifted
    # One or two channels that snap to zero and stay there may be a gripper's fingers.
    wild |= dropouts >= np.where(zero.all(axis=0), 1, 3)
    return wild if wild.any() and _is_dense(values, steps, wild) else np.zeros_like(wild), shifts


def _is_dense(values: Array, steps: Array, wild: Mask) -> bool:
    """Whether the other samples trace some channel finely. Else the motion itself may leap."""
    largest = steps[:, ~(wild[1:] | wild[:-1])].max(axis=1, initial=0)
    return bool(not wild.all() and (largest < _FINE * np.ptp(values[:, ~wild], axis=1)).any())


def _find_leaps(steps: Array, least: Array) -> Mask:
    """The steps that dwarf a channel's usual one. Standing still is not counted as a step."""
    middle = steps.shape[1] - 1 - (steps > 0).sum(axis=1) // 2
    usual = np.sort(steps)[np.arange(len(steps)), middle]
    return np.asarray(steps > np.maximum(_ABRUPT * usual, least)[:, None])


def _find_spikes(values: Array, steps: Array, leaps: Mask) -> Mask:
    """A leap away and one back, with no flank as a real feature has. An end needs only one."""
    padded = np.concatenate([[0.0, 0.0], steps, [0.0, 0.0]])
    away = leaps & (steps > _ABRUPT * np.maximum(padded[:-4], padded[1:-3]))
    back = leaps & (steps > _ABRUPT * np.maximum(padded[3:-1], padded[4:]))
    spikes = np.zeros(len(values), bool)
    for width in range(1, _WIDEST + 1) if away.any() or back.any() else ():
        before = np.flatnonzero(away[:-width] & back[width:])
        inside = before + np.arange(1, width + 1)[:, None]
        first, last = values[before], values[before + width + 1]
        heights = np.abs(values[inside] - (first + last) / 2)
        flat = heights.min(axis=0) > np.maximum(0.75 * heights.max(axis=0), np.abs(last - first))
        spikes[inside[:, flat]] = True
        spikes[:width] |= back[width - 1] & (width == 1 or away[width - 1])
        spikes[-width:] |= away[-width] & (width == 1 or back[-width])
    return spikes


def _find_offset_runs(values: Array, steps: Array, leaps: Mask) -> Mask:
    """The runs that a leap offsets and the next leap restores, as when a tracker swaps markers."""
    shifted, at, change = np.zeros(len(values), bool), np.flatnonzero(leaps), np.diff(values)
    padded = np.concatenate([[0.0], steps, [0.0]])
    beside = np.maximum(padded[at], padded[at + 2])
    at = at[(beside > 0) & (steps[at] > _ABRUPT * beside)]  # a command is level on either side
    for away, back in pairwise(at.tolist()):
        is_undone = abs(change[away] + change[back]) < abs(change[away]) / 4
        if is_undone and _WIDEST < back - away <= _LONGEST * len(values) and not shifted[away]:
            shifted[away + 1 : back + 1] = True
    return shifted


def _between_leaps(zero: Mask, leaps: Mask) -> Mask:
    """The runs of zeros that are entered and left by a leap, in a channel that is mostly not 0."""
    if not zero.any():
        return zero
    changes = zero[1:] != zero[:-1]
    abrupt = np.r_[True, leaps[changes], True]
    run = np.append(0, np.cumsum(changes))
    return np.asarray(zero & abrupt[run] & abrupt[run + 1] & (zero.mean() < 0.5))


def _stand_out(suspects: Mask, steps: Array, leaps: Mask) -> bool:
    """Whether these samples account for most of the large steps; else the channel is just jerky."""
    theirs = leaps & (suspects[1:] | suspects[:-1])
    if not theirs.any():
        return False
    return bool((steps > np.median(steps[theirs]) / 3)[~theirs].sum() < theirs.sum())
