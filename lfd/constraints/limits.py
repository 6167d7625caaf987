"""What a robot allows: bounds on position and on its first three derivatives."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from lfd.arrays import Array, Mask
from lfd.errors import LfdError, listed, unknown
from lfd.files import PathLike
from lfd.motion import Layout
from lfd.motion.rotations import TURN
from lfd.motion.values import Values, frozen_values

DERIVATIVES = ("velocity", "acceleration", "jerk")
ORDERS = np.array([[1], [2], [3]])
"""Of the derivatives: playing at some speed multiplies each by that power of it."""
QUINTIC_PEAKS = np.array([[15 / 8], [10 / 3**0.5], [60.0]])
"""The peak velocity, acceleration and jerk of a minimum-jerk unit move in unit time."""

ALL = "*"
"""In a limit's dict, the key of a number for all channels."""
UNNAMED = re.compile(r"x\d+")
"""The names that channels get when a recording has none."""

_FIELDS = ("lower", "upper", *DERIVATIVES)
_HUGE = 1e300  # stands for an infinite limit while values are checked

_Entries: TypeAlias = dict[str | int, float]  # by channel name, by column, or ALL


@dataclass(frozen=True, kw_only=True, repr=False)
class Limits:
    """Each limit is one number for all channels, a sequence, or a dict for some; ``inf`` is none.

    Derivative limits are magnitudes, in the channels' units and seconds. On the channels of a
    rotation they bound its angular speed, acceleration and jerk. Declared switches and two-state
    grippers are exempt from them. One number for all channels skips those, and forces.
    ``a & b`` keeps the tightest of each.

    ``match`` gives the limits on one set of channels, which also have the arrays ``low``,
    ``high``, ``derivatives`` and ``period``.

    Attributes:
        files: Where the limits were read. Such limits may name more joints than a motion has,
            but each one that moves must be named: by a file, or in a dict added with ``&``.
        layout: The channels that the limits were matched to; none before that.
    """

    lower: Values | None = None
    upper: Values | None = None
    velocity: Values | None = None
    acceleration: Values | None = None
    jerk: Values | None = None
    files: tuple[str, ...] = field(default=(), init=False)
    layout: Layout = field(default=Layout(()), init=False, compare=False)
    _optional: frozenset[str] = field(default=frozenset(), init=False)  # a motion may lack these
    _periods: Mapping[str, float] = field(default_factory=dict, init=False, hash=False)

    def __post_init__(self) -> None:
        for name, given in self._given.items():
            vars(self)[name] = _checked(given, name)

    @classmethod
    def from_file(cls, *paths: PathLike) -> Limits:
        """The tightest limits in URDFs, MJCFs and ``joint_limits.yaml`` files of MoveIt or UR."""
        from lfd.constraints.limit_files import read_limits

        return cls.from_tables(read_limits(paths), paths)

    @classmethod
    def from_tables(cls, tables: dict[str, dict[str, float]], paths: Iterable[PathLike]) -> Limits:
        """What was read from these files, by limit and joint; ``continuous`` lists joints."""
        periods, limits = dict.fromkeys(tables.pop("continuous", ()), TURN), cls(**tables)
        return limits._with(files=tuple(map(str, paths)), _periods=periods, _optional=limits._named)

    def __and__(self, other: Limits) -> Limits:
        other = as_limits(other)
        required = (self._named - self._optional) | (other._named - other._optional)
        return Limits()._with(
            **{name: _tightest(name, vars(self)[name], vars(other)[name]) for name in _FIELDS},
            files=tuple(dict.fromkeys(self.files + other.files)),
            _optional=(self._optional | other._optional) - required,
            _periods={**self._periods, **other._periods},
        )

    def __repr__(self) -> str:
        return f"Limits({', '.join(f'{name}={values}' for name, values in self._given.items())})"

    def match(
        self, layout: Layout, moving: Mask | None = None, grippers: Collection[str] = ()
    ) -> Limits:
        """These limits on a set of channels. They can be matched again to any subset of it.

        A channel that merely has two values may be a joint that stepped once. If it has a
        derivative limit, it is a plain channel in the result's ``layout``.

        Args:
            moving: The channels that move, for which limits from files must have an entry.
            grippers: Channels that, like declared switches, move at their own pace.
        """
        if layout is self.layout and not (grippers or layout.switches):
            return self
        names = layout.names
        exempt = [*layout.exempt_switches, *(c for c, n in enumerate(names) if n in grippers)]
        unnamed = [column for column in layout.switches if UNNAMED.fullmatch(names[column])]
        skipped = {*exempt, *unnamed, *layout.forces, *layout.derivatives}
        table = np.array([self._row(name, names, skipped) for name in _FIELDS])
        table[2:, exempt] = np.inf
        for column in np.flatnonzero(table[0] > table[1]):
            raise LfdError(
                f"The lower limit of {names[column]}, {table[0, column]:g}, is above its upper "
                f"limit, {table[1, column]:g}."
            )
        if self.files and moving is not None:
            self._check_cover(names[c] for c in np.flatnonzero(moving) if c not in skipped)
        stepping = np.isfinite(table[2:]).any(axis=0) & (True if moving is None else moving)
        if any(stepping[column] for column in layout.switches):
            kept = {column: v for column, v in layout.switches.items() if not stepping[column]}
            layout = replace(layout, switches=kept)
        periods = {**self._periods, **{names[c]: period for c, period in layout.periods.items()}}
        return Limits()._with(layout=layout, _periods=periods)._with_table(table)

    def split(self, names: Collection[str]) -> tuple[Limits, Limits]:
        """The limits that name any of these channels, and all the others."""
        tables = {k: values for k, values in self._given.items() if isinstance(values, Mapping)}
        inside, outside = (
            {k: {n: v for n, v in t.items() if (n in names) == side} for k, t in tables.items()}
            for side in (True, False)
        )
        return Limits(**{k: t for k, t in inside.items() if t}), self._with(**outside)

    def uncovered(self) -> Limits:
        """Limits from files, without the demand that they name every channel that moves."""
        return self._with(files=())

    def with_derivatives(self, derivatives: Array) -> Limits:
        """With other derivative limits, of shape (3, n_parts)."""
        table = np.vstack([self.low, self.high, np.full((3, len(self.low)), np.inf)])
        for columns, unit, values in zip(self.parts, self._units, derivatives.T, strict=True):
            table[2:, columns] = values[:, None] / unit
        return self._with_table(table)

    def scaled(self, shares: Array | float) -> Limits:
        """With these shares of the derivative limits, broadcast to shape (3, n_parts)."""
        return self.with_derivatives(self.derivatives * shares)

    def without_positions(self) -> Limits:
        """The derivative limits alone."""
        return self._with(lower=None, upper=None)

    @cached_property
    def low(self) -> Array:
        """The lower limit of each channel, ``-inf`` where there is none."""
        return np.asarray(self._table[0])

    @cached_property
    def high(self) -> Array:
        """The upper limit of each channel, ``inf`` where there is none."""
        return np.asarray(self._table[1])

    @cached_property
    def derivatives(self) -> Array:
        """Velocity, acceleration and jerk limits, shape (3, n_parts); rotations in radians."""
        table = self._table[2:]
        angular = [table[:, rotation.columns].min(axis=1) for rotation in self.layout.rotations]
        return np.asarray(np.column_stack([table[:, self.layout.plain], *angular]) * self._units)

    @cached_property
    def period(self) -> Array:
        """The period of each continuous channel that has no position limits; 0 for the others."""
        periods = [self._periods.get(name, 0.0) for name in self.layout.names]
        return np.asarray(np.isinf([self.low, self.high]).all(axis=0) * np.array(periods))

    @cached_property
    def parts(self) -> list[list[int]]:
        """The columns of what each derivative limit bounds: plain channels, then rotations."""
        layout = self.layout
        return [[column] for column in layout.plain] + [list(r.columns) for r in layout.rotations]

    def columns(self, names: Iterable[str]) -> list[int]:
        """Where these channels are in ``low`` and ``high``."""
        return [self.layout.names.index(name) for name in names]

    def name(self, part: int) -> str:
        """The channel or channels of a part, for messages."""
        return " ".join(self.layout.names[column] for column in self.parts[part])

    def describe(self, order: int, part: int) -> str:
        """A derivative limit in words; ``order`` indexes ``derivatives``."""
        unit = "" if part < len(self.layout.plain) else " rad/s" + ["", "²", "³"][order]
        value = self.derivatives[order, part]
        return f"the {DERIVATIVES[order]} limit of {self.name(part)} ({value:g}{unit})"

    def sizes(self, vectors: Array) -> Array:
        """Magnitudes, shape (n_parts, ...), of plain channels followed by rotation vectors."""
        plain, angular = vectors[: len(self.layout.plain)], vectors[len(self.layout.plain) :]
        if not len(angular):
            return np.abs(plain)
        norms = np.linalg.norm(angular.reshape(-1, 3, *vectors.shape[1:]), axis=1)
        return np.concatenate([np.abs(plain), norms])

    def whole_turns(self, offset: Array) -> Array:
        """For each channel, the part of an offset that need not be travelled."""
        period = self.period
        return np.asarray(period * np.rint(offset / np.where(period, period, np.inf)))

    @cached_property
    def _table(self) -> Array:
        """Each limit for each channel, shape (5, n_channels)."""
        return np.array([self._row(name, self.layout.names) for name in _FIELDS])

    @property
    def _given(self) -> dict[str, Values]:
        return {name: values for name in _FIELDS if (values := vars(self)[name]) is not None}

    @property
    def _named(self) -> frozenset[str]:
        keys = (key for values in self._given.values() for key in _entries(values))
        return frozenset(key for key in keys if isinstance(key, str) and key != ALL)

    @property
    def _units(self) -> list[float]:
        return [1.0] * len(self.layout.plain) + [r.unit for r in self.layout.rotations]

    def _with(self, **changes: Any) -> Limits:
        changed = object.__new__(type(self))  # without the checks, and without the cached arrays
        vars(changed).update({name: getattr(self, name) for name in self.__dataclass_fields__})
        vars(changed).update(changes)
        return changed

    def _with_table(self, table: Array) -> Limits:
        names = self.layout.names
        rows = (dict(zip(names, row, strict=True)) for row in table.tolist())
        tables = dict(zip(_FIELDS, rows, strict=True))
        return self._with(**tables, _optional=frozenset(names), _table=table)

    def _row(self, limit: str, channels: tuple[str, ...], skipped: Collection[int] = ()) -> Array:
        """One limit for each channel. A number for all channels leaves out the skipped ones."""
        entries = _entries(vars(self)[limit])
        tightest, none = (np.maximum, -np.inf) if limit == "lower" else (np.minimum, np.inf)
        if not entries:
            return np.full(len(channels), none)
        for key in entries.keys() - {ALL, *channels, *self._optional}:
            if isinstance(key, str):
                raise unknown("channel", key, channels)
        if (n := sum(isinstance(key, int) for key in entries)) not in (0, len(channels)):
            raise LfdError(
                f"The {limit} limit has {n} values for the {len(channels)} channels "
                f"{listed(channels)}. Give one for each, or a dict that names some."
            )
        row = np.array([entries.get(name, none) for name in channels], dtype=float)
        if n:
            row = tightest(row, [entries[column] for column in range(n)])
        if ALL in entries:
            row = tightest(row, [none if c in skipped else entries[ALL] for c in range(len(row))])
        return row

    def _check_cover(self, moving: Iterable[str]) -> None:
        """A number for all channels is no cover: it would hide names that do not match."""
        if bare := [name for name in moving if name not in self._named]:
            raise LfdError(
                f"{listed(self.files)}: no limits for {listed(bare)}, which the motion moves "
                f"(there are limits for {listed(sorted(self._named))}). Rename the channels to "
                "match, or add limits that name them; one number for all channels does not count."
            )


