"""Skills one after the other, as one primitive."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise, product

import numpy as np

from lfd.arrays import Array
from lfd.errors import InfeasibleError, LfdError
from lfd.model import Mode, SplinePath
from lfd.model.factor import Factor
from lfd.motion import quaternions
from lfd.motion.spline import Basis
from lfd.motion.timing import TimeLaw
from lfd.primitives import MovementPrimitive
from lfd.reproduction.composition import (
    charted,
    flips_of,
    is_high,
    matched,
    on_branch,
    on_one_scale,
)
from lfd.stats.threads import one_thread

MAX_ROUTES = 32
_MOST_SPANS = 1536
_FEWEST_SPANS = 24  # for one part
_START, _END = np.zeros(1), np.ones(1)


@one_thread
def chain(skills: Iterable[MovementPrimitive]) -> MovementPrimitive:
    """The skills in turn, each in its own time, continuous to the acceleration.

    Each starts where the one before it ends, as if that were its ``start``, and keeps its goal.
    """
    parts = matched(skills, "chain")
    if len(parts) == 1:
        return MovementPrimitive(tuple(parts[0]))
    if (n_routes := math.prod(map(len, parts))) > MAX_ROUTES:
        raise LfdError(
            f"These skills' modes combine in {n_routes} ways; the limit is {MAX_ROUTES}. Learn "
            "some of the skills from the demos of one mode."
        )
    routes = [on_one_scale(modes) for modes in product(*parts)]
    return MovementPrimitive.weighted(list(map(_chained, routes)), list(map(_log_chance, routes)))


def _log_chance(modes: Sequence[Mode]) -> float:
    """A mode is likelier after one that ends near its start."""
    unit = np.where(modes[0].scale > 0, 0.1 * modes[0].scale, np.inf)
    gaps = [np.square(_gap(before.path, after) / unit).sum() for before, after in pairwise(modes)]
    return float(np.log([mode.weight for mode in modes]).sum() - 2 * np.log1p(gaps).sum())


def _gap(before: SplinePath, after: Mode) -> Array:
    """From a mode's start to a path's end, in the mode's coordinates."""
    end = after.space.encode(before.position(_END), _START)
    return np.ravel(end - after.path.coordinates(_START))


def _chained(modes: Sequence[Mode]) -> Mode:
    """The new phase runs evenly in time, so that a part's coming to rest lies in the path."""
    _check_joins(modes)
    starts = np.cumsum([0.0, *(mode.duration for mode in modes)])
    timing, basis = _timing(modes[0].timing, modes[-1].timing, starts[-1]), _basis(modes)
    time = timing.time_at(basis.grid)
    times = np.split(time, np.searchsorted(time, starts[1:-1]))
    phases = [m.timing.at(t - t0)[0] for m, t, t0 in zip(modes, times, starts[:-1], strict=True)]
    designs = [mode.basis.matrix(phase) for mode, phase in zip(modes, phases, strict=True)]
    gains = [np.zeros_like(modes[0].mean), *map(_start_gain, modes[1:])]

    paths = [modes[0].path]
    for mode, gain in zip(modes[1:], gains[1:], strict=True):
        mode = on_branch(mode, _gap(paths[-1], mode))
        paths.append(SplinePath(mode.space, mode.mean + gain * _gap(paths[-1], mode)))
    layout, pieces = modes[0].space.layout, list(zip(paths, phases, strict=True))
    plain = np.vstack([path.coordinates(phase)[:, : len(layout.plain)] for path, phase in pieces])
    turns = [
        quaternions.continuous(np.vstack([path.rotation(index, phase) for path, phase in pieces]))
        for index in range(len(layout.rotations))
    ]
    flips = [_flips(modes, index, starts, timing) for index in range(len(layout.switches))]
    space, mean = charted(modes[0].space, basis, plain, turns, flips)

    fades = [design @ gain for design, gain in zip(designs, gains, strict=True)]
    factors = [
        mode.factor.mapped(
            partial(np.matmul, _spread_map(basis, mode, index, designs[index], fades))
        )
        for index, mode in enumerate(modes)
    ]
    noise, timed = np.max([mode.noise for mode in modes], axis=0), any(m.timed for m in modes)
    return Mode(space, mean, modes[0].scale, Factor.summed(factors), noise, timing, timed)


