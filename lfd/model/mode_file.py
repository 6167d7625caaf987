"""A mode as plain arrays in a group of the model file."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from lfd.files import member, read_array, read_metadata, require, write_arrays, write_metadata
from lfd.model.cycle import Cycle
from lfd.model.factor import Factor
from lfd.model.frames_file import read_frames, write_frames
from lfd.model.migration import recover_observations
from lfd.model.mode import Mode, Prior
from lfd.model.observations import Observations
from lfd.model.tangent_space import MeanRotation, TangentSpace
from lfd.motion import Keypoint, Layout
from lfd.motion.spline import Basis
from lfd.motion.timing import TimeLaw

VERSION = 2


def write_mode(group: Any, mode: Mode) -> None:
    """Write a mode into an empty HDF5 group."""
    arrays = {
        "breaks": mode.basis.breaks,
        "mean": mode.mean,
        "scale": mode.scale,
        "noise": mode.noise,
        "blocks": mode.factor.blocks,
        "left": mode.factor.left,
        "right": mode.factor.right,
        "demos": mode.factor.demos,
        "timing": mode.timing.knots,
        "observed": np.column_stack(mode.observed),
    }
    for index, reference in enumerate(mode.space.references):
        arrays |= {f"reference{index}": reference.coefficients, f"first{index}": reference.first}
    arrays |= {f"flips{index}": flips for index, flips in enumerate(mode.space.flips)}
    arrays |= {f"parameter_{name}": values for name, values in mode.parameters.items()}
    metadata = {
        "weight": mode.weight,
        "members": mode.members,
        "choices": dict(mode.choices),
        "keypoints": [asdict(keypoint) for keypoint in mode.keypoints],
    }
    if mode.lead is not None and mode.lead_std is not None:
        arrays |= {"lead": mode.lead, "lead_std": mode.lead_std}
    if mode.cycle:
        metadata["cycle"] = asdict(mode.cycle)
    if mode.prior and mode.unconditioned is not mode:
        arrays["prior_mean"] = mode.prior.mean
        metadata["prior"] = [mode.prior.n_shared, mode.prior.n_observed]
    write_arrays(group, arrays)
    write_metadata(group, metadata)
    if mode.framing:
        write_frames(group.create_group("frames"), mode.framing)


def read_mode(group: Any, layout: Layout, version: int) -> Mode:
    """What ``write_mode`` wrote, in a version of the format. Parts that clash raise ValueError."""
    n_coordinates = len(layout.plain) + 3 * len(layout.rotations)
    mean = read_array(group, "mean", (None, n_coordinates))
    size, metadata = len(mean), read_metadata(group)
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
    if version == 1:
        breaks, demos = np.linspace(0.0, 1.0, size - 2), np.zeros(right.shape[1])
    else:
        breaks = read_array(group, "breaks", (size - 2,))
        demos = read_array(group, "demos", (right.shape[1],))
    require(
        group,
        len(breaks) > 1 and (np.diff(breaks) > 0).all() and breaks[[0, -1]].tolist() == [0, 1],
        n_coordinates > 0 and right.shape[1] >= blocks[:, 0].size,
        len(knots) > 1 and (np.diff(knots[:, :2], axis=0) > 0).all(),
        not knots[:1, :2].any() and np.allclose(knots[-1:, 1], 1.0),
        0 < metadata["weight"] <= 1 and all(type(index) is int for index in metadata["members"]),
        all(np.linalg.norm(each.coefficients, axis=1).min() > 1e-3 for each in references),
    )
    space = TangentSpace(layout, Basis(breaks), references, flips)
    mode = Mode(
        space,
        mean,
        read_array(group, "scale", (n_coordinates,)),
        Factor(blocks, left, right, demos),
        read_array(group, "noise", (n_coordinates,)),
        TimeLaw(knots),
        weight=metadata["weight"],
        members=tuple(metadata["members"]),
        parameters={
            name.removeprefix("parameter_"): read_array(group, name)
            for name in group
            if name.startswith("parameter_")
        },
        choices=dict(metadata["choices"]),
        framing=read_frames(member(group, "frames"), space, version) if "frames" in group else None,
    )
    if "lead" in group:
        spread = read_array(group, "lead_std", (n_coordinates,))
        mode = replace(mode, lead=read_array(group, "lead", mean.shape), lead_std=spread)
    if version == 1:
        return replace(mode, history=recover_observations(mode, bool(metadata["timed"])))
    mode = replace(mode, keypoints=_read_keypoints(group, metadata["keypoints"]))
    if "cycle" in metadata:
        mode = replace(mode, cycle=Cycle(**metadata["cycle"]))
        require(group, bool(mode.cycle and mode.cycle.is_valid))
    return _with_history(group, mode, metadata.get("prior"))


def _read_keypoints(group: Any, stored: list[Any]) -> tuple[Keypoint, ...]:
    keypoints = [Keypoint(**each | {"channels": tuple(each["channels"])}) for each in stored]
    require(
        group,
        all(0 <= each.phase <= each.until <= 1 for each in keypoints),
        (np.diff([each.phase for each in keypoints]) >= 0).all(),
        all(type(each.kind) is str and isinstance(each.frame, str | None) for each in keypoints),
    )
    return tuple(keypoints)


def _with_history(group: Any, mode: Mode, counts: list[int] | None) -> Mode:
    table = read_array(group, "observed", (None, len(mode.scale) + 5))
    phase, (order, value, std, timed) = table[:, 0], table[:, -4:].T
    require(
        group, (abs(phase - 0.5) <= 0.5).all(), np.isin(order, range(4)).all(), (std >= 0).all()
    )
    seen = Observations(phase, table[:, 1:-4], order.astype(np.intp), value, std, timed > 0)
    prior = None
    if counts is not None:
        n_shared, n_observed = counts
        require(group, n_shared in range(len(mode.factor.right) + 1), n_observed in range(len(std)))
        mean = read_array(group, "prior_mean", mode.mean.shape)
        prior = Prior(mean, int(n_shared), int(n_observed), (mode.mean, mode.factor))
    return replace(mode, history=seen, prior=prior)
