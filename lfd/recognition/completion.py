"""Motion completion: condition a skill on a partial observation, and predict the rest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.errors import LfdError, listed
from lfd.model import Mode, Observations
from lfd.model.spline_path import render
from lfd.motion import Demonstrations, Layout, Trajectory
from lfd.motion.rotations import TURN
from lfd.motion.timing import TimeLaw
from lfd.motion.values import column
from lfd.preprocessing.outliers import remove_glitches
from lfd.primitives import MovementPrimitive, check_skill
from lfd.primitives.primitive import one_motion
from lfd.recognition.phase_estimation import SAMPLE_STD, PartialObservation, PhaseEstimate
from lfd.reproduction.composition import shift_turns
from lfd.reproduction.posterior import unfreeze
from lfd.stats.threads import one_thread

_LATEST = 0.995  # phase; a motion that is over still gets a short rest
_MOST_VALUES = 72  # that a mode is conditioned on, unless that leaves fewer than three samples
# In spans of the basis, so that a long task is joined as closely as a short one:
_FADE, _VEER = 7.2, 1.9  # over which a miss in position, and in velocity, dies away
_RAMP = 3.8  # in which the rest changes its speed
_RECENT = 2.4  # over which the last velocity is measured
_FARTHEST, _FASTEST = 10.0, 30.0  # times the skill's size and speed; more is another unit
_NUDGE = 1e-6


class Completion(NamedTuple):
    """What is expected of a motion that has begun.

    Attributes:
        phase: How far it has come.
        rest: All the skill's channels, from the observation's last sample until they are at rest.
        speed: Against the skill's own; 2 is twice as fast.
        skill: The posterior, whose ``predict`` gives the spread of what is to come.
    """

    phase: float
    rest: Trajectory
    speed: float
    skill: MovementPrimitive


@one_thread
def complete(skill: MovementPrimitive, observed: Trajectory, *, rate: float = 100.0) -> Completion:
    """Estimate the phase and speed of a beginning, and predict the rest at ``rate`` Hz.

    Args:
        observed: From the start of the motion until now, in all of the skill's channels or some.
    """
    check_skill(skill, "complete")
    (observed,) = remove_glitches(Demonstrations(one_motion(observed, "complete"))).recorded
    values = _to_skill_columns(observed, skill.layout)
    partials = [_unwrap(mode, observed.time, values) for mode in skill.modes]
    estimates = [partial.estimate_phase() for partial in partials]
    modes, evidence = zip(*map(_condition, partials, estimates), strict=True)
    posterior = MovementPrimitive.weighted(modes, evidence)
    best = int(posterior.mode_weights.argmax())
    phase, speed = min(float(estimates[best].phase[-1]), _LATEST), estimates[best].speed
    _check_units(partials[best], estimates[best])

    phase_rate = speed / modes[best].duration
    partial = PartialObservation(modes[best], observed.time, partials[best].values)
    mode, first_rate = _blend_in(partial, phase, phase_rate)
    mode = _match_branch(_match_switches(mode, values[-1], phase), values[-1], phase)
    timing = _timing(phase, first_rate, phase_rate, _RAMP / mode.basis.n_spans)
    rest = render([mode.path], timing, rate)[0]
    return Completion(phase, rest, speed, posterior)


def _to_skill_columns(observed: Trajectory, layout: Layout) -> Array:
    """The observation in the skill's columns, NaN in those that it lacks."""
    values = np.full((len(observed), len(layout.names)), np.nan)
    values[:, [column(name, layout.names) for name in observed.channels]] = observed.position
    for rotation in (each for each in layout.rotations if each.form == "quaternion"):
        parts = values[:, rotation.columns]
        is_unit = (np.abs(np.linalg.norm(parts, axis=1) - 1) < 0.5).all()
        if not is_unit and not np.isnan(parts).all():
            names = listed(layout.names[c] for c in rotation.columns)
            raise LfdError(f"Observe all of {names}, as a unit quaternion, or none of them.")
    return values


