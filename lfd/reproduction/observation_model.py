"""The observation model: from via-points on channels to rows on a mode's coordinates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Mask
from lfd.constraints.via_points import ResolvedViaPoint, find_keypoint
from lfd.errors import InfeasibleError, LfdError, listed
from lfd.model import Mode, Observations

_MOST_VALUES = 5000
_NORM_TOLERANCE = 0.05  # lets a quaternion be typed with two decimals
_JITTER = 1e-10  # a variance that keeps the density finite at an earlier via-point
_NUDGE = 1e-6  # of phase, to turn the velocity of a rotation's channels into that of its tangent


class ObservationModel(NamedTuple):
    """What via-points ask of the coordinates at several phases.

    Args:
        value: Coordinates and their derivatives over phase, NaN where free; shape
            (2, n_steps, n_coordinates).
        std: Likewise.
    """

    value: Array
    std: Array


def to_observations(
    mode: Mode, placed: Sequence[tuple[ResolvedViaPoint, float]]
) -> tuple[Observations, list[int]]:
    """The rows of via-points at their phases, and the via-point of each. Implied rows come last."""
    n, phase = len(mode.scale), np.array([phase for _, phase in placed])
    asked = np.array([(point.position, point.velocity, point.std) for point, _ in placed])
    asked = asked.reshape(len(placed), 3, len(mode.space.layout.names)).swapaxes(0, 1)
    timed, rate = np.array([point.time is not None for point, _ in placed], bool), None
    if np.count_nonzero(moves := np.isfinite(asked[1])):
        timed, rate = timed | moves.any(axis=1), mode.timing.at(mode.timing.time_at(phase), 1)[1]
    if mode.space.references:
        for point, _ in placed:
            _check_rotations(mode, point)
    if mode.space.flips:
        _check_switches(mode, placed, asked[0], phase)
    value, std = _convert(mode, asked, phase, rate)
    derivative, step, coordinate = named = np.isfinite(value).nonzero()
    if len(step) > _MOST_VALUES:
        raise LfdError(f"The via-points name over {_MOST_VALUES:,} values, the limit. Use fewer.")
    weights = (coordinate[:, None] == np.arange(n)).astype(float)
    seen = Observations(phase[step], weights, derivative, value[named], std[named], timed[step])
    if rate is not None:
        # Without its ramp, an end is at rest only if the path is: in the channels left unnamed.
        free = np.array([np.isnan(value[1, phase == end]).all(axis=0) for end in (0.0, 1.0)])
        end, coordinate = np.nonzero(free & ~free.all(axis=1, keepdims=True))
        seen = Observations.joined([seen, Observations.of_coordinates(n, end, coordinate, 1)])
    return seen, step.tolist()


def to_coordinates(
    mode: Mode, point: ResolvedViaPoint, phase: Array, rate: Array | None
) -> ObservationModel:
    """A via-point in the mode's coordinates, at each of several phases with their ``ds/dt``."""
    _check_rotations(mode, point)
    asked = np.array([point.position, point.velocity, point.std])
    return _convert(mode, asked[:, None].repeat(len(phase), axis=1), phase, rate)


def _convert(mode: Mode, asked: Array, phase: Array, rate: Array | None) -> ObservationModel:
    """From position, velocity and std, shape (3, n_steps, n_channels). Velocities need a rate."""
    space, layout, asked = mode.space, mode.space.layout, asked.take([0, 1, 2, 2], axis=0)
    if rate is not None:  # where the time law is at rest, so is every path
        asked[1::2] /= np.where(rate > 0, rate, np.nan)[:, None]
    if layout.periods or layout.rotations:
        mean = mode.path.position(phase)
    for column, period in layout.periods.items():
        asked[0, :, column] -= period * np.rint((asked[0, :, column] - mean[:, column]) / period)
    table = asked.take(np.array(layout.plain, np.intp), axis=2)
    for index, rotation in enumerate(layout.rotations):
        position, slope, *stds = asked[..., list(rotation.columns)]
        own, moved = np.empty((4, len(phase), 3)), np.isfinite(slope)
        here = np.where(np.isnan(position), mean[:, rotation.columns], position)
        own[0], own[1] = space.to_tangent(index, rotation.to_quaternion(here), phase), np.nan
        own[0, (np.isnan(position) & ~moved).all(axis=1)] = np.nan
        if moved.any():
            usual = mode.path.derivatives(phase)[0][:, rotation.columns]
            step = _NUDGE * np.where(moved, slope, usual)
            before, after = (
                space.to_tangent(index, rotation.to_quaternion(here + k * step), phase + k * _NUDGE)
                for k in (-1, 1)
            )
            own[1] = np.where(moved.any(axis=1)[:, None], (after - before) / (2 * _NUDGE), np.nan)
        own[2:] = np.max(stds, axis=2, keepdims=True) * (np.pi / 180 if rotation.degrees else 1.0)
        table = np.concatenate([table, own], axis=2)
    return ObservationModel(table[:2], table[2:])


