"""Steady ticks on a monotonic clock."""

import time
from typing import Protocol

CATCH_UP = 0.01
"""The share by which ticks may shorten to win back lost time."""


class Clock(Protocol):
    """Real time, or a simulator's own."""

    def monotonic(self) -> float:
        """Seconds since any fixed moment."""

    def sleep(self, seconds: float, /) -> None:
        """Let this much time pass."""


class SystemClock:
    """Real time. On Windows before Python 3.13, ``time.monotonic`` moves in steps of 15.6 ms."""

    def monotonic(self) -> float:
        """Seconds by the finest clock."""
        return time.perf_counter()

    def sleep(self, seconds: float, /) -> None:
        """Wait."""
        time.sleep(seconds)


class RateLimiter:
    """Ticks at fixed deadlines, so that work adds no drift; a delay is never made up in a burst."""

    def __init__(self, clock: Clock, rate: float) -> None:
        self._clock, self._period = clock, 1.0 / rate
        self._due, self._lost = clock.monotonic(), 0.0

    def wait(self) -> float:
        """Sleep until the next tick, and return by how many seconds it came late."""
        regained = min(self._lost, CATCH_UP * self._period)
        self._lost -= regained
        self._due += self._period - regained
        self._clock.sleep(max(self._due - self._clock.monotonic(), 0.0))
        late = self._clock.monotonic() - self._due
        if late > self._period / 4:
            self._due += late
            self._lost += late
        return late
