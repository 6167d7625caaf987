"""Position limits and obstacles, for what a player adds to a plan."""

from collections.abc import Sequence

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limits import Limits
from lfd.constraints.obstacles import Region
from lfd.control.reference import Reference
from lfd.errors import InfeasibleError
from lfd.model import Mode, Observations
from lfd.reproduction.optimisation import bend

_N_SAMPLES = 500  # at which a transition is checked, where the box around it does not settle that


class PositionConstraints:
    """The position limits and obstacles of a request, in a path's coordinates."""

    def __init__(self, limits: Limits, regions: Sequence[Region]) -> None:
        self._limits, self._regions = limits, regions
        plain = list(limits.layout.plain)
        low, high = limits.low[plain], limits.high[plain]
        # A goal may lie exactly on a limit, give or take rounding.
        self._low, self._high = low - 1e-12 * np.abs(low), high + 1e-12 * np.abs(high)
        angles = [column for rotation in limits.layout.rotations for column in rotation.columns]
        self._angles = [c for c in angles if np.isfinite([limits.low[c], limits.high[c]]).any()]
        self.is_free = not (regions or self._angles or np.isfinite([low, high]).any())

    def admits_box(self, points: Array) -> bool:
        """Whether all is allowed in the box around the points, shape (n, n_coordinates)."""
        if self.is_free:
            return True
        for region in self._regions:
            own = points[:, region.coordinates]
            if region.contains(region.center.clip(own.min(axis=0), own.max(axis=0))):
                return False
        return not self._angles and self._inside(points)

    def admits(self, reference: Reference, start: float) -> bool:
        """Whether the reference is allowed from a nominal time on."""
        if self.is_free:
            return True
        # The offset lies in the hull of its Bézier points, and the path in that of its own.
        path, offset = reference.path, reference.offset.control_points(start)
        box = [path.coefficients.min(0) + offset.min(0), path.coefficients.max(0) + offset.max(0)]
        if self.admits_box(np.array(box)):
            return True
        stencil = reference.stencil(np.linspace(start, max(reference.end, start), _N_SAMPLES))
        points, limits = reference.coordinates(stencil)[0].T, self._limits
        if self._angles:
            values = path.decode(points, stencil.phase)
            if ((values < limits.low) | (values > limits.high))[:, self._angles].any():
                return False
        return self._inside(points) and not self.obstacle_on(points)

    def obstacle_on(self, points: Array) -> str:
        """The first obstacle that the straight lines between the points meet; empty for none."""
        met = (r.label for r in self._regions if not r.is_missed_by(points[:, r.coordinates]))
        return next(met, "")

    def bend(self, mode: Mode, joint: int, pins: Observations) -> Array | None:
        """The mode's mean, bent to fit after a knot and between the pins, if that can be done."""
        n, phase = len(mode.scale), float(mode.basis.breaks[joint])
        at, derivative = np.array([[phase, phase, phase, 1.0], [0, 1, 2, 0]])[..., None]
        held = Observations.of_coordinates(n, at, np.arange(n), derivative)
        spread = mode.observe(mode.as_met(Observations.joined([held, pins]))).mode
        try:
            path = bend(spread, mode.path, self._limits, self._regions, [phase, *pins.phase])[0]
        except InfeasibleError:
            return None
        return np.vstack([mode.mean[: joint + 3], path.coefficients[joint + 3 :]])

    def _inside(self, points: Array) -> bool:
        plain = points[:, : len(self._low)]
        return bool(((plain >= self._low) & (plain <= self._high)).all())
