"""Requests on a repeating step: how often, how fast, and via-points in one cycle or in each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lfd.arrays import Array, count, positive
from lfd.constraints.via_points import MAX_VIA_POINTS, ResolvedViaPoint
from lfd.errors import InfeasibleError, LfdError, Option
from lfd.model import Mode
from lfd.model.cycle import FEW, Cycle
from lfd.model.factor import Factor
from lfd.model.repetition import repeat
from lfd.primitives import MovementPrimitive
from lfd.reproduction.observation_model import likeliest_phase, phase_of, to_coordinates

MAX_CYCLES = 10_000

_PLACES = 8  # round a cycle, each of which may bend on its own
_STRETCHES = 6  # of the repeating step, likewise
_BEND = 0.1  # of a coordinate's range: the standard deviation of that


def with_cycles(
    skill: MovementPrimitive,
    cycles: float | None,
    period: float | None,
    duration: float | None,
    *,
    endless: bool = False,
) -> MovementPrimitive:
    """The skill with a caller's number of cycles and period.

    Args:
        endless: Allow ``math.inf``, for which a few cycles stand. Spread over so many, a drift
            comes to nothing.
    """
    if cycles is None and period is None:
        return skill
    if not any(mode.cycle for mode in skill.modes):
        raise LfdError(
            "Nothing repeats in this skill, so it takes no ",
            Option("period" if cycles is None else "cycles"),
            ". Show the repeating step at least twice in each demo, and fit again.",
        )
    if period is not None and duration is not None:
        raise LfdError("Give ", Option("period"), " or ", Option("duration"), ", not both.")
    if not (drift := cycles != math.inf):
        if not endless:
            raise LfdError("Only a Player or a replay can go on for ever. Give a number of cycles.")
        if duration is not None:
            raise LfdError("Endless cycles have no duration. Give ", Option("period"), " instead.")
        cycles = FEW
    whole = int(cycles) if isinstance(cycles, float) and cycles.is_integer() else cycles
    number = None if whole is None else count(whole, "cycles", 1, MAX_CYCLES)
    period = None if period is None else positive(period, "period")
    return MovementPrimitive(
        tuple(
            repeat(m, number or m.cycle.count, period, drift=drift) for m in skill.modes if m.cycle
        )
    )


def check_endless(via_points: Sequence[ResolvedViaPoint]) -> None:
    """Refuse a via-point that names a moment which endless cycles do not have."""
    for point in via_points:
        named = point.at is not None or point.phase in (0, 1) or point.cycle == "each"
        if not named or isinstance(point.cycle, int):
            raise LfdError(
                f"With endless cycles, {point.label} has no place. Give it a keypoint with at, "
                "or cycle='each'."
            )


def in_each_cycle(mode: Mode, via_points: Sequence[ResolvedViaPoint]) -> list[ResolvedViaPoint]:
    """The via-points with phases of the whole motion, and after them those of further cycles."""
    own, more = list(via_points), []
    for index, point in enumerate(via_points):
        if point.cycle is not None:
            phases = _phases(mode, point).tolist()
            own[index], *others = (point._replace(phase=each, cycle=None) for each in phases)
            more += others
    if len(more) > MAX_VIA_POINTS:
        raise LfdError(f"The via-points come to {len(more)}; the limit is {MAX_VIA_POINTS}.")
    return own + more


def place_in_cycles(
    mode: Mode, via_points: Sequence[ResolvedViaPoint]
) -> tuple[Mode, list[ResolvedViaPoint]]:
    """The mode with its mean bent to meet the via-points within its cycles, and ``in_each_cycle``.

    The demos' covariance would move all cycles for a point in one. So an exact point changes at
    most half a cycle on each side of it, and the Gaussian has only the rest of the request to meet.
    """
    via_points = in_each_cycle(mode, via_points)
    if not (cycle := mode.cycle) or mode.textbook or not via_points:
        return mode, via_points
    groups: dict[str, list[float]] = {}
    for index, point in enumerate(via_points):
        if (phase := phase_of(mode, point)) is None:
            phase = likeliest_phase(mode, point)[0]
            if cycle.begin < phase < cycle.end:
                via_points[index] = point._replace(phase=phase)
        groups.setdefault(point.label, []).append(phase)
    named = np.unique(np.concatenate([*groups.values(), mode.observed.phase]))
    for label, point in {each.label: each for each in via_points}.items():
        at = np.array(groups[label])
        # Without an approach, a new start leads into the loop; with a goal too, the loop moves.
        at = at[(at >= cycle.begin) & (at < cycle.end) & ((at > 0) | (named[-1] < 1))]
        if at.size:
            mode = replace(mode, mean=mode.mean + _local_bend(mode, cycle, point, at, named))
    return mode, via_points


def add_cycle_spread(mode: Mode) -> Mode:
    """The mode with room to bend a part of each cycle, round an obstacle or within a limit."""
    if not mode.cycle or mode.textbook:
        return mode
    return replace(mode, factor=Factor.deferred(partial(_loose_factor, mode, mode.cycle)))


def _phases(mode: Mode, point: ResolvedViaPoint) -> Array:
    """Of a via-point in each cycle that it names."""
    if not (cycle := mode.cycle):
        raise LfdError(f"Nothing repeats in this skill, so {point.label} has no cycle.")
    numbers = np.arange(cycle.count)
    if isinstance(point.cycle, int):
        if not 0 < abs(point.cycle) <= cycle.count:
            raise InfeasibleError(f"There are {cycle.count} cycles, too few for {point.label}.")
        numbers = numbers[[point.cycle - (point.cycle > 0)]]
    share = point.phase
    if share is None:
        if len(point.position) > len(mode.space.layout.names):
            raise LfdError(f"Give {point.label} a phase within the cycle.")
        share = _likeliest_share(mode, point, (numbers.mean() + 0.5) / cycle.count)
    phases = cycle.begin + cycle.length * (numbers + share)
    if phases[0] > cycle.end + 1e-9:
        raise InfeasibleError(f"The last cycle ends before {point.label}.")
    return np.asarray(phases[phases <= cycle.end + 1e-9].clip(max=cycle.end))


def _likeliest_share(mode: Mode, point: ResolvedViaPoint, done: float) -> float:
    """Where a via-point is likeliest in the cycle at a share of the repeating step."""
    few = mode.few_cycles
    mode = few if few and few.cycle and few.cycle.count > 2 else mode
    cycle = mode.cycle
    assert cycle
    low = cycle.begin + cycle.length * min(int(done * cycle.count), cycle.count - 1)
    phase = likeliest_phase(mode, point, low, min(low + cycle.length, cycle.end))[0]
    return (phase - low) / cycle.length


def _local_bend(
    mode: Mode, cycle: Cycle, point: ResolvedViaPoint, phase: Array, named: Array
) -> Array:
    """Coefficients that meet a via-point's exact values, and fade before the other named phases."""
    basis, rate = mode.basis, mode.timing.at(mode.timing.time_at(phase), 1)[1]
    value, std = to_coordinates(mode, point, phase, rate)
    misses = value - [mode.path.coordinates(phase), mode.path.coordinates(phase, 1)]
    misses = np.where(np.isnan(misses) | (std > 0), 0.0, misses)
    span = basis.widths[basis.span(phase)]
    held = np.array([-1.0, *(each.middle for each in mode.keypoints if each.holds), 2.0])
    bounds = np.union1d(
        [*named, 0.0, 1.0], held[np.abs(held[:, None] - phase).min(1) > 3 * span[0]]
    )
    own = bounds.searchsorted(phase)
    reach = np.minimum([phase - bounds[own - 1], bounds[own + 1] - phase], cycle.length / 2) - span
    nearest = (phase[1:] + phase[:-1]).searchsorted(2 * basis.greville)
    since = basis.greville - phase[nearest]
    bump = _bump(since / np.maximum(reach, 2 * span)[(since > 0).astype(np.intp), nearest])
    shapes = np.column_stack([bump, bump * since])
    gains = np.stack([basis.evaluate(shapes, phase, order) for order in (0, 1)], axis=1)
    weights = np.linalg.solve(gains, misses.swapaxes(0, 1))
    return np.asarray(np.einsum("nk,nkd->nd", shapes, weights[nearest]))


def _loose_factor(mode: Mode, cycle: Cycle) -> Factor:
    """Adds periodic bumps, whose heights change slowly from one cycle to the next."""
    phase = mode.basis.greville
    laps, n_laps = (phase - cycle.begin) / cycle.length, (cycle.end - cycle.begin) / cycle.length
    apart = (laps[:, None] - np.arange(_PLACES) / _PLACES + 0.5) % 1 - 0.5
    n_stretches = min(cycle.count + 1, _STRETCHES)
    slow = _bump((laps / n_laps * (n_stretches - 1))[:, None] - np.arange(n_stretches))
    inside = 1 - _bump(4 * np.minimum(laps, n_laps - laps).clip(0))
    shapes = _bump(3 * apart)[:, :, None] * (_BEND * slow * inside[:, None])[:, None]
    blocks = shapes.reshape(len(phase), -1) * mode.space.spatial[:, None, None]
    return Factor.summed([mode.factor, Factor.of(blocks)])


def _bump(distance: Array) -> Array:
    """1 at 0, and 0 from ±1 on."""
    return np.asarray(np.cos(np.pi / 2 * distance.clip(-1, 1)) ** 2)
