"""The simulated arm, guided by its gripper with the mouse."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.errors import InfeasibleError
from lfd.teach.spaces import AXES, angles_from
from lfd.teach.workcell import Point, Workcell, as_point

_STIFFNESS = 14.0  # rad/s: smooths a mouse's twenty events a second, and trails them by 0.14 s
_TOP_SPEED = 1.5  # rad/s
_LEAP = 2.0  # radians; a solution so far from the last one is another posture, not a drag
_HOVER = 0.07  # metres above a grasp, at which the fingers and a carried cube clear the cube
_SNAP = 0.04  # metres between the line of sight and a place that the gripper then snaps to
_ARRIVED = 0.008  # radians
_GRIP_TIME = 0.5  # seconds for which the arm waits for its fingers


class Waypoint(NamedTuple):
    """Where the tool is to go, and for how long it then waits with its gripper in this state."""

    place: Point
    posture: Array
    closed: bool
    wait: float = 0.0


class GuidedArm:
    """An arm that follows the mouse with its tool pointing down, under real physics.

    The gripper acts where it was told to, however far the arm trails the mouse.
    """

    def __init__(self, cell: Workcell) -> None:
        self._cell, self._downwards = cell, cell.kinematics.pose(cell.ready)
        self._hover = cell.grip_point(cell.cube_home)[2] + _HOVER
        self.take_over()

    @property
    def target(self) -> Point:
        """Where the tool is going."""
        return self._route[-1].place

    @property
    def closed(self) -> bool:
        """Whether the gripper is closed, or will be when it gets there."""
        return self._route[-1].closed

    @property
    def arrived(self) -> bool:
        """Whether it has done all that it was told."""
        first, *later = self._route
        return not later and first.wait <= 0 and self._is_at(first, _ARRIVED / 10)

    def take_over(self) -> None:
        """Go on from wherever the arm is."""
        cell = self._cell
        self._position, self._velocity = cell.posture, 0 * cell.posture
        self._route = [Waypoint(as_point(cell.tool), cell.posture, cell.closed)]

    def aim(self, place: Point, *, over: bool = False) -> None:
        """Head for a place, or for just above the table if it lies below that.

        Args:
            over: Go by way of a height above the cube, so as not to sweep the cube aside.
        """
        place = (place[0], place[1], max(place[2], self._cell.lowest))
        if place == self.target:
            return
        n_kept = max((n for n, each in enumerate(self._route, 1) if each.wait > 0), default=0)
        route, places = self._route[:n_kept], [place]
        here = route[-1].place if route else as_point(self._cell.tool)
        if over and np.hypot(place[0] - here[0], place[1] - here[1]) > 0.01:
            low = (each for each in (here, place) if each[2] < self._hover - 0.02)
            places[:0] = [(x, y, self._hover) for x, y, _ in low]
        near = self._route[-1].posture
        self._route = route + [Waypoint(p, self.solve(p, near), self.closed) for p in places]

    def drag(self, place: Point, sight: tuple[Point, Point], target: Point | None) -> None:
        """Follow a free drag high up, but snap down to the cube or, with the cube, to the target.

        Args:
            sight: The eye, and a point under the pointer.
            target: ``None`` if nothing is to be gripped.
        """
        cell, (eye, pointer) = self._cell, sight
        place = (place[0], place[1], max(place[2], self._hover))
        is_empty = self.closed and cell.closed and not cell.holding
        if target and not is_empty:
            goal = np.array(target if self.closed else cell.cube)
            angle = angles_from(eye, as_point(np.subtract(pointer, eye)), goal)[0]
            if angle * np.linalg.norm(goal - eye) < _SNAP:
                place = cell.grip_point(cell.on_table(goal))
        self.aim(place, over=True)

    def grip(self, closed: bool) -> None:
        """Close or open the gripper, once it has got to its target."""
        self._route.append(self._route[-1]._replace(closed=closed, wait=_GRIP_TIME))

    def solve(self, place: Point, near: Array) -> Array:
        """The posture that has the tool at a place. With few joints, it tilts where it must."""
        kinematics, pose = self._cell.kinematics, dict(zip(AXES, place, strict=True))
        with suppress(InfeasibleError):
            if len(near) >= 6:
                solved = kinematics.solve(self._downwards | pose, near)
            else:
                solved = kinematics.solve(pose, self._cell.ready)
            posture = np.array([solved[name] for name in kinematics.joints])
            if np.abs(posture - near).max() < _LEAP:
                return posture
        raise InfeasibleError("The gripper cannot go there from where it is. Drag it back.")

    def step(self) -> None:
        """One tick of a critically damped spring, from the set-point to the next waypoint."""
        cell, first, seconds = self._cell, self._route[0], 1 / self._cell.sim.rate
        pull = _STIFFNESS * (first.posture - self._position) - 2 * self._velocity
        self._velocity += _STIFFNESS * pull * seconds
        self._velocity /= max(np.abs(self._velocity).max() / _TOP_SPEED, 1.0)
        self._position += self._velocity * seconds
        opening = cell.gripper.closed if first.closed else cell.gripper.opened
        channels = [*cell.kinematics.joints, cell.gripper.channel]
        cell.step(channels, np.append(self._position, opening), np.append(self._velocity, 0.0))
        if first.wait > 0:
            self._route[0] = first._replace(wait=first.wait - seconds)
        elif self._route[1:] and self._is_at(first, _ARRIVED):
            del self._route[0]

    def _is_at(self, waypoint: Waypoint, tolerance: float) -> bool:
        return bool(np.abs(waypoint.posture - self._position).max() < tolerance)
