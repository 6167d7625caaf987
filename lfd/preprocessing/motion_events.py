"""Dwells, corners and taps: the keypoints that show in the arm's own motion."""

from collections.abc import Sequence

import numpy as np

from lfd.arrays import Array
from lfd.motion import Demonstrations, Layout, Trajectory
from lfd.preprocessing.channel_roles import FEWEST
from lfd.preprocessing.events import Event, find_runs, match, quorum
from lfd.preprocessing.phases import Phases
from lfd.preprocessing.rests import ArmMotion
from lfd.preprocessing.warping import apply_warps, arc_length_warps

_NEAR = 0.06  # of phase, between two aligned demos' dwells or corners that are the same one
_CHORD = 0.06  # of the motion's range: the length on either side over which a turn is measured
_CORNER = np.radians(60)
_AGREED = 0.9  # the length of the mean of unit directions; corners that match by chance have less
_TAP_WIDTH, _LONGEST_TAP = 0.02, 0.2  # on either side of its apex: of the duration; in seconds
_TAP_HEIGHT = 0.01  # of the channel's range
_TAP_CONTRAST = 15  # times the channel's usual roughness at that width
_FLANKS = 0.4  # of a tap's height, by which each of its flanks may differ from that
_TAP_NEAR = 0.25  # of phase, before alignment


def find_dwells(motion: ArmMotion, phases: Phases, actions: Sequence[Event]) -> list[Event]:
    """The pauses that the demos share, but for those in which an action happens."""
    pauses = motion.pauses
    for action in actions:
        each = zip(pauses, action.times, strict=True)
        pauses = [own[(own[:, 0] > end) | (own[:, 1] < begin)] for own, (begin, end) in each]
    return _match_events("dwell", pauses, phases)


def find_corners(motion: ArmMotion, phases: Phases) -> list[Event]:
    """The sharp turns that the demos share, by the angle between chords of equal arc length."""
    curves = motion.curves
    if curves.shape[1] < 2 or curves.shape[2] < 2 * FEWEST:
        return []
    steps = np.diff(curves)
    squares = np.einsum("mcn,mcn->mn", steps, steps) - 2 * (motion.noise**2).sum()
    lengths, n_steps = np.sqrt(squares.clip(0)), curves.shape[2]
    n_points = int(np.clip(3 * lengths.sum(axis=1).mean() / _CHORD, 16, n_steps))
    places = arc_length_warps(lengths, n_points)
    points = apply_warps(curves, places)
    angle, outward = _measure_turns(points)
    if (angle > _CORNER).any(axis=1).sum() < quorum(len(curves)):
        return []
    found = []
    for index, rows in enumerate(np.round(places * (n_steps - 1)).astype(np.intp)):
        apexes = []
        for begin, end in find_runs(angle[index] > _CORNER):
            peak = begin + angle[index, begin : end + 1].argmax()
            first, last = rows[peak - 2], rows[peak + 2]
            height = outward[index, :, peak] @ curves[index, :, first : last + 1]
            time, direction = motion.time[index, first + height.argmax()], outward[index, :, peak]
            apexes.append([time, time, *direction / np.linalg.norm(direction)])
        found.append(np.reshape(apexes, (-1, 2 + curves.shape[1])))
    return _match_events("corner", found, phases)


def find_taps(demos: Demonstrations, layout: Layout, spans: Array) -> list[Event]:
    """The brief excursions that every demo makes, which are too short for a time warp to see."""
    columns = list(layout.spatial)
    found = []
    for demo in demos:
        found.append(_find_taps(demo, columns))
        if not len(found[-1]):
            return []
    if all(np.array_equal(taps[:, 1], found[0][:, 1]) for taps in found):
        rows = np.tile(np.arange(len(found[0]))[:, None], len(demos))
    else:  # by phase, offset so that only taps of one channel and sign are near each other
        pairs = zip(found, spans, strict=True)
        rows = match([(t[:, 0] - a) / (b - a) + 100 * t[:, 1] for t, (a, b) in pairs], _TAP_NEAR)
        if 3 * (rows >= 0).all(axis=1).sum() < 2 * np.median([len(taps) for taps in found]):
            return []  # they match by chance
    return [
        Event("corner", np.array([found[index][row, [0, 0]] for index, row in enumerate(each)]))
        for each in rows
        if each.min() >= 0
    ]


