"""Gates: the phases that a closed loop passes only once the robot has arrived."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lfd.control.interpolator import Interpolator
from lfd.control.tracking_error import ARRIVED, LAGGING, TrackingError
from lfd.model import Mode
from lfd.motion import Keypoint
from lfd.motion.timing import TimeLaw

REACTION = 0.06
"""Seconds for a change of speed, or for a stop at a gate, unless the limits need more."""

_BEGUN = 0.05  # of an analogue gripper's stroke; above the ripple of its mean
_N_SAMPLES = 100  # at which a stroke is searched for its onset


class Gate(NamedTuple):
    """A phase, and its time in the planned law.

    Args:
        notice: The nominal time before it at which a stop has to begin.
        closing: For a gripper that closes on the move, the phase at which it reaches its object.
        within: The tracking error up to which it is passed without a stop.
        until: The phase at which its keypoint is over.
    """

    phase: float
    tau: float
    notice: float = 0.0
    closing: float = 0.0
    within: float = ARRIVED
    until: float = 0.0

    def stop(self, law: TimeLaw, tau: float) -> TimeLaw:
        """The law from a nominal time to rest at this gate."""
        start = max(tau, law.knots[0, 0])
        phase, s_dot, s_ddot = law.curve.state(start)[:, 0]
        if phase >= self.phase - 1e-12:
            return TimeLaw.held(self.phase, start)
        span = 2 * min(max(self.tau - start, REACTION), (self.phase - phase) / max(s_dot, 1e-12))
        return TimeLaw(np.array([[start, phase, s_dot, s_ddot], [start + span, self.phase, 0, 0]]))


def find_gates(mode: Mode, playing: Interpolator, error: TrackingError) -> list[Gate]:
    """One where each gripper begins to act, and on arrival at a held keypoint with no switch."""
    flips = [flip for each in mode.space.flips for flip in each.tolist() if flip > 0]
    held = [keypoint for keypoint in mode.keypoints if keypoint.holds and keypoint.phase > 0]
    others = [k.phase for k in held if not any(_is_within(k, flip) for flip in flips)]
    onsets = [find_onset(mode, keypoint) for keypoint in held]
    gates, reference = [], playing.reference
    for phase in sorted({*flips, *others, *onsets}):
        tau, closing = float(reference.law.time_at(phase)), _find_closing(mode, phase, error)
        notice = max(REACTION, playing.speed_scaling.least_span(reference, tau, 1.0))
        # To stop where the demos were on the move does more harm than a small error.
        moving = closing or error.size(error.lead(phase)) > LAGGING
        until = max((k.until for k in held if _is_within(k, phase)), default=phase)
        gates.append(Gate(phase, tau, notice, closing, LAGGING if moving else ARRIVED, until))
    return gates


def find_onset(mode: Mode, keypoint: Keypoint) -> float:
    """The phase at which a keypoint's gripper begins to act; without one, that of the arrival."""
    flips = [flip for each in mode.space.flips for flip in each.tolist() if flip > 0]
    if own := [flip for flip in flips if _is_within(keypoint, flip)]:
        return float(min(own))
    columns = [i for i, name in enumerate(mode.space.layout.names) if name in keypoint.channels]
    if keypoint.kind not in ("grasp", "release") or not columns:
        return keypoint.phase
    phases = np.linspace(keypoint.phase, keypoint.until, _N_SAMPLES)
    values = mode.path.position(phases)[:, columns]
    stroke = np.abs(values - values[0]).sum(axis=1)
    return float(phases[max(int(np.argmax(stroke > _BEGUN * stroke.max())) - 1, 0)])


def _find_closing(mode: Mode, phase: float, error: TrackingError) -> float:
    """When a gripper that closes at a phase meets its object, if the arm has yet to get there."""
    grasps = (k for k in mode.keypoints if k.kind == "grasp" and _is_within(k, phase))
    manipulations = mode.framing.manipulations if mode.framing and any(grasps) else ()
    ahead = min(
        (each for each in manipulations if each.end > phase), key=lambda m: m.begin, default=None
    )
    if ahead is None or ahead.begin <= phase:
        return 0.0
    at = np.array([phase, ahead.begin])
    travel = np.diff(mode.path.coordinates(at) - [error.lead(each) for each in at], axis=0)
    return ahead.begin if error.size(travel) > LAGGING else 0.0


def _is_within(keypoint: Keypoint, phase: float) -> bool:
    return keypoint.phase - 1e-3 <= phase <= keypoint.until + 1e-3
