"""Everything that is worked out and checked before a robot moves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lfd.arrays import Array, as_list
from lfd.constraints.limit_checks import check_limits
from lfd.constraints.limits import Limits, as_limits
from lfd.constraints.obstacles import WORLD, Shape, regions
from lfd.constraints.via_points import ViaPoint
from lfd.control.initial_plan import Derating, refuse_request
from lfd.control.player import Player
from lfd.control.transitions import blocked_error
from lfd.errors import InfeasibleError, LfdError, Option, listed, warn
from lfd.kinematics.tree import POSE
from lfd.motion import Demonstrations, Layout, Trajectory, unwrap
from lfd.motion.rotations import TURN
from lfd.primitives import MovementPrimitive
from lfd.reproduction import reproduce, slow_down
from lfd.reproduction.cycles import with_cycles
from lfd.robots.readings import select_set_points
from lfd.robots.robot import Driver

if TYPE_CHECKING:
    from lfd.kinematics.solver import Kinematics

HEADROOM = (0.98, 0.9, 0.9)
"""The shares of the derivative limits that a motion uses. The rest is for jitter and braking."""
LEAD_IN_LIMIT = 1.0
"""In rad/s or m/s. Nobody has shown the robot its lead-in, so that stays well below this speed."""

_REQUEST = {"via", "start", "goal", "duration", "cycles", "period", "obstacles", "frames"}


@dataclass(frozen=True, eq=False)
class Preview:
    """What a robot will be sent, if nothing disturbs it.

    Args:
        motion: One set-point a tick for every joint, from where the robot stands.
        lead_in: The seconds of it that lead to the start.
        asked: The seconds that the rest would take if no limit slowed it.
        tool: The frame that follows a Cartesian motion.
        endless: Whether its cycles go on until it is stopped. Then ``motion`` holds only a few.
    """

    motion: Trajectory
    lead_in: float
    asked: float
    tool: str | None = None
    endless: bool = False

    def __str__(self) -> str:
        motion, rest = self.motion, self.motion.duration - self.lead_in
        arrived = max(round(self.lead_in / motion.time[1]) - 1, 0)
        moved = np.abs(motion.position[arrived] - motion.position[0])
        speed = np.abs(motion.velocity).max(axis=0)
        far, fast = motion.channels[moved.argmax()], motion.channels[speed.argmax()]
        lead_in = f"{self.lead_in:.2f} s; {far} moves furthest, by {moved.max():.3f} rad or m"
        slowed = f", slowed from {self.asked:.2f} s" if rest > 1.05 * self.asked else ""
        tool = f" of the frame {self.tool}" if self.tool else ""
        lasts = "until Ctrl-C" if self.endless else f"{rest:.2f} s{slowed}"
        return (
            f"Lead-in: {lead_in if moved.any() else 'none, as the robot is at the start'}.\n"
            f"Motion{tool}: {lasts}; {fast} is fastest, at {speed.max():.3f} rad/s or m/s."
        )


def prepare(
    source: Any,
    driver: Driver,
    speed: float,
    limits: Limits | None,
    tool: str | None,
    request: Mapping[str, Any],
    guard: Mapping[str, Any],
) -> tuple[Player, Preview]:
    """A player of a motion or a skill from the robot's present position, and what it will send."""
    source, here = _check_source(source, request), driver.read()
    if isinstance(source, Trajectory):
        source = select_set_points(source, driver.joints)
    given, layout = source, source.layout
    request = {k: as_list(v) or () if k in ("via", "obstacles") else v for k, v in request.items()}
    names = [n for c, n in enumerate(layout.names) if n in driver.joints or c not in layout.forces]
    cartesian = _is_cartesian(names, driver)
    on_joints, on_tool = _split_limits(limits, layout, driver, cartesian=cartesian)
    needs_tool = cartesian or tool or on_tool or _is_in_world(request, layout, driver)
    robot = _load_kinematics(source, driver, tool) if needs_tool else None
    derating = Derating(speed, HEADROOM, LEAD_IN_LIMIT)
    asked = _asked_seconds(source, request) / speed
    standing = dict(zip(driver.joints, here.tolist(), strict=True))

    if _needs_rendering(source, driver, request):
        source, request = reproduce(source, limits=derating.apply(on_joints), **request), {}
    if isinstance(source, Trajectory):
        source = source.select(names)
        if cartesian and robot:
            if on_tool:
                faster = Trajectory(source.time / speed, source.position, names, kinds=source.kinds)
                source, derating = slow_down(faster, on_tool), derating._replace(speed=1.0)
            source = robot.to_joints(source, {name: standing[name] for name in robot.joints})
            _check_names(source.channels, driver)
        source = _as_joints(source, driver)
    moved = [*(robot.joints if robot and cartesian else ()), *source.channels]
    _warn_of_missing_limits(moved, on_joints, driver)

    relevant = {*moved, *(robot.description.joints if robot else ())}
    current = {name: value for name, value in standing.items() if name in relevant}
    current |= _first_grips(source, driver)
    limits = on_joints & on_tool if on_tool else on_joints
    options = {"current": current, "limits": limits, "robot": robot, **guard, **request}
    player = Player(source, rate=driver.rate, derating=derating, **options)
    _check_names([n for n in player.channels if n in names], driver)
    motion = _preview_all_joints(player, driver, here)
    if driver.description is not None:
        _check_clear(motion, round(player.lead_in * driver.rate), driver, given)
    _check_rates(motion, on_joints, driver.rate)
    endless = request.get("cycles") == np.inf
    return player, Preview(motion, player.lead_in, asked, robot.tool if robot else None, endless)


