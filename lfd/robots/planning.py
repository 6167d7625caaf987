"""Everything that is worked out and checked before a robot moves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lfd.arrays import Array, positive
from lfd.constraints import Limits
from lfd.constraints.limits import as_limits
from lfd.errors import InfeasibleError, LfdError, Option, listed, warn
from lfd.motion import Demonstrations, Layout, Trajectory, find_layout, unwrap
from lfd.motion.rotations import TURN
from lfd.primitives import MovementPrimitive
from lfd.reproduction import check_limits, reproduce, slow_down
from lfd.robots.approach import Surroundings, approach, blocked
from lfd.robots.robot import Driver
from lfd.robots.set_points import between_rests, on_ticks, set_points

if TYPE_CHECKING:
    from lfd.kinematics.solver import Kinematics

HEADROOM = np.array([[0.98], [0.9], [0.9]])
"""The shares of the rate limits that a plan uses. The rest is for jitter, and for braking."""


@dataclass(frozen=True, eq=False)
class Plan:
    """What a robot will be sent.

    Args:
        motion: One set-point a tick for every joint, from where the robot stands.
        lead_in: The seconds of it that lead to the start.
        asked: The seconds that the rest would take if no limit slowed it.
        rate_limits: What a stop must keep to.
        tool: The frame that follows a Cartesian motion.
    """

    motion: Trajectory
    lead_in: float
    asked: float
    rate_limits: Limits
    tool: str | None = None

    def __str__(self) -> str:
        motion, rest = self.motion, self.motion.duration - self.lead_in
        arrived = round(self.lead_in / motion.time[1]) - 1
        travel = np.abs(motion.position[arrived] - motion.position[0])
        speed = np.abs(motion.velocity).max(axis=0)
        far, fast = motion.channels[travel.argmax()], motion.channels[speed.argmax()]
        slowed = f", slowed from {self.asked:.2f} s" if rest > 1.05 * self.asked else ""
        tool = f" of the frame {self.tool}" if self.tool else ""
        return (
            f"Lead-in: {self.lead_in:.2f} s; {far} moves furthest, by {travel.max():.3f}.\n"
            f"Motion{tool}: {rest:.2f} s{slowed}; {fast} is fastest, at {speed.max():.3f} a second."
        )


def make_plan(
    source: Trajectory | MovementPrimitive,
    driver: Driver,
    speed: float,
    limits: Limits | None,
    tool: str | None,
    request: Mapping[str, Any],
) -> Plan:
    """The checked set-points for a motion or a skill, from the robot's present position."""
    source, speed = _one(source, request), positive(speed, "speed")
    envelope, here = driver.limits, driver.read()
    cartesian = _is_cartesian(source.channels, driver, tool)
    on_tool = limits if cartesian and limits is not None and not as_limits(limits).files else None
    if limits is not on_tool:
        names = driver.joints if cartesian else source.channels
        added = as_limits(limits).match(Layout(names), np.full(len(names), True), driver.grippers)
        envelope = (envelope & added).match(envelope.layout)
    usable = envelope.scaled(HEADROOM)
    if isinstance(source, MovementPrimitive):
        # A hair tighter, so that a duration that `reproduce` accepts also holds on our ticks.
        own = on_tool if cartesian else usable.scaled(0.995)
        source = reproduce(source, limits=own, **request)
    asked = source.duration / speed
    if on_tool is not None:
        source, speed = slow_down(_at_speed(source, speed), on_tool), 1.0
    layout, kinematics = find_layout(source), None
    if cartesian:
        source, kinematics = _through_kinematics(source, driver, here, tool)
    surroundings = Surroundings(layout, kinematics, on_tool, request.get("obstacles"))
    motion = _on_branch(source, envelope, here)
    _check_range(motion, envelope, driver)
    played = set_points(motion, usable, driver.rate, speed)
    position = np.tile(here, (len(played), 1))
    position[:, envelope.columns(motion.channels)] = played
    lead = approach(here, position[0], usable, driver)
    if len(lead) > 1:
        lead = surroundings.kept_by(lead, usable, driver)
    whole = on_ticks(np.vstack([lead, position]), driver.joints, driver.rate)
    if driver.description is not None:
        _check_clear(whole, len(lead), driver)
    rate_limits = envelope.without_positions()
    check_limits(on_ticks(between_rests(whole.position), driver.joints, driver.rate), rate_limits)
    tool = kinematics.tool if kinematics else None
    return Plan(_with_velocity(whole, driver), len(lead) / driver.rate, asked, rate_limits, tool)


