"""Motions from a primitive: the most probable one, or random ones."""

import numpy as np

from lfd.arrays import Seed, count
from lfd.constraints.limits import Limits
from lfd.constraints.obstacles import Obstacles
from lfd.constraints.via_points import Via, targets
from lfd.model.spline_path import clock, render
from lfd.motion import Demonstrations, Trajectory
from lfd.motion.values import Values
from lfd.primitives import MovementPrimitive, check_skill
from lfd.progress import track
from lfd.reproduction.conditioning import condition, condition_modes
from lfd.reproduction.planning import plan, plans, varied
from lfd.reproduction.request import Request
from lfd.stats import checks


def reproduce(
    skill: MovementPrimitive,
    via: Via = (),
    *,
    start: Values | None = None,
    goal: Values | None = None,
    duration: float | None = None,
    rate: float = 100.0,
    limits: Limits | None = None,
    obstacles: Obstacles = (),
) -> Trajectory:
    """The most probable motion that meets the request, at ``rate`` Hz.

    It is at rest at both ends unless a via-point gives a velocity there. Once the request names a
    value at either end, every end value that it does not name stays where it was.

    Args:
        limits: Position limits bend the path; rate limits slow the motion where they must.
        obstacles: Spheres and boxes, which the path bends around.

    Raises:
        InfeasibleError: If no motion meets all of it, between its samples too.
    """
    check_skill(skill, "reproduce")
    wanted = targets(skill.channels, via, start, goal)
    if _is_free(limits, obstacles):
        mode = condition_modes(skill, wanted, duration, hold_ends=True)[0].mode
        return render([mode.path], mode.timing, rate)[0]
    best = plan(skill, Request.of(skill, wanted, duration, limits, obstacles))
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
    rate: float = 100.0,
    limits: Limits | None = None,
    obstacles: Obstacles = (),
) -> Demonstrations:
    """``n`` random motions that vary as the demos do, and meet the request where it names them.

    A sample that breaks a limit or meets an obstacle is bent and slowed as ``reproduce`` would.
    """
    check_skill(skill, "sample")
    n, generator = count(n, "n", 1, 100_000), checks.generator(rng)
    if _is_free(limits, obstacles):
        posterior = condition(skill, via, start=start, goal=goal, duration=duration)
        motions = _free_samples(posterior, n, generator, rate)
    else:
        wanted = targets(skill.channels, via, start, goal)
        request = Request.of(skill, wanted, duration, limits, obstacles, hold_ends=False)
        motions = _constrained_samples(skill, request, n, generator, rate)
    return Demonstrations(motions[index] for index in generator.permutation(n))


def _is_free(limits: Limits | None, obstacles: Obstacles) -> bool:
    return limits is None and isinstance(obstacles, tuple | list | None) and not obstacles


def _free_samples(
    skill: MovementPrimitive, n: int, generator: np.random.Generator, rate: float
) -> list[Trajectory]:
    motions = []
    for mode, share in zip(skill.modes, generator.multinomial(n, skill.mode_weights), strict=True):
        if share:
            z = mode.draw(share, generator)
            motions += render(mode.paths(z), mode.timing, rate)
    return motions


def _constrained_samples(
    skill: MovementPrimitive, request: Request, n: int, generator: np.random.Generator, rate: float
) -> list[Trajectory]:
    options = plans(skill, request)
    weights = np.exp([option.score - options[0].score for option in options])
    clock(options[0].timing.duration, rate, n * len(skill.channels))  # refuses what would not fit
    motions = []
    for index in track(generator.choice(len(options), n, p=weights / weights.sum()), "Sampling"):
        z = options[index].posterior.mode.draw(1, generator)[0]
        drawn = varied(options[index], request, z)
        motions += render([drawn.path], drawn.timing, rate)
    return motions
