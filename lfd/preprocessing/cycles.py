"""Whether the demos have a step that repeats: an approach, any number of cycles, a retreat."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

import numpy as np

from lfd.arrays import Array, Indices
from lfd.model.cycle import Cycle
from lfd.motion import Demonstrations, Layout, Trajectory
from lfd.preprocessing.lap_tracking import N_STATES, Track, track_laps
from lfd.preprocessing.recurrence import Arc, Recurrence, find_recurrence
from lfd.preprocessing.rests import SLOW
from lfd.preprocessing.screening import Paths

_FEWEST = 16  # samples of a demo
_ONCE, _TWICE = 0.75, 1.75  # laps that count as such
_SCATTERED = 0.85  # the mean resultant length under which places on the loop differ
# By the number of laps, since more of them are surer evidence; both in the loop's size:
_LAPS = (2.0, 3.0, 5.0)
_MISS = (0.07, 0.12, 0.2)  # the RMS distance from the loop
_DRIFT = (0.25, 0.5, 2.0)  # in a lap; the letter w is two laps that drift by their own size
_APART = 0.15  # of the loop's size: the spread of starts that are not shared
_LEAP = 8.0  # times the mean speed: no arm goes a quarter of its way so fast
_PAUSE = 0.2  # of a lap's time, spent at one place


def find_cycles(demos: Demonstrations, layout: Layout, *, apart: bool = False) -> dict[int, Track]:
    """The stay on the loop of each demo that has one, by its index. Empty if nothing repeats.

    Args:
        apart: The demos were made in different scenes, so each one's laps count from its entry.
    """
    columns = _arm_columns(max(demos, key=len), layout)
    if (
        min(map(len, demos)) < _FEWEST
        or not columns.size
        or not _may_repeat(demos, layout, columns)
    ):
        return {}
    arcs = _arcs(demos, layout, columns, per_second=40, fewest=400)
    found = [find_recurrence(arc) for arc in arcs]
    if apart:
        pairs = zip(arcs, found, strict=True)
        tracks = [track_laps([arc], [own], 0)[0] if own else None for arc, own in pairs]
        tracks = [each and each._replace(laps=each.laps - each.laps[0]) for each in tracks]
    elif (reference := _most_typical(found)) is None:
        return {}
    else:
        tracks = track_laps(arcs, found, reference)
    stays = {index: each for index, each in enumerate(tracks) if each and _goes_round(each)}
    if not stays:
        return {}
    miss = np.interp(n_laps := median(each.n_laps for each in stays.values()), _LAPS, _MISS)
    stays = {index: each for index, each in stays.items() if each.miss < 2 * miss}
    shown = list(stays.values())
    if (
        2 * len(stays) < len(demos) + (len(demos) == 2)
        or median(each.miss for each in shown) > miss
        or median(each.drift for each in shown) > np.interp(n_laps, _LAPS, _DRIFT)
        or not (n_laps >= _TWICE or _join_one_loop(shown))
        or 2 * sum(_is_long_take(demos[i], layout, each) for i, each in stays.items()) > len(stays)
    ):
        return {}
    return stays


def may_be_tries(demos: Demonstrations, layout: Layout, cycle: Cycle) -> bool:
    """Whether aligned cycles could as well be whole tries: a lone demo that stops in each one."""
    if len(demos) > 1 or (cycle.begin > 0 and cycle.end < 1):
        return False
    first, n_steps = (round(each * (len(demos[0]) - 1)) for each in (cycle.begin, cycle.length))
    lap = demos[0].position[first : first + n_steps, _arm_columns(demos[0], layout)]
    speed = np.linalg.norm(np.diff(lap, axis=0), axis=1)
    return bool((speed < SLOW * speed.max()).mean() > _PAUSE / 2)


def is_scattered(places: Array) -> bool:
    """Whether places on a loop, in laps, differ."""
    return bool(abs(np.exp(2j * np.pi * places).mean()) < _SCATTERED)


def _arm_columns(demo: Trajectory, layout: Layout) -> Indices:
    """Those that place the arm, and change more slowly than a sensor's hiss."""
    position = demo.position
    smooth = np.square(np.diff(position, axis=0)).mean(axis=0) < position.var(axis=0)
    smooth[[*layout.switches, *layout.forces, *layout.grippers]] = False
    return np.flatnonzero(smooth)