def _needs_rendering(source: Any, driver: Driver, request: Mapping[str, Any]) -> bool:
    """Whether a skill took a joint for a rotation or a switch, and is played as a recording.

    Not with a scene, or with obstacles in the world: a recording can heed neither.
    """
    layout, arm = source.layout, {driver.joints[column] for column in driver.arm}
    mistaken = any(name in arm for c, name in enumerate(layout.names) if c not in layout.plain)
    if isinstance(source, Trajectory) or not mistaken:
        return False
    return "frames" not in request and not _is_in_world(request, layout, driver)


def _first_grips(source: Trajectory | MovementPrimitive, driver: Driver) -> dict[str, float]:
    """Grippers wait for the lead-in, so the player is told that they stand at their start."""
    first = source.position[0] if isinstance(source, Trajectory) else source.predict(0.0).mean[0]
    values = zip(source.channels, first.tolist(), strict=True)
    return {name: value for name, value in values if name in driver.grippers}


def _check_rates(motion: Trajectory, limits: Limits, rate: float) -> None:
    """With the standing before and after it, so that the start and the stop are checked too."""
    padded = np.pad(motion.position, [(2, 2), (0, 0)], mode="edge")
    whole = Trajectory(np.arange(len(padded)) / rate, padded, motion.channels, kinds=motion.kinds)
    check_limits(whole, limits.without_positions())


def _asked_seconds(source: Trajectory | MovementPrimitive, request: Mapping[str, Any]) -> float:
    """Before any limit slows it; of endless cycles, the few that stand for them."""
    cycles, period, duration = map(request.get, ("cycles", "period", "duration"))
    if isinstance(source, MovementPrimitive):
        source = with_cycles(source, cycles, period, duration, endless=True)
    return float(duration or source.duration)


def _check_source(source: Any, request: Mapping[str, Any]) -> Any:
    if isinstance(source, Demonstrations):
        if len(source) > 1:
            raise LfdError(f"There are {len(source)} demos. Choose one to replay, as in demos[0].")
        source = source[0]
    if not isinstance(source, Trajectory | MovementPrimitive):
        raise LfdError(
            f"replay takes a Trajectory or a fitted skill, not {type(source).__name__}. "
            "Read a file with load_demos(path)[0] or load_primitive(path)."
        )
    for name in request.keys() - _REQUEST:
        raise LfdError(f"replay takes no argument {name!r}.")
    if isinstance(source, Trajectory):
        refuse_request(request)
    return source


def _is_cartesian(channels: list[str], driver: Driver) -> bool:
    if {"x", "y", "z"} & set(channels) - set(driver.joints):
        return True
    _check_names(channels, driver)
    return False


def _is_in_world(request: Mapping[str, Any], layout: Layout, driver: Driver) -> bool:
    """Whether a request for joints has a target or an obstacle in the world's x, y and z."""
    targets = [request.get("start"), request.get("goal")]
    for point in request.get("via", ()):
        targets += [point.position, point.velocity] if isinstance(point, ViaPoint) else []
    named = {str(name) for target in targets if isinstance(target, Mapping) for name in target}
    if any(name.rpartition(".")[2] in POSE for name in named - set(driver.joints)):
        return True
    obstacles = request.get("obstacles", ())
    # Three numbers fit three joints too. Where the arm's shape is known, they mean the world.
    if driver.description is None or set(WORLD.names) & set(driver.joints):
        obstacles = [each for each in obstacles if not _lies_in(each, layout)]
    return any(not isinstance(each, Shape) or _lies_in(each, WORLD) for each in obstacles)


