"""The observation model: from via-points on channels to rows on a mode's coordinates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.constraints.via_points import ResolvedViaPoint, find_keypoint
from lfd.errors import InfeasibleError, LfdError, listed
from lfd.model import Mode, Observations

_MOST_VALUES = 5000
_NORM_TOLERANCE = 0.05  # lets a quaternion be typed with two decimals
_NUDGE = 1e-6  # of phase, to turn the velocity of a rotation's channels into that of its tangent


class ObservationModel(NamedTuple):
    """What a target asks of the coordinates, were it at each of several phases.

    Args:
        value: Coordinates and their derivatives over phase, NaN where free; shape
            (2, n_steps, n_coordinates).
        std: Likewise.
    """

    value: Array
    std: Array


def to_observations(
    mode: Mode, placed: Sequence[tuple[ResolvedViaPoint, float]]
) -> tuple[Observations, Indices]:
    """The rows of via-points at their phases, and each row's via-point, or -1 if it is implied."""
    phase = np.array([*(phase for _, phase in placed), 0.0, 1.0])
    rate = np.zeros(len(phase))
    if any(point.has_velocity for point, _ in placed):
        rate = mode.timing.at(mode.timing.time_at(phase), 1)[1]
    value = np.full((2, len(phase), len(mode.scale)), np.nan)
    std = np.zeros_like(value)
    for index, (point, _) in enumerate(placed):
        here = slice(index, index + 1)
        value[:, here], std[:, here] = to_coordinates(mode, point, phase[here], rate[here])
        if mode.space.flips:
            _check_switches(mode, point, phase[here])
    if rate.any():
        # Without its ramp, an end is at rest only if the path is: in the channels left unnamed.
        free = np.array([np.isnan(value[1, phase == end]).all(axis=0) for end in (0.0, 1.0)])
        value[1, -2:] = np.where(free & ~free.all(axis=1, keepdims=True), 0.0, np.nan)
    if np.count_nonzero(~np.isnan(value)) > _MOST_VALUES:
        raise LfdError(f"The via-points name over {_MOST_VALUES:,} values, the limit. Use fewer.")
    derivative, step, coordinate = named = np.nonzero(~np.isnan(value))
    seen = Observations.of_coordinates(
        len(mode.scale), phase[step], coordinate, derivative, value[named], std[named]
    )
    timed = np.array([*(t.time is not None or t.has_velocity for t, _ in placed), False, False])
    return seen._replace(timed=timed[step]), np.where(step < len(placed), step, -1)


def to_coordinates(
    mode: Mode, point: ResolvedViaPoint, phase: Array, rate: Array
) -> ObservationModel:
    """A via-point in the mode's coordinates, at each of several phases with their ``ds/dt``."""
    space, layout = mode.space, mode.space.layout
    position = point.position[None].repeat(len(phase), axis=0)
    # Where the time law is at rest, so is every path.
    per_phase = 1 / np.where(rate > 0, rate, np.nan)[:, None]
    slope, std = point.velocity * per_phase, point.std[list(layout.plain)]
    if layout.periods or layout.rotations:
        mean = mode.path.position(phase)
    for column, period in layout.periods.items():
        position[:, column] -= period * np.rint((position[:, column] - mean[:, column]) / period)
    value = np.full((2, len(phase), space.n_coordinates), np.nan)
    value[:, :, : len(std)] = np.array([position, slope]).take(np.array(layout.plain, int), axis=2)

    for index, rotation in enumerate(layout.rotations):
        columns = list(rotation.columns)
        loosest = point.std[columns].max()
        std = np.append(std, [np.radians(loosest) if rotation.degrees else loosest] * 3)
        placed, moved = ~np.isnan([point.position[columns], point.velocity[columns]])
        if not (placed.any() or moved.any()):
            continue
        if rotation.form == "quaternion":
            names = [layout.names[column] for column in columns]
            check_quaternion(point.position[columns], point.velocity[columns], names, point.label)
        here = np.where(placed, position[:, columns], mean[:, columns])
        tangent = space.to_tangent(index, rotation.to_quaternion(here), phase)
        value[0, :, space.tangent(index)] = tangent
        if moved.any():
            step = _NUDGE * np.where(
                moved, slope[:, columns], mode.path.derivatives(phase)[0][:, columns]
            )
            before, after = (
                space.to_tangent(
                    index,
                    rotation.to_quaternion(here + sign * np.nan_to_num(step)),
                    phase + sign * _NUDGE,
                )
                for sign in (-1, 1)
            )
            change = (after - before) / (2 * _NUDGE)
            value[1, :, space.tangent(index)] = np.where(np.isnan(per_phase), np.nan, change)
    return ObservationModel(value, std * np.array([np.ones(per_phase.shape), per_phase]))


