"""Which frame each step of a task belongs to, and which object the tool carries meanwhile.

An anchor is a phase at which one frame decides: an end, a grasp, or where an object starts or
stops moving. It belongs to the frame in which the demos agree there, and else to the nearest.
Where the robot moves objects, the world is a candidate too, if no frame comes near explaining it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lfd.arrays import Array, Indices
from lfd.learning.aligned_scenes import AlignedManipulation, AlignedScenes
from lfd.learning.frame_weights import prior_weights
from lfd.learning.symmetries import PRECISE, AnchorPoses, Hypothesis, choose_symmetry, misfit
from lfd.model.attachments import WORLD, Attachment, Manipulation
from lfd.motion import Keypoint, transforms

# Lengths are shares of the size of the tool's path.
_WINDOW = np.linspace(-0.12, 0.12, 5)  # the way around an anchor on which the demos are compared
_CLOSE = 0.05  # frames nearer than this to the tool are equally near
_VISIT = 0.15  # a frame that the tool comes this near, away from all anchors, is one too
_DECISIVE = 6.0  # the log-likelihood that admits any other frame
_SLIP = 0.08  # how much further than in any demo a held object may be; twice that if pushed
_SHORT = 0.03  # how much further than the demos' scatter it may end from its place
_EARLY = 0.6  # of the first step's way: what reaching its end along the straight line counts as
_N_SAMPLES = 33  # of what is kept of a manipulation
_LAG = 5  # of those samples, by which a robot may be early or late


class _Role(IntEnum):
    """Why a step is an anchor. Those at one step are taken in this order."""

    START = 0
    SOURCE = 1
    TARGET = 2
    OTHER = 3


class _Candidate(NamedTuple):
    """An attachment with each demo's spin and grasp offset, both of shape (n_demos, 4, 4)."""

    attachment: Attachment
    spins: Array
    grasps: Array


