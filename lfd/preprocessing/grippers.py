"""Grasps, releases and contacts, from the channels of grippers and force sensors."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.motion import Demonstrations, Layout
from lfd.motion.channel_names import words
from lfd.motion.noise import grid_noise
from lfd.preprocessing.channel_roles import gripper_columns
from lfd.preprocessing.events import Event, find_extremes
from lfd.preprocessing.rests import SLOW, ArmMotion

# The least change that opens or closes an analogue gripper, in shares of its range. The one on
# which most demos agree is taken.
_HYSTERESES = (0.15, 0.25, 0.35, 0.5, 0.65)
_IDLE = 0.2  # of the busiest gripper's range: one that moves less only jitters
_CONTACT = 0.5  # of the largest force: the change that makes or breaks a contact
_NOISY, _DENSE = 0.03, 30  # a signal with such noise in its range, and more samples, is only noise
_MOVING = 3 * SLOW  # faster than this, the arm does not wait for the gripper
_AT_AN_END = 0.03  # of the arm's way


class Transitions(NamedTuple):
    """How one gripper opens and closes.

    Attributes:
        demos: For each demo, each transition's begin and end in seconds and the levels there, as
            shares of the range; shape (n_transitions, 4).
        usual: How many transitions the task has.
        rising: Whether the first of them goes up.
    """

    columns: list[int]
    demos: list[Array]
    usual: int
    rising: bool


def find_transitions(demos: Demonstrations, layout: Layout) -> list[Transitions]:
    """Of each switch, and of each analogue gripper or hand that opens and closes."""
    found = []
    for column, (low, high) in layout.switches.items():
        flips = []
        for demo in demos:
            closed = demo.position[:, column] > (low + high) / 2
            rows = np.flatnonzero(closed[1:] != closed[:-1])[:, None] + np.arange(2)
            flips.append(np.hstack([demo.time[rows], closed[rows]]))
        transitions, votes = _vote([column], flips)
        if column in layout.grippers or 2 * votes > len(demos):  # or else it only flickers
            found.append(transitions)
    hands = [
        (columns, _measure_opening(demos, columns)) for columns in _group_fingers(demos, layout)
    ]
    ranges = [float(np.median([np.ptp(each) for each in signals])) for _, signals in hands]
    for (columns, signals), size in zip(hands, ranges, strict=True):
        if size > _IDLE * max(ranges):
            found += _find_analogue_transitions(
                demos, columns, [each / size for each in signals], _HYSTERESES
            )
    return [each for each in found if each.usual]


def find_grips(demos: Demonstrations, layout: Layout, motion: ArmMotion) -> list[Event]:
    """The grasps and releases that all demos have. Grippers that act together make one."""
    grips: list[Event] = []
    for event in _list_grips(demos, layout, motion):
        for index, other in enumerate(grips):
            begins, ends = np.array([other.times, event.times]).transpose(2, 0, 1)
            together = (begins.max(axis=0) <= ends.min(axis=0)).all()
            if together and other.kind == event.kind and other.channels != event.channels:
                times = np.column_stack([begins.min(axis=0), ends.max(axis=0)])
                grips[index] = Event(event.kind, times, other.channels + event.channels)
                break
        else:
            grips.append(event)
    return grips


def _list_grips(demos: Demonstrations, layout: Layout, motion: ArmMotion) -> Iterator[Event]:
    for transitions in find_transitions(demos, layout):
        shared = _find_shared(transitions)
        if not shared.size:
            continue
        moving, outside = _classify_arm_state(shared, motion)
        opens_first = _opens_first(np.median(shared[..., 2:], axis=0), moving)
        names = tuple(layout.names[column] for column in transitions.columns)
        for index, passing in enumerate(moving | outside):
            closes = (index % 2 == 0) != opens_first
            # An empty gripper that opens on the way there, or closes on the way back, does nothing.
            empty = opens_first and (index == 0 or (closes and index == len(moving) - 1 > 1))
            if not (empty and passing):
                yield Event("grasp" if closes else "release", shared[:, index, :2], names)


def find_contacts(demos: Demonstrations, layout: Layout) -> Iterator[Event]:
    """Where a force sets in or ends in every demo. Joint torques, which gravity rules, are none."""
    columns = [column for vector in layout.force_vectors for column in vector]
    columns = columns or list(layout.forces if len(layout.forces) <= 2 else ())
    if not columns:
        return
    loads = [np.linalg.norm(d.position[:, columns] - d.position[0, columns], axis=1) for d in demos]
    size = np.median([load.max() for load in loads]) or 1.0
    for found in _find_analogue_transitions(
        demos, columns, [load / size for load in loads], (_CONTACT,)
    ):
        if all(len(each) == found.usual for each in found.demos):
            names = tuple(layout.names[column] for column in columns)
            for index, times in enumerate(np.array(found.demos)[..., :2].swapaxes(0, 1)):
                yield Event("contact", times[:, [index % 2] * 2], names)


def _group_fingers(demos: Demonstrations, layout: Layout) -> list[list[int]]:
    """The analogue grippers' columns, a list for each hand."""
    hands = defaultdict(list)
    for column in gripper_columns(demos, layout):
        if column not in layout.switches:
            side = re.search(r"\b(left|right|[lr]\b|(robot|arm) \d)", words(layout.names[column]))
            hands[side and side[0]].append(column)
    return list(hands.values())


