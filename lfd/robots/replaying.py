"""``replay``: plan, ask, play and report."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from lfd.arrays import Array, positive
from lfd.constraints import Limits
from lfd.control.initial_plan import Scene
from lfd.errors import InPython, LfdError, Option, warn
from lfd.files import PathLike
from lfd.motion import Trajectory
from lfd.motion.values import Values
from lfd.primitives import MovementPrimitive
from lfd.robots.connect import opened
from lfd.robots.control_loop import ControlLoop
from lfd.robots.live_scene import SceneSource, open_scene
from lfd.robots.preflight import Preview, prepare
from lfd.robots.robot import Driver, Robot
from lfd.robots.takes import Takes

STILL = 0.005
"""How far a robot may have strayed, in radians or metres, from where its plan starts."""


@dataclass(frozen=True, eq=False)
class Replay:
    """What a robot was to do, and what it did.

    Args:
        measured: Its joints at each tick; ``None`` after a dry run.
        errors: For each joint but the grippers, its largest distance from its set-point.
    """

    plan: Preview
    measured: Trajectory | None
    errors: dict[str, float]

    @property
    def tracking_error(self) -> float:
        """The largest of ``errors``, in radians or metres."""
        return max(self.errors.values(), default=0.0)

    def __str__(self) -> str:
        if self.measured is None:
            return f"{self.plan}\nThe motion is within the robot's limits. Nothing was moved."
        worst = f" ({max(self.errors, key=self.errors.__getitem__)})" if self.errors else ""
        return f"{self.plan}\nTracking error: {1000 * self.tracking_error:.2f} mrad at most{worst}."


class StoppedError(LfdError):
    """A replay that had begun was cut short, and the robot was stopped."""


def replay(
    trajectory: Trajectory | MovementPrimitive,
    robot: Robot | None = None,
    *,
    speed: float = 1.0,
    limits: Limits | None = None,
    tool: str | None = None,
    frames: Scene | SceneSource | None = None,
    current: Values | None = None,
    tolerance: float | None = None,
    resume: bool | None = None,
    confirm: bool | Callable[[Preview], bool] = True,
    dry_run: bool = False,
    record: PathLike | None = None,
    video: PathLike | None = None,
    **request: Any,
) -> Replay:
    """Check a whole motion, lead in from where the robot stands, and play it.

    Ctrl-C brakes along the path, and is then raised as usual.

    Args:
        trajectory: Joints by name, or a tool's pose; or a skill, for which ``request`` holds
            ``reproduce``'s via, start, goal, duration and obstacles.
        robot: A new ``SimulatedArm`` by default. Joints that the motion leaves out hold still.
        speed: 0.5 is half as fast. Where a limit needs it, the motion is slowed further.
        limits: Further limits on the motion's channels. Those read from files are on joints.
        tool: The frame that follows a Cartesian motion.
        frames: For a skill with frames: a scene, or a function that gives the present one at once.
            The skill then follows the objects. By default, those that the driver reports.
        current: Where the simulated arm stands at first. Any other robot is asked.
        tolerance: How far a joint may fall behind, in radians or metres; the driver's own, or 0.05.
        resume: Whether a robot that is beyond the tolerance is waited for, and then moves again.
            By default only a simulated one is. No wait lasts longer than 5 s.
        confirm: Any robot but the simulator moves only after a yes on the terminal; ``False``
            skips that. A function gets the ``Preview`` and answers instead, for any robot.
        record: A ``.csv`` or ``.h5`` file to which what the robot did is added as a take.
        video: A ``.gif`` for a film of the simulator.

    Raises:
        InfeasibleError: The robot cannot do the motion. Nothing has moved.
        StoppedError: The robot fell behind, its driver failed, or the task could not be finished.
    """
    with ExitStack() as stack:
        driver = Driver(stack.enter_context(opened()) if robot is None else robot)
        simulator: Any = driver.robot if hasattr(driver.robot, "scenery") else None
        if current is not None:
            if not simulator:
                raise LfdError(Option("current"), " places the simulated arm. A real one is asked.")
            simulator.reset(current)
        tolerance = driver.tolerance if tolerance is None else tolerance
        scene, camera = open_scene(frames, trajectory, driver)
        resume = _is_simulated(driver) if resume is None else resume
        guard = {"tolerance": tolerance, "resume": resume}
        request = request if scene is None else request | {"frames": scene}
        speed = positive(speed, "speed")
        player, plan = prepare(trajectory, driver, speed, limits, tool, request, guard)
        if dry_run:
            return Replay(plan, None, {})
        driver.check_ready()
        if (taken := plan.motion.duration - plan.lead_in) > 1.1 * plan.asked + 0.3:
            warn(f"The limits slow the motion from {plan.asked:.2f} s to {taken:.2f} s.")
        if simulator:
            simulator.show(plan.motion, plan.tool, request.get("obstacles"))
        if video is not None:
            from lfd.robots.camera import film

            stack.enter_context(film(driver.robot, video))
        # An endless motion returns nothing, so only a file has a use for its samples.
        logs = record is not None or not plan.endless
        loop = ControlLoop(player, driver, plan.motion.position[0], camera, tolerance, logs=logs)
        takes = stack.enter_context(Takes(record, driver.joints))
        if not _is_confirmed(plan, confirm, driver):
            raise LfdError("The replay was not confirmed, so nothing has moved.")
        _check_still(driver, plan.motion.position[0])
        try:
            loop.run()
        finally:
            takes.extend(loop.log)
    if loop.interrupted:
        raise KeyboardInterrupt
    if loop.trouble:
        raise StoppedError(f"{loop.trouble}. Playback has stopped.")
    errors = {driver.joints[column]: loop.errors[column].item() for column in driver.arm}
    return Replay(plan, takes.finished[0], errors)


def _is_simulated(driver: Driver) -> bool:
    return getattr(driver.robot, "simulated", False) is True


def _is_confirmed(plan: Preview, confirm: object, driver: Driver) -> bool:
    if callable(confirm):
        return bool(confirm(plan))
    if confirm is False or _is_simulated(driver):
        return True
    try:
        return input(f"{plan}\nMove the robot? [y/N] ").strip().lower() in ("y", "yes")
    except (EOFError, OSError):
        raise LfdError(
            "A real robot moves only after a yes, and there is no terminal to ask on. To move "
            "without asking, pass --yes",
            InPython(" or confirm=False"),
            ".",
        ) from None


def _check_still(driver: Driver, start: Array) -> None:
    """Planning and asking take time, in which someone may have moved the robot."""
    for pause in (0.0, 0.1):
        driver.clock.sleep(pause)
        strayed = np.abs(driver.read() - start)
        for column in (column for column in driver.arm if strayed[column] > STILL):
            raise LfdError(
                f"{driver.joints[column]} has moved by {strayed[column]:.3f} since the motion was "
                "planned, so nothing was sent. Let the robot come to rest, and replay again."
            )