def _unwrap(mode: Mode, time: Array, values: Array) -> PartialObservation:
    """With the observation's angles and rotations continuous, and on the mode's branch."""
    layout, values = mode.space.layout, values.copy()
    start = mode.path.position(np.zeros(1))[0] if layout.periods or layout.rotations else values[0]
    periods = dict(layout.periods)
    for rotation in layout.rotations:
        columns = list(rotation.columns)
        if not np.isnan(values[0, columns]).any():
            orientations = rotation.to_quaternion(values[:, columns])
            values[:, columns] = rotation.along(orientations, start[columns])
        elif rotation.form == "euler":
            periods |= dict.fromkeys(columns, TURN / rotation.unit)
    for c, period in periods.items():
        values[:, c] = np.unwrap(np.append(start[c], values[:, c]), period=period)[1:]
    return PartialObservation(mode, time, values)


def _check_units(partial: PartialObservation, estimate: PhaseEstimate) -> None:
    """Refuse an observation whose rest would be absurd."""
    mode, plain = partial.mode, list(partial.mode.space.layout.plain)
    miss = np.nan_to_num(estimate.values - mode.path.position(estimate.phase))[:, plain]
    size = mode.scale.max(initial=0.0) or np.inf
    if (distance := np.abs(miss).max(initial=0.0) / size) > _FARTHEST:
        raise LfdError(
            f"The observation lies {distance:.0f} times the skill's size away from it. "
            "Give it in the units and the frame of the demos."
        )
    if estimate.speed > _FASTEST:
        raise LfdError(
            f"The observation runs {estimate.speed:.0f} times as fast as the skill. "
            "Give its time in the unit of the demos'."
        )


