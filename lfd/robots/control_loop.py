"""The control loop: read, ``player.step``, send, on steady ticks."""

from __future__ import annotations

import signal
import threading
from array import array
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.control import Player
from lfd.control.initial_plan import Scene
from lfd.errors import LfdError
from lfd.robots.live_scene import SceneSource
from lfd.robots.rate_limiter import RateLimiter
from lfd.robots.robot import Driver
from lfd.robots.takes import MAX_TAKE_BYTES, TOO_LONG

STALL = 0.25
"""A tick this late has left the robot standing, so to go on at full speed would be a lunge."""

_LOOK = 0.02  # seconds between looks at the scene
_SETTLING, _ARRIVED = 0.5, 1e-3  # how long to wait at the end, for an error how small


class ControlLoop:
    """One run of a player on a robot.

    Args:
        logs: Whether to keep what was measured at each tick.

    Attributes:
        errors: For each joint, its largest distance from its set-point so far.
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
        *,
        logs: bool,
    ) -> None:
        self._player, self._driver, self._camera = player, driver, camera
        self._tolerance, self._logs, self._log, self._n_ticks = tolerance, logs, array("d"), 0
        self._measured, self._error, self.errors = here, 0 * here, 0 * here
        self.trouble, self.interrupted = "", False

    @property
    def log(self) -> Array:
        """For each tick, the seconds since the first and the measured position."""
        rows = np.array(self._log).reshape(-1, 1 + len(self.errors))
        rows[:, 0] = (rows[:, 0] - rows[:1, 0]).round(9)
        return rows

    def run(self) -> None:
        """Play to the end, or brake early. Whatever happens, the robot is then told to stop."""
        driver = self._driver
        with self._catching_signals():
            try:
                limiter = RateLimiter(driver.clock, driver.rate)
                for position, velocity in self._set_points():
                    driver.send(position, velocity)
                    self._measure(position)
                    if (late := limiter.wait()) > STALL:
                        raise LfdError(f"The computer stalled for {late:.2f} s")
            except LfdError as error:
                self._abort(error)
            finally:
                try:
                    driver.stop()
                except LfdError as error:
                    self._abort(error)

    def _abort(self, reason: object) -> None:
        """Keep the first reason for which the motion is cut short."""
        self.trouble = self.trouble or str(reason).rstrip(".")

    def _measure(self, set_point: Array) -> None:
        now, self._measured = self._driver.clock.monotonic(), self._driver.read()
        self._error = np.abs(self._measured - set_point)
        np.maximum(self.errors, self._error, out=self.errors)
        self._n_ticks += 1
        if self._logs:
            self._log.append(now)
            self._log.frombytes(self._measured.tobytes())
            if 8 * len(self._log) > MAX_TAKE_BYTES:
                self._abort(TOO_LONG)

    def _set_points(self) -> Iterator[tuple[Array, Array]]:
        player, driver, position = self._player, self._driver, self._measured
        channel_of, played = _match(driver.joints, player.channels)
        joint_of, _ = _match(player.channels, driver.joints)
        arm = played & ~np.isin(driver.joints, driver.grippers)
        still = [joint for joint in driver.arm if not played[joint]]
        # The player is told of the arm alone: a gripper may be held open by what it grips.
        untold = np.where(np.isin(player.channels, np.array(driver.joints)[arm]), 0.0, np.nan)
        while not (player.done or player.paused):
            point = player.step(self._measured[joint_of] + untold, frames=self._look())
            if player.reason:
                self._abort(player.reason)
            # Grippers wait for the lead-in, and stay as they are during a stop.
            moving = arm if self.trouble or self.interrupted or player.in_lead_in else played
            position = np.where(moving, point.position[channel_of], position)
            yield position, np.where(arm, point.velocity[channel_of], 0.0)
            for joint in still:
                if self._error[joint] > self._tolerance:
                    name, value = driver.joints[joint], self._measured[joint]
                    self._abort(f"{name} was to hold still, but is at {value:.3f}")
            if self.trouble or self.interrupted:
                player.speed = 0
        for _ in range(0 if self.trouble or self.interrupted else round(_SETTLING * driver.rate)):
            if self._error.max() < _ARRIVED:
                return
            yield position, np.zeros(len(position))

    def _look(self) -> Scene | None:
        """The scene, now and then. A camera that fails ends the motion with a gentle stop."""
        if (
            not self._camera
            or self.trouble
            or self._n_ticks % max(int(_LOOK * self._driver.rate), 1)
        ):
            return None
        try:
            return self._camera()
        except LfdError as error:
            self._abort(error)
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


def _match(names: Sequence[str], among: Sequence[str]) -> tuple[Indices, Mask]:
    """Where each name stands among others, or 0; and whether it does."""
    return np.array([among.index(n) if n in among else 0 for n in names]), np.isin(names, among)