def _may_repeat(demos: Demonstrations, layout: Layout, columns: Indices) -> bool:
    """A quick look at the longest demo and the median one, which is all that most fits pay."""
    order = sorted(demos, key=lambda demo: demo.duration)
    some = Demonstrations(order[index] for index in {len(order) - 1, (len(order) - 1) // 2})
    # Single laps show a cycle only if their starts differ by more than their centres.
    rows = [demo.position[:: 1 + len(demo) // 32, columns] for demo in demos[:20]]
    starts, centres = np.var([[each[0], each.mean(axis=0)] for each in rows], axis=0).sum(axis=1)
    once = starts > max(2 * centres, _APART**2 * rows[0].var(axis=0).sum())
    for arc in _arcs(some, layout, columns, per_second=12, fewest=100):
        own = (
            find_recurrence(arc) if arc.turning[-1] > (_ONCE if once else 2 * _ONCE - 0.2) else None
        )
        if own and (once or own.n_laps >= 1.5):
            return True
    return False


def _arcs(
    demos: Demonstrations, layout: Layout, columns: Indices, per_second: int, fewest: int
) -> list[Arc]:
    longest = max(demos, key=len)
    wanted = max(fewest, per_second * min(longest.duration, 1800), per_second * len(longest) / 200)
    paths = Paths.of(demos, layout, columns, int(min(len(longest), wanted, 100_000))).values
    return [Arc.of(demo.duration, path.T) for demo, path in zip(demos, paths, strict=True)]


def _most_typical(found: Sequence[Recurrence | None]) -> int | None:
    """The demo whose lap has the median length; of single laps, among those that close best."""
    loops = {index: each for index, each in enumerate(found) if each}
    chosen = [index for index, each in loops.items() if each.n_laps >= 1.5]
    chosen = chosen or sorted(loops, key=lambda index: loops[index].gap)[: len(loops) // 2 + 1]
    return sorted(chosen, key=lambda index: loops[index].lap)[len(chosen) // 2] if chosen else None


def _goes_round(track: Track) -> bool:
    """Whether it does at least once, and as an arm would: not in leaps."""
    seconds = np.diff(track.time)
    return bool(track.n_laps >= _ONCE and _LEAP * np.quantile(seconds, 0.25) > seconds.mean())


def _join_one_loop(tracks: Sequence[Track]) -> bool:
    """Whether demos that go round about once enter and leave a closed curve at different places."""
    entries, exits = np.array([each.laps[[0, -1]] for each in tracks]).T
    starts = np.array([each.ends[0] for each in tracks])
    spread = float(np.linalg.norm(starts.std(axis=0)))
    return is_scattered(entries) and is_scattered(exits) and spread > _APART


def _is_long_take(demo: Trajectory, layout: Layout, track: Track) -> bool:
    """Whether most laps have a pause, or a stop at which a gripper acts: each is a whole task."""
    period = np.ptp(track.time) / track.n_laps
    seconds = np.diff(track.time)
    stops = seconds > max(_PAUSE * period, 0.3)
    changes = np.diff(demo.position[:, list(layout.switches)], axis=0).any(axis=1)
    at = track.time.searchsorted(demo.time[1:][changes]) - 1
    at = at[(at >= 0) & (at < len(seconds))]
    stops[at] |= seconds[at] > max(6 * np.median(seconds), 4 * period / N_STATES)
    return bool(stops.sum() >= 0.7 * (track.n_laps - 1) > 0.5)
