"""The control loop: set-points on steady ticks, a watch on the robot, and a smooth stop."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from lfd.arrays import Array
from lfd.errors import InfeasibleError, LfdError
from lfd.motion import Trajectory
from lfd.reproduction import check_limits
from lfd.robots.planning import Plan
from lfd.robots.rate_limiter import RateLimiter
from lfd.robots.robot import Driver

LATENCY = 0.1
"""Seconds by which a robot may trail its set-points without counting as behind."""
STALL = 0.25
"""A tick this late has left the robot standing, so to go on at full speed would be a lunge."""

_SHORTEST_STOP = 0.25  # seconds
_SETTLING, _ARRIVED = 0.5, 1e-3  # how long to wait at the end, for an error how small


class Playback:
    """One run of a plan.

    Attributes:
        samples: For each tick the time, the set-point and the measured position.
        trouble: Why the motion was cut short; empty if it was not.
        interrupted: Whether Ctrl-C or a request to terminate arrived.
    """

    def __init__(self, plan: Plan, driver: Driver, tolerance: float) -> None:
        from scipy.interpolate import CubicSpline
        from scipy.ndimage import maximum_filter1d, minimum_filter1d

        self._plan, self._driver = plan, driver
        self.samples: list[tuple[float, Array, Array]] = []
        self.trouble, self.interrupted = "", False
        position, size = plan.motion.position, 2 + int(LATENCY * driver.rate)
        self._path = CubicSpline(plan.motion.time, position, bc_type="clamped")
        # A gripper may be held open by what it grips, so it is never behind.
        self._slack = np.where([j in driver.grippers for j in driver.joints], np.inf, tolerance)
        recent = {"size": size, "axis": 0, "mode": "nearest", "origin": (size - 1) // 2}
        self._lowest = minimum_filter1d(position, **recent) - self._slack
        self._highest = maximum_filter1d(position, **recent) + self._slack

    def run(self) -> None:
        """Play to the end, or brake early. Whatever happens, the robot is then told to stop."""
        driver = self._driver
        with self._catching_signals():
            try:
                metronome = RateLimiter(driver.clock, driver.rate)
                for position, velocity in self._set_points():
                    driver.send(position, velocity)
                    self._observe(position)
                    if (late := metronome.wait()) > STALL:
                        self.trouble = f"The computer stalled for {late:.2f} s"
                        break
            except LfdError as error:
                self.trouble = str(error).rstrip(".")
            finally:
                driver.stop()

    def _observe(self, position: Array) -> None:
        self.samples.append((self._driver.clock.monotonic(), position, self._driver.read()))

    def _set_points(self) -> Iterator[tuple[Array, Array]]:
        motion, seconds = self._plan.motion, _SHORTEST_STOP
        for step in range(len(motion)):
            yield motion.position[step], motion.velocity[step]
            measured = self.samples[-1][2]
            behind = (measured < self._lowest[step]) | (measured > self._highest[step])
            if behind.any() and not self.trouble:
                self.trouble = self._lag(int(behind.argmax()), step)
            if self.trouble or self.interrupted:
                # One try a tick keeps the ticks steady; the plan goes on until a stop fits.
                if (stop := self._stop_from(step, seconds)) is not None:
                    yield from zip(*stop, strict=True)
                    return
                seconds *= 1.4
        yield from self._settle()

    def _settle(self) -> Iterator[tuple[Array, Array]]:
        motion = self._plan.motion
        goal = motion.position[-1]
        for _ in range(round(_SETTLING * self._driver.rate)):
            if np.abs(self.samples[-1][2] - goal).max() < _ARRIVED:
                return
            yield goal, np.zeros_like(goal)
        short = np.abs(self.samples[-1][2] - goal) > self._slack
        if short.any() and not self.trouble:
            self.trouble = self._lag(int(short.argmax()), len(motion) - 1)

    def _stop_from(self, step: int, seconds: float) -> tuple[Array, Array] | None:
        """Set-points that slow to rest along the planned path, unless they break a limit."""
        motion, rate = self._plan.motion, self._driver.rate
        n_steps = max(round(min(seconds, 2 * motion.duration) * rate), 3)
        u = np.arange(1, n_steps + 1) / n_steps
        pace, covered = 1 - 3 * u**2 + 2 * u**3, (u - u**3 + u**4 / 2) * n_steps / rate
        time = np.minimum(motion.time[step] + covered, motion.duration)
        position, velocity = self._path(time), self._path(time, 1) * pace[:, None]
        grips = np.isinf(self._slack)
        position[:, grips], velocity[:, grips] = motion.position[step, grips], 0.0
        rows = np.vstack([motion.position[max(step - 2, 0) : step + 1], position, position[-1]])
        ticks = np.arange(len(rows)) / rate
        try:
            tried = Trajectory(ticks, rows, motion.channels, kinds=motion.kinds)
            check_limits(tried, self._plan.rate_limits)
        except InfeasibleError:
            return None
        return position, velocity

    def _lag(self, joint: int, step: int) -> str:
        _, wanted, measured = self.samples[-1]
        return (
            f"The robot stopped following at {self._plan.motion.time[step]:.2f} s: "
            f"{self._driver.joints[joint]} is at {measured[joint]:.3f}, not {wanted[joint]:.3f}. "
            "Look for a collision or a protective stop, or lower the speed"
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
