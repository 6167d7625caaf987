"""Find rotations of three channels: Euler angles and rotation vectors.

Names propose a reading, and the values decide. Under the right one, samples that jump or demos
that lie apart are close on SO(3). Where nothing jumps, each form's range rules some out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Mask
from lfd.errors import LfdError, Option
from lfd.motion import quaternions
from lfd.motion.channel_names import NamedAngles, find_named_angles, is_gripper, is_joint, words
from lfd.motion.detection.samples import Samples
from lfd.motion.kinds import Kind
from lfd.motion.rotations import TURN, RotationChannels, wrapped

_FAR = 2.0  # radians between two samples' values that only a change of branch explains
_LONGEST = 0.75 * TURN  # of a rotation vector; nearer a turn, any two are close by chance
_SWING = 1.2  # radians that roll and yaw swing by within a sixteenth of a demo, near gimbal lock
_DECISIVE = 2.0  # times smaller that one reading must leave the breaks than another
_NOISE = 1e-3  # radians, within which readings tie
_HARMLESS = np.radians(1.0)  # difference between two readings' results
_WORTH_ASKING = np.radians(1.5)  # likewise, where neither names nor jumps suggest a rotation
_ROUNDING = 1.005  # of a range's end, as files print it
_SCATTER = 0.4  # radians of tilt between demos' ends, beyond which the unit is in doubt
_MOST = 0.6  # of the breaks, which a reading must explain
_FULL_TURN = 1.02 * TURN  # beyond which a value is no angle in radians
_LONGEST_REACH = 3.0  # metres; no arm keeps three joints within as many degrees of zero
_MOST_JUMPS = 200


class Reading(NamedTuple):
    """What three columns were found to be: a rotation, wrapping angles, or a question."""

    columns: tuple[int, ...]
    rotation: RotationChannels | None = None
    periods: tuple[tuple[int, float], ...] = ()
    doubt: LfdError | None = None
    cost: float = 0.0


def find_three_angles(samples: Samples, free: list[int]) -> Iterator[Reading]:
    """The named orientations among the free columns, then any others that the values show."""
    left = set(free)
    for named in find_named_angles(samples.names, free):
        if left.issuperset(named.columns):
            left -= set(named.columns)
            yield _Triple(samples, named).read()
    span = samples.high - samples.low
    usable = {c for c in left if words(samples.names[c]) not in ("x", "y", "z")}
    usable = {c for c in usable if not is_joint(samples.names[c])}
    windows = [
        NamedAngles((first, first + 1, first + 2))
        for first in sorted(usable)
        if usable.issuperset((first + 1, first + 2))
        and _are_alike(samples.names[first : first + 3])
        and (span[first : first + 3].max() > _FAR or _is_in_pose(samples, first))
    ]
    readings = [_Triple(samples, window).read() for window in windows]
    for reading in sorted(readings, key=lambda r: (not r.rotation, r.cost, r.columns[0] != 3)):
        if (reading.rotation or reading.periods or reading.doubt) and left >= {*reading.columns}:
            left -= set(reading.columns)
            yield reading


def in_degrees(samples: Samples, columns: tuple[int, ...]) -> bool:
    """Whether some value exceeds a full turn in radians."""
    return bool(samples.size[list(columns)].max() > _FULL_TURN)


def unit_in_doubt(samples: Samples, columns: tuple[int, ...]) -> bool:
    """Whether roll, pitch and yaw may as well be a few degrees as be radians."""
    roll, pitch, yaw = samples.size[list(columns)]
    if in_degrees(samples, columns):
        return bool(pitch < np.pi / 2 and min(roll, yaw) < TURN and max(roll, yaw) < 4 * TURN)
    tilts = wrapped(samples.grid[:, [0, -1]][..., columns[:2]] - samples.grid[0, 0, columns[:2]])
    return bool(pitch > np.pi or (tilts.std(axis=0).max(axis=0) > _SCATTER).all())


def _are_alike(names: Sequence[str]) -> bool:
    """Whether neighbours may belong together: none is a stray axis of a vector, or a gripper."""
    axes = "".join(last for name in names for last in words(name).split()[-1:] if last in {*"xyz"})
    return axes in ("", "xyz", "zyx") and len({is_gripper(n, two_state=False) for n in names}) == 1


def _is_in_pose(samples: Samples, first: int) -> bool:
    """Whether three columns stand where one or two arms' poses have their orientation."""
    n_channels = len(samples.names)
    one_arm = n_channels // 2 if n_channels in (12, 14) else n_channels
    gripper_first = is_gripper(samples.names[0], two_state=False) or samples.is_two_valued(0)
    in_place = one_arm >= 6 and first % one_arm == 3 + (one_arm > 6 and gripper_first)
    return in_place or _beside_named_position(samples, first)


