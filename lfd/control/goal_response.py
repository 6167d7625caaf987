"""Which part of a path gives way to a new goal, and which keypoints move with it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.constraints.via_points import ResolvedViaPoint
from lfd.control.gates import find_onset
from lfd.control.splice import FEWEST_SPANS
from lfd.errors import InfeasibleError
from lfd.model import Mode, Observations, SplinePath
from lfd.primitives import MovementPrimitive
from lfd.reproduction.conditioning import condition_modes

_TRIAL = 0.1  # of the skill's range: the move of the goal that shows which keypoints follow it
_END = np.ones(1)


class GoalResponse(NamedTuple):
    """How a mode's mean follows its goal.

    Args:
        coefficients: Their change for a unit shift of the goal in each coordinate.
        spans: Those in which the path bends; ``start`` and ``stop`` are their nominal times.
        release: The phase at which the last release begins, if it moves with the goal.
    """

    coefficients: Array
    spans: range
    start: float
    stop: float
    release: float

    @classmethod
    def of(cls, mode: Mode, pins: Observations) -> GoalResponse:
        """For a mode that has to keep some via-points."""
        basis, spans = mode.basis, _find_free_spans(mode, pins)
        coefficients, ends = mode.response(1.0), basis.breaks[[spans.start, spans.stop]]
        if len(spans) < basis.n_spans:  # a minimum-jerk step between the keypoints
            u = np.interp(basis.greville, basis.greville[[spans.start + 2, spans.stop]], [0, 1])
            coefficients = (u**3 * (10 - 15 * u + 6 * u**2))[:, None] + 0 * mode.mean
        moved = [k for k in mode.keypoints if k.kind == "release" and k.phase >= ends[1]]
        start, stop = mode.timing.time_at(ends).tolist()
        return cls(
            coefficients, spans, start, stop, find_onset(mode, moved[-1]) if moved else np.inf
        )


def hold_at(path: SplinePath, labels: Mapping[float, str]) -> list[ResolvedViaPoint]:
    """Via-points that keep a path where it is at some phases."""
    values = path.position(np.array(list(labels)))
    values[:, list(path.space.layout.switches)] = np.nan
    free, exact = np.full(values.shape[1], np.nan), np.zeros(values.shape[1])
    pairs = zip(labels.items(), values, strict=True)
    return [ResolvedViaPoint(label, phase, None, row, free, exact) for (phase, label), row in pairs]


def _find_free_spans(mode: Mode, pins: Observations) -> range:
    """The spans in which a path gives way to a new goal.

    They lie between the last grasp, release or contact that stays and the first that follows.
    """
    held, breaks = [keypoint for keypoint in mode.keypoints if keypoint.holds], mode.basis.breaks
    if not held:
        return range(mode.basis.n_spans)
    phases = np.array([*(keypoint.phase for keypoint in held), 1.0])
    moved = SplinePath(mode.space, mode.mean + _TRIAL * mode.scale * mode.space.spatial)
    try:
        goal = hold_at(moved, {1.0: "the goal"})
        posterior = condition_modes(MovementPrimitive((mode,)), goal)[0]
        change = mode.basis.evaluate(posterior.mode.mean - mode.mean, phases)[:, mode.space.spatial]
        follows = 2 * np.linalg.norm(change, axis=1) > np.linalg.norm(change[-1])
    except InfeasibleError:  # the goal was conditioned on
        follows = mode.names_anchors(phases, _END)[:, 0]
    follows &= phases > pins.phase.max(initial=0.0)
    start = max((k.until for k, f in zip(held, follows, strict=False) if not f), default=0.0)
    stop = min(phases[follows & (phases > start)], default=1.0)
    last = max(int(breaks.searchsorted(stop, side="right")) - 1, FEWEST_SPANS)
    return range(min(int(breaks.searchsorted(start)), last - FEWEST_SPANS), last)
