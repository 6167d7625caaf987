"""Keep an arm clear on what is added to a planned motion: a lead-in, a replan, a short move.

Positions here have all the channels of ``arm.layout``, shape (n_steps, n_channels).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lfd.arrays import Array
from lfd.constraints import Limits
from lfd.kinematics.arm import Arm
from lfd.kinematics.collisions import Sweep
from lfd.model import Mode, SplinePath
from lfd.model.tangent_space import TangentSpace
from lfd.motion.spline import Basis
from lfd.motion.timing import TimeLaw
from lfd.reproduction.optimisation.margins import NARROW, clearance_of, find_margins
from lfd.reproduction.optimisation.path_search import held_phases
from lfd.reproduction.optimisation.whole_arm import bend_arm
from lfd.reproduction.smooth_prior import smooth_mode

_LEAD_IN = Basis(24)


def obstacle_on(arm: Arm, position: Array, planned: Array, *, carrying: bool = False) -> str:
    """What would collide on the straight lines through some positions, in words; empty if nothing.

    Args:
        planned: Positions along the planned motion, whose overlaps and lowest heights are allowed.
    """
    clearance, postures = clearance_of(arm), arm.select(position)
    sweep = Sweep(clearance, postures, np.full(len(postures), carrying))
    ends = np.array([0.0, len(postures) - 1.0])
    margins = find_margins(arm, sweep, ends, [arm.select(planned)], shown=True, share=NARROW)
    found = sweep.contacts(margins.least, margins.slack)
    return margins.describe(clearance, found.pair[found.place.argmin()]) if found.pair.size else ""


def bend_rest(
    arm: Arm, mode: Mode, limits: Limits, pins: Sequence[float], planned: Array
) -> SplinePath:
    """A mode's mean with the arm clear, and with its ends and the tool at its keypoints unmoved.

    Args:
        mode: Without spread wherever else the path must stay.
    """
    held = held_phases(mode)
    labels = dict.fromkeys(pins, "a via-point") | held
    poses, usual = arm.holding(mode.path, [*held]), [arm.select(planned)]
    return bend_arm(arm, mode, mode.path, limits, poses, labels, usual)[0]


def find_clear_path(
    arm: Arm, here: Array, planned: Array, limits: Limits, *, carrying: bool = False
) -> SplinePath | None:
    """A path from where the arm stands to the first planned position; None if a line is clear.

    The phase runs evenly along that line. Grippers and switches stay as they are ``here``.
    """
    layout, plain = arm.layout, list(arm.layout.plain)
    coefficients = np.tile(here[plain], (_LEAD_IN.size, 1))
    way = (planned[0] - here)[plain][None, arm.coordinates]
    coefficients[:, arm.coordinates] += _LEAD_IN.project(_LEAD_IN.grid[:, None] * way)
    flips = [np.full(int(here[c] > sum(levels) / 2), -1.0) for c, levels in layout.switches.items()]
    line = SplinePath(TangentSpace(layout, _LEAD_IN, (), tuple(flips)), coefficients)
    mode = smooth_mode(line, TimeLaw.held(0.0))
    arm = arm if carrying else replace(arm, obstacles=[r for r in arm.obstacles if not r.carried])
    labels = {0.0: "the place where the robot stands", 1.0: "the start of the motion"}
    usual = [arm.select(here[None]), arm.select(planned)]
    path, cost = bend_arm(arm, mode, line, limits, arm.holding(line, []), labels, usual)
    return path if cost else None