def _beside_named_position(samples: Samples, first: int) -> bool:
    """Whether x, y and z come right before three columns, or right after."""
    sides = (samples.names[max(first - 3, 0) : first], samples.names[first + 3 : first + 6])
    return any([words(name)[-1:] for name in side] == ["x", "y", "z"] for side in sides)


class _Triple:
    """Three columns, in radians, and what their values say about each reading."""

    def __init__(self, samples: Samples, named: NamedAngles) -> None:
        self.samples, self.named, self.columns = samples, named, list(named.columns)
        self.degrees = (
            in_degrees(samples, named.columns) if named.degrees is None else named.degrees
        )
        self.unit = np.pi / 180 if self.degrees else 1.0
        self.low, self.high = (self.unit * end[self.columns] for end in (samples.low, samples.high))
        self.grid = self.unit * samples.grid[..., self.columns]
        self.is_pose = bool(named.forms) or _is_in_pose(samples, self.columns[0])

    def read(self) -> Reading:
        nothing = Reading(self.named.columns)
        if max(-self.low.min(), self.high.max()) > _FULL_TURN and not self.named.certain:
            return nothing
        found = self._by_breaks() or self._by_range() or nothing
        return found if found.rotation or found.doubt else self._doubt_wrist() or found

    def _doubt_wrist(self) -> Reading | None:
        """Demos that part near gimbal lock, yet agree as rotations: so would a wrist's joints."""
        if not self.is_pose or not len(pairs := self._across[_swings(self._across)]):
            return None
        fitting = filter(self._fits, (_EULER, *_OTHER_EULER))
        cost, axes = min(
            ((_cost_of_pairs(pairs, f), f.axes) for f in fitting), default=(np.inf, "")
        )
        unwrapped = self.grid[0] + wrapped(self.grid - self.grid[0])
        if cost == np.inf or _mean_error(unwrapped, replace(_EULER, axes=axes)) < _WORTH_ASKING:
            return None
        kind = Kind("euler", unit="degrees" if self.degrees else "radians", axes=axes)
        doubt = LfdError(
            f"{self._names} may be Euler angles near gimbal lock, or a wrist's joints. The values "
            "do not tell which, and the motion depends on it. Declare them with ",
            Option("kinds", {self._names: str(kind)}),
            ", or joints as 'angle'.",
        )
        return Reading(self.named.columns, doubt=doubt)

    def _by_breaks(self) -> Reading | None:
        if not len(self._jumps) and not len(self._apart):
            return None
        euler, euler_cost = self._best_euler()
        rotvec_cost, wrap_cost = self._cost(_ROTVEC), self._cost(None)
        if not len(self._jumps) and np.linalg.norm(self.grid, axis=-1).max() > _LONGEST:
            rotvec_cost = np.inf
        rival_cost = min(euler_cost, wrap_cost)
        if min(rotvec_cost, rival_cost) == np.inf:
            return None
        if _DECISIVE * rotvec_cost < rival_cost:
            return self._claim(_ROTVEC, rotvec_cost, ordered=True)
        if rotvec_cost < _DECISIVE * rival_cost and self.is_pose:  # a tie
            forms = self.named.forms or ("rotvec", "euler")
            if forms == ("rotvec",) or (self._fits(_ROTVEC) and not self._fits(_EULER)):
                return self._claim(_ROTVEC, rotvec_cost, ordered=True)
            if len(forms) > 1 and self._fits(_ROTVEC) and self._wrapping_tilts():
                return self._ask(rotvec_cost < rival_cost)
        folds = _DECISIVE * euler_cost < wrap_cost
        if euler_cost < np.inf and (
            self.named.forms or (self.is_pose and (folds or self._is_placed))
        ):
            return self._claim(euler, euler_cost)
        if np.inf in (wrap_cost, euler_cost) or not self.is_pose:
            return None
        wraps = np.compress(self.high - self.low > 0.8 * TURN, self.columns).tolist()
        period = 360.0 if self.degrees else TURN
        return Reading(
            self.named.columns, periods=tuple((c, period) for c in wraps), cost=wrap_cost
        )

    def _by_range(self) -> Reading | None:
        named = self.named
        if named.forms == ("rotvec",):
            return self._claim(_ROTVEC)
        lengths = np.linalg.norm(self.grid, axis=-1)
        on_sphere = np.abs(lengths / np.pi - 1).max() < 0.03  # a half turn about a changing axis
        if self.is_pose and on_sphere and np.sort(self.high - self.low)[1] > 0.2:
            return self._claim(_ROTVEC) if named.forms != ("euler",) else self._claim(_EULER)
        if not named.forms or (
            named.degrees is None and unit_in_doubt(self.samples, named.columns)
        ):
            return None
        fitting = [
            each for each in (_ROTVEC, _EULER) if each.form in named.forms and self._fits(each)
        ]
        if named.forms == ("euler",) and not named.beside_position:
            # Angles that near or pass 90° of pitch with no swing are the joints of a gimbal.
            fitting *= bool(max(-self.low[1], self.high[1]) < np.radians(75))
        if len(fitting) < 2:
            return self._claim(fitting[0]) if fitting else None
        if any(_mean_error(self.grid, each) > _HARMLESS for each in fitting):
            return self._ask(not self.degrees)
        return self._claim(fitting[self.degrees])

    def _claim(
        self, reading: RotationChannels, cost: float = 0.0, ordered: bool = False
    ) -> Reading:
        """Its axes are known only where the names, or a rotation vector's flips, settle them."""
        ordered |= self.named.certain and self.named.forms == (reading.form,) and not reading.axes
        rotation = replace(
            reading, columns=self.named.columns, degrees=self.degrees, ordered=ordered
        )
        return Reading(self.named.columns, rotation, cost=round(cost, 3))

    def _ask(self, rotvec_first: bool) -> Reading:
        names, unit = self._names, "degrees" if self.degrees else "radians"
        forms = ("rotvec", "euler") if rotvec_first else ("euler", "rotvec")
        kinds = [str(Kind(form, unit=unit)) for form in forms]
        doubt = LfdError(
            f"{names} may be a rotation vector or Euler angles. The values do not tell which, and "
            "the motion depends on it. Declare them with ",
            Option("kinds", {names: kinds[0]}),
            f", or else as {kinds[1]!r} or 'plain'.",
        )
        return Reading(self.named.columns, doubt=doubt)

    def _fits(self, reading: RotationChannels) -> bool:
        """Whether the values keep to the range that a conversion to this form gives."""
        if reading.form == "rotvec":
            lengths = np.linalg.norm(self.samples.few[self.columns], axis=0)
            return bool(self.unit * lengths.max() <= np.pi * _ROUNDING)
        middle = np.pi / 2 if reading.axes == "zyz" else 0.0
        return bool(max(middle - self.low[1], self.high[1] - middle) <= np.pi / 2 * _ROUNDING)

    def _best_euler(self) -> tuple[RotationChannels, float]:
        """Roll, pitch and yaw, unless another convention explains the breaks far better."""
        best, least = _EULER, np.inf
        for reading in filter(self._fits, (_EULER, *_OTHER_EULER)):
            if _DECISIVE * (cost := self._cost(reading)) < least:
                best, least = reading, cost
        return best, least

    @property
    def _names(self) -> str:
        return " ".join(self.samples.names[column] for column in self.columns)

    @property
    def _is_placed(self) -> bool:
        """Whether the three columns beside are a position, so that these are no arm's joints.

        Unnamed, they are one if they are too large for angles, or are metres beside degrees.
        """
        first = self.columns[0]
        size = self.samples.size[max(first - 3, 0) : first].max(initial=0)
        no_angles = self.unit * size > _FULL_TURN or (self.degrees and 0 < size < _LONGEST_REACH)
        return _beside_named_position(self.samples, first) or bool(no_angles)

    @cached_property
    def _across(self) -> Array:
        """Each two demos at each phase, shape (n_pairs, n_phases, 2, 3)."""
        some, others = np.triu_indices(len(self.grid), 1)
        return np.stack([self.grid[some], self.grid[others]], axis=-2)

    @cached_property
    def _jumps(self) -> Array:
        """Four samples around each jump amid small steps, shape (n_jumps, 4, 3)."""
        if self.unit * np.linalg.norm(self.samples.largest_step[self.columns]) <= _FAR:
            return np.empty((0, 4, 3))
        steps = self.unit * np.linalg.norm(self.samples.steps(self.columns), axis=0)
        is_dense = (steps < _FAR / 4).mean() > 0.5
        at = np.flatnonzero((steps > _FAR) & is_dense)[:_MOST_JUMPS]
        demo = np.searchsorted(self.samples.ends, at, side="right")
        first, last = np.append(0, self.samples.ends)[demo], self.samples.ends[demo] - 1
        rows = np.clip(np.add.outer(at, [-1, 0, 1, 2]), first[:, None], last[:, None]).astype(int)
        values = self.unit * self.samples.rows.T[rows][..., self.columns]
        return np.asarray(values[values.any(axis=-1).all(axis=-1)])  # a tracker's dropouts are 0

    @cached_property
    def _apart(self) -> Array:
        """Pairs of samples that differ widely where they should not, shape (n_pairs, 2, 3)."""
        if not self.is_pose or (self.high - self.low).max() < _SWING:
            return np.empty((0, 2, 3))
        across, along = self._across, np.stack([self.grid[:, :-1], self.grid[:, 1:]], axis=-2)
        far = np.linalg.norm(across[..., 0, :] - across[..., 1, :], axis=-1) > 1.5 * _FAR
        if far.any() or self.named.forms or self._is_placed:  # alone, a wrist's joints do so too
            far |= _swings(across)
        return np.concatenate([across[far], along[_swings(along)]])

    def _cost(self, reading: RotationChannels | None) -> float:
        """Radians of break that a reading leaves; infinite if it does not explain most of them.

        ``None`` reads the columns as three separate wrapping angles.
        """
        if len(self._jumps):
            return _cost_of_jumps(self._jumps, reading)
        return _cost_of_pairs(self._apart, reading)

    def _wrapping_tilts(self) -> bool:
        """Whether unwrapping each column on its own would spoil a rotation vector."""
        moved = self.grid[0, 0] + wrapped(self.grid - self.grid[0, 0])
        errors = _differences(np.stack([self.grid, moved], axis=-2), _ROTVEC)
        return bool(np.linalg.norm(errors, axis=-1).max() > _HARMLESS)


