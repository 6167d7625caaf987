"""When the demos' objects rest, when the robot moves them, and when they move by themselves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices
from lfd.motion import transforms
from lfd.motion.resampling import linear, thin_by_distance

# Lengths are shares of the size of the tool's path, and times are shares of a demo.
LEVER = 0.1  # the length that one radian counts as
_LEAST_HOP, _MOST_HOP = 0.01, 0.05  # a displacement that is no noise, for a good and a bad sensor
_NOISE = 2.5  # times a sensor's largest error in the stillest part of a take: the least hop
_FEWEST_HOPS = 3  # in a motion
_REST = 0.1  # a time without a hop that ends a motion
_PASSING = 0.03  # a rest that is shorter than this is none
_REACH = 0.25  # beyond its closest approach, the tool may still be touching an object
_ALONG = 0.6  # the share of an object's hops that must go the tool's way
_ALIKE = 0.05  # how much the tool's distance from an object that it touches varies between demos
_ALONE = 0.25  # the share of its hops from which an object moves by itself
_LEAVING = 0.35  # how far the tool backs away between two manipulations of one object


class ObjectTrack(NamedTuple):
    """An object's recorded pose, and the same as a series of rests with a small hop between them.

    Args:
        values: The position and the quaternion at each time.
        hops: The first sample of each rest.
        rests: The mean pose during each, shape (n_hops, 4, 4).
    """

    time: Array
    values: Array
    hops: Indices
    rests: Array

    @classmethod
    def of(cls, time: Array, points: Array, rotations: Array, size: float) -> ObjectTrack:
        """From continuous quaternions."""
        signal = np.hstack([points / size, 2 * LEVER * rotations])
        parts = np.array_split(signal, min(round(1 / _REST), len(signal)))
        noise = min(np.linalg.norm(part - part.mean(axis=0), axis=1).max() for part in parts)
        hops = thin_by_distance(signal, np.clip(_NOISE * noise, _LEAST_HOP, _MOST_HOP))
        values = np.hstack([points, rotations])
        means = np.add.reduceat(values, hops) / np.diff([*hops, len(values)])[:, None]
        return cls(time, values, np.array(hops), transforms.from_rows(means))

    def at(self, time: Array) -> Array:
        """The pose as recorded, shape (n_steps, 4, 4)."""
        return transforms.from_rows(linear(self.time, self.values, time))

    def resting(self, time: Array) -> Array:
        """The pose just before any hop at that very time; at rest, without the sensor's noise."""
        edges = np.append(self.time[self.hops], self.time[-1])
        index = edges[1:-1].searchsorted(time)
        poses: Array = self.rests[index]
        passing = (np.diff(edges) < _PASSING * edges[-1])[index]
        if passing.any():
            poses[passing] = self.at(time[passing])
        return poses


class ObjectMove(NamedTuple):
    """One manipulation of an object, in every demo.

    Args:
        times: When it begins and ends in each, shape (n_demos, 2).
        hops: For each demo, the times of the object's hops meanwhile.
        in_motion: Whether the object was moving by itself when the tool came.
    """

    frame: int
    times: Array
    hops: Sequence[Array]
    in_motion: bool

    def progress(self, demo: int, time: Array) -> Array:
        """The share of the object's way that is done, in one demo."""
        return np.interp(time, self.hops[demo], np.linspace(0.0, 1.0, len(self.hops[demo])))


