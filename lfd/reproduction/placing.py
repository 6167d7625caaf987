"""A skill that was learned with frames, moved to a new scene."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from lfd.arrays import Array, Indices
from lfd.errors import LfdError, Option
from lfd.model import Mode
from lfd.model.attachments import Bases
from lfd.model.factor import Factor
from lfd.model.tangent_space import MeanRotation
from lfd.model.task_parameters import FrameGaussians, TaskParameters, weighted_rotation
from lfd.motion import quaternions, transforms
from lfd.primitives import MovementPrimitive, check_skill
from lfd.reproduction.composition import rescale

_DISAGREEMENT = 0.1  # of the motion's size: frames that disagree by this much make a route unlikely
_PLACERS: WeakKeyDictionary[Mode, Placer] = WeakKeyDictionary()


def place(skill: MovementPrimitive, frames: Mapping[str, Any]) -> MovementPrimitive:
    """The primitive for a new scene: the product of what each frame expects of the motion.

    Args:
        frames: A ``Frame`` by name, or values under the demos' own channel names. A frame that is
            left out stands at its demonstrated mean.
    """
    check_skill(skill, "place")
    placers = [Placer.of(mode) for mode in skill.modes]
    seen = placers[0].framing.read(frames)
    placed = []
    for placer in placers:
        framing, scene = placer.framing, placer.framing.home.copy()
        for name, frame in seen.items():
            scene[framing.names.index(name)] = frame.transform
        framing.channels.check(scene)
        placed.append(placer.place(scene))
    if len(placed) == 1:
        return MovementPrimitive(tuple(placed))
    # A route is likelier in scenes like those it was shown in, where its frames agree.
    size = max(placer.mode.scale[placer.position].max() for placer in placers) or 1.0
    disagreements = [[_disagreement(mode) for mode in modes] for modes in (skill.modes, placed)]
    before, after = np.log1p(np.array(disagreements) / (_DISAGREEMENT * size) ** 2)
    logs = np.log(skill.mode_weights) + 2 * (before - after)
    even = [replace(mode, weight=1.0) for mode in placed]
    # Rounded, so that routes which tie in one scene tie again whenever the skill returns to it.
    return MovementPrimitive.weighted(even, np.round(logs - logs.max(), 10))


class Placer:
    """One mode, with all worked out beforehand that does not depend on the next scene.

    Attributes:
        position: The coordinates of the tool's position.
        gaussians: Each attachment's, in the mode's present scene.
    """

    def __init__(self, mode: Mode) -> None:
        if not mode.framing:
            raise LfdError(
                "This skill has no frames to place. Learn it with ",
                Option("frames", python="fit(demos, frames=...)", command="fit"),
                ", and place it before it is blended or chained.",
            )
        self.framing, self.channels = mode.framing, mode.framing.channels
        plain, every = mode.space.layout.plain, np.arange(len(mode.scale))
        self.position = np.array([plain.index(column) for column in self.channels.position])
        self._forces = [
            np.array([*map(plain.index, each)]) for each in mode.space.layout.force_vectors
        ]
        self._vectors = [self.position, *self._forces]
        if self.channels.rotation is not None:
            self._vectors.append(every[mode.space.tangent(self.channels.rotation)])
        scale = mode.scale.copy()
        for group in self._vectors:  # axes that mix must share one scale
            scale[group] = scale[group].max()
        self.mode = rescale(mode, scale)
        self._values = mode.path.position(mode.basis.grid)
        self.gaussians = self.framing.gaussians.around(*self.channels.read(self._values))
        self._undo = Bases(*map(transforms.inverse, self.framing.bases))

    @staticmethod
    def of(mode: Mode) -> Placer:
        """The mode's own, made once."""
        if (placer := _PLACERS.get(mode)) is None:
            placer = _PLACERS[mode] = Placer(mode)
        return placer

    def place(self, scene: Array) -> Mode:
        """The mode in a scene. Its covariance is turned only when it is first used."""
        bases, mode = self.framing.find_bases(scene), self.mode
        mean, rotations = self.mean(bases)
        changes: dict[str, Any] = {"mean": mean, "parameters": {}}
        if (index := self.channels.rotation) is not None and rotations is not None:
            orientation = mode.space.layout.rotations[index]
            references = list(mode.space.references)
            first = orientation.from_quaternion(rotations[0], self._values[0, orientation.columns])
            references[index] = MeanRotation(mode.basis.project(rotations), first)
            changes["space"] = replace(mode.space, references=tuple(references))
            mean[:, mode.space.tangent(index)] = 0.0
        if not np.array_equal(bases.poses[:, :3, :3], self.framing.bases.poses[:, :3, :3]):
            changes["factor"] = Factor.deferred(partial(self._rotate_factor, bases))
            if mode.lead is not None:
                changes["lead"] = self._rotate(mode.lead, self._vectors, bases)
            if mode.history:
                changes["history"] = mode.history._replace(weights=self._rotate_rows(bases))
        if (pace := self.framing.pace) and not mode.timed and not mode.cycle:
            lead = changes.get("lead", mode.lead)
            measured = (mean if lead is None else mean - lead)[:, self.position]
            changes["timing"] = pace.time_law(
                mode.basis.grid, mode.basis.on_grid(measured), rotations
            )
        space = changes.get("space", mode.space)
        changes["framing"] = TaskParameters.deferred(
            partial(self._reframe, scene, bases, space, mean)
        )
        return replace(mode, **changes)

    def mean(self, bases: Bases) -> tuple[Array, Array | None]:
        """The coefficients with the plain channels placed, and the orientation on the grid."""
        channels, basis, mean = self.channels, self.mode.basis, self.mode.mean.copy()
        motions, grasps = bases.poses @ self._undo.poses, self._undo.grasps @ bases.grasps
        n_dims, rotations = len(self.position), None
        if self._is_isotropic or not transforms.is_rotated(motions):
            mean[:, self.position] = (self._linear @ motions[:, :n_dims].ravel()).reshape(
                -1, n_dims
            )
            if (shifts := transforms.origin(grasps)).any():
                mean[:, self.position] += self._shift(motions, shifts)
        else:
            points, rotations = self._move(bases).product()
            mean[:, self.position] = points[0] + basis.project(points - points[0])
        if channels.oriented and rotations is None:
            left, right = quaternions.from_matrix(np.array([motions, grasps])[:, :, None, :3, :3])
            sandwich = quaternions.multiply(quaternions.multiply(left, np.eye(4)), right)
            turned = self.gaussians.rotations @ sandwich
            rotations = weighted_rotation(turned, self.gaussians.shares)
        if channels.heading is not None and rotations is not None:
            heading = channels.write(self._values, self._values[:, channels.position], rotations)
            column = self.mode.space.layout.plain.index(channels.heading)
            mean[:, column] = basis.project(heading[:, channels.heading])
        return (self._rotate(mean, self._forces, bases) if self._forces else mean), rotations

    @cached_property
    def reference(self) -> Array:
        """The rotation about which the mode's orientation varies, on the grid."""
        return self.mode.space.reference(self.channels.rotation or 0, self.mode.basis.grid)

    @cached_property
    def _is_isotropic(self) -> bool:
        """Whether every precision is the same on all axes, and so does not turn with its frame."""
        precision = self.gaussians.precision
        uneven = precision - precision[..., :1, :1] * np.eye(len(self.position))
        return bool(np.abs(uneven).max() <= 1e-12 * precision.max())

    @cached_property
    def _gains(self) -> Array:
        """``(Σ Λ)⁻¹ Λ``, shape (n_attachments, n_steps, n_dims, n_dims)."""
        precision = self.gaussians.precision
        return np.asarray(np.linalg.inv(precision.sum(axis=0)) @ precision)

    @cached_property
    def _linear(self) -> Array:
        """The position's coefficients as a linear map of the motions, while the gains stay."""
        points = transforms.from_pose(self.gaussians.points)[..., 3]
        terms = self.mode.basis.project(np.einsum("asij,ask->siajk", self._gains, points))
        return terms.reshape(len(terms) * len(self.position), -1)

    @cached_property
    def _tool_axes(self) -> Array:
        """For each attachment, the coefficients of its gain times the tool's axes."""
        axes = quaternions.to_matrix(self.gaussians.rotations)[:, :, : len(self.position)]
        return self.mode.basis.project((self._gains @ axes).swapaxes(0, 1)).swapaxes(0, 1)

    def _shift(self, motions: Array, shifts: Array) -> Array:
        """What grasp offsets add to the position's coefficients."""
        each, n_dims = (self._tool_axes @ shifts[:, None, :, None])[..., 0], len(self.position)
        if self.channels.oriented:
            each = each @ motions[:, :n_dims, :n_dims].swapaxes(1, 2)
        return np.asarray(each.sum(axis=0))

    def _move(self, bases: Bases) -> FrameGaussians:
        motions, grasps = bases.poses @ self._undo.poses, self._undo.grasps @ bases.grasps
        moved = self.gaussians.transform(motions)
        if not self.channels.oriented:
            moved = moved._replace(rotations=self.gaussians.rotations)
        return moved.offset(grasps)

    def _reframe(self, scene: Array, bases: Bases, space: Any, mean: Array) -> TaskParameters:
        values = replace(self.mode, space=space, mean=mean).path.position(space.basis.grid)
        gaussians = self._move(bases).relative_to(*self.channels.read(values))
        return replace(self.framing, scene=scene, gaussians=gaussians)

    @cached_property
    def _home(self) -> tuple[Array, Array]:
        """What undoes the mean scene's bases, and the rotation from there to the present scene."""
        undo = transforms.inverse(self.framing.find_bases(self.framing.home).poses)
        return undo, quaternions.inverse(
            self.gaussians.local_rotation(self.framing.bases.poses @ undo)
        )

    def _rotation(self, bases: Bases) -> Array:
        """How the surroundings of each step of the grid turn, shape (n_steps, 3, 3)."""
        undo, back = self._home
        after = self.gaussians.local_rotation(bases.poses @ undo)
        return quaternions.to_matrix(quaternions.multiply(after, back))

    def _rotate(self, coefficients: Array, groups: list[Indices], bases: Bases) -> Array:
        basis, matrices, rotated = self.mode.basis, self._rotation(bases), coefficients.copy()
        for group in groups:
            curves = basis.evaluate(coefficients[:, group], basis.grid)[..., None]
            rotated[:, group] = basis.project(
                (matrices[:, : len(group), : len(group)] @ curves)[..., 0]
            )
        return rotated

    def _rotate_factor(self, bases: Bases) -> Factor:
        factor, matrices = self.mode.factor, self._rotation(bases)
        for group in self._vectors:
            if self.mode.scale[group].any():
                factor = factor.mixed(
                    self.mode.basis, group, matrices[:, : len(group), : len(group)]
                )
        return factor

    def _rotate_rows(self, bases: Bases) -> Array:
        """The weights of the rows that the mode was conditioned on."""
        seen = self.mode.observed
        matrices = self._rotation(bases)[self.mode.basis.grid[:-1].searchsorted(seen.phase)]
        weights = seen.weights.copy()
        for group in self._vectors:
            own = matrices[:, : len(group), : len(group)]
            weights[:, group] = (own @ weights[:, group, None])[..., 0]
        return weights


def _disagreement(mode: Mode) -> float:
    """How far apart the frames expect the tool, and stand from their mean, as a mean square."""
    framing = Placer.of(mode).framing
    moved = transforms.origin(framing.scene - framing.home).var(axis=0).sum()
    return float(framing.gaussians.points.var(axis=0).sum(axis=1).mean() + moved)
