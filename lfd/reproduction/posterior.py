"""The most probable motion given linear rows: Gaussian conditioning that keeps the task intact.

The covariance is the exact posterior's. The mean also keeps the grasps, releases and contacts that
the rows do not concern, and does not swing past what was asked.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.errors import InfeasibleError, listed, warn
from lfd.model import Mode, Observations
from lfd.model.mode import MAGNIFICATION, TRUSTED, Posterior, Prior
from lfd.reproduction.interpolation import interpolate, roughness
from lfd.reproduction.overshoot import clamp_overshoot

_EXACT = 1e-7  # of a coordinate's range
_OVERSHOOT = 0.5  # of the span of the offsets asked for: how far a path may pass them and its band
_DETAIL = 0.003  # of that range: what the Gaussian leaves to interpolation, where rows are dense
_ROUGHER = 10.0  # the most that this may multiply the peak acceleration by
_UNSEEN = 0.005  # of a coordinate's range: a swing that nobody would notice


def posterior(
    mode: Mode, seen: Observations, labels: Mapping[int, str] | None = None
) -> tuple[Mode, float]:
    """The mode given the rows, and their log-density.

    The mean is worked out from all rows since ``mode.unconditioned``, so it does not matter
    whether they came in one call or in several.

    Args:
        labels: What an error calls each row, by its index.

    Raises:
        InfeasibleError: If exact rows contradict each other, or need a wild swing.
    """
    offset = seen.value - mode.expected(seen)
    mode = unfreeze(mode, seen.coordinate, offset, seen.value)
    many = len(seen.phase) > (most := mode.basis.n_spans // 2)
    dense = many and len(np.unique(seen.phase[seen.std == 0])) > most
    if dense and (found := _dense_posterior(mode, seen, offset)):
        return found
    try:
        return _smooth_posterior(mode, seen, offset, labels)
    except InfeasibleError:
        if not dense and (found := _dense_posterior(mode, seen, offset)):
            return found
        raise


def _dense_posterior(mode: Mode, seen: Observations, offset: Array) -> tuple[Mode, float] | None:
    """The Gaussian takes the rows' course and interpolation the rest, unless that is jerky."""
    history = Observations.joined([mode.observed, seen])
    exact = Observations.joined([mode.as_met(mode.observed), seen]).select(history.std == 0)
    if mode.textbook or (np.count_nonzero(exact.weights, axis=1) != 1).any():
        return None
    slack = _DETAIL * (np.abs(seen.weights) @ mode.scale) * 20.0**seen.derivative
    soft = seen._replace(std=np.where(seen.std > 0, seen.std, slack))
    with suppress(InfeasibleError):
        near, log_evidence = _smooth_posterior(mode, soft, offset, None)
        met = interpolate(near, exact)
        if (
            met
            and not _unmet(met, exact).any()
            and (roughness(met) < _ROUGHER * roughness(mode)).all()
        ):
            return replace(met, history=history, prior=None), log_evidence
    return None


def _unmet(mode: Mode, rows: Observations) -> Mask:
    size = np.abs(rows.weights) @ mode.scale
    miss = np.abs(rows.value - mode.expected(rows)) - 1e-12 * np.abs(rows.value)
    missed = miss > _EXACT * size * 100.0**rows.derivative
    return np.asarray(missed & (rows.std == 0) & (size > 0))


def _smooth_posterior(
    mode: Mode, seen: Observations, offset: Array, labels: Mapping[int, str] | None
) -> tuple[Mode, float]:
    prior, gaussian = mode.unconditioned, mode.observe(seen, offset)
    n_before = len(prior.observed.phase)
    rows = seen if prior is mode else gaussian.mode.observed.select(slice(n_before, None))
    best = _hold_keypoints(prior, rows, gaussian if prior is mode else None)

    unit = np.where(mode.scale > 0, mode.scale, np.inf)
    band = min(TRUSTED, MAGNIFICATION * best.distance) * prior.std + 1e-6

    met, first = best.mode, len(rows.phase) - len(seen.phase)
    unusual = (np.abs(met.basis.on_grid(met.mean - prior.mean)) / unit > band).any()
    if unusual and not mode.textbook:
        met = clamp_overshoot(prior, met, rows, band)
    if (unmet := _unmet(met, rows)).any():
        conflicting, names = _label_rows(mode, rows, unmet, first, labels)
        reason = "contradict each other" if conflicting[1:] else "contradicts what is already fixed"
        raise InfeasibleError(
            f"No motion meets this in {names}: {' and '.join(conflicting) or 'it'} {reason}. "
            "Drop one, move it in time, or soften it with std."
        )
    if unusual:
        overshoot = _excess_overshoot(prior, met, rows, band)
        if overshoot.max() > _UNSEEN:
            conflicting, names = _label_rows(
                mode, rows, rows.weights[:, overshoot.argmax()] != 0, first, labels
            )
            message = (
                f"Meeting {listed(conflicting, 4) or 'the via-points'} would swing "
                f"{names or 'the path'} far beyond what is asked. Space them further apart in "
                "time, or soften them with std."
            )
            if not mode.textbook:
                raise InfeasibleError(message)
            warn(message)
    origin = Prior(prior.mean, prior.factor.rank, n_before, (met.mean, gaussian.mode.factor))
    return replace(gaussian.mode, mean=met.mean, prior=origin), gaussian.log_evidence


