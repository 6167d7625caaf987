"""Keeping the reference on objects that move, a little work in each tick."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lfd.arrays import Array
from lfd.control.interpolator import Interpolator
from lfd.control.replanner import Replanner
from lfd.control.scene_filter import SceneFilter
from lfd.control.time_slicing import TimeSliced
from lfd.control.tracking_error import TrackingError
from lfd.control.transitions import Transitions
from lfd.errors import InfeasibleError
from lfd.model import Mode, SplinePath
from lfd.motion import transforms
from lfd.reproduction.scene_tracking import SceneTracker

_PERIOD = 0.04  # seconds between looks at the scene
_BUDGET = 0.3  # of a tick, for planning in the background
_ALL_AT_ONCE = 200.0  # Hz up to which a tick has time for a whole update
# Changes of the path, in units of the tracking tolerance.
_DEADBAND = 0.01
_WORTH_PLANNING = 0.04
_MATTERS = 0.125  # a smaller one neither stops a motion, nor prolongs one that has ended
_INTERVALS_A_TICK = 50  # of the path, checked against the derivative limits
_STRETCHES = (1.0, 2.5, 6.0)


class SceneFollower:
    """Filters the scene, places the skill in it, and blends the reference into the new path.

    The active plan goes on until a new one has been checked. Where the placed path meets a limit or
    an obstacle, it is planned anew in the background.

    Attributes:
        is_active: Whether scenes are being given, and followed.
        lost: The phase to go back to, if an object that should move with the tool does not.
        failure: Why no motion fits the scene; empty if one does.
    """

    def __init__(
        self,
        mode: Mode,
        playing: Interpolator,
        transitions: Transitions,
        replanner: Replanner,
        error: TrackingError,
    ) -> None:
        assert mode.framing
        self._framing, self._tracker = mode.framing, SceneTracker(mode)
        self._playing, self._transitions = playing, transitions
        self._replanner, self._error = replanner, error
        self._every = max(round(_PERIOD * playing.rate), 1)
        scene = dict(zip(self._framing.names, self._framing.scene, strict=True))
        self._filter = SceneFilter(scene, self._every / playing.rate)
        self._seen: dict[str, Any] = {}
        self._wanted = self._applied = np.zeros_like(mode.mean)
        self._planning: tuple[TimeSliced[SplinePath], Array] | None = None
        self._stages: Iterator[None] = iter(())
        self._due, self._finished = 0, False
        self.is_active, self.failure = False, ""
        self.lost: float | None = None

    def step(self, frames: Mapping[str, Any] | None) -> None:
        """Take note of a scene, if there is one, and do this tick's share of the work."""
        playing = self._playing
        if frames is not None and not self._finished:
            if not self.is_active or not isinstance(frames, dict):
                self._framing.read(frames)  # refuses at once what is no scene
            self._seen.update(frames)
            self.is_active = True
        if not self.is_active or next(self._stages, True) is None:
            return
        if playing.tick >= self._due:
            self._due, self._stages = playing.tick + self._every, self._update()
            if next(self._stages, True) is None and playing.rate > _ALL_AT_ONCE:
                return
            for _ in self._stages:
                pass
        if self._planning:
            self._planning[0].advance(_BUDGET / playing.rate)

    def backlog(self, phase: float) -> Array:
        """How far the path for the present scene lies from the one that is played, at a phase."""
        if self._wanted is self._applied:
            return np.zeros(self._wanted.shape[1])
        basis = self._playing.reference.path.space.basis
        return np.asarray(basis.evaluate(self._wanted - self._applied, np.array([phase]))[0])

    def rewind(self) -> None:
        """Forget the lost object, since the motion has gone back to fetch it."""
        self.lost, self._stages, self._due = None, iter(()), 0

    def finish(self) -> None:
        """Follow the scene no more."""
        self.is_active, self._finished, self._planning = False, True, None

    def _update(self) -> Iterator[None]:
        playing, measured, phase = self._playing, self._error.measured, self._playing.phase
        given, self._seen = self._seen, {}
        seen = {name: frame.transform for name, frame in self._framing.read(given).items()}
        channels, names = self._tracker.channels, self._framing.names
        points, rotations = channels.read(measured[None])
        tool = transforms.from_pose(points[0], rotations[0] if channels.oriented else None)
        moved = [
            names[each.frame]
            for each in self._framing.manipulations
            if each.begin <= phase <= each.end
        ]
        scene = self._filter.update(seen, tool, moved)
        yield
        self._wanted = self._tracker.update(phase, scene, measured)
        self.lost = self._tracker.lost
        if self._planning and self._planning[0].future.done():
            yield from self._adopt_plan(*self._planning)
            return
        first = playing.reference.path.space.basis.span(np.array([phase]))[0]
        size = self._error.size((self._wanted - self._applied)[first:])
        if (
            size <= (_MATTERS if phase == 1 else _DEADBAND)
            or playing.paused
            or self.lost is not None
        ):
            playing.speed_up()
            return
        yield
        wanted, path = self._wanted, playing.reference.path
        change = self._replanner.keep_via_points(wanted - self._applied)
        path = SplinePath(path.space, path.coefficients + change)
        if self._transitions.constraints.admits_path(path, phase):
            yield
            yield from self._blend(path, wanted)
        elif size > _WORTH_PLANNING and not self._planning:
            self._planning = TimeSliced(partial(self._replanner.plan_path, path)), wanted

    def _adopt_plan(self, job: TimeSliced[SplinePath], wanted: Array) -> Iterator[None]:
        try:
            path = job.future.result()
        except InfeasibleError as error:
            if self._error.size(wanted - self._applied) > _MATTERS:
                self.failure = f"No motion fits the scene as it is now. {error}"
            self._planning = None
            return
        yield from self._blend(path, wanted)
        if self._applied is wanted or self._error.size(self._wanted - wanted) > _MATTERS:
            self._planning = None

    def _blend(self, path: SplinePath, wanted: Array) -> Iterator[None]:
        """Join an allowed path. If only the derivative limits forbid that, slow down first."""
        playing, transitions, clear = self._playing, self._transitions, False
        staged = playing.rate > _ALL_AT_ONCE
        if staged and transitions.speed_scaling.is_limited:
            moved = replace(playing.reference, path=path)
            yield from transitions.speed_scaling.survey(moved, playing.tau, _INTERVALS_A_TICK)
        for stretch in _STRETCHES:
            reference, scaling = playing.reference, playing.scaling
            now = playing.now + 3 * staged / playing.rate  # the tick at which this will be through
            blended = transitions.blend(reference, path, scaling.value(now), stretch)
            yield
            admitted = transitions.constraints.admits_offset(blended, scaling.value(now))
            yield
            allowed = admitted and transitions.speed_scaling.allows(blended, scaling, now)
            yield
            if playing.reference is not reference or playing.scaling is not scaling:
                return  # overtaken by another change; the next update starts afresh
            if allowed and abs(playing.now - now) < 1e-9:
                playing.follow(blended, scaling)
                self._applied = self._replanner.displacement = wanted
                return
            clear |= admitted
        if clear:
            playing.slow_down()
