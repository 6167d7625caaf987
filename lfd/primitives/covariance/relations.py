"""Dependencies that the demos show clearly: between anchors, between coordinates, and of a shape.

With a few demos most correlations are chance, so each of these must pass a significance test.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.primitives.covariance import constants
from lfd.primitives.covariance.steps import Anchor, Step
from lfd.primitives.examples import Examples

_COUPLED = 0.99  # of a correlation between coordinates; the rest lets a request part them


def anchor_root(
    examples: Examples, chosen: Indices, anchors: Sequence[Anchor], offsets: Array, variance: Array
) -> Array:
    """A root of each coordinate's covariance between the anchors, shape (n, n_anchors, n_anchors).

    A dwell shifts with the step that it lies in, unless the demos clearly converge on it.

    Args:
        offsets: The demos' deviations there, shape (n_coordinates, n_anchors, n_demos).
        variance: Shape (n_coordinates, n_anchors).
    """
    fixed = np.array([index for index, anchor in enumerate(anchors) if not anchor.dwell])
    if len(fixed) == len(anchors):
        return _keypoint_root(offsets, variance)
    (n, n_anchors, n_demos), weights = offsets.shape, examples.distance_scale[chosen] ** 2
    root = np.zeros((n, n_anchors, n_anchors))
    root[:, fixed[:, None], fixed] = _keypoint_root(offsets[:, fixed], variance[:, fixed])
    for before, after in pairwise(fixed.tolist()):
        step = Step.between(examples, chosen, anchors[before], anchors[after])
        for dwell in range(before + 1, after):
            ramps = step.ramps[:, anchors[dwell].first - step.grid.start, None]
            shifted = (ramps @ offsets[:, [before, after]])[:, 0]
            left = np.square(offsets[:, dwell] - shifted).sum(axis=1)
            ratio = weights @ variance[:, dwell] / (weights @ left + constants.ANCHOR_FLOOR**2)
            if _chance(2 * ratio, (n_demos - 1) * weights.sum()) > constants.CLEAR:
                root[:, dwell] = (ramps @ root[:, [before, after]])[:, 0]
            root[:, dwell, dwell] = np.sqrt(variance[:, dwell] + constants.ANCHOR_FLOOR**2)
    return root


def _keypoint_root(offsets: Array, variance: Array) -> Array:
    """Independent anchors, but for a keypoint that clearly follows an end or an earlier one."""
    (n, n_anchors, n_demos), floor = offsets.shape, constants.ANCHOR_FLOOR**2
    root = np.eye(n_anchors) * np.sqrt(variance + floor)[:, None]
    gram, each = offsets @ offsets.swapaxes(1, 2), np.arange(n)
    own = gram.diagonal(axis1=1, axis2=2) + floor
    for anchor in range(1, n_anchors - 1 if n_demos > 2 else 0):
        leaders = np.array([n_anchors - 1, *range(anchor)])
        cross, theirs, mine = gram[:, anchor, leaders], own[:, leaders], own[:, anchor, None]
        # By the same distance, which chance seldom shows, or in any other proportion.
        slopes = np.hstack([np.ones_like(cross), cross / theirs])
        left = mine - 2 * slopes * np.tile(cross, 2) + slopes**2 * np.tile(theirs, 2)
        freedom = np.repeat([n_demos - 1, n_demos - 2], len(leaders))
        level = np.repeat([constants.CLEAR / 2, constants.BEYOND_DOUBT], len(leaders))
        doubt = _chance(left / mine, freedom) / level
        best = doubt.argmin(axis=1)
        clear = doubt[each, best] < 1
        row = slopes[each, best, None] * root[each, leaders[best % len(leaders)]]
        row[:, anchor] = np.sqrt(left[each, best])
        root[clear, anchor] = row[clear]
    return root


def couple_coordinates(own: Array, root: Array, offsets: Array) -> tuple[Array, list[Array]]:
    """Shared columns for coordinates that clearly vary together at a keypoint, as joints do.

    Args:
        own: A column an anchor, of which the variance that those take is returned with them.
        root: What ``anchor_root`` made of the demos' ``offsets``.
    """
    n, n_anchors, n_demos = offsets.shape
    if min(n_anchors, n_demos) <= 2:
        return own, []
    own, shared, offsets = own.copy(), [], np.asarray(np.linalg.solve(root, offsets), float)
    offsets /= np.linalg.norm(offsets, axis=2, keepdims=True).clip(min=1.0)
    for anchor in range(1, n_anchors - 1):
        correlation = offsets[:, anchor] @ offsets[:, anchor].T
        clear = _chance(1 - correlation**2, n_demos - 2) < constants.CLEAR / n
        np.fill_diagonal(clear, False)
        while clear.any():
            leader = clear.sum(axis=1).argmax()
            group = clear[leader] | (np.arange(n) == leader)
            weights = _COUPLED * correlation[leader] * group
            shared.append(own[..., anchor, None] * weights[:, None, None])
            own[..., anchor] *= np.sqrt(1 - weights**2)[:, None]
            clear[group] = clear[:, group] = False
    return own, shared


def find_relations(
    inside: Array, travel: Array, moves: Mask, mean: Array, ramps: Array
) -> tuple[Array, Indices]:
    """How a step's shape clearly depends on how far it travels, as with arcs that scale.

    Args:
        inside: The demos' deviations, with a column a demo.
        travel: Those at the step's end less those at its start, (n_coordinates, n_demos).
        moves: The coordinates that carry a motion, and not only scatter.
        mean: Over the step, shape (n_coordinates, n_steps, 1); ``ramps`` are the step's.

    Returns:
        The change for a unit of travel, with a column for each of the coordinates that follow it.
    """
    n, n_steps, n_demos = inside.shape
    size, floor = np.square(travel).sum(axis=1), constants.ANCHOR_FLOOR**2
    varied = np.flatnonzero(size > constants.SAME_PLACE**2) if n_demos > 2 else np.arange(0)
    if not varied.size:
        return np.zeros((n, n_steps, 0)), varied
    slopes = inside @ (travel[varied].T / size[varied])
    total = np.square(inside).sum(axis=(1, 2))[:, None] + n_steps * floor
    unexplained = 1 - np.square(slopes).sum(axis=1) * size[varied] / total
    level = np.where(moves[varied], constants.CLEAR, constants.BEYOND_DOUBT) / len(varied)
    # That a shape grows in proportion to its travel needs no fitting, so fewer demos show it.
    way = (mean[:, -1] - mean[:, 0])[varied, 0]
    scaling = (mean - ramps @ mean[:, [0, -1]]) / np.where(np.abs(way) > 1e-3, way, np.inf)
    unscaled = unexplained + np.square(slopes - scaling).sum(axis=1) * size[varied] / total
    doubt = np.minimum(_chance(unexplained, n_demos - 2), _chance(unscaled, n_demos - 1)) / level
    clear = (doubt < 1) & (np.arange(len(varied)) == doubt.argmin(axis=1)[:, None])
    used = clear.any(axis=0)
    return (slopes * clear[:, None])[..., used], varied[used]


def _chance(unexplained: Array, freedom: Indices | float) -> Array:
    """About how often a regression leaves so small a share of the variance by chance alone."""
    return np.asarray(unexplained.clip(0.0, 1.0) ** (freedom / 2))
