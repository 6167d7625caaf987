"""Whether the demos have a step that repeats: an approach, any number of cycles, a retreat."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import median

import numpy as np

from lfd.arrays import Array, Indices
from lfd.model.cycle import Cycle
from lfd.motion import Demonstrations, Layout
from lfd.motion.resampling import linear
from lfd.preprocessing.channel_roles import arm_columns
from lfd.preprocessing.grippers import find_transitions
from lfd.preprocessing.lap_tracking import LapTrack, track_laps
from lfd.preprocessing.onset import find_activity
from lfd.preprocessing.paths import Paths
from lfd.preprocessing.recurrence import Polyline, find_recurrences
from lfd.preprocessing.rests import SLOW, ArmMotion

_FEWEST = 16  # samples of a demo
_ONCE, _OVERLAP, _TWICE = 0.75, 1.15, 1.75  # laps that count as such
_SCATTERED = 0.9  # the mean resultant length under which places on the loop differ
# What is accepted at these numbers of laps, more of which are surer evidence:
_LAPS = (2.0, 3.0, 4.5)
_LEAST_SHARE = (0.65, 0.55, 0.45)  # of the demos, that go round
_MOST_MISS = (0.06, 0.1, 0.2)  # as ``LapTrack`` has it, like the next two
_MOST_UNEVEN = (0.1, 0.2, 0.5)
_MOST_DRIFT = (0.15, 0.6, 2.0)  # the letter w is two laps that drift by their own size
_UNEQUAL = 2.0  # laps that it is worth if the demos differ in their counts
_AWAY = 2.0  # times the loop's size: so far off, a demo begins and ends apart from it
_TRIES = 4  # demos whose single laps are tried as the loop
_MOST = 0.75  # of the time: a loop that covers this much needs no rival
_APART = 0.15  # of the loop's size: the spread of starts that are not shared
_LEAP = 8.0  # times the mean speed: no arm goes a quarter of its way so fast
_CHATTER, _SMALL = 0.25, 3.0  # quicker laps, in seconds, after a way of so many times their size
_SHARED = 0.15  # of a channel's range: a difference between laps that is meant
_OPPOSITE = 0.6  # likewise in any case, as when a quaternion takes two laps to come round
_STOP = 3.0  # times as slow as usual
_PAUSE = 0.25  # of a lap's time, spent at one place, which makes the lap a whole try
_DWELL = 0.4  # seconds at one place that are more than a hesitation
_SAME_PLACES = 0.025  # the most ``LapTrack.miss`` of laps that dwell at the same places


def find_cycles(
    demos: Demonstrations, layout: Layout, *, apart: bool = False
) -> dict[int, LapTrack]:
    """The laps of each demo that goes round, by its index. Empty if nothing repeats.

    Args:
        apart: The demos were made in different scenes, so each one's laps count from its entry.
    """
    if min(map(len, demos)) < _FEWEST:
        return {}
    # A guided hand's orientation wanders, so it counts only where the position shows no cycle.
    every = arm_columns(demos, layout)
    plain = every[np.isin(every, layout.plain)]
    for columns in [plain, every][: 1 + (len(plain) < len(every))]:
        once = _starts_differ(demos, columns)
        possible = columns.size and _may_repeat(demos, layout, columns, once)
        if possible and (found := _search(demos, layout, columns, apart, once)):
            return found
    return {}


def _search(
    demos: Demonstrations, layout: Layout, columns: Indices, apart: bool, once: bool
) -> dict[int, LapTrack]:
    arcs = _to_polylines(demos, layout, columns, per_second=40, fewest=400)
    retraced, closed = zip(*map(find_recurrences, arcs), strict=True)
    if apart:
        pairs = zip(arcs, retraced, strict=True)
        tracks = [track_laps([arc], [own], 0)[0] if own else None for arc, own in pairs]
        tracks = [each and _count_from_entry(each) for each in tracks]
        return _select_tracks(demos, layout, tracks)
    found: dict[int, LapTrack] = {}
    if loops := sorted((each.lap, index) for index, each in enumerate(retraced) if each):
        found = _select_tracks(
            demos, layout, track_laps(arcs, retraced, loops[(len(loops) - 1) // 2][1])
        )
    many = found and median(each.n_laps for each in found.values()) > _LAPS[1]
    if not once or many or _measure_coverage(demos, found) > _MOST:
        return found
    # A curl in a single lap looks like two laps that drift, and an approach may close a false loop.
    closures = sorted((each.gap, index) for index, each in enumerate(closed) if each)[:_TRIES]
    rivals = (
        _select_tracks(demos, layout, track_laps(arcs, closed, index)) for _, index in closures
    )
    return max([found, *rivals], key=partial(_measure_coverage, demos))


def _measure_coverage(demos: Demonstrations, tracks: Mapping[int, LapTrack]) -> float:
    """The share of the demos' time on the loop, less for those that follow it badly."""
    seconds = sum(np.ptp(each.time) * (1 - each.miss - each.uneven) for each in tracks.values())
    return float(seconds / sum(demo.duration for demo in demos))