class FrameSelection:
    """The attachments and manipulations of a task, found anchor by anchor.

    Attributes:
        anchors: The step of each, in order, and the index of its attachment.
    """

    def __init__(self, aligned: AlignedScenes, keypoints: Sequence[Keypoint]) -> None:
        self._aligned, self._moves = aligned, aligned.manipulations
        self._chosen: list[_Candidate] = []
        self._sources: dict[int, int] = {}
        self._targets: dict[int, int] = {}
        self._held: dict[int, tuple[Array, Array]] = {}
        self.anchors: list[tuple[int, int]] = []
        for step, role, index in sorted(self._moments(keypoints)):
            self._anchor(step, role, index)
        for frame in set(range(aligned.n_frames)) - {each.frame for each in self.attachments}:
            self._visit(frame)

    @property
    def attachments(self) -> tuple[Attachment, ...]:
        """In the order in which the tool comes to them."""
        return tuple(each.attachment for each in self._chosen)

    def bases(self, steps: Indices) -> Array:
        """Shape (n_attachments, n_demos, n_steps, 4, 4)."""
        return np.array([self._base(each, steps) for each in self._chosen])

    def local(self, tool: Array, bases: Array) -> Array:
        """The tool's poses (n_demos, n_steps, 4, 4) on each base, without the grasp offsets."""
        undone = transforms.inverse(np.array([each.grasps for each in self._chosen]))
        return transforms.inverse(bases) @ tool @ undone[:, :, None]

    @property
    def manipulations(self) -> tuple[Manipulation, ...]:
        """What a player must know of each, to steer its object and to notice its loss."""
        return tuple(map(self._manipulation, range(len(self._moves))))

    def prior(self, way: Array) -> Array:
        """The weights that the anchors alone give, shape (n_steps, n_attachments)."""
        aligned, anchors = self._aligned, sorted(self.anchors)
        # The first step hands over as it nears its end, however long it then hovers there.
        first = next((step for step, index in anchors if index != anchors[0][1]), 0)
        points = transforms.origin(aligned.tool[:, : first + 1] - aligned.tool[:, :1])
        along = np.einsum("dsi,di->s", points, points[:, -1])
        along /= max(along[-1], (_VISIT * aligned.size) ** 2 * len(points))
        ahead = _EARLY * np.maximum.accumulate(along).clip(0, 1) * aligned.arc_length[first]
        way = np.maximum(way, np.interp(way, aligned.arc_length[: first + 1], ahead))
        places = [(aligned.arc_length[step], index) for step, index in anchors]
        return prior_weights(places, way, len(self._chosen))

    def _manipulation(self, index: int) -> Manipulation:
        aligned, move, target = self._aligned, self._moves[index], self._targets[index]
        steps, end = _samples(move), np.array([move.end])
        poses = aligned.moving(move.frame, steps)
        apart = np.linalg.norm(transforms.origin(poses - aligned.tool[:, steps]), axis=2).max(
            axis=0
        )
        apart = sliding_window_view(np.pad(apart, _LAG, mode="edge"), 2 * _LAG + 1).max(axis=1)
        rest = aligned.resting(move.frame, index, end)[:, 0]
        placed = transforms.inverse(self._base(self._chosen[target], end)[:, 0]) @ rest
        scatter = transforms.origin(np.vstack([placed - placed.mean(axis=0), rest - poses[:, -1]]))
        before = max([step for step, _ in self.anchors if step < move.grasp], default=0)
        halfway = aligned.arc_length.searchsorted(aligned.arc_length[[before, move.begin]].mean())
        return Manipulation(
            frame=move.frame,
            begin=float(aligned.phase[move.begin]),
            end=float(aligned.phase[move.end]),
            retry=float(aligned.phase[min(halfway, max(move.grasp - 2, 0))]),
            source=self._sources[index],
            target=target,
            placed=transforms.mean(placed),
            tolerance=float(np.linalg.norm(scatter, axis=1).max() + _SHORT * aligned.size),
            reach=apart + (_SLIP if move.carried else 2 * _SLIP) * aligned.size,
            held=self._held[index][0] if move.carried else np.zeros((0, 4, 4)),
            oriented=self._is_oriented(index),
        )

    def _moments(self, keypoints: Sequence[Keypoint]) -> Iterator[tuple[int, _Role, int]]:
        """Each anchor's step and role, and the index of any manipulation that it belongs to."""
        yield 0, _Role.START, -1
        for index, move in enumerate(self._moves):
            yield move.begin, _Role.SOURCE, index
            yield move.end, _Role.TARGET, index
        for keypoint in keypoints:
            step = self._aligned.step(keypoint.phase)
            if keypoint.holds and not any(s.grasp <= step <= s.end for s in self._moves):
                yield step, _Role.OTHER, -1
        yield len(self._aligned.phase) - 1, _Role.OTHER, -1

    def _anchor(self, step: int, role: _Role, index: int) -> None:
        aligned, last = self._aligned, len(self._aligned.phase) - 1
        own_end = [f for f, end in aligned.ends.items() if step == end % (last + 1)]
        if role is _Role.SOURCE:
            candidates = [self._attach(self._moves[index].frame, step)]
        elif own_end and role is not _Role.TARGET:
            candidates = [self._attach(own_end[0], step)]
        else:
            candidates = self._propose_attachments(step, role is _Role.TARGET)
        best = min(candidates, key=lambda each: self._cost(each, step))
        if role is _Role.TARGET and best is self._chosen[self._sources[index]]:
            best = best._replace(attachment=best.attachment._replace(twin=self._sources[index]))
        self.anchors.append((step, number := self._admit(best)))
        if role is _Role.SOURCE:
            self._sources[index] = number
            if self._moves[index].carried:
                self._held[index] = self._grasp_offsets(index)
        elif role is _Role.TARGET:
            self._targets[index] = number

    def _propose_attachments(self, step: int, placing: bool) -> list[_Candidate]:
        """The present attachment goes on, or another frame takes over, but no object just left."""
        present = [self._chosen[index] for _, index in self.anchors[-1:]]
        if not placing and self.anchors and self.anchors[-1][0] == step:
            return present
        taken = {each.attachment.frame for each in present}
        way, recent = self._aligned.arc_length, _WINDOW[-1] * self._aligned.size
        for index in self._targets:
            just_left = not placing and index == list(self._targets)[-1]
            if just_left or way[step] - way[self._moves[index].end] < recent:
                taken.add(self._moves[index].frame)
        frames = [*range(self._aligned.n_frames), *[WORLD] * bool(self._moves)]
        return present + [self._attach(frame, step) for frame in frames if frame not in taken]

    def _attach(self, frame: int, step: int) -> _Candidate:
        """The attachment to a frame as things are at a step."""
        done = [i for i in self._targets if self._moves[i].end < step]
        after = max((i for i in done if self._moves[i].frame == frame), default=None)
        carries = [i for i in self._held if self._moves[i].begin <= step <= self._moves[i].end]
        if own := [i for i in carries if self._moves[i].frame == frame]:
            return self._chosen[self._sources[own[0]]]
        attachment = Attachment(frame, after, min(carries, default=None))
        for known in self._chosen:
            if known.attachment[:3] == attachment[:3]:
                return known
        none = Hypothesis.rigid(len(self._aligned.tool)).spins
        plain = _Candidate(attachment, none, self._held[carries[0]][1] if carries else none)
        moved = {frame, *(self._moves[i].frame for i in done)}
        partners = [f for f in range(self._aligned.n_frames) if f not in moved]
        best = Hypothesis.rigid(len(none))
        if frame != WORLD:
            step = step or self._meeting(frame)
            best = choose_symmetry(self._anchor_poses(plain, step), partners if step else [])
        found = _Candidate(attachment, best.spins, plain.grasps @ best.flips)
        seen = self._anchor_poses(found, step)
        tool = transforms.mean((transforms.inverse(seen.frame) @ seen.tool)[:, len(_WINDOW) // 2])
        return found._replace(attachment=attachment._replace(symmetry=best.symmetry, tool=tool))

    def _meeting(self, frame: int) -> int:
        """Where the tool first acts on a frame. A start that merely lies near shows no symmetry."""
        aligned = self._aligned
        if begins := [each.begin for each in self._moves if each.frame == frame]:
            return min(begins)
        distance = self._distance(frame)
        return 0 if frame in aligned.ends or distance[0] < _VISIT else int(distance.argmin())

    def _distance(self, frame: int) -> Array:
        """The tool's mean distance from a frame at each step, as a share of the path's size."""
        apart = transforms.origin(self._aligned.tool - self._aligned.scene[:, frame, None])
        return np.asarray(np.linalg.norm(apart, axis=2).mean(axis=0) / self._aligned.size)

    def _admit(self, candidate: _Candidate) -> int:
        if not any(each is candidate for each in self._chosen):
            self._chosen.append(candidate)
        return [each is candidate for each in self._chosen].index(True)

    def _cost(self, candidate: _Candidate, step: int) -> float:
        """How ill a frame explains an anchor: the demos' misfit, and the distance as a prior."""
        seen = self._anchor_poses(candidate, step)
        position, _ = misfit(seen, [Hypothesis.rigid(len(seen.tool))])
        apart = transforms.origin(seen.tool - seen.frame)[:, len(_WINDOW) // 2]
        distance = np.linalg.norm(apart, axis=1).mean() / seen.size
        if candidate.attachment.frame == WORLD:
            if step:
                return float(position[0] + _DECISIVE)
            distance = _VISIT  # a start is the world's, unless a frame is nearer or explains it
        return float(position[0] + 3 * np.log(distance + _CLOSE))

    def _visit(self, frame: int) -> None:
        """Admit a frame with no anchor of its own if it explains the demos where they pass it."""
        aligned, distance = self._aligned, self._distance(frame)
        step = int(distance.argmin())
        candidate, steps = self._attach(frame, step), self._window(step)
        residuals = np.array([self._residuals(each, steps) for each in self._chosen])
        left = np.einsum("sa,adsi->dsi", self.prior(aligned.arc_length[steps]), residuals).ravel()
        change = self._residuals(candidate, steps).ravel() - left
        floor = len(aligned.tool) * len(steps) * (PRECISE * aligned.size) ** 2
        share = np.clip(-(left @ change) / (change @ change + floor), 0.0, 1.0)
        mixed, alone = (np.square(left + each * change).sum() + floor for each in (share, 1.0))
        gain = self._anchor_poses(candidate, step).evidence * np.log((left @ left + floor) / mixed)
        clear = (
            min(abs(aligned.arc_length[step] - aligned.arc_length[at]) for at, _ in self.anchors)
            / aligned.size
        )
        visited = distance[step] < _VISIT < clear and alone < 1.5 * (left @ left + floor)
        if visited or gain > _DECISIVE:
            number = self._admit(candidate)
            if visited or (share > 0.5 and clear > _VISIT):
                self.anchors.append((step, number))

    def _grasp_offsets(self, index: int) -> tuple[Array, Array]:
        """The object's typical pose in the tool along a carry, and each demo's grasp offset."""
        move, source = self._moves[index], self._chosen[self._sources[index]]
        steps = _samples(move)
        tool = self._aligned.tool[:, steps] @ transforms.inverse(source.grasps)[:, None]
        held = transforms.inverse(tool) @ self._aligned.moving(move.frame, steps)
        held = held @ source.spins[:, None]
        if not self._is_oriented(index):
            held = transforms.from_pose(transforms.origin(held))
        typical, late = transforms.mean(held), slice(_N_SAMPLES // 2, -2)
        offsets = (typical @ transforms.inverse(held))[:, late].swapaxes(0, 1)
        return typical, transforms.mean(offsets) @ source.grasps

    def _is_oriented(self, index: int) -> bool:
        """Whether it matters, and can be seen, how an object is turned in the tool."""
        frame, _, _, symmetry, *_ = self._chosen[self._sources[index]].attachment
        aimed = symmetry.free is not None or symmetry.facing is not None
        return self._aligned.channels.oriented and self._aligned.is_oriented(frame) and not aimed

    def _window(self, step: int) -> Indices:
        way = self._aligned.arc_length
        steps = way.searchsorted(way[step] + _WINDOW * self._aligned.size).clip(0, len(way) - 1)
        steps[len(steps) // 2] = step
        return np.asarray(steps)

    def _base(self, candidate: _Candidate, steps: Indices) -> Array:
        frame, after, *_ = candidate.attachment
        return self._aligned.resting(frame, after, steps) @ candidate.spins[:, None]

    def _anchor_poses(self, candidate: _Candidate, step: int) -> AnchorPoses:
        aligned, steps = self._aligned, self._window(step)
        previous = Hypothesis.rigid(len(aligned.tool)).spins
        if self._chosen:
            previous = self._base(self._chosen[-1], np.array([step]))[:, 0]
        tool = aligned.tool[:, steps] @ transforms.inverse(candidate.grasps)[:, None]
        base, channels = self._base(candidate, steps), aligned.channels
        return AnchorPoses(
            tool, base, aligned.scene, previous, aligned.size, channels.oriented, channels.axes
        )

    def _residuals(self, candidate: _Candidate, steps: Indices) -> Array:
        """How far each demo lies from the attachment's mean, shape (n_demos, n_steps, 3)."""
        base, undone = self._base(candidate, steps), transforms.inverse(candidate.grasps)
        local = (transforms.inverse(base) @ self._aligned.tool[:, steps] @ undone[:, None])[
            ..., :3, 3:
        ]
        return np.asarray(transforms.matrix(base) @ (local - local.mean(axis=0)))[..., 0]


def _samples(move: AlignedManipulation) -> Indices:
    return np.linspace(move.begin, move.end, _N_SAMPLES).round().astype(np.intp)
