"""A recorded trajectory, slowed down to what a robot allows."""

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limit_checks import at_rest, check_positions, matched, rate_breach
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
    """The same path from rest to rest, slower wherever it would break a rate limit.

    A trajectory that a robot can already run comes back as it is, but for unwrapped angles. The
    path of a noisy recording has sharp corners, each of which is taken slowly.

    Args:
        rate: Hz of a slowed result; by default the trajectory's own, and at least 100.

    Raises:
        InfeasibleError: If a position limit is broken, which no timing mends.
    """
    motion, bounds = matched(trajectory, limits)
    check_positions(motion, bounds)
    if all(at_rest(motion, bounds)) and not rate_breach(motion, bounds):
        return motion
    path, ramp = _path(motion, bounds.layout), min(_RAMP, motion.duration / 4)
    pace, total = 1 / motion.duration, motion.duration + ramp
    edge = pace * ramp / 2
    knots = [
        [0, 0, 0, 0],
        [ramp, edge, pace, 0],
        [total - ramp, 1 - edge, pace, 0],
        [total, 1, 0, 0],
    ]
    retiming = Retiming(Curve.of(path), TimeLaw(np.array(knots)), bounds)
    law = retiming.within_limits()
    if law is None:
        raise InfeasibleError(f"No timing was found that keeps {retiming.culprit()}.")
    own_rate = max(1 / float(np.median(np.diff(motion.time))), _FINEST)
    return render([path], law, round(own_rate, 6) if rate is None else rate)[0]


def _path(motion: Trajectory, layout: Layout) -> SplinePath:
    """A spline with the samples as its control points, which therefore never overshoots them."""
    n_spans = min(len(motion) - 1, max(int(_FINEST * motion.duration), 400))
    basis = Basis(n_spans if n_spans >= 50 else 200)
    phase, knots = motion.time / motion.duration, np.linspace(0.0, 1.0, basis.n_spans + 1)

    def control(values: Array) -> Array:
        even = resample(phase, values, knots)
        return np.pad(even, [(1, 1), (0, 0)], "reflect", reflect_type="odd")

    references = []
    for rotation in layout.rotations:
        values = motion.position[:, rotation.columns]
        turns = quaternions.continuous(rotation.to_quaternion(values))
        references.append(MeanRotation(control(turns), values[0]))
    flips = []
    for column, (low, _) in layout.switches.items():
        changes = np.diff(motion.position[:, column] > low, prepend=False)
        flips.append(np.append(-1.0, phase[1:])[changes])
    tangents = np.zeros((basis.size, 3 * len(references)))
    coefficients = np.hstack([control(motion.position[:, layout.plain]), tangents])
    return SplinePath(TangentSpace(layout, basis, tuple(references), tuple(flips)), coefficients)
