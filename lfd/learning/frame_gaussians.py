"""Each attachment's Gaussian, and the demos as they would have been in the mean scene."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.learning.aligned_scenes import AlignedScenes
from lfd.learning.attachment_poses import AttachmentPoses
from lfd.learning.frame_selection import FrameSelection
from lfd.learning.frame_weights import at_phases, regress_weights
from lfd.learning.symmetries import PARALLEL, PRECISE
from lfd.model.attachments import Bases
from lfd.model.task_parameters import FrameGaussians
from lfd.motion import Demonstrations, quaternions, transforms, unwrap
from lfd.motion.pose_channels import PoseChannels
from lfd.motion.resampling import linear
from lfd.motion.timing import fit_delay
from lfd.preprocessing.gaps import with_samples

FEWEST_STEPS = 65  # of the grid on which the frames are weighed
_STEPS_AN_ANCHOR = 16
_STEPS_A_HANDOVER = 24  # without it, a quick approach comes down 7 cm beside a far object
_FINEST = 257  # steps that a hand-over may ask for; this bounds the cost


def fit_gaussians(
    aligned: AlignedScenes,
    selection: FrameSelection,
    home: Bases,
    demos: Demonstrations,
    measured: Demonstrations | None,
) -> tuple[FrameGaussians, Demonstrations, Demonstrations | None]:
    """The Gaussians about their product at even steps, and both kinds of demos in the mean scene.

    The weights come from what the robot did, and the means from what it was sent.
    """
    channels, n_dims = aligned.channels, len(aligned.channels.position)
    steps = np.arange(len(aligned.phase))
    bases = [each.base(aligned, steps) for each in selection.chosen]
    sent = actual = _Deviations.of(aligned.tool, selection.chosen, bases, channels)
    if measured:
        commanded = tool_poses(demos, channels)
        sent = _Deviations.of(commanded, selection.chosen, bases, channels)
    homeward = home.poses[:, None] @ transforms.inverse(np.array([base[:, 0] for base in bases]))
    is_rotated = transforms.is_rotated(homeward)
    coarse = _weighing_grid(aligned.phase, selection.anchors)
    # Weights by axis turn with their frames, so only frames that kept their axes can show them.
    weights = regress_weights(
        _sample(actual.residuals[..., :n_dims], coarse),
        selection.prior(np.interp(coarse, aligned.phase, aligned.arc_length)),
        PRECISE * aligned.size,
        by_axis=not is_rotated,
    )
    if measured:
        weights = at_phases(weights, _ahead_of_lag(aligned, selection, commanded, coarse))
    shares = weights.mean(axis=1)
    if channels.oriented:
        shares = regress_weights(_sample(actual.twists, coarse), shares, PARALLEL)[:, 0]

    fine_weights, fine_shares = (at_phases(each, aligned.phase) for each in (weights, shares))
    precision = _precision(fine_weights)
    unused = precision[:, :1]  # the weights are in the mean scene's axes already
    local = FrameGaussians(sent.points[..., :n_dims], unused, sent.rotations, fine_shares.T)
    gaussians = local.transform(home.poses).offset(home.grasps)._replace(precision=precision)
    mean = gaussians.product()
    # What the frames fail to predict in a demo's own scene is turned back with them.
    back = np.broadcast_to(np.eye(3), (*aligned.times.shape, 3, 3))
    if is_rotated:
        turns = [gaussians.local_rotation(each) for each in homeward.swapaxes(0, 1)]
        back = quaternions.to_matrix(np.array(turns))
    shift = np.einsum("sia,adsi->dsi", fine_weights, sent.residuals[..., :n_dims])
    twist = np.zeros((*aligned.times.shape, 3))
    if channels.oriented:
        twist = np.einsum("sa,adsi->dsi", fine_shares, sent.twists)
    pose = _displace(mean, shift, twist, back)
    if measured:
        behind = transforms.origin(aligned.tool - commanded)[..., :n_dims]
        askew = quaternions.log(transforms.quaternion(aligned.tool @ transforms.inverse(commanded)))
        measured = _rewrite(measured, channels, *_displace(pose, behind, askew, back), back)
    points, _, rotations, _ = gaussians.relative_to(*mean)
    points, rotations = _sample(points, coarse), _sample(rotations, coarse)
    offsets = FrameGaussians(points, _precision(weights), rotations, shares.T)
    return offsets, _rewrite(demos, channels, *pose, back), measured


def tool_poses(demos: Demonstrations, channels: PoseChannels) -> Array:
    """Of aligned demos, shape (n_demos, n_steps, 4, 4)."""
    return np.array([transforms.from_pose(*channels.read(demo.position)) for demo in demos])


class _Deviations(NamedTuple):
    """The demos' mean pose on each base, and how each departs from it in its own scene's axes.

    Args:
        points: Shape (n_attachments, n_steps, 3), with ``rotations`` to match.
        residuals: Shape (n_attachments, n_demos, n_steps, 3).
        twists: Those of the orientation, as rotation vectors; empty if the tool has none.
    """

    points: Array
    rotations: Array
    residuals: Array
    twists: Array

    @classmethod
    def of(
        cls,
        tool: Array,
        attachments: Sequence[AttachmentPoses],
        bases: Sequence[Array],
        channels: PoseChannels,
    ) -> _Deviations:
        pairs = list(zip(attachments, bases, strict=True))
        points, residuals = zip(*(each.positions(tool, base) for each, base in pairs), strict=True)
        if not channels.oriented:
            none = np.broadcast_to(np.eye(4)[3], (len(pairs), tool.shape[1], 4))
            return cls(np.array(points), none, np.array(residuals), np.zeros(0))
        means, twists = zip(*(each.orientations(tool, base) for each, base in pairs), strict=True)
        return cls(*map(np.array, (points, means, residuals, twists)))


def _weighing_grid(phase: Array, anchors: Sequence[tuple[int, int]]) -> Array:
    """Even steps, enough of them that smoothing the weights prolongs no hand-over by much.

    A quick approach would otherwise still be moving sideways as it comes down on the object.
    """
    pairs = pairwise(sorted(anchors))
    lengths = [phase[end] - phase[start] for (start, old), (end, new) in pairs if old != new]
    needed = _STEPS_A_HANDOVER / min(filter(None, lengths), default=1.0)
    n_steps = max(FEWEST_STEPS, _STEPS_AN_ANCHOR * len(anchors), min(int(needed), _FINEST))
    return np.linspace(0.0, 1.0, n_steps)


def _ahead_of_lag(
    aligned: AlignedScenes, selection: FrameSelection, commanded: Array, phase: Array
) -> Array:
    """For a command at each phase, the phase at which the robot will have followed it.

    A command has to hand over between frames that much earlier than the robot did, or the robot
    is still on its way over when it meets the object. The delay is fitted as lead = delay *
    velocity. It fades out at each anchor, and does not count while an object is being moved.
    """
    is_free = np.ones(len(aligned.phase))
    for each in aligned.manipulations:
        is_free[each.begin : each.end + 1] = 0.0
    lead = transforms.origin(commanded - aligned.tool).mean(axis=0)
    velocity = np.gradient(transforms.origin(aligned.tool).mean(axis=0), aligned.phase, axis=0)
    if not (delay := fit_delay(lead, velocity * is_free[:, None])):
        return phase
    anchors = np.unique(aligned.phase[[step for step, _ in selection.anchors]])
    after = anchors[:-1].searchsorted(phase, side="right")
    fade = np.tanh(np.abs(phase - anchors[[after - 1, after]]) / delay).prod(axis=0)
    return np.asarray(phase + delay * fade * np.interp(phase, aligned.phase, is_free))


def _precision(weights: Array) -> Array:
    """From weights (n_steps, n_dims, n_attachments) to diagonal precision matrices."""
    return weights.transpose(2, 0, 1)[..., None] * np.eye(weights.shape[1])


def _sample(curves: Array, phase: Array) -> Array:
    """From shape (..., n_steps, n), at even steps, to other phases."""
    steps = np.moveaxis(curves, -2, 0)
    values = linear(np.linspace(0.0, 1.0, len(steps)), steps.reshape(len(steps), -1), phase)
    return np.moveaxis(values.reshape(len(phase), *steps.shape[1:]), 0, -2)


def _displace(
    pose: tuple[Array, Array], shift: Array, twist: Array, axes: Array
) -> tuple[Array, Array]:
    """Points and quaternions, moved by a shift and a rotation vector that are turned first."""
    n_dims = shift.shape[-1]
    points = pose[0] + (axes[..., :n_dims, :n_dims] @ shift[..., None])[..., 0]
    return points, quaternions.multiply(quaternions.exp((axes @ twist[..., None])[..., 0]), pose[1])


def _rewrite(
    demos: Demonstrations, channels: PoseChannels, points: Array, rotations: Array, matrices: Array
) -> Demonstrations:
    """The demos with other poses and with their forces turned, all on one branch of any angle."""
    layout, changed = channels.layout, []
    for demo, *pose, matrix in zip(demos, points, rotations, matrices, strict=True):
        values = channels.rotate_forces(channels.write(demo.position, *pose), matrix)
        changed.append(with_samples(demo, layout, demo.time, values))
    return unwrap(changed, layout)
