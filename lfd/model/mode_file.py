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
from lfd.model.panel import Panel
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
        "timing": mode.timing.knots,
        **_factor_arrays(mode.factor),
    }
    if mode.history:
        arrays["observed"] = np.column_stack(mode.history)
    for index, reference in enumerate(mode.space.references):
        arrays |= {f"reference{index}": reference.coefficients, f"first{index}": reference.first}
    arrays |= {f"flips{index}": flips for index, flips in enumerate(mode.space.flips)}
    arrays |= {f"parameter_{name}": values for name, values in mode.parameters.items()}
    metadata = {
        "weight": mode.weight,
        "panels": [[p.first, *p.columns.shape[1:], p.n_own] for p in mode.factor.panels],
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
        metadata["prior"] = [mode.prior.rank, mode.prior.n_observed]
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
    knots = read_array(group, "timing", (None, 4))
    even = version == 1
    breaks = np.linspace(0.0, 1.0, size - 2) if even else read_array(group, "breaks", (size - 2,))
    require(
        group,
        len(breaks) > 1 and (np.diff(breaks) > 0).all() and breaks[[0, -1]].tolist() == [0, 1],
        n_coordinates > 0,
        len(knots) > 1 and (np.diff(knots[:, :2], axis=0) > 0).all(),
        not knots[:1, :2].any() and (abs(knots[-1:, 1] - 1) < 1e-5).all(),
        0 < metadata["weight"] <= 1 and all(type(index) is int for index in metadata["members"]),
        all(np.linalg.norm(each.coefficients, axis=1).min() > 1e-3 for each in references),
    )
    space = TangentSpace(layout, Basis(breaks), references, flips)
    mode = Mode(
        space,
        mean,
        read_array(group, "scale", (n_coordinates,)),
        _read_factor(group, n_coordinates, size, metadata.get("panels")),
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
    return _with_history(group, mode, metadata.get("prior")) if "observed" in group else mode


def _factor_arrays(factor: Factor) -> dict[str, Any]:
    """Each panel's columns one after the other, and a table with a column for each entry of z."""
    arrays = {
        "columns": np.concatenate([panel.columns.ravel() for panel in factor.panels]),
        "latent": np.hstack([panel.latent for panel in factor.panels]).astype(np.int32),
        "entries": np.vstack([factor.coupling, factor.demos, factor.right]),
    }
    return arrays | {"left": factor.left} if factor.rank else arrays


def _read_factor(group: Any, n: int, size: int, shapes: list[list[int]] | None) -> Factor:
    """Of ``n`` coordinates; ``shapes`` has each panel's first span, height, width and ``n_own``."""
    left = read_array(group, "left", (n, size, None)) if "left" in group else np.zeros((n, size, 0))
    if shapes is None:  # own columns over the whole basis, and all else in the low-rank term
        own = read_array(group, "blocks", (n, size, None))
        right = read_array(group, "right", (left.shape[2], None))
        entry = np.arange(right.shape[1])
        demos = read_array(group, "demos", entry.shape) if "demos" in group else 0.0 * entry
        require(group, len(entry) >= own[:, 0].size)
        return Factor(Factor.of(own).panels, left, right, entry >= own[:, 0].size, demos)
    first, height, width, n_own = np.array(shapes).T
    entries = read_array(group, "entries", (2 + left.shape[2], None))
    columns = read_array(group, "columns", (n * height @ width,))
    latent = read_array(group, "latent", (n, width.sum())).astype(np.intp)
    require(
        group,
        first.dtype.kind == "i",
        ((first >= 0) & (height > 3) & (first + height <= size)).all(),
        ((n_own >= 0) & (n_own <= width)).all(),
        ((latent >= 0) & (latent < entries.shape[1])).all(),
    )
    panels = []
    for first, height, width, n_own in shapes:
        own, columns = columns[: n * height * width], columns[n * height * width :]
        panels.append(Panel(first, own.reshape(n, height, width), latent[:, :width], n_own))
        latent = latent[:, width:]
    return Factor(tuple(panels), left, entries[2:], entries[0] > 0, entries[1])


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
        rank, n_observed = counts
        require(group, rank in range(mode.factor.rank + 1), n_observed in range(len(std)))
        mean = read_array(group, "prior_mean", mode.mean.shape)
        prior = Prior(mean, int(rank), int(n_observed), (mode.mean, mode.factor))
    return replace(mode, history=seen, prior=prior)
