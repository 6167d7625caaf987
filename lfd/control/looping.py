"""Going round a repeating step without end, and leaving it: jumps of whole cycles in the plan."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lfd.arrays import Array
from lfd.control.interpolator import Interpolator
from lfd.control.reference import Reference
from lfd.control.speed_scaling import speed_of
from lfd.control.supervisor import Supervisor
from lfd.control.transitions import Transitions
from lfd.model.cycle import Cycle
from lfd.motion.timing import PiecewiseQuintic

_CHECKS_A_CYCLE = 16  # for a moment to jump
_MARGIN = 0.25  # of a cycle: nearer to the step's ends, the pace may be changing
_STEP = 1e-4  # seconds between the samples whose differences give a state
_SLOWER = 0.98  # of the pace, where the limits leave no room for a jump
_FADES = (0.5, 1.0, 2.0)  # cycles over which to take up what two cycles differ by


class Looper:
    """Jumps back from the middle of the planned cycles, or ahead to the last one.

    What the two cycles differ by becomes an offset that fades, so the set-points never jump. A jump
    that would break a limit or meet an obstacle is not made, and is tried again a little later.

    Attributes:
        due: The next tick at which ``update`` has to be called.
    """

    def __init__(
        self,
        cycle: Cycle,
        playing: Interpolator,
        transitions: Transitions,
        supervisor: Supervisor,
        *,
        endless: bool,
    ) -> None:
        self._cycle, self._playing, self._transitions = cycle, playing, transitions
        self._supervisor, self._law = supervisor, playing.reference.law
        self._period, self._checked = cycle.period(self._law), playing.reference.path
        self._leaving, self.due = False, 0.0 if endless else np.inf

    def finish(self) -> None:
        """Leave with the cycle that is under way, or with the next if this one is nearly over."""
        self._leaving, self.due = True, 0.0

    def update(self) -> None:
        """Jump, if it is time to."""
        playing, cycle = self._playing, self._cycle
        ticks = playing.rate * self._period / max(playing.requested, 1)
        self.due = playing.tick + ticks / _CHECKS_A_CYCLE
        done = (playing.phase - cycle.begin) / cycle.length
        left = (cycle.end - playing.phase) / cycle.length
        if left < _MARGIN:
            self.due = np.inf
        elif done > _MARGIN and self._supervisor.is_steady:
            n_cycles = int(left - _MARGIN) if self._leaving else -max(int(done - 1.5), 0)
            if n_cycles:
                self._jump(playing.phase + n_cycles * cycle.length)

    def _jump(self, phase: float) -> None:
        playing, transitions = self._playing, self._transitions
        old, tau = playing.reference, float(self._law.time_at(phase))
        if phase < playing.phase and old.path is not self._checked:  # only what lay ahead was
            if not transitions.constraints.admits_path(old.path, phase):
                return
            self._checked = old.path
        shift = tau - playing.tau
        new = Reference(old.path, self._law, old.offset.delayed(shift))
        scaling, clear = playing.scaling.raised(shift), False
        for fade in self._fades(self._difference(old, new, tau), tau):
            joined = replace(new, offset=new.offset.plus(fade, tau))
            if transitions.constraints.admits_offset(joined, tau):
                if transitions.speed_scaling.allows(joined, scaling, playing.now):
                    playing.follow(joined, scaling)
                    self._supervisor.skip_to(phase)
                    return
                clear = True
        is_steady = playing.now >= scaling.end and playing.override == 1 and playing.requested
        if clear and is_steady and (speed := speed_of(scaling)):
            # A plan that is right at its rate limits has no room even for rounding.
            playing.set_speed(pace=_SLOWER * speed / playing.requested)

    def _difference(self, old: Reference, new: Reference, tau: float) -> Array:
        """The present state less a new reference's at ``tau``, shape (3, n_coordinates)."""
        playing, near = self._playing, _STEP * np.arange(-1, 2)
        here, there = old.stencil(playing.tau + near), new.stencil(tau + near)
        state: Array = (old.coordinates(here) - new.coordinates(there))[:3, :, 1]
        if (space := new.path.space).references:  # each cycle has its own tangent spaces
            seen = space.encode(old.channels(here, playing.last.position)[0], there.phase)
            before, at, after = seen - new.coordinates(there)[0].T
            turned = [at, (after - before) / (2 * _STEP), (after - 2 * at + before) / _STEP**2]
            state[:, len(space.layout.plain) :] = np.array(turned)[:, len(space.layout.plain) :]
        return state

    def _fades(self, state: Array, tau: float) -> Iterator[PiecewiseQuintic]:
        """Offsets from a state to zero. A drift that was skipped is made up only in the retreat."""
        rest, end = np.zeros_like(state), self._law.duration
        leave = float(self._law.time_at(self._cycle.end))
        if self._leaving and leave < end:
            held = state * [[1], [0], [0]]
            for stretch in (1.0, 2.0, 4.0):
                times = np.array([tau, leave, leave + stretch * (end - leave)])
                yield PiecewiseQuintic(times, np.dstack([state, held, rest]))
        for span in _FADES:
            yield PiecewiseQuintic(
                np.array([tau, tau + span * self._period]), np.dstack([state, rest])
            )
