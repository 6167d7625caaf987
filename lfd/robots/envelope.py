"""The limits that a replay keeps to, for every joint of a robot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lfd.arrays import Array, Mask
from lfd.constraints import Limits
from lfd.errors import LfdError, listed
from lfd.motion import Layout
from lfd.motion.rotations import TURN
from lfd.robots.robot import Driver

RISE = (0.25, 0.05)
"""Where a robot states no limit: the seconds to its full speed, and to its full acceleration."""


@dataclass(frozen=True, eq=False)
class Envelope:
    """Limits as arrays in a robot's order of joints. A gripper has no rate limits.

    Args:
        rates: Velocity, acceleration and jerk, shape (3, n_joints).
        endless: Whether each joint is continuous, and has no position limits either.
    """

    joints: tuple[str, ...]
    lower: Array
    upper: Array
    rates: Array
    endless: Mask

    @classmethod
    def of(cls, driver: Driver) -> Envelope:
        """The robot's own limits, which must give every joint of the arm a top speed."""
        limits = driver.robot.limits
        if not isinstance(limits, Limits):
            raise LfdError(f"{driver.name}.limits must be a Limits, not {type(limits).__name__}.")
        periods = {driver.joints.index(name): TURN for name in driver.continuous}
        bounds = limits.bounds(Layout(driver.joints, periods=periods), np.array([False]))
        rates = bounds.rates.copy()
        if unbounded := [driver.joints[c] for c in driver.arm if np.isinf(rates[0, c])]:
            raise LfdError(
                f"{driver.name} has no velocity limit for {listed(unbounded)}, and nothing is "
                "sent without one. Add it to the robot's limits."
            )
        for order, rise in enumerate(RISE, start=1):
            rates[order] = np.where(np.isinf(rates[order]), rates[order - 1] / rise, rates[order])
        rates[:, [name in driver.grippers for name in driver.joints]] = np.inf
        return cls(driver.joints, bounds.lower, bounds.upper, rates, bounds.turn > 0)

    def columns(self, names: Sequence[str]) -> list[int]:
        """Where these joints are in the arrays."""
        return [self.joints.index(name) for name in names]

    def tightened(self, limits: Limits, names: Sequence[str]) -> Envelope:
        """With further limits on these joints."""
        columns = self.columns(names)
        bounds = limits.bounds(Layout(tuple(names)), np.isfinite(self.rates[0, columns]))
        lower, upper, rates = self.lower.copy(), self.upper.copy(), self.rates.copy()
        np.maximum.at(lower, columns, bounds.lower)
        np.minimum.at(upper, columns, bounds.upper)
        rates[:, columns] = np.minimum(rates[:, columns], bounds.rates)
        rates[np.isinf(self.rates)] = np.inf
        endless = self.endless & np.isinf([lower, upper]).all(axis=0)
        return Envelope(self.joints, lower, upper, rates, endless)

    def scaled(self, shares: Array) -> Envelope:
        """With these shares of the rate limits, broadcast to shape (3, n_joints)."""
        return replace(self, rates=self.rates * shares)

    def limits(self, names: Sequence[str] | None = None, *, positions: bool = True) -> Limits:
        """As ``Limits`` for these joints; by default for all."""
        tables = dict(zip(("velocity", "acceleration", "jerk"), self.rates, strict=True))
        if positions:
            tables |= {"lower": self.lower, "upper": self.upper}
        columns = {name: self.joints.index(name) for name in names or self.joints}
        return Limits(
            **{kind: {name: row[c] for name, c in columns.items()} for kind, row in tables.items()}
        )
