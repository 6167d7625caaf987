"""The motion that a player starts with, from a skill and its request or from a recording."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limit_checks import matched
from lfd.constraints.limits import Limits
from lfd.constraints.obstacles import Region
from lfd.control.approach import read_current
from lfd.control.recordings import plan_recording
from lfd.errors import LfdError, Option, listed
from lfd.model import Mode, SplinePath
from lfd.motion import Trajectory
from lfd.motion.timing import TimeLaw
from lfd.motion.values import Values
from lfd.primitives import MovementPrimitive
from lfd.reproduction.placing import place
from lfd.reproduction.planning import plan
from lfd.reproduction.request import Request
from lfd.reproduction.retiming.slowing import retime

Scene: TypeAlias = Mapping[str, Any]
"""A ``Frame`` for each name, or values under the demos' own channel names."""


class Derating(NamedTuple):
    """How far below a robot's limits, and at what pace, its motion is planned.

    Args:
        speed: Scales the planned motion, and unlike ``Player.speed`` not the lead-in.
        shares: Of the velocity, acceleration and jerk limits. The rest is left for braking.
        lead_in_velocity: A further velocity limit on the lead-in.
    """

    speed: float = 1.0
    shares: tuple[float, float, float] = (1.0, 1.0, 1.0)
    lead_in_velocity: float = np.inf

    def apply(self, limits: Limits) -> Limits:
        """The shares of limits that are matched to channels."""
        return limits if min(self.shares) == 1 else limits.scaled(np.array(self.shares)[:, None])


NO_DERATING = Derating()


class InitialMotion(NamedTuple):
    """A path under a time law, and what a player needs to change it. A recording has no modes.

    Args:
        limits: The whole ones, matched to the path.
        prior: The skill's mode, under this law; ``posterior`` is that given the request.
    """

    path: SplinePath
    law: TimeLaw
    limits: Limits
    prior: Mode | None = None
    posterior: Mode | None = None
    request: Request | None = None

    @property
    def regions(self) -> Sequence[Region]:
        """The obstacles."""
        return self.request.regions if self.request else ()

    @property
    def scale(self) -> Array:
        """Each coordinate's range."""
        return self.posterior.scale if self.posterior else np.ptp(self.path.coefficients, axis=0)

    def near(self, current: Values | None) -> tuple[InitialMotion, Array]:
        """With continuous joints on the turn that the robot is on; and where that stands."""
        space, first = self.path.space, self.path.position(np.zeros(1))[0]
        here = first if current is None else read_current(current, first, space.layout)
        plain, turns = list(space.layout.plain), np.zeros(space.n_coordinates)
        turns[: len(plain)] = self.limits.whole_turns(here - first)[plain]
        if not turns.any():
            return self, here
        path = SplinePath(space, self.path.coefficients + turns)
        prior, posterior = (m and replace(m, mean=m.mean + turns) for m in self[3:5])
        return self._replace(path=path, prior=prior, posterior=posterior), here


def plan_playback(
    recording: Trajectory, limits: Limits | None, rate: float, derating: Derating
) -> InitialMotion:
    """A recording within the derated limits."""
    motion, limits = matched(recording, Limits() if limits is None else limits)
    return InitialMotion(
        *plan_recording(motion, derating.apply(limits), rate, derating.speed), limits
    )


def plan_skill(skill: MovementPrimitive, request: Request, derating: Derating) -> InitialMotion:
    """What ``reproduce`` gives within the derated limits."""
    if min(derating.shares) < 1:
        whole = request.limits.match(skill.layout)
        best = plan(skill, replace(request, limits=derating.apply(whole)))
    else:
        best = plan(skill, request)
        whole = best.bounds
    law = best.timing
    if derating.speed != 1:
        law = retime(best.path, law.lasting(law.duration / derating.speed), best.bounds)
    prior = next((m for m in skill.modes if m.space is best.path.space), best.posterior.mode)
    posterior = replace(best.posterior.mode, mean=best.path.coefficients, timing=law)
    return InitialMotion(best.path, law, whole, replace(prior, timing=law), posterior, request)


def place_at(skill: MovementPrimitive, scene: Scene, current: Values | None) -> MovementPrimitive:
    """The skill in a scene, whose frames that are a demo's start default to ``current``."""
    framing = skill.likeliest.framing
    if framing is None:
        raise no_frames()
    frames = framing.read(scene)
    if current is not None:
        here = read_current(current, skill.predict(0.0).mean[0], skill.layout)
        frames = framing.start_frames(here) | frames
    return place(skill, framing.frames | frames)


def no_frames() -> LfdError:
    """The error for a scene that is given to what cannot follow one."""
    return LfdError(
        "Only a skill that was fitted with ", Option("frames", command="fit"), " follows a scene."
    )


def refuse_request(request: Mapping[str, object]) -> None:
    """Refuse what only a skill can be asked for."""
    given = {name: value for name, value in request.items() if value is not None}
    if names := [name for name, value in given.items() if not isinstance(value, tuple) or value]:
        raise LfdError(
            f"A recording is played as it is, and takes no {listed(names)}. Change its pace with ",
            Option("speed"),
            ", or fit a model to it and play that.",
        )
