"""Modes of different skills on common terms, so that they can be combined."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from lfd.arrays import Array, Mask, read_only
from lfd.errors import LfdError, Option, listed
from lfd.model import Mode, SplinePath
from lfd.model.tangent_space import MeanRotation, TangentSpace
from lfd.motion import Layout
from lfd.motion.spline import Basis
from lfd.primitives import MovementPrimitive

MAX_SKILLS = 16
_TRACE = 1e-3  # of its spread that a constant coordinate keeps, so that requests can still move it


def rescale(mode: Mode, scale: Array) -> Mode:
    """The same distribution, with its factor in other units."""
    ratio = np.divide(mode.scale, scale, out=np.ones_like(scale), where=scale > 0)
    ratio[ratio == 0] = _TRACE
    factor = mode.factor.scaled(ratio)
    return replace(mode, scale=scale, factor=factor, noise=mode.noise * ratio)


def match_skills(skills: Iterable[MovementPrimitive], verb: str) -> list[list[Mode]]:
    """Each skill's modes, all with the first skill's order of channels."""
    several = list(skills) if isinstance(skills, Iterable) else []
    if not several or not all(isinstance(skill, MovementPrimitive) for skill in several):
        raise LfdError(f"{verb} takes a list of fitted skills, not {skills!r:.80}.")
    if len(several) > MAX_SKILLS:
        raise LfdError(f"{verb} was given {len(several)} skills; the limit is {MAX_SKILLS}.")
    layout = _common_layout([skill.layout for skill in several])
    return [[_in_layout(mode, layout) for mode in skill.modes] for skill in several]


def unify_scales(modes: Sequence[Mode]) -> list[Mode]:
    """The modes with the largest of their scales."""
    scale = np.max([mode.scale for mode in modes], axis=0)
    return [rescale(mode, scale) for mode in modes]


def shift_turns(mode: Mode, gap: Array) -> Mode:
    """With each wrapping angle moved by the whole turns nearest to its coordinate's ``gap``."""
    layout, mean = mode.space.layout, mode.mean.copy()
    for column, period in layout.periods.items():
        coordinate = layout.plain.index(column)
        mean[:, coordinate] += period * np.rint(gap[coordinate] / period)
    return replace(mode, mean=mean)


def project_mean(
    like: TangentSpace,
    basis: Basis,
    plain: Array,
    rotations: Sequence[Array],
    flips: Iterable[Array],
) -> tuple[TangentSpace, Array]:
    """A tangent space and the mean's coefficients, from a path's values on the basis' grid."""
    references = tuple(
        MeanRotation(basis.project(curve), rotation.from_quaternion(curve[0], old.first))
        for rotation, old, curve in zip(
            like.layout.rotations, like.references, rotations, strict=True
        )
    )
    mean = np.zeros((basis.size, like.n_coordinates))
    mean[:, : plain.shape[1]] = plain[0] + basis.project(plain - plain[0])
    return TangentSpace(like.layout, basis, references, tuple(flips)), mean


def with_lead(
    mode: Mode, parts: Sequence[Mode], combine: Callable[[list[SplinePath]], Array]
) -> Mode:
    """The mode with the parts' leads, combined into values on its grid. A part without has none."""
    spreads = [part.lead_std for part in parts if part.lead_std is not None]
    if not spreads:
        return mode
    leads = [SplinePath(p.space, 0 * p.mean if p.lead is None else p.lead) for p in parts]
    return replace(mode, lead=mode.basis.project(combine(leads)), lead_std=np.max(spreads, axis=0))


def flips_of(phases: Array, high: Mask) -> Array:
    """A switch's flips, from whether it is high after each of the rising phases, the first 0."""
    changes = np.diff(high, prepend=False)
    return read_only(np.append(-1.0, phases[1:])[changes])


def is_high(flips: Array, phase: Array) -> Mask:
    """The reverse of ``flips_of``."""
    high: Mask = np.searchsorted(flips, phase, side="right") % 2 == 1
    return high


def _rotations(layout: Layout) -> list[tuple[object, ...]]:
    return [
        (tuple(layout.names[column] for column in each.columns), each.form)
        for each in layout.rotations
    ]


def _common_layout(layouts: Sequence[Layout]) -> Layout:
    """A channel wraps or is a switch if it showed that in any of the skills."""
    first = layouts[0]
    periods: dict[int, float] = {}
    switches: dict[int, tuple[float, float]] = {}
    for number, layout in enumerate(layouts, 1):
        if set(layout.names) != set(first.names):
            raise LfdError(
                f"Skill {number} has the channels {listed(layout.names)}, but skill 1 has "
                f"{listed(first.names)}. Learn them on the same channels, with the same names."
            )
        if set(_rotations(layout)) != set(_rotations(first)):
            raise LfdError(
                f"Skills 1 and {number} disagree on which channels are a rotation. Declare the "
                "same ",
                Option("kinds"),
                " for both.",
            )
        column = [first.names.index(name) for name in layout.names]
        periods |= {column[own]: period for own, period in layout.periods.items()}
        for own, (low, high) in layout.switches.items():
            known = switches.get(column[own], (low, high))
            switches[column[own]] = min(low, known[0]), max(high, known[1])
    grippers = {first.names.index(each.names[c]) for each in layouts for c in each.grippers}
    switches = dict(sorted(switches.items()))
    return replace(first, periods=periods, switches=switches, grippers=tuple(sorted(grippers)))


def _in_layout(mode: Mode, layout: Layout) -> Mode:
    space, own = mode.space, mode.space.layout
    if own == layout:
        return mode
    column = [own.names.index(name) for name in layout.names]
    order = [_rotations(own).index(key) for key in _rotations(layout)]
    coordinates = [own.plain.index(column[plain]) for plain in layout.plain]
    references = []
    for rotation, index in zip(layout.rotations, order, strict=True):
        coordinates += range(space.n_coordinates)[space.tangent(index)]
        first = space.references[index].first * own.rotations[index].unit / rotation.unit
        references.append(space.references[index]._replace(first=first))
    flips = tuple(_as_switch(mode, column[at], levels) for at, levels in layout.switches.items())
    kept = np.array(coordinates)
    return replace(
        mode,
        space=TangentSpace(layout, mode.basis, tuple(references), flips),
        mean=mode.mean[:, kept],
        scale=mode.scale[kept],
        factor=mode.factor.selected(kept),
        noise=mode.noise[kept],
        history=mode.observed._replace(weights=mode.observed.weights[:, kept]),
        lead=None if mode.lead is None else mode.lead[:, kept],
        lead_std=None if mode.lead_std is None else mode.lead_std[kept],
        parameters={},
        framing=None,
    )


def _as_switch(mode: Mode, column: int, levels: tuple[float, float]) -> Array:
    """A channel's flips between these levels. A gripper that never moved was learned as plain."""
    layout = mode.space.layout
    phases = np.unique(np.concatenate([mode.basis.grid, *mode.space.flips]).clip(0.0, 1.0))
    values = mode.path.position(phases)[:, column]
    if np.abs(values[:, None] - levels).min(axis=1).max() > 0.1 * (levels[1] - levels[0]):
        raise LfdError(
            f"{layout.names[column]} is a switch between {levels[0]:g} and {levels[1]:g} in one "
            f"skill, but takes values from {values.min():g} to {values.max():g} in another. Give "
            "it the same values in both, or declare it plain with ",
            Option("kinds"),
            ".",
        )
    return flips_of(phases, values > sum(levels) / 2)