def _excess_overshoot(prior: Mode, met: Mode, rows: Observations, band: Array) -> Array:
    """How much further each coordinate passes its own rows than allowed, in its range.

    One that no row weighs may follow as far as any other is asked to go.
    """
    unit, size = np.where(met.scale > 0, met.scale, np.inf), np.abs(rows.weights) @ met.scale
    offset = (rows.value - prior.expected(rows)) / np.where(size > 0, size, np.inf)
    offset *= 0.25**rows.derivative
    weighed = rows.weights != 0
    direct = (rows.weights == 1) & ((rows.derivative == 0) & (weighed.sum(axis=1) == 1))[:, None]
    own = np.where(direct, offset[:, None], 0.0)
    either_way = np.abs(offset[:, None] * ((weighed & ~direct) | ~direct.any(axis=0))).max(axis=0)
    low = np.minimum(own.min(axis=0), -either_way)
    high = np.maximum(own.max(axis=0), either_way)
    shift = met.basis.on_grid(met.mean - prior.mean) / unit
    beyond = (np.maximum(shift - high, low - shift) - band).max(axis=0)
    return np.asarray(beyond - _OVERSHOOT * (high - low))


def unfreeze(mode: Mode, coordinate: Indices, offset: Array, value: Array) -> Mode:
    """The mode with a scale for each constant coordinate that a request moves by ``offset``.

    It borrows that of the channels named with it, or else takes the size of the move.
    """
    if mode.scale.all():
        return mode
    moved = (mode.scale[coordinate] == 0) & (np.abs(offset) > 1e-12 * (1 + np.abs(value)))
    if not moved.any():
        return mode
    n_plain, scale = len(mode.space.layout.plain), mode.scale.copy()
    borrowed = scale[coordinate[coordinate < n_plain]].max(initial=0.0)
    scale[coordinate[moved]] = borrowed or np.abs(offset[moved]).max()
    for rotation in range(len(mode.space.references)):
        tangent = mode.space.tangent(rotation)
        if scale[tangent].any() and not mode.scale[tangent].any():
            scale[tangent] = 1.0  # radian
    return replace(mode, scale=scale)


def _hold_keypoints(prior: Mode, rows: Observations, known: Posterior | None) -> Posterior:
    """The posterior in which only rows at an end or at a keypoint move the keypoints.

    Args:
        known: The plain posterior, where the caller has it already.
    """
    if not prior.hold_intervals or prior.textbook:
        return known or prior.observe(rows)
    anchors = np.array([*(each.middle for each in prior.keypoints if each.holds), 0.0, 1.0])
    named = prior.names_anchors(rows.phase, anchors) & (rows.derivative == 0)[:, None]
    moving, moved, distance = named.any(axis=1), prior, 0.0
    if moving.all() and np.isin(rows.phase, anchors).all():
        return known or prior.observe(rows)
    if moving.any():
        # A row beside a keypoint moves all of it, as it would at the keypoint itself.
        near = rows.select(moving)
        nearest = np.where(named[moving], np.abs(near.phase[:, None] - anchors), np.inf).argmin(1)
        offset = near.value - prior.expected(near)
        first, _, distance = prior.observe(near._replace(phase=anchors[nearest]), offset)
        moved = replace(prior, mean=first.mean)
    held = prior.held_rows
    same = prior.names_anchors(rows.phase[moving], held.phase)
    taken = (same * (np.abs(rows.weights[moving]) @ held.weights.T)).any(axis=0)
    left = rows._replace(value=np.where(moving & (rows.std > 0), moved.expected(rows), rows.value))
    best = moved.observe(Observations.joined([left, moved.as_met(held.select(~taken))]))
    return best._replace(distance=float(np.hypot(distance, best.distance)))


def _label_rows(
    mode: Mode, rows: Observations, chosen: Mask, first: int, labels: Mapping[int, str] | None
) -> tuple[list[str], str]:
    """The labels of some rows, which count from row ``first``, and the channels concerned."""
    found = ((labels or {}).get(row - first) for row in np.flatnonzero(chosen).tolist())
    names = dict.fromkeys(map(mode.space.name, rows.coordinate[chosen]))
    return [label for label in dict.fromkeys(found) if label], listed(names)
