"""The control loop: read, ``player.step``, send, on steady ticks."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from lfd.arrays import Array
from lfd.control import Player
from lfd.control.initial_plan import Scene
from lfd.errors import LfdError
from lfd.robots.live_scene import SceneSource
from lfd.robots.rate_limiter import RateLimiter
from lfd.robots.robot import Driver

STALL = 0.25
"""A tick this late has left the robot standing, so to go on at full speed would be a lunge."""

_LOOK = 0.02  # seconds between looks at the scene
_SETTLING, _ARRIVED = 0.5, 1e-3  # how long to wait at the end, for an error how small


class ControlLoop:
    """One run of a player on a robot.

    Attributes:
        samples: For each tick the time, the set-point and the measured position.
        trouble: Why the motion was cut short; empty if it was not.
        interrupted: Whether Ctrl-C or a request to terminate arrived.
    """

    def __init__(
        self,
        player: Player,
        driver: Driver,
        here: Array,
        camera: SceneSource | None,
        tolerance: float,
    ) -> None:
        self._player, self._driver, self._here, self._camera = player, driver, here, camera
        self._tolerance = tolerance
        self.samples: list[tuple[float, Array, Array]] = []
        self.trouble, self.interrupted = "", False

    def run(self) -> None:
        """Play to the end, or brake early. Whatever happens, the robot is then told to stop."""
        driver = self._driver
        with self._catching_signals():
            try:
                limiter = RateLimiter(driver.clock, driver.rate)
                for position, velocity in self._set_points():
                    driver.send(position, velocity)
                    self.samples.append((driver.clock.monotonic(), position, driver.read()))
                    if (late := limiter.wait()) > STALL:
                        raise LfdError(f"The computer stalled for {late:.2f} s")
            except LfdError as error:
                self.trouble = self.trouble or str(error).rstrip(".")
            finally:
                try:
                    driver.stop()
                except LfdError as error:
                    self.trouble = self.trouble or str(error).rstrip(".")

    def _set_points(self) -> Iterator[tuple[Array, Array]]:
        player, driver = self._player, self._driver
        position = measured = self._here
        source = np.array(
            [player.channels.index(n) if n in player.channels else -1 for n in driver.joints]
        )
        played = np.flatnonzero(source >= 0)
        arm = np.intersect1d(played, driver.arm).astype(np.intp)
        others, reading = (
            np.setdiff1d(driver.arm, arm).astype(np.intp),
            np.full(len(player.channels), np.nan),
        )
        while not (player.done or player.paused):
            reading[source[arm]] = measured[arm]  # a gripper may be held open by what it grips
            point = player.step(reading, frames=self._look())
            self.trouble = self.trouble or player.reason.rstrip(".")
            # Grippers wait for the lead-in, and stay as they are during a stop.
            moving = arm if self.trouble or self.interrupted or player.in_lead_in else played
            position, velocity = position.copy(), np.zeros(len(position))
            position[moving], velocity[arm] = (
                point.position[source[moving]],
                point.velocity[source[arm]],
            )
            yield position, velocity
            measured = self.samples[-1][2]
            for joint in others[np.abs(measured - position)[others] > self._tolerance]:
                self.trouble = (
                    self.trouble
                    or f"{driver.joints[joint]} was to hold still, but is at {measured[joint]:.3f}"
                )
            if self.trouble or self.interrupted:
                player.speed = 0
        for _ in range(0 if self.trouble or self.interrupted else round(_SETTLING * driver.rate)):
            if np.abs(self.samples[-1][2] - position).max() < _ARRIVED:
                return
            yield position, np.zeros(len(position))

    def _look(self) -> Scene | None:
        """The scene, now and then. A camera that fails ends the motion with a gentle stop."""
        if (
            not self._camera
            or self.trouble
            or len(self.samples) % max(int(_LOOK * self._driver.rate), 1)
        ):
            return None
        try:
            return self._camera()
        except LfdError as error:
            self.trouble = str(error).rstrip(".")
            return None

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """The first Ctrl-C brakes; a second leaves the stop to the robot's own controller."""

        def interrupt(*_: object) -> None:
            if self.interrupted:
                raise KeyboardInterrupt
            self.interrupted = True

        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for name in {"SIGINT", "SIGTERM", "SIGHUP"} & set(dir(signal)):
                    number = getattr(signal, name)
                    previous = signal.signal(number, interrupt) or signal.SIG_DFL
                    stack.callback(signal.signal, number, previous)
            yield
