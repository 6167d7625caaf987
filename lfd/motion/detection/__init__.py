"""Find the kinds of channels from their names and values."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np

from lfd.errors import LfdError, Option
from lfd.motion.channel_names import find_forces, find_named_quaternions, find_vectors, is_gripper
from lfd.motion.detection.derivatives import find_derivatives
from lfd.motion.detection.forces import doubt_forces
from lfd.motion.detection.samples import Samples
from lfd.motion.detection.three_angles import find_three_angles, in_degrees, unit_in_doubt
from lfd.motion.detection.wrapping import doubt_period, find_period
from lfd.motion.kinds import UNORDERED, Kind
from lfd.motion.layout import PERIODS, Layout
from lfd.motion.rotations import ROLES, Form, RotationChannels

_HELD = 5  # samples that a switch holds a value for, on average; fewer are keyframes or dither
_UNIT_NORM = 0.02  # by which a quaternion's norm may miss 1, as files print few digits


class Detection(NamedTuple):
    """A layout, and the question about each column whose reading the values leave open."""

    layout: Layout
    doubts: dict[int, LfdError]

    def certain(self) -> Layout:
        """The layout, unless a question is open."""
        for doubt in self.doubts.values():
            raise doubt
        return self.layout


def detect_kinds(samples: Samples, kinds: Mapping[str, str]) -> Detection:
    """The kind of each channel: as given, or else as names and values show it."""
    names = samples.names
    given = {c: Kind.parse(kinds[name]) for c, name in enumerate(names) if name in kinds}
    doubts: dict[int, LfdError] = {}
    rotations = list(_declared_rotations(given, samples, doubts))
    # What is left of a rotation after `select` is examined like any undeclared channel.
    single = {column: kind for column, kind in given.items() if kind.form not in ROLES}
    free = [column for column in range(len(names)) if column not in single]
    forces = find_forces(names, free)
    forces = forces if len(forces) < len(names) else []  # alone, they are the motion
    free = _without(free, forces, *(rotation.columns for rotation in rotations))
    for find in (_named_quaternions, _unnamed_quaternions) if len(free) > 3 else ():
        rotations += find(samples, free)
        free = _without(free, *(rotation.columns for rotation in rotations))
    derivatives = find_derivatives(samples, free, rotations)
    free, periods = _without(free, derivatives), dict[int, float]()
    for reading in find_three_angles(samples, free) if len(free) > 2 else ():
        rotations += [reading.rotation] if reading.rotation else []
        periods |= dict(reading.periods)
        doubts |= dict.fromkeys(reading.columns, reading.doubt) if reading.doubt else {}
    free = _without(free, list(periods), *(rotation.columns for rotation in rotations))
    periods |= {column: period for column in free if (period := find_period(samples, column))}
    free = _without(free, list(periods))
    doubts |= {column: doubt for column in free if (doubt := doubt_period(samples, column))}
    doubts |= doubt_forces(samples, _without(free, list(doubts)))
    switches = _switches(samples, free)
    grippers = [column for column in free if is_gripper(names[column], column in switches)]
    for column, kind in single.items():  # what was declared
        if kind.form == "angle":
            periods[column] = _declared_period(kind, samples, column)
        if kind.form == "switch" or (kind.form == "gripper" and samples.is_two_valued(column)):
            switches.append(column)
        if kind.form in ("switch", "gripper") and not kind.role:
            grippers.append(column)
        if kind.form == "force":
            forces.append(column)
        if kind.form == "derivative":
            derivatives.append(column)
    layout = Layout(
        names,
        tuple(sorted(rotations, key=lambda rotation: min(rotation.columns))),
        dict(sorted(periods.items())),
        {column: _levels(samples, column) for column in sorted(switches)},
        tuple(sorted(grippers)),
        tuple(sorted(forces)),
        _force_vectors(names, forces, single),
        tuple(sorted(derivatives)),
    )
    return Detection(layout, doubts)


def _without(columns: list[int], *groups: Sequence[int]) -> list[int]:
    return sorted(set(columns).difference(*groups))


def _force_vectors(
    names: Sequence[str], forces: list[int], given: Mapping[int, Kind]
) -> tuple[tuple[int, ...], ...]:
    if len(forces) < 3:
        return ()
    groups: dict[int, dict[str, int]] = defaultdict(dict)
    for column in forces:
        if column in given and given[column].role:
            groups[given[column].group][given[column].role] = column
    vectors = [tuple(axes[axis] for axis in "xyz") for axes in groups.values() if len(axes) == 3]
    rest = sorted(set(forces).difference(*vectors))
    return tuple(sorted(vectors + find_vectors(names, rest)))


def _declared_period(kind: Kind, samples: Samples, column: int) -> float:
    if kind.period or kind.unit:
        return kind.period or PERIODS[kind.unit]
    return find_period(samples, column) or PERIODS[_unit(samples, (column,))]


def _unit(samples: Samples, columns: tuple[int, ...]) -> str:
    return "degrees" if in_degrees(samples, columns) else "radians"


def _declared_rotations(
    kinds: dict[int, Kind], samples: Samples, doubts: dict[int, LfdError]
) -> Iterator[RotationChannels]:
    groups: dict[Kind, dict[str, int]] = defaultdict(dict)
    for column, kind in kinds.items():
        if kind.form in ROLES:
            groups[kind._replace(role="")][kind.role] = column
    for kind, members in groups.items():
        ordered = members.keys().isdisjoint(UNORDERED)
        roles = ROLES[kind.form] if ordered else UNORDERED[: len(ROLES[kind.form])]
        if set(members) != set(roles):
            continue
        columns = tuple(members[role] for role in roles)
        if kind.form == "euler" and not kind.unit and unit_in_doubt(samples, columns):
            names = " ".join(samples.names[column] for column in columns)
            units = ["radians", "degrees"][:: 1 if in_degrees(samples, columns) else -1]
            advice = Option("kinds", {names: str(kind._replace(role="", unit=units[0], group=1))})
            doubt = LfdError(
                f"{names} may be in {' or '.join(units)}. Say which, as in ", advice, "."
            )
            doubts |= dict.fromkeys(columns, doubt)
        degrees = kind.form != "quaternion" and (kind.unit or _unit(samples, columns)) == "degrees"
        yield RotationChannels(columns, cast(Form, kind.form), degrees, ordered, kind.axes)


def _named_quaternions(samples: Samples, free: list[int]) -> Iterator[RotationChannels]:
    for columns, certain in find_named_quaternions(samples.names, free):
        norm = np.median(np.linalg.norm(samples.few[list(columns)], axis=0))
        if norm > 0 if certain else abs(norm - 1) < _UNIT_NORM:
            yield RotationChannels(columns)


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
        allowed = np.clip(
            np.ptp(squares, axis=1).max() / 4, 1e-6 * (ranges.max() > 0.01), 2 * _UNIT_NORM
        )
        if error < allowed and not np.isin(block, (0, 1)).all():
            # Zeros on either side make windows tie. A pose has its quaternion after x, y, z.
            candidates.append((round(error, 9), -np.count_nonzero(ranges), first % 7 != 3, first))
    for *_, first in sorted(candidates):
        columns = tuple(range(first, first + 4))
        if usable.issuperset(columns):
            usable -= set(columns)
            yield RotationChannels(columns, ordered=False)


def _switches(samples: Samples, free: list[int]) -> list[int]:
    two_valued = [column for column in free if samples.is_two_valued(column)]
    others = set(range(len(samples.names))) - set(two_valued)
    # Steps with no motion beside them are the motion, and must not be exempt from rate limits.
    beside_motion = bool(two_valued) and any(samples.high[c] > samples.low[c] for c in others)
    switches = []
    for column in two_valued:
        flips = np.count_nonzero(samples.steps(column))
        low, high = samples.low[column], samples.high[column]
        held = samples.rows.shape[1] >= _HELD * (flips + len(samples.ends))
        one_count = high - low < 0.01 * max(-low, high)  # of a still joint's encoder
        gripper = is_gripper(samples.names[column], two_state=True)
        if flips and (gripper or (held and beside_motion and not one_count)):
            switches.append(column)
    return switches


def _levels(samples: Samples, column: int) -> tuple[float, float]:
    """A switch's two values; for a measured one, the typical value on each side of the middle."""
    row, middle = samples.rows[column], (samples.low[column] + samples.high[column]) / 2
    return float(np.median(row[row <= middle])), float(np.median(row[row >= middle]))
