"""A recorded trajectory, slowed down to what a robot allows."""

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limit_checks import (
    at_rest,
    check_positions,
    derivative_breach,
    match_to_motion,
)
from lfd.constraints.limits import Limits
from lfd.errors import InfeasibleError
from lfd.model.spline_path import SplinePath, render
from lfd.model.tangent_space import MeanRotation, TangentSpace
from lfd.motion import Layout, Trajectory, quaternions
from lfd.motion.resampling import resample
from lfd.motion.spline import Basis
from lfd.motion.timing import TimeLaw
from lfd.reproduction.retiming import Retiming
from lfd.reproduction.retiming.utilisation import Curve

_FINEST = 100.0  # Hz; what is faster in a recording is noise, and following it would be a crawl
_RAMP = 0.2  # seconds from rest, and to rest


def slow_down(trajectory: Trajectory, limits: Limits, *, rate: float | None = None) -> Trajectory:
    """The same path from rest to rest, slower wherever it would break a derivative limit.

    A trajectory that a robot can already run comes back as it is, but for unwrapped angles. The
    path of a noisy recording has sharp corners, each of which is taken slowly.

    Args:
        rate: Hz of a slowed result; by default the trajectory's own, and at least 100.

    Raises:
        InfeasibleError: If a position limit is broken, which no timing mends.
    """
    motion, limits = match_to_motion(trajectory, limits)
    check_positions(motion, limits)
    if all(at_rest(motion, limits)) and not derivative_breach(motion, limits):
        return motion
    path = recorded_path(motion.time, motion.position, limits.layout)
    law = retime(path, even_law(motion.duration), limits)
    own_rate = max(1 / float(np.median(np.diff(motion.time))), _FINEST)
    return render([path], law, round(own_rate, 6) if rate is None else rate)[0]


def retime(path: SplinePath, law: TimeLaw, limits: Limits) -> TimeLaw:
    """The law, slowed wherever the path would break a derivative limit."""
    if np.isinf(limits.derivatives).all():
        return law
    retiming = Retiming(Curve.of(path), law, limits)
    slowed = retiming.within_limits()
    if slowed is None:
        raise InfeasibleError(f"No timing was found that keeps {retiming.binding_limit()}.")
    return slowed


def even_law(duration: float) -> TimeLaw:
    """A recording's own pace, with a ramp from rest before it and one to rest after it."""
    ramp, rate = min(_RAMP, duration / 4), 1 / duration
    edge, total = rate * ramp / 2, duration + ramp
    knots = [[0, 0, 0, 0], [ramp, edge, rate, 0], [duration, 1 - edge, rate, 0], [total, 1, 0, 0]]
    return TimeLaw(np.array(knots))


def recorded_path(
    time: Array, position: Array, layout: Layout, *, clamped: bool = False
) -> SplinePath:
    """A spline with the samples as its control points, which therefore never overshoots them.

    Args:
        clamped: Keep every sample, and have no slope at the ends.
    """
    n_spans = min(len(time) - 1, max(int(_FINEST * time[-1] + 1e-6), 400))
    basis = Basis(len(time) - 1 if clamped else n_spans if n_spans >= 50 else 200)
    phase = time / time[-1]

    def control(values: Array) -> Array:
        even = resample(phase, values, basis.breaks)
        return np.pad(even, [(1, 1), (0, 0)], "reflect", reflect_type="even" if clamped else "odd")

    references = []
    for rotation in layout.rotations:
        values = position[:, rotation.columns]
        orientation = quaternions.continuous(rotation.to_quaternion(values))
        references.append(MeanRotation(control(orientation), values[0]))
    flips = []
    for column, (low, _) in layout.switches.items():
        changes = np.diff(position[:, column] > low, prepend=False)
        flips.append(np.append(-1.0, phase[1:] - 1e-12)[changes])  # on its sample, despite rounding
    tangents = np.zeros((basis.size, 3 * len(references)))
    coefficients = np.hstack([control(position[:, layout.plain]), tangents])
    return SplinePath(TangentSpace(layout, basis, tuple(references), tuple(flips)), coefficients)
