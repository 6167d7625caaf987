"""The moves with which a closed loop leaves its planned timing, and comes back to it."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from lfd.arrays import Array
from lfd.control.gates import REACTION, Gate
from lfd.control.interpolator import Interpolator
from lfd.control.reference import Reference
from lfd.control.time_slicing import in_background
from lfd.control.transitions import Transitions
from lfd.errors import InfeasibleError
from lfd.motion.timing import TimeLaw

_RAMPS = (REACTION * 2.0 ** np.arange(6)).tolist()  # seconds to try, in going on from rest
_NEARLY = 0.95  # of the top speed: a ramp that allows this much does not slow what follows


class Manoeuvres:
    """Each keeps the limits and clears the obstacles. A generator yields once an update.

    Attributes:
        is_planning: Whether a way round obstacles is being sought in the background.
    """

    def __init__(self, playing: Interpolator, transitions: Transitions) -> None:
        self._playing, self._transitions = playing, transitions
        self._law, self.is_planning = playing.reference.law, False

    @property
    def is_as_planned(self) -> bool:
        """Whether the planned time law is in force, and no stop or ramp from rest."""
        law = self._playing.reference.law
        return law is self._law or (len(law.knots) > 2 and self._playing.tau >= law.knots[1, 0])

    @property
    def is_fetching(self) -> bool:
        """Whether the set-point is on its way to a robot that was pushed away."""
        return self._playing.is_off_path and not self._playing.paused

    @property
    def is_timing_fixed(self) -> bool:
        """Whether a blend is under way that would take too long to check under another law."""
        playing = self._playing
        return self._transitions.constraints.is_slow and playing.reference.offset.end > playing.tau

    def override(self, factor: float) -> None:
        """Ease into a factor on the speed."""
        if self._playing.override != factor:
            self._playing.set_speed(REACTION, override=factor)

    def brake(self) -> Iterator[None]:
        """Come to rest on the path."""
        while not self._playing.paused:
            self.override(0.0)
            yield

    def stop_at(self, gate: Gate) -> Iterator[None]:
        """Head for rest at a gate. Where the limits leave no room for that, brake and go back."""
        if not self._follow_law(gate.stop(self._playing.reference.law, self._playing.tau)):
            yield from self.brake()
            yield from self.return_to(gate)

    def leave(self, gate: Gate) -> Generator[None, None, bool]:
        """Go on from rest at a gate with the shortest ramp that the limits allow, if any does."""
        for ramp in _RAMPS:
            law = self._law.resumed(gate.phase, ramp)
            if self._follow_law(law, law.knots[0, 0] - self._playing.tau):
                return True
            yield
        return False

    def return_to(self, gate: Gate) -> Iterator[None]:
        """From rest, head for rest at a gate."""
        return self._join(TimeLaw.held(gate.phase, gate.tau))

    def rejoin(self, phase: float) -> Iterator[None]:
        """From rest, head for the path at a phase, and play on from there."""
        path, top_speed = self._playing.reference.path, self._playing.speed_scaling.top_speed
        top = min(top_speed(Reference.of(path, self._law), self._law.time_at(phase).item()), 1.0)
        for ramp in _RAMPS[1:]:
            law = self._law.resumed(phase, ramp)
            if top_speed(Reference.of(path, law), law.knots[0, 0]) >= _NEARLY * top:
                break
            yield
        yield from self._join(law)

    def finish_lead_in(self) -> Iterator[None]:
        """Go on until the path is reached, wherever the robot is."""
        while self._playing.tau < self._playing.reference.law.knots[0, 0]:
            self.override(1.0)
            yield

    def fetch(self, measured: Array, judged: Array) -> Generator[None, None, bool]:
        """Move the set-point to the robot, so that nothing pulls at it when it is let go.

        Args:
            judged: Which coordinates are to move.

        Returns:
            False if an obstacle leaves no way there.
        """
        playing, path, phase = self._playing, self._playing.reference.path, self._playing.phase
        here, at = playing.reference.point(playing.tau), np.array([phase])
        there = np.where(judged, path.space.encode(measured[None], at)[0], here)
        there = self._transitions.constraints.clip(there)
        held = Reference.of(path, TimeLaw.held(phase), there - path.coordinates(at)[0])
        try:
            yield from self._restart(held, here - there)
        except InfeasibleError:
            return False
        while not playing.ended:
            self.override(1.0)
            yield
        return True

    def _join(self, law: TimeLaw) -> Iterator[None]:
        playing, path = self._playing, self._playing.reference.path
        here = path.space.encode(playing.last.position[None], law.knots[:1, 1])[0]
        target = Reference.of(path, law, playing.goal_shift)
        yield from self._restart(target, here - target.point(law.knots[0, 0]))

    def _restart(self, reference: Reference, away: Array) -> Iterator[None]:
        """From rest, lead in to a reference. A way round obstacles is sought in the background."""
        playing, find = self._playing, partial(self._transitions.lead_in, reference, away)
        if not self._transitions.constraints.has_obstacles:
            return playing.restart(find())
        self.is_planning = True
        try:
            job = in_background(find, playing.rate)
            led = yield from cast("Generator[None, None, Reference]", job)
        finally:
            self.is_planning = False
        playing.restart(led)

    def _follow_law(self, law: TimeLaw, shift: float = 0.0) -> bool:
        """Go on under another time law, whose times are later by ``shift``, if that is allowed."""
        playing = self._playing
        if self.is_timing_fixed or playing.is_searching:
            return False
        offset, scaling = playing.reference.offset.delayed(shift), playing.scaling.raised(shift)
        reference = replace(playing.reference, law=law, offset=offset)
        if allowed := self._transitions.allows(reference, scaling, playing.now):
            playing.follow(reference, scaling)
        return allowed
