"""Keeping the reference on objects that move, a little work in each tick."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from lfd.arrays import Array
from lfd.control.initial_plan import InitialMotion
from lfd.control.interpolator import ALL_AT_ONCE, Interpolator
from lfd.control.replanner import Replanner
from lfd.control.scene_filter import SceneFilter
from lfd.control.time_slicing import in_background
from lfd.control.tracking_error import ARRIVED, TrackingError
from lfd.control.transitions import Transitions
from lfd.errors import InfeasibleError
from lfd.model import SplinePath
from lfd.motion import transforms
from lfd.reproduction.scene_tracking import SceneTracker

_GRACE_PERIOD = 0.3  # seconds without a motion that fits the scene, which noise may explain
_PERIOD = 0.04  # seconds between looks at the scene
# Changes of the path, in units of the tracking tolerance.
_DEADBAND = 0.01
_WORTH_PLANNING = 0.04
_INTERVALS_A_TICK = 50  # of the path, checked against the derivative limits
_STRETCHES = (1.0, 2.5, 6.0)  # of a blend's duration, to try in turn
_IDLE = 2  # times as long as a plan took: noise then keeps the planner busy a third of the time
_SHRINK, _GROW = 0.95, 1.6  # of the time allowed for a check, if it was enough and if it was not
_STAGES = 3  # ticks from making a blend to its start

Stages: TypeAlias = Iterator[bool]
"""Work in parts. After each it yields whether the next has to wait for a later tick."""


class SceneFollower:
    """Filters the scene, places the skill in it, and blends the reference into the new path.

    The active plan goes on until a new one has been checked. Where the placed path meets a limit or
    an obstacle, it is planned anew in the background.

    Args:
        first: The scene that the motion was planned in.

    Attributes:
        is_active: Whether scenes are being given, and followed.
        lost: The phase to go back to, if an object that should move with the tool does not.
        failure: Why no motion fits the scene; empty if one does.
    """

    def __init__(
        self,
        initial: InitialMotion,
        playing: Interpolator,
        transitions: Transitions,
        replanner: Replanner,
        error: TrackingError,
        first: Mapping[str, Any],
    ) -> None:
        mode = initial.source
        assert mode
        assert mode.framing
        self._initial, self._framing, self._tracker = initial, mode.framing, SceneTracker(mode)
        self._playing, self._transitions = playing, transitions
        self._replanner, self._error, self._basis = replanner, error, mode.basis
        pose_error = TrackingError(mode.path, mode, None, 1.0) if initial.in_poses else error
        self._size = pose_error.size
        self._every = max(round(_PERIOD * playing.rate), 1)
        self._staged = playing.rate > ALL_AT_ONCE
        scene = dict(zip(self._framing.names, self._framing.scene, strict=True))
        axis = mode.space.layout.plain.index(self._tracker.channels.position[0])
        noise = ARRIVED * pose_error.tolerance[axis]
        self._filter = SceneFilter(scene, self._every / playing.rate, noise)
        self._seen: dict[str, Any] = {}
        # How many more readings each frame needs before its pose is known.
        known = self._framing.read(first)
        self._unknown = {name: self._filter.delay for name in scene if name not in known}
        self._sought = self._framing.mentioned(first)
        self._held = [each for each in mode.keypoints if each.holds]
        self._required = self._applied = np.zeros_like(mode.mean)
        self._reading: Stages | None = None
        self._adapting: Stages | None = None
        self._due, self._suspended_until, self._finished = 0, 0, False
        self._idle_until = 0  # the tick before which only a change that matters is planned for
        self._refused_since = np.inf
        self._check_seconds = _PERIOD  # seconds that the check of a blend is expected to take
        self.in_poses = initial.in_poses
        self.is_active, self.failure = False, ""
        self.lost: float | None = None

    def step(self, frames: Mapping[str, Any] | None) -> None:
        """Take note of a scene, if there is one, and do this tick's share of the work."""
        if frames is not None and not self._finished:
            if not self.is_active or not isinstance(frames, dict):
                self._framing.read(frames)  # refuses at once what is no scene
            self._seen.update(frames)
            self.is_active = True
        if not self.is_active:
            return
        if self._playing.tick >= self._due:
            self._due, self._reading = self._playing.tick + self._every, self._read_scene()
        if self._reading:
            self._reading = self._advance(self._reading)
            if self._staged:
                return
        if self._adapting:
            self._adapting = self._advance(self._adapting)

    @property
    def is_settling(self) -> bool:
        """Whether an object that stopped short of its place is still being brought there."""
        return self.is_active and self._tracker.is_settling

    def awaited(self, phase: float) -> str | None:
        """The frame of the keypoint nearest a phase, if it is looked for and was never seen."""
        if not (self.is_active and (missing := self._sought & self._unknown.keys())):
            return None
        nearest = min(self._held, key=lambda each: abs(each.middle - phase), default=None)
        return nearest.frame if nearest and nearest.frame in missing else None

    def backlog(self, phase: float) -> float:
        """How far the path for the present scene lies from the played one, in tolerances."""
        if self.awaited(phase):
            return np.inf
        if self._required is self._applied:
            return 0.0
        return self._size(self._basis.evaluate(self._required - self._applied, np.array([phase])))

    def suspend(self) -> None:
        """Begin no blend for a moment."""
        self._suspended_until = self._playing.tick + self._every

    def rewind(self) -> None:
        """Forget the lost object, since the motion has gone back to fetch it."""
        self.lost, self._adapting, self._due = None, None, 0

    def finish(self) -> None:
        """Follow the scene no more."""
        self.is_active, self._finished, self._adapting = False, True, None

    def _advance(self, stages: Stages) -> Stages | None:
        """Do one stage, or all that need not wait if a tick is long; return what is left."""
        for waits in stages:
            if waits or self._staged:
                return stages
        return None

    def _read_scene(self) -> Stages:
        """Filter what has been seen, and find the path's displacement for it."""
        playing, framing, phase = self._playing, self._framing, self._playing.phase
        given, self._seen = self._seen, {}
        seen = {name: frame.transform for name, frame in framing.read(given).items()}
        measured, channels = self._initial.as_taught(self._error.measured), self._tracker.channels
        points, rotations = channels.read(measured[None])
        tool = transforms.from_pose(points[0], rotations[0] if channels.oriented else None)
        moved = [framing.names[m.frame] for m in framing.manipulations if m.begin <= phase <= m.end]
        scene = self._filter.update(seen, tool, moved)
        yield False
        sent = self._initial.as_taught(playing.last.position)
        self._required = self._tracker.update(phase, scene, measured, self._filter.in_world, sent)
        self.lost = self._tracker.lost
        if self._unknown:
            self._sought |= framing.mentioned(given)
            left = {name: count - (name in seen) for name, count in self._unknown.items()}
            self._unknown = {name: count for name, count in left.items() if count}
        if self._adapting or playing.paused or playing.is_off_path or self.lost is not None:
            return
        span = self._basis.span(np.array([phase]))[0]
        size = self._size((self._required - self._applied)[span:])
        if size <= ARRIVED:
            self._refused_since = np.inf
        if size > (ARRIVED if phase == 1 else _DEADBAND):
            self._adapting = self._adapt(self._required, size)
        playing.speed_up()

    def _adapt(self, displacement: Array, size: float) -> Stages:
        """Find an allowed path for a displacement, and join it."""
        playing, constraints = self._playing, self._transitions.constraints
        path, find = playing.reference.path, partial(self._initial.plan_again, displacement)
        if not self.in_poses:
            change = self._replanner.keep_via_points(displacement - self._applied)
            path = SplinePath(path.space, path.coefficients + change)
            if not constraints.is_slow and constraints.admits_path(path, playing.phase):
                yield False
                yield from self._blend(path, displacement)
                return
            find = partial(self._replanner.plan_path, path)
        began = playing.tick
        if size <= (ARRIVED if began < self._idle_until else _WORTH_PLANNING):
            return
        try:
            path = yield from in_background(find, playing.rate)
        except InfeasibleError as error:
            self._refused_since = min(self._refused_since, playing.now)
            if playing.now - self._refused_since >= _GRACE_PERIOD:
                self.failure = f"No motion fits the scene as it is now. {error}"
            return
        while True:  # a plan is costly, so it is kept for as long as the scene is much the same
            yield from self._blend(path, displacement)
            self._idle_until = playing.tick + _IDLE * (playing.tick - began)
            if self._applied is displacement or self._size(self._required - displacement) > ARRIVED:
                return
            yield from [True] * self._every

    def _blend(self, path: SplinePath, displacement: Array) -> Stages:
        """Join an allowed path. If only the derivative limits forbid that, slow down first."""
        playing, transitions, clear = self._playing, self._transitions, False
        if self._staged and transitions.speed_scaling.is_limited:
            moved = replace(playing.reference, path=path)
            for _ in transitions.speed_scaling.survey(moved, playing.tau, _INTERVALS_A_TICK):
                yield False
        slow = transitions.constraints.is_slow
        for stretch in _STRETCHES:
            reference, scaling = playing.reference, playing.scaling
            # The blend begins at the tick by which its checks will be through.
            delay = round(self._check_seconds * playing.rate) if slow else _STAGES * self._staged
            tick, now = playing.tick + delay, playing.now + delay / playing.rate
            blended = transitions.blend(reference, path, scaling.value(now), stretch)
            yield False
            check = partial(transitions.constraints.admits_offset, blended, scaling.value(now))
            admitted = (yield from in_background(check, playing.rate)) if slow else check()
            yield False
            allowed = admitted and transitions.speed_scaling.allows(blended, scaling, now)
            factor = _SHRINK if playing.tick <= tick else _GROW
            self._check_seconds = max(factor * self._check_seconds, _PERIOD)
            while allowed and playing.tick < tick:
                self._due = max(self._due, playing.tick + 2)  # that tick must not go to looking
                yield True
            changed = playing.reference is not reference or playing.scaling is not scaling
            if changed or not self._may_blend or (allowed and playing.tick > tick):
                return
            if allowed:
                playing.follow(blended, scaling)
                self._applied, self._refused_since = displacement, np.inf
                self._replanner.displacement = 0.0 if self.in_poses else displacement
                return
            clear |= admitted
        if clear:
            playing.slow_down()

    @property
    def _may_blend(self) -> bool:
        playing = self._playing
        is_busy = playing.is_searching or playing.is_off_path or playing.paused
        return not is_busy and playing.tick >= self._suspended_until