def phase_of(mode: Mode, point: ResolvedViaPoint) -> float | None:
    """The phase that a via-point's own phase, time or keypoint gives, if it has one."""
    if point.at is not None:
        return find_keypoint(point.at, mode.keypoints).middle
    if point.time is None:
        return point.phase
    if point.time > mode.duration * (1 + 1e-9):
        raise InfeasibleError(
            f"The motion ends after {mode.duration:.6g} s, before {point.label}. "
            "Give a longer duration, or an earlier time."
        )
    return float(mode.timing.at(np.array([point.time]))[0, 0])


def likeliest_phase(
    mode: Mode, point: ResolvedViaPoint, earliest: float = 0.0, latest: float = 1.0
) -> tuple[float, float]:
    """The phase at which the mode is most likely to meet a via-point, and that log-density."""
    phase = earliest + (latest - earliest) * mode.basis.grid
    for _ in range(3):
        scores = _log_density(mode, point, phase)
        best = int(scores.argmax())
        found = float(phase[best]), float(scores[best])
        phase = np.linspace(phase[max(best - 1, 0)], phase[min(best + 1, len(phase) - 1)], 21)
    return found


def _contradicted_switches(mode: Mode, position: Array, phase: Array) -> Mask:
    """For each phase and switch, whether a position names the value that it does not have."""
    switches = mode.space.layout.switches
    named = position.take(np.array(list(switches), np.intp), axis=-1)
    if not np.count_nonzero(np.isfinite(named)):
        return np.zeros((len(phase), len(switches)), dtype=bool)
    margins = np.array([(high - low) / 2 for low, high in switches.values()])
    wrong: Mask = np.abs(mode.space.switches(phase) - named) > margins
    return wrong


def _check_switches(
    mode: Mode, placed: Sequence[tuple[ResolvedViaPoint, float]], position: Array, phase: Array
) -> None:
    layout = mode.space.layout
    for step, switch in zip(*_contradicted_switches(mode, position, phase).nonzero(), strict=True):
        name, label = layout.names[list(layout.switches)[switch]], placed[step][0].label
        flips = listed(f"{flip:.3f}" for flip in mode.space.flips[switch] if flip >= 0)
        raise InfeasibleError(
            f"The switch {name} has its other value at {label}: it flips at phase "
            f"{flips or 'none'}. Leave it out of the via-point, or choose another phase."
        )


def _check_rotations(mode: Mode, point: ResolvedViaPoint) -> None:
    layout = mode.space.layout
    for rotation in layout.rotations:
        if rotation.form == "quaternion":
            columns = list(rotation.columns)
            names = [layout.names[column] for column in columns]
            check_quaternion(point.position[columns], point.velocity[columns], names, point.label)


def _log_density(mode: Mode, point: ResolvedViaPoint, phase: Array) -> Array:
    rate = mode.timing.at(mode.timing.time_at(phase), 1)[1] if point.has_velocity else None
    value, std = to_coordinates(mode, point, phase, rate)
    placed, moved = (
        np.flatnonzero(~np.isnan(each).all(axis=0) & (mode.scale > 0)) for each in value
    )
    scale = mode.scale[placed]
    miss = (value[0] - mode.path.coordinates(phase))[:, placed] / scale
    covariance = mode.factor.covariance(mode.basis, phase, placed)
    covariance += np.eye(len(placed)) * ((std[0][:, placed] / scale) ** 2 + _JITTER)[:, None]
    distance = (miss[:, None] @ np.linalg.solve(covariance, miss[:, :, None]))[:, 0, 0]
    cost = distance + np.linalg.slogdet(covariance)[1]
    if rate is not None and moved.size:
        scale = mode.scale[moved]
        miss = (value[1] - mode.path.coordinates(phase, 1))[:, moved] / scale
        variance = mode.factor.variance(mode.basis, phase, 1)[:, moved]
        variance += (std[1][:, moved] / scale) ** 2 + _JITTER
        # The change of variable keeps this a density of the velocity per second.
        per_second = variance * np.maximum(rate, 1e-9)[:, None] ** 2
        cost += (miss**2 / variance + np.log(per_second)).sum(axis=1)
    cost += 1e-9 * (phase - 0.5) ** 2  # where nothing tells, as for a constant channel: midway
    impossible = np.isnan(cost) | _contradicted_switches(mode, point.position, phase).any(axis=1)
    return np.where(impossible, -np.inf, -0.5 * cost)


def check_quaternion(position: Array, velocity: Array, names: Sequence[str], label: str) -> None:
    """Refuse a via-point's quaternion that is given in part, or is far from unit norm."""
    for values in (position, velocity):
        if np.isnan(values).any() and not np.isnan(values).all():
            raise LfdError(f"Give all of {listed(names)} or none of them in {label}.")
    if abs((norm := np.linalg.norm(position)) - 1) > _NORM_TOLERANCE:
        raise LfdError(f"{listed(names)} have norm {norm:.3g} in {label}; a rotation has 1.")
