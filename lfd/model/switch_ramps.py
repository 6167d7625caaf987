"""A two-valued channel as a continuous one, for a joint that the demos moved in steps."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from lfd.arrays import Array
from lfd.model.mode import Mode


def ramp_switches(mode: Mode, columns: Collection[int]) -> Mode:
    """The mode with these switches as plain channels, which a time law can slow.

    A switch's values become the spline's control points, so each flip is a monotone ramp over
    three spans. It has no spread. The mode must have no frames.
    """
    space, old = mode.space, mode.space.layout
    ramped = np.isin(list(old.switches), list(columns))
    layout = replace(old, switches={c: v for c, v in old.switches.items() if c not in columns})
    flips = tuple(each for each, gone in zip(space.flips, ramped, strict=True) if not gone)
    steps = space.switches(mode.basis.greville)[:, ramped]
    at = np.searchsorted(old.plain, sorted(columns))

    def widen(array: Array, values: Array | float = 0.0, axis: int = -1) -> Array:
        return np.insert(array, at, values, axis)

    return replace(
        mode,
        space=replace(space, layout=layout, flips=flips),
        mean=widen(mode.mean, steps),
        scale=widen(mode.scale, np.ptp(steps, axis=0)),
        noise=widen(mode.noise),
        factor=mode.factor.inserted(at),
        history=mode.history and mode.history._replace(weights=widen(mode.history.weights)),
        prior=None,
        lead=None if mode.lead is None else widen(mode.lead),
        lead_std=None if mode.lead_std is None else widen(mode.lead_std),
    )
