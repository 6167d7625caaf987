"""Straight moves added to a course: the lead-in, and the reach for a goal that comes late."""

from dataclasses import dataclass, replace

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limit_checks import TOLERANCE
from lfd.constraints.limits import QUINTIC_PEAKS, quintic_seconds
from lfd.control.lead_in_motion import gentle_rates
from lfd.control.pieces import Pieces
from lfd.control.position_constraints import PositionConstraints
from lfd.control.reference import Reference
from lfd.control.speed_scaling import SpeedScaling
from lfd.control.time_scaling import speed_of, time_at
from lfd.errors import InfeasibleError

_SHORTEST_LEAD_IN = 0.1  # seconds


@dataclass(frozen=True, eq=False)
class Transitions:
    """Finds minimum-jerk offsets that keep the limits.

    Args:
        usual_speed: For each coordinate, a speed like the skill's own.
    """

    governor: SpeedScaling
    fence: PositionConstraints
    usual_speed: Array

    def led_in(self, course: Reference, away: Array) -> Reference:
        """The course, after a move from an offset of ``away`` to its start."""
        bounds = self.governor.bounds
        if course.law.knots[0, 2] > 0:
            raise InfeasibleError("A lead-in ends at rest, so the start cannot have a velocity.")
        if not self.fence.unobstructed(
            course.path.coordinates(np.zeros(2)) + np.outer([1, 0], away)
        ):
            raise InfeasibleError("An obstacle lies between the current position and the start.")
        rates = bounds.derivatives.copy()
        rates[0] = np.where(np.isinf(rates[0]), bounds.sizes(self.usual_speed), rates[0])
        rates[1:] = gentle_rates(rates)[1:]
        span = max(1.02 * quintic_seconds(bounds.sizes(away), rates), _SHORTEST_LEAD_IN)
        offset = Pieces.steady(-span, away).continued(-span, -span, span, 0 * away)
        led = replace(course, offset=offset)
        # The plan has passed a finer check than this, so only what the lead-in adds counts.
        planned = min(self.governor.top_speed(course, 0.0), 1.0)
        if self.governor.top_speed(led, -span) < planned - TOLERANCE:
            raise InfeasibleError("No lead-in keeps the limits.")
        return led

    def reaching(
        self,
        course: Reference,
        clock: Pieces,
        now: float,
        soonest: float,
        shift: Array,
        pace: float,
    ) -> Reference | None:
        """The course with a move by ``shift`` that starts no sooner than a given moment.

        Args:
            pace: The share of the player's speed that its clock runs at. What slowed the path
                is no reason to slow the move.
        """
        moment = clock.value(now)
        # Ever longer moves that start at once, then ones that wait until the course is at rest.
        for start, n_tries in ((max(moment, soonest), 4), (max(moment, course.end), 20)):
            distance = shift - course.offset.state(start)[0]
            span = max(pace * self.seconds(course, distance), course.law.duration - start)
            # What comes before the move has been checked already.
            waits = start > moment and speed_of(clock) > 0
            since = time_at(clock, now, np.array([start])).item() if waits else now
            for stretch in 1.4 ** np.arange(n_tries):
                offset = course.offset.continued(moment, start, span * stretch, shift)
                reach = Reference(course.path, course.law, offset)
                if not self._fenced_out(reach) and self.governor.allows(reach, clock, since):
                    return reach
        return None

    def seconds(self, course: Reference, distance: Array) -> float:
        """For a move from rest to rest that is gentle and keeps the limits."""
        bounds = self.governor.bounds
        shortest = 1.02 * quintic_seconds(bounds.sizes(distance), bounds.derivatives)
        return max(self.gentle(course, distance), shortest)

    def gentle(self, course: Reference, distance: Array) -> float:
        """Seconds for a move that is no faster than the skill itself, whatever the limits."""
        duration = course.law.duration
        usual = float(QUINTIC_PEAKS[0, 0] * np.abs(distance / self.usual_speed).max())
        return min(max(usual, 0.25 * min(duration, 1.0)), 0.5 * duration)

    def _fenced_out(self, course: Reference) -> bool:
        start, (value, slope, bend) = course.offset.time[-2], course.offset.states[..., -2]
        span = course.end - start
        # The move lies in the hull of its Bézier points, and the path in that of its coefficients.
        handles = value + span * slope / 5, value + span * (0.4 * slope + span * bend / 20)
        move = np.array([value, *handles, course.offset.final[0]])
        path = course.path.coefficients
        if self.fence.admits_box(np.array([path.min(0) + move.min(0), path.max(0) + move.max(0)])):
            return False
        stencil = course.stencil(np.linspace(start, course.end, 500))
        return not self.fence.admits(course.path, course.coordinates(stencil)[0].T, stencil.phase)
