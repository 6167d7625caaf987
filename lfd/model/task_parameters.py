"""Task parameters (TP-GMM; Calinon, 2016): a Gaussian in each frame, and their product."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lfd.arrays import Array, Deferrable, read_only
from lfd.errors import LfdError, unknown
from lfd.model.attachments import Attachment, Bases, Manipulation, ObservedPoses, find_bases
from lfd.motion import Frame, quaternions, transforms
from lfd.motion.pose_channels import PoseChannels
from lfd.motion.resampling import linear
from lfd.motion.timing import TimeLaw

N_SPEED_STEPS = 32  # even steps of phase, over each of which a speed is measured


class FrameGaussians(NamedTuple):
    """One Gaussian over the tool's pose for each attachment and step, in the world's axes.

    Args:
        points: The expected position, shape (n_attachments, n_steps, n_dims).
        precision: Of that position; only its ratios between attachments matter.
        rotations: The expected orientation, shape (n_attachments, n_steps, 4).
        shares: Each one's share in the orientation, shape (n_attachments, n_steps).
    """

    points: Array
    precision: Array
    rotations: Array
    shares: Array

    @property
    def weights(self) -> Array:
        """Each one's share in the position, shape (n_attachments, n_steps)."""
        traces: Array = np.trace(self.precision, axis1=2, axis2=3)
        return np.asarray(traces / traces.sum(axis=0))

    def transform(self, motions: Array) -> FrameGaussians:
        """Each moved by its own rigid motion, shape (n_attachments, 4, 4)."""
        n_dims = self.points.shape[2]
        matrix = motions[:, :n_dims, :n_dims]
        return FrameGaussians(
            self.points @ matrix.swapaxes(1, 2) + motions[:, None, :n_dims, 3],
            matrix[:, None] @ self.precision @ matrix[:, None].swapaxes(2, 3),
            quaternions.multiply(transforms.quaternion(motions)[:, None], self.rotations),
            self.shares,
        )

    def offset(self, grasps: Array) -> FrameGaussians:
        """Each moved in the tool's own axes, by transforms of shape (n_attachments, 4, 4)."""
        if np.abs(grasps - transforms.IDENTITY).max() < 1e-12:
            return self
        shifts = quaternions.to_matrix(self.rotations) @ grasps[:, None, :3, 3:]
        return self._replace(
            points=self.points + shifts[:, :, : self.points.shape[2], 0],
            rotations=quaternions.multiply(self.rotations, transforms.quaternion(grasps)[:, None]),
        )

    def product(self) -> tuple[Array, Array]:
        """The mean of the product of Gaussians, ``(Σ Λ)⁻¹ Σ Λ μ``, and the mean orientation."""
        pull = (self.precision @ (self.points - self.points[0])[..., None]).sum(axis=0)
        points = self.points[0] + np.linalg.solve(self.precision.sum(axis=0), pull)[..., 0]
        return points, weighted_rotation(self.rotations, self.shares)

    def relative_to(self, points: Array, rotations: Array) -> FrameGaussians:
        """As offsets from a motion."""
        offsets = quaternions.multiply(self.rotations, quaternions.inverse(rotations))
        return self._replace(points=self.points - points, rotations=offsets)

    def around(self, points: Array, rotations: Array) -> FrameGaussians:
        """The reverse of ``relative_to``."""
        absolute = quaternions.multiply(self.rotations, rotations)
        return self._replace(points=self.points + points, rotations=absolute)

    def local_rotation(self, motions: Array) -> Array:
        """How far the surroundings of each step turn under these motions, shape (n_steps, 4)."""
        each = np.broadcast_to(transforms.quaternion(motions)[:, None], self.rotations.shape)
        return weighted_rotation(each, self.weights)


class TopSpeeds(NamedTuple):
    """The demos' duration, and the tool's top speeds in them, which no new scene is to exceed."""

    duration: float
    linear: float
    angular: float

    def time_law(self, phase: Array, points: Array, rotations: Array | None) -> TimeLaw:
        """The demonstrated timing, slowed where a path would otherwise be too fast."""
        even = np.linspace(0.0, 1.0, N_SPEED_STEPS + 1)
        curves = [(points, self.linear)]
        if rotations is not None and self.angular:
            curves.append((2 * rotations, self.angular))
        seconds = np.full(N_SPEED_STEPS, self.duration / N_SPEED_STEPS)
        for curve, top in curves:
            way = np.linalg.norm(np.diff(linear(phase, curve, even), axis=0), axis=1)
            seconds = np.maximum(seconds, way / top)
        padded = np.pad(seconds, 1, mode="edge")
        seconds = np.maximum(seconds, (padded[:-2] + padded[2:]) / 2)
        rates = (
            2 / N_SPEED_STEPS / (np.append(seconds[0], seconds) + np.append(seconds, seconds[-1]))
        )
        rates[[0, -1]] = 0.0
        seconds[[0, -1]] *= 2  # from rest, and to rest
        time = np.append(0.0, seconds.cumsum())
        changes = np.gradient(rates, time)
        changes[[0, 1, -2, -1]] = 0.0
        return TimeLaw(np.column_stack([time, even, rates, changes]))


