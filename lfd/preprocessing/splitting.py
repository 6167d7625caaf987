"""Cut recordings that hold many repetitions into one demo for each.

A repetition is an excursion from a home place: the distance from it rises and falls again. Of the
ways to cut a take by that distance, the one with the most pieces that look alike is taken. Each
piece then loses its idle time and its way back.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lfd.arrays import Array, Indices
from lfd.errors import LfdWarning, warn
from lfd.motion import Demonstrations, Demos, Layout, Trajectory
from lfd.motion.noise import grid_noise
from lfd.preprocessing.channel_roles import FEWEST, arm_columns
from lfd.preprocessing.events import find_extremes, find_runs
from lfd.preprocessing.grippers import find_transitions
from lfd.preprocessing.outliers import remove_glitches
from lfd.preprocessing.paths import N_STEPS, Paths
from lfd.preprocessing.rests import SLOW, find_rests, measure_speed
from lfd.preprocessing.screening import find_misfits

_PROMINENCES = (0.8, 0.6, 0.4, 0.25)  # of the distance's range, by which it must rise and fall
_RETURNS = (1, 2, 3)  # how often one repetition may come home
_HOMES = 4  # places that are tried: where the take begins, and where it first stops
_COMPARED = 0.45  # of a piece's length
_ALIKE = 0.6  # RMS radii of that part, between pieces that show the same task
_NEAR = 0.15  # of a repetition's reach, between two visits of one place
_BACK = 0.2  # of the take's reach: so near to a place, it has come back there
_LEAP = 3.0  # times the speed of the quick parts
_SHORTEST, _LONGEST = 1 / 2.2, 1.7  # of the typical piece's length: those that are compared
_BROKEN_OFF = 0.5  # of the typical repetition's length
_CLOSER = 3.0  # times; the differences between the pieces are then a part of the task
_COVERED = 0.55  # of the take's length, in pieces that look alike
_MARGIN = 0.2  # seconds of rest that stay at each end
_AT_HOME = 3  # the last kind of end that ``_find_ends`` gives, which every piece has


@dataclass(frozen=True, eq=False)
class _Recording:
    """A recording on an even grid. Everything but ``time`` counts in its steps.

    Args:
        path: Shape (n_steps, n_channels), in units of the largest range.
        travel: The arc length up to each step.
        rests: The first and last step of each, and whether it is a pause; shape (n_rests, 3).
        grips: When a gripper begins and ends to open or close, shape (n_grips, 2).
    """

    time: Array
    path: Array
    speed: Array
    travel: Array
    rests: Indices
    grips: Indices

    @classmethod
    def of(cls, demo: Trajectory, layout: Layout, columns: Indices) -> "_Recording":
        alone = Demonstrations(demo)
        n_steps = int(min(len(demo), max(100 * demo.duration, 20_000)))
        time = np.linspace(0.0, demo.duration, n_steps)
        paths = Paths.of(alone, layout, columns, n_steps).values
        width = int(np.clip(0.05 / time[1], 1, max(n_steps // 400, 1)))
        speed = measure_speed(paths, grid_noise(paths), width)[0]
        # A leap, as between recordings that were joined, adds little to the way.
        speed = np.minimum(speed, _LEAP * np.quantile(speed[speed >= speed.mean() / 4], 0.8))
        travel = speed.cumsum() / width / (width + 1)
        # The way back may be much faster than the task, but it is no more than half the way.
        ordered = np.sort(speed)
        speed /= 1.2 * ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 4)]
        rests = find_rests(
            np.arange(n_steps, dtype=float), speed, paths[0], np.array([0, n_steps - 1])
        )
        grips = [each.demos[0][:, :2] for each in find_transitions(alone, layout)]
        steps = np.sort(np.vstack([*grips, np.empty((0, 2))]), axis=0) / time[1]
        return cls(time, paths[0].T, speed, travel, rests.astype(np.intp), steps.astype(np.intp))

    def distance(self, place: Array, first: int = 0, last: int | None = None) -> Array:
        """From a place, at the steps from ``first`` up to and with ``last``."""
        steps = slice(first, None if last is None else last + 1)
        return np.asarray(np.linalg.norm(self.path[steps] - place, axis=1))

    def within(self, intervals: Indices, first: int, last: int) -> Indices:
        """Those of the rests or the grips that reach into a stretch."""
        ends, begins = intervals[:, 1], intervals[:, 0]
        return intervals[ends.searchsorted(first) : begins.searchsorted(last, "right")]


def split(demos: Demos) -> Demonstrations:
    """One demo for each repetition in long recordings. A recording of one stays as it is.

    The idle time between repetitions and the way back to the start are left out. So is a try that
    was broken off, with a warning.
    """
    demos, pieces = Demonstrations(demos), []
    for index, demo in enumerate(demos):
        spans, broken = find_repetitions(demo)
        for begin, end in broken:
            warn(
                f"{demos.name(index)}: the try from {begin:.1f} s to {end:.1f} s is incomplete, "
                "and left out."
            )
        for number, span in enumerate(spans, start=1):
            piece = demo.between(*span)
            vars(piece)["source"] = f"{demos.name(index)}, repetition {number}"
            pieces.append(piece if len(spans) + len(broken) > 1 else demo)
    return Demonstrations(pieces)


def find_repetitions(demo: Trajectory) -> tuple[Array, Array]:
    """When each repetition begins and ends, and each broken-off try; both have shape (n, 2)."""
    whole = np.array([[0.0, demo.duration]]), np.empty((0, 2))
    with warnings.catch_warnings(action="ignore", category=LfdWarning):  # fit reports glitches
        sound, layout, *_ = remove_glitches(Demonstrations(demo))
    columns = arm_columns(sound, layout)
    if len(demo) < 2 * FEWEST or not columns.size:
        return whole
    take = _Recording.of(sound[0], layout, columns)
    if (cuts := _find_cuts(take)) is None:
        return whole
    steps = _trim(take, cuts)
    spans = take.time[steps[steps[:, 1] > steps[:, 0] + 1]]
    pieces = Demonstrations(sound[0].between(*span) for span in spans)
    lengths = np.diff([np.interp(each, take.time, take.travel) for each in spans])[:, 0]
    broken = lengths < _BROKEN_OFF * np.sort(lengths)[len(lengths) // 2]
    kept = np.flatnonzero(~broken)
    pieces = Demonstrations(pieces[index] for index in kept.tolist())
    misfits = find_misfits(Paths.of(pieces, layout, columns))
    broken[kept[list(misfits)]] = True
    return spans[~broken], spans[broken]


def find_long_take(paths: Paths) -> tuple[int, int] | None:
    """The demo that travels furthest and its number of repetitions, if it looks like several.

    A task may well do a thing twice, so among other demos that takes three.
    """
    fewest = 2 if len(paths.demos) == 1 else 3
    index = int(paths.steps.sum(axis=1).argmax())
    distance = np.sqrt(np.square(paths.values[index] - paths.values[index, :, :1]).sum(axis=0))
    if np.abs(distance[1:] - distance[:-1]).sum() <= (1.5 * fewest - 1) * distance.max():
        return None  # too few ups and downs
    spans = find_repetitions(paths.demos[index])[0]
    if len(spans) < fewest or _are_steps(paths, index, spans):
        return None
    return index, len(spans)


def _are_steps(paths: Paths, index: int, spans: Array) -> bool:
    """Whether another demo follows this one far more closely than its pieces follow each other."""
    if len(paths.demos) == 1:
        return False
    pieces = Demonstrations(paths.demos[index].between(*span) for span in spans)
    own = paths.arm(Paths.of(pieces, paths.layout, paths.columns).by_arc_length)
    fine = Paths.of(paths.demos, paths.layout, paths.columns, N_STEPS * len(spans))
    whole = paths.arm(fine.by_arc_length)
    between_demos = np.linalg.norm(whole - whole[index], axis=1).mean(axis=1)
    between_pieces = np.linalg.norm(np.diff(own, axis=0), axis=1).mean(axis=1)
    return bool(np.sort(between_demos)[1] < np.median(between_pieces) / _CLOSER)


def _find_cuts(take: _Recording) -> Indices | None:
    """The steps at which the take is at home: the first place to which it keeps coming back."""
    homes = [take.path[0]]
    for first, last, _ in take.rests[: 2 * _HOMES]:
        place = take.path[(first + last) // 2]
        if len(homes) < _HOMES and np.linalg.norm(homes - place, axis=1).min() > _NEAR:
            homes.append(place)
    best, found = 0.0, None
    for home in homes:
        distance = take.distance(home)
        distance /= distance.max() or 1.0
        scored = [
            (_score_cuts(take, cuts, np.median(distance[cuts[1:-1]]) < _NEAR), cuts)
            for cuts in _propose_cuts(distance)
            if len(cuts) > 2
        ]
        likeness, cuts = max(scored, key=lambda each: each[0], default=(0.0, np.empty(0, np.intp)))
        # A place that the take never comes back to gives way to a home that explains it better.
        returns = likeness > 0 and distance[cuts[1:]].min() < _BACK
        if likeness > best and (returns or not best):
            best, found = likeness, _move_to_pauses(take, cuts, distance)
            if returns:
                break
    return found


def _move_to_pauses(take: _Recording, cuts: Indices, distance: Array) -> Indices:
    """The task may pass nearer to home in full motion than the arm is when it waits there."""
    moved, near = np.append(cuts[:-1], len(distance) - 1), _NEAR
    for index, (cut, following) in enumerate(pairwise(cuts[1:].tolist()), start=1):
        peak = cut + int(distance[cut : following + 1].argmax())
        rests = take.within(take.rests, cut, peak)
        rests = rests[(rests[:, 2] > 0) & (distance[rests[:, 0]] < distance[cut] + near)]
        if len(rests) and not len(take.within(take.grips, cut, rests[0, 1])):
            moved[index] = max(cut, rests[0, 0])
    return moved


def _propose_cuts(distance: Array) -> Iterator[Indices]:
    """The valleys of the distance from home, for each prominence and number of returns."""
    for extremes in find_extremes(distance, _PROMINENCES):
        valleys = extremes[int(distance[extremes[0]] > distance[extremes[1:2]].sum()) :: 2]
        for cuts in (valleys[::returns] for returns in _RETURNS):
            if len(cuts) > 1 and np.median(distance[cuts[1:]]) < 3 * _NEAR:
                # The last repetition needs no way back.
                yield cuts if cuts[-1] == extremes[-1] else np.append(cuts, len(distance) - 1)


def _score_cuts(take: _Recording, cuts: Indices, comes_home: bool | np.bool_) -> float:
    """A score that grows with the number of pieces that resemble a neighbour, and with how well.

    Pieces are compared along the first part of their arc length, which no way back reaches into.
    """
    lengths = np.diff(take.travel[cuts])
    typical = np.sort(lengths)[len(lengths) // 2]
    usual = (lengths > _SHORTEST * typical) & (lengths < _LONGEST * typical)
    usual[-1] |= _COMPARED * typical < lengths[-1] < typical
    if usual.sum() < 2:
        return 0.0
    along = take.travel[cuts[:-1][usual], None] + typical * np.linspace(0, _COMPARED, 16)
    shapes = take.path[take.travel.searchsorted(along).clip(max=len(take.path) - 1)]
    radius = np.sqrt(shapes.var(axis=1).sum(axis=1).mean())
    shapes -= shapes.mean(axis=1, keepdims=True) / 2  # a shift counts half
    apart = np.sqrt((np.diff(shapes, axis=0) ** 2).sum(axis=2).mean(axis=1)) / (radius or 1.0)
    nearest = np.minimum(np.append(apart, np.inf), np.append(np.inf, apart))
    # Pauses at the cuts and a grasp in each piece are evidence too, so such pieces may differ more.
    paused = np.mean([take.within(take.rests, cut, cut)[:, 2].any() for cut in cuts[1:-1][:20]])
    grips = np.diff(take.grips[:, 0].searchsorted(cuts))
    limit = _ALIKE * (1 + paused + comes_home * np.mean(grips == 2))
    alike = nearest < limit
    # A motion that goes to and fro in one of its steps is no take of many repetitions.
    if alike.sum() < 2 or lengths[usual][alike].sum() < _COVERED * take.travel[-1]:
        return 0.0
    return float(np.log(4 * limit / nearest[alike].clip(0.1)).sum() * alike.sum() / len(lengths))


def _trim(take: _Recording, cuts: Indices) -> Indices:
    """The first and last step of each piece, without idle time and the way back."""
    pieces = list(pairwise([_skip_lead_in(take, *cuts[:2].tolist()), *cuts[1:].tolist()]))
    peaks = [a + _find_peak(take.distance(take.path[a], a, b)) for a, b in pieces]
    options = [_find_ends(take, a, peak, b) for (a, b), peak in zip(pieces, peaks, strict=True)]
    # The surest sign of the goal that most repetitions have.
    votes = np.sum([[len(ends) > 0 for ends in each] for each in options], axis=0)
    kind = int((2 * votes > len(options)).argmax())
    goal = np.median([take.path[each[kind][-1, 0]] for each in options if len(each[kind])], axis=0)
    steps, previous = [], 0
    exits = [_find_departures(take, a, peak) for (a, _), peak in zip(pieces, peaks, strict=True)]
    usual = sorted(map(len, exits))[(len(exits) - 1) // 2]
    for (first, last), peak, each, gone in zip(pieces, peaks, options, exits, strict=True):
        reach = float(np.linalg.norm(take.path[peak] - take.path[first]))
        nearest = peak + int(take.distance(goal, peak, last).argmin())  # if it never stops there
        ends = np.vstack([[nearest, nearest], *each[:kind:-1], each[kind]])
        misses = np.linalg.norm(take.path[ends[:, 0]] - goal, axis=1)
        arrival, departure = ends[np.flatnonzero(misses < 2 * misses.min() + _NEAR * reach)[-1]]
        end = arrival + _count_settling_steps(take, take.path[arrival : departure + 1])
        grips = take.within(take.grips, first, departure)
        end = max(end, min(grips[:, 1].max(initial=0) + int(2 * _MARGIN / take.time[1]), departure))
        start = max(_find_start(take, first, int(gone[-usual:][0]), reach), previous)
        previous = end if kind == _AT_HOME else min(end, last)
        steps.append((start, previous))
    return np.array(steps)


def _find_peak(distance: Array) -> int:
    """The furthest step on the way out. A way back that retraces it goes as far again."""
    first, last = find_runs(distance >= (1 - _NEAR) * distance.max())[0].tolist()
    return int(first + distance[first : last + 1].argmax())


def _skip_lead_in(take: _Recording, begin: int, end: int) -> int:
    """The first piece's first step. The take may begin elsewhere, and go to the start first."""
    offset = take.distance(take.path[end], begin, end)
    for first, last, _ in take.within(take.rests, begin, (begin + end) // 2).tolist():
        if offset[max(first - begin, 0)] < min(offset[0] / 3, offset[0] - _NEAR * offset.max()):
            return int(first + last) // 2
    return begin


def _find_ends(take: _Recording, first: int, peak: int, last: int) -> list[Indices]:
    """Where the task may end: at pauses, at stops, where it turns back, and back at home.

    Each has shape (n, 2): the steps of arrival and departure.
    """
    distance = take.distance(take.path[first], first, last)
    reach = distance[peak - first]
    grips = take.within(take.grips, first, last)
    away = grips[distance[(grips[:, 0] - first).clip(0)] > 2 * _NEAR * reach]
    rests = take.within(take.rests, max(away[:, 0].max(initial=0), peak), last)
    start = take.path[last if distance[-1] < 3 * _NEAR * reach else first]
    rests = rests[np.linalg.norm(take.path[rests[:, 0]] - start, axis=1) > _NEAR * reach]
    paused = (rests[:, 2] > 0) | (rests[:, 1] == len(take.time) - 1)

    def is_new(step: int) -> bool:  # a way back that retraces the task has the task's stops
        before = int(take.travel.searchsorted(take.travel[step] - 2 * _NEAR * reach))
        return bool(
            take.distance(take.path[step], first, max(before, first)).min() > _NEAR / 2 * reach
        )

    stops = rests[[is_new(step) for step in rests[:, 0].tolist()]] if len(rests) else rests
    sides = take.travel.searchsorted(take.travel[peak] + np.array([-1, 1]) * 2 * _NEAR * reach)
    before, after = take.path[sides.clip(first, last)] - take.path[peak]
    turns = before @ after >= 0 or take.speed[peak] < 3 * SLOW
    home = take.within(take.rests, last, last)[:, :2]
    turn = np.array([[peak, peak]])[: int(turns)]
    return [rests[paused, :2], stops[:, :2], turn, home if len(home) else np.array([[last, last]])]


def _find_departures(take: _Recording, valley: int, peak: int) -> Indices:
    """The steps at which the arm leaves home on its way to the peak. Some may be false starts."""
    distance = take.distance(take.path[valley], valley, peak)
    return valley + find_runs(distance <= 2 * _NEAR * distance[-1])[:, 1]


def _find_start(take: _Recording, valley: int, gone: int, reach: float) -> int:
    """The step at which the arm sets off, before it is gone from home."""
    rests = take.within(take.rests, valley, gone)
    rests = rests[
        np.linalg.norm(take.path[rests[:, 1]] - take.path[valley], axis=1) < _NEAR * reach
    ]
    for first, last, _ in rests[np.argsort(rests[:, 2], kind="stable")][::-1].tolist():
        grips = take.within(take.grips, first, last)
        if len(grips) and first > valley:  # the task has begun
            continue
        start = last - _count_settling_steps(take, take.path[first : last + 1][::-1])
        if len(grips):
            start = min(start, max(int(grips[-1, 0] - _MARGIN / take.time[1]), first))
        return int(start)
    return valley


def _count_settling_steps(take: _Recording, rest: Array) -> int:
    """The steps that the arm takes in a rest to come as near as it gets, with a margin."""
    late = rest[len(rest) // 2 : max(9 * len(rest) // 10, len(rest) // 2 + 1)]
    place = np.median(late, axis=0)
    tolerance = 2 * np.median(np.linalg.norm(late - place, axis=1)) + 1e-5
    settled = int((np.linalg.norm(rest - place, axis=1) <= tolerance).argmax())
    return min(settled + int(_MARGIN / take.time[1]), max(settled, len(rest) // 2))
