"""Position limits and obstacles, for what a player adds to a plan."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limits import Limits
from lfd.constraints.obstacles import Region
from lfd.control.reference import Reference
from lfd.errors import InfeasibleError
from lfd.model import Mode, Observations, SplinePath
from lfd.motion.spline import Basis
from lfd.motion.timing import TimeLaw
from lfd.reproduction.optimisation import bend
from lfd.reproduction.smooth_prior import smooth_mode

# At which a transition is checked, where the box around it does not settle that.
_SAMPLES_A_SECOND, _MOST_SAMPLES = 100, 500
_DETOUR_SPANS = 24


class PositionConstraints:
    """The position limits and obstacles of a request, in a path's coordinates.

    Attributes:
        is_slow: Whether a check takes longer than a tick may.
    """

    def __init__(self, limits: Limits, regions: Sequence[Region]) -> None:
        self._limits, self._regions = limits, regions
        plain = list(limits.layout.plain)
        low, high = limits.low[plain], limits.high[plain]
        # A goal may lie exactly on a limit, give or take rounding.
        self._low, self._high = low - 1e-12 * np.abs(low), high + 1e-12 * np.abs(high)
        angles = [column for rotation in limits.layout.rotations for column in rotation.columns]
        self._angles = [c for c in angles if np.isfinite([limits.low[c], limits.high[c]]).any()]
        self.is_slow, self.has_obstacles = False, bool(regions)
        self.is_free = not (regions or self._angles or np.isfinite([low, high]).any())

    def admits_box(self, points: Array) -> bool:
        """Whether all is allowed in the box around the points, shape (n, n_coordinates)."""
        if self.is_free:
            return True
        if any(_may_meet(region, points) for region in self._regions):
            return False
        return not self._angles and self._inside(points)

    def admits_path(self, path: SplinePath, phase: float) -> bool:
        """Whether a path is allowed from the span of a phase on."""
        if self.is_free:
            return True
        first = int(path.space.basis.span(np.array([phase]))[0])
        if self.admits_box(path.coefficients[first:]):
            return True
        grid = path.space.basis.grid[2 * first :]
        return self._admits_curve(
            path, grid, grid, path.coordinates(grid), path.coordinates(grid, 1)
        )

    def admits_offset(self, reference: Reference, start: float) -> bool:
        """Whether a reference with an allowed path is allowed too, from a nominal time on."""
        path, offset = reference.path, reference.offset
        if self.is_free or (offset.end <= start and not offset.final.any()):
            return True
        # The offset lies in the hull of its Bézier points, and the path in that of its own.
        points = offset.control_points(start)
        box = [path.coefficients.min(0) + points.min(0), path.coefficients.max(0) + points.max(0)]
        if self.admits_box(np.array(box)):
            return True
        end = reference.end if offset.final.any() else offset.end
        n_samples = min(int((end - start) * _SAMPLES_A_SECOND), _MOST_SAMPLES) + 8
        stencil = reference.stencil(np.linspace(start, max(end, start), n_samples))
        values, slopes = reference.coordinates(stencil)[:2].swapaxes(1, 2)
        return self._admits_curve(path, stencil.phase, stencil.tau, values, slopes)

    def clip(self, point: Array) -> Array:
        """The nearest coordinates within the position limits."""
        n_plain = len(self._low)
        return np.concatenate([point[:n_plain].clip(self._low, self._high), point[n_plain:]])

    def obstacle_on(self, points: Array, phase: Array) -> str:
        """What would go wrong on the straight lines between some coordinates, in words."""
        met = (r.label for r in self._regions if not r.is_missed_by(points[:, r.coordinates]))
        return next((f"the robot would meet {label}" for label in met), "")

    def find_detour(
        self, path: SplinePath, here: Array, there: Array, phase: float
    ) -> SplinePath | None:
        """A path between coordinates near a path's at a phase, round the obstacles in between."""
        space, basis = path.space, Basis(_DETOUR_SPANS)
        means = tuple(
            mean._replace(
                coefficients=np.tile(space.reference(k, np.array([phase])), (basis.size, 1))
            )
            for k, mean in enumerate(space.references)
        )
        line = SplinePath(
            replace(space, basis=basis, references=means),
            here + np.outer(basis.greville, there - here),
        )
        return bend(smooth_mode(line, TimeLaw.held(0.0)), line, self._limits, self._regions)[0]

    def bend(self, mode: Mode, junction: int, pins: Observations) -> Array | None:
        """The mode's mean, bent to fit after a knot and between the pins, if that can be done."""
        n, phase = len(mode.scale), float(mode.basis.breaks[junction])
        at, derivative = np.array([[phase, phase, phase, 1.0], [0, 1, 2, 0]])[..., None]
        held = Observations.of_coordinates(n, at, np.arange(n), derivative)
        spread = mode.observe(mode.as_met(Observations.joined([held, pins]))).mode
        try:
            path = self._bend(spread, [phase, *pins.phase])
        except InfeasibleError:
            return None
        return np.vstack([mode.mean[: junction + 3], path.coefficients[junction + 3 :]])

    def _bend(self, spread: Mode, pins: list[float]) -> SplinePath:
        return bend(spread, spread.path, self._limits, self._regions, pins)[0]

    def _admits_curve(
        self, path: SplinePath, phase: Array, at: Array, values: Array, slopes: Array
    ) -> bool:
        """By the Bézier hulls of the cubics through values near a path, and their slopes."""
        third = (at[1:] - at[:-1])[:, None] / 3
        before, after = values[:-1], values[1:]
        hulls = np.array([before, before + third * slopes[:-1], after - third * slopes[1:], after])
        if self._angles:
            channels, limits = path.decode(values, phase), self._limits
            if ((channels < limits.low) | (channels > limits.high))[:, self._angles].any():
                return False
        points = hulls.reshape(-1, hulls.shape[2])
        near = (region for region in self._regions if _may_meet(region, points))
        return self._inside(points) and all(
            (region.separate(hulls[..., region.coordinates])[1] >= 0).all() for region in near
        )

    def _inside(self, points: Array) -> bool:
        plain = points[:, : len(self._low)]
        return bool(((plain >= self._low) & (plain <= self._high)).all())


def _may_meet(region: Region, points: Array) -> bool:
    """Whether an obstacle reaches into the box around some points."""
    own = points[:, region.coordinates]
    return region.contains(region.center.clip(own.min(axis=0), own.max(axis=0)))