def _one(source: Any, request: Mapping[str, Any]) -> Trajectory | MovementPrimitive:
    if isinstance(source, Demonstrations):
        if len(source) > 1:
            raise LfdError(f"There are {len(source)} demos. Choose one to replay, as in demos[0].")
        source = source[0]
    if not isinstance(source, Trajectory | MovementPrimitive):
        raise LfdError(
            f"replay takes a Trajectory or a fitted skill, not {type(source).__name__}. "
            "Read a file with load_demos(path)[0] or load_primitive(path)."
        )
    for name in request.keys() - {"via", "start", "goal", "duration", "obstacles"}:
        raise LfdError(f"replay takes no argument {name!r}.")
    if request and isinstance(source, Trajectory):
        raise LfdError(
            f"A recording is played as it is, and takes no {listed(request)}. Change its pace "
            "with speed, or fit a model to it and replay that."
        )
    return source


def _at_speed(motion: Trajectory, speed: float) -> Trajectory:
    return Trajectory(motion.time / speed, motion.position, motion.channels, kinds=motion.kinds)


def _is_cartesian(channels: tuple[str, ...], driver: Driver, tool: str | None) -> bool:
    foreign = [name for name in channels if name not in driver.joints]
    if {"x", "y", "z"} & set(foreign):
        return True
    _check_names(foreign, driver)
    if tool is not None:
        raise LfdError(f"tool={tool!r} is for motions of x, y, z, but this one is of joints.")
    return False


def _check_names(foreign: list[str], driver: Driver) -> None:
    if foreign:
        raise LfdError(
            f"The robot has no joint {listed(foreign)}; its joints are {listed(driver.joints)}. "
            "Channels are matched by name, and a tool's pose is x, y, z, qx, qy, qz, qw. Rename "
            "them with ",
            Option("names"),
            ", or leave some out with ",
            Option("channels"),
            ".",
        )


def _through_kinematics(
    motion: Trajectory, driver: Driver, here: Array, tool: str | None
) -> tuple[Trajectory, Kinematics]:
    if driver.description is None:
        raise LfdError(
            f"A Cartesian motion needs the robot's kinematics. Set {driver.name}.description to "
            "the path of its URDF or MJCF."
        )
    from lfd.kinematics.solver import Kinematics

    kinematics = Kinematics(driver.description, tool)
    _check_names([name for name in kinematics.joints if name not in driver.joints], driver)
    start = {name: here[driver.joints.index(name)] for name in kinematics.joints}
    solved = kinematics.to_joints(motion, start)
    _check_names([name for name in solved.channels if name not in driver.joints], driver)
    return solved, kinematics


def _on_branch(motion: Trajectory, envelope: Limits, here: Array) -> Trajectory:
    """Without an encoder's jumps of 2π, and with endless joints on the turn that they are on."""
    jumps = {c: period for c, period in find_layout(motion).periods.items() if period == TURN}
    motion = unwrap(motion, Layout(motion.channels, periods=jumps))[0]
    columns = envelope.columns(motion.channels)
    turns = np.round((here[columns] - motion.position[0]) / TURN) * (envelope.period[columns] > 0)
    velocity, acceleration = motion.known_derivatives
    return Trajectory(
        motion.time,
        motion.position + TURN * turns,
        motion.channels,
        velocity=velocity,
        acceleration=acceleration,
    )


def _check_range(motion: Trajectory, envelope: Limits, driver: Driver) -> None:
    unchecked = []
    for column, values in zip(envelope.columns(motion.channels), motion.position.T, strict=True):
        name, lower, upper = driver.joints[column], envelope.low[column], envelope.high[column]
        excess = np.maximum(lower - values, values - upper)
        if excess[step := excess.argmax()] > 1e-9:
            raise InfeasibleError(
                f"{name} reaches {values[step]:.5g} at {motion.time[step]:.2f} s, outside its "
                f"limits of {lower:g} to {upper:g}. Robots take radians and metres (",
                Option("scale"),
                " converts units); a model fitted to the motion is bent to fit the limits.",
            )
        if np.isinf([lower, upper]).any() and column in driver.arm and not envelope.period[column]:
            unchecked.append(name)
    if unchecked:
        warn(f"{driver.name} gives no position limits for {listed(unchecked)}; none are checked.")


def _check_clear(whole: Trajectory, n_lead_in: int, driver: Driver) -> None:
    """Shapes in a description are rough, so they forbid only the move that nobody has shown."""
    from lfd.kinematics.collisions import first_collision
    from lfd.kinematics.description import load_description

    description = load_description(driver.description)
    hit = first_collision(description, driver.joints, whole.position, standing=True)
    if hit and hit[0] < n_lead_in:
        raise blocked(hit[1])
    if hit:
        warn(f"By the robot's description, {hit[1]} at {(hit[0] - n_lead_in) / driver.rate:.2f} s.")


def _with_velocity(motion: Trajectory, driver: Driver) -> Trajectory:
    velocity = np.zeros_like(motion.position)
    velocity[1:-1, driver.arm] = motion.velocity[1:-1, driver.arm]
    return Trajectory(
        motion.time, motion.position, motion.channels, velocity=velocity, kinds=motion.kinds
    )