@dataclass(frozen=True, eq=False)
class TaskParameters(Deferrable):
    """How a mode follows its frames.

    Args:
        home: The frames' demonstrated mean, shape (n_frames, 4, 4).
        scene: Where they stand now.
        gaussians: On the basis' grid, relative to the mode's mean. So what conditioning does to
            that mean moves with the frames too.
        drift: How far each frame typically has yet to travel by itself, as on a conveyor, at even
            steps of phase; shape (n_frames, n_steps, 3).
        starts: The frames that are a demo's own start.
        sources: For each frame that was recorded, the channels that held its pose.
        pace: If the robot moves objects. Other skills keep their duration in any scene.
    """

    names: tuple[str, ...]
    channels: PoseChannels
    home: Array
    scene: Array
    gaussians: FrameGaussians
    attachments: tuple[Attachment, ...]
    manipulations: tuple[Manipulation, ...]
    drift: Array
    starts: tuple[str, ...]
    sources: Mapping[str, PoseChannels]
    pace: TopSpeeds | None

    def __post_init__(self) -> None:
        for array in (self.home, self.scene, self.drift, *self.gaussians):
            read_only(array)

    @property
    def frames(self) -> dict[str, Frame]:
        """The present scene."""
        n_dims = len(self.channels.position)
        poses = zip(self.names, self.scene, strict=True)
        return {name: Frame(pose[:n_dims, 3], transforms.matrix(pose)) for name, pose in poses}

    @cached_property
    def bases(self) -> Bases:
        """In the present scene."""
        return self.find_bases(self.scene)

    def find_bases(
        self, scene: Array, observed: ObservedPoses | None = None, near: Bases | None = None
    ) -> Bases:
        """``attachments.find_bases`` for a scene as it stands at phase 0."""
        scene = scene.copy()
        scene[:, :3, 3] += self.drift[:, 0]
        oriented = self.channels.oriented
        return find_bases(self.attachments, self.manipulations, scene, oriented, observed, near)

    def start_frames(self, current: Array) -> dict[str, Frame]:
        """The frames that are a demo's own start, for a robot with these values of all channels."""
        return dict.fromkeys(self.starts, Frame(current[list(self.channels.position)]))

    def read(self, values: Mapping[str, Any]) -> dict[str, Frame]:
        """The frames in a scene of ``Frame``s by name, or of values under the demos' channels.

        A frame that is ``None``, or has a value that is not finite, has not been seen.
        """
        if not isinstance(values, Mapping):
            raise self._not_a_scene(values)
        frames, rest = {}, {}
        for name, value in values.items():
            if name not in self.names:
                rest[name] = value
            elif isinstance(value, Frame):
                frames[name] = self._check(name, value)
            elif value is not None:
                raise self._not_a_scene(values)
        for name, source in self.sources.items() if rest else ():
            if any(channel in rest for channel in source.layout.names):
                frame = source.read_frame(rest)
                frames |= {name: frame} if frame else {}
        for name in rest:  # a whole row of a recording will do, with the tool's own channels
            known = [
                c for each in (self.channels, *self.sources.values()) for c in each.layout.names
            ]
            if name not in known or isinstance(rest[name], Frame):
                raise unknown("frame", name, self.names)
        return frames

    def mentioned(self, values: Mapping[str, Any]) -> set[str]:
        """The frames that a scene has an entry for, whether or not they are seen."""
        channels = ((name, source.layout.names) for name, source in self.sources.items())
        recorded = {name for name, own in channels if not values.keys().isdisjoint(own)}
        return recorded | (values.keys() & self.names)

    def _check(self, name: str, frame: Frame) -> Frame:
        if frame.n_dims != len(self.channels.position):
            raise LfdError(
                f"The frame {name!r} is in {frame.n_dims}-D, but the skill's frames are in "
                f"{len(self.channels.position)}-D."
            )
        return frame

    def _not_a_scene(self, values: object) -> LfdError:
        return LfdError(
            f"A scene is a dict such as {{{self.names[-1]!r}: Frame(origin, rotation)}}, "
            f"not {values!r:.80}."
        )


def weighted_rotation(rotations: Array, weights: Array) -> Array:
    """The weighted mean of continuous curves of quaternions, itself continuous.

    Args:
        rotations: Shape (n_curves, n_steps, 4).
        weights: Shape (n_curves, n_steps), adding up to 1 at each step.
    """
    if len(rotations) == 1:
        return np.asarray(rotations[0])
    # One sign a curve: the short way round from its neighbours, where they share the weight.
    overlap = np.einsum("anq,bnq->ab", *[rotations * (weights[..., None] + 1e-9)] * 2)
    signs = np.ones(len(rotations))
    for curve in range(1, len(rotations)):
        signs[curve] = np.copysign(1.0, overlap[curve, :curve] @ signs[:curve])
    rotations = rotations * signs[:, None, None]
    chord = (weights[..., None] * rotations).sum(axis=0)
    chord /= np.sqrt(quaternions.dot(chord, chord))
    # A step in the tangent space makes the angle, not the chord, follow the weights.
    cosine = quaternions.dot(rotations, chord)
    apart = rotations - cosine * chord
    sine = np.sqrt(quaternions.dot(apart, apart)) + 1e-150
    step = (apart * (weights[..., None] * np.arctan2(sine, cosine) / sine)).sum(axis=0)
    angle = np.sqrt(quaternions.dot(step, step)) + 1e-150
    return np.asarray(np.cos(angle) * chord + np.sin(angle) / angle * step)
