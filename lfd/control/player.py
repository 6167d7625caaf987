"""The one source of set-points, for skills and recordings alike."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lfd.arrays import Array, positive
from lfd.constraints.limits import Limits
from lfd.constraints.obstacles import Obstacles
from lfd.constraints.via_points import ResolvedViaPoint, Via
from lfd.control.initial_plan import (
    NO_DERATING,
    Derating,
    InitialMotion,
    Scene,
    no_frames_error,
    place_at,
    plan_playback,
    plan_skill,
    refuse_request,
)
from lfd.control.interpolator import Interpolator, SetPoint
from lfd.control.looping import Looper
from lfd.control.manoeuvres import Manoeuvres
from lfd.control.recordings import check_length
from lfd.control.reference import Reference
from lfd.control.replanner import PendingViaPoints, Replan, Replanner
from lfd.control.scene_following import SceneFollower
from lfd.control.speed_scaling import SpeedScaling, speed_of, time_at
from lfd.control.supervisor import PATIENCE, Guard, Status, Supervisor
from lfd.control.tracking_error import LAGGING, LATENCY, TrackingError, shows_pressing
from lfd.control.transitions import Transitions
from lfd.errors import InfeasibleError, LfdError
from lfd.motion import Trajectory
from lfd.motion.values import Values
from lfd.primitives import MovementPrimitive, check_skill
from lfd.reproduction.cycles import check_endless, with_cycles
from lfd.reproduction.request import Request

if TYPE_CHECKING:
    from lfd.kinematics.solver import KinematicsLike

_TOP_SPEED = 100.0
_SUPERVISION = 0.01  # seconds between looks at the tracking error


class Player:
    """Plays a skill as ``reproduce`` gives it, or a recording, one step a tick.

    Told where the robot and the objects are, it closes the loop: it waits for the robot, rejoins
    after a push, acts at a keypoint only on arrival, follows objects and retries a missed grasp.
    It keeps no wall clock: each ``step`` advances it by ``1 / rate``.

    Args:
        skill: A recording is played from rest to rest without its noise, and takes no request.
        cycles: Of a repeating step. ``math.inf`` goes on until ``finish``, without the drift.
        current: Where the robot stands. The first step is there, and a straight lead-in follows.
        robot: As for ``reproduce``: set-points, ``current`` and ``measured`` are then its joints.
        frames: The scene to start in, as for ``step``. A ``"start"`` frame defaults to ``current``.
        tolerance: How far a channel may fall behind, beyond the demos' own tracking error, before
            the player waits. By default 8% of the motion's size, and 0.25 rad for a rotation.
        resume: False makes that a failure, after which the set-points come to rest for good.
        patience: Seconds of waiting at one place after which it fails. ``math.inf`` never does.
    """

    def __init__(
        self,
        skill: MovementPrimitive | Trajectory,
        via: Via = (),
        *,
        current: Values | None = None,
        rate: float = 1000.0,
        start: Values | None = None,
        goal: Values | None = None,
        duration: float | None = None,
        cycles: float | None = None,
        period: float | None = None,
        limits: Limits | None = None,
        obstacles: Obstacles = (),
        robot: KinematicsLike | None = None,
        frames: Scene | None = None,
        tolerance: float | None = None,
        resume: bool = True,
        patience: float = PATIENCE,
        derating: Derating = NO_DERATING,
    ) -> None:
        self.rate = positive(rate, "rate")
        guard = Guard(resume, np.inf if patience == np.inf else positive(patience, "patience"))
        tolerance = None if tolerance is None else positive(tolerance, "tolerance")
        asked: dict[str, Any] = {"start": start, "goal": goal, "duration": duration}
        presses = False
        if isinstance(skill, Trajectory):
            asked |= {"cycles": cycles, "period": period, "frames": frames}
            refuse_request({"via": via, **asked, "obstacles": () if robot else obstacles})
            initial = plan_playback(skill, limits, self.rate, derating, robot, obstacles, current)
        else:
            check_skill(skill, "Player")
            presses = any(map(shows_pressing, skill.modes))
            skill = skill if frames is None else place_at(skill, frames, current, robot)
            skill = with_cycles(skill, cycles, period, duration, endless=True)
            asked |= {"limits": limits, "obstacles": obstacles, "robot": robot, "current": current}
            request = Request.parse(skill, via, period=period, **asked)
            if cycles == np.inf:
                check_endless(request.via_points)
            initial = plan_skill(skill, request, derating)
        initial, here = initial.near(current)
        self.channels = initial.path.space.layout.names
        self._every, self._due = max(round(_SUPERVISION * self.rate), 1), 0
        self._error = TrackingError(
            initial.path, initial.prior, tolerance, self._every / self.rate, presses=presses
        )
        self._playing, transitions = self._start(
            initial, here, derating, in_scene=frames is not None
        )
        playing, mode = self._playing, initial.prior
        self._replanner = self._scene = None
        if mode and initial.posterior and initial.request:
            pending = PendingViaPoints(initial.posterior)
            self._replanner = Replanner(mode, initial.request, transitions, pending)
            if initial.source and initial.source.framing:
                self._scene = SceneFollower(
                    initial, playing, transitions, self._replanner, self._error, frames or {}
                )
        self._moves = Manoeuvres(playing, transitions)
        self._supervisor = Supervisor(playing, self._moves, self._error, self._scene, mode, guard)
        self._looper = None
        if initial.source and (cycle := initial.source.cycle):
            self._looper = Looper(
                cycle, playing, transitions, self._supervisor, endless=cycles == np.inf
            )
        self._is_supervised, self._measured_at = False, 0.0
        self._measured: Values | None = None

    def step(self, measured: Values | None = None, *, frames: Scene | None = None) -> SetPoint:
        """The next set-point. After the end it is the last pose, at rest.

        Args:
            measured: Where the robot is now: a dict of some channels, or a sequence of all.
            frames: The scene as seen now: a ``Frame`` for each name, or values under the demos' own
                channel names. What is left out, ``None`` or NaN stays as it was last seen.
        """
        if self._looper and self._playing.tick >= self._looper.due:
            self._looper.update()
        if measured is None and frames is None and not self._is_supervised:
            return self._playing.step()
        playing, self._is_supervised = self._playing, True
        if frames is not None and not self._scene:
            raise no_frames_error()
        if measured is not None:
            self._measured, self._measured_at = measured, playing.now
        if is_due := playing.tick >= self._due:
            self._due = playing.tick + self._every
            fresh = self._measured is not None and playing.now - self._measured_at < LATENCY
            self._error.update(
                playing.last.position, playing.phase, self._measured if fresh else None
            )
        if self._scene and self._supervisor.status is not Status.FAILED:
            self._scene.step(frames)
        if is_due or self._moves.is_planning:
            self._supervisor.update()
        return playing.step()

    @property
    def status(self) -> Status:
        """``"playing"``, ``"waiting"``, ``"retrying"``, ``"done"`` or ``"failed"``."""
        status = self._supervisor.status
        return Status.DONE if status is not Status.FAILED and self.done else status

    @property
    def reason(self) -> str:
        """Why it has failed; empty if it has not."""
        return self._supervisor.reason

    @property
    def done(self) -> bool:
        """Whether it has come to rest for good: at the end, or after a failure. See ``status``."""
        playing, supervisor = self._playing, self._supervisor
        if supervisor.reason:
            return playing.ended or playing.paused
        return playing.ended and supervisor.arrived

    @property
    def paused(self) -> bool:
        """Whether a ``speed`` of 0 has brought it to rest."""
        return self._playing.requested == 0 and self._playing.paused

    @property
    def lead_in(self) -> float:
        """Seconds from the first step to the start of the motion itself."""
        return self._playing.origin

    @property
    def in_lead_in(self) -> bool:
        """Whether the last step came before the start of the motion itself."""
        return self._playing.tau < -1e-9

    @property
    def speed(self) -> float:
        """1 is as planned and 0 is a pause. A change is eased in, and never breaks the limits."""
        return self._playing.requested

    @speed.setter
    def speed(self, speed: float) -> None:
        if (np.ndim(speed) or speed != 0) and positive(speed, "speed") > _TOP_SPEED:
            raise LfdError(f"speed is a factor from 0 to {_TOP_SPEED:g}, not {speed}.")
        if speed != self.speed:
            self._playing.set_speed(requested=float(speed))

    def finish(self) -> None:
        """Leave the repeating step at the end of a cycle, and play the rest. Keep calling ``step``.

        A motion that has no such step, or is past it, goes on as it is.
        """
        if self._looper:
            self._looper.finish()

    def replan(self, via: Via = None, *, goal: Values | None = None) -> None:
        """Head for a new goal or new via-points, with no jump up to the acceleration.

        Limits and obstacles stay, and so do the via-points ahead unless ``via`` replaces them. The
        motion slows down or goes on for longer if that is what it takes.

        Args:
            via: Their times count from the end of the lead-in.

        Raises:
            InfeasibleError: If the request cannot be met from here, as when an object is being
                released at the old goal. The old plan goes on.
        """
        replanner, playing = self._replanner, self._playing
        if replanner is None:
            raise LfdError("A recording is played as it is. To replan, fit a model to it.")
        if self._scene and self._scene.is_active and self._scene.in_poses:
            raise LfdError("A robot that follows a scene takes no replan. Move the frame instead.")
        points = replanner.resolve(self.channels, via, goal)
        for point in () if playing.ended else (p for p in points if p.phase == 1):
            missed = replanner.missed_shift(playing.reference, playing.phase, point)
            if self._error.size(missed) > LAGGING:
                raise InfeasibleError(
                    f"It is too late for {point.label}: the release at the old one has begun. "
                    "The old plan goes on."
                )
        playing.settle()
        found = Replan(
            playing.reference, playing.scaling, replanner.pending, replanner.junction, playing.pace
        )
        if len(points) > (goal is not None):
            found = replanner.through(found, playing.now, [*map(self._in_nominal_time, points)])
        else:
            if via is not None:
                found = replanner.drop_via_points(found)
            if points:
                found = replanner.to_goal(
                    found, playing.now, points[0], self.speed * playing.override
                )
        playing.ended &= found.reference is playing.reference
        playing.follow(found.reference, found.scaling)
        replanner.pending, replanner.junction = found.pending, found.junction
        playing.pace = found.pace
        playing.goal_shift = found.reference.offset.final[0]
        # A release has to wait for a move that was added to the path.
        self._is_supervised |= self._supervisor.has_gates_ahead and bool(playing.goal_shift.any())

    def preview(self) -> Trajectory:
        """All the set-points still to come, if nothing changes. Of endless cycles, a few."""
        playing = self._playing
        playing.settle()
        end = time_at(playing.scaling, playing.now, np.array([playing.reference.end])).item()
        end = playing.scaling.end if speed_of(playing.scaling) == 0 else end
        check_length(end - playing.now, self.rate)
        last = max(int(np.ceil(end * self.rate - 1e-6)), playing.tick + 1)
        time = np.arange(playing.tick, last + 1) / self.rate
        position, velocity, acceleration = playing.sample(time)[0]
        kinds = playing.reference.path.space.layout.kinds
        return Trajectory(
            time, position, self.channels, velocity=velocity, acceleration=acceleration, kinds=kinds
        )

    def _start(
        self, initial: InitialMotion, here: Array, derating: Derating, *, in_scene: bool
    ) -> tuple[Interpolator, Transitions]:
        """The motion from where the robot stands, and what checks any change of it."""
        reference = Reference.of(initial.path, initial.law)
        speed_scaling = SpeedScaling(reference, initial.limits, initial.tool)
        transitions = Transitions(
            reference,
            initial.scale,
            speed_scaling,
            initial.constraints(),
            derating.lead_in_velocity,
        )
        away = initial.path.space.encode(here[None], np.zeros(1))[0] - reference.point(0.0)
        if np.abs(away).max(initial=0.0) > 1e-12:
            # A robot that is on track in a scene needs no move of its own before the motion.
            on_track = in_scene and self._error.size(away + self._error.lead(0.0)) <= 1
            reference = transitions.start(reference, away, blend=on_track)
        playing = Interpolator(reference, speed_scaling, here, self.rate)
        if initial.tool and (top := speed_scaling.top_speed(reference, 0.0)) < 1 - 1e-3:
            playing.set_speed(pace=top)  # the tool's limits, where the joints' changed the timing
        return playing, transitions

    def _in_nominal_time(self, point: ResolvedViaPoint) -> ResolvedViaPoint:
        """A via-point whose time and velocity are those at speed 1."""
        scaling, now = self._playing.scaling, self._playing.now
        if point.time is None and not point.has_velocity:
            return point
        if speed_of(scaling) == 0:
            raise InfeasibleError(f"A paused player cannot promise {point.label}.")
        if point.time is None:
            return point._replace(velocity=point.velocity / speed_of(scaling))
        tau, speed, _ = scaling.state(max(self._playing.origin + point.time, now))[:, 0]
        return point._replace(time=max(tau, 0.0), velocity=point.velocity / max(speed, 1e-9))
