"""What each of a task's frames expects of a motion, and the product of those Gaussians."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, read_only
from lfd.motion import Frame, quaternions
from lfd.motion.frame import Poses
from lfd.motion.pose_channels import PoseChannels


class FrameGaussians(NamedTuple):
    """One Gaussian a frame and a step, in the world's axes.

    Args:
        points: The expected position, shape (n_frames, n_steps, n_dims).
        precision: Of that position; only its ratios between frames matter.
        turns: The expected orientation, shape (n_frames, n_steps, 4).
        shares: Each frame's share in the orientation, shape (n_frames, n_steps).
    """

    points: Array
    precision: Array
    turns: Array
    shares: Array

    def moved(self, motions: Poses) -> FrameGaussians:
        """Each view carried along by its own frame."""
        matrix = motions.matrix[:, None]
        return FrameGaussians(
            motions.move(self.points),
            matrix @ self.precision @ matrix.swapaxes(-1, -2),
            quaternions.multiply(motions.turn[:, None], self.turns),
            self.shares,
        )

    def product(self) -> tuple[Array, Array]:
        """The position ``(Σ Λ)⁻¹ Σ Λ μ`` and the orientation that all frames agree on best."""
        pull = (self.precision @ (self.points - self.points[0])[..., None]).sum(axis=0)
        points = self.points[0] + np.linalg.solve(self.precision.sum(axis=0), pull)[..., 0]
        return points, weighted_rotation(self.turns, self.shares)

    def relative_to(self, points: Array, turns: Array) -> FrameGaussians:
        """As offsets from a motion."""
        twists = quaternions.multiply(self.turns, quaternions.inverse(turns))
        return self._replace(points=self.points - points, turns=twists)

    def around(self, points: Array, turns: Array) -> FrameGaussians:
        """The reverse of ``relative_to``."""
        twisted = quaternions.multiply(self.turns, turns)
        return self._replace(points=self.points + points, turns=twisted)

    def turning(self, motions: Poses) -> Array:
        """How far the motion's surroundings turn with the frames, one quaternion a step."""
        weights = np.trace(self.precision, axis1=2, axis2=3)
        turns = np.broadcast_to(motions.turn[:, None], self.turns.shape)
        return weighted_rotation(turns, weights / weights.sum(axis=0))


@dataclass(frozen=True, eq=False)
class TaskParameters:
    """How a mode follows its frames.

    Args:
        home: The frames' demonstrated mean, one pose for each of ``names``.
        scene: Where they stand now.
        views: On the basis' grid, relative to the mode's mean. So what conditioning does to that
            mean moves with the frames too.
    """

    names: tuple[str, ...]
    channels: PoseChannels
    home: Poses
    scene: Poses
    views: FrameGaussians

    def __post_init__(self) -> None:
        for array in (*self.home, *self.scene, *self.views):
            read_only(array)

    @property
    def frames(self) -> dict[str, Frame]:
        """The present scene."""
        poses = zip(self.names, self.scene.origin, self.scene.matrix, strict=True)
        return {name: Frame(origin, matrix) for name, origin, matrix in poses}


def weighted_rotation(turns: Array, weights: Array) -> Array:
    """The weighted mean of continuous curves of quaternions, itself continuous.

    Args:
        turns: Shape (n_curves, n_steps, 4).
        weights: Shape (n_curves, n_steps), adding up to 1 at each step.
    """
    # One sign a curve: the short way round from its neighbours, where they share the weight.
    overlap = np.einsum("anq,bnq->ab", *[turns * (weights[..., None] + 1e-9)] * 2)
    signs = np.ones(len(turns))
    for curve in range(1, len(turns)):
        signs[curve] = np.copysign(1.0, overlap[curve, :curve] @ signs[:curve])
    turns = turns * signs[:, None, None]
    chord = (weights[..., None] * turns).sum(axis=0)
    chord /= np.sqrt(quaternions.dot(chord, chord))
    # A step in the tangent space makes the angle, not the chord, follow the weights.
    apart = quaternions.multiply(turns, quaternions.inverse(chord))
    sine = np.sqrt(quaternions.dot(apart[..., :3], apart[..., :3])) + 1e-150
    rotvec = apart[..., :3] * (2 * np.arctan2(sine, apart[..., 3:]) / sine)
    return quaternions.multiply(quaternions.exp((weights[..., None] * rotvec).sum(axis=0)), chord)
