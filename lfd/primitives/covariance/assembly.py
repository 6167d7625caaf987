"""From columns of a covariance on the grid to a mode's factor."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices
from lfd.model.factor import Factor
from lfd.model.sampling import DEMO_WEIGHT
from lfd.motion.resampling import linear
from lfd.primitives.examples import Examples

_MOST_DEMOS = 32  # that are kept for samples


class Columns(NamedTuple):
    """Roots of a covariance on the grid: of each coordinate alone, and of all together."""

    own: Array
    shared: Array


class Relation(NamedTuple):
    """Curves that follow how far some coordinates travel between two phases."""

    curves: Array
    coordinates: Indices
    ends: Array


def assemble_factor(
    examples: Examples,
    parts: list[tuple[Indices, Columns]],
    relations: list[Relation],
    scale: float,
) -> Factor:
    """All columns as splines: own, shared, the demos' for samples, and the relations'."""
    basis, n = examples.space.basis, len(examples.scale)
    demos = examples.curves[:: 1 + (len(examples.curves) - 1) // _MOST_DEMOS]
    demos = (demos - demos.mean(axis=0))[: len(demos) * (len(demos) > 1)]
    rank = max(part.own.shape[2] for _, part in parts)
    edges = np.cumsum([rank, *(part.shared.shape[2] for _, part in parts), len(demos)])
    curves = np.zeros((len(examples.phase), n, edges[-1]))
    constant = parts[0][1].own[-1]
    curves[:, :, : constant.shape[1]] = scale * constant[:, None]
    for (coordinates, (own, shared)), first, last in zip(parts, edges, edges[1:], strict=False):
        curves[:, coordinates, :rank] = 0.0
        curves[:, coordinates, : own.shape[2]] = scale * own[:-1].swapaxes(0, 1)
        curves[:, coordinates, first:last] = scale * shared.swapaxes(0, 1)
    curves[:, examples.active, edges[-2] :] = DEMO_WEIGHT * demos.transpose(1, 2, 0)
    curves[:, examples.space.grippers, edges[-2] :] = 0.0
    splines = basis.project(curves)
    if (held := np.array([each.middle for each in examples.keypoints if each.holds])).size:
        # Exact at the keypoints, where the least leak from a step would outweigh their own spread.
        priors_only = np.s_[..., : edges[-2]]
        exact = linear(examples.phase, curves.reshape(len(curves), -1), held)
        leak = (exact.reshape(len(held), n, -1) - basis.evaluate(splines, held))[priors_only]
        splines[priors_only] += np.tensordot(np.linalg.pinv(basis.matrix(held), 0.1), leak, 1)
    blocks, left = np.split(splines.swapaxes(0, 1), [rank], axis=2)
    n_own, n_shared = n * rank, left.shape[2]
    drawn = np.zeros(n_own + n_shared)
    drawn[len(drawn) - len(demos) :] = 1 / np.sqrt(max(len(demos) - 1, 1))
    factor = Factor(blocks, left, np.eye(n_shared, n_own + n_shared, k=n_own), drawn)
    if not relations:
        return factor
    lefts, rights = [factor.left], [factor.right]
    for slopes, coordinates, ends in relations:
        start, end = (factor.rows(basis, np.full(len(coordinates), at), coordinates) for at in ends)
        lefts.append(basis.project(slopes.swapaxes(0, 1)).swapaxes(0, 1))
        rights.append((end - start) * (drawn == 0))
    return replace(factor, left=np.concatenate(lefts, axis=2), right=np.vstack(rights))
