"""What the benchmark topics share: synthetic demos, a side-by-side timer and the table row.

A topic is a module in this folder whose ``run()`` yields a ``Row`` for each measurement.
"""

import math
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from lfd import Trajectory


class Size(NamedTuple):
    """How much was recorded."""

    name: str
    n_demos: int
    n_steps: int
    n_channels: int

    def __str__(self) -> str:
        return f"{self.name} ({self.n_demos} × {self.n_steps:,} × {self.n_channels})"


SMALL = Size("small", 7, 1000, 2)
ARM = Size("arm", 20, 1000, 7)
LARGE = Size("large", 200, 2000, 14)


def positions(size: Size, rng: int = 0) -> np.ndarray:
    """Synthetic demos, (n_demos, n_steps, n_channels), each channel's range about 1.

    They share one smooth motion from rest to rest, and differ in shape, timing and sensor noise.
    """
    random = np.random.default_rng(rng)
    t = np.linspace(0.0, 1.0, size.n_steps)
    warped = t + random.uniform(-0.04, 0.04, (size.n_demos, 1)) * np.sin(np.pi * t)
    progress = 10 * warped**3 - 15 * warped**4 + 6 * warped**5
    orders = np.arange(1, 6)
    waves = np.cos(np.pi * orders * progress[:, :, None]) / orders
    shared = random.normal(0.0, 0.4, (len(orders), size.n_channels))
    own = random.normal(0.0, 0.03, (size.n_demos, *shared.shape))
    return waves @ (shared + own) + random.normal(0.0, 1e-3, size[1:])


def demos(size: Size, rng: int = 0) -> list[Trajectory]:
    """The same synthetic demos as trajectories, sampled at 100 Hz."""
    return [Trajectory(np.arange(size.n_steps) / 100, demo) for demo in positions(size, rng)]


def best_times(*calls: Callable[[], object], budget: float = 1.0) -> list[float]:
    """Each call's best time in seconds, on one BLAS thread.

    The calls take turns, so that a busy spell slows them all. A call gets five turns, or as few as
    two once it has used ``budget`` seconds, or one if that took five times as long.
    """
    times: list[list[float]] = [[] for _ in calls]
    with threadpool_limits(1):
        for turn in range(5):
            for call, seen in zip(calls, times, strict=True):
                if sum(seen) < budget * (5 if turn == 1 else 1):
                    seen += _turn(call)
    return [min(seen) for seen in times]


def _turn(call: Callable[[], object]) -> list[float]:
    """The times of as many calls as fill 20 ms, so that quick ones are also seen warm."""
    times: list[float] = []
    end = time.perf_counter() + 0.02
    while (start := time.perf_counter()) < end or not times:
        call()
        times.append(time.perf_counter() - start)
    return times


class Row(NamedTuple):
    """One measurement.

    Attributes:
        ours: Seconds, as is ``peer_time``.
        target: The least ratio of the peer's time to ours; ``None`` if there is no target.
        note: What else was measured, such as the quality of the two results.
        valid: False if our result fails a condition of the target, however fast it came.
    """

    operation: str
    size: Size | str
    ours: float
    peer: str
    peer_time: float
    target: float | None = 2.0
    note: str = ""
    valid: bool = True

    @property
    def ratio(self) -> float:
        """How many times faster than the peer we are."""
        return self.peer_time / self.ours

    @property
    def met(self) -> bool:
        """Whether the result is valid and fast enough."""
        return self.valid and self.ratio >= (self.target or 0.0)


def compare(
    operation: str,
    size: Size | str,
    ours: Callable[[], object],
    peer: str,
    theirs: Callable[[], object],
    target: float | None = 2.0,
) -> Row:
    """Time our call and the peer's side by side."""
    our_time, peer_time = best_times(ours, theirs)
    return Row(operation, size, our_time, peer, peer_time, target)


def table(rows: Iterable[Row]) -> str:
    """The rows as a Markdown table."""
    header = ["Operation", "Size", "lfd", "Peer", "Peer's time", "Ratio", "Target", "Note"]
    lines = [header, ["---"] * len(header), *map(_cells, rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cells(row: Row) -> list[str]:
    verdict = "met" if row.met else "**missed**"
    target = "" if row.target is None else f"{row.target:.3g}×, {verdict}"
    times = [_duration(row.ours), row.peer, _duration(row.peer_time)]
    return [row.operation, str(row.size), *times, f"{_rounded(row.ratio)}×", target, row.note]


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{_rounded(seconds * scale)} {unit}"


def _rounded(number: float) -> str:
    """At least two significant digits, and no exponent."""
    return f"{number:,.{max(0, 1 - math.floor(math.log10(number)))}f}"