def _count_from_entry(track: LapTrack) -> LapTrack:
    """Its laps count from its entry. A loop that is fitted to one demo fits twice as well."""
    return track._replace(laps=track.laps - track.laps[0], miss=2 * track.miss)


def _select_tracks(
    demos: Demonstrations, layout: Layout, tracks: Sequence[LapTrack | None]
) -> dict[int, LapTrack]:
    """The tracks that show a cycle, or none."""
    found = {index: each for index, each in enumerate(tracks) if each and _goes_round(each)}
    if not found:
        return {}
    n_laps = median(each.n_laps for each in found.values())
    # Demos that agree on the count are learned well as they are, so they need more evidence.
    differ = np.ptp([[t.n_laps, t.n_laps + t.outside.sum()] for t in found.values()], axis=0)
    unequal = bool(differ.min() > _ONCE and len(found) == len(demos))
    evidence = n_laps + _UNEQUAL * unequal
    share, most_miss, most_uneven, most_drift = (
        float(np.interp(evidence, _LAPS, each))
        for each in (_LEAST_SHARE, _MOST_MISS, _MOST_UNEVEN, _MOST_DRIFT)
    )
    found = {index: each for index, each in found.items() if each.miss < 2 * most_miss}
    if len(found) < max(share * len(demos), min(len(demos), 2)):
        return {}
    measures = [(t.miss, t.uneven, t.drift, t.away.min()) for t in found.values()]
    miss, uneven, drift, away = np.median(measures, axis=0)
    if away > _AWAY:  # strokes between an approach and a retreat are no letter
        most_drift = _MOST_DRIFT[-1]
    if (
        miss > most_miss
        or uneven > most_uneven
        or drift > most_drift
        or not (n_laps >= _TWICE or _join_one_loop(list(found.values())))
        or _laps_differ(demos, found, _OPPOSITE if unequal or len(found) == 1 else _SHARED)
        or _stops_to_grasp(demos, layout, found)
    ):
        return {}
    pauses = ArmMotion.of(demos, layout, find_activity(demos, layout)).pauses
    is_step = evidence > _LAPS[-1] and away > 0
    are_tries = not is_step and _pause_each_lap(found, pauses, _PAUSE)
    # Picks look like laps even with no gripper to tell, but each dwells at a place of its own.
    are_picks = not unequal and miss > _SAME_PLACES and _pause_each_lap(found, pauses, 0.0)
    return {} if are_tries or are_picks else found


def may_be_tries(demos: Demonstrations, layout: Layout, cycle: Cycle) -> bool:
    """Whether aligned cycles could as well be whole tries: a lone demo that stops in each one."""
    if len(demos) > 1 or (cycle.begin > 0 and cycle.end < 1):
        return False
    first, n_steps = (round(each * (len(demos[0]) - 1)) for each in (cycle.begin, cycle.length))
    lap = demos[0].position[first : first + n_steps, arm_columns(demos, layout)]
    speed = np.linalg.norm(np.diff(lap, axis=0), axis=1)
    return bool((speed < SLOW * speed.max()).mean() > _PAUSE / 3)


def is_scattered(places: Array) -> bool:
    """Whether places on a loop, in laps, differ."""
    return bool(abs(np.exp(2j * np.pi * places).mean()) < _SCATTERED)


