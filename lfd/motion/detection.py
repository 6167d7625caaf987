"""Find the kinds of channels from their names and values."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import cast

import numpy as np

from lfd.arrays import Array
from lfd.motion.channel_names import find_forces, find_vectors, is_gripper
from lfd.motion.kinds import UNORDERED, Kind
from lfd.motion.layout import PERIODS, Layout
from lfd.motion.rotations import ROLES, TURN, Form, RotationChannels, wrapped

_HELD = 5  # samples that a switch holds a value for, on average; fewer are keyframes or dither


class Samples:
    """All demos end to end, one row a channel."""

    def __init__(
        self, names: tuple[str, ...], times: Sequence[Array], positions: Sequence[Array]
    ) -> None:
        self.names, self.n_demos = names, len(positions)
        self._positions = [position.T for position in positions]
        self._ends = np.cumsum([len(time) for time in times])

    @cached_property
    def rows(self) -> Array:
        rows = np.empty((len(self.names), self._ends[-1]))
        return np.concatenate(self._positions, axis=1, out=rows)

    @cached_property
    def few(self) -> Array:
        """A few hundred samples, enough to rule most kinds out."""
        return self.rows[:, :: 1 + self._ends[-1] // 400]

    @cached_property
    def low(self) -> Array:
        return np.asarray(self.rows.min(axis=1))

    @cached_property
    def high(self) -> Array:
        return np.asarray(self.rows.max(axis=1))

    def steps(self, column: int) -> Array:
        """Changes from sample to sample, zero from one demo to the next."""
        steps = np.diff(self.rows[column])
        steps[self._ends[:-1] - 1] = 0.0
        return np.asarray(steps)

    def in_degrees(self, columns: Sequence[int]) -> bool:
        return bool(max(max(-self.low[c], self.high[c]) for c in columns) > 1.02 * TURN)


def detect_layout(samples: Samples, kinds: Mapping[str, str]) -> Layout:
    """The kind of each channel: as given, or else as names and values show it."""
    names = samples.names
    given = {c: Kind.parse(kinds[name]) for c, name in enumerate(names) if name in kinds}
    rotations = list(_declared_rotations(given, samples))
    # What is left of a rotation after `select` is examined like any undeclared channel.
    single = {column: kind for column, kind in given.items() if kind.form not in ROLES}
    free = [column for column in range(len(names)) if column not in single]
    forces = find_forces(names, free)
    forces = forces if len(forces) < len(names) else []  # alone, they are the motion
    free = [column for column in free if column not in forces]
    for find in (_named_rotations, _unnamed_quaternions):
        rotations += find(samples, _outside(rotations, free))
    free = _outside(rotations, free)
    periods = {column: period for column in free if (period := _period(samples, column))}
    free = [column for column in free if column not in periods]
    switches = _switches(samples, free)
    grippers = [column for column in free if is_gripper(names[column], column in switches)]
    derivatives = []
    for column, kind in single.items():
        if kind.form == "angle":
            periods[column] = PERIODS[_unit(kind, samples, [column])]
        if kind.form == "switch" or (kind.form == "gripper" and _is_two_valued(samples, column)):
            switches.append(column)
        if kind.form in ("switch", "gripper") and not kind.role:
            grippers.append(column)
        if kind.form == "force":
            forces.append(column)
        if kind.form == "derivative":
            derivatives.append(column)
    return Layout(
        names,
        tuple(sorted(rotations, key=lambda rotation: min(rotation.columns))),
        dict(sorted(periods.items())),
        {column: _levels(samples, column) for column in sorted(switches)},
        tuple(sorted(grippers)),
        tuple(sorted(forces)),
        _force_vectors(names, forces, single),
        tuple(derivatives),
    )


def _force_vectors(
    names: Sequence[str], forces: list[int], given: Mapping[int, Kind]
) -> tuple[tuple[int, ...], ...]:
    groups: dict[int, dict[str, int]] = defaultdict(dict)
    for column in forces:
        if column in given and given[column].role:
            groups[given[column].group][given[column].role] = column
    vectors = [tuple(axes[axis] for axis in "xyz") for axes in groups.values() if len(axes) == 3]
    rest = sorted(set(forces).difference(*vectors))
    return tuple(sorted(vectors + find_vectors(names, rest)))


def _outside(rotations: list[RotationChannels], columns: list[int]) -> list[int]:
    taken = {column for rotation in rotations for column in rotation.columns}
    return [column for column in columns if column not in taken]


def _unit(kind: Kind, samples: Samples, columns: Sequence[int]) -> str:
    return kind.unit or ("degrees" if samples.in_degrees(columns) else "radians")


def _declared_rotations(kinds: dict[int, Kind], samples: Samples) -> Iterator[RotationChannels]:
    groups: dict[Kind, dict[str, int]] = defaultdict(dict)
    for column, kind in kinds.items():
        if kind.form in ROLES:
            groups[kind._replace(role="")][kind.role] = column
    for kind, members in groups.items():
        for roles in (ROLES[kind.form], UNORDERED):
            if set(members) == set(roles):
                columns = tuple(members[role] for role in roles)
                degrees = kind.form != "quaternion" and _unit(kind, samples, columns) == "degrees"
                yield RotationChannels(columns, cast(Form, kind.form), degrees, roles != UNORDERED)


def _named(
    samples: Samples, free: list[int], pattern: str, roles: Sequence[str]
) -> dict[str, tuple[int, ...]]:
    """The columns of every full set of names that differ only in the pattern's group, by stem."""
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    for column in free:
        name = samples.names[column].lower()
        if found := re.search(pattern, name):
            groups[f"{name[: found.start(1)]}*{name[found.end(1) :]}"][found[1]] = column
    full = {stem: members for stem, members in groups.items() if set(members) == set(roles)}
    return {stem: tuple(members[role] for role in roles) for stem, members in full.items()}


