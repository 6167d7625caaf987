"""How demonstrations vary: the covariance across time and channels that all backends share.

A deviation from the mean is an offset of the start, an offset of the goal, a difference in timing
and a difference in shape. The covariance of M demos has rank M − 1, so for timing and for shape it
is mixed with a smooth prior of the demonstrated size. Curves have shape
(n_active, n_steps, n_columns), and are in units of each coordinate's range.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lfd.arrays import Array, positive
from lfd.errors import LfdError
from lfd.model.factor import Factor
from lfd.motion.smoothing import blur
from lfd.primitives.covariance import calibration, priors
from lfd.primitives.examples import Examples

_FLOOR = 0.015  # the least spread between the ends, for one demo; it falls as more of them agree
_END_FLOOR = 0.002
_MOST_DEMOS = 128  # whose own deviations enter the covariance
_SHAPES = 14  # leading columns of the shape prior that take the demonstrated spread
_MOST_SHARED = 32  # columns that couple the coordinates


@dataclass(frozen=True)
class VariationOptions:
    """Overrides of what is otherwise chosen from the data.

    Args:
        correlation_length: The share of the path over which a deviation persists.
        timing_share: The share of the prior's variance that is due to running early or late.
        shrinkage: The weight of the smooth prior against the demos' own covariance.
        spread_scale: A factor on every standard deviation.
    """

    correlation_length: float | None = None
    timing_share: float | None = None
    shrinkage: float | None = None
    spread_scale: float | None = None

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


class _Deviations(NamedTuple):
    """The demos' deviations from their mean, one column each, as a root of their covariance.

    Args:
        ends: At the start and at the goal; shape (n_active, 2, n_demos).
        ramps: How far each step follows those two; shape (n_active, n_steps, 2).
        inside: What the ends leave unexplained.
        delayed: The part of that which is a difference in timing.
        coupled: How far each end may tell about the rest; shape (n_active, 2). It is as far as it
            varies itself, or else a goal moved by many times its spread would magnify chance.
    """

    whole: Array
    ends: Array
    ramps: Array
    inside: Array
    delayed: Array
    coupled: Array

    @classmethod
    def of(cls, examples: Examples) -> "_Deviations":
        curves = examples.curves[:: 1 + (len(examples.curves) - 1) // _MOST_DEMOS]
        whole = (curves - examples.mean).T / np.sqrt(max(len(curves) - 1, 1))
        ends, ramps = whole[:, [0, -1]], calibration.ramps(_ramps(examples.progress), whole)
        inside = whole - ramps @ ends
        delayed = calibration.timing_part(examples.phase, examples.velocity, inside)
        at_ends = np.square(ends).sum(axis=2)
        coupled = at_ends / (at_ends + priors.variance_of(inside)[:, None] + 1e-4)
        return cls(whole, ends, ramps, inside, delayed, coupled)


def learn_covariance(
    examples: Examples, variance: Array, options: VariationOptions
) -> tuple[Factor, dict[str, Any]]:
    """The factor of the next demo's covariance, and the options that it settled on.

    Args:
        variance: The backend's, between the demos; shape (n_steps, n_active).
    """
    phase, progress, n_demos = examples.phase, examples.progress[:, 0], len(examples.curves)
    shown, floor = _Deviations.of(examples), _FLOOR**2 / n_demos
    shape, total, share = _sizes(shown, floor, options.timing_share)

    length = options.correlation_length or calibration.correlation_length(
        phase, progress, (shown.inside - shown.delayed) / np.sqrt(shape)[:, None, None]
    )
    root = priors.shape_root(examples.space.basis, progress, length)
    own = shape[:, None] * _profile(variance, shown, root, floor)
    slack = np.square(examples.timing_slack * examples.velocity).sum() / len(phase)
    timing = np.sqrt(max(share * total, slack)) * priors.timing(phase, examples.velocity, share)
    shrinkage = options.shrinkage
    if shrinkage is None:
        shrinkage = calibration.shrinkage(own + floor, root, timing, shown.inside)

    seen, at_ends = _with_ends(shown, shrinkage)
    zoom = examples.mean.T[..., None] - shown.ramps @ examples.mean.T[:, [0, -1], None]
    shared, dropped = _compressed(
        seen,
        np.sqrt(0.8 * (1 - shrinkage) * shrinkage) * shown.delayed,  # it repeats more than shape
        np.sqrt(0.7) * shrinkage * timing,
        priors.of_variance(zoom, 0.03 * shrinkage * total),  # the same motion, larger or smaller
    )
    own *= (shrinkage + dropped / shape)[:, None]
    shapes = np.sqrt(own)[..., None] * (root @ np.linalg.eigh(root.T @ root)[1][:, -_SHAPES:])
    model = np.square(np.concatenate([shapes, shared, shown.ramps * np.sqrt(at_ends)[:, None]], 2))
    gain = _narrowing(examples, model.sum(axis=2), variance, floor)[..., None]
    ends = _ends(examples, shown.ramps * gain ** shown.coupled[:, None], at_ends)
    scale = options.spread_scale or calibration.spread_scale(n_demos)
    factor = _factor(examples, np.sqrt(floor) * root, ends, gain * shapes, gain * shared, scale)
    return factor, {
        "correlation_length": length,
        "timing_share": share,
        "shrinkage": shrinkage,
        "spread_scale": scale,
    }


def _ramps(progress: Array) -> Array:
    return np.stack([1 - progress.T, progress.T], axis=2)


def _sizes(shown: _Deviations, floor: float, share: float | None) -> tuple[Array, float, float]:
    """Each coordinate's variance of shape, the total with timing, and timing's share in that."""
    shape = priors.variance_of(shown.inside - shown.delayed)
    timing = float(priors.variance_of(shown.delayed).sum())
    total = float(shape.sum()) + timing
    if share is None:
        share = timing / (total + 1e-12)
    else:
        shape *= (1 - share) * total / (shape.sum() + 1e-12)
    # With few demos, the other coordinates tell a third of what there is to know about each.
    pooled = (shape + floor) ** 0.65 * np.exp(np.log(shape + floor).mean()) ** 0.35
    return pooled, total, float(share)


def _profile(variance: Array, shown: _Deviations, root: Array, floor: float) -> Array:
    """How the variance of shape rises and falls over phase; shape (n_active, n_steps).

    It follows the demonstrated variance more closely as there are more demos, and leaves the
    average variance of ``root`` at one.
    """
    n_demos = shown.whole.shape[2]
    whole, shaped = (
        blur(np.square(x).sum(axis=2).T, 0.05) for x in (shown.whole, shown.whole - shown.delayed)
    )
    profile = blur(variance, 0.05) * shaped / (whole + 1e-12)
    profile = (profile + 0.05 * profile.mean(axis=0) + floor).T ** ((n_demos - 1) / (n_demos + 11))
    average = profile @ np.square(root).sum(axis=1) / len(root)
    normalised: Array = profile / average[:, None]
    return normalised


def _with_ends(shown: _Deviations, shrinkage: float) -> tuple[Array, Array]:
    """The demos' own columns, and the variance at each end that is independent of them."""
    seen = shown.inside + shown.ramps @ (shown.ends * np.sqrt(shown.coupled)[..., None])
    independent = np.square(shown.ends).sum(axis=2) * (1 - shown.coupled * (1 - shrinkage))
    return np.sqrt(1 - shrinkage) * seen, independent


