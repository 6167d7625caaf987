"""A skill that was learned with frames, moved to a new scene."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lfd.arrays import Array
from lfd.errors import LfdError, Option, unknown
from lfd.model import Mode
from lfd.model.tangent_space import MeanRotation
from lfd.model.task_parameters import TaskParameters
from lfd.motion import Frame, quaternions
from lfd.motion.frame import Poses
from lfd.primitives import MovementPrimitive, check_skill
from lfd.reproduction.composition import rescale
from lfd.stats.threads import one_thread


@one_thread
def place(skill: MovementPrimitive, frames: Mapping[str, Frame]) -> MovementPrimitive:
    """The primitive for a new scene: the product of what each frame expects of the motion.

    Args:
        frames: By name. A frame that is left out stands at its demonstrated mean.
    """
    check_skill(skill, "place")
    framings = [mode.framing for mode in skill.modes if mode.framing]
    if len(framings) < len(skill.modes):
        raise LfdError(
            "This skill has no frames to place. Learn it with ",
            Option("frames", python="fit(demos, frames=...)", command="fit"),
            ", and place it before it is blended or chained.",
        )
    scene = _scene(framings[0], frames)
    pairs = zip(skill.modes, framings, strict=True)
    placed, strains = zip(*(_placed(mode, framing, scene) for mode, framing in pairs), strict=True)
    # A route is likelier in scenes like those it was shown in, where its frames agree.
    position = [skill.layout.plain.index(column) for column in framings[0].channels.position]
    size = max(mode.scale[position].max() for mode in skill.modes) or 1.0
    before, after = np.log1p(np.transpose(strains) / (0.1 * size) ** 2)
    # Rounded, so that routes which tie in one scene tie again whenever the skill returns to it.
    logs = np.log(skill.mode_weights) + 2 * (before - after)
    even = [replace(mode, weight=1.0) for mode in placed]
    return MovementPrimitive.weighted(even, np.round(logs - logs.max(), 10))


def _scene(framing: TaskParameters, frames: Mapping[str, Frame]) -> Poses:
    if not isinstance(frames, Mapping) or not all(isinstance(f, Frame) for f in frames.values()):
        raise LfdError(
            f"place takes a dict such as {{{framing.names[-1]!r}: Frame(origin, rotation)}}, "
            f"not {frames!r:.80}."
        )
    origin, turn = framing.home.origin.copy(), framing.home.turn.copy()
    for name, frame in frames.items():
        if name not in framing.names:
            raise unknown("frame", name, framing.names)
        if len(frame.origin) != origin.shape[1]:
            raise LfdError(
                f"The frame {name!r} is in {len(frame.origin)}-D, but the skill's frames are in "
                f"{origin.shape[1]}-D."
            )
        index = framing.names.index(name)
        origin[index], turn[index] = frame.origin, frame.quaternion
    scene = Poses(origin, turn)
    framing.channels.check(scene)
    return scene


def _placed(mode: Mode, framing: TaskParameters, scene: Poses) -> tuple[Mode, list[float]]:
    """The mode in the scene, and how far its frames' views lie apart before and after."""
    channels, grid = framing.channels, mode.basis.grid
    values = mode.path.position(grid)
    views = framing.views.around(*channels.read(values)).moved(framing.scene.towards(scene))
    points, turns = views.product()
    mode = _following(mode, framing, channels.written(values, points, turns), turns)
    before, after = (views.turning(framing.home.towards(each)) for each in (framing.scene, scene))
    mode = _turned(mode, framing, quaternions.multiply(after, quaternions.inverse(before)))
    views = views.relative_to(*channels.read(mode.path.position(grid)))
    strain = [each.points.var(axis=0).sum(axis=1).mean() for each in (framing.views, views)]
    return replace(mode, framing=replace(framing, scene=scene, views=views), parameters={}), strain


def _following(mode: Mode, framing: TaskParameters, values: Array, turns: Array) -> Mode:
    """The mode whose mean has the pose in ``values``; its orientation becomes the reference."""
    channels, space, mean = framing.channels, mode.space, mode.mean.copy()
    curves = values[:, channels.plain]
    coordinates = [space.layout.plain.index(column) for column in channels.plain]
    mean[:, coordinates] = curves[0] + mode.basis.project(curves - curves[0])
    if channels.orientation and channels.rotation is not None:
        references = list(space.references)
        first = values[0, list(channels.orientation.columns)]
        references[channels.rotation] = MeanRotation(mode.basis.project(turns), first)
        mean[:, space.tangent(channels.rotation)] = 0.0
        space = replace(space, references=tuple(references))
    return replace(mode, space=space, mean=mean)


def _turned(mode: Mode, framing: TaskParameters, turns: Array) -> Mode:
    """The mode with its spread turned at each step. Axes that mix must share one scale."""
    channels, matrix = framing.channels, quaternions.to_matrix(turns)
    groups = [np.array([mode.space.layout.plain.index(column) for column in channels.position])]
    if channels.rotation is not None:
        groups.append(np.arange(len(mode.scale))[mode.space.tangent(channels.rotation)])
    for group in groups:
        scale = mode.scale.copy()
        scale[group] = scale[group].max()
        mode = rescale(mode, scale)
        if scale[group].any() and np.abs(turns[:, :3]).max() > 1e-12:
            factor = mode.factor.mixed(mode.basis, group, matrix[:, : len(group), : len(group)])
            mode = replace(mode, factor=factor)
    return mode
