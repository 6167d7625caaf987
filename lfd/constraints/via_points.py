"""What a user asks a motion to pass through."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from lfd.arrays import Array, as_list
from lfd.errors import InfeasibleError, LfdError, listed
from lfd.motion import Keypoint
from lfd.motion.values import Values, by_channel, frozen_values

MAX_VIA_POINTS = 1000
_LARGEST = 1e30
_ENDS = {"start": 0.0, "goal": 1.0, "end": 1.0}


@dataclass(frozen=True, kw_only=True)
class ViaPoint:
    """A position, a velocity or both, as a sequence for all channels or a dict for some.

    Args:
        phase: From 0 to 1. With no phase, time or keypoint, the most probable phase is found.
        time: Seconds from the start of the generated motion.
        at: A keypoint of the skill: its kind or frame, as in "grasp", or "grasp 2" for the second
            of several; or an item or index of ``skill.keypoints``.
        cycle: Of a repeating step: its number, from 1 or back from -1, or "each". ``phase`` is then
            the share of that cycle.
        velocity: Per second.
        std: How far off it may be, in each value's own unit (a quaternion's in radians). One
            number, or by channel. 0 is exact.
    """

    phase: float | None = None
    time: float | None = None
    at: str | int | Keypoint | None = None
    cycle: int | str | None = None
    position: Values | None = None
    velocity: Values | None = None
    std: Values = 0.0

    def __post_init__(self) -> None:
        if [self.phase, self.time, self.at].count(None) < 2:
            raise LfdError("A via-point takes one of phase, time and at, not both or all.")
        if not isinstance(self.at, str | int | Keypoint | None) or isinstance(self.at, bool):
            raise LfdError(f"A via-point's at names a keypoint, such as 'grasp', not {self.at!r}.")
        if self.cycle is not None:
            object.__setattr__(self, "cycle", _parse_cycle(self.cycle))
            if self.time is not None or self.at is not None:
                raise LfdError("A via-point in a cycle takes a phase within it, not time or at.")
        for name in ("phase", "time", "position", "velocity", "std"):
            if getattr(self, name) is not None:
                checked = frozen_values(getattr(self, name), f"A via-point's {name}")
                object.__setattr__(self, name, checked)
        if self.position in (None, {}, ()) and self.velocity in (None, {}, ()):
            raise LfdError("A via-point needs a position or a velocity.")
        if self.phase is not None and not (isinstance(self.phase, float) and 0 <= self.phase <= 1):
            raise LfdError(
                f"A via-point's phase runs from 0 to 1, not {self.phase}. For seconds, use time."
            )
        if self.time is not None and not (isinstance(self.time, float) and self.time >= 0):
            raise LfdError(f"A via-point's time is in seconds from 0, not {self.time}.")
        spreads = list(self.std.values()) if isinstance(self.std, dict) else self.std
        if self.std is None or (np.array(spreads) < 0).any():
            raise LfdError(f"A via-point's std cannot be negative or None, but is {self.std}.")

    def __repr__(self) -> str:
        given = (f"{key}={value}" for key, value in vars(self).items() if value is not None)
        return f"ViaPoint({listed(each for each in given if each != 'std=0.0')})"


Via: TypeAlias = ViaPoint | Iterable[ViaPoint] | None


class ResolvedViaPoint(NamedTuple):
    """A via-point matched to the channels: one value each, NaN where it names none."""

    label: str
    phase: float | None
    time: float | None
    position: Array
    velocity: Array
    std: Array
    at: str | int | Keypoint | None = None
    cycle: int | str | None = None

    @property
    def has_velocity(self) -> bool:
        """Whether it names any."""
        return not np.isnan(self.velocity).all()

    @property
    def moves(self) -> bool:
        """Whether it asks for a velocity other than rest."""
        return bool((np.abs(self.velocity) > 0).any())


def resolve_via_points(
    channels: Sequence[str], via: Via, start: Values | None = None, goal: Values | None = None
) -> list[ResolvedViaPoint]:
    """A whole request, checked against the channels: the via-points, then start and goal."""
    points = as_list(via)
    if len(points) > MAX_VIA_POINTS:
        raise LfdError(f"{len(points)} via-points were given; the limit is {MAX_VIA_POINTS}.")
    found = []
    for number, point in enumerate(points, 1):
        if not isinstance(point, ViaPoint):
            raise LfdError(f"via takes ViaPoint(phase=..., position=...) objects, not {point!r}.")
        found.append(_resolve(f"via-point {number}, {point}", point, channels))
    for label, phase, values in (("start", 0.0, start), ("goal", 1.0, goal)):
        if values is not None:
            position = by_channel(values, channels, f"The {label}")
            named = frozen_values(values, label) if isinstance(values, dict) else position.tolist()
            free, exact = np.full(len(channels), np.nan), np.zeros(len(channels))
            found.append(
                ResolvedViaPoint(f"the {label} {named}", phase, None, position, free, exact)
            )
    for resolved in found:
        if (np.abs([resolved.position, resolved.velocity, resolved.std]) > _LARGEST).any():
            raise LfdError(f"No value may exceed {_LARGEST:g}, but one does in {resolved.label}.")
    return found


def _parse_cycle(given: object) -> int | str:
    text = str(given).strip().lower()
    if text in ("each", "every", "all"):
        return "each"
    if not (number := re.fullmatch(r"(-?[1-9]\d{0,8})(\.0)?", text)):
        raise LfdError(f"A via-point's cycle is a number from 1, or 'each', not {given!r}.")
    return int(number[1])


def _resolve(label: str, point: ViaPoint, channels: Sequence[str]) -> ResolvedViaPoint:
    position, velocity = (
        np.full(len(channels), np.nan) if values is None else by_channel(values, channels, label)
        for values in (point.position, point.velocity)
    )
    std = by_channel(point.std, channels, f"The std of {label}", broadcast=True)
    std = np.where(std > 0, std, 0.0)
    return ResolvedViaPoint(
        label, point.phase, point.time, position, velocity, std, point.at, point.cycle
    )


def keypoint_names(keypoints: Sequence[Keypoint]) -> list[str]:
    """What ``ViaPoint.at`` calls each keypoint: its kind, numbered where there are several."""
    kinds = [keypoint.kind for keypoint in keypoints]
    return [
        f"{kind} {kinds[: index + 1].count(kind)}" if kinds.count(kind) > 1 else kind
        for index, kind in enumerate(kinds)
    ]


def find_keypoint(at: str | int | Keypoint, keypoints: Sequence[Keypoint]) -> Keypoint:
    """The keypoint that ``ViaPoint.at`` names. Both ends count as keypoints."""
    if isinstance(at, Keypoint):
        return at
    name = str(at).strip().lower()
    if re.fullmatch(r"-?\d{1,9}", name) and -len(keypoints) <= int(name) < len(keypoints):
        return keypoints[int(name)]
    if name in _ENDS:
        return Keypoint(_ENDS[name], name)
    word, number = re.findall(r"^(.*?)[ _:#-]?(\d{0,9})$", name, re.DOTALL)[0]
    for label, nth in ((name, ""), (word, number)):
        found = [k for k in keypoints if label in (k.kind, (k.frame or k.kind).lower())]
        if 0 < int(nth or len(found) == 1) <= len(found):
            return found[int(nth or 1) - 1]
    named = zip(keypoint_names(keypoints), keypoints, strict=True)
    known = listed(f"{each!r} at phase {keypoint.phase:.2f}" for each, keypoint in named)
    raise InfeasibleError(
        f"{at!r} names no single keypoint. Between 'start' and 'goal', the skill has "
        + (f"{known}. Name one of those." if known else "none. Give a phase or a time instead.")
    )
