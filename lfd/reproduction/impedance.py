"""Gains for an impedance controller, from how much the demonstrations vary."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from lfd.constraints.limits import Limits
from lfd.constraints.obstacles import Obstacles
from lfd.constraints.via_points import Via
from lfd.errors import LfdError, listed
from lfd.model.spline_path import sample_times
from lfd.motion import Trajectory
from lfd.motion.values import Values, by_channel
from lfd.primitives import MovementPrimitive
from lfd.primitives.primitive import check_skill
from lfd.reproduction.cycles import with_cycles
from lfd.reproduction.planning import plan
from lfd.reproduction.request import Request

if TYPE_CHECKING:
    from lfd.kinematics.solver import KinematicsLike

_LOOSE = 0.05  # of a coordinate's range: the least spread that earns the lowest gain


def stiffness(
    skill: MovementPrimitive,
    via: Via = (),
    *,
    low: Values,
    high: Values,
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
    """A gain for each step and channel of what ``reproduce`` gives for the same request.

    It is ``high`` where the demos agree or a via-point is exact, and falls in proportion to the
    spread, to ``low`` where that is widest. A channel that hardly varies anywhere stays stiff.

    Args:
        low: One gain for all channels or one for each, as is ``high``.
    """
    check_skill(skill, "stiffness")
    skill = with_cycles(skill, cycles, period, duration)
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
    layout = request.robot.arm.layout if request.robot else skill.layout
    names = layout.names
    softest = by_channel(low, names, "low", broadcast=True)
    stiffest = by_channel(high, names, "high", broadcast=True)
    if wrong := listed(np.compress(~((softest >= 0) & (softest <= stiffest)), names)):
        raise LfdError(f"Each channel needs gains with 0 ≤ low ≤ high, unlike {wrong}.")
    best = plan(skill, request)
    mode, time = best.posterior.mode, sample_times(best.timing.duration, rate, len(names))
    variance = mode.factor.variance(mode.basis, best.timing.at(time)[0]) * (mode.scale > 0)
    spread = np.zeros((len(time), len(names)))
    spread[:, list(layout.plain)] = np.sqrt(variance[:, : len(layout.plain)])
    for index, rotation in enumerate(layout.rotations):
        angular = variance[:, mode.space.tangent(index)].mean(axis=1, keepdims=True)
        spread[:, rotation.columns] = np.sqrt(angular)
    share = spread / np.maximum(spread.max(axis=0), _LOOSE)
    gains = (stiffest - share * (stiffest - softest)).clip(softest, stiffest)
    return Trajectory(time, gains, names, kinds=dict.fromkeys(names, "plain"))
