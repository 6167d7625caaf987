"""Closed-loop execution: wait for the robot, act only on arrival, rejoin, retry or give up."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.control.gates import Gate, find_gates
from lfd.control.interpolator import Interpolator
from lfd.control.manoeuvres import Manoeuvres
from lfd.control.scene_following import SceneFollower
from lfd.control.tracking_error import ARRIVED, LAGGING, SETTLING, Steadiness, TrackingError
from lfd.control.trail import Trail
from lfd.errors import InfeasibleError
from lfd.model import Mode

PATIENCE = 5.0
"""Seconds of waiting, for the robot or for the scene, after which a motion fails by default."""

_SPEEDS = (1.0, 1.0, 0.7)  # of each try: the demos' own works best, but not where it failed twice
_WHILE_LAGGING = 0.5  # of the planned pace
_SLOWEST = 0.05  # of the planned pace
_CONTACT = 2.0  # tolerances: a steady error below this is contact, in a skill shown pressing
_CONTACT_SETTLING = 1.0  # seconds before an error at a gate is put down to contact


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
        patience: The most seconds to wait at one place, in all.
    """

    resume: bool
    patience: float


class _FailedError(Exception):
    """Why the task cannot be finished."""


class Supervisor:
    """A state machine, written as a generator that takes one step in each ``update``.

    Attributes:
        arrived: Whether the motion may count as done when its reference ends.
    """

    def __init__(
        self,
        playing: Interpolator,
        moves: Manoeuvres,
        error: TrackingError,
        scene: SceneFollower | None,
        mode: Mode | None,
        guard: Guard,
    ) -> None:
        self._playing, self._moves, self._error = playing, moves, error
        self._scene, self._guard = scene, guard
        self._gates = find_gates(mode, playing, error) if mode else []
        self._earliest = 0.0 if mode else 1.0  # a recording has no gates to keep a grasp shut
        self._next = 0  # the index of the next gate
        self._at_gate = False  # whether the reference ends at that gate, to wait for the robot
        self._start = playing.last.position
        self._trail = Trail(playing, error)
        self._waited, self._waited_at = 0.0, 0.0  # the seconds, and the furthest phase
        self._updated_at, self._ended_at = 0.0, np.inf
        self._retries: dict[float, int] = {}  # by the phase that was gone back to
        self.status, self.reason, self.arrived = Status.PLAYING, "", True
        self._steps = self._run()

    @property
    def has_gates_ahead(self) -> bool:
        """Whether a keypoint is still to be passed."""
        return self._next < len(self._gates)

    @property
    def is_steady(self) -> bool:
        """Whether the motion runs as planned: it neither waits, nor stops, nor gets going again."""
        switching = self._playing.held_until <= self._playing.tau
        return self.status is Status.PLAYING and self._moves.is_as_planned and switching

    def skip_to(self, phase: float) -> None:
        """Take note that the motion goes on from the same place in another cycle."""
        self._next = sum(gate.phase <= phase for gate in self._gates)
        self._trail.restart(phase)
        self._waited = self._waited_at = 0.0
        self._playing.hold_switches(0.0)

    def update(self) -> None:
        """React to the latest tracking error and scene."""
        playing = self._playing
        if self.status is Status.WAITING and playing.requested and not self._moves.is_fetching:
            self._waited += playing.now - self._updated_at
        self._updated_at = playing.now
        if self.status is not Status.FAILED:
            try:
                self._check()
                if playing.requested:
                    next(self._steps)
            except (_FailedError, InfeasibleError) as failure:
                self.status, self.reason = Status.FAILED, str(failure)
        if self.status is Status.FAILED:
            playing.hold_switches()
            self._moves.override(0.0)

    def _check(self) -> None:
        if self._scene and self._scene.failure:
            raise _FailedError(self._scene.failure)
        waited = self._waited > self._guard.patience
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
        playing, error = self._playing, self._error
        while True:
            if playing.tau >= playing.reference.law.knots[0, 0]:  # any way back has been made
                self.status, error.allowance = Status.PLAYING, 0 * error.allowance
            elif self.status is Status.WAITING:
                self.status = Status.PLAYING
            gate = self._gate_ahead()
            if (phase := self._lost()) is not None:
                yield from self._retry(phase)
            elif error.lag > 1:
                yield from self._wait()
            elif gate and not self._at_gate and playing.phase >= gate.phase:
                self._next += 1
                continue
            elif gate and (self._at_gate or self._remaining(gate) > gate.within):
                yield from self._stop_at(gate)
            elif not gate and playing.ended:
                yield from self._end()
                continue
            self._play_on()
            yield

    def _gate_ahead(self) -> Gate | None:
        """The next gate, once it is time to choose between passing it and stopping there."""
        if not self.has_gates_ahead:
            return None
        gate = self._gates[self._next]
        return gate if self._at_gate or gate.tau - self._playing.tau <= gate.notice else None

    def _lost(self) -> float | None:
        """The phase to go back to, if the robot is where it should be and an object is not."""
        is_there = self._error.miss <= 1 + self._error.slack
        return self._scene.lost if self._scene and is_there else None

    def _play_on(self) -> None:
        """Go at the pace that the tracking error and the number of failed tries allow."""
        error, phase = self._error, self._playing.phase
        self._ended_at = np.inf
        self._trail.extend(phase)
        self.arrived = error.miss <= ARRIVED and not (self._scene and self._scene.is_active)
        if error.lag <= LAGGING and phase > self._waited_at:
            self._waited = 0.0
        if error.lag <= 1:
            last = max((each for each in self._retries if each <= phase), default=-1.0)
            speed = _SPEEDS[self._retries.get(last, 0)]
            self._moves.override(_WHILE_LAGGING if error.lag > LAGGING else speed)

    def _end(self) -> Iterator[None]:
        """Wait for the robot at the end, and watch the scene until that has settled."""
        playing, scene = self._playing, self._scene
        missed = self._error.miss > ARRIVED and not self.arrived
        if missed and not (yield from self._await_arrival(Gate(1.0, playing.tau))):
            return
        if scene and scene.is_active:
            self._ended_at = playing.now if scene.is_settling else min(self._ended_at, playing.now)
        self.arrived = not (scene and scene.is_active) or playing.now >= self._ended_at + SETTLING
        if scene and self.arrived:
            scene.finish()
        yield

    def _remaining(self, gate: Gate) -> float:
        """How far the robot is from its set-point, or that from its place in the present scene."""
        playing, offset, left = self._playing, self._playing.reference.offset, 0.0
        when = playing.tau if self._at_gate else max(gate.tau, playing.tau)
        if offset.end > when:
            value, velocity, _ = offset.state(when)
            left = self._error.size(np.abs(value - offset.final[0]) + SETTLING * np.abs(velocity))
        backlog = self._scene.backlog(gate.phase) if self._scene else 0.0
        return max(self._error.miss, left + backlog)

    def _stop_at(self, gate: Gate) -> Iterator[None]:
        """Come to rest at a gate, and go on once the robot has arrived there."""
        playing = self._playing
        if not self._at_gate:
            self._at_gate = True
            playing.hold_switches()
            yield from self._moves.stop_at(gate)
        while playing.tau < playing.reference.law.duration:
            if self._error.lag > 1:
                return (yield from self._wait())
            self._moves.override(1.0)
            yield
        if (yield from self._await_arrival(gate)):
            self._next += 1
            yield from self._leave(gate)

    def _await_arrival(self, gate: Gate) -> Generator[None, None, bool]:
        """Wait until the robot is at a gate, or is near it and comes no nearer."""
        steadiness = Steadiness(may_grow=True)
        while (remaining := self._remaining(gate)) > ARRIVED:
            steady_for = steadiness.update(remaining, self._playing.now)
            if remaining <= LAGGING and steady_for >= SETTLING:
                break
            if self._is_contact(remaining) and steady_for >= _CONTACT_SETTLING:
                break
            self._begin_waiting()
            if self._error.lag > 1:
                yield from self._wait()
                return False
            if self._lost() is not None:
                return False
            yield
        self._waited = 0.0
        return True

    def _leave(self, gate: Gate) -> Iterator[None]:
        """Go on from a gate, at a lower pace if the limits allow no ramp at this one."""
        while self._moves.is_timing_fixed:
            if self._scene:
                self._scene.suspend()
            yield
        while not (yield from self._moves.leave(gate)):
            self._begin_waiting()
            if self._playing.pace > _SLOWEST:
                self._playing.slow_down()
        self._waited, self._at_gate = 0.0, False
        self._playing.hold_switches(gate.tau)  # a gripper loses as much time as the ramp does

    def _wait(self) -> Iterator[None]:
        """Brake for a robot that has stopped following. Back off if it stalled, or else wait."""
        playing, trail, held_until = self._playing, self._trail, self._playing.held_until
        playing.hold_switches()
        self._begin_waiting()
        earliest = self._gates[self._next - 1].until if self._next else self._earliest
        stalled = trail.rewind_to_stall(earliest)
        if self._next and trail.phase < self._gates[self._next - 1].closing:
            # A gripper that closes on the move would be shut before it got there.
            self._next, self._at_gate = self._next - 1, True
            before = np.nextafter(self._gates[self._next].phase, 0)
            playing.hold_switches(position=self._with_gripper_open(before))
        fetched = not stalled and (yield from self._await_robot())
        passed = self._gates[self._next - 1].phase if self._next else 0.0
        ahead = self._gates[self._next].phase if self.has_gates_ahead else np.inf
        if not (stalled or fetched or self._at_gate or playing.phase >= ahead):
            return playing.hold_switches(held_until)
        yield from self._moves.brake()
        back = trail.phase if stalled or (fetched and not self._at_gate) else playing.phase
        yield from self._rejoin(max(min(back, ahead), passed))
        if stalled:  # the error lasts until the set-point is back
            yield from self._moves.finish_lead_in()

    def _await_robot(self) -> Generator[None, None, bool]:
        """Stand until the robot is within the tolerance. Returns whether it had to be fetched."""
        playing, error = self._playing, self._error
        stood, steadiness, fetched = self._trail.position, Steadiness(), False
        while error.lag > 1 or (fetched and not playing.paused):
            self._begin_waiting()
            self._moves.override(0.0)
            steady = playing.paused and steadiness.update(error.lag, playing.now) >= SETTLING
            if steady and error.lag > 1:
                pushed = self._trail.was_pushed(stood)
                if pushed and (yield from self._moves.fetch(error.measured, error.is_judged)):
                    stood, fetched = error.measured, True
                elif not fetched and self._is_contact(error.lag + error.slack):
                    error.slack = _CONTACT - LAGGING
            yield
        return fetched

    def _retry(self, phase: float) -> Iterator[None]:
        """Let go, go back to before a grasp, and play on from there."""
        self._retries[phase] = self._retries.get(phase, 0) + 1
        if self._retries[phase] == len(_SPEEDS):
            raise _FailedError(
                f"The object did not come along in {len(_SPEEDS)} tries. Check the gripper, "
                "and the pose that is given for the object."
            )
        playing, self.status, self.arrived = self._playing, Status.RETRYING, False
        self._waited = self._waited_at = 0.0
        playing.hold_switches()
        yield from self._moves.brake()
        self._next = sum(gate.phase <= phase for gate in self._gates)
        self._error.allowance = np.abs(self._error.lead(playing.phase))  # it may still be pressing
        yield from self._rejoin(phase)
        self._trail.restart(phase)
        playing.hold_switches(playing.held_until, self._with_gripper_open(phase))
        if self._scene:
            self._scene.rewind()

    def _rejoin(self, phase: float) -> Iterator[None]:
        """From rest, head for the path at a phase. The switches wait until it is reached."""
        self._at_gate = self.has_gates_ahead and self._gates[self._next].phase == phase
        if self._at_gate:
            yield from self._moves.return_to(self._gates[self._next])
        else:
            yield from self._moves.rejoin(phase)
            self._playing.hold_switches(float(self._playing.reference.law.knots[0, 0]))

    def _with_gripper_open(self, phase: float) -> Array:
        """The channels at a phase, with a switch opened further if it stood so at the start."""
        path = self._playing.reference.path
        position = path.position(np.array([phase]))[0]
        for column, levels in path.space.layout.switches.items():
            if (self._start[column] - position[column]) * (2 * position[column] - sum(levels)) > 0:
                position[column] = self._start[column]
        return np.asarray(position)

    def _is_contact(self, error: float) -> bool:
        """Whether a steady error is more likely the work than a fault. Waiting would not end it."""
        return self._error.presses and self._guard.resume and error < _CONTACT

    def _begin_waiting(self) -> None:
        self.status, self.arrived = Status.WAITING, False
        self._waited_at = max(self._waited_at, self._playing.phase)
