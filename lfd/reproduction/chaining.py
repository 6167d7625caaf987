"""Chaining: skills one after the other, as one primitive."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise, product

import numpy as np

from lfd.arrays import Array
from lfd.errors import InfeasibleError, LfdError
from lfd.model import Mode, Observations, SplinePath
from lfd.model.factor import Factor
from lfd.model.panel import Panel
from lfd.motion import quaternions
from lfd.motion.smoothing import COARSEST
from lfd.motion.spline import Basis
from lfd.motion.timing import TimeLaw
from lfd.primitives import MovementPrimitive
from lfd.reproduction.composition import (
    flips_of,
    is_high,
    match_skills,
    project_mean,
    shift_turns,
    unify_scales,
    with_lead,
)
from lfd.stats.threads import one_thread

MAX_ROUTES = 32
_FEWEST_SPANS = 90  # of a part, since the ramps of its time law become part of the path
_NO_GAP = 1e-3  # of a coordinate's range
_NEAR = 0.1  # of that range: a gap at which a route is a quarter as likely
_BRIEFEST = 0.2  # of a skill's duration, for the move that leads to it
_START, _END = np.zeros(1), np.ones(1)


@one_thread
def chain(skills: Iterable[MovementPrimitive]) -> MovementPrimitive:
    """The skills in turn, each in its own time, continuous to the acceleration.

    Each starts where the one before it ends, as if that were its ``start``, and keeps its goal,
    grasps, releases and contacts. If it starts at one of those, a straight move leads there first.
    """
    parts = match_skills(skills, "chain")
    if len(parts) == 1:
        return MovementPrimitive(tuple(parts[0]))
    if (n_routes := math.prod(map(len, parts))) > MAX_ROUTES:
        raise LfdError(
            f"These skills' modes combine in {n_routes} ways; the limit is {MAX_ROUTES}. Learn "
            "some of the skills from the demos of one mode."
        )
    routes = [unify_scales(modes) for modes in product(*parts)]
    return MovementPrimitive.weighted(list(map(_join, routes)), list(map(_log_weight, routes)))


def _log_weight(modes: Sequence[Mode]) -> float:
    """A mode is likelier after one that ends near its start."""
    unit = _NEAR * modes[0].unit
    gaps = [np.square(_gap(before.path, after) / unit).sum() for before, after in pairwise(modes)]
    return float(np.log([mode.weight for mode in modes]).sum() - 2 * np.log1p(gaps).sum())


def _gap(before: SplinePath, after: Mode) -> Array:
    """From a mode's start to a path's end, in the mode's coordinates."""
    end = after.space.encode(before.position(_END), _START)
    return np.ravel(end - after.path.coordinates(_START))


def _join(modes: Sequence[Mode]) -> Mode:
    """The new phase runs evenly in time, so that a part's coming to rest lies in the path."""
    _check_joins(modes)
    modes = [modes[0], *(part for pair in pairwise(modes) for part in _with_transit(*pair))]
    starts = np.cumsum([0.0, *(mode.duration for mode in modes)])
    timing = _timing(modes[0].timing, modes[-1].timing, starts[-1])
    warps = [partial(_to_chain, m, t0, timing) for m, t0 in zip(modes, starts[:-1], strict=True)]
    basis = _basis(modes, warps)
    time = timing.time_at(basis.grid)
    times = np.split(time, np.searchsorted(time, starts[1:-1]))
    phases = [m.timing.at(t - t0)[0] for m, t, t0 in zip(modes, times, starts[:-1], strict=True)]
    gains = [np.zeros_like(modes[0].mean), *map(_start_gain, modes[1:])]

    paths = [modes[0].path]
    for mode, gain in zip(modes[1:], gains[1:], strict=True):
        mode = shift_turns(mode, _gap(paths[-1], mode))
        paths.append(SplinePath(mode.space, mode.mean + gain * _gap(paths[-1], mode)))
    layout, pieces = modes[0].space.layout, list(zip(paths, phases, strict=True))
    plain = np.vstack([path.coordinates(phase)[:, : len(layout.plain)] for path, phase in pieces])
    rotations = [
        quaternions.continuous(np.vstack([path.rotation(index, phase) for path, phase in pieces]))
        for index in range(len(layout.rotations))
    ]
    flips = [_flips(modes, index, warps) for index in range(len(layout.switches))]
    space, mean = project_mean(modes[0].space, basis, plain, rotations, flips)

    fades = [m.basis.evaluate(g, s) for m, g, s in zip(modes, gains, phases, strict=True)]
    factors = [_embed(mode, basis, index, phases, fades) for index, mode in enumerate(modes)]
    parts = list(zip(modes, warps, strict=True))
    keypoints = tuple(
        replace(keypoint, phase=phase, until=until)
        for mode, warp in parts
        for keypoint in mode.keypoints
        for phase, until in [warp(np.array([keypoint.phase, keypoint.until])).tolist()]
    )
    seen = Observations.joined(m.observed._replace(phase=to(m.observed.phase)) for m, to in parts)
    given_way = np.concatenate([(m.observed.phase == 0) & (i > 0) for i, m in enumerate(modes)])
    noise = np.max([mode.noise for mode in modes], axis=0)
    chained = Mode(space, mean, modes[0].scale, Factor.summed(factors), noise, timing, keypoints)
    chained = with_lead(
        chained, modes, lambda leads: np.vstack(list(map(SplinePath.coordinates, leads, phases)))
    )
    return replace(chained, history=chained.as_met(seen.select(~given_way)))