def _named_rotations(samples: Samples, free: list[int]) -> Iterator[RotationChannels]:
    last_axis = r".*(?:(?<![a-z])|q|quat|quaternion|orientation|rot|rotation)([xyzw])(?![a-z])"
    for stem, columns in _named(samples, free, last_axis, "xyzw").items():
        norm = np.median(np.linalg.norm(samples.few[list(columns)], axis=0))
        if norm > 0 if re.search(r"q[\W_]?\*|quat", stem) else abs(norm - 1) < 0.02:
            yield RotationChannels(columns)
    bare = r"^(roll|pitch|yaw)(?:[\W_]+(?:deg|rad)[a-z]*\W?)?$"
    for stem, columns in _named(samples, free, bare, ROLES["euler"]).items():
        degrees = "deg" in stem or ("rad" not in stem and samples.in_degrees(columns))
        yield RotationChannels(columns, "euler", degrees)
    # A pose with a seventh element holds a quaternion, and fails to match these three roles.
    for columns in _named(samples, free, r"(?:^|[\W_])pose[\W_]?([3-6])\]?$", "345").values():
        yield RotationChannels(columns, "rotvec")


def _unnamed_quaternions(samples: Samples, free: list[int]) -> Iterator[RotationChannels]:
    """Four adjacent columns that vary while their norm stays 1."""
    usable = {
        column
        for column in free
        if samples.names[column].lower() not in ("x", "y", "z")
        and np.abs(samples.few[column]).max() < 1.05
    }
    candidates = []
    for first in (c for c in free if usable.issuperset(range(c, c + 4))):
        block = samples.few[first : first + 4]
        squares, ranges = block**2, np.ptp(block, axis=1)
        error = np.sort(np.abs(squares.sum(axis=0) - 1))[int(0.95 * block.shape[1])]
        # Four columns that barely move may have unit norm by chance; a quaternion's changes cancel.
        allowed = np.clip(np.ptp(squares, axis=1).max() / 4, 1e-6 * (ranges.max() > 0.01), 0.04)
        if error < allowed and not np.isin(block, (0, 1)).all():
            # Zeros on either side make windows tie. A pose has its quaternion after x, y, z.
            candidates.append((round(error, 9), -np.count_nonzero(ranges), first % 7 != 3, first))
    for *_, first in sorted(candidates):
        columns = tuple(range(first, first + 4))
        if usable.issuperset(columns):
            usable -= set(columns)
            yield RotationChannels(columns, ordered=False)


def _period(samples: Samples, column: int) -> float | None:
    """2π or 360, if the channel jumps by that much in one step and then carries on as before."""
    low, high = samples.low[column], samples.high[column]
    for period in PERIODS.values():
        if not 0.8 * period < high - low < 1.02 * period:
            continue
        steps = samples.steps(column)
        jumps = np.flatnonzero(np.abs(steps) > 0.8 * period)
        rest = np.pad(np.abs(wrapped(steps, period)), 2)
        around = np.max([rest[jumps + offset] for offset in (0, 1, 3, 4)], axis=0)
        dense = around < period / 8
        smooth = rest[jumps + 2] < 3 * around + period / 200
        commanded_step = (around == 0) & (low == 0)
        if (dense & smooth & ~commanded_step).any():
            return period
    return None


def _switches(samples: Samples, free: list[int]) -> list[int]:
    two_valued = [column for column in free if _is_two_valued(samples, column)]
    others = set(range(len(samples.names))) - set(two_valued)
    # Steps with no motion beside them are the motion, and must not be exempt from rate limits.
    beside_motion = bool(two_valued) and any(samples.high[c] > samples.low[c] for c in others)
    switches = []
    for column in two_valued:
        flips = np.count_nonzero(samples.steps(column))
        low, high = samples.low[column], samples.high[column]
        held = samples.rows.shape[1] >= _HELD * (flips + samples.n_demos)
        one_count = high - low < 0.01 * max(-low, high)  # of a still joint's encoder
        gripper = is_gripper(samples.names[column], two_state=True)
        if flips and (gripper or (held and beside_motion and not one_count)):
            switches.append(column)
    return switches


def _is_two_valued(samples: Samples, column: int) -> bool:
    low, high = samples.low[column], samples.high[column]
    rows = (samples.few[column], samples.rows[column])
    return bool(low < high) and all(((row == low) | (row == high)).all() for row in rows)


def _levels(samples: Samples, column: int) -> tuple[float, float]:
    """A switch's two values; for a measured one, the typical value on each side of the middle."""
    row, middle = samples.rows[column], (samples.low[column] + samples.high[column]) / 2
    return float(np.median(row[row <= middle])), float(np.median(row[row >= middle]))