def _narrowing(examples: Examples, model: Array, variance: Array, floor: float) -> Array:
    """A factor on the spread, below one where the demos agree far better than the model has it.

    Demos that start apart and then converge, as for an insertion, are narrower there than any sum
    of an offset and a smooth prior. A few may agree by chance, so it takes more to convince.
    """
    shown = blur(variance, 0.04) + np.square(examples.timing_slack * examples.velocity)
    allowed = (1 + 24 / max(len(examples.curves) - 1, 1)) * shown + floor
    gain: Array = np.exp(-0.25 * blur(np.log1p(np.square(model.T / allowed)), 0.03)).T
    return gain


def _compressed(*parts: Array) -> tuple[Array, Array]:
    """The leading principal columns, and for each coordinate the variance that they leave out."""
    columns = np.concatenate(parts, axis=2)
    flat = columns.reshape(-1, columns.shape[2])
    power, axes = np.linalg.eigh(flat.T @ flat)
    kept = columns @ axes[:, power > 1e-9 * len(flat)][:, -_MOST_SHARED:]
    return kept, np.maximum(priors.variance_of(columns) - priors.variance_of(kept), 0.0)


def _ends(examples: Examples, ramps: Array, variance: Array) -> Array:
    """The offsets of start and goal, for all coordinates."""
    ends = _ramps(examples.for_all(examples.progress))
    ends[examples.active] = ramps
    ends *= np.sqrt(_widened(examples, variance) + _END_FLOOR**2)[:, None]
    return ends


def _factor(
    examples: Examples, floor: Array, ends: Array, shapes: Array, shared: Array, scale: float
) -> Factor:
    """Each coordinate's own columns, then the shared ones, as splines.

    The floor has columns of its own, so that a via-point where the demos agree is not magnified
    where they do not.
    """
    project, n_own = examples.space.basis.project, ends.shape[2] + shapes.shape[2]
    columns = np.concatenate([ends, _widened(examples, np.concatenate([shapes, shared], 2))], 2)
    splines = scale * project(columns.swapaxes(0, 1)).swapaxes(0, 1)
    floors = (scale * project(floor))[None].repeat(len(splines), axis=0)
    blocks, left = np.concatenate([floors, splines[..., :n_own]], 2), splines[..., n_own:]
    n_own, n_shared = blocks[:, 0].size, left.shape[2]
    right = np.eye(n_shared, n_own + n_shared, k=n_own)
    return Factor(blocks, left, right, np.zeros(n_own + n_shared))


def _widened(examples: Examples, values: Array) -> Array:
    """With zeros for the constant coordinates."""
    wide = np.zeros((len(examples.scale), *values.shape[1:]))
    wide[examples.active] = values
    return wide