def _start_gain(mode: Mode) -> Array:
    """How each coordinate follows its own start while its goal and its via-points hold.

    Returns:
        Coefficients, shape (n_coefficients, n_coordinates), of curves from 1 to 0.
    """
    n, basis = len(mode.scale), mode.basis
    rows = mode.factor.rows(basis, np.tile([0.0, 1.0], n), np.repeat(np.arange(n), 2))
    covariance = mode.factor.apply(rows.T).reshape(n, basis.size, n, 2)[range(n), :, range(n)]
    # An end that was pinned has no variance left; then a smooth ramp takes over.
    ramp = basis.project(basis.grid**2 * (3 - 2 * basis.grid))
    covariance += 1e-13 * np.column_stack([1 - ramp, ramp])
    at_ends = basis.matrix(np.array([0.0, 1.0])) @ covariance
    return np.asarray(covariance @ np.linalg.inv(at_ends))[..., 0].T


def _spread_map(basis: Basis, mode: Mode, index: int, design: Array, fades: list[Array]) -> Array:
    """From a part's deviations to the chain's: its start gives way, and the next part follows it.

    Returns:
        Shape (n_coordinates, basis.size, mode.basis.size).
    """
    rows = np.cumsum([0, *map(len, fades)])
    own, fading = np.zeros((rows[-1], design.shape[1])), np.zeros((rows[-1], len(mode.scale), 2))
    own[rows[index] : rows[index + 1]] = design
    fading[rows[index] : rows[index + 1], :, 0] = -fades[index]
    if index + 1 < len(fades):
        fading[rows[index + 1] : rows[index + 2], :, 1] = fades[index + 1]
    ends = mode.basis.matrix(np.array([0.0, 1.0]))
    return np.asarray(basis.project(own) + basis.project(fading).swapaxes(0, 1) @ ends)


def _timing(first: TimeLaw, last: TimeLaw, duration: float) -> TimeLaw:
    """The first part's opening ramp, an even pace, and the last part's closing ramp."""
    opening, closing = first.knots[:2].copy(), last.knots[-2:].copy()
    opening[:, 1:] /= opening[1, 2]
    closing[:, 1:] /= closing[0, 2]
    closing[:, 0] += duration - last.duration
    closing[:, 1] += opening[1, 1] + closing[0, 0] - opening[1, 0] - closing[0, 1]
    knots = np.vstack([opening, closing])
    knots[:, 1:] /= knots[-1, 1]
    return TimeLaw(knots)


def _basis(modes: Sequence[Mode]) -> Basis:
    """Finer than any part, since their ramps now have to be drawn too."""
    durations = np.array([mode.duration for mode in modes])
    shares = durations / durations.sum()
    if shares.min() * _MOST_SPANS < _FEWEST_SPANS:
        raise LfdError(
            f"Skill {shares.argmin() + 1} takes {durations.min():.3g} of {durations.sum():.3g} s, "
            f"less than the 1/{_MOST_SPANS // _FEWEST_SPANS} that a chain can resolve. Slow it "
            "down with condition(skill, duration=...), or run the skills separately."
        )
    wanted = max((m.basis.n_spans + 48) / s for m, s in zip(modes, shares, strict=True))
    return Basis(min(48 * math.ceil(wanted / 48 - 1e-9), _MOST_SPANS))


def _flips(modes: Sequence[Mode], switch: int, starts: Array, timing: TimeLaw) -> Array:
    times, high = [], []
    for mode, start in zip(modes, starts[:-1], strict=True):
        flips = mode.space.flips[switch]
        phases = np.append(0.0, flips[flips > 0])
        times.append(start + mode.timing.time_at(phases))
        high.append(is_high(flips, phases))
    return flips_of(timing.at(np.concatenate(times))[0], np.concatenate(high))


def _check_joins(modes: Sequence[Mode]) -> None:
    """Skills are at rest at their ends, unless a via-point gave them a velocity there."""
    for number, (before, after) in enumerate(pairwise(modes), 1):
        arriving = before.path.rates(before.timing, _END * before.duration)[0]
        leaving = after.path.rates(after.timing, _START)[0]
        if not np.allclose(arriving, leaving, 0.01, 1e-6 * np.abs([arriving, leaving]).max()):
            raise InfeasibleError(
                f"Skill {number} ends with the velocity {arriving[0].round(6).tolist()}, but skill "
                f"{number + 1} starts with {leaving[0].round(6).tolist()}. Give both the same one, "
                "or neither."
            )
