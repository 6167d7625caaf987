"""What a driver must offer, and the checked view of one that recording and replay work with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, finite, positive
from lfd.constraints import Limits
from lfd.errors import LfdError, listed, unknown
from lfd.files import PathLike
from lfd.motion import Layout
from lfd.motion.rotations import TURN
from lfd.robots.rate_limiter import Clock, SystemClock
from lfd.robots.readings import check_fresh

if TYPE_CHECKING:
    from lfd.kinematics.description import Description

RISE = (0.25, 0.05)
"""Where a robot states no limit: the seconds to its full speed, and to its full acceleration."""
TOLERANCE = 0.05
"""How far a joint may fall behind, in radians or metres, unless its driver says otherwise."""


class Robot(Protocol):
    """A position-controlled robot, in radians and metres. Arrays are in the order of ``joints``.

    A driver may also have these attributes:

    - ``rate``: set-points a second; 100 by default.
    - ``grippers``: the joints that take a target and move to it at their own pace.
    - ``continuous``: the joints that turn without end.
    - ``description``: the path of its URDF or MJCF, for Cartesian motions.
    - ``clock``: its own ``monotonic()`` and ``sleep(seconds)``, if it is not on real time.
    - ``simulated``: true if nothing real moves, so that nobody is asked first.
    - ``tracking_tolerance``: how far a joint may fall behind; ``TOLERANCE`` by default.
    - ``reading_age``: how many seconds old the reading was that ``read()`` last gave.
    - ``read_objects()``: object poses by channel, as ``cup_x``; NaN for one out of sight.
    - ``teleoperate()``: called at each tick of a recording; gives the positions that an operator
      has had it sent, or ``None`` if it has no operator.
    - ``check_ready()``: raises an error if it would not act on a set-point.
    - ``close()``: called when a command has finished with it.
    """

    @property
    def joints(self) -> Sequence[str]:
        """The names by which channels are matched."""

    @property
    def limits(self) -> Limits:
        """Position and velocity limits of the joints; acceleration and jerk where known."""

    def read(self) -> ArrayLike:
        """The measured positions, now."""

    def send(self, position: Array, velocity: Array) -> None:
        """Pass on one set-point and return at once. The velocity is a feed-forward."""

    def stop(self) -> None:
        """Come to rest and hold, keeping any grip. May be called at any time, and twice."""


class Driver:
    """A robot whose optional attributes have their defaults, and whose answers are checked."""

    def __init__(self, robot: Robot, needs: Sequence[str] = ("limits", "send", "stop")) -> None:
        self.robot, self.name = robot, type(robot).__name__
        if missing := [name for name in ("joints", "read", *needs) if not hasattr(robot, name)]:
            raise LfdError(
                f"{self.name} is not a Robot: it lacks {listed(missing)}. A driver has joints, "
                "limits, read(), send(position, velocity) and stop()."
            )
        self.joints = self._names("joints")
        if not self.joints:
            raise LfdError(f"{self.name}.joints is empty; list the names of its joints.")
        self.grippers, self.continuous = self._names("grippers"), self._names("continuous")
        for name in {*self.grippers, *self.continuous} - {*self.joints}:
            raise unknown("joint", name, self.joints)
        self.arm = [index for index, name in enumerate(self.joints) if name not in self.grippers]
        self.rate = positive(getattr(robot, "rate", 100.0), f"{self.name}.rate")
        self.description: PathLike | None = getattr(robot, "description", None)
        self.clock: Clock = getattr(robot, "clock", SystemClock())
        tolerance = getattr(robot, "tracking_tolerance", TOLERANCE)
        self.tolerance = positive(tolerance, f"{self.name}.tracking_tolerance")
        self.reading_age = 0.0

    @cached_property
    def limits(self) -> Limits:
        """The robot's limits, matched to its joints. A gripper has no derivative limits."""
        given = self.robot.limits
        if not isinstance(given, Limits):
            raise LfdError(f"{self.name}.limits must be a Limits, not {type(given).__name__}.")
        periods = {self.joints.index(name): TURN for name in self.continuous}
        layout = Layout(self.joints, periods=periods)
        limits = given.match(layout).match(layout, grippers=self.grippers)
        table = limits.derivatives.copy()
        if unbounded := [self.joints[c] for c in self.arm if np.isinf(table[0, c])]:
            raise LfdError(
                f"{self.name} has no velocity limit for {listed(unbounded)}, and nothing is "
                "sent without one. Add it to the robot's limits."
            )
        for order, rise in enumerate(RISE, start=1):
            table[order] = np.where(np.isinf(table[order]), table[order - 1] / rise, table[order])
        return limits.with_derivatives(table)

    @cached_property
    def parsed(self) -> Description:
        """Its ``description``, which a simulator has read already."""
        from lfd.kinematics.description import Description, load_description

        own = getattr(self.robot, "parsed", None)
        return own if isinstance(own, Description) else load_description(self.description)

    def read(self) -> Array:
        """One finite number a joint, from a reading that is not stale."""
        with _Calling(self.name, "read"):
            position = self._one_a_joint(self.robot.read(), "read")
            self.reading_age = float(getattr(self.robot, "reading_age", 0.0))
        check_fresh(self.reading_age, self.name, "Check the connection to the robot.")
        return position

    def read_objects(self) -> dict[str, float]:
        """Object poses by channel; none for a robot that sees no objects."""
        with _Calling(self.name, "read_objects"):
            poses: Mapping[str, float] = getattr(self.robot, "read_objects", dict)()
            return {name: float(value) for name, value in poses.items()}

    def teleoperate(self) -> Array | None:
        """What an operator has had the robot sent; ``None`` where there is no operator."""
        with _Calling(self.name, "teleoperate"):
            command = getattr(self.robot, "teleoperate", lambda: None)()
        return None if command is None else self._one_a_joint(command, "teleoperate")

    def check_ready(self) -> None:
        """Raise an error if the robot knows that it would not act on a set-point."""
        with _Calling(self.name, "check_ready"):
            getattr(self.robot, "check_ready", lambda: None)()

    def send(self, position: Array, velocity: Array) -> None:
        """Send copies, so that a driver that converts units in place cannot alter the plan."""
        with _Calling(self.name, "send"):
            self.robot.send(position.copy(), velocity.copy())

    def stop(self) -> None:
        """Have the robot hold still."""
        with _Calling(self.name, "stop"):
            self.robot.stop()

    def _one_a_joint(self, values: ArrayLike, method: str) -> Array:
        position = finite(values, f"The result of {self.name}.{method}()")
        if position.shape != (len(self.joints),):
            raise LfdError(
                f"{self.name}.{method}() gave shape {position.shape}. It must give one position "
                f"for each of {listed(self.joints)}."
            )
        return position

    def _names(self, attribute: str) -> tuple[str, ...]:
        given = getattr(self.robot, attribute, ())
        names = tuple(given) if isinstance(given, list | tuple) else (None,)
        if not all(isinstance(n, str) and n for n in names) or len(set(names)) < len(names):
            raise LfdError(f"{self.name}.{attribute} must list distinct names, not {given!r}.")
        return names


class _Calling:
    """Turns any fault in a call of a driver into an error that names the call."""

    def __init__(self, driver: str, method: str) -> None:
        self._driver, self._method = driver, method

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, LfdError):
            raise LfdError(f"{self._driver}.{self._method}() failed with {error!r}.") from error
