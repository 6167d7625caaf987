"""What a primitive gives for a request: its posterior, the most probable motion, random ones."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from lfd.arrays import Seed, count
from lfd.constraints.limits import Limits
from lfd.constraints.obstacles import Obstacles
from lfd.constraints.via_points import Via
from lfd.errors import LfdError, Option
from lfd.model.spline_path import render, sample_times
from lfd.motion import Demonstrations, Trajectory
from lfd.motion.values import Values
from lfd.primitives import MovementPrimitive, check_skill
from lfd.progress import track
from lfd.reproduction.conditioning import condition_modes, ease_detours
from lfd.reproduction.cycles import with_cycles
from lfd.reproduction.planning import plan, plans, sample_plan
from lfd.reproduction.request import Request, resolve_without_robot
from lfd.stats import checks

if TYPE_CHECKING:
    from lfd.kinematics.solver import KinematicsLike


def condition(
    skill: MovementPrimitive,
    via: Via = (),
    *,
    start: Values | None = None,
    goal: Values | None = None,
    duration: float | None = None,
    cycles: int | None = None,
    period: float | None = None,
    robot: KinematicsLike | None = None,
    current: Values | None = None,
) -> MovementPrimitive:
    """The posterior: a new primitive, all of whose motions meet the via-points.

    Args:
        start: A position at phase 0.
        goal: A position at phase 1.
        duration: Seconds; via-points' times and velocities refer to it.
        robot: As for ``reproduce``. A target on the tool of a joint skill fixes the joints there,
            in the most probable posture.

    Raises:
        InfeasibleError: If no mode can meet the request.
    """
    check_skill(skill, "condition")
    skill = with_cycles(skill, cycles, period, duration)
    request = Request.parse(
        skill, via, start=start, goal=goal, duration=duration, robot=robot, current=current
    )
    if request.robot and not request.robot.in_poses:
        results = request.robot.condition(
            skill, request.via_points, request.duration, request.limits
        )
    else:
        results = condition_modes(skill, request.via_points, request.duration)
    evidence = [result.log_evidence for result in results]
    return MovementPrimitive.weighted([result.mode for result in results], evidence)


def reproduce(
    skill: MovementPrimitive,
    via: Via = (),
    *,
    start: Values | None = None,
    goal: Values | None = None,
    duration: float | None = None,
    cycles: int | None = None,
    period: float | None = None,
    rate: float = 100.0,
    limits: Limits | None = None,
    obstacles: Obstacles = (),
    robot: KinematicsLike | None = None,
    current: Values | None = None,
) -> Trajectory:
    """The most probable motion that meets the request, at ``rate`` Hz.

    It is at rest at both ends unless a via-point gives a velocity there. Once the request names a
    value at either end, every end value that it does not name stays where it was.

    Args:
        cycles: How often a repeating step is done; by default as the demos typically do.
        period: Seconds a cycle. The approach and the retreat keep their own time.
        limits: Position limits bend the path; rate limits slow the motion where they must.
        obstacles: Shapes, which the path bends around.
        robot: A ``Kinematics``, or the path of a URDF or MJCF. The motion is then in its joints and
            within its limits, targets may name the tool's pose, and obstacles count for each link.
        current: Where the robot stands. It settles the branch for a skill in poses, and the joints
            that the skill lacks; for a move from there, see ``lead_in``.

    Raises:
        InfeasibleError: If no motion meets all of it, between its samples too.
    """
    check_skill(skill, "reproduce")
    skill = with_cycles(skill, cycles, period, duration)
    if _is_free(limits, obstacles, robot, current):
        via_points = resolve_without_robot(skill, via, start, goal)
        mode = condition_modes(skill, via_points, duration, hold_ends=True, may_slow=True)[0].mode
        return render([mode.path], mode.timing, rate)[0]
    request = Request.parse(
        skill,
        via,
        start=start,
        goal=goal,
        duration=duration,
        period=period,
        limits=limits,
        obstacles=obstacles,
        robot=robot,
        current=current,
    )
    best = plan(skill, request)
    return render([best.path], best.timing, rate)[0]


def sample(
    skill: MovementPrimitive,
    n: int,
    via: Via = (),
    *,
    rng: Seed = None,
    start: Values | None = None,
    goal: Values | None = None,
    duration: float | None = None,
    cycles: int | None = None,
    period: float | None = None,
    rate: float = 100.0,
    limits: Limits | None = None,
    obstacles: Obstacles = (),
    robot: KinematicsLike | None = None,
    current: Values | None = None,
) -> Demonstrations:
    """``n`` random motions that vary as the demos do, and meet the request where it names them.

    A sample that breaks a limit or meets an obstacle is bent and slowed as ``reproduce`` would.
    """
    check_skill(skill, "sample")
    skill = with_cycles(skill, cycles, period, duration)
    n, generator = count(n, "n", 1, 100_000), checks.generator(rng)
    if _is_free(limits, obstacles, robot, current):
        posterior = condition(skill, via, start=start, goal=goal, duration=duration)
        motions = _free_samples(posterior, n, generator, rate, may_slow=duration is None)
    else:
        request = Request.parse(
            skill,
            via,
            start=start,
            goal=goal,
            duration=duration,
            period=period,
            limits=limits,
            obstacles=obstacles,
            robot=robot,
            current=current,
            hold_ends=False,
        )
        motions = _constrained_samples(skill, request, n, generator, rate)
    return Demonstrations(motions[index] for index in generator.permutation(n))


def _is_free(
    limits: Limits | None,
    obstacles: Obstacles,
    robot: KinematicsLike | None,
    current: Values | None,
) -> bool:
    if current is not None and robot is None:
        raise LfdError("current is where a robot stands. Give ", Option("robot"), " too.")
    return (
        limits is None
        and robot is None
        and isinstance(obstacles, tuple | list | None)
        and not obstacles
    )


def _free_samples(
    skill: MovementPrimitive, n: int, generator: np.random.Generator, rate: float, may_slow: bool
) -> list[Trajectory]:
    motions = []
    for mode, share in zip(skill.modes, generator.multinomial(n, skill.mode_weights), strict=True):
        if share:
            z = mode.draw(share, generator)
            motions += render(
                mode.paths(z), (ease_detours(mode) if may_slow else mode).timing, rate
            )
    return motions


def _constrained_samples(
    skill: MovementPrimitive, request: Request, n: int, generator: np.random.Generator, rate: float
) -> list[Trajectory]:
    options = plans(skill, request)
    weights = np.exp([option.score - options[0].score for option in options])
    # This refuses what would not fit in memory.
    sample_times(options[0].timing.duration, rate, n * len(skill.channels))
    motions = []
    for index in track(generator.choice(len(options), n, p=weights / weights.sum()), "Sampling"):
        drawn = sample_plan(options[index], generator)
        motions += render([drawn.path], drawn.timing, rate)
    return motions
