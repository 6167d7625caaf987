"""Task parameters as plain arrays in a group of the model file."""

from collections.abc import Mapping
from itertools import starmap
from typing import Any

import numpy as np

from lfd.arrays import Array
from lfd.files import read_array, read_metadata, require, write_arrays, write_metadata
from lfd.model.attachments import WORLD, Attachment, Manipulation, Symmetry
from lfd.model.tangent_space import TangentSpace
from lfd.model.task_parameters import FrameGaussians, TaskParameters, TopSpeeds
from lfd.motion import Layout, transforms
from lfd.motion.pose_channels import PoseChannels

_GAUSSIANS = ("points", "precision", "turns", "shares")
_SHAPES = {"placed": (4, 4), "reach": (None,), "held": (None, 4, 4)}


def write_frames(group: Any, framing: TaskParameters) -> None:
    """Write task parameters into an empty HDF5 group."""
    arrays = dict(zip(_GAUSSIANS, framing.gaussians, strict=True))
    arrays |= {"home": framing.home, "scene": framing.scene, "drift": framing.drift}
    arrays["tools"] = np.array([each.tool for each in framing.attachments])
    for index, each in enumerate(framing.manipulations):
        arrays |= {f"{name}{index}": getattr(each, name) for name in _SHAPES}
    write_arrays(group, arrays)
    metadata = {
        "names": framing.names,
        "starts": framing.starts,
        "pace": framing.pace,
        "channels": _columns(framing.channels),
        "sources": {name: [s.layout.to_dict(), _columns(s)] for name, s in framing.sources.items()},
        "attachments": [
            [*each[:3], each.symmetry._asdict(), each.twin] for each in framing.attachments
        ],
        "manipulations": [
            {key: value for key, value in each._asdict().items() if key not in _SHAPES}
            for each in framing.manipulations
        ],
    }
    write_metadata(group, metadata)


def read_frames(group: Any, space: TangentSpace, version: int) -> TaskParameters:
    """What ``write_frames`` wrote. In version 1, each frame had one plain attachment."""
    metadata = read_metadata(group)
    names = tuple(map(str, metadata["names"]))
    channels = _channels(group, space.layout, metadata["channels"])
    n_frames, n_dims = len(names), len(channels.position)
    if version == 1:
        tables = (read_array(group, name, (n_frames, n_dims + 4)) for name in ("home", "scene"))
        home, scene = (transforms.from_pose(each[:, :n_dims], each[:, n_dims:]) for each in tables)
        attachments, drift = tuple(map(Attachment, range(n_frames))), np.zeros((n_frames, 2, 3))
        starts = {"start"} & {*names}
        metadata |= {"manipulations": [], "sources": {}, "pace": None, "starts": starts}
    else:
        home, scene = (read_array(group, name, (n_frames, 4, 4)) for name in ("home", "scene"))
        drift = read_array(group, "drift", (n_frames, None, 3))
        tools = read_array(group, "tools", (None, 4, 4))
        attachments = tuple(starmap(_attachment, zip(metadata["attachments"], tools, strict=True)))
    manipulations = tuple(
        Manipulation(
            **each,
            **{key: read_array(group, f"{key}{index}", shape) for key, shape in _SHAPES.items()},
        )
        for index, each in enumerate(metadata["manipulations"])
    )
    steps = len(attachments), len(space.basis.grid)
    shapes = zip(_GAUSSIANS, [(n_dims,), (n_dims, n_dims), (4,), ()], strict=True)
    gaussians = FrameGaussians(*(read_array(group, name, steps + shape) for name, shape in shapes))
    sources = {
        n: _channels(group, Layout.from_dict(layout), found)
        for n, (layout, found) in metadata["sources"].items()
    }
    framing = TaskParameters(
        names=names,
        channels=channels,
        home=home,
        scene=scene,
        gaussians=gaussians,
        attachments=attachments,
        manipulations=manipulations,
        drift=drift,
        starts=tuple(metadata["starts"]),
        sources=sources,
        pace=metadata["pace"] and TopSpeeds(*metadata["pace"]),
    )
    _check(group, framing)
    return framing


def _attachment(fields: list[Any], tool: Array) -> Attachment:
    frame, after, carrying, symmetry, twin = fields
    symmetry = Symmetry(**symmetry | {"spins": tuple(map(float, symmetry["spins"]))})
    return Attachment(frame, after, carrying, symmetry, tool, twin)


def _check(group: Any, framing: TaskParameters) -> None:
    """Refuse what a damaged file holds, and placing would trip over."""
    attachments, manipulations, pace = framing.attachments, framing.manipulations, framing.pace
    gaussians, n_frames = framing.gaussians, len(framing.names)
    require(
        group,
        len(attachments) > 0 and framing.drift.shape[1] > 1,
        {*framing.sources, *framing.starts} <= {*framing.names},
        _is_rigid(framing.home) and _is_rigid(framing.scene) and (gaussians.shares > 0).all(),
        np.allclose(np.linalg.norm(gaussians.rotations, axis=2), 1.0),
        (np.linalg.eigvalsh(gaussians.precision) > 0).all(),
        all(_is_linked(i, each, manipulations, n_frames) for i, each in enumerate(attachments)),
        all(
            0 <= each.retry <= each.begin < each.end <= 1
            and each.tolerance > 0
            and len(each.reach) > 1
            and _are_indices(n_frames, each.frame)
            and _are_indices(len(attachments), each.source, each.target)
            for each in manipulations
        ),
        pace is None or (min(pace[:2]) > 0 <= pace.angular and np.isfinite(pace).all()),
    )


def _columns(channels: PoseChannels) -> dict[str, Any]:
    return {key: getattr(channels, key) for key in ("position", "rotation", "heading", "period")}


def _channels(group: Any, layout: Layout, found: Mapping[str, Any]) -> PoseChannels:
    channels = PoseChannels(layout, **{**found, "position": tuple(found["position"])})
    require(
        group,
        len(channels.position) in (2, 3) and 0 < channels.period < np.inf,
        all(type(column) is int and column in layout.plain for column in channels.plain),
        channels.rotation is None or _are_indices(len(layout.rotations), channels.rotation),
    )
    return channels


def _is_rigid(poses: Array) -> bool:
    return np.allclose(
        poses @ transforms.inverse(poses), np.eye(4), atol=1e-6 * (1 + np.abs(poses).max())
    )


def _is_linked(
    index: int, attachment: Attachment, manipulations: tuple[Manipulation, ...], n_frames: int
) -> bool:
    """Whether it refers only to what exists, and to attachments before it."""
    frame, after, carrying, (axis, spins, facing, free, flip), _, twin = attachment
    return (
        _are_indices(n_frames, 0 if frame == WORLD else frame, facing or 0)
        and _are_indices(3, axis, free or 0, flip or 0)
        and 0 < len(spins) <= 12
        and bool(np.isfinite(spins).all())
        and (twin is None or _are_indices(index, twin))
        and (after is None or manipulations[after].target < index)
        and (carrying is None or manipulations[carrying].source < index)
    )


def _are_indices(size: int, *values: Any) -> bool:
    return all(type(value) is int and 0 <= value < size for value in values)
