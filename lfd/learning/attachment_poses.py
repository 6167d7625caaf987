"""An attachment as it stands in each demo, and the demos as seen from it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices
from lfd.learning.aligned_scenes import AlignedScenes
from lfd.model.attachments import Attachment
from lfd.motion import quaternions, transforms


class AttachmentPoses(NamedTuple):
    """An attachment with each demo's spin and grasp offset, both of shape (n_demos, 4, 4)."""

    attachment: Attachment
    spins: Array
    grasps: Array

    def base(self, aligned: AlignedScenes, steps: Indices) -> Array:
        """Shape (n_demos, n_steps, 4, 4), with one step for all if the frame stands still."""
        frame, after, *_ = self.attachment
        return aligned.resting(frame, after, steps) @ self.spins[:, None]

    def without_grasp(self, tool: Array) -> Array:
        """The tool's poses (n_demos, n_steps, 4, 4), had each demo held its object alike."""
        return np.asarray(tool @ transforms.inverse(self.grasps)[:, None])

    def positions(self, tool: Array, base: Array) -> tuple[Array, Array]:
        """The tool's mean position on the base, and each demo's residual in the world's axes."""
        rows, offset = tool[..., :3, :], transforms.inverse(self.grasps)[:, :, 3]
        points = np.einsum("dsij,dj->dsi", rows, offset) if offset[:, :3].any() else rows[..., 3]
        axes = transforms.matrix(base)
        local = _rotate(axes.swapaxes(2, 3), points - transforms.origin(base))
        mean = local.mean(axis=0)
        return mean, _rotate(axes, local - mean)

    def orientations(self, tool: Array, base: Array) -> tuple[Array, Array]:
        """Likewise: the mean quaternion, and the residuals as rotation vectors."""
        local = transforms.quaternion(transforms.inverse(base) @ self.without_grasp(tool))
        each = quaternions.continuous(local.swapaxes(0, 1)).swapaxes(0, 1)
        # One sign a demo, settled where the demos agree.
        agreement = quaternions.dot(each, each[0])
        each = each * np.copysign(1.0, agreement[:, [np.abs(agreement).sum(axis=0).argmax()]])
        mean = each.sum(axis=0) + 1e-9 * each[0]
        mean /= np.sqrt(quaternions.dot(mean, mean))
        residuals = quaternions.log(quaternions.multiply(each, quaternions.inverse(mean)))
        return mean, _rotate(transforms.matrix(base), residuals)


def _rotate(matrices: Array, vectors: Array) -> Array:
    """Vectors (n_demos, n_steps, 3), by a matrix for each or by one for a whole demo."""
    if matrices.shape[1] == 1:
        return np.asarray(vectors @ matrices[:, 0].swapaxes(1, 2))
    return np.asarray(np.einsum("dsij,dsj->dsi", matrices, vectors))
