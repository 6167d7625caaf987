"""What a robot allows: bounds on position and on its first three derivatives."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lfd.arrays import Array, Mask
from lfd.errors import LfdError, listed
from lfd.files import PathLike
from lfd.motion import Layout
from lfd.motion.rotations import TURN
from lfd.motion.values import Values, by_channel, frozen_values

RATES = ("velocity", "acceleration", "jerk")
ORDERS = np.array([[1], [2], [3]])
"""Of the rates: to go at some speed multiplies each by that power of it."""
QUINTIC_PEAKS = np.array([[15 / 8], [10 / 3**0.5], [60.0]])
"""The highest rates of a minimum-jerk unit move in unit time."""

_FIELDS = ("lower", "upper", *RATES)
_NONE = 1e300  # stands for an infinite limit while values are matched to channels


@dataclass(frozen=True, kw_only=True, repr=False)
class Limits:
    """Each limit is one number for all channels, a sequence, or a dict for some; ``inf`` is none.

    Rates are magnitudes, in the channels' units and seconds. On the channels of a rotation they
    bound its angular speed, acceleration and jerk. Switches are exempt from them.
    ``a & b`` keeps the tightest of each.

    Attributes:
        files: Where the limits were read. Such limits may name more joints than a motion has,
            but each one that moves must be named: by a file, or in a dict added with ``&``.
    """

    lower: Values | None = None
    upper: Values | None = None
    velocity: Values | None = None
    acceleration: Values | None = None
    jerk: Values | None = None
    files: tuple[str, ...] = field(default=(), init=False)
    _continuous: frozenset[str] = field(default=frozenset(), init=False)
    _others: tuple[Limits, ...] = field(default=(), init=False)

    def __post_init__(self) -> None:
        for name, given in self._given.items():
            vars(self)[name] = _checked(given, name)

    @classmethod
    def from_file(cls, *paths: PathLike) -> Limits:
        """The tightest limits in URDFs and in ``joint_limits.yaml`` files of MoveIt or UR."""
        from lfd.constraints.limit_files import read_limits

        tables = read_limits(paths)
        continuous, limits = frozenset(tables.pop("continuous", ())), cls(**tables)
        vars(limits).update(files=tuple(map(str, paths)), _continuous=continuous)
        return limits

    def bounds(self, layout: Layout, moving: Mask) -> Bounds:
        """These limits matched to channels, of which those marked ``moving`` need cover."""
        names, parts = layout.names, (self, *self._others)
        table = np.min([part._table(names) for part in parts], axis=0)
        lower, upper, rates = -table[0], table[1], table[2:]
        for column in np.flatnonzero(lower > upper):
            raise LfdError(
                f"The lower limit of {names[column]}, {lower[column]:g}, is above its upper "
                f"limit, {upper[column]:g}."
            )
        if any(part.files for part in parts):
            _check_cover(parts, layout, moving)
        continuous = {name for part in parts for name in part._continuous}
        periods = [layout.periods.get(c, TURN * (n in continuous)) for c, n in enumerate(names)]
        turning = [rates[:, r.columns].min(axis=1) * r.unit for r in layout.rotations]
        rates = np.column_stack([rates[:, layout.plain], *turning])
        return Bounds(layout, lower, upper, rates, np.isinf(table[:2]).all(axis=0) * periods)

    def __and__(self, other: Limits) -> Limits:
        both = copy.copy(self)
        vars(both)["_others"] = (*self._others, as_limits(other), *other._others)
        return both

    def __repr__(self) -> str:
        given = [", ".join(f"{k}={v}" for k, v in p._given.items()) for p in (self, *self._others)]
        return " & ".join(f"Limits({each})" for each in given)

    @property
    def _given(self) -> dict[str, Values]:
        return {name: values for name in _FIELDS if (values := getattr(self, name)) is not None}

    def _table(self, channels: tuple[str, ...]) -> Array:
        """Shape (5, n_channels), with ``lower`` negated so that smaller is always tighter."""
        table = np.full((len(_FIELDS), len(channels)), np.inf)
        for name, values in self._given.items():
            if self.files and isinstance(values, Mapping):
                values = {joint: values[joint] for joint in channels if joint in values}
            what = f"The {name} limit"
            row = (
                values if isinstance(values, float) else by_channel(_capped(values), channels, what)
            )
            signed = -row if name == "lower" else row
            table[_FIELDS.index(name)] = np.where(signed < _NONE, signed, np.inf)
        return table


@dataclass(frozen=True, eq=False)
class Bounds:
    """Limits as arrays for one layout, infinite where there is none.

    Rates apply to *parts*: the plain channels, then the rotations. They are measured on
    *coordinates*: the plain channels, then three for each rotation, in radians.

    Args:
        lower: Shape (n_channels,), as is ``upper``.
        rates: Velocity, acceleration and jerk, shape (3, n_parts).
        turn: The period of each channel that turns without end, and 0 for the others.
    """

    layout: Layout
    lower: Array
    upper: Array
    rates: Array
    turn: Array

    @cached_property
    def parts(self) -> list[list[int]]:
        """The columns of each part."""
        layout = self.layout
        return [[column] for column in layout.plain] + [list(r.columns) for r in layout.rotations]

    def name(self, part: int) -> str:
        """The channel or channels of a part, for messages."""
        return " ".join(self.layout.names[column] for column in self.parts[part])

    def describe(self, order: int, part: int) -> str:
        """A rate limit in words; ``order`` indexes ``rates``."""
        unit = "" if part < len(self.layout.plain) else " rad/s" + ["", "²", "³"][order]
        return f"the {RATES[order]} limit of {self.name(part)} ({self.rates[order, part]:g}{unit})"

    def sizes(self, vectors: Array) -> Array:
        """Magnitudes, from shape (n_coordinates, ...) to (n_parts, ...)."""
        plain, turning = np.split(vectors, [len(self.layout.plain)])
        if not len(turning):
            return np.abs(plain)
        norms = np.linalg.norm(turning.reshape(-1, 3, *vectors.shape[1:]), axis=1)
        return np.concatenate([np.abs(plain), norms])

    def whole_turns(self, away: Array) -> Array:
        """For each channel, the part of an offset that need not be travelled."""
        return np.asarray(self.turn * np.rint(away / np.where(self.turn, self.turn, np.inf)))


def quintic_seconds(distance: Array, rates: Array) -> float:
    """How long a minimum-jerk move from rest to rest needs, within rates of shape (3, n_parts)."""
    return float(((QUINTIC_PEAKS * distance / rates) ** (1 / ORDERS)).max(initial=0.0))


def as_limits(limits: object) -> Limits:
    """A caller's ``limits=``, checked."""
    if not isinstance(limits, Limits):
        raise LfdError(
            f"limits must be a Limits, not {type(limits).__name__}. Write Limits(velocity=...) "
            "or Limits.from_file(path)."
        )
    return limits


