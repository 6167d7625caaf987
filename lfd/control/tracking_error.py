"""How far a robot is from its set-points, beyond what the demonstrations showed."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from lfd.arrays import Array
from lfd.errors import LfdError, listed
from lfd.model import Mode, SplinePath
from lfd.motion.pose_channels import full_turn, named_pose
from lfd.motion.rotations import TURN, wrapped
from lfd.motion.timing import fit_delay
from lfd.motion.values import Values, column

LATENCY = 0.1
"""Seconds by which a robot may trail its set-points without counting as behind."""

LAGGING = 0.5
"""In units of the tolerance: from here a motion goes at half speed, and from 1 it waits."""
ARRIVED = 0.125
"""Likewise: the error within which a robot counts as there."""
STEADY = 0.03
"""Likewise: a smaller change of an error is none."""
SETTLING = 0.25
"""Seconds for which an error, or a scene after the end, must stay the same to count as steady."""

_TOLERANCE = 0.08  # of the motion's size, by default
_ANGULAR_TOLERANCE = 0.25  # radians, by default
_LEVER = 0.1  # metres a radian: the size of a motion that turns on the spot
_PRESSING = 0.25  # tolerances; a servo's lag leaves under 0.1, and Meta-World's contacts over 0.6
_SCATTER = 0.5  # standard deviations of the demos' own tracking error that count as none


def _find_tolerances(path: SplinePath, given: float | None) -> Array:
    """For each coordinate, in its own unit: a pose's position and its angles do not share one."""
    space, layout = path.space, path.space.layout
    ranges = np.where(space.spatial, np.ptp(path.coefficients, axis=0), 0.0)
    n_plain, (position, headings) = len(layout.plain), named_pose(layout)
    size = float(np.linalg.norm(ranges[:n_plain])) or 1.0
    tolerances = np.full(len(ranges), _TOLERANCE * size)
    if axes := [layout.plain.index(axis) for axis in position]:
        turning = min(float(np.linalg.norm(np.delete(ranges, axes))), np.pi)
        size = max(float(np.linalg.norm(ranges[axes])), _LEVER * turning) or 1.0
        tolerances[axes] = _TOLERANCE * size
    angular = _ANGULAR_TOLERANCE
    if given:  # in millimetres, it would leave any rotation unjudged
        tolerances[:] = given
        angular = min(given, angular * max(1.0, given / (_TOLERANCE * size)))
    tolerances[n_plain:] = angular
    for heading in headings if position else ():
        index = layout.plain.index(heading)
        largest = np.abs(path.coefficients[:, index]).max()
        tolerances[index] = angular * full_turn(layout, heading, largest) / TURN
    return np.where(space.spatial, tolerances, np.inf)


def shows_pressing(mode: Mode) -> bool:
    """Whether the command's lead is more than a servo's lag, fitted as ``delay * velocity``.

    Ask before the mode is placed or slowed, since its lead stays as it was demonstrated.
    """
    if mode.lead is None:
        return False
    time = np.linspace(0.0, mode.duration, len(mode.basis.grid))
    phase, tolerances = mode.timing.at(time)[0], _find_tolerances(mode.path, None)
    lead = mode.basis.evaluate(mode.lead, phase) / tolerances
    velocity = np.gradient(mode.path.coordinates(phase) / tolerances - lead, time, axis=0)
    return bool(np.abs(lead - fit_delay(lead, velocity) * velocity).max() > _PRESSING)


