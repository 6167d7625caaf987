"""What a figure shows, worked out once for all its panels."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lfd import preprocessing
from lfd.arrays import Array
from lfd.constraints.obstacles import Region
from lfd.constraints.via_points import targets
from lfd.errors import LfdError, LfdWarning, unknown
from lfd.model import Prediction
from lfd.motion import Demonstrations, Demos, Trajectory, unwrap
from lfd.motion.timing import TimeLaw
from lfd.motion.values import column
from lfd.preprocessing.outliers import remove_glitches
from lfd.primitives import MovementPrimitive
from lfd.reproduction.planning import plan
from lfd.reproduction.request import Request

MAX_DEMOS = 40
MAX_POINTS = 400
PHASE = np.linspace(0.0, 1.0, 241)
_REQUEST = ("via", "start", "goal", "duration", "limits", "obstacles", "rate")


class Curve(NamedTuple):
    """Positions, shape (n_steps, n_channels), over phase or over time."""

    at: Array
    position: Array


class PlannedMotion(NamedTuple):
    """The motion that ``reproduce`` gives for a request.

    Attributes:
        position: Of the motion, at ``PHASE``.
        spread: The posterior given the via-points; ``None`` if constraints bent its mean.
        via: Over phase; NaN in the channels that a via-point does not name.
    """

    position: Array
    timing: TimeLaw
    spread: Prediction | None
    via: Curve
    obstacles: Sequence[Region]


@dataclass(frozen=True, eq=False)
class Scene:
    """A skill and what to draw with it. Every plot takes one in place of a skill.

    Attributes:
        learned: Each mode at ``PHASE``.
        demos: Over phase.
        motions: Over their own time.
    """

    skill: MovementPrimitive
    learned: Sequence[Prediction]
    demos: Sequence[Curve] = ()
    motions: Sequence[Curve] = ()
    requested: PlannedMotion | None = None

    @classmethod
    def of(
        cls,
        skill: MovementPrimitive | Scene,
        *,
        demos: Demos | None = None,
        align: bool = True,
        motions: Demos | None = None,
        **request: Any,
    ) -> Scene:
        """A scene for a skill, or a scene with more in it.

        Args:
            demos: Drawn on the skill's time axis, after the preparation that ``fit`` gives them.
            align: As it was given to ``fit``.
            motions: Any trajectories, such as samples; drawn as they are.
            request: The arguments of ``reproduce``, whose motion is then drawn.
        """
        if not isinstance(skill, MovementPrimitive | Scene):
            raise LfdError(f"Plots take a fitted skill, not {type(skill).__name__}. Use lfd.fit.")
        if isinstance(skill, Scene):
            scene = skill
        else:
            scene = cls(skill, [mode.predict(PHASE) for mode in skill.modes])
        if demos is not None:
            scene = replace(scene, demos=_prepare_demos(scene.skill, Demonstrations(demos), align))
        if motions is not None:
            chosen = Demonstrations(motions).select(scene.skill.channels)
            scene = replace(scene, motions=[_downsample(motion, 1.0) for motion in chosen])
        return replace(scene, requested=_plan_request(scene.skill, request)) if request else scene

    @property
    def timing(self) -> TimeLaw:
        """The time law of the time axis: the requested motion's, or else the likeliest mode's."""
        return self.requested.timing if self.requested else self.skill.likeliest.timing

    def columns(self, channels: str | Sequence[str]) -> list[int]:
        """The column index of each channel."""
        names = [channels] if isinstance(channels, str) else channels
        return [column(name, self.skill.channels) for name in names]


def _prepare_demos(skill: MovementPrimitive, demos: Demonstrations, align: bool) -> list[Curve]:
    """At most ``MAX_DEMOS`` of them, each aligned with the others of its mode."""
    groups = [mode.members for mode in skill.modes]
    if max(sum(groups, ()), default=len(demos)) >= len(demos):  # not those that it was learned from
        groups = [tuple(range(len(demos)))]
    prepare = preprocessing.align if align else preprocessing.repair
    with warnings.catch_warnings(action="ignore", category=LfdWarning):  # fit has reported them
        demos = unwrap(remove_glitches(demos.select(skill.channels))[0], skill.layout)
        ready = [
            d for group in groups if group for d in prepare(demos[i] for i in _subsample(group))
        ]
    return [_downsample(demo, demo.duration) for demo in _subsample(ready)]


def _subsample(items: Sequence[Any]) -> Sequence[Any]:
    return items[:: math.ceil(len(items) / MAX_DEMOS)]


def _downsample(motion: Trajectory, unit: float) -> Curve:
    steps = np.linspace(0, len(motion) - 1, min(len(motion), MAX_POINTS)).round().astype(int)
    return Curve(motion.time[steps] / unit, motion.position[steps])


def _plan_request(skill: MovementPrimitive, asked: dict[str, Any]) -> PlannedMotion:
    for name in asked:
        if name not in _REQUEST:
            raise unknown("keyword", name, ["demos", "align", "motions", *_REQUEST])
    via, start, goal, duration, limits, obstacles, _ = map(asked.get, _REQUEST)
    wanted = targets(skill.channels, via, start, goal)
    request = Request.of(skill, wanted, duration, limits, obstacles)
    best = plan(skill, request)
    mode, phases = best.posterior.mode, np.array(best.posterior.phases)
    points = np.reshape([target.position for target in wanted], (-1, len(skill.channels)))
    # Several channel values give one rotation; only the motion's lie on the drawn curve.
    rotational = [column for rotation in skill.layout.rotations for column in rotation.columns]
    if wanted and rotational:
        points[:, rotational] = (
            0 * points[:, rotational] + best.path.position(phases)[:, rotational]
        )
    unbent = np.array_equal(best.path.coefficients, mode.mean)
    spread = mode.predict(PHASE) if wanted and unbent else None
    position = best.path.position(PHASE)
    return PlannedMotion(position, best.timing, spread, Curve(phases, points), request.regions)
