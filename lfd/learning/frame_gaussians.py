"""Each attachment's Gaussian, and the demos as they would have been in the mean scene."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.learning.aligned_scenes import AlignedScenes
from lfd.learning.frame_selection import FrameSelection
from lfd.learning.frame_weights import at_phases, regress_weights
from lfd.learning.symmetries import PARALLEL, PRECISE
from lfd.model.attachments import Bases
from lfd.model.task_parameters import FrameGaussians
from lfd.motion import Demonstrations, quaternions, transforms, unwrap
from lfd.motion.pose_channels import PoseChannels
from lfd.motion.resampling import linear
from lfd.preprocessing.gaps import with_samples

FEWEST_STEPS = 65  # of the grid on which the frames are weighed
_STEPS_AN_ANCHOR = 16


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
    bases = selection.bases(np.arange(len(aligned.phase)))
    sent = actual = _Deviations.of(selection.local(aligned.tool, bases), bases, channels)
    if measured:
        commanded = tool_poses(demos, channels)
        sent = _Deviations.of(selection.local(commanded, bases), bases, channels)
    homeward = home.poses[:, None] @ transforms.inverse(bases[:, :, 0])
    coarse = np.linspace(0.0, 1.0, max(FEWEST_STEPS, _STEPS_AN_ANCHOR * len(selection.anchors)))
    # Weights by axis turn with their frames, so only frames that kept their axes can show them.
    weights = regress_weights(
        _sample(actual.residuals[..., :n_dims], coarse),
        selection.prior(np.interp(coarse, aligned.phase, aligned.arc_length)),
        PRECISE * aligned.size,
        by_axis=not transforms.is_rotated(homeward),
    )
    shares = weights.mean(axis=1)
    if channels.oriented:
        shares = regress_weights(_sample(actual.twists, coarse), shares, PARALLEL)[:, 0]

    fine_weights, fine_shares = (at_phases(each, aligned.phase) for each in (weights, shares))
    precision = _precision(fine_weights)
    local = FrameGaussians(sent.points[..., :n_dims], precision, sent.rotations, fine_shares.T)
    gaussians = local.transform(home.poses).offset(home.grasps)._replace(precision=precision)
    mean = gaussians.product()
    # What the frames fail to predict in a demo's own scene is turned back with them.
    back = quaternions.to_matrix(
        np.array([*map(gaussians.local_rotation, homeward.swapaxes(0, 1))])
    )
    miss = np.einsum("sia,adsi->dsi", fine_weights, sent.residuals[..., :n_dims])
    pose = _displace(mean, miss, np.einsum("sa,adsi->dsi", fine_shares, sent.twists), back)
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
        twists: Those of the orientation, as rotation vectors.
    """

    points: Array
    rotations: Array
    residuals: Array
    twists: Array

    @classmethod
    def of(cls, local: Array, bases: Array, channels: PoseChannels) -> _Deviations:
        points, axes = transforms.origin(local), transforms.matrix(bases)
        mean = points.mean(axis=1)
        residuals = (axes @ (points - mean[:, None])[..., None])[..., 0]
        if not channels.oriented:
            return cls(mean, np.tile(np.eye(4)[3], (*mean.shape[:2], 1)), residuals, 0 * residuals)
        each = np.moveaxis(
            quaternions.continuous(np.moveaxis(transforms.quaternion(local), 2, 0)), 0, 2
        )
        # One sign a demo, settled where the demos agree.
        agreement = quaternions.dot(each, each[:, :1])
        closest = np.abs(agreement).sum(axis=1, keepdims=True).argmax(axis=2, keepdims=True)
        each = each * np.copysign(1.0, np.take_along_axis(agreement, closest, axis=2))
        typical = each.sum(axis=1) + 1e-9 * each[:, 0]
        typical /= np.sqrt(quaternions.dot(typical, typical))
        twists = quaternions.log(quaternions.multiply(each, quaternions.inverse(typical)[:, None]))
        return cls(mean, typical, residuals, (axes @ twists[..., None])[..., 0])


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