class TrackingError:
    """Measured against the box that recent set-points span, with and without the command's lead.

    A robot that presses stays behind its set-point by the lead, and a free one catches up with it,
    so either is on track. Grippers and forces are not judged. Errors are in units of the tolerance.

    Attributes:
        lag: The error, given ``LATENCY``. Beyond 1, the robot has stopped following.
        miss: The error from the last set-point alone.
        measured: All channels; those that were not measured are as expected.
        presses: Whether the demos did; see ``shows_pressing``.
        slack: Taken off ``lag``, until the robot is on track again.
        allowance: For each coordinate, a further error that counts as none.
        tolerance: For each coordinate; infinite where ``is_judged`` is false.
    """

    def __init__(
        self,
        path: SplinePath,
        mode: Mode | None,
        tolerance: float | None,
        period: float,
        *,
        presses: bool = False,
    ) -> None:
        space, layout = path.space, path.space.layout
        self._space, self._layout, self._plain = (
            space,
            layout,
            np.array(layout.plain, dtype=np.intp),
        )
        self._columns = {name: index for index, name in enumerate(layout.names)}
        self.tolerance = _find_tolerances(path, tolerance)
        self.is_judged = np.isfinite(self.tolerance)
        self._lead, self._scatter = None, np.zeros(space.n_coordinates)
        if mode and mode.space is space and mode.lead is not None and mode.lead_std is not None:
            self._lead, self._scatter = space.basis.on_grid(mode.lead), _SCATTER * mode.lead_std
        self._recent: Array | None = None
        # The lead already holds the latency of the robot that was taught.
        self._n_recent, self._n_updates = 2 + int(LATENCY / period) * (self._lead is None), 0
        self.allowance, self.slack = np.zeros(space.n_coordinates), 0.0
        self.presses = presses and self._lead is not None
        self.lag, self.miss, self.measured = 0.0, 0.0, np.zeros(len(layout.names))

    def size(self, offsets: Array) -> float:
        """The largest of some offsets in coordinates, in units of the tolerance."""
        return float((np.abs(offsets) / self.tolerance).max(initial=0.0))

    def lead(self, phase: float) -> Array:
        """The demonstrated command less the demonstrated position, in coordinates."""
        if self._lead is None:
            return 0 * self._scatter
        return np.asarray(self._lead[self._space.basis.grid[:-1].searchsorted(phase)])

    def update(self, set_point: Array, phase: float, measured: Values | None) -> None:
        """Compare a reading with the set-point that was in force."""
        lead, expected = self.lead(phase), set_point.copy()
        if self._lead is not None:
            expected[self._plain] -= lead[: len(self._plain)]
        if self._recent is None:
            self._recent = np.tile(set_point, (self._n_recent, 2, 1))
        latest = self._n_updates % self._n_recent
        self._recent[latest] = set_point, expected
        self._n_updates += 1
        if measured is None:
            self.lag, self.miss, self.measured = 0.0, 0.0, expected
            return
        self.measured = self._read(measured, expected)
        lag = self.miss = self._distance(self._recent[latest], lead)
        if lag > LAGGING:  # below that nothing depends on it, and it is at most ``miss``
            lag = self._distance(self._recent.reshape(-1, len(set_point)), lead)
        self.slack *= lag > LAGGING
        self.lag = lag - self.slack

    def describe(self, set_point: Array) -> str:
        """In words, the channel that is furthest off."""
        tolerance = np.full(len(set_point), self.tolerance[-1] / 2)  # a quaternion moves by half
        tolerance[self._plain] = self.tolerance[: len(self._plain)]
        tolerance[list(self._layout.switches)] = np.inf
        worst = int((np.abs(self.measured - set_point) / tolerance).argmax())
        name = self._layout.names[worst]
        return f"{name} is at {self.measured[worst]:.3f}, not {set_point[worst]:.3f}"

    def _distance(self, corners: Array, lead: Array) -> float:
        """From the reading to the box around some rows of channels; to the nearest rotation."""
        seen, scatter, n_plain = self.measured, self._scatter + self.allowance, len(self._plain)
        away = (corners - seen).take(self._plain, axis=1)
        outside = np.maximum(away.min(axis=0), -away.max(axis=0)) - scatter[:n_plain]
        error = (outside / self.tolerance[:n_plain]).max(initial=0.0)
        for index, rotation in enumerate(self._layout.rotations):
            columns, tangent = list(rotation.columns), self._space.tangent(index)
            both = rotation.to_quaternion(np.vstack([corners[:, columns], seen[columns]]))
            angle = 2 * np.arccos(min(np.abs(both[:-1] @ both[-1]).max(), 1.0))
            shown = np.abs(lead[tangent]) + scatter[tangent]
            error = max(error, (angle - (shown @ shown) ** 0.5) / self.tolerance[-1])
        return float(error)

    def _read(self, measured: Values, expected: Array) -> Array:
        """All channels, with angles on the set-point's branch. What is not finite is unknown."""
        layout, row = self._layout, expected.copy()
        try:
            if isinstance(measured, Mapping):
                row[[self._columns[name] for name in measured]] = list(measured.values())
            else:
                row = np.array(measured, dtype=float).reshape(len(row))
        except KeyError as error:
            column(error.args[0], layout.names)
        except (TypeError, ValueError):
            raise LfdError(
                f"measured takes a number for each of {listed(layout.names)}, or a dict that names "
                f"some, not {measured!r:.80}."
            ) from None
        known = np.isfinite(row)
        for rotation in layout.rotations:
            columns = list(rotation.columns)
            if known[columns].all() and (rotation.form != "quaternion" or row[columns].any()):
                row[columns] = rotation.from_quaternion(
                    rotation.to_quaternion(row[columns]), expected[columns]
                )
            else:
                known[columns] = False
        row = np.where(known, row, expected)
        for index, period in layout.periods.items():
            row[index] = expected[index] + wrapped(row[index] - expected[index], period)
        return row


class Steadiness:
    """For how long a tracking error has stayed the same.

    Args:
        may_grow: Count only a new least error as a change, which noise soon stops giving.
    """

    def __init__(self, *, may_grow: bool = False) -> None:
        self._error, self._since, self._rise = np.inf, np.inf, np.inf if may_grow else STEADY

    def update(self, error: float, now: float) -> float:
        """The seconds since its last change."""
        if error < self._error - STEADY or error > self._error + self._rise:
            self._error, self._since = error, now
        return now - self._since