def _lies_in(obstacle: Any, layout: Layout) -> bool:
    try:
        return bool(regions(obstacle, layout))
    except LfdError:
        return False


def _split_limits(
    limits: Limits | None, layout: Layout, driver: Driver, *, cartesian: bool
) -> tuple[Limits, Limits | None]:
    """The robot's limits with the caller's on its joints; and those on the tool, if any."""
    if limits is None:
        return driver.limits, None
    if cartesian and not as_limits(limits).files:
        return driver.limits, limits.match(layout)
    poses = layout.names if cartesian else POSE
    on_tool, limits = as_limits(limits).split(set(poses) - set(driver.joints))
    names = driver.joints if cartesian else layout.names
    added = limits.match(Layout(names), np.full(len(names), True), driver.grippers)
    on_joints = (driver.limits & added).match(driver.limits.layout)
    return on_joints, None if on_tool == Limits() else on_tool


def _check_names(channels: Any, driver: Driver) -> None:
    if foreign := [name for name in channels if name not in driver.joints]:
        raise LfdError(
            f"The robot has no joint {listed(foreign)}; its joints are {listed(driver.joints)}. "
            "Channels are matched by name, and a tool's pose is x, y, z, qx, qy, qz, qw. Rename "
            "them with ",
            Option("names"),
            ", or leave some out with ",
            Option("channels"),
            ".",
        )


def _load_kinematics(source: Any, driver: Driver, tool: str | None) -> Kinematics:
    if driver.description is None:
        raise LfdError(
            f"A motion of a tool needs the robot's kinematics. Set {driver.name}.description to "
            "the path of its URDF or MJCF."
        )
    from lfd.kinematics.solver import as_kinematics

    if isinstance(source, MovementPrimitive):
        tool = tool or source.likeliest.choices.get("tool")
    kinematics = as_kinematics(driver.description, tool)
    _check_names(kinematics.joints, driver)
    return kinematics


def _as_joints(motion: Trajectory, driver: Driver) -> Trajectory:
    """Without an encoder's jumps of 2π, and with the kinds that the robot's joints have."""
    jumps = {column: period for column, period in motion.layout.periods.items() if period == TURN}
    position = unwrap(motion, Layout(motion.channels, periods=jumps))[0].position
    kinds = dict.fromkeys(motion.channels, "plain")
    for name, values in zip(motion.channels, position.T, strict=True):
        if name in driver.grippers:
            kinds[name] = "switch" if len({*values}) <= 2 else "gripper"
    return Trajectory(motion.time, position, motion.channels, kinds=kinds)


def _warn_of_missing_limits(channels: list[str], limits: Limits, driver: Driver) -> None:
    unbounded = np.isinf([limits.low, limits.high]).any(axis=0) & (limits.period == 0)
    if names := [n for c in driver.arm if unbounded[c] and (n := driver.joints[c]) in channels]:
        warn(f"{driver.name} gives no position limits for {listed(names)}; none are checked.")


def _preview_all_joints(player: Player, driver: Driver, here: Array) -> Trajectory:
    """The player's set-points for all the robot's joints. Grippers wait for the lead-in."""
    played = player.preview()
    position, velocity = np.tile(here, (len(played), 1)), np.zeros((len(played), len(here)))
    for column, name in enumerate(driver.joints):
        if name in player.channels:
            own = player.channels.index(name)
            first = round(player.lead_in * driver.rate) if name in driver.grippers else 0
            position[first:, column] = played.position[first:, own]
            velocity[:, column] = played.velocity[:, own] * (name not in driver.grippers)
    kinds = dict.fromkeys(driver.joints, "plain")
    return Trajectory(played.time, position, driver.joints, velocity=velocity, kinds=kinds)


def _check_clear(whole: Trajectory, n_lead_in: int, driver: Driver, source: Any) -> None:
    """Refuse a collision. Shapes are rough, so contact that a skill's mean has too is none."""
    from lfd.kinematics.collisions import find_collision, mean_postures

    usual = [whole.position[:1], *mean_postures(source, whole)]
    if hit := find_collision(driver.parsed, driver.joints, whole.position, usual=usual):
        if hit[0] < n_lead_in:
            raise blocked_error(hit[1])
        raise InfeasibleError(
            f"By the robot's description, {hit[1]} at {(hit[0] - n_lead_in) / driver.rate:.2f} s."
        )
