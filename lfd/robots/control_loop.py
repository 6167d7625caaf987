"""The control loop: read, ``player.step``, send, on steady ticks."""

from __future__ import annotations

import signal
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from lfd.arrays import Array
from lfd.control import Player
from lfd.errors import InfeasibleError, LfdError
from lfd.robots.rate_limiter import RateLimiter
from lfd.robots.robot import Driver

LATENCY = 0.1
"""Seconds by which a robot may trail its set-points without counting as behind."""
STALL = 0.25
"""A tick this late has left the robot standing, so to go on at full speed would be a lunge."""

_SETTLING, _ARRIVED = 0.5, 1e-3  # how long to wait at the end, for an error how small


class ControlLoop:
    """One run of a player on a robot.

    Attributes:
        samples: For each tick the time, the set-point and the measured position.
        trouble: Why the motion was cut short; empty if it was not.
        interrupted: Whether Ctrl-C or a request to terminate arrived.
    """

    def __init__(self, player: Player, driver: Driver, here: Array, tolerance: float) -> None:
        self._player, self._driver, self._here = player, driver, here
        self.samples: list[tuple[float, Array, Array]] = []
        self.trouble, self.interrupted = "", False
        # A gripper may be held open by what it grips, so it is never behind.
        self._slack = np.where([j in driver.grippers for j in driver.joints], np.inf, tolerance)
        self._recent: deque[Array] = deque(maxlen=2 + int(LATENCY * driver.rate))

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
        player, driver, position = self._player, self._driver, self._here
        played = [c for c, name in enumerate(driver.joints) if name in player.channels]
        arm = [c for c in played if c in driver.arm]
        source = np.array(
            [player.channels.index(n) if c in played else 0 for c, n in enumerate(driver.joints)]
        )
        while not (player.done or player.paused):
            point, stopping = player.step(), self.trouble or self.interrupted
            # Grippers wait for the lead-in, and stay as they are during a stop.
            moving = arm if stopping or point.time < player.lead_in - 1e-9 else played
            position, velocity = position.copy(), np.zeros(len(position))
            position[moving], velocity[arm] = (
                point.position[source[moving]],
                point.velocity[source[arm]],
            )
            yield position, velocity
            self._watch(point.time)
            if self.trouble or self.interrupted:
                with suppress(InfeasibleError):  # the motion goes on until a stop fits
                    player.speed = 0
        for tick in range(round(_SETTLING * driver.rate)):
            if player.paused or np.abs(self.samples[-1][2] - position).max() < _ARRIVED:
                return
            yield position, np.zeros(len(position))
            self._watch(point.time + tick / driver.rate)

    def _watch(self, time: float) -> None:
        _, wanted, measured = self.samples[-1]
        self._recent.append(wanted)
        recent = np.array(self._recent)
        behind = np.maximum(recent.min(0) - measured, measured - recent.max(0)) > self._slack
        if behind.any() and not self.trouble:
            joint = int(behind.argmax())
            self.trouble = (
                f"The robot stopped following at {time:.2f} s: {self._driver.joints[joint]} is at "
                f"{measured[joint]:.3f}, not {wanted[joint]:.3f}. Look for a collision or a "
                "protective stop, or lower the speed"
            )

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