def _match_events(kind: str, candidates: Sequence[Array], phases: Phases) -> list[Event]:
    """The intervals that a quorum has at one phase. In the other demos they last no time.

    Args:
        candidates: For each demo, rows of a begin, an end and perhaps a direction to agree on.
    """
    if sum(len(each) > 0 for each in candidates) < quorum(len(candidates)):
        return []
    middles = [
        phases.phase_at(index, each[:, :2]).mean(axis=1) for index, each in enumerate(candidates)
    ]
    events = []
    for rows in match(middles, _NEAR):
        directions = np.array([candidates[i][row, 2:] for i, row in enumerate(rows) if row >= 0])
        if directions.size and np.linalg.norm(directions.mean(axis=0)) < _AGREED:
            continue
        usual = np.mean([middles[index][row] for index, row in enumerate(rows) if row >= 0])
        times = [
            candidates[index][row, :2] if row >= 0 else phases.times(index, np.full(2, usual))
            for index, row in enumerate(rows)
        ]
        events.append(Event(kind, np.array(times)))
    return events


def _measure_turns(points: Array) -> tuple[Array, Array]:
    """The angle between the chords of three steps on either side, and the direction of the apex."""
    chords = points[..., 3:] - points[..., :-3]
    chords /= np.sqrt(np.einsum("mcn,mcn->mn", chords, chords) + 1e-18)[:, None]
    before, after = chords[..., :-3], chords[..., 3:]
    angle, outward = np.zeros(points.shape[::2]), np.zeros_like(points)
    angle[:, 3:-3] = np.arccos(np.einsum("mcn,mcn->mn", before, after).clip(-1, 1))
    outward[..., 3:-3] = before - after
    return angle, outward


def _find_taps(demo: Trajectory, columns: list[int]) -> Array:
    """The time of each apex, and its channel's number from 1 with its sign; shape (n_taps, 2)."""
    lag = max(round(len(demo) * min(_TAP_WIDTH, _LONGEST_TAP / demo.duration)), 2)
    if len(demo) < 16 * lag or not columns:
        return np.empty((0, 2))
    values = demo.position.T[columns]
    far_left, left, middle, right, far_right = (
        values[:, k * lag : len(demo) - (4 - k) * lag] for k in range(5)
    )
    # Above the cubic through the four others.
    height = middle - (4 * (left + right) - far_left - far_right) / 6
    size, ranges = np.abs(height), np.ptp(values, axis=1)
    usual = np.sort(size[:, :: 1 + len(demo) // 256], axis=1)
    bar = np.maximum(_TAP_HEIGHT * ranges, _TAP_CONTRAST * usual[:, usual.shape[1] // 2])
    # A channel that dithers by a count of its encoder is no rougher than that elsewhere.
    for row in np.flatnonzero((usual[:, usual.shape[1] // 2] == 0) & (ranges > 0)):
        bar[row] = max(bar[row], np.diff(np.unique(values[row])).min() * 1.5)
    size *= (size > bar[:, None]) / np.where(ranges > 0, ranges, np.inf)[:, None]
    taps, strongest = [], size.max(axis=0)
    if not strongest.any():
        return np.empty((0, 2))
    candidates = np.flatnonzero(strongest)
    for step in candidates[np.argsort(-strongest[candidates])].tolist():
        if strongest[step]:
            strongest[max(step - 3 * lag, 0) : step + 3 * lag] = 0.0
            at = size[:, step].argmax(), step
            slope = (far_right[at] - right[at] + left[at] - far_left[at]) / 2
            flanks = np.array([middle[at] - left[at] - slope, middle[at] - right[at] + slope])
            # An edge has one flank, and those of a corner go on beyond the width of a tap.
            if (np.abs(flanks / height[at] - 1) < _FLANKS).all():
                taps.append((demo.time[step + 2 * lag], (at[0] + 1) * np.sign(height[at])))
    return np.array(sorted(taps)).reshape(-1, 2)