def find_object_moves(
    frame: int,
    tracks: Sequence[ObjectTrack],
    tools: Sequence[Array],
    grips: Sequence[Array],
    size: float,
) -> list[ObjectMove]:
    """The manipulations of one object that most demos have. Smaller ones, such as bumps, are not.

    Args:
        tools: The tool's position at each track's times, shape (n_samples, n_dims).
        grips: The times in each demo at which a gripper opens or closes.
    """
    found = [_driven_hops(*each, size) for each in zip(tracks, tools, grips, strict=True)]
    n_moves = sorted(map(len, found))[len(found) // 2]
    kept = [sorted(sorted(each, key=len)[::-1][:n_moves], key=min) for each in found]
    complete = [index for index, each in enumerate(kept) if len(each) == n_moves]
    if not n_moves or _wanders(tracks, tools, found, size):
        return []
    moves = []
    for number in range(n_moves):
        hops = {i: tracks[i].time[tracks[i].hops[kept[i][number]]] for i in complete}
        typical = np.median([hops[i][[0, -1]] / tracks[i].time[-1] for i in complete], axis=0)
        times = [hops.get(i, typical * track.time[-1]) for i, track in enumerate(tracks)]
        moving = np.mean([_was_moving(tracks[i], kept[i][number][0]) for i in complete]) > 0.5
        moves.append(
            ObjectMove(frame, np.array([each[[0, -1]] for each in times]), times, bool(moving))
        )
    return moves


def _wanders(
    tracks: Sequence[ObjectTrack],
    tools: Sequence[Array],
    found: Sequence[list[Indices]],
    size: float,
) -> bool:
    """Whether an object moves by itself, and the tool only happens to go the same way at times."""
    alone, touching = 0, []
    for track, tool, moves in zip(tracks, tools, found, strict=True):
        alone += moves[0][0] - 1 if moves else len(track.hops) - 1
        touching += [_distances(track, tool)[track.hops[move]].min() for move in moves[:1]]
    alike = all(found) and np.std(touching) < _ALIKE * size
    return not alike and alone > _ALONE * sum(len(track.hops) - 1 for track in tracks)


def _driven_hops(track: ObjectTrack, tool: Array, grips: Array, size: float) -> list[Indices]:
    """The numbers of the hops in each manipulation: the tool is near, and goes the same way."""
    if len(track.hops) <= _FEWEST_HOPS:
        return []
    distance, hops = _distances(track, tool) / size, track.hops
    rest, (dragged, along) = _REST * track.time[-1], _drag(track, tool, size)
    moves: list[Indices] = []
    numbers = np.arange(1, len(hops))
    for group in np.split(numbers, np.flatnonzero(np.diff(track.time[hops[1:]]) > rest) + 1):
        near = np.flatnonzero(distance[hops[group]] < min(distance.min() + _REACH, 1.0))
        group = group[near[0] : near[-1] + 1] if near.size else near
        if not group.size:
            continue
        if moves:
            first, last = hops[moves[-1][-1]], hops[group[0]]
            stayed = distance[first : last + 1].max() < distance[[first, last]].max() + _LEAVING
            if stayed and np.diff(grips.searchsorted(track.time[[first, last]]))[0] < 2:
                moves[-1] = np.append(moves[-1], group)
                continue
        # A tool that drives an object comes no nearer and goes no further than that moves.
        way = np.linalg.norm(dragged[group], axis=1).sum() / size
        only_now = len(group) == len(numbers) and track.time[hops[1]] > rest
        keeps_up = np.ptp(distance[hops[group]]) < way + _MOST_HOP
        if keeps_up and (only_now or along[group].mean() >= _ALONG):
            moves.append(group)
    return [move for move in moves if len(move) >= _FEWEST_HOPS or _is_long(track, move, size)]


def _drag(track: ObjectTrack, tool: Array, size: float) -> tuple[Array, Array]:
    """How each hop moves the object's point at the tool, and whether that is the tool's own way.

    This serves for hinges too, whose origin does not move.
    """
    time, hops = track.time, track.hops
    earlier = np.append(
        0, np.maximum(hops[:-1], time.searchsorted(time[hops[1:]] - _REST * time[-1]))
    )
    earlier = np.minimum(earlier, np.maximum(hops - 1, 0))
    motion = np.concatenate([[np.eye(4)], track.rests[1:] @ transforms.inverse(track.rests[:-1])])
    moved = transforms.origin(motion @ transforms.from_pose(tool[hops]))
    dragged = moved[:, : tool.shape[1]] - tool[hops]
    along = (dragged * (tool[hops] - tool[earlier])).sum(axis=1) > 0
    return dragged, along | (np.linalg.norm(dragged, axis=1) < _LEAST_HOP / 3 * size)


def _distances(track: ObjectTrack, tool: Array) -> Array:
    return np.asarray(np.linalg.norm(tool - track.values[:, :-4], axis=1))


def _is_long(track: ObjectTrack, move: Indices, size: float) -> bool:
    """Whether a few hops, as between sparse samples, add up to a motion."""
    travel = transforms.origin(track.rests[move[-1]] - track.rests[move[0] - 1])
    return len(move) > 1 and bool(np.linalg.norm(travel) > _MOST_HOP * size)


def _was_moving(track: ObjectTrack, hop: int) -> bool:
    times = track.time[track.hops[1 : hop + 1]]
    return (
        len(times) > _FEWEST_HOPS
        and np.diff(times[-_FEWEST_HOPS - 1 :]).max() < _REST * track.time[-1]
    )
