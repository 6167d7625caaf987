"""The frames of each demonstration, from the forms in which ``fit`` takes them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from lfd.errors import LfdError, listed
from lfd.motion import Demonstrations, Frame, find_layout, quaternions
from lfd.motion.frame import Poses
from lfd.motion.pose_channels import PoseChannels, matching

Frames: TypeAlias = (
    str | Sequence[Mapping[str, Frame]] | Mapping[str, str | Sequence[str] | Frame] | None
)

MAX_FRAMES = 32
_ENDS = {"start": 0, "goal": -1}
_FORMS = (
    "frames takes 'ends', one dict of name: Frame for each demo, or one dict that gives each "
    "frame's channels, such as {'cup': 'cup_*'}"
)


@dataclass(frozen=True)
class Scenes:
    """Where each frame stood in each demo.

    Args:
        poses: Batched as (n_demos, n_frames).
        ends: For each frame that is a demo's own start or goal, 0 or -1, by its index.
    """

    names: tuple[str, ...]
    channels: PoseChannels
    poses: Poses
    ends: Mapping[int, int]

    @property
    def mean(self) -> Poses:
        """Over the demos."""
        return Poses(self.poses.origin.mean(axis=0), quaternions.mean(self.poses.turn))

    def of(self, demos: Demonstrations, members: Sequence[int]) -> Poses:
        """The poses for some demos, whose own ends have since been trimmed."""
        poses = self.poses.at(list(members))
        for frame, step in self.ends.items():
            poses.origin[:, frame] = [demo.position[step, self.channels.position] for demo in demos]
        return poses


def read_scenes(
    demos: Demonstrations, frames: Frames, moving: str | Sequence[str] | None
) -> tuple[Demonstrations, Scenes]:
    """The demos without the channels that hold frames, and their scenes."""
    if isinstance(frames, str) and frames.lower() == "ends":
        frames = {name: name for name in _ENDS}
    if isinstance(frames, Mapping):
        demos, columns = _from_channels(demos, frames)
    else:
        columns = _from_dicts(demos, frames)
    if not 0 < len(columns) <= MAX_FRAMES or not all(isinstance(name, str) for name in columns):
        raise LfdError(f"A skill takes 1 to {MAX_FRAMES} named frames, not: {listed(columns)}.")
    sizes = {len(f.origin) for each in columns.values() if not isinstance(each, str) for f in each}
    if len(sizes) > 1:
        raise LfdError("Some frames are in 2-D and some in 3-D. Give all origins the same length.")
    channels = PoseChannels.find(
        demos,
        find_layout(demos),
        min(sizes, default=None),
        matching(moving, demos.channels) if moving else None,
        "Frames move a position in space, not joints: name its channels with frame_channels.",
    )
    ends = {i: _ENDS[each] for i, each in enumerate(columns.values()) if isinstance(each, str)}
    table = [
        [Frame(demo.position[ends[i], channels.position]) for demo in demos] if i in ends else each
        for i, each in enumerate(columns.values())
    ]
    poses = Poses(
        *(
            np.array([[getattr(f, part) for f in each] for each in table]).swapaxes(0, 1)
            for part in ("origin", "quaternion")
        )
    )
    channels.check(poses)
    return demos, Scenes(tuple(columns), channels, poses, ends)


def _from_dicts(demos: Demonstrations, frames: Any) -> dict[str, Any]:
    scenes = list(frames) if isinstance(frames, Iterable) else []
    if not scenes or not all(
        isinstance(scene, Mapping) and all(isinstance(frame, Frame) for frame in scene.values())
        for scene in scenes
    ):
        raise LfdError(f"{_FORMS}; not {frames!r:.80}.")
    if len(scenes) != len(demos):
        raise LfdError(f"frames has {len(scenes)} dicts for {len(demos)} demos; give one a demo.")
    for index, scene in enumerate(scenes):
        if set(scene) != set(scenes[0]):
            raise LfdError(
                f"{demos.name(index)} has the frames {listed(scene)}, but {demos.name(0)} has "
                f"{listed(scenes[0])}. Give every demo the same ones."
            )
    return {name: [scene[name] for scene in scenes] for name in scenes[0]}


def _from_channels(
    demos: Demonstrations, frames: Mapping[str, Any]
) -> tuple[Demonstrations, dict[str, Any]]:
    columns: dict[str, Any] = {}
    taken: set[str] = set()
    for name, source in frames.items():
        if isinstance(source, Frame):
            columns[name] = [source] * len(demos)
        elif isinstance(source, str) and source in _ENDS:
            columns[name] = source
        elif isinstance(source, Sequence) and source:
            recorded = demos.select(matching(source, demos.channels))
            columns[name] = _recorded(recorded, name)
            taken |= set(recorded.channels)
        else:
            raise LfdError(f"{_FORMS}; not {source!r:.80} for {name!r}.")
    left = [name for name in demos.channels if name not in taken]
    if not left:
        raise LfdError(f"The frames take all of {listed(demos.channels)}, which leaves no motion.")
    return demos.select(left) if taken else demos, columns


def _recorded(demos: Demonstrations, name: str) -> list[Frame]:
    """An object's pose as each recording begins, before the robot has moved it."""
    found = find_layout(demos)
    layout = replace(found, switches={}, grippers=())  # a step is no switch here
    remedy = f"Give the frame {name!r} a position, and a quaternion, a yaw or a declared rotation."
    channels = PoseChannels.find(demos, layout, None, layout.names, remedy)
    channels.check_order()
    poses = [channels.read(demo.position[:1]) for demo in demos]
    return [Frame(point[0], quaternions.to_matrix(turn[0])) for point, turn in poses]
