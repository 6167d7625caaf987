"""One entry under ``samples``: many random motions in one file, as training data."""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np
from pydantic import Field

import lfd
from lfd.arrays import Array
from lfd.errors import LfdError, Option, unknown
from lfd.export.save import check_clear
from lfd.model import Mode
from lfd.motion import quaternions, transforms
from lfd.motion.resampling import arc_length, linear
from lfd.progress import track
from lfd.runs.request_config import RobotRequestConfig
from lfd.runs.schema import LARGEST, SectionError

FORMATS = ("h5", "csv")
_ALONG = 0.15  # of a path's length, by which a sample may be ahead of the mean or behind it


class Sampling(RobotRequestConfig):
    """The arguments of ``sample``.

    Args:
        seed: The same one gives the same motions.
        scatter: How far each object is moved at random in x and y, anew for each motion.
        format: Of its file in a run folder.
    """

    n: Annotated[int, Field(ge=1, le=100_000)] = 10
    seed: Annotated[int, Field(ge=0)] = 0
    scatter: Annotated[float, Field(ge=0, lt=LARGEST)] = 0.0
    format: str = FORMATS[0]

    def check(self) -> None:
        if self.format not in FORMATS:
            raise SectionError(unknown("format", self.format, FORMATS), "format")

    def draw(self, skill: lfd.MovementPrimitive) -> lfd.Demonstrations:
        """The motions, each beside the poses of the objects that the demos recorded.

        One that collides in the robot's description is an error.
        """
        skill, request = self.composed(skill), self.arguments()
        rng = np.random.default_rng(self.seed)
        scenes = (
            [_scatter(skill, self.scatter, rng) for _ in range(self.n)] if self.scatter else [skill]
        )
        motions = []
        for placed in track(scenes, "Sampling"):
            for motion in lfd.sample(placed, self.n // len(scenes), rng=rng, **request):
                if not self.robot:  # whose samples are clear already
                    check_clear(motion, request["limits"], None, (), placed, standing=False)
                motions.append(_add_objects(motion, placed.likeliest))
        return lfd.Demonstrations(motions)


def object_channels(skill: lfd.MovementPrimitive) -> list[str]:
    """The demos' channels that held the poses of the skill's objects."""
    framing = skill.likeliest.framing
    sources = framing.sources.values() if framing else ()
    names = (name for source in sources for name in source.layout.names)
    return [name for name in dict.fromkeys(names) if name not in skill.channels]


def _scatter(
    skill: lfd.MovementPrimitive, reach: float, rng: np.random.Generator
) -> lfd.MovementPrimitive:
    """The skill with each object moved at random in x and y."""
    if not (framing := skill.likeliest.framing):
        raise LfdError(Option("scatter"), " moves a skill's frames, but this one has none.")
    scene = framing.frames
    for name in framing.sources or [name for name in scene if name not in framing.starts]:
        origin = scene[name].origin
        origin[:2] += rng.uniform(-reach, reach, 2)
        scene[name] = lfd.Frame(origin, scene[name].rotation)
    return lfd.place(skill, scene)


def _add_objects(motion: lfd.Trajectory, mode: Mode) -> lfd.Trajectory:
    """An object stands in the scene, goes with the tool while moved, and stays where it is left."""
    framing, names = mode.framing, mode.space.layout.names
    if not framing or not framing.sources or motion.channels != names:
        return motion
    points, rotations = framing.channels.read(motion.position)
    phase, columns = mode.basis.grid, dict(zip(names, motion.position.T, strict=True))
    mean, kinds = framing.channels.read(mode.path.position(phase))[0], dict(motion.kinds)
    for name, source in framing.sources.items():
        frame = framing.names.index(name)
        poses = np.tile(framing.scene[frame], (len(motion), 1, 1))
        drift = framing.drift[frame]
        poses[:, :3, 3] += drift[0] - linear(
            np.linspace(0, motion.duration, len(drift)), drift, motion.time
        )
        for move in (each for each in framing.manipulations if each.frame == frame):
            first, last = (
                _find_passage(points, mean, phase.searchsorted(at)) for at in (move.begin, move.end)
            )
            tool = transforms.from_pose(points, rotations if len(move.held) else None)
            steps = np.arange(first, len(motion)).clip(max=max(first, last))
            poses[first:] = tool[steps] @ transforms.inverse(tool[first]) @ poses[first]
        blank = np.zeros((len(motion), len(source.layout.names)))
        origins = transforms.origin(poses)[:, : len(source.position)]
        values = source.write(blank, origins, quaternions.continuous(transforms.quaternion(poses)))
        for column in (*source.plain, *(source.orientation.columns if source.orientation else ())):
            columns.setdefault(source.layout.names[column], values[:, column])
    table = np.column_stack(list(columns.values()))
    return lfd.Trajectory(motion.time, table, list(columns), kinds=kinds)


def _find_passage(points: Array, mean: Array, step: Any) -> int:
    """The sample that is nearest to a step of the mean path, among those about as far along."""
    own, typical = arc_length(points), arc_length(mean)
    step = min(step, len(mean) - 1)
    off = np.abs(own * typical[-1] - typical[step] * own[-1]) > _ALONG * own[-1] * typical[-1]
    return int(np.where(off, np.inf, np.linalg.norm(points - mean[step], axis=1)).argmin())
