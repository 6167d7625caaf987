"""Rate limits on a repeating step: all of its cycles slow down alike."""

from dataclasses import replace

import numpy as np

from lfd.constraints.limit_checks import TOLERANCE
from lfd.constraints.limits import ORDERS
from lfd.errors import InfeasibleError
from lfd.model import Mode, SplinePath
from lfd.model.cycle import FEW, Cycle, CycleCountChange
from lfd.model.repetition import repeat
from lfd.motion.timing import TimeLaw
from lfd.reproduction.retiming.time_law_search import Retiming
from lfd.reproduction.retiming.utilisation import RateLimits, utilisation

_ROOM = 1.02  # of the period, so that the search for the rest of the law leaves the cycles alone


def even_cycles(mode: Mode, path: SplinePath, rates: RateLimits) -> TimeLaw:
    """A time law at a period that the limits allow for a path, with its ends slowed to suit.

    The approach and the retreat are retimed on a motion of a few cycles, which costs less.
    """
    cycle = mode.cycle
    assert cycle
    period = cycle.period(mode.timing)
    if (shortest := shortest_period(cycle, path, rates)) > period * (1 + TOLERANCE / 3):
        period = _ROOM * shortest
    bare = replace(mode, mean=path.coefficients, history=None, framing=None)
    law = repeat(bare, cycle.count, period).timing
    if cycle.count <= FEW or not CycleCountChange.of(cycle, mode.basis, FEW).is_possible:
        return law
    if utilisation(rates.curve(path), law, rates.limits).share.max() <= 1 + TOLERANCE:
        return law
    short = repeat(bare, FEW, period)
    assert short.cycle
    slowed = Retiming(
        rates.curve(short.path), short.timing, rates.limits.scaled(0.99)
    ).within_limits()
    if slowed is None:
        return law
    # Its two halves, with an even pace in between.
    ratio, pace = cycle.length / short.cycle.length, cycle.length / period
    knots = slowed.knots * [1, ratio, ratio, ratio]
    middle = ratio * (short.cycle.begin + short.cycle.end) / 2
    even = np.flatnonzero(
        np.abs(knots[:, 2] / pace - 1) + np.abs(knots[:, 3]) * period / pace < 1e-3
    )
    before, after = even[knots[even, 1] <= middle][:1], even[knots[even, 1] > middle][-1:]
    if not before.size or not after.size:
        return law
    head, tail = knots[: before[0] + 1], knots[after[0] :] + np.array([0, 1 - ratio, 0, 0])
    head[-1, 2:] = tail[0, 2:] = pace, 0.0
    tail[:, 0] += head[-1, 0] + (tail[0, 1] - head[-1, 1]) / pace - tail[0, 0]
    tail[-1, 1] = 1.0
    return TimeLaw(np.vstack([head, tail]))


def shortest_period(cycle: Cycle, path: SplinePath, rates: RateLimits) -> float:
    """At an even pace, in seconds."""
    phase = np.array([cycle.begin, cycle.end])
    time = (phase - cycle.begin) / cycle.length
    law = TimeLaw(np.column_stack([time, phase, [cycle.length] * 2, [0, 0]]))
    return float((utilisation(rates.curve(path), law, rates.limits).share ** (1 / ORDERS)).max())


def check_period(
    cycle: Cycle, path: SplinePath, law: TimeLaw, rates: RateLimits, period: float
) -> None:
    """Refuse a law that the limits have slowed beyond a period that was demanded."""
    if np.isfinite(rates.limits.derivatives).any():
        shortest = shortest_period(cycle, path, rates)
        if shortest > period * (1 + TOLERANCE / 3) and cycle.period(law) > period:
            binding = Retiming(rates.curve(path), law, rates.limits).binding_limit()
            raise InfeasibleError(
                f"No motion has a period of {period:g} s within {binding}. "
                f"The shortest possible period is {_ROOM * shortest:.3g} s."
            )
