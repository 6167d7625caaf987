"""Closed-loop execution: wait for the robot, act only on arrival, rejoin, retry or give up."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import replace
from enum import StrEnum
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from lfd.arrays import Array
from lfd.control.gates import REACTION, Gate, find_gates
from lfd.control.interpolator import Interpolator
from lfd.control.reference import Reference
from lfd.control.scene_following import SceneFollower
from lfd.control.time_slicing import in_background
from lfd.control.tracking_error import ARRIVED, LAGGING, TrackingError
from lfd.control.transitions import Transitions
from lfd.errors import InfeasibleError
from lfd.model import Mode
from lfd.motion.timing import TimeLaw

MOST_RETRIES = 2
_SPEEDS = (1.0, 0.7, 0.5)  # of each try; one that repeated the last would fail as that did

_WHILE_LAGGING = 0.5  # of the planned pace
_SLOWEST = 0.05  # of the planned pace

# Tracking errors, in units of the tolerance.
_STEADY = 0.03  # an error that changes by less than this has stopped shrinking
_CONTACT = 2.0  # a steady one below this is taken for contact, in a skill that was shown pressing

# Seconds.
_SETTLING = 0.25  # for which an error must be steady; and for the scene to be seen after the end
_CONTACT_SETTLING = 4  # times as long, before an error is put down to contact
_RAMPS = REACTION * 2.0 ** np.arange(6)  # to try, in going on from rest


class Status(StrEnum):
    """What a player is doing. Each equals its own name in lower case."""

    PLAYING = "playing"
    WAITING = "waiting"
    RETRYING = "retrying"
    DONE = "done"
    FAILED = "failed"


class Guard(NamedTuple):
    """When a player gives up on a robot that does not follow.

    Args:
        resume: Whether to wait for one that is beyond the tolerance, and to go on afterwards.
        patience: The most seconds that any wait may take.
    """

    resume: bool
    patience: float


class _FailedError(Exception):
    """Why the task cannot be finished."""


class Supervisor:
    """A state machine, written as a generator that takes one step in each ``update``.

    Attributes:
        arrived: Whether the motion may count as done when its reference ends.
        is_planning: Whether it has work in the background, and so wants an update in each tick.
    """

    def __init__(
        self,
        playing: Interpolator,
        transitions: Transitions,
        error: TrackingError,
        scene: SceneFollower | None,
        mode: Mode | None,
        guard: Guard,
    ) -> None:
        self._playing, self._transitions, self._error = playing, transitions, error
        self._scene, self._guard, self._law = scene, guard, playing.reference.law
        self._gates = find_gates(mode, playing, error) if mode else []
        self._next, self._start = 0, playing.last.position  # the next of the gates
        self._on_track = 0.0, playing.last.position  # the last such phase, and the robot there
        self._waiting_since, self._retries = np.inf, dict[float, int]()
        self.status, self.reason, self.arrived = Status.PLAYING, "", True
        self._steps, self.is_planning = self._run(), False

    @property
    def has_gates_ahead(self) -> bool:
        """Whether a keypoint is still to be passed."""
        return self._next < len(self._gates)

    @property
    def is_steady(self) -> bool:
        """Whether the motion runs as planned: it neither waits, nor stops, nor gets going again."""
        playing, law = self._playing, self._playing.reference.law
        planned = law is self._law or (len(law.knots) > 2 and playing.tau >= law.knots[1, 0])
        return self.status is Status.PLAYING and planned and playing.held_until <= playing.tau

    def skip_to(self, phase: float) -> None:
        """Take note that the motion goes on from the same place in another cycle."""
        self._next = sum(gate.phase <= phase for gate in self._gates)
        self._on_track = phase, self._playing.last.position
        self._playing.hold_switches(0.0)

    @property
    def _is_lost(self) -> bool:
        """Whether an object has not come along, although the robot is where it should be."""
        return bool(
            self._scene
            and self._scene.lost is not None
            and self._error.miss <= 1 + self._error.slack
        )

    @property
    def _n_tries(self) -> int:
        """How many tries have failed, since the last phase that was gone back to."""
        gone_back = [phase for phase in self._retries if phase <= self._playing.phase]
        return self._retries[max(gone_back)] if gone_back else 0

    def update(self) -> None:
        """React to the latest tracking error and scene."""
        playing = self._playing
        if playing.requested == 0:  # the caller's own pause is no wait
            self._waiting_since = np.inf
        if self.status is not Status.FAILED:
            try:
                self._check()
                if playing.requested:
                    next(self._steps)
            except (_FailedError, InfeasibleError) as failure:
                self.status, self.reason = Status.FAILED, str(failure)
        if self.status is Status.FAILED:
            playing.hold_switches()
            self._override(0.0)

    def _check(self) -> None:
        if self._scene and self._scene.failure:
            raise _FailedError(self._scene.failure)
        waited = self._playing.now - self._waiting_since > self._guard.patience
        if waited and self._scene and (frame := self._scene.awaited(self._playing.phase)):
            raise _FailedError(f"The frame {frame!r} was not seen in {self._guard.patience:g} s.")
        if waited and self._error.miss <= ARRIVED:
            raise _FailedError(f"The scene did not come to rest in {self._guard.patience:g} s.")
        if waited or (self._error.lag > 1 and not self._guard.resume):
            raise _FailedError(
                f"The robot stopped following at {self._playing.now:.2f} s: "
                f"{self._error.describe(self._playing.last.position)}. Look for a collision or a "
                "protective stop, or lower the speed."
            )

    def _run(self) -> Iterator[None]:
        playing, error, scene = self._playing, self._error, self._scene
        ended_at = np.inf
        while True:
            if playing.tau >= playing.reference.law.knots[0, 0]:  # any way back has been made
                self.status, error.allowance = Status.PLAYING, 0 * error.allowance
            elif self.status is Status.WAITING:
                self.status = Status.PLAYING
            if scene and scene.lost is not None and self._is_lost:
                yield from self._retry(scene.lost)
            elif error.lag > 1:
                yield from self._wait()
            elif self.has_gates_ahead and self._is_due(gate := self._gates[self._next]):
                if playing.held_until == np.inf:  # it has been brought back to the gate
                    yield from self._pass(gate)
                elif playing.phase >= gate.phase:
                    self._next += 1
                    continue
                elif self._remaining(gate) > gate.within:
                    yield from self._stop_at(gate)
            elif playing.ended:
                missed = error.miss > ARRIVED and not self.arrived
                if missed and not (yield from self._await_arrival(Gate(1.0, playing.tau))):
                    continue
                ended_at = (
                    playing.now if scene and scene.is_settling else min(ended_at, playing.now)
                )
                self.arrived = (
                    not (scene and scene.is_active) or playing.now >= ended_at + _SETTLING
                )
                if scene and self.arrived:
                    scene.finish()
                yield
                continue
            ended_at = np.inf
            self.arrived = error.miss <= ARRIVED and not (scene and scene.is_active)
            if error.lag <= LAGGING:
                self._on_track = playing.phase, error.measured
            if error.lag <= 1:
                speed = _SPEEDS[min(self._n_tries, MOST_RETRIES)]
                self._override(_WHILE_LAGGING if error.lag > LAGGING else speed)
            yield

    def _is_due(self, gate: Gate) -> bool:
        """Whether it is time to choose between passing a gate and stopping there."""
        playing = self._playing
        return playing.held_until == np.inf or gate.tau - playing.tau <= gate.notice

    def _remaining(self, gate: Gate) -> float:
        """How far the robot is from its set-point, or that from its place in the present scene."""
        playing, offset = self._playing, self._playing.reference.offset
        stopped = playing.held_until == np.inf  # then the nominal time runs on
        left, when = 0 * playing.goal_shift, playing.tau if stopped else max(gate.tau, playing.tau)
        if offset.end > when:
            value, velocity, _ = offset.state(when)
            left = np.abs(value - offset.final[0]) + _SETTLING * np.abs(velocity)
        backlog = self._scene.backlog(gate.phase) if self._scene else 0.0
        return max(self._error.miss, self._error.size(left) + backlog)

    def _stop_at(self, gate: Gate) -> Iterator[None]:
        """Come to rest at a gate; where the limits leave no room for that, brake and go back."""
        self._playing.hold_switches()
        if not self._follow_law(gate.stop(self._playing.reference.law, self._playing.tau)):
            yield from self._brake()
            yield from self._move_to(TimeLaw.held(gate.phase, gate.tau))
        yield from self._pass(gate)

    def _pass(self, gate: Gate) -> Iterator[None]:
        """Go on from a gate once the robot has arrived there."""
        playing = self._playing
        while playing.tau < playing.reference.law.duration:
            if self._error.lag > 1:
                return (yield from self._wait())
            self._override(1.0)
            yield
        if (yield from self._await_arrival(gate)):
            self._next += 1
            yield from self._go_on(gate.phase)
            playing.hold_switches(gate.tau)  # a gripper loses as much time as the ramp does

    def _await_arrival(self, gate: Gate) -> Generator[None, None, bool]:
        """Wait until the robot is at a gate, or is near it and comes no nearer."""
        least, since = np.inf, 0.0
        while (remaining := self._remaining(gate)) > ARRIVED:
            if remaining < least - _STEADY:
                least, since = remaining, self._playing.now
            waited = (self._playing.now - since) / _SETTLING
            if (remaining <= LAGGING and waited >= 1) or (
                self._in_contact(remaining) and waited >= _CONTACT_SETTLING
            ):
                break
            self._begin_waiting()
            if self._error.lag > 1:
                yield from self._wait()
                return False
            if self._is_lost:
                return False
            yield
        self._waiting_since = np.inf
        return True

    def _wait(self) -> Iterator[None]:
        """Brake, and wait for the robot. If it was pushed away, fetch it from where it stands."""
        playing, error = self._playing, self._error
        phase, stood = self._on_track
        held_until = playing.held_until
        playing.hold_switches()
        steady, fetched = _Steadiness(), False
        if self._next and phase < self._gates[self._next - 1].closing:
            # A gripper that closes on the move would be shut before it got there.
            self._next -= 1
            held_until = np.inf
            playing.hold_switches(
                position=self._with_gripper_open(np.nextafter(self._gates[self._next].phase, 0))
            )
        while error.lag > 1 or (fetched and not playing.paused):
            self._begin_waiting()
            self._override(0.0)
            stands = playing.paused and steady.update(error.lag, playing.now) and error.lag > 1
            if stands and self._was_pushed(stood) and (yield from self._fetch()):
                stood, fetched = error.measured, True
            elif stands and not fetched and self._in_contact(error.lag + error.slack):
                error.slack = _CONTACT - LAGGING
            yield
        self._waiting_since = np.inf
        gate = self._gates[self._next].phase if self.has_gates_ahead else np.inf
        if fetched or playing.phase >= gate or held_until == np.inf:
            yield from self._brake()
            passed = self._gates[self._next - 1].phase if self._next else 0.0
            back = phase if fetched and held_until < np.inf else playing.phase
            yield from self._rejoin(max(min(back, gate), passed))
        else:
            playing.hold_switches(held_until)

    def _fetch(self) -> Generator[None, None, bool]:
        """Move the set-point to the robot, so that nothing pulls at it when it is let go."""
        playing, reference, phase = self._playing, self._playing.reference, self._playing.phase
        here, at = reference.point(playing.tau), np.array([phase])
        there = reference.path.space.encode(self._error.measured[None], at)[0]
        there = np.where(np.isinf(self._error.tolerance), here, there)
        there = self._transitions.constraints.clip(there)
        held = Reference.of(
            reference.path, TimeLaw.held(phase), there - reference.path.coordinates(at)[0]
        )
        try:
            yield from self._restart(held, here - there)
        except InfeasibleError:  # there is no way round an obstacle
            return False
        while not playing.ended:
            self._override(1.0)
            yield
        return True

    def _retry(self, phase: float) -> Iterator[None]:
        """Let go, go back to before a grasp, and play on from there."""
        self._waiting_since = np.inf
        self._retries[phase] = self._retries.get(phase, 0) + 1
        if self._retries[phase] > MOST_RETRIES:
            raise _FailedError(
                f"The object did not come along in {MOST_RETRIES + 1} tries. Check the gripper, "
                "and the pose that is given for the object."
            )
        playing, self.status, self.arrived = self._playing, Status.RETRYING, False
        playing.hold_switches()
        yield from self._brake()
        self._next = sum(gate.phase <= phase for gate in self._gates)
        self._error.allowance = np.abs(self._error.lead(playing.phase))  # it may still be pressing
        yield from self._rejoin(phase)
        playing.hold_switches(
            float(playing.reference.law.knots[0, 0]), self._with_gripper_open(phase)
        )
        if self._scene:
            self._scene.rewind()

    def _with_gripper_open(self, phase: float) -> Array:
        """The channels at a phase, with a switch opened further if it stood so at the start."""
        path = self._playing.reference.path
        position = path.position(np.array([phase]))[0]
        for column, levels in path.space.layout.switches.items():
            if (self._start[column] - position[column]) * (2 * position[column] - sum(levels)) > 0:
                position[column] = self._start[column]
        return np.asarray(position)

    def _rejoin(self, phase: float) -> Iterator[None]:
        """From rest, move to the path at a phase, and play on."""
        if self.has_gates_ahead and self._gates[self._next].phase == phase:
            yield from self._move_to(TimeLaw.held(phase, self._gates[self._next].tau))
        else:
            path, speed_scaling = self._playing.reference.path, self._playing.speed_scaling
            top = min(
                speed_scaling.top_speed(
                    Reference.of(path, self._law), self._law.time_at(phase).item()
                ),
                1.0,
            )
            for ramp in _RAMPS[1:].tolist():  # the shortest that does not slow all that follows
                law = self._law.resumed(phase, ramp)
                if speed_scaling.top_speed(Reference.of(path, law), law.knots[0, 0]) >= 0.95 * top:
                    break
                yield
            yield from self._move_to(law)
            self._playing.hold_switches(float(self._playing.reference.law.knots[0, 0]))

    def _move_to(self, law: TimeLaw) -> Iterator[None]:
        playing, reference = self._playing, self._playing.reference
        here = reference.path.space.encode(playing.last.position[None], law.knots[:1, 1])[0]
        target = Reference.of(reference.path, law, playing.goal_shift)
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

    def _go_on(self, phase: float) -> Iterator[None]:
        """Leave a gate at the first ramp that the limits allow, slowing down until one does."""
        playing = self._playing
        while self._transitions.constraints.is_slow and playing.reference.offset.end > playing.tau:
            if self._scene:
                self._scene.suspend()
            yield
        while True:
            for ramp in _RAMPS.tolist():
                law = self._law.resumed(phase, ramp)
                if self._follow_law(law, law.knots[0, 0] - self._playing.tau):
                    self._waiting_since = np.inf
                    return
                yield
            self._begin_waiting()
            if self._playing.pace > _SLOWEST:
                self._playing.slow_down()

    def _follow_law(self, law: TimeLaw, shift: float = 0.0) -> bool:
        """Go on under another time law, whose times are later by ``shift``, if that is allowed."""
        playing = self._playing
        reference = replace(
            playing.reference, law=law, offset=playing.reference.offset.delayed(shift)
        )
        scaling = playing.scaling.raised(shift)
        unchecked = (
            self._transitions.constraints.is_slow and playing.reference.offset.end > playing.tau
        )
        if unchecked or playing.is_searching:
            return False
        allowed = self._transitions.allows(reference, scaling, playing.now)
        if allowed:
            playing.follow(reference, scaling)
        return allowed

    def _brake(self) -> Iterator[None]:
        while not self._playing.paused:
            self._override(0.0)
            yield

    def _override(self, factor: float) -> None:
        if self._playing.override != factor:
            self._playing.set_speed(REACTION, override=factor)

    def _in_contact(self, error: float) -> bool:
        """Whether a steady error is more likely the work than a fault. Waiting would not end it."""
        return self._error.presses and self._guard.resume and error < _CONTACT

    def _begin_waiting(self) -> None:
        self.status, self.arrived = Status.WAITING, False
        self._waiting_since = min(self._waiting_since, self._playing.now)

    def _was_pushed(self, stood: Array) -> bool:
        """Whether the robot has left a place, and not for its set-point as one that lags does."""
        space, at = self._playing.reference.path.space, np.full(3, self._playing.phase)
        positions = np.array([stood, self._error.measured, self._playing.last.position])
        then, now, set_point = space.encode(positions, at)
        size = self._error.size
        return size(now - then) > 1 and size(now - set_point) > size(then - set_point)


class _Steadiness:
    """Whether an error has stayed the same for ``_SETTLING`` seconds."""

    def __init__(self) -> None:
        self._error, self._since = np.inf, np.inf

    def update(self, error: float, now: float) -> bool:
        if abs(error - self._error) > _STEADY:
            self._error, self._since = error, now
        return now - self._since >= _SETTLING
