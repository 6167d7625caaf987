"""Smooth, monotone time warps that bring curves to a common phase.

The model is ``curve(warp(s)) = gain · template(s) + smooth deviation + noise``. Since smooth
deviations are cheap, a demo that merely passes elsewhere keeps its timing; only features that are
out of step move the warp. A warp is a cubic B-spline whose coefficients rise by ``exp(v)``, so it
is monotone whatever the log-speeds ``v`` are.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.motion.spline import Basis
from lfd.preprocessing.dtw import warping_paths

_ROUNDS = 3
_SPEED_SPREAD = 0.5  # prior deviation of the log of a demo's speed
_SPEED_LENGTH = 0.15  # the phase over which that speed stays alike
_EVIDENCE = 12.0  # independent values that one channel of one demo is worth
_DETAIL = 1e-3  # power of the deviations' fine detail, against that of their slowest wave
_AGREEMENT = 0.025  # demos never count as closer than this share of the template
_IN_STEP = 0.05  # a relative misfit below this shows no feature out of step
_UNSHARED = 0.2  # of a typical channel's motion: demos that differ by more share no features
_LEFT = 0.25  # of the demos' difference: a doubtful warp must leave no more
_PENALTY = 2e-3  # squared share of the range that DTW pays for a step off the diagonal
_BAND = 17  # coefficients whose derivatives are taken in one product
_TAILS = 3.0  # degrees of freedom of the speeds' prior, whose heavy tails let a demo stall


class _WarpBasis(NamedTuple):
    basis: Array  # (n_steps, n_speeds + 1): a warp from its coefficients
    whiten: Array  # (n_steps, n_waves): makes typical deviations white
    bands: list[tuple[slice, slice]]  # some coefficients, and the steps on which they act
    prior: Array  # (n_speeds, n_speeds): precision of the log-speeds


class _Fit(NamedTuple):
    """Curves under some warps, against their template. Arrays are (n_demos, n_channels, ...)."""

    log_speeds: Array
    template: Array  # (n_channels, n_steps)
    gain: Array  # (n_channels, n_waves): the direction of residual that a gain explains
    residual: Array  # whitened, less the part that the gain explains
    weights: Array  # precision of the residuals
    misfit: Array  # their squared size, relative to the template's
    unshared: Array  # (n_channels,): the share of the motion that their mean does not explain


_even_basis = lru_cache(maxsize=4)(Basis)


def find_warps(curves: Array) -> Array:
    """Coefficients for ``warp_at``, one row a curve, whose typical member is the identity.

    Args:
        curves: Shape (n_demos, n_channels, n_steps), each channel's range about 1. The steps
            are one more than a multiple of six.
    """
    grid = _warp_basis((curves.shape[2] + 1) // 2)
    curves = _unmirror(curves)
    curves = curves - curves[..., :1]
    identity, equal = np.zeros((len(curves), len(grid.prior))), np.ones((*curves.shape[:2], 1))
    unwarped = _compare(curves, grid, identity, equal)
    # Refinement is local. Dynamic time warping finds distant matches, but also invents some.
    close = unwarped.misfit.mean(axis=0).max() < _IN_STEP
    fit = unwarped
    if not close:
        # A long demo has no more speeds than a shorter one, and about three steps each will do.
        coarse = curves[..., :: 6 if curves.shape[2] > 12 * len(grid.prior) else 3]
        fit = _compare(curves, grid, _dtw_log_speeds(coarse, len(grid.prior)), equal)
    for _ in range(_ROUNDS):
        fit = _compare(curves, grid, fit.log_speeds - _newton_step(fit, grid), fit.weights)
    # A warp can mimic part of any deviation. Where demos are close already, or so far apart that
    # they share little, timing has to explain most of their difference before it is believed.
    if close:
        spatial = fit.misfit.sum() > _LEFT * unwarped.misfit.sum()
    else:
        spatial = np.median(fit.unshared) > max(_UNSHARED, _LEFT * np.median(unwarped.unshared))
    return _to_coefficients(identity if spatial else fit.log_speeds)


def warp_at(coefficients: Array, phase: Array) -> Array:
    """Warps at the common phases, shape (..., n_steps). Each runs from 0 to 1."""
    columns = coefficients.T
    # Mirrored about the ends, which pins them and keeps even coefficients the identity.
    padded = np.concatenate(
        [2 * columns[:1] - columns[1:2], columns, 2 * columns[-1:] - columns[-2:-1]]
    )
    return _even_basis(len(columns) - 1).evaluate(padded, phase).T


def apply_warps(curves: Array, warps: Array) -> Array:
    """Each curve at its own row of phases, shape (n_demos, n_channels, n_phases)."""
    n_demos, n_channels, n_steps = curves.shape
    place = warps[:, None] * (n_steps - 1)
    left = np.maximum(np.minimum(place.astype(np.intp), n_steps - 2), 0)
    flat = left + n_steps * np.arange(n_demos * n_channels).reshape(n_demos, n_channels, 1)
    before = curves.take(flat)
    return np.asarray(before + (place - left) * (curves.take(flat + 1) - before))


def by_arc_length(curves: Array) -> Array:
    """Each curve at even steps along its own path, which no time warp can change."""
    return apply_warps(curves, arc_length_warps(np.linalg.norm(np.diff(curves), axis=1)))


def arc_length_warps(steps: Array, n_phases: int | None = None) -> Array:
    """The phases at even shares of each curve's length, from its steps' (n_demos, n_steps - 1)."""
    n_demos, n_steps = len(steps), steps.shape[1] + 1
    done = np.zeros((n_demos, n_steps))
    (steps + 1e-9).cumsum(axis=1, out=done[:, 1:])
    phase, even = (np.arange(n) / (n - 1) for n in (n_steps, n_phases or n_steps))
    # With each curve offset from the one before, a single interpolation serves all.
    offsets = np.arange(0.0, 2 * n_demos, 2)[:, None]
    shares = (done / done[:, -1:] + offsets).ravel()
    return np.asarray(np.interp(even + offsets, shares, (phase + offsets).ravel()) - offsets)


def _unmirror(curves: Array) -> Array:
    """Where each demo swings out to one side or the other, all to the same side.

    Passing a post on the left or on the right takes the same timing, whereas opposite swings would
    push each other apart.
    """
    up, down = curves.max(axis=2) - curves[..., 0], curves[..., 0] - curves.min(axis=2)
    decided = (np.abs(up - down) > 0.6 * (up + down)) | (up + down < 0.3)
    return np.where(((down > up) & decided.all(axis=0))[..., None], -curves, curves)


@lru_cache(maxsize=4)
def _warp_basis(n_steps: int) -> _WarpBasis:
    n_speeds = min(n_steps // 4, 128)
    phase, waves = np.linspace(0, 1, n_steps), np.arange(1, n_steps // 2)
    spectrum = (1 + (waves / 2) ** 2) ** -2 + _DETAIL
    whiten = np.cos(np.pi * np.outer(phase, waves)) / np.sqrt(spectrum) / n_steps
    whiten[[0, -1]] /= 2
    places = np.linspace(0, 1, n_speeds)
    covariance = _SPEED_SPREAD**2 * np.exp(-np.abs(places[:, None] - places) / _SPEED_LENGTH)
    prior = np.linalg.inv(covariance).astype(np.float64)
    basis, bands = warp_at(np.eye(n_speeds + 1), phase).T, []
    for first in range(0, n_speeds + 1, _BAND):
        steps = np.flatnonzero(basis[:, first : first + _BAND].any(axis=1))
        bands.append((slice(first, first + _BAND), slice(steps[0], steps[-1] + 1)))
    return _WarpBasis(basis, whiten, bands, prior)


def _to_coefficients(log_speeds: Array) -> Array:
    rising = np.cumsum(np.exp(log_speeds), axis=1)
    return np.hstack([np.zeros((len(log_speeds), 1)), rising / rising[:, -1:]])


def _to_log_speeds(coefficients: Array) -> Array:
    rises = np.diff(np.maximum.accumulate(np.clip(coefficients, 0, 1), axis=1))
    log_speeds = np.log(np.maximum(rises, 0.02 / rises.shape[1]))
    return np.asarray(log_speeds - log_speeds.mean(axis=1, keepdims=True))


def _compare(curves: Array, grid: _WarpBasis, log_speeds: Array, weights: Array) -> _Fit:
    """The warped curves' weighted mean, and how each of them departs from it."""
    aligned = apply_warps(curves, _to_coefficients(log_speeds) @ grid.basis.T)
    white = (aligned.reshape(-1, len(grid.basis)) @ grid.whiten).reshape(*curves.shape[:2], -1)
    shares = weights / weights.sum(axis=0)
    template, shape = (shares * aligned).sum(axis=0), (shares * white).sum(axis=0)
    size = (shape**2).sum(axis=1, keepdims=True) + 0.01
    gain, residual = shape / np.sqrt(1.1 * size), white - shape
    along = (residual * gain).sum(axis=2, keepdims=True)
    misfit = (residual**2).sum(axis=2, keepdims=True) - along**2
    floor = _AGREEMENT**2 * size
    # A channel in which a demo goes its own way says little about that demo's timing.
    weights = _EVIDENCE / ((misfit + np.median(misfit, axis=0)) / 2 + floor)
    aligned -= aligned.mean(axis=2, keepdims=True)
    power = np.einsum("mcn,mcn->c", aligned, aligned) / len(aligned) + 1e-12
    unshared = (1 - (aligned.mean(axis=0) ** 2).sum(axis=1) / power) / (1 - 1 / len(aligned))
    return _Fit(
        log_speeds, template, gain, residual - along * gain, weights, misfit / size, unshared
    )