def _starts_differ(demos: Demonstrations, columns: Indices) -> bool:
    """Whether they do by more than the demos' centres. Only then can single laps show a cycle."""
    rows = [demo.position[:: 1 + len(demo) // 32, columns] for demo in demos[:20]]
    starts, centres = np.var([[each[0], each.mean(axis=0)] for each in rows], axis=0).sum(axis=1)
    return bool(starts > max(2 * centres, (2 * _APART) ** 2 * rows[0].var(axis=0).sum()))


def _may_repeat(demos: Demonstrations, layout: Layout, columns: Indices, once: bool) -> bool:
    """The vote of up to three demos, seen coarsely, which is all that most fits pay."""
    order, votes = sorted(demos, key=lambda demo: -demo.duration), []
    for demo in order[:: 1 + len(order) // 5][:3]:
        (arc,) = _to_polylines(Demonstrations(demo), layout, columns, per_second=12, fewest=100)
        turns = arc.turning[-1] > (_ONCE if once else _TWICE - 0.45)  # strokes lack half a turn
        retraced, closed = find_recurrences(arc) if turns else (None, None)
        loop = once and closed and closed.lap * (1 + _ONCE) > arc.length[-1]
        votes.append(bool(loop or (retraced and retraced.n_laps > _TWICE - 0.1)))
        if votes == 2 * votes[:1]:
            break
    return 2 * sum(votes) >= len(votes)


def _to_polylines(
    demos: Demonstrations, layout: Layout, columns: Indices, per_second: int, fewest: int
) -> list[Polyline]:
    longest = max(demos, key=len)
    n_steps = max(fewest, per_second * min(longest.duration, 1800), per_second * len(longest) / 200)
    paths = Paths.of(demos, layout, columns, int(min(len(longest), n_steps, 100_000))).values
    return [Polyline.of(demo.duration, path.T) for demo, path in zip(demos, paths, strict=True)]


def _goes_round(track: LapTrack) -> bool:
    """Whether it does at least once, and as one would teach it: not in leaps, nor as a chatter."""
    seconds = np.diff(track.time)
    if seconds.sum() < _CHATTER * track.n_laps and track.away.max() > _SMALL:
        return False
    return bool(track.n_laps >= _ONCE and _LEAP * np.quantile(seconds, 0.25) > seconds.mean())


def _join_one_loop(tracks: Sequence[LapTrack]) -> bool:
    """Whether demos that go round about once enter and leave a closed curve at different places.

    Going on past the entry counts for one of the two.
    """
    entries, exits = np.array([each.laps[[0, -1]] for each in tracks]).T
    starts = np.array([each.ends[0] for each in tracks])
    spread = float(np.linalg.norm(starts.std(axis=0)))
    overlap = float(np.median(exits - entries)) > _OVERLAP
    outside = median(each.outside.sum() / each.n_laps for each in tracks)
    if spread < _APART or outside > _ONCE:  # then the loop is only a part of a longer way
        return False
    return is_scattered(entries) + is_scattered(exits) + overlap >= 2


def _laps_differ(demos: Demonstrations, tracks: Mapping[int, LapTrack], least: float) -> bool:
    """Whether the demos agree that one lap differs from the next by more than a drift.

    Each channel counts by its own range, so no unit can hide that the laps are separate steps.
    """
    n_laps = min(each.n_laps for each in tracks.values())
    if n_laps < _TWICE:
        return False
    laps, values = np.arange(0.0, n_laps, 1 / 16), []
    for index, each in tracks.items():
        at = np.interp(each.laps[0] + laps, each.laps, each.time)
        values.append(linear(demos[index].time, demos[index].position, at))
    changes = np.array(values)[:, 16:] - np.array(values)[:, :-16]
    trends = np.linalg.qr(np.vander(laps[16:], 3 if n_laps > _LAPS[-1] else 1))[0]
    changes -= trends @ (trends.T @ changes)
    shared, scatter = (
        changes.mean(axis=0).std(axis=0),
        changes.std(axis=0, ddof=len(tracks) > 1).mean(axis=0),
    )
    ranges = np.ptp(demos[next(iter(tracks))].position, axis=0)
    return bool((shared > np.maximum(least * ranges + 1e-9 * ranges.max(), 3 * scatter)).any())


def _pause_each_lap(tracks: Mapping[int, LapTrack], pauses: Sequence[Array], share: float) -> bool:
    """Whether most demos dwell in most of their laps, for at least this share of a lap's time."""
    votes = 0
    for index, track in tracks.items():
        first, last = np.interp(track.laps[[0, -1]] + [0.1, -0.1], track.laps, track.time)
        begins, ends = pauses[index].clip(first, last).T
        least = max(share * np.ptp(track.time) / track.n_laps, _DWELL)
        votes += bool((ends - begins > least).sum() >= 0.7 * (track.n_laps - 1) > 0.5)
    return 2 * votes > len(tracks)


def _stops_to_grasp(demos: Demonstrations, layout: Layout, tracks: Mapping[int, LapTrack]) -> bool:
    """Whether the arm stops on the loop for a gripper, as it does to pick several things."""
    for transitions in find_transitions(demos, layout):
        n_stops = 0
        for index, track in tracks.items():
            seconds = np.diff(track.time)
            at = track.time.searchsorted(transitions.demos[index][:, :2].mean(axis=1)) - 1
            slow = np.convolve(seconds, np.ones(3) / 3, "same") > _STOP * np.median(seconds)
            n_stops += int(slow[at[(at >= 0) & (at < len(seconds))]].sum())
        if n_stops >= 0.5 * sum(each.n_laps for each in tracks.values()):
            return True
    return False