def quintic_seconds(distance: Array, derivatives: Array) -> float:
    """How long a minimum-jerk move from rest to rest needs, within limits of shape (3, n_parts)."""
    return float(((QUINTIC_PEAKS * distance / derivatives) ** (1 / ORDERS)).max(initial=0.0))


def as_limits(limits: object) -> Limits:
    """A caller's ``limits=``, checked."""
    if not isinstance(limits, Limits):
        raise LfdError(
            f"limits must be a Limits, not {type(limits).__name__}. Write Limits(velocity=...) "
            "or Limits.from_file(path)."
        )
    return limits


def _entries(values: Any) -> _Entries:
    if values is None or isinstance(values, Mapping):
        return dict(values or {})
    return dict(enumerate(values)) if isinstance(values, tuple) else {ALL: values}


def _tightest(limit: str, first: Values | None, second: Values | None) -> Any:
    """One limit of ``a & b``: in the form that both have, or else as a dict of all entries."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, tuple) and isinstance(second, tuple) and len(first) != len(second):
        raise LfdError(f"One {limit} limit has {len(first)} values and the other {len(second)}.")
    entries, tightest = _entries(first), max if limit == "lower" else min
    for key, value in _entries(second).items():
        entries[key] = tightest(entries.get(key, value), value)
    if isinstance(first, dict) or type(first) is not type(second):
        return entries
    return tuple(entries.values()) if isinstance(first, tuple) else entries[ALL]


def _checked(values: Values, name: str) -> Values:
    """An immutable copy, in which infinite values are allowed."""
    what = f"The {name} limit"
    checked = frozen_values(_capped(values), what)
    numbers = np.array(list(checked.values()) if isinstance(checked, Mapping) else checked)
    if name in DERIVATIVES and (numbers < 1e-12).any():
        raise LfdError(f"{what} is a magnitude and must be above zero, not {numbers.min():g}.")
    if ((numbers if name == "lower" else -numbers) > 1e50).any():
        raise LfdError(f"{what} is endlessly far on the wrong side, which leaves no room to move.")
    restored = np.where(np.abs(numbers) < _HUGE, numbers, np.copysign(np.inf, numbers)).tolist()
    if isinstance(checked, Mapping):
        return dict(zip(checked, restored, strict=True))
    return tuple(restored) if numbers.ndim else float(restored)


def _capped(values: Values) -> Values:
    """The values with infinity made finite; whatever is not numbers is left for the check."""
    if isinstance(values, Mapping):
        return {name: _capped(value) for name, value in values.items()}  # type: ignore[misc]
    try:
        return np.asarray(np.clip(np.array(values, dtype=float), -_HUGE, _HUGE))
    except (TypeError, ValueError, OverflowError):
        return values