def _condition(partial: PartialObservation, estimate: PhaseEstimate) -> tuple[Mode, float]:
    """The posterior given some of the aligned samples, and the log-density of the observation."""
    mode, coordinates = partial.mode, partial.coordinates
    if not coordinates.size:
        return mode, estimate.log_prior
    n_samples = int(np.clip(_MOST_VALUES // len(coordinates), 3, len(estimate.phase)))
    steps = np.linspace(0, len(estimate.phase) - 1, n_samples).round().astype(np.intp)
    phase = estimate.phase[steps]
    value = partial.encode(estimate.values[steps], phase)[:, coordinates].ravel()
    offset = value - mode.path.coordinates(phase)[:, coordinates].ravel()
    coordinate = np.tile(coordinates, n_samples)
    mode = unfreeze(mode, coordinate, offset, value)
    std = (mode.scale * np.hypot(SAMPLE_STD, mode.noise))[coordinate]
    at = np.repeat(phase, len(coordinates))
    seen = Observations.of_coordinates(len(mode.scale), at, coordinate, 0, value, std)
    posterior, log_evidence = mode.observe(seen, offset)
    return replace(posterior, history=mode.history), log_evidence + estimate.log_prior


def _match_switches(mode: Mode, last: Array, phase: float) -> Mode:
    """The mode with each observed switch as it was last seen, by moving its nearest flip."""
    space, flips = mode.space, list(mode.space.flips)
    expected = space.switches(np.array([phase]))[0]
    for index, (c, (low, high)) in enumerate(space.layout.switches.items()):
        if low < high and abs(last[c] - expected[index]) > (high - low) / 2:
            gaps = np.where(flips[index] < 0, np.inf, np.abs(flips[index] - phase))
            if np.isinf(gaps).all():  # it never flips, so it stays as it was seen
                flips[index] = np.append(flips[index], -1.0)
                continue
            nearest = np.arange(len(gaps)) == gaps.argmin()
            moved = np.where(flips[index] > phase, phase - _NUDGE, phase + (1 - _LATEST) / 2)
            flips[index] = np.sort(np.where(nearest, moved, flips[index]))
    return replace(mode, space=replace(space, flips=tuple(flips)))


def _match_branch(mode: Mode, last: Array, phase: float) -> Mode:
    """The mode with its angles and rotations written as the last sample has them."""
    space, layout = mode.space, mode.space.layout
    if not layout.periods and not layout.rotations:
        return mode
    here = mode.path.position(np.array([phase]))[0]
    last, references = np.where(np.isnan(last), here, last), list(space.references)
    step = np.abs(space.basis.grid - phase).argmin()
    for index, rotation in enumerate(layout.rotations):
        back = mode.path.rotation(index, space.basis.grid[step::-1])
        first = rotation.along(back, last[list(rotation.columns)])[-1]
        references[index] = references[index]._replace(first=first)
    turned = shift_turns(mode, (last - here)[list(layout.plain)])
    return replace(turned, space=replace(space, references=tuple(references)))


def _blend_in(partial: PartialObservation, phase: float, phase_rate: float) -> tuple[Mode, float]:
    """The mode blended into the last observed position and velocity, and its phase rate."""
    mode, basis, seen = partial.mode, partial.mode.basis, partial.coordinates
    last, velocity = (
        partial.values[-1],
        _last_velocity(partial, _RECENT / basis.n_spans / phase_rate),
    )
    here = np.array([phase])
    tangent = np.diff(mode.path.position(phase + np.array([0, _NUDGE])), axis=0)[0] / _NUDGE
    tangent, moving = tangent * partial.gain, np.nan_to_num(velocity) * partial.gain
    # Where the observed channels are meant to stand still, they say nothing about the rate.
    first_rate = np.clip(
        (moving @ tangent + 0.01 * phase_rate) / (tangent @ tangent + 0.01), 0, 2 * phase_rate
    )

    dt = _NUDGE / phase_rate
    both = phase + np.array([0.0, first_rate * dt])
    miss = partial.encode(np.stack([last, last + dt * velocity]), both)
    miss = (miss - mode.path.coordinates(both))[:, seen]
    miss[1] = (miss[1] - miss[0]) / dt / max(first_rate, phase_rate / 4)
    away = (basis.grid - phase) * basis.n_spans
    shapes = np.c_[np.exp(-((away / _FADE) ** 2)), away * np.exp(-((away / _VEER) ** 2))]
    bumps, mean = basis.project(shapes), mode.mean.copy()
    effect = np.vstack([basis.evaluate(bumps, here, derivative) for derivative in (0, 1)])
    mean[:, seen] += bumps @ np.linalg.solve(effect, miss)
    return replace(mode, mean=mean), float(first_rate)


def _last_velocity(partial: PartialObservation, window: float) -> Array:
    """From a polynomial through the samples of the last ``window`` seconds."""
    time = partial.time
    first = min(int(np.searchsorted(time, time[-1] - window)), len(time) - 2)
    span = time[-1] - time[first]
    powers = np.vander((time[first:] - time[-1]) / span, 3 if len(time) - first > 4 else 2)
    velocity: Array = np.linalg.pinv(powers)[-2] @ partial.values[first:] / span
    return velocity


def _timing(phase: float, first_rate: float, phase_rate: float, longest: float) -> TimeLaw:
    """A trapezoidal phase rate: from ``first_rate`` to ``phase_rate``, then to rest.

    Args:
        longest: The phase that either ramp may take.
    """
    ramp = min(longest, (1 - phase) / 2.5) / phase_rate
    begun, ending = phase + ramp * (first_rate + phase_rate) / 2, 1 - ramp * phase_rate / 2
    braking = ramp + (ending - begun) / phase_rate
    knots = [
        [0.0, phase, first_rate, 0.0],
        [ramp, begun, phase_rate, 0.0],
        [braking, ending, phase_rate, 0.0],
        [braking + ramp, 1.0, 0.0, 0.0],
    ]
    return TimeLaw(np.array(knots))