_ROTVEC, _EULER = RotationChannels((), "rotvec"), RotationChannels((), "euler")
_OTHER_EULER = (replace(_EULER, axes="intrinsic"), replace(_EULER, axes="zyz"))


def _swings(pairs: Array) -> Mask:
    """Whether the outer angles differ widely near gimbal lock, in pairs of shape (..., 2, 3)."""
    outer = np.abs(wrapped(pairs[..., 0, ::2] - pairs[..., 1, ::2])) > _SWING / 2
    return np.asarray((outer & (np.abs(np.sin(2 * pairs[..., 1])) < 0.7)).all(axis=-1))


def _mean_error(grid: Array, reading: RotationChannels) -> float:
    """The largest angle between the demos' mean rotation and the mean of their values."""
    mean = quaternions.mean(reading.to_quaternion(grid))
    naive = reading.to_quaternion(grid.mean(axis=0))
    return 2 * float(np.arccos(np.abs(quaternions.dot(mean, naive)).min(initial=1.0)))


def _cost_of_jumps(jumps: Array, reading: RotationChannels | None) -> float:
    """A jump is explained if it becomes a step like the two beside it."""
    steps = _differences(jumps, reading)
    before, jump, after = np.linalg.norm(steps, axis=-1).T
    if (jump < np.minimum(3 * np.maximum(before, after) + 0.05, 1.0)).mean() < _MOST:
        return np.inf
    left = np.linalg.norm(steps[:, 1] - (steps[:, 0] + steps[:, 2]) / 2, axis=-1)
    return float(left.mean() + _NOISE)


def _cost_of_pairs(pairs: Array, reading: RotationChannels | None) -> float:
    """A pair is explained if it comes three times closer."""
    left = np.linalg.norm(_differences(pairs, reading)[:, 0], axis=-1)
    recorded = np.linalg.norm(pairs[:, 0] - pairs[:, 1], axis=-1)
    is_explained = (left < np.minimum(recorded / 3, _SWING)).mean() >= _MOST
    return float(left.mean() + _NOISE) if is_explained else np.inf


def _differences(values: Array, reading: RotationChannels | None) -> Array:
    """From each sample to the next along axis -2, as a rotation vector."""
    if reading is None:
        return wrapped(np.diff(values, axis=-2))
    q = reading.to_quaternion(values)
    return quaternions.log(quaternions.multiply(q[..., 1:, :], quaternions.inverse(q[..., :-1, :])))
