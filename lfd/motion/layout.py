"""What each channel is: plain, part of a rotation, a wrapping angle, a gripper, a force..."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lfd.errors import LfdError, Option
from lfd.motion.channel_names import find_named_angles, is_gripper, is_joint
from lfd.motion.kinds import UNORDERED, Kind
from lfd.motion.rotations import ROLES, TURN, RotationChannels

PERIODS = {"radians": TURN, "degrees": 360.0}
ON_OFF = ((0, 1), (-1, 1), (0, 100), (0, 255))
"""The levels of a digital output."""
_TITLES = {"quaternion": "quaternion", "euler": "Euler angles", "rotvec": "rotation vector"}


@dataclass(frozen=True)
class Layout:
    """The kinds of a set of channels.

    Args:
        periods: The period of each wrapping angle, by column.
        switches: The low and the high value of each switch, by column. They are equal for a
            declared switch that never flips.
        grippers: The columns that work a tool: declared switches and grippers, and channels
            named as grippers, whether two-state or analogue.
        forces: The columns of forces, torques and efforts.
        force_vectors: The x, y and z columns of each force or torque that is a vector in space.
        derivatives: The columns that hold a velocity or acceleration of other channels.
    """

    names: tuple[str, ...]
    rotations: tuple[RotationChannels, ...] = ()
    periods: dict[int, float] = field(default_factory=dict, hash=False)
    switches: dict[int, tuple[float, float]] = field(default_factory=dict, hash=False)
    grippers: tuple[int, ...] = ()
    forces: tuple[int, ...] = ()
    force_vectors: tuple[tuple[int, ...], ...] = ()
    derivatives: tuple[int, ...] = ()

    @cached_property
    def exempt_switches(self) -> tuple[int, ...]:
        """The switches to which no limit applies. Any other may be a joint that stepped once."""
        return tuple(column for column in self.switches if column in self.grippers)

    @cached_property
    def plain(self) -> tuple[int, ...]:
        """The columns that are learned as they are: all but rotations and switches."""
        taken = {*self.switches, *(c for rotation in self.rotations for c in rotation.columns)}
        return tuple(column for column in range(len(self.names)) if column not in taken)

    @cached_property
    def spatial(self) -> tuple[int, ...]:
        """The plain columns that tell where the arm is: all but grippers and forces."""
        return tuple(c for c in self.plain if c not in self.grippers and c not in self.forces)

    @cached_property
    def kinds(self) -> dict[str, str]:
        """The kind of every channel. A trajectory that carries these needs no detection."""
        kinds = dict.fromkeys(self.grippers, Kind("gripper"))
        kinds |= dict.fromkeys(self.switches, Kind("switch", "inferred"))
        kinds |= dict.fromkeys(self.exempt_switches, Kind("switch"))
        kinds |= dict.fromkeys(self.derivatives, Kind("derivative"))
        kinds |= dict.fromkeys(self.forces, Kind("force"))
        for group, vector in enumerate(self.force_vectors, start=1):
            kinds |= {
                c: Kind("force", axis, group=group) for c, axis in zip(vector, "xyz", strict=True)
            }
        kinds |= {column: _angle(period) for column, period in self.periods.items()}
        for group, rotation in enumerate(self.rotations, start=1):
            roles = ROLES[rotation.form] if rotation.ordered else UNORDERED[: len(rotation.columns)]
            unit = "" if rotation.form == "quaternion" else _unit(rotation.degrees)
            for column, role in zip(rotation.columns, roles, strict=True):
                kinds[column] = Kind(rotation.form, role, unit, group, rotation.axes)
        return {name: str(kinds.get(column, "plain")) for column, name in enumerate(self.names)}

    def require_axes(self, purpose: str, columns: Sequence[int] | None = None) -> None:
        """Refuse an orientation among these columns whose axes in the world are not known."""
        among = range(len(self.names)) if columns is None else columns
        known = [r for r in self.rotations if not set(r.columns).isdisjoint(among)]
        unknown: list[tuple[tuple[int, ...], str, bool | None, str]]
        unknown = [(r.columns, r.form, r.degrees, r.axes) for r in known if not r.ordered]
        if not known:
            plain = [column for column in among if column in self.plain]
            found = find_named_angles(self.names, plain)
            unknown = [(each.columns, each.forms[0], None, "") for each in found]
        for group, form, degrees, axes in unknown:
            names = [self.names[column] for column in group]
            if form == "quaternion":
                kind, others = "quaternion xyzw", "'quaternion wxyz'"
            else:
                unit = "" if degrees is None else _unit(degrees)
                kind = str(Kind(form, unit=unit, axes=axes))
                others = "another form and unit. List Euler angles as roll, pitch, yaw"
            if not axes and [name[-1].upper() for name in names] == list("ABC"):  # KUKA's order
                names.reverse()
            raise LfdError(
                f"{purpose} needs the order of the orientation {' '.join(names)}. Declare it with ",
                Option("kinds", {" ".join(names): kind}),
                f" or {others}.",
            )

    def describe(self) -> list[str]:
        """One line for each channel, or group of channels, that is not plain."""
        lines = []
        for rotation in self.rotations:
            names = " ".join(self.names[column] for column in rotation.columns)
            unit = "" if rotation.form == "quaternion" else _unit(rotation.degrees)
            order = "order unknown" * (not rotation.ordered)
            detail = ", ".join(filter(None, [rotation.axes, unit, order])) or "x y z w"
            lines.append(f"{names}: {_TITLES[rotation.form]} ({detail})")
        for column, period in self.periods.items():
            unit = _angle(period).unit or f"period {period:g}"
            lines.append(f"{self.names[column]}: wrapping angle ({unit})")
        for column, (low, high) in self.switches.items():
            lines.append(f"{self.names[column]}: switch ({low:g} or {high:g})")
        analogue = [column for column in self.grippers if column not in self.switches]
        groups = {"gripper": analogue, "force": self.forces, "derivative": self.derivatives}
        for title, columns in groups.items():
            lines += [f"{' '.join(self.names[c] for c in columns)}: {title}"] * bool(columns)
        return lines

    def to_dict(self) -> dict[str, Any]:
        """Plain data that JSON can hold."""
        return {
            "names": list(self.names),
            "rotations": [asdict(r) | {"columns": list(r.columns)} for r in self.rotations],
            "periods": [[column, period] for column, period in self.periods.items()],
            "switches": [[column, *values] for column, values in self.switches.items()],
            "grippers": list(self.grippers),
            "forces": list(self.forces),
            "force_vectors": [list(vector) for vector in self.force_vectors],
            "derivatives": list(self.derivatives),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Layout:
        """The layout that ``to_dict`` described, checked. Version 1 files list no grippers."""
        try:
            layout = cls(
                tuple(data["names"]),
                tuple(
                    RotationChannels(**r | {"columns": tuple(r["columns"])})
                    for r in data["rotations"]
                ),
                {column: float(period) for column, period in data["periods"]},
                {column: (float(low), float(high)) for column, low, high in data["switches"]},
                tuple(data["grippers"] if "grippers" in data else _named_grippers(data)),
                tuple(data.get("forces", ())),
                tuple(map(tuple, data.get("force_vectors", ()))),
                tuple(data.get("derivatives", ())),
            )
            layout._check()
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise LfdError(f"The description of the channels is damaged: {error!r}.") from error
        return layout

    def _check(self) -> None:
        used = [*self.periods, *self.switches, *(c for r in self.rotations for c in r.columns)]
        used += [*self.forces, *self.derivatives, *(set(self.grippers) - set(self.switches))]
        rules = {
            "forces": all(len(v) == len({*v} & {*self.forces}) == 3 for v in self.force_vectors),
            "names": all(isinstance(name, str) and name for name in self.names)
            and 0 < len(self.names) == len(set(self.names)),
            "columns": all(type(c) is int and 0 <= c < len(self.names) for c in used)
            and len(used) == len(set(used)),
            "rotations": all(
                len(r.columns) == len(ROLES[r.form]) and r.axes in ("", "intrinsic", "zyz")
                for r in self.rotations
            ),
            "periods": all(0 < period < np.inf for period in self.periods.values()),
            "switches": all(-np.inf < low <= high < np.inf for low, high in self.switches.values()),
        }
        for part, holds in rules.items():
            if not holds:
                raise ValueError(f"invalid {part}")


def _named_grippers(data: Mapping[str, Any]) -> list[int]:
    """Version 1 does not say which switches were declared, so all that are on or off count."""
    taken = {c for c, _ in data["periods"]} | {c for r in data["rotations"] for c in r["columns"]}
    switches = {column for column, *_ in data["switches"]}
    signals = {column for column, *levels in data["switches"] if tuple(levels) in ON_OFF}
    names = enumerate(data["names"])
    return [
        column
        for column, name in names
        if column not in taken
        and (is_gripper(name, column in switches) or (column in signals and not is_joint(name)))
    ]


def _angle(period: float) -> Kind:
    unit = next((unit for unit, turn in PERIODS.items() if turn == period), "")
    return Kind("angle", unit=unit, period=0.0 if unit else period)


def _unit(degrees: bool) -> str:
    return "degrees" if degrees else "radians"
