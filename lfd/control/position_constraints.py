"""Position limits and obstacles, for what a player adds to a plan."""

from collections.abc import Sequence

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limits import Limits
from lfd.constraints.obstacles import Region
from lfd.errors import InfeasibleError
from lfd.model import Mode, Observations, SplinePath
from lfd.reproduction.optimisation import bend


class PositionConstraints:
    """Where coordinates may be."""

    def __init__(self, bounds: Limits, regions: Sequence[Region]) -> None:
        self._bounds, self._regions = bounds, regions
        plain = list(bounds.layout.plain)
        lower, upper = bounds.low[plain], bounds.high[plain]
        # A goal may lie exactly on a limit, give or take rounding.
        self._lower, self._upper = lower - 1e-12 * np.abs(lower), upper + 1e-12 * np.abs(upper)
        self._unbendable = np.isfinite(np.delete([bounds.low, bounds.high], plain, 1)).any()

    def admits_box(self, points: Array) -> bool:
        """Whether all is allowed in the box around the points, shape (n, n_coordinates)."""
        for region in self._regions:
            own = points[:, region.coordinates]
            if region.contains(region.center.clip(own.min(axis=0), own.max(axis=0))):
                return False
        return not self._unbendable and self._inside(points)

    def admits(self, path: SplinePath, points: Array, phase: Array) -> bool:
        """Whether the line through points near a path, given at these phases, is allowed."""
        values, bounds = path.decode(points, phase), self._bounds
        beyond = np.delete((values < bounds.low) | (values > bounds.high), bounds.layout.plain, 1)
        return self._inside(points) and self.unobstructed(points) and not beyond.any()

    def unobstructed(self, points: Array) -> bool:
        """Whether the straight lines between the points clear every obstacle."""
        return all(each.is_missed_by(points[:, each.coordinates]) for each in self._regions)

    def bent(self, mode: Mode, knot: int, pins: Observations) -> Array | None:
        """The mode's mean, bent to fit after a knot and between the pins, if that can be done."""
        n, joint = len(mode.scale), mode.basis.breaks[knot]
        phase, derivative = np.array([[joint, joint, joint, 1.0], [0, 1, 2, 0]])[..., None]
        held = Observations.of_coordinates(n, phase, np.arange(n), derivative)
        spread = mode.observe(mode.as_met(Observations.joined([held, pins]))).mode
        try:
            path = bend(spread, mode.path, self._bounds, self._regions, [joint, *pins.phase])[0]
        except InfeasibleError:
            return None
        return np.vstack([mode.mean[: knot + 3], path.coefficients[knot + 3 :]])

    def _inside(self, points: Array) -> bool:
        plain = points[:, : len(self._lower)]
        return bool(((plain >= self._lower) & (plain <= self._upper)).all())