def _with_transit(before: Mode, after: Mode) -> list[Mode]:
    """A mode, after a move to its start if that is a keypoint which must stay where it is."""
    if not after.at_stops(_START).any():
        return [after]
    gap = _gap(before.path, shift_turns(after, _gap(before.path, after)))
    distance = np.abs(gap / after.unit).max()
    if distance < _NO_GAP and np.allclose(gap[after.scale == 0], 0.0):
        return [after]
    space, size = after.space, COARSEST.size
    rotations = [after.path.rotation(i, 0 * COARSEST.grid) for i in range(len(space.references))]
    plain = after.path.coordinates(0 * COARSEST.grid)[:, : len(space.layout.plain)]
    flips = [flips_of(_START, is_high(each, _END)) for each in before.space.flips]
    space, mean = project_mean(space, COARSEST, plain, rotations, flips)
    factor = Factor.of(np.zeros((len(after.scale), size, 0)))
    # No faster than the skill itself is at its fastest; a smooth step peaks at 1.5 times its mean.
    velocity = after.path.coordinates(after.basis.grid, 1) / after.duration
    top = np.abs(velocity / after.unit).max() or 1.0
    timing = TimeLaw.eased(max(2 * distance / top, _BRIEFEST * after.duration), np.ones(1))
    return [Mode(space, mean, after.scale, factor, after.noise, timing), after]


def _start_gain(mode: Mode) -> Array:
    """How each coordinate follows its start while its goal, via-points and keypoints hold."""
    held = np.unique(mode.held_rows.phase)
    return mode.response(0.0, np.append(held[~mode.names_anchors(_START, held)[0]], 1.0))


def _embed(mode: Mode, basis: Basis, index: int, phases: list[Array], fades: list[Array]) -> Factor:
    """A part's deviations as the chain's: its start gives way, and the next part follows its end.

    Args:
        phases: Each part's own, on its share of the chain's grid.
        fades: How each part follows its start, likewise.
    """
    part = np.repeat(np.arange(len(phases)), list(map(len, phases)))
    source = np.where(part == index, np.concatenate(phases), part > index)
    fade, part = np.concatenate(fades)[..., None], part[:, None, None]
    gain, own_fade = (part == index) + (part == index + 1) * fade, (part == index) * fade

    def embed(panel: Panel) -> Panel:
        start = np.zeros(1)
        if panel.first == 0:
            panel = replace(panel, columns=panel.padded(mode.basis.size))
            start = panel.evaluate(mode.basis, _START)
        return panel.reprojected(
            mode.basis, basis, source, lambda x, steps: gain[steps] * x - own_fade[steps] * start
        )

    return mode.factor.changed(embed).cropped()


def _to_chain(mode: Mode, start: float, timing: TimeLaw, phase: Array) -> Array:
    """From the phase of a part that begins at a time, to that of the chain."""
    return np.asarray(timing.at(start + mode.timing.time_at(phase))[0])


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


def _basis(modes: Sequence[Mode], warps: Sequence[Callable[[Array], Array]]) -> Basis:
    """Each part's own knots, and more between those that lie far apart in the chain."""
    breaks = []
    for mode, warp in zip(modes, warps, strict=True):
        own = warp(mode.basis.breaks)
        n_parts = np.ceil(_FEWEST_SPANS * np.diff(own) / (own[-1] - own[0]))
        breaks.append(np.interp(np.arange(n_parts.sum()), np.append(0, n_parts.cumsum()), own))
    return Basis(np.append(np.concatenate(breaks), 1.0))


def _flips(modes: Sequence[Mode], switch: int, warps: Sequence[Callable[[Array], Array]]) -> Array:
    phases, high = [], []
    for mode, warp in zip(modes, warps, strict=True):
        flips = mode.space.flips[switch]
        own = np.append(0.0, flips[flips > 0])
        phases.append(warp(own))
        high.append(is_high(flips, own))
    return flips_of(np.concatenate(phases), np.concatenate(high))


def _check_joins(modes: Sequence[Mode]) -> None:
    """Skills are at rest at their ends, unless a via-point gave them a velocity there."""
    for number, (before, after) in enumerate(pairwise(modes), 1):
        arriving = before.path.time_derivatives(before.timing, _END * before.duration)[0]
        leaving = after.path.time_derivatives(after.timing, _START)[0]
        if not np.allclose(arriving, leaving, 0.01, 1e-6 * np.abs([arriving, leaving]).max()):
            raise InfeasibleError(
                f"Skill {number} ends with the velocity {arriving[0].round(6).tolist()}, but skill "
                f"{number + 1} starts with {leaving[0].round(6).tolist()}. Give both the same one, "
                "or neither."
            )
