"""What a driver must offer, and the checked view of one that recording and replay work with."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol

from numpy.typing import ArrayLike

from lfd.arrays import Array, finite, positive
from lfd.errors import LfdError, listed, unknown
from lfd.files import PathLike
from lfd.robots.rate_limiter import Clock

if TYPE_CHECKING:
    from lfd.constraints import Limits


class Robot(Protocol):
    """A position-controlled robot, in radians and metres. Arrays are in the order of ``joints``.

    A driver may also have these attributes:

    - ``rate``: set-points a second; 100 by default.
    - ``grippers``: the joints that take a target and move to it at their own pace.
    - ``continuous``: the joints that turn without end.
    - ``description``: the path of its URDF or MJCF, for Cartesian motions.
    - ``clock``: its own ``monotonic()`` and ``sleep(seconds)``, if it is not on real time.
    - ``simulated``: true if nothing real moves, so that nobody is asked first.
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
        self.clock: Clock = getattr(robot, "clock", time)

    def read(self) -> Array:
        """One finite number a joint."""
        with self._calling("read"):
            position = finite(self.robot.read(), f"The result of {self.name}.read()")
        if position.shape != (len(self.joints),):
            raise LfdError(
                f"{self.name}.read() gave shape {position.shape}. It must give one position for "
                f"each of {listed(self.joints)}."
            )
        return position

    def send(self, position: Array, velocity: Array) -> None:
        """Send copies, so that a driver that converts units in place cannot alter the plan."""
        with self._calling("send"):
            self.robot.send(position.copy(), velocity.copy())

    def stop(self) -> None:
        """Have the robot hold still."""
        with self._calling("stop"):
            self.robot.stop()

    def _names(self, attribute: str) -> tuple[str, ...]:
        given = getattr(self.robot, attribute, ())
        names = tuple(given) if isinstance(given, list | tuple) else (None,)
        if not all(isinstance(n, str) and n for n in names) or len(set(names)) < len(names):
            raise LfdError(f"{self.name}.{attribute} must list distinct names, not {given!r}.")
        return names

    @contextmanager
    def _calling(self, method: str) -> Iterator[None]:
        try:
            yield
        except LfdError:
            raise
        except Exception as error:
            raise LfdError(f"{self.name}.{method}() failed with {error!r}.") from error
