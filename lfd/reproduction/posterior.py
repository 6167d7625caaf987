"""The most probable motion given linear rows: Gaussian conditioning that keeps the task intact.

The covariance is the exact posterior's. The mean also keeps the grasps, releases and contacts that
the rows do not concern, and does not swing past what was asked.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.errors import InfeasibleError, listed, warn
from lfd.model import Mode, Observations
from lfd.model.latent import MAGNIFICATION, TRUSTED, LatentPosterior, LinearSystem, regress
from lfd.model.mode import Prior
from lfd.reproduction.interpolation import deform, interpolate, roughness
from lfd.reproduction.overshoot import clamp_overshoot, excess_overshoot

_EXACT, _EXACT_LENGTH = 1e-7, 0.01  # of a coordinate's range and, for a slope, over this phase
_DETAIL = 0.003  # of that range: what the Gaussian leaves to interpolation, where rows are dense
_DETAIL_LENGTH = 0.05  # of phase, which turns that into a slope
_ROUGHER = 10.0  # the most that this may multiply the peak acceleration by
_WILD = 1.5  # times the added travel that is needed, or its product with the peak acceleration
_UNSEEN = 0.005  # of a coordinate's range: a swing that nobody would notice
# Lengths of the interpolation's kernel, in spans, and how far each may move the path. A long one is
# smoother at the edge of a dense stretch, but swings.
_REACHES = {2.0: np.inf, 8.0: _UNSEEN}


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
    if np.count_nonzero(mode.scale) < len(mode.scale):
        mode = unfreeze(mode, seen.coordinate, offset, seen.value)
    # Interpolation is for rows finer than the mode's detail: many of them, or several in one stop.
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
    slack = _DETAIL * (np.abs(seen.weights) @ mode.scale) / _DETAIL_LENGTH**seen.derivative
    soft = seen._replace(std=np.where(seen.std > 0, seen.std, slack))
    try:
        near, log_evidence = _smooth_posterior(mode, soft, offset, None)
    except InfeasibleError:
        return None
    for reach, most in _REACHES.items():
        if not (met := interpolate(near, exact, reach)) or _unmet(met, exact).any():
            break
        change = met.basis.on_grid(met.mean) - near.path.coordinates(met.basis.grid)
        smooth = (roughness(met) < _ROUGHER * roughness(mode)).all()
        if smooth and np.abs(change / near.unit).max() < most:
            return replace(met, history=history, prior=None), log_evidence
    return None


def _unmet(mode: Mode, rows: Observations) -> Mask:
    size = np.abs(rows.weights) @ mode.scale
    miss = np.abs(rows.value - mode.expected(rows)) - 1e-12 * np.abs(rows.value)
    missed = miss > _EXACT * size / _EXACT_LENGTH**rows.derivative
    return np.asarray(missed & (rows.std == 0) & (size > 0))


def _smooth_posterior(
    mode: Mode, seen: Observations, offset: Array, labels: Mapping[int, str] | None
) -> tuple[Mode, float]:
    system, unit = mode.linear_system(seen, offset)
    exact, prior, rows = regress(*system), mode.unconditioned, seen
    factor, log_evidence = mode.factor.given(exact), exact.log_evidence - float(np.log(unit).sum())
    history = Observations.joined([mode.history, seen]) if mode.history else seen
    n_before = len(prior.observed.phase)
    if prior is not mode:
        rows = history.select(slice(n_before, None))
        system = prior.linear_system(rows, rows.value - prior.expected(rows))[0]
        exact = regress(*system)
    z, distance, held = _hold_keypoints(prior, rows, system, exact)

    shift = prior.factor.apply(z[:, None])[..., 0].T * (mode.scale > 0)
    mean, first = prior.mean + prior.scale * shift, len(rows.phase) - len(seen.phase)
    band = min(TRUSTED, MAGNIFICATION * distance) * prior.std + 1e-6
    unusual = np.count_nonzero(np.abs(prior.basis.on_grid(shift)) > band)
    unusual += distance > TRUSTED and rows.derivative.any()
    if unusual or np.abs(system.residual - system.rows @ z).max(initial=0.0) > _EXACT:
        met = replace(prior, mean=mean, factor=prior.factor.given(held))
        if unusual and not mode.textbook:
            met = _gentler(prior, clamp_overshoot(prior, met, rows, band), rows, system.residual)
        labels = {row + first: label for row, label in (labels or {}).items()}
        _check_met(met, rows, labels)
        if unusual:
            _check_overshoot(prior, met, rows, band, labels)
        mean = met.mean
    origin = Prior(prior.mean, prior.factor.rank, n_before, (mean, factor))
    result = replace(mode, mean=mean, factor=factor, history=history, parameters={}, prior=origin)
    return result, log_evidence


def _gentler(prior: Mode, met: Mode, rows: Observations, offset: Array) -> Mode:
    """``met``, unless a plain smooth correction meets the rows between the anchors far more gently.

    Where the demos leave all but no room, as for a velocity in a grasp, the Gaussian meets a row by
    magnifying whatever varies there, and the whole motion rings.

    Args:
        offset: Of each row from the prior, in its unit.
    """

    def travel(mode: Mode) -> float:
        shift = ((mode.mean - prior.mean) / prior.unit)[:, rows.weights.any(axis=0)]
        return float(np.abs(shift[1:] - shift[:-1]).sum()) + _UNSEEN

    at_anchor = _move_anchors(prior, rows)
    if at_anchor.all() or len(at_anchor) > prior.basis.size:
        return met
    there_and_back = 2 * np.abs(offset[rows.derivative == 0]).sum()
    if travel(met) < _WILD * there_and_back:
        return met
    base = posterior(prior, rows.select(at_anchor))[0] if at_anchor.any() else prior
    wanted = rows._replace(value=np.where(rows.std > 0, met.expected(rows), rows.value))
    wanted = Observations.joined([base.as_met(prior.observed), wanted])
    plain = deform(base, wanted)
    cost, least = (travel(each) * roughness(each).max() for each in (met, plain))
    gentler = cost > _WILD * least and not _unmet(plain, wanted).any()
    return replace(met, mean=plain.mean) if gentler else met


def _move_anchors(prior: Mode, rows: Observations) -> Mask:
    """Which rows give a position at an end or at a stop."""
    at_anchor = prior.at_stops(rows.phase).any(axis=1) | (rows.phase % 1 == 0)
    return np.asarray(at_anchor & (rows.derivative == 0))


def _check_met(met: Mode, rows: Observations, labels: Mapping[int, str]) -> None:
    if (unmet := _unmet(met, rows)).any():
        conflicting, names = _label_rows(met, rows, unmet, labels)
        reason = "contradict each other" if conflicting[1:] else "contradicts what is already fixed"
        raise InfeasibleError(
            f"No motion meets this in {names}: {' and '.join(conflicting) or 'it'} {reason}. "
            "Drop one, move it in time, or soften it with std."
        )


def _check_overshoot(
    prior: Mode, met: Mode, rows: Observations, band: Array, labels: Mapping[int, str]
) -> None:
    """Refuse a path that swings. A textbook method gives what its paper does, with a warning."""
    overshoot = excess_overshoot(prior, met, rows, band)
    if overshoot.max() <= _UNSEEN:
        return
    conflicting, names = _label_rows(met, rows, rows.weights[:, overshoot.argmax()] != 0, labels)
    message = (
        f"Meeting {listed(conflicting, 4) or 'the via-points'} would swing {names or 'the path'} "
        "far beyond what is asked. Space them further apart in time, or soften them with std."
    )
    if not met.textbook:
        raise InfeasibleError(message)
    warn(message)


def unfreeze(mode: Mode, coordinate: Indices, offset: Array, value: Array) -> Mode:
    """The mode with a scale for each constant coordinate that a request moves by ``offset``.

    It borrows that of the channels named with it, or else takes the size of the move.
    """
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


def _hold_keypoints(
    prior: Mode, rows: Observations, system: LinearSystem, exact: LatentPosterior
) -> tuple[Array, float, LatentPosterior]:
    """The most probable ``z`` for which only rows at an end or at a keypoint move the keypoints.

    Also the rows' marginal distance, and the posterior with the keypoints held. ``exact`` is the
    posterior given the rows' ``system`` alone.
    """
    if not prior.stops or prior.textbook:
        return *prior.solve(system, exact), exact
    moving, held = _move_anchors(prior, rows), prior.held_matrix
    residual, moved, first_distance = system.residual, np.zeros(prior.factor.n_latent), 0.0
    if np.count_nonzero(moving):
        anchors = np.array([*(each.middle for each in prior.stops), 0.0, 1.0])
        if moving.all() and set(rows.phase.tolist()) <= set(anchors.tolist()):
            return *prior.solve(system, exact), exact
        # A row beside a keypoint moves all of it, as it would at the keypoint itself.
        near = rows.select(moving)
        apart = np.abs(near.phase[:, None] - anchors)
        nearest = np.where(prior.names_anchors(near.phase, anchors), apart, np.inf).argmin(axis=1)
        at_anchors = prior.rows(near._replace(phase=anchors[nearest]))[0]
        there = LinearSystem(at_anchors, residual[moving], system.std[moving])
        moved, first_distance = prior.solve(there, regress(*there))
        residual = np.where(moving & (rows.std > 0), 0.0, residual - system.rows @ moved)
        same = prior.names_anchors(near.phase, prior.held_rows.phase)
        held = held[~(same * (np.abs(near.weights) @ prior.held_rows.weights.T)).any(axis=0)]
    zeros = np.zeros(len(held))
    both = LinearSystem(
        np.concatenate([system.rows, held]),
        np.concatenate([residual, zeros]),
        np.concatenate([system.std, zeros]),
    )
    z, distance = prior.solve(both, exact := regress(*both))
    return moved + z, math.hypot(first_distance, distance), exact


def _label_rows(
    mode: Mode, rows: Observations, chosen: Mask, labels: Mapping[int, str]
) -> tuple[list[str], str]:
    """The labels of some rows, and the channels concerned."""
    found = dict.fromkeys(map(labels.get, np.flatnonzero(chosen).tolist()))
    names = dict.fromkeys(map(mode.space.name, rows.coordinate[chosen]))
    return [label for label in found if label], listed(names)
