"""Which frame matters when: the one in whose axes the demos agree."""

import numpy as np

from lfd.arrays import Array
from lfd.learning.demo_frames import Scenes
from lfd.model.task_parameters import FrameGaussians
from lfd.motion import quaternions
from lfd.motion.frame import Poses
from lfd.motion.resampling import resample
from lfd.motion.smoothing import COARSEST
from lfd.motion.spline import Basis

_GRID = COARSEST.grid
_KEPT = 0.1  # of the variance that all frames share, which is only an estimate
_STILL = 0.01  # of the motion's size: frames that move less against each other look alike
_HANDOVER = 0.1  # of phase: how gently one frame hands over to the next


def learn_views(points: Array, turns: Array, homeward: Poses, scenes: Scenes) -> FrameGaussians:
    """The demos' mean pose in each frame, and on a coarse grid how sure each frame is of it.

    Args:
        points: Shape (n_demos, n_steps, n_dims), with ``turns`` to match.
        homeward: What takes each demo's frames to the mean scene; (n_demos, n_frames).
    """
    seen = homeward.move(points[:, None])
    facing = quaternions.multiply(homeward.turn[:, :, None], turns[:, None])
    mean = seen.mean(axis=0)
    attitude = quaternions.continuous(quaternions.mean(facing).swapaxes(0, 1)).swapaxes(0, 1)
    twists = quaternions.log(quaternions.multiply(facing, quaternions.inverse(attitude)))
    size = np.linalg.norm(np.ptp(mean, axis=1), axis=1).max() or 1.0
    misses = _coarse(seen - mean) / size
    # Back in each demo's own axes, what no frame explains is the same in all of them.
    variance, alike = _explained(misses @ homeward.matrix)
    turning, parallel = _explained(_coarse(twists) @ quaternions.to_matrix(homeward.turn))
    distance = _distances(_coarse(mean - scenes.mean.origin[:, None]) / size, scenes)
    # Where the demos cannot tell frames apart, the one that the motion is closest to leads.
    near = 1 / (distance**3 + 1e-4)
    say = near / (alike @ near) / variance
    # Frames that never turned against each other lead the orientation as they lead the position.
    turning_say = say / (parallel @ say) / turning
    spread = np.square(misses).sum(axis=3).mean(axis=0).min(axis=0)
    slack = np.sqrt(spread + (0.01 * distance.min(axis=0)) ** 2)
    weights, shares = (_gentle(each, slack) for each in (say, turning_say))
    precision = weights[..., None, None] * np.linalg.inv(_shapes(misses))
    return FrameGaussians(mean, precision, attitude, shares)


def on_steps(views: FrameGaussians, phase: Array) -> FrameGaussians:
    """With the precisions and shares at other phases; a B-spline keeps them positive."""
    ends = ((1, 1), (0, 0))
    padded = np.pad(np.eye(len(_GRID)), ends, mode="reflect", reflect_type="odd")
    design = Basis(len(_GRID) - 1).evaluate(padded, phase)
    flat = design @ views.precision.reshape(*views.shares.shape, -1)
    precision = flat.reshape(len(flat), len(phase), *views.precision.shape[2:])
    return views._replace(precision=precision, shares=views.shares @ design.T)


def _coarse(curves: Array) -> Array:
    """From shape (..., n_steps, n) to the coarse grid."""
    steps = np.moveaxis(curves, -2, 0)
    values = resample(np.linspace(0.0, 1.0, len(steps)), steps.reshape(len(steps), -1), _GRID)
    return np.moveaxis(values.reshape(len(_GRID), *steps.shape[1:]), 0, -2)


def _explained(misses: Array) -> tuple[Array, Array]:
    """Each frame's variance at each step, and for each pair how alike they are, from 0 to 1.

    The demonstrator's own unsteadiness shows in every frame. Left in, it would give each frame a
    say where it has none, and the motion would miss a target that is far from those shown.
    """
    gram = np.einsum("mfnd,mgnd->nfg", misses, misses) / max(len(misses) - 1, 1)
    gram += 1e-8 * (1 + gram.max()) * np.eye(gram.shape[1])
    own = np.diagonal(gram, axis1=1, axis2=2)
    shared = 1 / np.linalg.inv(gram).sum(axis=(1, 2))  # what the best mix of frames leaves
    apart = (own[:, :, None] + own[:, None] - 2 * gram).max(axis=0)
    return own.T - (1 - _KEPT) * shared, np.exp(-apart / (_STILL**2 + 4 * shared.mean()))


def _distances(paths: Array, scenes: Scenes) -> Array:
    """How far the motion is from each frame, beyond its closest approach."""
    distance = np.linalg.norm(paths, axis=2)
    distance -= distance.min(axis=1, keepdims=True)
    for frame, end in scenes.ends.items():  # along the path, so that a loop has two ends too
        travel = np.linalg.norm(np.diff(paths[frame], axis=0), axis=1) + 1e-6
        done = np.append(0.0, np.cumsum(travel)) / travel.sum()
        distance[frame] = np.abs(done - done[end])
    return np.asarray(distance)


def _gentle(weights: Array, slack: Array) -> Array:
    """Shares (n_frames, n_steps) that change hands slowly, where the demos leave room for that.

    They diffuse over a length that follows ``slack``, so they hold where the demos are precise.
    """
    shares = weights**2 / (weights**2).sum(axis=0)  # a few percent of say is an error of estimate
    length = _HANDOVER * slack / (slack.max() + 1e-12) + 1e-4
    step = np.diff(np.eye(len(_GRID)), axis=0) / _GRID[1]
    diffuse = np.linalg.inv(np.eye(len(_GRID)) + length[:, None] ** 2 * (step.T @ step))
    shares = shares @ (diffuse @ diffuse).T
    shares = shares**2 / (shares + 0.05) + 1e-12  # diffusion's long tails would bend the approach
    return np.asarray(shares / shares.sum(axis=0))


def _shapes(misses: Array) -> Array:
    """Each frame's covariance with a mean variance of 1, the rounder the fewer the demos are."""
    n_demos, n_dims = len(misses), misses.shape[-1]
    covariance = np.einsum("mfni,mfnj->fnij", misses, misses) + 1e-8 * np.eye(n_dims)
    blur = np.exp(-0.5 * ((_GRID[:, None] - _GRID) / _HANDOVER) ** 2)
    covariance = np.einsum("sn,fnij->fsij", blur, covariance)
    shapes = n_dims * covariance / np.trace(covariance, axis1=2, axis2=3)[..., None, None]
    roundness = np.clip((n_dims / max(n_demos - 1, 1)) ** 2, 0.05, 1.0)
    return np.asarray((1 - roundness) * shapes + roundness * np.eye(n_dims))