def phase_of(mode: Mode, point: ResolvedViaPoint) -> float | None:
    """The phase that a target's own phase, time or keypoint gives, if it has one."""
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
    """The phase at which the mode is most likely to meet a target, and that log-density."""
    phase = earliest + (latest - earliest) * mode.basis.grid
    for _ in range(3):
        scores = _log_density(mode, point, phase)
        best = int(scores.argmax())
        found = float(phase[best]), float(scores[best])
        phase = np.linspace(phase[max(best - 1, 0)], phase[min(best + 1, len(phase) - 1)], 21)
    return found


def _contradicted_switch(mode: Mode, point: ResolvedViaPoint, phase: Array) -> Mask:
    """For each phase and switch, whether the target names the value that it does not have."""
    switches = mode.space.layout.switches
    margins = np.array([(high - low) / 2 for low, high in switches.values()])
    wrong: Mask = np.abs(mode.space.switches(phase) - point.position[list(switches)]) > margins
    return wrong


def _check_switches(mode: Mode, point: ResolvedViaPoint, phase: Array) -> None:
    layout, wrong = mode.space.layout, _contradicted_switch(mode, point, phase)[0]
    if wrong.any():
        name = layout.names[list(layout.switches)[wrong.argmax()]]
        flips = listed(f"{flip:.3f}" for flip in mode.space.flips[wrong.argmax()] if flip >= 0)
        raise InfeasibleError(
            f"The switch {name} has its other value at {point.label}: it flips at phase "
            f"{flips or 'none'}. Leave it out of the via-point, or choose another phase."
        )


def _log_density(mode: Mode, point: ResolvedViaPoint, phase: Array) -> Array:
    rate = mode.timing.at(mode.timing.time_at(phase), 1)[1]
    value, std = to_coordinates(mode, point, phase, rate)
    placed, moved = (
        np.flatnonzero(~np.isnan(each).all(axis=0) & (mode.scale > 0)) for each in value
    )
    scale = mode.scale[placed]
    miss = (value[0] - mode.path.coordinates(phase))[:, placed] / scale
    covariance = mode.factor.covariance(mode.basis, phase, placed)
    covariance += np.eye(len(placed)) * ((std[0][:, placed] / scale) ** 2 + 1e-10)[:, None]
    distance = (miss[:, None] @ np.linalg.solve(covariance, miss[:, :, None]))[:, 0, 0]
    cost = distance + np.linalg.slogdet(covariance)[1]
    if moved.size:
        scale = mode.scale[moved]
        miss = (value[1] - mode.path.coordinates(phase, 1))[:, moved] / scale
        variance = mode.factor.variance(mode.basis, phase, 1)[:, moved]
        variance += (std[1][:, moved] / scale) ** 2 + 1e-10
        # The change of variable keeps this a density of the velocity per second.
        cost += (miss**2 / variance + np.log(variance * np.maximum(rate, 1e-9)[:, None] ** 2)).sum(
            1
        )
    cost += 1e-9 * (phase - 0.5) ** 2  # where nothing tells, as for a constant channel: midway
    impossible = np.isnan(cost) | _contradicted_switch(mode, point, phase).any(axis=1)
    return np.where(impossible, -np.inf, -0.5 * cost)


def check_quaternion(position: Array, velocity: Array, names: Sequence[str], label: str) -> None:
    """Refuse a via-point's quaternion that is given in part, or is far from unit norm."""
    for values in (position, velocity):
        if np.isnan(values).any() and not np.isnan(values).all():
            raise LfdError(f"Give all of {listed(names)} or none of them in {label}.")
    if abs((norm := np.linalg.norm(position)) - 1) > _NORM_TOLERANCE:
        raise LfdError(f"{listed(names)} have norm {norm:.3g} in {label}; a rotation has 1.")
