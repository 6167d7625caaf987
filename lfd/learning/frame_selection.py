"""Which frame each step of a task belongs to, and which object the tool carries meanwhile.

An anchor is a phase at which one frame decides: an end, a grasp, or where an object starts or
stops moving. It belongs to the frame in which the demos agree there, and else to the nearest.
Where the robot moves objects, the world is a candidate too, if no frame comes near explaining it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntEnum

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lfd.arrays import Array, Indices
from lfd.learning.aligned_scenes import AlignedManipulation, AlignedScenes
from lfd.learning.attachment_poses import AttachmentPoses
from lfd.learning.frame_weights import prior_weights
from lfd.learning.symmetries import PRECISE, AnchorPoses, Hypothesis, choose_symmetry, misfit
from lfd.model.attachments import WORLD, Attachment, Manipulation
from lfd.motion import Keypoint, transforms

# Lengths are shares of the size of the tool's path.
_WINDOW = np.linspace(-0.12, 0.12, 5)  # the way around an anchor on which the demos are compared
_CLOSE = 0.05  # frames nearer than this to the tool are equally near
_VISIT = 0.15  # a frame that the tool comes this near, away from all anchors, is one too
_DECISIVE = 6.0  # the log-likelihood that admits any other frame
_NO_WORSE = 1.5  # times the squared residuals: a visited frame may leave this much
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


class FrameSelection:
    """The attachments and manipulations of a task, found anchor by anchor.

    Attributes:
        chosen: The attachments, in the order in which the tool comes to them.
        anchors: The step of each, in order, and the index of its attachment.
    """

    def __init__(self, aligned: AlignedScenes, keypoints: Sequence[Keypoint]) -> None:
        self._aligned, self._moves = aligned, aligned.manipulations
        self.chosen: list[AttachmentPoses] = []
        self._rigid = Hypothesis.rigid(len(aligned.tool))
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
        """Those of ``chosen``."""
        return tuple(each.attachment for each in self.chosen)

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
        return prior_weights(places, way, len(self.chosen))

    def _manipulation(self, index: int) -> Manipulation:
        aligned, move, target = self._aligned, self._moves[index], self._targets[index]
        steps, end = _samples(move), np.array([move.end])
        poses = aligned.moving(move.frame, steps)
        apart = np.linalg.norm(transforms.origin(poses - aligned.tool[:, steps]), axis=2).max(
            axis=0
        )
        apart = sliding_window_view(np.pad(apart, _LAG, mode="edge"), 2 * _LAG + 1).max(axis=1)
        rest = aligned.resting(move.frame, index, end)[:, 0]
        placed = transforms.inverse(self.chosen[target].base(aligned, end)[:, 0]) @ rest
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
            best = self._attach(self._moves[index].frame, step)
        elif own_end and role is not _Role.TARGET:
            best = self._attach(own_end[0], step)
        else:
            best = self._best_attachment(step, placing=role is _Role.TARGET)
        if role is _Role.TARGET and best is self.chosen[self._sources[index]]:
            best = best._replace(attachment=best.attachment._replace(twin=self._sources[index]))
        self.anchors.append((step, number := self._admit(best)))
        if role is _Role.SOURCE:
            self._sources[index] = number
            if self._moves[index].carried:
                self._held[index] = self._grasp_offsets(index)
        elif role is _Role.TARGET:
            self._targets[index] = number

    def _best_attachment(self, step: int, *, placing: bool) -> AttachmentPoses:
        """The present attachment goes on, or another frame takes over, but no object just left."""
        present = [self.chosen[index] for _, index in self.anchors[-1:]]
        if not placing and self.anchors and self.anchors[-1][0] == step:
            return present[0]
        taken = {each.attachment.frame for each in present}
        way, recent = self._aligned.arc_length, _WINDOW[-1] * self._aligned.size
        for index in self._targets:
            just_left = not placing and index == list(self._targets)[-1]
            if just_left or way[step] - way[self._moves[index].end] < recent:
                taken.add(self._moves[index].frame)
        frames = [*range(self._aligned.n_frames), *[WORLD] * bool(self._moves)]
        # Branch and bound: symmetries are sought only for the frames that could win with one.
        rigid = [self._attach_rigidly(frame, step) for frame in frames if frame not in taken]
        bounds = [self._cost(each, step, bound=True) for each in rigid]
        costs = [(self._cost(each, step), each) for each in present]
        for index in np.argsort(bounds, kind="stable"):
            if all(bounds[index] < cost for cost, _ in costs):
                found = self._attach(rigid[index].attachment.frame, step)
                costs.append((self._cost(found, step), found))
        return min(costs, key=lambda pair: pair[0])[1]

    def _attach_rigidly(self, frame: int, step: int) -> AttachmentPoses:
        """The attachment to a frame as things are at a step: a chosen one, or one with no spin."""
        done = [i for i in self._targets if self._moves[i].end < step]
        after = max((i for i in done if self._moves[i].frame == frame), default=None)
        carries = [i for i in self._held if self._moves[i].begin <= step <= self._moves[i].end]
        if own := [i for i in carries if self._moves[i].frame == frame]:
            return self.chosen[self._sources[own[0]]]
        attachment, none = Attachment(frame, after, min(carries, default=None)), self._rigid.spins
        known = (each for each in self.chosen if each.attachment[:3] == attachment[:3])
        grasps = self._held[carries[0]][1] if carries else none
        return next(known, AttachmentPoses(attachment, none, grasps))

    def _attach(self, frame: int, step: int) -> AttachmentPoses:
        """The same, with the symmetry that the demos show."""
        rigid, best = self._attach_rigidly(frame, step), self._rigid
        if any(each is rigid for each in self.chosen):
            return rigid
        if frame != WORLD:
            moved = {self._moves[i].frame for i in self._targets if self._moves[i].end < step}
            partners = sorted({*range(self._aligned.n_frames)} - moved - {frame})
            step = step or self._meeting(frame)
            best = choose_symmetry(self._anchor_poses(rigid, step), partners if step else [])
        found = AttachmentPoses(rigid.attachment, best.spins, rigid.grasps @ best.flips)
        seen = self._anchor_poses(found, step)
        tool = transforms.mean((transforms.inverse(seen.frame) @ seen.tool)[:, len(_WINDOW) // 2])
        attachment = rigid.attachment._replace(symmetry=best.symmetry, tool=tool)
        return found._replace(attachment=attachment)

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

    def _admit(self, candidate: AttachmentPoses) -> int:
        if not any(each is candidate for each in self.chosen):
            self.chosen.append(candidate)
        return [each is candidate for each in self.chosen].index(True)

    def _cost(self, candidate: AttachmentPoses, step: int, *, bound: bool = False) -> float:
        """How ill a frame explains an anchor: the demos' misfit, and the distance as a prior.

        Args:
            bound: The least that any symmetry could make of it, since none changes a distance.
        """
        seen = self._anchor_poses(candidate, step)
        distances = np.linalg.norm(transforms.origin(seen.tool - seen.frame), axis=2) / seen.size
        if bound:
            position = seen.evidence * np.log(distances.var(axis=0) + PRECISE**2).mean()
        else:
            position = misfit(seen, [self._rigid])[0][0]
        distance = distances[:, len(_WINDOW) // 2].mean()
        if candidate.attachment.frame == WORLD:
            if step:
                return float(position + _DECISIVE)
            distance = _VISIT  # a start is the world's, unless a frame is nearer or explains it
        return float(position + 3 * np.log(distance + _CLOSE))  # a density in three dimensions

    def _visit(self, frame: int) -> None:
        """Admit a frame with no anchor of its own if it explains the demos where they pass it."""
        aligned, distance = self._aligned, self._distance(frame)
        step = int(distance.argmin())
        candidate, steps = self._attach(frame, step), self._window(step)
        residuals = np.array([self._residuals(each, steps) for each in self.chosen])
        left = np.einsum("sa,adsi->dsi", self.prior(aligned.arc_length[steps]), residuals).ravel()
        change = self._residuals(candidate, steps).ravel() - left
        floor = len(aligned.tool) * len(steps) * (PRECISE * aligned.size) ** 2
        share = np.clip(-(left @ change) / (change @ change + floor), 0.0, 1.0)
        mixed, alone = (np.square(left + each * change).sum() + floor for each in (share, 1.0))
        gain = self._anchor_poses(candidate, step).evidence * np.log((left @ left + floor) / mixed)
        way = aligned.arc_length / aligned.size
        clear = min(abs(way[step] - way[at]) for at, _ in self.anchors)
        visited = distance[step] < _VISIT < clear and alone < _NO_WORSE * (left @ left + floor)
        if visited or gain > _DECISIVE:
            number = self._admit(candidate)
            if visited or (share > 0.5 and clear > _VISIT):
                self.anchors.append((step, number))

    def _grasp_offsets(self, index: int) -> tuple[Array, Array]:
        """The object's typical pose in the tool along a carry, and each demo's grasp offset."""
        move, source = self._moves[index], self.chosen[self._sources[index]]
        steps = _samples(move)
        tool = source.without_grasp(self._aligned.tool[:, steps])
        held = transforms.inverse(tool) @ self._aligned.moving(move.frame, steps)
        held = held @ source.spins[:, None]
        if not self._is_oriented(index):
            held = transforms.from_pose(transforms.origin(held))
        typical, late = transforms.mean(held), slice(_N_SAMPLES // 2, -2)
        offsets = (typical @ transforms.inverse(held))[:, late].swapaxes(0, 1)
        return typical, transforms.mean(offsets) @ source.grasps

    def _is_oriented(self, index: int) -> bool:
        """Whether it matters, and can be seen, how an object is turned in the tool."""
        frame, _, _, symmetry, *_ = self.chosen[self._sources[index]].attachment
        aimed = symmetry.free is not None or symmetry.facing is not None
        return self._aligned.channels.oriented and self._aligned.is_oriented(frame) and not aimed

    def _window(self, step: int) -> Indices:
        way = self._aligned.arc_length
        steps = way.searchsorted(way[step] + _WINDOW * self._aligned.size).clip(0, len(way) - 1)
        steps[len(steps) // 2] = step
        return np.asarray(steps)

    def _anchor_poses(self, candidate: AttachmentPoses, step: int) -> AnchorPoses:
        aligned, steps, previous = self._aligned, self._window(step), self._rigid.spins
        if self.chosen:
            previous = self.chosen[-1].base(aligned, np.array([step]))[:, 0]
        tool, channels = candidate.without_grasp(aligned.tool[:, steps]), aligned.channels
        base = np.broadcast_to(candidate.base(aligned, steps), tool.shape)
        return AnchorPoses(
            tool, base, aligned.scene, previous, aligned.size, channels.oriented, channels.axes
        )

    def _residuals(self, candidate: AttachmentPoses, steps: Indices) -> Array:
        base = candidate.base(self._aligned, steps)
        return candidate.positions(self._aligned.tool[:, steps], base)[1]


def _samples(move: AlignedManipulation) -> Indices:
    return np.linspace(move.begin, move.end, _N_SAMPLES).round().astype(np.intp)
