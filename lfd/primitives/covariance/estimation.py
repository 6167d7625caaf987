"""The covariance across time and channels, estimated step by step for every backend.

Within a step, a deviation from the mean is an offset of each anchor, a difference in timing and a
difference in shape. The covariance of M demos has rank M − 1, so for timing and for shape it is
shrunk towards a smooth prior of the demonstrated size. Curves have shape
(n_coordinates, n_steps, n_columns), and are in units of each coordinate's range.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, positive
from lfd.errors import LfdError
from lfd.model.factor import Factor
from lfd.motion.smoothing import blur
from lfd.primitives.covariance import calibration, constants, priors
from lfd.primitives.covariance.assembly import Columns, Relation, assemble_factor
from lfd.primitives.covariance.relations import anchor_root, couple_coordinates, find_relations
from lfd.primitives.covariance.steps import (
    Anchor,
    Step,
    anchor_ramps,
    find_anchors,
    free_ends,
    passing_slopes,
)
from lfd.primitives.examples import Examples

# These bound the cost, and are not tuned.
_MOST_DEMOS = 128  # whose own deviations enter the covariance
_MOST_SHARED, _FEWEST_SHARED = 32, 8  # columns that couple the coordinates: in all, and in a step
_N_SHAPES = 14  # columns of the shape prior that take the demonstrated spread
_N_FLOOR = 48  # short columns of the floor


@dataclass(frozen=True)
class VariationOptions:
    """Overrides of what is otherwise chosen from the data.

    Args:
        correlation_length: The share of a step over which a deviation persists.
        timing_share: The share of the prior's variance that is due to running early or late.
        shrinkage: The weight of the smooth prior against the demos' own covariance.
        spread_scale: A factor on every standard deviation.
        textbook: The method as its paper has it, with its own spread.
    """

    correlation_length: float | None = None
    timing_share: float | None = None
    shrinkage: float | None = None
    spread_scale: float | None = None
    textbook: bool = False

    def __post_init__(self) -> None:
        bounds = {
            "correlation_length": (0.01, 2.0),
            "timing_share": (0.0, 1.0),
            "shrinkage": (0.0, 1.0),
            "spread_scale": (0.01, 100.0),
        }
        for name, (low, high) in bounds.items():
            value = getattr(self, name)
            if value is not None and not low <= (value != 0 and positive(value, name)) <= high:
                raise LfdError(f"{name} must lie between {low} and {high}, not {value}.")
        if not isinstance(self.textbook, bool):
            raise LfdError(f"textbook must be true or false, not {self.textbook!r}.")


class _Choices(NamedTuple):
    """The hyperparameters of ``VariationOptions``, which the first step that is learned settles."""

    correlation_length: float | None
    timing_share: float | None
    shrinkage: float | None


class _StepModel(NamedTuple):
    """A step's covariance inside it, and what that leaves to its anchors.

    Args:
        ramps: The step's, narrowed where the demos converge.
        independent: The share of each anchor's variance that ``shared`` does not hold, (n, 2).
    """

    own: Array
    shared: Array
    ramps: Array
    independent: Array
    choices: _Choices


def learn_covariance(
    examples: Examples, variance: Array, options: VariationOptions
) -> tuple[Factor, dict[str, Any]]:
    """The factor of the next demo's covariance, and the options that it settled on.

    Args:
        variance: The backend's, between the demos; shape (n_steps, n_active).
    """
    curves = examples.curves[:: 1 + (len(examples.curves) - 1) // _MOST_DEMOS]
    deviations = (curves - examples.mean).T / np.sqrt(max(len(curves) - 1, 1))
    spatial = examples.space.spatial[examples.active]
    arm = np.flatnonzero(spatial) if spatial.any() else np.arange(len(spatial))
    # Grippers and forces change at keypoints, and no request on the arm should move them.
    groups = [(arm, find_anchors(examples, arm))]
    if len(arm) < len(spatial):
        groups.append((np.flatnonzero(~spatial), free_ends(examples)))
    choices = _Choices(options.correlation_length, options.timing_share, options.shrinkage)
    parts: list[Columns] = []
    relations = []
    for chosen, anchors in groups:
        own, found, choices = _learn_group(examples, chosen, anchors, deviations, variance, choices)
        # Constant coordinates get the floor of the arm's group alone.
        parts += [each._replace(own=each.own[:-1]) for each in own] if parts else own
        relations += found
    scale = options.spread_scale or calibration.spread_scale(len(examples.curves))
    factor = assemble_factor(examples, parts, relations, scale)
    return factor, {**choices._asdict(), "spread_scale": scale}


def _learn_group(
    examples: Examples,
    chosen: Indices,
    anchors: list[Anchor],
    deviations: Array,
    variance: Array,
    choices: _Choices,
) -> tuple[list[Columns], list[Relation], _Choices]:
    """The covariance of some coordinates, from their longest step to their shortest."""
    steps = [Step.between(examples, chosen, *pair) for pair in pairwise(anchors)]
    deviations, coordinates, phase = deviations[chosen], examples.active[chosen], examples.phase
    stretches = [deviations[:, anchor.first : anchor.last + 1] for anchor in anchors]
    offsets = np.array([each.sum(axis=1) / each.shape[1] for each in stretches]).swapaxes(0, 1)
    at_anchors = np.array([priors.variance_of(each) for each in stretches]).T
    parts, relations, free = [], [], not any(anchor.holds for anchor in anchors)
    for index in sorted(range(len(steps)), key=lambda index: -steps[index].length):
        step, ends = steps[index], offsets[:, index : index + 2]
        inside = (deviations[:, step.grid] - step.ramps @ ends) * step.taper[:, None]
        travel, shown = ends[:, 1] - ends[:, 0], variance[step.grid, chosen]
        mean, moves = examples.mean[step.grid, chosen].T[..., None], examples.signal[chosen] > 0.5
        slopes, leaders = find_relations(inside, travel, moves, mean, step.ramps)
        if leaders.size:
            inside = inside - slopes @ travel[leaders]
            shown = shown + slopes.any(axis=(1, 2))  # what a relation explains is not narrowed
            curves = np.zeros((len(examples.scale), len(phase), len(leaders)))
            curves[coordinates, step.grid] = slopes
            relations.append(Relation(curves, coordinates[leaders], phase[step.grid][[0, -1]]))
        model = _learn_step(examples, chosen, step, inside, ends * free, shown, choices)
        choices, steps[index] = model.choices, step._replace(ramps=model.ramps)
        at_anchors[:, index : index + 2] *= model.independent
        parts.append(Columns(coordinates, step.grid, model.own, model.shared))
    ramps = anchor_ramps(steps, anchors, len(phase))
    root = anchor_root(examples, chosen, anchors, offsets, at_anchors)
    own, shared = couple_coordinates(ramps @ root, root, offsets)
    tilts = constants.FLOOR * passing_slopes(examples, anchors, ramps[0])
    own = np.concatenate([own, constants.ANCHOR_FLOOR * ramps[:1]])
    if tilts.size:
        own = np.concatenate([own, np.broadcast_to(tilts, (len(own), *tilts.shape))], axis=2)
    for pair in range(0, own.shape[2], 2):  # so the ends of a single step are one part
        parts.append(_where_alive(coordinates, own[..., pair : pair + 2], own[:-1, :, :0]))
    parts += [_where_alive(coordinates, own[..., :0], column) for column in shared]
    return parts, relations, choices


def _learn_step(
    examples: Examples,
    chosen: Indices,
    step: Step,
    inside: Array,
    ends: Array,
    variance: Array,
    choices: _Choices,
) -> _StepModel:
    """The priors at the demonstrated size, mixed with the demos' own covariance.

    Args:
        inside: What the anchors leave unexplained of each demo.
        ends: The demos' offsets at the two anchors, as far as the inside may depend on them.
    """
    floor, taper = constants.FLOOR**2 / len(examples.curves), step.taper[:, None]
    warps = priors.warps(step.phase, step.velocity) * taper
    delayed = calibration.timing_part(step.phase, warps, inside)
    signal = examples.signal[chosen]
    shape, total, share = _split_variance(inside, delayed, signal, floor, choices.timing_share)
    length = choices.correlation_length or calibration.correlation_length(
        step, (inside - delayed) / np.sqrt(shape)[:, None, None]
    )
    root = priors.shape_root(step.clock, step.way, length, min(len(taper) // 2, _N_FLOOR)) * taper
    timing = np.sqrt(share * total) * priors.timing_root(step.phase, step.velocity, warps, share)
    timing *= taper
    shrinkage = choices.shrinkage
    if shrinkage is None:
        shrinkage = calibration.shrinkage(step.phase, shape + floor, root, timing, inside)

    # An end tells about the rest as far as it varies itself, or else it would magnify chance.
    at_ends = np.square(ends).sum(axis=2)
    within = priors.variance_of(inside)[:, None] + constants.SMALL_VARIANCE
    coupled = constants.COUPLING * at_ends / (at_ends + within)
    trust = 1 / (1 + np.square(examples.noise[examples.active[chosen]] / constants.NOISY))
    trust /= trust.max()
    independent = 1 - coupled * (1 - shrinkage) * np.square(trust)[:, None]
    mean = examples.mean[step.grid, chosen].T[..., None]
    amplitude = (mean - step.ramps @ mean[:, [0, -1]]) * taper
    parts = [
        np.sqrt(1 - shrinkage) * (inside + step.ramps @ (ends * np.sqrt(coupled)[..., None])),
        np.sqrt(constants.OWN_TIMING * (1 - shrinkage) * shrinkage) * delayed,
        np.sqrt(constants.TIMING) * shrinkage * timing,
        priors.with_variance(amplitude, constants.AMPLITUDE * shrinkage * total),
    ]
    if examples.phase_spread and not any(each.holds for each in examples.keypoints):
        slack = priors.along_path(
            step.phase, step.velocity, constants.RESIDUAL_TIMING * examples.phase_spread
        )
        parts.append(slack.T[..., None] * priors.delays(step.phase))
        variance = variance + np.square(slack)
    n_shared = max(round(_MOST_SHARED * step.length), _FEWEST_SHARED)
    shared, dropped = _principal_columns(np.concatenate(parts, axis=2), trust, n_shared)
    shapes = np.sqrt(shrinkage * shape + dropped)[:, None, None] * root[:, :_N_SHAPES]

    model = np.square(shapes).sum(axis=2) + np.square(shared).sum(axis=2)
    model += (np.square(step.ramps) * (at_ends * independent)[:, None]).sum(axis=2)
    gain = _calibrate_spread(step.phase, model, variance, len(examples.curves))[..., None]
    ramps = step.ramps * (1 - (1 - gain) ** 2) ** coupled[:, None]
    # What a wide end gives up goes to a narrow one, so that both together still shift everything.
    taken = (1 - coupled) / np.maximum((1 - coupled).sum(axis=1, keepdims=True), 1.0)
    ramps += (1 - ramps.sum(axis=2, keepdims=True)) * taken[:, None]
    ramps[:, 0], ramps[:, -1] = (1.0, 0.0), (0.0, 1.0)
    # The floor is not narrowed, so a via-point where the demos agree is not magnified elsewhere.
    own = np.zeros((len(shapes) + 1, len(root), root.shape[1] + shapes.shape[2]))
    own[..., : root.shape[1]], own[:-1, :, root.shape[1] :] = np.sqrt(floor) * root, gain * shapes
    return _StepModel(own, gain * shared, ramps, independent, _Choices(length, share, shrinkage))


def _split_variance(
    inside: Array, delayed: Array, signal: Array, floor: float, share: float | None
) -> tuple[Array, float, float]:
    """Each coordinate's variance of shape, the total with timing, and timing's share in that.

    Args:
        signal: How far each coordinate speaks for the others. Mere scatter fills its own range.
    """
    shape = priors.variance_of(inside - delayed)
    timing = float(priors.variance_of(delayed).sum())
    total = float(shape @ signal) + timing
    if share is None:
        share = timing / (total + 1e-12)
    else:
        shape *= (1 - share) * total / (shape @ signal + 1e-12)
    logs = np.log(shape + floor)
    logs += constants.POOLING * signal * (logs @ signal / (signal.sum() + 1e-12) - logs)
    return np.exp(logs), total, float(share)


def _calibrate_spread(phase: Array, model: Array, variance: Array, n_demos: int) -> Array:
    """A factor on the spread, below one where the demos agree far better than the model has it.

    Demos that start apart and then converge, as for an insertion, are narrower there than any sum
    of an offset and a smooth prior. A few may agree by chance, so it takes more to convince.
    """
    allowed = blur(variance, priors.BLUR, phase)
    allowed *= 1 + constants.EXCESS_VARIANCE / max(n_demos - 1, 1)
    excess = np.log1p(np.square(model.T / (allowed + constants.FLOOR**2 / n_demos)))
    gain: Array = np.exp(-0.25 * blur(excess, priors.BLUR, phase)).T
    return gain


def _principal_columns(columns: Array, weights: Array, most: int) -> tuple[Array, Array]:
    """Principal columns of the weighted coordinates, and each one's variance that is left out."""
    kept = columns * weights[:, None, None]
    if columns.shape[2] > most:
        flat = kept.reshape(-1, columns.shape[2])
        power, axes = np.linalg.eigh(flat.T @ flat)
        kept = kept @ axes[:, power > 1e-9 * len(flat)][:, -most:]
    return kept, np.maximum(priors.variance_of(columns) - priors.variance_of(kept), 0.0)


def _where_alive(coordinates: Indices, own: Array, shared: Array) -> Columns:
    """Curves on the whole grid, cut to the steps at which they are not zero."""
    alive = np.flatnonzero(own.any(axis=(0, 2)) | shared.any(axis=(0, 2)))
    steps = slice(int(alive[0]), int(alive[-1]) + 1)
    return Columns(coordinates, steps, own[:, steps], shared[:, steps])
