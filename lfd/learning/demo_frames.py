"""The frames of each demonstration, from the forms in which ``fit`` takes them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from lfd.arrays import Array
from lfd.constraints.via_points import keypoint_names
from lfd.errors import LfdError, Option, listed
from lfd.model.cycle import Cycle
from lfd.motion import Demonstrations, Frame, Layout, Trajectory, find_layout
from lfd.motion.pose_channels import PoseChannels, expand_globs
from lfd.motion.resampling import linear
from lfd.preprocessing.alignment import align_demos

Frames: TypeAlias = (
    str | Sequence[Mapping[str, Frame]] | Mapping[str, str | Sequence[str] | Frame] | None
)

MAX_FRAMES = 32
_ENDS = {"start": 0, "goal": -1}
_AT_THE_START = 0.05  # of the path's size: a grasp this near the start is the start's frame
_RATCHETED = 0.25  # of its range: what an object must advance by over the cycles
_FORMS = (
    "frames takes 'ends', 'grasps', one dict of name: Frame for each demo, or one dict that "
    "gives each frame's channels, such as {'cup': 'cup_*'}"
)


@dataclass(frozen=True)
class Scenes:
    """Where each frame stood in each demo.

    Args:
        channels: The tool's.
        poses: As each demo begins; shape (n_demos, n_frames, 4, 4).
        ends: For each frame that is a demo's own start or goal, 0 or -1, by its index.
        recordings: For each frame that was recorded, by its index, its channels and their values.
    """

    names: tuple[str, ...]
    channels: PoseChannels
    poses: Array
    ends: Mapping[int, int]
    recordings: Mapping[int, tuple[PoseChannels, Sequence[Trajectory]]]

    def select(self, members: Sequence[int]) -> Scenes:
        """Those of some demos."""
        recordings = {
            frame: (source, [recorded[index] for index in members])
            for frame, (source, recorded) in self.recordings.items()
        }
        return replace(self, poses=self.poses[list(members)], recordings=recordings)


def read_scenes(
    demos: Demonstrations, frames: Frames, moving: str | Sequence[str] | None
) -> tuple[Demonstrations, Scenes]:
    """The demos without the channels that hold frames, and their scenes."""
    word = frames.lower() if isinstance(frames, str) else None
    recordings: dict[int, tuple[PoseChannels, Sequence[Trajectory]]] = {}
    if word == "ends":
        columns: dict[str, Any] = {name: name for name in _ENDS}
    elif word == "grasps":
        columns = _from_grasps(demos, _tool_channels(demos, None, moving))
    elif isinstance(frames, Mapping):
        demos, columns, recordings = _from_channels(demos, frames)
    else:
        columns = _from_dicts(demos, frames)
    if not 0 < len(columns) <= MAX_FRAMES or not all(isinstance(name, str) for name in columns):
        raise LfdError(f"A skill takes 1 to {MAX_FRAMES} named frames, not: {listed(columns)}.")
    sizes = {f.n_dims for each in columns.values() if not isinstance(each, str) for f in each}
    if len(sizes) > 1:
        raise LfdError("Some frames are in 2-D and some in 3-D. Give all origins the same length.")
    channels = _tool_channels(demos, min(sizes, default=None), moving)
    ends = {i: _ENDS[each] for i, each in enumerate(columns.values()) if isinstance(each, str)}
    table = [
        [Frame(demo.position[ends[i], channels.position]) for demo in demos] if i in ends else each
        for i, each in enumerate(columns.values())
    ]
    poses = np.array([[frame.transform for frame in each] for each in table]).swapaxes(0, 1)
    channels.check(poses)
    return demos, Scenes(tuple(columns), channels, poses, ends, recordings)


def is_ratcheted(demos: Sequence[Trajectory], frames: Frames, cycle: Cycle) -> bool:
    """Whether each cycle takes a recorded object further, so that no two of them are alike."""
    if not isinstance(frames, Mapping):
        return False
    sources = [
        s for s in frames.values() if isinstance(s, Sequence) and s and s not in tuple(_ENDS)
    ]
    names = [name for source in sources for name in expand_globs(source, demos[0].channels)]
    laps = np.linspace(cycle.begin, cycle.end, max(cycle.count, 2) + 1)
    shares = []
    for demo in (demo.select(names) for demo in demos if names):
        steps = np.diff(linear(demo.time, demo.position, laps * demo.duration), axis=0)
        shares.append(
            np.linalg.norm(np.median(steps, axis=0))
            * len(steps)
            / (np.linalg.norm(np.ptp(demo.position, axis=0)) or 1.0)
        )
    return bool(shares and np.median(shares) > _RATCHETED)


def _tool_channels(
    demos: Demonstrations, n_dims: int | None, moving: str | Sequence[str] | None
) -> PoseChannels:
    return PoseChannels.find(
        demos,
        find_layout(demos),
        n_dims,
        expand_globs(moving, demos.channels) if moving else None,
        "Frames move a position in space. For demos in joints, give the robot's description as "
        "robot; or name the position's channels in frame_channels.",
    )


def _from_grasps(demos: Demonstrations, channels: PoseChannels) -> dict[str, Any]:
    """The tool's position at each grasp and release, and at the start unless one is there."""
    alignment = align_demos(demos, channels.layout)
    grips = [each for each in alignment.keypoints if each.kind in ("grasp", "release")]
    if not grips:
        raise LfdError(
            "The demos share no grasp or release to take frames from. Declare the gripper with ",
            Option("kinds", {"NAME": "gripper"}),
            ", or give ",
            Option("frames", "ends"),
            ".",
        )
    paths = np.array([demo.position[:, channels.position] for demo in alignment.demos])
    places = paths[:, [round((k.phase + k.until) / 2 * (paths.shape[1] - 1)) for k in grips]]
    away = np.linalg.norm(places[:, 0] - paths[:, 0], axis=1).mean()
    size = np.linalg.norm(np.ptp(paths, axis=1), axis=1).mean()
    columns: dict[str, Any] = {"start": "start"} if away > _AT_THE_START * size else {}
    for name, points in zip(keypoint_names(grips), places.swapaxes(0, 1), strict=True):
        columns[name] = [Frame(point) for point in points]
    return columns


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
) -> tuple[Demonstrations, dict[str, Any], dict[int, Any]]:
    columns: dict[str, Any] = {}
    recordings = {}
    taken: set[str] = set()
    for name, source in frames.items():
        if isinstance(source, Frame):
            columns[name] = [source] * len(demos)
        elif isinstance(source, str) and source in _ENDS:
            columns[name] = source
        elif isinstance(source, Sequence) and source:
            recorded = demos.select(expand_globs(source, demos.channels))
            channels = _source(recorded, name)
            recordings[len(columns)] = channels, recorded
            firsts = (dict(zip(d.channels, d.position[0], strict=True)) for d in recorded)
            columns[name] = [channels.read_frame(first) for first in firsts]
            taken |= set(recorded.channels)
        else:
            raise LfdError(f"{_FORMS}; not {source!r:.80} for {name!r}.")
    left = [name for name in demos.channels if name not in taken]
    if not left:
        raise LfdError(f"The frames take all of {listed(demos.channels)}, which leaves no motion.")
    return demos.select(left) if taken else demos, columns, recordings


def _source(demos: Demonstrations, name: str) -> PoseChannels:
    """Which of a frame's channels are its position, and which its orientation."""
    found = find_layout(demos)
    layout = Layout(found.names, found.rotations, found.periods)  # a step is no switch here
    remedy = f"Give the frame {name!r} a position, and a quaternion, a yaw or a declared rotation."
    channels = PoseChannels.find(demos, layout, None, layout.names, remedy)
    channels.check_order()
    return channels
