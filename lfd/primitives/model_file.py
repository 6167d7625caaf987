"""The model file: a primitive as plain arrays in HDF5."""

from typing import Any

import numpy as np

from lfd.files import (
    PathLike,
    member,
    read_array,
    read_facts,
    read_hdf5,
    require,
    write_arrays,
    write_facts,
    write_hdf5,
)
from lfd.model.factor import Factor
from lfd.model.mode import Mode
from lfd.model.tangent_space import MeanRotation, TangentSpace
from lfd.model.task_parameters import FrameGaussians, TaskParameters
from lfd.motion import Layout
from lfd.motion.frame import Poses
from lfd.motion.layout import PERIODS
from lfd.motion.pose_channels import PoseChannels
from lfd.motion.spline import Basis
from lfd.motion.timing import TimeLaw
from lfd.primitives.backends import BACKENDS
from lfd.primitives.primitive import MovementPrimitive, check_skill

_VERSION = 1


def save_primitive(skill: MovementPrimitive, path: PathLike) -> None:
    """Write a model file, atomically."""
    check_skill(skill, "save_primitive")
    with write_hdf5(path, "model", _VERSION) as file:
        write_facts(file, {"method": skill.method, "layout": skill.layout.to_dict()})
        for index, mode in enumerate(skill.modes):
            _write_mode(file.create_group(f"modes/{index}"), mode)


def load_primitive(path: PathLike) -> MovementPrimitive:
    """Read a model file. One of a backend that is not registered opens as a plain primitive."""
    with read_hdf5(path, "model", _VERSION) as file:
        header = read_facts(file)
        layout, groups = Layout.from_dict(header["layout"]), member(file, "modes")
        modes = [_read_mode(member(groups, str(i)), layout) for i in range(max(len(groups), 1))]
        return BACKENDS.get(header["method"], MovementPrimitive)(tuple(modes))


def _write_mode(group: Any, mode: Mode) -> None:
    arrays = {
        "mean": mode.mean,
        "scale": mode.scale,
        "noise": mode.noise,
        "blocks": mode.factor.blocks,
        "left": mode.factor.left,
        "right": mode.factor.right,
        "timing": mode.timing.knots,
    }
    for index, reference in enumerate(mode.space.references):
        arrays |= {f"reference{index}": reference.coefficients, f"first{index}": reference.first}
    arrays |= {f"flips{index}": flips for index, flips in enumerate(mode.space.flips)}
    arrays |= {f"parameter_{name}": values for name, values in mode.parameters.items()}
    write_arrays(group, arrays)
    facts = {"weight": mode.weight, "timed": mode.timed, "members": mode.members}
    write_facts(group, {**facts, "choices": dict(mode.choices)})
    if mode.framing:
        _write_framing(group.create_group("frames"), mode.framing)


def _write_framing(group: Any, framing: TaskParameters) -> None:
    scenes = {"home": np.hstack(framing.home), "scene": np.hstack(framing.scene)}
    write_arrays(group, scenes | framing.views._asdict())
    channels = {key: value for key, value in vars(framing.channels).items() if key != "layout"}
    write_facts(group, {"names": framing.names, "channels": channels})


def _read_mode(group: Any, layout: Layout) -> Mode:
    n_coordinates = len(layout.plain) + 3 * len(layout.rotations)
    mean = read_array(group, "mean", (None, n_coordinates))
    size, facts = len(mean), read_facts(group)
    references = tuple(
        MeanRotation(
            read_array(group, f"reference{index}", (size, 4)),
            read_array(group, f"first{index}", (len(rotation.columns),)),
        )
        for index, rotation in enumerate(layout.rotations)
    )
    flips = tuple(
        read_array(group, f"flips{index}", (None,)) for index in range(len(layout.switches))
    )
    blocks = read_array(group, "blocks", (n_coordinates, size, None))
    left = read_array(group, "left", (n_coordinates, size, None))
    right = read_array(group, "right", (left.shape[2], None))
    knots = read_array(group, "timing", (None, 4))
    require(
        group,
        size >= 4 and n_coordinates > 0 and right.shape[1] >= blocks[:, 0].size,
        len(knots) > 1 and (np.diff(knots[:, :2], axis=0) > 0).all(),
        not knots[:1, :2].any() and np.allclose(knots[-1:, 1], 1.0),
        0 < facts["weight"] <= 1 and all(type(index) is int for index in facts["members"]),
        all(np.linalg.norm(each.coefficients, axis=1).min() > 1e-3 for each in references),
    )
    space = TangentSpace(layout, Basis(size - 3), references, flips)
    return Mode(
        space,
        mean,
        read_array(group, "scale", (n_coordinates,)),
        Factor(blocks, left, right),
        read_array(group, "noise", (n_coordinates,)),
        TimeLaw(knots),
        timed=bool(facts["timed"]),
        weight=facts["weight"],
        members=tuple(facts["members"]),
        parameters={
            name.removeprefix("parameter_"): read_array(group, name)
            for name in group
            if name.startswith("parameter_")
        },
        choices=dict(facts["choices"]),
        framing=_read_framing(member(group, "frames"), space) if "frames" in group else None,
    )


def _read_framing(group: Any, space: TangentSpace) -> TaskParameters:
    facts, layout = read_facts(group), space.layout
    names, found = tuple(map(str, facts["names"])), facts["channels"]
    channels = PoseChannels(layout, **found | {"position": tuple(found["position"])})
    n_dims, steps = len(channels.position), (len(names), len(space.basis.grid))
    home, scene = (
        Poses(*np.split(read_array(group, name, (len(names), n_dims + 4)), [n_dims], axis=1))
        for name in ("home", "scene")
    )
    shapes = {"points": (n_dims,), "precision": (n_dims, n_dims), "turns": (4,), "shares": ()}
    views = FrameGaussians(
        **{name: read_array(group, name, steps + shape) for name, shape in shapes.items()}
    )
    turns = np.vstack([home.turn, scene.turn, *views.turns])
    require(
        group,
        len(names) > 0 and n_dims in (2, 3) and channels.period in PERIODS.values(),
        all(type(c) is int and c in layout.plain for c in channels.plain),
        channels.rotation is None or layout.rotations[channels.rotation].columns,
        np.allclose(np.linalg.norm(turns, axis=1), 1.0) and (views.shares > 0).all(),
        (np.linalg.eigvalsh(views.precision) > 0).all(),
    )
    return TaskParameters(names, channels, home, scene, views)
