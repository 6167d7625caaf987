"""Put angles and rotations on one continuous branch, so that demos can be compared and averaged."""

import numpy as np

from lfd.arrays import Array
from lfd.errors import LfdError, Option, listed
from lfd.motion.channel_names import is_joint
from lfd.motion.demonstrations import Demonstrations, Demos, find_layout
from lfd.motion.layout import PERIODS, Layout
from lfd.motion.quaternions import continuous, dot
from lfd.motion.rotations import TURN, RotationChannels
from lfd.motion.trajectory import Trajectory


def unwrap(demos: Demos, layout: Layout) -> Demonstrations:
    """The same motions without jumps, on the branch that most demos start on.

    Quaternions come back with unit norm and one sign. A demo that needs no change is returned as it
    is; one that does loses its recorded derivatives and declares the layout's kinds, since the
    jumps that showed them are gone.
    """
    demos = Demonstrations(demos)
    if not layout.rotations and not layout.periods:
        return demos
    starts = np.array([demo.position[0] for demo in demos])
    anchor = starts[0].copy()
    for column, period in layout.periods.items():
        anchor[[column]] = _find_consensus(starts[:, [column]], period / 2)
    for rotation in layout.rotations:
        columns = list(rotation.columns)
        radius = np.sqrt(2) if rotation.form == "quaternion" else np.pi / rotation.unit
        anchor[columns] = _find_consensus(starts[:, columns], radius)
    return Demonstrations(
        _unwrap_demo(d, demos.name(i), layout, anchor) for i, d in enumerate(demos)
    )


def to_quaternions(demos: Demonstrations, layout: Layout) -> tuple[Demonstrations, Layout]:
    """The demos with each rotation as a quaternion, so that its form cannot sway a comparison."""
    rotations = [rotation for rotation in layout.rotations if rotation.form != "quaternion"]
    if not (rotations := rotations or _possible_euler(demos, layout)):
        return demos, layout
    parts = {min(rotation.columns): rotation for rotation in rotations}
    taken = {column for rotation in rotations for column in rotation.columns}
    kinds, blocks = dict[str, str](), []
    for column, (name, kind) in enumerate(layout.kinds.items()):
        if column in parts:
            kinds |= {f"{name} q{axis}": f"quaternion {axis} #{5000 + column}" for axis in "xyzw"}
        elif column not in taken:
            kinds[name] = kind
        blocks += [column] * (column in parts or column not in taken)

    def convert(values: Array, column: int) -> Array:
        if not (rotation := parts.get(column)):
            return values[:, [column]]
        return continuous(rotation.to_quaternion(values[:, rotation.columns]))

    tables = (np.hstack([convert(demo.position, c) for c in blocks]) for demo in demos)
    converted = Demonstrations(
        Trajectory(demo.time, table, list(kinds), kinds=kinds, source=demo.source)
        for demo, table in zip(demos, tables, strict=True)
    )
    layout = find_layout(converted)
    return unwrap(converted, layout), layout


def _possible_euler(demos: Demonstrations, layout: Layout) -> list[RotationChannels]:
    """The last three of six channels, if they wrap as Euler angles do but may be a wrist's joints.

    Either way they orient the tool, so they compare as a rotation.
    """
    period = layout.periods.get(3) or layout.periods.get(5, 0.0)
    if period not in PERIODS.values() or layout.rotations or len(layout.names) > 7:
        return []
    if not {3, 4, 5} <= set(layout.plain) or any(map(is_joint, layout.names[3:6])):
        return []
    middle, degrees = np.concatenate([demo.position[:, 4] for demo in demos]), period > TURN
    for axes, centre in (("", 0.0), ("zyz", period / 4)):
        if np.abs(middle - centre).max() < period / 4:
            return [RotationChannels((3, 4, 5), "euler", degrees, axes=axes)]
    return []


def _find_consensus(starts: Array, radius: float) -> Array:
    """The first of the starts that have the most others within the radius."""
    voters = starts[:: 1 + len(starts) // 200]
    near = np.linalg.norm(voters[:, None] - voters, axis=-1) < radius
    return np.asarray(voters[near.sum(axis=1).argmax()])


def _unwrap_demo(demo: Trajectory, name: str, layout: Layout, anchor: Array) -> Trajectory:
    position = demo.position.copy()
    for column, period in layout.periods.items():
        steps = np.diff(position[:, column], prepend=anchor[column])
        position[:, column] -= period * np.cumsum(np.round(steps / period))
    for rotation in layout.rotations:
        columns = list(rotation.columns)
        _check_length(demo, name, rotation)
        series = rotation.along(rotation.to_quaternion(position[:, columns]), anchor[columns])
        if np.abs(series - position[:, columns]).max() > 1e-12 / rotation.unit:
            position[:, columns] = series
    if np.array_equal(position, demo.position):
        return demo
    return Trajectory(demo.time, position, demo.channels, kinds=layout.kinds, source=demo.source)


def _check_length(demo: Trajectory, name: str, rotation: RotationChannels) -> None:
    if rotation.form != "quaternion":
        return
    values = demo.position[:, rotation.columns]
    empty = dot(values, values)[:, 0] < 1e-20
    if empty.any():
        raise LfdError(
            f"{name}: the quaternion {listed(demo.channels[c] for c in rotation.columns)} is zero "
            f"at {demo.time[empty.argmax()]:.3f} s, which is no rotation. Remove those samples, or "
            "declare the channels as plain with ",
            Option("kinds"),
            ".",
        )
