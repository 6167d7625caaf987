"""Learn the task parameters of a route, and carry its demos into the mean scene.

There a backend learns from them as usual: what still varies is what the frames do not explain.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lfd.learning.aligned_scenes import AlignedScenes
from lfd.learning.demo_frames import Scenes
from lfd.learning.frame_gaussians import FEWEST_STEPS, fit_gaussians, tool_poses
from lfd.learning.frame_selection import FrameSelection
from lfd.learning.frame_weights import at_phases
from lfd.learning.object_motion import ObjectTrack, find_object_moves
from lfd.learning.typical_demo import match_to_typical, recentre
from lfd.model import Mode
from lfd.model.attachments import WORLD, find_bases
from lfd.model.task_parameters import (
    N_SPEED_STEPS,
    FrameGaussians,
    TaskParameters,
    TopSpeeds,
)
from lfd.motion import (
    Demonstrations,
    Keypoint,
    quaternions,
    transforms,
    unwrap,
)
from lfd.motion.pose_channels import PoseChannels
from lfd.motion.resampling import linear
from lfd.preprocessing.alignment import Alignment, align_demos, unaligned_keypoints
from lfd.preprocessing.gaps import with_samples
from lfd.preprocessing.grippers import find_transitions

_TURNING = 0.5  # radians over a demo's duration: a top angular speed below this is tremor
_LEADING = 0.75  # the weight from which a keypoint is said to follow a frame


class MeanScene(NamedTuple):
    """Demos as they would have been in the mean scene, on one even clock.

    Args:
        measured: What the robot did, if ``demos`` are what it was sent.
        framing: With its Gaussians at even steps of phase, until ``attach_frames``.
    """

    demos: Demonstrations
    measured: Demonstrations | None
    alignment: Alignment
    framing: TaskParameters


def carry_to_mean_scene(
    demos: Demonstrations, measured: Demonstrations | None, scenes: Scenes, align: bool
) -> MeanScene:
    """Align the demos, find which frames they follow, and take out what those explain."""
    channels, layout = scenes.channels, scenes.channels.layout
    tools = [demo.position[:, channels.position] for demo in measured or demos]
    size = float(np.median([np.linalg.norm(np.ptp(tool, axis=0)) for tool in tools])) or 1.0
    tracks = {
        frame: [ObjectTrack.of(d.time, *source.read(d.position), size) for d in recorded]
        for frame, (source, recorded) in scenes.recordings.items()
    }
    grippers = find_transitions(demos, layout) if tracks else []
    grips = [np.sort([t for g in grippers for t in g.demos[i][:, 0]]) for i in range(len(demos))]
    moves = [
        move
        for frame, each in tracks.items()
        for move in find_object_moves(frame, each, tools, grips, size)
    ]

    def learn(alignment: Alignment) -> MeanScene:
        alignment = replace(alignment, recorded=demos, layout=layout)
        actual = replace(alignment, recorded=measured).demos if measured else None
        tool = tool_poses(actual or alignment.demos, channels)
        aligned = AlignedScenes(
            scenes, tracks, moves, alignment.keypoints, alignment.times, tool, size
        )
        return _learn(alignment, actual, scenes, aligned)

    if not align:
        phase = np.linspace(0.0, 1.0, max(FEWEST_STEPS, *map(len, demos)))
        durations = np.array([demo.duration for demo in demos])
        keypoints = unaligned_keypoints(demos, layout)
        return learn(
            Alignment(demos, layout, np.outer(durations, phase), durations.mean(), keypoints)
        )
    found = learn(align_demos(_in_common_axes(demos, scenes), layout))
    if not moves:
        return found
    # Contacts need a closer match, which is found once the scenes no longer differ.
    carried = _on_own_clocks(found, channels, measured or demos)
    alignment, typical = match_to_typical(found.alignment, carried, channels, moves, size)
    found = learn(alignment)
    sent, actual = (
        each and recentre(each, found.demos, channels, typical, size) for each in found[:2]
    )
    return found._replace(demos=sent or found.demos, measured=actual)


def attach_frames(mode: Mode, framing: TaskParameters) -> Mode:
    """The mode with the task parameters of its demos, on its own grid."""
    grid = mode.basis.grid
    coarse = FrameGaussians(
        *(at_phases(p.swapaxes(0, 1), grid).swapaxes(0, 1) for p in framing.gaussians)
    )
    rotations = coarse.rotations / np.sqrt(quaternions.dot(coarse.rotations, coarse.rotations))
    gaussians = coarse._replace(rotations=rotations)
    gaussians = gaussians.relative_to(*gaussians.product())
    keypoints = tuple(_with_frame(keypoint, framing) for keypoint in mode.keypoints)
    if framing.pace:
        path = mode.path if mode.lead is None else replace(mode, mean=mode.mean - mode.lead).path
        points, rotations = framing.channels.read(path.position(grid))
        mode = replace(mode, timing=framing.pace.time_law(grid, points, rotations))
    return replace(mode, framing=replace(framing, gaussians=gaussians), keypoints=keypoints)


def _with_frame(keypoint: Keypoint, framing: TaskParameters) -> Keypoint:
    """A grasp belongs to the object that it picks up, and another keypoint to the leading frame."""
    weights = at_phases(framing.gaussians.weights.T, np.array([keypoint.phase]))[0]
    shares = np.bincount([each.frame - WORLD for each in framing.attachments], weights)
    frame = int(shares.argmax()) + WORLD if keypoint.holds or shares.max() > _LEADING else WORLD
    for each in reversed(framing.manipulations):
        if keypoint.kind == "grasp" and each.retry <= keypoint.phase < (each.begin + each.end) / 2:
            frame = each.frame
    if frame == WORLD or keypoint.frame:
        return keypoint
    return replace(keypoint, frame=framing.names[frame])


def _learn(
    alignment: Alignment, measured: Demonstrations | None, scenes: Scenes, aligned: AlignedScenes
) -> MeanScene:
    selection = FrameSelection(aligned, alignment.keypoints)
    attachments, manipulations = selection.attachments, selection.manipulations
    channels, home = scenes.channels, aligned.home
    bases = find_bases(
        attachments, manipulations, transforms.mean(aligned.scene), channels.oriented
    )
    gaussians, demos, measured = fit_gaussians(aligned, selection, bases, alignment.demos, measured)
    framing = TaskParameters(
        names=scenes.names,
        channels=channels,
        home=home,
        scene=home,
        gaussians=gaussians,
        attachments=attachments,
        manipulations=manipulations,
        drift=aligned.drift,
        starts=tuple(scenes.names[frame] for frame, end in scenes.ends.items() if end == 0),
        sources={scenes.names[frame]: source for frame, (source, _) in scenes.recordings.items()},
        pace=_pace(alignment.duration, aligned) if manipulations else None,
    )
    return MeanScene(demos, measured, alignment, framing)


def _pace(duration: float, aligned: AlignedScenes) -> TopSpeeds:
    steps = np.linspace(0, len(aligned.phase) - 1, N_SPEED_STEPS + 1).round().astype(np.intp)
    change = np.square(np.diff(aligned.tool[:, steps], axis=1))
    ways = transforms.origin(change).sum(axis=2), transforms.matrix(change).sum(axis=(2, 3)) / 2
    speeds = np.sqrt(ways) / np.maximum(
        np.diff(aligned.times[:, steps]), duration / N_SPEED_STEPS / 2
    )
    top, angular = np.median(speeds.max(axis=2), axis=1)[0], speeds[1].max()
    return TopSpeeds(
        duration,
        float(top) or aligned.size / duration,
        float(angular) * (angular * duration > _TURNING),
    )


def _in_common_axes(demos: Demonstrations, scenes: Scenes) -> Demonstrations:
    """The positions in the axes in which the demos look most alike: the world's or one frame's."""
    layout, columns = scenes.channels.layout, list(scenes.channels.position)
    phase, n_dims = np.linspace(0.0, 1.0, 33), len(columns)
    points = np.array([linear(d.time, d.position[:, columns], phase * d.duration) for d in demos])
    axes = scenes.poses[..., :n_dims, :n_dims]
    axes = np.concatenate([np.eye(n_dims) + 0 * axes[:, :1], axes], axis=1)
    seen = (points - points.mean(axis=1, keepdims=True))[:, None] @ axes
    rotated = []
    for demo, matrix in zip(
        demos, axes[:, seen.var(axis=0).sum(axis=(1, 2)).argmin()], strict=True
    ):
        position = demo.position.copy()
        position[:, columns] = position[:, columns] @ matrix
        rotated.append(with_samples(demo, layout, demo.time, position))
    return Demonstrations(rotated)


def _on_own_clocks(
    found: MeanScene, channels: PoseChannels, demos: Demonstrations
) -> Demonstrations:
    """The recorded demos, each moved as it was when it was carried into the mean scene."""
    alignment, moved = found.alignment, []
    for demo, times, *pair in zip(
        demos, alignment.times, alignment.demos, found.demos, strict=True
    ):
        (old, facing), (new, faced) = (channels.read(each.position) for each in pair)
        change = np.hstack([new - old, quaternions.multiply(faced, quaternions.inverse(facing))])
        change = np.transpose([np.interp(demo.time, times, each) for each in change.T])
        points, rotations = channels.read(demo.position)
        rotations = quaternions.multiply(change[:, -4:], rotations)
        rotations /= np.sqrt(quaternions.dot(rotations, rotations))
        position = channels.write(demo.position, points + change[:, :-4], rotations)
        moved.append(with_samples(demo, channels.layout, demo.time, position))
    return unwrap(moved, channels.layout)
