"""What a replan has to keep: the via-points that still lie ahead."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lfd.constraints.via_points import ResolvedViaPoint
from lfd.model import Mode, Observations
from lfd.reproduction.observation_model import to_observations


class PendingViaPoints(NamedTuple):
    """What the via-points between the ends hold a path to.

    Args:
        last: The moment of the last of them.
        timed_until: That of the last via-point with a time or a velocity, which slowing would miss.
    """

    pins: Observations
    last: float
    timed_until: float

    @classmethod
    def of(
        cls, mode: Mode, placed: Sequence[tuple[ResolvedViaPoint, float]], built_in: Observations
    ) -> PendingViaPoints:
        """From a mode whose mean meets the targets, the phase of each, and the skill's own pins."""
        given = to_observations(mode, [each for each in placed if 0 < each[1] < 1])[0]
        seen = Observations.joined([given, built_in])
        timed = [phase for t, phase in placed if t.time is not None or t.has_velocity]
        timed += built_in.phase[built_in.timed].tolist()
        moments = mode.timing.time_at([seen.phase.max(initial=0.0), max(timed, default=0.0)])
        return cls(mode.as_met(seen), *moments.tolist())
