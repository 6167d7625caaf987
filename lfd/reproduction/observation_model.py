"""From targets on channels to observations of a mode's coordinates."""

from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Mask
from lfd.constraints.via_points import ResolvedViaPoint
from lfd.errors import InfeasibleError, LfdError, listed
from lfd.model import Mode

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


def demand(mode: Mode, target: ResolvedViaPoint, phase: Array, rate: Array) -> ObservationModel:
    """Translate a target, given the rate of the phase at each of the phases."""
    space, layout = mode.space, mode.space.layout
    position = target.position[None].repeat(len(phase), axis=0)
    # Where the time law is at rest, so is every path.
    per_phase = 1 / np.where(rate > 0, rate, np.nan)[:, None]
    slope, std = target.velocity * per_phase, target.std[list(layout.plain)]
    if layout.periods or layout.rotations:
        mean = mode.path.position(phase)
    for column, period in layout.periods.items():
        position[:, column] -= period * np.rint((position[:, column] - mean[:, column]) / period)
    value = np.full((2, len(phase), space.n_coordinates), np.nan)
    value[:, :, : len(std)] = np.array([position, slope]).take(np.array(layout.plain, int), axis=2)

    for index, rotation in enumerate(layout.rotations):
        columns = list(rotation.columns)
        loosest = target.std[columns].max()
        std = np.append(std, [np.radians(loosest) if rotation.degrees else loosest] * 3)
        placed, moved = ~np.isnan([target.position[columns], target.velocity[columns]])
        if not (placed.any() or moved.any()):
            continue
        if rotation.form == "quaternion":
            _check_quaternion(target, columns, [layout.names[column] for column in columns])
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


def phase_of(mode: Mode, target: ResolvedViaPoint) -> float | None:
    """The phase that a target's own phase or time gives, if it has either."""
    if target.time is None:
        return target.phase
    if target.time > mode.duration * (1 + 1e-9):
        raise InfeasibleError(
            f"The motion ends after {mode.duration:.6g} s, before {target.label}. "
            "Give a longer duration, or an earlier time."
        )
    return float(mode.timing.at(np.array([target.time]))[0, 0])


def likeliest_phase(
    mode: Mode, target: ResolvedViaPoint, earliest: float = 0.0
) -> tuple[float, float]:
    """The phase at which the mode is most likely to meet a target, and that log-density."""
    phase = earliest + (1 - earliest) * mode.basis.grid
    for _ in range(3):
        scores = _log_density(mode, target, phase)
        best = int(scores.argmax())
        found = float(phase[best]), float(scores[best])
        phase = np.linspace(phase[max(best - 1, 0)], phase[min(best + 1, len(phase) - 1)], 21)
    return found


def contradicted_switch(mode: Mode, target: ResolvedViaPoint, phase: Array) -> Mask:
    """For each phase and switch, whether the target names the value that it does not have."""
    switches = mode.space.layout.switches
    margins = np.array([(high - low) / 2 for low, high in switches.values()])
    wrong: Mask = np.abs(mode.space.switches(phase) - target.position[list(switches)]) > margins
    return wrong


def _log_density(mode: Mode, target: ResolvedViaPoint, phase: Array) -> Array:
    rate = mode.timing.at(mode.timing.time_at(phase), 1)[1]
    value, std = demand(mode, target, phase, rate)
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
    impossible = np.isnan(cost) | contradicted_switch(mode, target, phase).any(axis=1)
    return np.where(impossible, -np.inf, -0.5 * cost)


def _check_quaternion(target: ResolvedViaPoint, columns: list[int], names: list[str]) -> None:
    for values in (target.position[columns], target.velocity[columns]):
        if np.isnan(values).any() and not np.isnan(values).all():
            raise LfdError(f"Give all of {listed(names)} or none of them in {target.label}.")
    norm = np.linalg.norm(target.position[columns])
    if abs(norm - 1) > 0.05:
        raise LfdError(f"{listed(names)} have norm {norm:.3g} in {target.label}; a rotation has 1.")
