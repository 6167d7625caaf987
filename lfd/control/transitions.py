"""Moves that are added to a reference as offsets, checked against the limits and obstacles."""

from dataclasses import replace

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limits import QUINTIC_PEAKS, quintic_seconds
from lfd.control.approach import move_along_path, straight_move
from lfd.control.position_constraints import PositionConstraints
from lfd.control.reference import Reference
from lfd.control.speed_scaling import SpeedScaling, speed_of, time_at
from lfd.errors import InfeasibleError
from lfd.model import SplinePath
from lfd.motion.timing import PiecewiseQuintic, TimeLaw

_SHORTEST_BLEND = 0.15  # seconds
_ROOM = 1.5  # times the fewest seconds of a blend, since the path uses up some of the limits
_LONGER = 1.4  # from each try of a move to the next
_LEAST_TURN = 1.0  # radians: a tool that hardly turned in the demos is not slow to turn for that
_N_SAMPLES = 200  # at which a motion's usual speed is measured


class Transitions:
    """Finds lead-ins, blends into a new path, and moves to a goal that comes late.

    Attributes:
        unit: Each coordinate's range.
    """

    def __init__(
        self,
        reference: Reference,
        scale: Array,
        speed_scaling: SpeedScaling,
        constraints: PositionConstraints,
        top_velocity: float,
    ) -> None:
        self.speed_scaling, self.constraints = speed_scaling, constraints
        self.unit = np.where(scale > 0, scale, scale.max(initial=0.0) or 1.0)
        self._duration, limits = reference.law.duration, speed_scaling.limits
        stencil = reference.stencil(np.linspace(0.0, self._duration, _N_SAMPLES))
        arm = reference.path.space.spatial  # grippers and forces take the time that the arm does
        unit, n_plain = self.unit.copy(), len(reference.path.space.layout.plain)
        unit[n_plain:] = np.maximum(unit[n_plain:], _LEAST_TURN)
        speeds = np.abs(reference.coordinates(stencil)[1].T) * arm / unit
        self._usual_speed = np.where(arm, unit, np.inf) * max(
            speeds.max(initial=0.0), 1 / self._duration
        )
        unlimited = np.isinf(limits.derivatives[0])
        self._velocity = np.where(unlimited, limits.sizes(self._usual_speed), top_velocity)

    def start(self, reference: Reference, away: Array, *, blend: bool) -> Reference:
        """The reference from rest at an offset: blended in on the way, or else led in."""
        if blend:
            blended = self.displace(reference, np.outer([1.0, 0.0, 0.0], away), 0.0, 1.0)
            if self.allows(blended, PiecewiseQuintic.line(0.0, np.zeros(1), 1.0), 0.0):
                return blended
        return self.lead_in(reference, away, detour=self.constraints.is_slow)

    def lead_in(self, reference: Reference, away: Array, *, detour: bool = True) -> Reference:
        """The reference, after a move to its start from an offset of ``away``.

        Args:
            detour: Whether it may go round obstacles, or must be straight.
        """
        (start, phase), limits = reference.law.knots[0, :2].tolist(), self.speed_scaling.limits
        point, velocity = reference.coordinates(reference.stencil(np.array([start])))[:2, :, 0]
        if (np.abs(velocity) > 1e-9 * self._usual_speed).any():
            raise InfeasibleError("A lead-in ends at rest, so the start cannot have a velocity.")
        move, ends = straight_move(away, limits, self._velocity), np.array([point + away, point])
        if collision := self.constraints.obstacle_on(ends, np.full(2, phase)):
            path = detour and self.constraints.find_detour(reference.path, ends[0], point, phase)
            if not path:
                raise blocked_error(collision)
            move = move_along_path(path, limits, self._velocity)
        move = move.raised(reference.offset.final[0])
        if self.speed_scaling.is_limited:  # on a rotation or a tool, the limits are not linear
            alone = Reference(reference.path, TimeLaw.held(phase), move)
            top = self.speed_scaling.top_speed(alone, move.time[0])
            move = move.stretched(1.001 / top) if top < 1 else move
        return replace(reference, offset=move.delayed(start))

    def blend(
        self, reference: Reference, path: SplinePath, tau: float, stretch: float
    ) -> Reference:
        """The reference on another path, with an offset that takes up the difference and decays."""
        stencil = reference.stencil(np.array([tau]))
        alive = stencil.alive[:, 0]
        difference = reference.path.coefficients[alive] - path.coefficients[alive]
        return self.displace(
            replace(reference, path=path), stencil.weights[:3, :, 0] @ difference, tau, stretch
        )

    def displace(self, reference: Reference, state: Array, tau: float, stretch: float) -> Reference:
        """The reference plus a minimum-jerk decay from a position, velocity and acceleration."""
        usual = QUINTIC_PEAKS[0, 0] * np.abs(state[0] / self._usual_speed).max()
        span = stretch * max(_SHORTEST_BLEND, usual, _ROOM * self._fewest_seconds(state[0]))
        states = np.zeros((*state.shape, 2))
        states[..., 0] = state
        decay = PiecewiseQuintic(np.array([tau, tau + span]), states)
        return replace(reference, offset=reference.offset.plus(decay, tau))

    def allows(self, reference: Reference, scaling: PiecewiseQuintic, now: float) -> bool:
        """Whether the reference keeps all limits, and clears the obstacles, from ``now`` on."""
        admitted = self.constraints.admits_offset(reference, scaling.value(now))
        return admitted and self.speed_scaling.allows(reference, scaling, now)

    def reach(
        self,
        reference: Reference,
        scaling: PiecewiseQuintic,
        now: float,
        soonest: float,
        shift: Array,
        pace: float,
    ) -> Reference | None:
        """The reference with a minimum-jerk move by ``shift``, from a nominal time on at soonest.

        Args:
            pace: The share of the player's speed at which the path is played. What slowed the path
                is no reason to slow the move.
        """
        tau = scaling.value(now)
        # Ever longer moves that start at once, then ones that wait until the reference is at rest.
        for start, n_tries in ((max(tau, soonest), 4), (max(tau, reference.end), 20)):
            distance = shift - reference.offset.state(start)[0]
            seconds = max(self.gentle_seconds(distance), self._fewest_seconds(distance))
            span = max(pace * seconds, reference.law.duration - start)
            # What comes before the move has been checked already.
            waits = start > tau and speed_of(scaling) > 0
            since = time_at(scaling, now, np.array([start])).item() if waits else now
            for stretch in _LONGER ** np.arange(n_tries):
                offset = reference.offset.continued(tau, start, span * stretch, shift)
                moved = Reference(reference.path, reference.law, offset)
                if self.constraints.admits_offset(moved, start) and self.speed_scaling.allows(
                    moved, scaling, since
                ):
                    return moved
        return None

    def gentle_seconds(self, distance: Array) -> float:
        """For a move that is no faster than the skill itself, whatever the limits."""
        usual = float(QUINTIC_PEAKS[0, 0] * np.abs(distance / self._usual_speed).max())
        return min(max(usual, 0.25 * min(self._duration, 1.0)), 0.5 * self._duration)

    def _fewest_seconds(self, distance: Array) -> float:
        limits = self.speed_scaling.limits
        if not self.speed_scaling.is_limited:
            return 0.0
        return 1.02 * quintic_seconds(limits.sizes(distance), limits.derivatives)


def blocked_error(reason: str) -> InfeasibleError:
    """The error for a lead-in that must not be made."""
    return InfeasibleError(
        f"On the straight way to the motion's start, {reason}. Bring the robot nearer to that "
        "start first, or have the motion start elsewhere."
    )
