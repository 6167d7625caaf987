"""The player's clock turns seconds into moments."""

import numpy as np

from lfd.arrays import Array
from lfd.control.pieces import Pieces


def speed_of(clock: Pieces) -> float:
    """The speed on which a clock settles."""
    return float(clock.final[1, 0])


def time_at(clock: Pieces, now: float, moments: Array) -> Array:
    """When a clock reaches these moments; infinite for those that it never will."""
    moment, speed = clock.final[:2, 0]
    time = clock.end + (moments - moment) / speed if speed else np.full(len(moments), np.inf)
    within = moments <= moment
    if within.any() and clock.end > now:
        table = np.append(now, clock.subdivided(max(128 // len(clock.time), 4), now))
        guess = np.interp(moments[within], clock.at(table)[0, 0], table)
        for _ in range(2):  # Newton's method
            reached, rate = clock.at(guess)[:2, 0]
            guess -= (reached - moments[within]) / np.maximum(rate, 0.02)
        time[within] = guess
    return time


def under(clock: Array, rates: Array) -> Array:
    """Rates (n_orders, ..., n_steps) over moments as rates over time, by the chain rule.

    Args:
        clock: As many of its derivatives at each step, from the first on.
    """
    speed, change = clock[:2]
    timed = [rates[0] * speed, rates[1] * speed**2 + rates[0] * change]
    if len(rates) > 2:
        timed.append(rates[2] * speed**3 + rates[1] * (3 * speed * change) + rates[0] * clock[2])
    return np.array(timed)


def eased(clock: Pieces, now: float, start: float, span: float, speed: float) -> Pieces | None:
    """The clock with a smooth step in its speed, unless it would run backwards on the way."""
    moment, present, change = clock.state(start)
    arrival = moment + span * ((present + speed) / 2 + span * change / 12)
    ramp = clock.continued(now, start, span, arrival, speed)
    forwards = not change or ramp.at(ramp.subdivided(32, start))[1].min() >= -1e-12
    return ramp if forwards else None