def _checked(values: Values, name: str) -> Values:
    """An immutable copy, in which infinite values are allowed."""
    what = f"The {name} limit"
    checked = frozen_values(_capped(values), what)
    numbers = np.array(list(checked.values()) if isinstance(checked, Mapping) else checked)
    if name in RATES and (numbers < 1e-12).any():
        raise LfdError(f"{what} is a magnitude and must be above zero, not {numbers.min():g}.")
    if ((numbers if name == "lower" else -numbers) > 1e50).any():
        raise LfdError(f"{what} is endlessly far on the wrong side, which leaves no room to move.")
    restored = np.where(np.abs(numbers) < _NONE, numbers, np.copysign(np.inf, numbers)).tolist()
    if isinstance(checked, Mapping):
        return dict(zip(checked, restored, strict=True))
    return tuple(restored) if numbers.ndim else float(restored)


def _capped(values: Values) -> Values:
    """The values with infinity made finite; whatever is not numbers is left for the check."""
    if isinstance(values, Mapping):
        return {name: _capped(value) for name, value in values.items()}  # type: ignore[misc]
    try:
        return np.asarray(np.clip(np.array(values, dtype=float), -_NONE, _NONE))
    except (TypeError, ValueError, OverflowError):
        return values


def _check_cover(parts: Sequence[Limits], layout: Layout, moving: Mask) -> None:
    """A number for all channels is no cover: it would hide names that do not match the files'."""
    tables = [values for part in parts for values in part._given.values()]
    named = {joint: None for table in tables if isinstance(table, Mapping) for joint in table}
    needed = (layout.names[c] for c in np.flatnonzero(moving) if c not in layout.switches)
    if bare := [name for name in needed if name not in named]:
        raise LfdError(
            f"{listed(file for part in parts for file in part.files)}: no limits for "
            f"{listed(bare)}, which the motion moves (there are limits for {listed(named)}). "
            "Rename the channels to match, or add limits that name them; one number for all "
            "channels does not count."
        )
