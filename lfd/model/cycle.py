"""The step of a motion that repeats, and the linear map to another number of cycles."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices
from lfd.motion.smoothing import smooth_step
from lfd.motion.spline import Basis
from lfd.motion.timing import TimeLaw

FEW = 5
"""Cycles that stand for any number: the first, the last, and a middle far from both."""

_SPANS = (16, 24, 32, 48)  # that a cycle may have
_RAMP = 0.1  # of a cycle, or of an approach: the way over which the pace changes


@dataclass(frozen=True)
class Cycle:
    """A repeating step between an approach and a retreat, either of which may be missing.

    Args:
        begin: The phase at which it starts.
        end: That at which it stops, which need not be at the place where it started.
        length: The phase that one cycle takes.
        count: The number of cycles, rounded.
    """

    begin: float
    end: float
    length: float
    count: int

    def regular(self, basis: Basis) -> Basis:
        """The basis with the same even knots in each cycle, about as close as it has them there."""
        inner = basis.widths[(basis.breaks[1:] > self.begin) & (basis.breaks[:-1] < self.end)]
        needed = self.length / np.quantile(inner, 0.25)
        width = self.length / next((n for n in _SPANS if n >= 0.9 * needed), _SPANS[-1])
        own = self.begin + width * np.arange(int((self.end - self.begin) / width + 1e-6) + 1)
        own, breaks = own[own < 1 - 0.3 * width], basis.breaks[1:-1]
        others = breaks[(breaks < own[0] - width / 2) | (breaks > own[-1] + width / 2)]
        return Basis(np.unique([0.0, 1.0, *own, *others]))

    @property
    def is_valid(self) -> bool:
        """Whether it lies within the motion, and its length agrees with its count."""
        if not (0 <= self.begin < self.end <= 1 and self.length > 0 and type(self.count) is int):
            return False
        return self.count > 0 and abs((self.end - self.begin) / self.length - self.count) < 1

    def period(self, law: TimeLaw) -> float:
        """The mean seconds that a cycle takes, ramps aside."""
        low, high = self.begin + 0.4 * self.length, self.end - 0.4 * self.length
        return float(np.diff(law.time_at([low, high]))[0] * self.length / (high - low))

    def time_law(self, period: float, rate: float) -> TimeLaw:
        """From rest to rest, with even cycles, and at a rate of phase before and after them."""
        pace, sides = self.length / period, []
        for lead in (self.begin, 1 - self.end):
            ramp = min(_RAMP * lead, 0.25 * rate)
            own = [(ramp, rate), (lead - min(3 * ramp, self.length / 2), rate), (lead, pace)]
            sides.append(np.array([(0.0, 0.0), *(own if lead else [(_RAMP * self.length, pace)])]))
        phase, rates = np.vstack([sides[0], [1, 0] + [-1, 1] * sides[1][::-1]]).T
        time = np.append(0.0, (2 * np.diff(phase) / (rates[1:] + rates[:-1])).cumsum())
        return TimeLaw(np.column_stack([time, phase, rates, 0 * time]))


class CycleCountChange(NamedTuple):
    """The change from one number of cycles to another, on a basis that is ``Cycle.regular``.

    The first and the last cycle stay, and those between are interpolated. The mean change from one
    cycle to the next is the drift, whose total is spread evenly over the new count.

    Args:
        first: The break at which the repeating step begins.
        n_spans: Of that step, in whole spans.
        per_cycle: The spans of one cycle.
        added: The number of further cycles, which may be negative.
    """

    cycle: Cycle
    basis: Basis
    first: int
    n_spans: int
    per_cycle: int
    added: int

    @classmethod
    def of(cls, cycle: Cycle, basis: Basis, count: int) -> CycleCountChange:
        """For a number of cycles."""
        first = int(np.abs(basis.breaks[:-1] - cycle.begin).argmin())
        per_cycle = round(cycle.length / basis.widths[first])
        n_spans = int((cycle.end - cycle.begin) * per_cycle / cycle.length + 1e-6)
        n_spans = min(n_spans, basis.n_spans - first)
        return cls(cycle, basis, first, n_spans, per_cycle, count - cycle.count)

    @property
    def is_possible(self) -> bool:
        """Whether the basis is still regular. Dense via-points add knots of their own."""
        widths = self.basis.widths[self.first :][: self.n_spans - 1]
        return self.per_cycle in _SPANS and np.allclose(widths * self.per_cycle, self.cycle.length)

    @property
    def stretch(self) -> float:
        """The new motion's length in the old one's phase."""
        return 1 + self.added * self.cycle.length

    @property
    def result(self) -> Cycle:
        """The repeating step afterwards."""
        old, stretch = self.cycle, self.stretch
        begin, end = old.begin / stretch, 1 - (1 - old.end) / stretch
        return Cycle(begin, end, old.length / stretch, old.count + self.added)

    def moved(self, phase: Array) -> Array:
        """Each phase afterwards. One within the repeating step keeps its share of that."""
        old, new = self.cycle, self.result
        inside = new.begin + (phase - old.begin) * (new.end - new.begin) / (old.end - old.begin)
        after = np.where(phase >= old.end, 1 - (1 - phase) / self.stretch, inside)
        return np.where(phase <= old.begin, phase / self.stretch, after)

    def tiled(self, phase: Array) -> tuple[Array, Indices]:
        """Rising phases of events afterwards, with those of a middle cycle in each new one.

        Also the index of the event that each one repeats.
        """
        cycle, added = self.cycle, self.added
        shorter = cycle.end - cycle.begin + min(added, 0) * cycle.length
        cut = cycle.begin + max(shorter - cycle.length, 0) / 2 + 1e-4 * cycle.length
        low, high, kept = phase.searchsorted(cut + cycle.length * np.array([0, 1, max(-added, 0)]))
        cycles = np.arange(max(added, 0)).repeat(high - low)
        index = np.r_[:low, np.tile(np.arange(low, high), max(added, 0)), kept : len(phase)]
        shift = np.r_[np.zeros(low), cycles, np.full(len(phase) - kept, added)]
        return (phase[index] + shift * cycle.length) / self.stretch, index

    def new_basis(self) -> Basis:
        """With the knots of each cycle in the new ones too."""
        breaks = self.tiled(self.basis.breaks)[0]
        breaks[-1] = 1.0
        return Basis(breaks)

    def coefficients(self, values: Array, drift: bool = True, inner: bool = False) -> Array:
        """Of shape (n_coefficients, ...), afterwards.

        Args:
            drift: False keeps all cycles where the first one is.
            inner: Make them from the middle cycles alone, of which there must be enough.
        """
        return self._map(values, self.first + 1, 1, drift, inner)

    def on_grid(self, values: Array) -> Array:
        """Likewise for values on the basis' grid."""
        return self._map(values, 2 * self.first, 2, None)

    def _map(
        self, values: Array, first: int, density: int, drift: bool | None, inner: bool = False
    ) -> Array:
        """The repeating step begins at row ``first``, with ``density`` rows a span."""
        lap, old = density * self.per_cycle, density * self.n_spans
        new, shape = old + self.added * lap, (-1, *(1,) * (values.ndim - 1))
        own, steps = values[first : first + old + 1], np.arange(new + 1)
        kept, place = min(lap, old / 2, new / 3), steps % lap
        source = np.interp(steps, [0, kept, new - kept, new], [0, kept, old - kept, old])
        if inner:
            source[:] = steps + (old - new) / 2
        cycles = ((source - place) / lap).clip(0, (old - place) // lap)
        lower = place + lap * cycles.astype(np.intp)
        below = own[lower]
        middle = below + (cycles % 1).reshape(shape) * (own[np.minimum(lower + lap, old)] - below)
        after = values[first + old + 1 :]
        if drift is not None:
            even = own[lap:-lap] if old >= 4 * lap else own  # a new start may bend the first cycle
            total = (even[-lap:] - even[:lap]).sum(axis=0) * old / (lap * (len(even) - lap))
            have = (place + lap * cycles) / old
            middle += (drift * (steps / new).reshape(shape) - have.reshape(shape)) * total
            # The retreat makes up for a drift that is left out, and ends where it did.
            left = np.linspace(1.0, 0.0, max(len(after) - 3, 0)) if self.cycle.end < 1 else [1, 1]
            left = np.append(left, np.zeros(3))[: len(after)]
            after = after + smooth_step(left).reshape(shape) * (drift - 1) * total
        return np.concatenate([values[:first], middle, after])