def _newton_step(fit: _Fit, grid: _WarpBasis) -> Array:
    """Newton's step for each demo's log-speeds. The template's velocity serves for all."""
    n_demos, n_speeds = fit.log_speeds.shape
    # Derivatives by a shift of phase at each coefficient...
    velocity = np.gradient(fit.template, 1 / (len(grid.basis) - 1), axis=1)
    shifts = np.empty((len(velocity), n_speeds + 1, grid.whiten.shape[1]))
    for own, steps in grid.bands:
        shifts[:, own] = (velocity[:, None, steps] * grid.basis[steps, own].T) @ grid.whiten[steps]
    lost = shifts @ fit.gain[..., None]
    curvature = shifts @ shifts.swapaxes(1, 2) - lost * lost.swapaxes(1, 2)
    pull = ((fit.weights * fit.residual).swapaxes(0, 1) @ shifts.swapaxes(1, 2)).sum(axis=0)
    hessian = (fit.weights[..., 0] @ curvature.reshape(len(shifts), -1)).reshape(
        n_demos, -1, n_speeds + 1
    )
    # ...and of those shifts by the log-speeds.
    coefficients = _to_coefficients(fit.log_speeds)
    slopes = np.gradient(coefficients, 1 / n_speeds, axis=1)
    chain = np.tri(n_speeds + 1, n_speeds, -1) - coefficients[..., None]
    chain *= np.diff(coefficients)[:, None] / slopes[..., None]
    prior = grid.prior / (
        1 + ((fit.log_speeds @ grid.prior) * fit.log_speeds).sum(axis=1).mean() / _TAILS
    )
    gradient = pull[:, None] @ chain + fit.log_speeds[:, None] @ prior
    normal = chain.swapaxes(1, 2) @ hessian @ chain + prior
    step = np.linalg.solve(normal, gradient.swapaxes(1, 2))[..., 0]
    return np.asarray(step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True)))


def _dtw_log_speeds(curves: Array, n_speeds: int) -> Array:
    """Log-speeds from dynamic time warping of each curve to the most central one."""
    # A channel counts the more, the better the demos agree in it whatever their timing.
    spread = by_arc_length(curves).var(axis=0).mean(axis=1) + _AGREEMENT**2
    series = curves.swapaxes(1, 2) * np.sqrt(spread.min() / spread)
    central = series[np.abs(series - series.mean(axis=0)).sum(axis=(1, 2)).argmin()]
    paths = warping_paths(central, series, _PENALTY)
    matches = np.array([np.bincount(ours, theirs) / np.bincount(ours) for ours, theirs in paths])
    matches /= len(central) - 1
    matches[:, 0], matches[:, -1] = 0.0, 1.0
    typical, even = matches.mean(axis=0), np.linspace(0, 1, n_speeds + 1)
    return _to_log_speeds(np.array([np.interp(even, typical, each) for each in matches]))