def _measure_opening(demos: Demonstrations, columns: list[int]) -> list[Array]:
    """One signal for a hand: the first principal component of its fingers."""
    fingers = [demo.position[:, columns] for demo in demos]
    centred = np.vstack([each - each.mean(axis=0) for each in fingers])
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    return [each @ axis for each in fingers]


def _find_analogue_transitions(
    demos: Demonstrations, columns: list[int], signals: list[Array], hystereses: tuple[float, ...]
) -> list[Transitions]:
    """The transitions of a signal with a range of about 1, unless it is noise."""
    if median([grid_noise(x[None, None])[0] for x in signals if len(x) > _DENSE] or [0]) > _NOISY:
        return []
    extremes_by_level = [find_extremes(each, hystereses) for each in signals]
    best, most = None, (len(demos) - 1) // 2
    for level in range(0, len(extremes_by_level[0]), 2):
        each = zip(demos, signals, extremes_by_level, strict=True)
        found, votes = _vote(
            columns, [_find_edges(d.time, x, turns[level]) for d, x, turns in each]
        )
        if votes > most and found.usual:
            best, most = found, votes
        if most == len(demos):
            break
    if best is None:
        return []
    for index, demo in enumerate(demos):  # one that seems to lack some may only open less wide
        for extremes in reversed(extremes_by_level[index]):
            if len(best.demos[index]) < best.usual:
                best.demos[index] = _find_edges(demo.time, signals[index], extremes)
    return [best]


def _find_edges(time: Array, signal: Array, extremes: Indices) -> Array:
    """Each rise or fall between extremes, from a tenth of its way to nine tenths."""
    edges = []
    for first, last in pairwise(extremes.tolist()):
        done = (signal[first : last + 1] - signal[first]) / (signal[last] - signal[first])
        half = int((done > 0.5).argmax())
        begin = np.flatnonzero(done[:half] <= 0.1)[-1]
        end = half + (done[half:] >= 0.9).argmax()
        # A slow creep before or after is no part of it: neither half takes thrice the other.
        begin, end = max(begin, half - 3 * (end - half + 1)), min(end, half + 3 * (half - begin))
        edges.append((time[first + begin], time[first + end], signal[first], signal[last]))
    return np.array(edges).reshape(-1, 4)


def _vote(columns: list[int], demos: list[Array]) -> tuple[Transitions, int]:
    """The most common sequence, the longer of equals, and how many demos have it."""
    votes = Counter((len(each), bool(len(each) and each[0, 3] > each[0, 2])) for each in demos)
    common = max(votes, key=lambda sequence: (votes[sequence], sequence))
    return Transitions(columns, demos, *common), votes[common]


def _find_shared(transitions: Transitions) -> Array:
    """The transitions that all demos have, shape (n_demos, n_transitions, 4)."""
    demos = [
        each[int((each[0, 3] > each[0, 2]) != transitions.rising) :] if len(each) else each
        for each in transitions.demos
    ]
    count, shared = min(transitions.usual, *map(len, demos)), []
    for each in demos:
        while len(each) >= transitions.usual + 2:  # the briefest hold is a slip of the finger
            first = np.diff(each[:, 0]).argmin()
            each = np.delete(each, [first, first + 1], axis=0)
        shared.append(each[:count])
    return np.array(shared)


def _classify_arm_state(transitions: Array, motion: ArmMotion) -> tuple[Mask, Mask]:
    """At each transition, whether the arm typically moves; and has not set off yet, or is done."""
    speeds, shares = [], []
    for middles, time, speed in zip(
        transitions[..., :2].mean(axis=2), motion.time, motion.speed, strict=True
    ):
        speeds.append(np.interp(middles, time, speed))
        shares.append(np.interp(middles, time, speed.cumsum()) / speed.sum())
    done = np.median(shares, axis=0)
    return np.median(speeds, axis=0) > _MOVING, np.minimum(done, 1 - done) < _AT_AN_END


def compare_end_levels(levels: Array) -> int:
    """1 if the second transition ends short of where the first began, -1 if beyond it, or 0."""
    short = (levels[1, 1] - levels[0, 0]) / (levels[0, 1] - levels[0, 0])
    return int(short > _HYSTERESES[0]) - int(short < -_HYSTERESES[0])


def _opens_first(levels: Array, moving: Mask) -> bool:
    """Whether the gripper starts closed. No convention says which of its levels is the open one.

    It takes two of three signs: a third transition; a second one that stops short of where the
    first began, as on an object; and an arm that moves on during the first, but not the next two.
    """
    if len(levels) < 2:
        return False
    opens_on_the_way = bool(moving[0] and not moving[1:3].any())
    return (len(levels) > 2) + compare_end_levels(levels) + opens_on_the_way >= 2
