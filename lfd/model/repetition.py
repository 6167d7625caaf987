"""A mode that has a repeating step, with another number of cycles or another period."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from lfd.arrays import Array
from lfd.errors import InfeasibleError
from lfd.model.cycle import CycleCountChange
from lfd.model.factor import Factor
from lfd.model.mode import Mode
from lfd.model.task_parameters import FrameGaussians, TaskParameters
from lfd.motion import Keypoint


def repeat(
    mode: Mode, count: int, period: float | None = None, *, drift: bool = True, inner: bool = False
) -> Mode:
    """The mode with ``count`` cycles of ``period`` seconds. Its approach and retreat stay.

    Args:
        drift: As for ``CycleCountChange.coefficients``, and ``inner`` likewise.
    """
    cycle, law = mode.cycle, mode.timing
    assert cycle
    if count == cycle.count and period is None and drift:
        return mode
    _check_history(mode, count)
    change = CycleCountChange.of(cycle, mode.basis, count)
    lead = cycle.begin / 2 or (1 + cycle.end) / 2
    rate = float(law.at(law.time_at([lead]), 1)[1, 0]) / change.stretch
    timing = change.result.time_law(period or cycle.period(law), rate)
    if count == cycle.count and drift:
        return replace(mode, timing=timing)
    if not change.is_possible:
        raise InfeasibleError(
            "This skill was conditioned on dense via-points at its cycles, whose number can then "
            "no longer change. Give the via-points and the cycles in one call."
        )

    def mapped(coefficients: Array) -> Array:
        origin: Array = coefficients[0]  # taking it out keeps a constant channel constant
        return change.coefficients(coefficients - origin, drift, inner) + origin

    def columns(part: Array) -> Array:
        return change.coefficients(part.swapaxes(0, 1)).swapaxes(0, 1)

    space = replace(
        mode.space,
        basis=change.new_basis(),
        references=tuple(
            each._replace(coefficients=mapped(each.coefficients)) for each in mode.space.references
        ),
        flips=tuple(
            np.where(each < 0, -1.0, each) for each, _ in map(change.tiled, mode.space.flips)
        ),
    )
    mean = mapped(mode.mean)
    return replace(
        mode,
        space=space,
        mean=mean,
        recounted=(mode, mean) if count > cycle.count and drift else None,
        factor=Factor.deferred(partial(mode.factor.mapped, columns)),
        timing=timing,
        cycle=change.result,
        keypoints=_repeat_keypoints(mode.keypoints, change),
        history=mode.history and mode.history._replace(phase=change.moved(mode.history.phase)),
        prior=None,
        parameters={},
        lead=None if mode.lead is None else mapped(mode.lead),
        framing=mode.framing
        and TaskParameters.deferred(partial(_repeat_frames, mode.framing, change)),
    )


def _check_history(mode: Mode, count: int) -> None:
    cycle, phase = mode.cycle, mode.observed.phase
    assert cycle
    inside = ((phase > cycle.begin) & (phase < cycle.end)).any()
    if mode.timed or (inside and count != cycle.count):
        raise InfeasibleError(
            "This skill was conditioned on a time, a velocity or a point within its cycles, which "
            "other cycles would miss. Give the via-points and the cycles in one call."
        )


def _repeat_keypoints(
    keypoints: tuple[Keypoint, ...], change: CycleCountChange
) -> tuple[Keypoint, ...]:
    phases, index = change.tiled(np.array([each.phase for each in keypoints]))
    return tuple(
        replace(
            each, phase=phase, until=min(phase + (each.until - each.phase) / change.stretch, 1.0)
        )
        for phase, each in zip(phases.tolist(), (keypoints[i] for i in index), strict=True)
    )


def _repeat_frames(framing: TaskParameters, change: CycleCountChange) -> TaskParameters:
    points, precision, rotations, shares = (
        change.on_grid(each.swapaxes(0, 1)).swapaxes(0, 1) for each in framing.gaussians
    )
    rotations = rotations / np.linalg.norm(rotations, axis=2, keepdims=True)
    manipulations = []
    for each in framing.manipulations:
        begin, end, retry = change.moved(np.array([each.begin, each.end, each.retry])).tolist()
        manipulations.append(each._replace(begin=begin, end=end, retry=retry))
    gaussians = FrameGaussians(points, precision, rotations, shares)
    return replace(framing, gaussians=gaussians, manipulations=tuple(manipulations))
