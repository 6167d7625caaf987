"""Which rotations of a frame the demos ignore: model selection over symmetries."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.model.attachments import Symmetry
from lfd.motion import transforms
from lfd.motion.rotations import TURN, wrapped

PRECISE = 0.005  # of the path's size, and ...
PARALLEL = 0.02  # ... radians: demos that agree this well agree perfectly
_ORDERS = (2, 3, 4, 6)
_MARGIN = 3.0  # the log-likelihood by which a symmetry must beat none; twice that for a line
_TURNED = 0.2  # radians of spread in the demos, below which a frame shows no symmetry of its own
_PLAINLY = 3.0  # times as much as the tool on it: a frame that turns so has no symmetry
_LEVEL = 0.2  # what a line's mean height counts against an axis, beside the spread of that height
_SHORTEST_LINE = 0.02  # of the path's size; a shorter one has no direction
_MOST_EVIDENCE = 8  # further demos repeat their demonstrator's habits


class AnchorPoses(NamedTuple):
    """The tool and a frame in each demo, at a few steps around the one where they meet.

    Args:
        tool: Shape (n_demos, n_steps, 4, 4), with ``frame`` to match.
        scene: All frames, shape (n_demos, n_frames, 4, 4).
        previous: The base of the step before, shape (n_demos, 4, 4).
        axes: Those about which the tool's channels can turn.
    """

    tool: Array
    frame: Array
    scene: Array
    previous: Array
    size: float
    oriented: bool
    axes: Sequence[int]

    @property
    def evidence(self) -> int:
        """How many independent deviations the demos are worth."""
        return min(len(self.tool) - 1, _MOST_EVIDENCE)


class Hypothesis(NamedTuple):
    """A symmetry, with each demo's spin and flip under it, both of shape (n_demos, 4, 4).

    Args:
        penalty: The log of its prior odds against none.
    """

    symmetry: Symmetry
    spins: Array
    flips: Array
    penalty: float = 0.0

    @classmethod
    def rigid(cls, n_demos: int) -> Hypothesis:
        """That the step turns with the frame, exactly."""
        none = np.broadcast_to(transforms.IDENTITY, (n_demos, 4, 4))
        return cls(Symmetry(), none, none)


def choose_symmetry(seen: AnchorPoses, partners: Sequence[int]) -> Hypothesis:
    """The symmetry under which the demos agree best, as seen from the frame.

    Args:
        partners: The frames towards which the step might turn.
    """
    rigid = Hypothesis.rigid(len(seen.tool))
    if not seen.evidence or not seen.axes:
        return rigid
    frame, tool = (poses[:, poses.shape[1] // 2] for poses in (seen.frame, seen.tool))
    on_frame = _spread(transforms.inverse(frame) @ tool) + PARALLEL
    if seen.oriented and _spread(frame) > _PLAINLY * on_frame:
        return rigid  # the tool plainly turns with the frame, from whichever side it comes
    hypotheses = [rigid, *_alternatives(seen, rigid, partners)]
    position, rotation = misfit(seen, hypotheses)
    # A tool need not turn with the line that it follows.
    lines = np.array([each.symmetry.facing is not None for each in hypotheses])
    rotation = np.where(lines, np.minimum(rotation, rotation[0]), rotation)
    costs = position + rotation + [each.penalty for each in hypotheses]
    return hypotheses[costs.argmin()]


def misfit(seen: AnchorPoses, hypotheses: Sequence[Hypothesis]) -> tuple[Array, Array]:
    """Negative log-likelihoods of the tool's position, which varies in a plane, and rotation."""
    spins, flips = (np.array([each[part] for each in hypotheses])[:, :, None] for part in (1, 2))
    local = spins.swapaxes(-1, -2) @ (transforms.inverse(seen.frame) @ seen.tool) @ flips
    variance = local.var(axis=1)
    position = transforms.origin(variance).sum(axis=-1) / seen.size**2 + PRECISE**2
    rotation = seen.oriented * transforms.matrix(variance).sum(axis=(-1, -2)) / 2 + PARALLEL**2
    return tuple(seen.evidence * np.log([position, np.sqrt(rotation)]).mean(axis=-1))


def _alternatives(
    seen: AnchorPoses, rigid: Hypothesis, partners: Sequence[int]
) -> Iterator[Hypothesis]:
    middle = seen.tool.shape[1] // 2
    frame = seen.frame[:, middle]
    local = transforms.inverse(frame) @ seen.tool[:, middle]
    turned = _spread(frame) > _TURNED
    askew = seen.oriented and _spread(local) > _TURNED

    def aimed(symmetry: Symmetry, penalty: float) -> Hypothesis:
        return Hypothesis(
            symmetry, symmetry.aim(frame, seen.scene, seen.previous), rigid.flips, penalty
        )

    lines = transforms.origin(seen.scene[:, partners] - frame[:, None]) @ transforms.matrix(frame)
    # A line swings in the plane of the table, whichever axis is up.
    height = (lines.std(axis=0) + _LEVEL * np.abs(lines.mean(axis=0)))[:, seen.axes]
    for partner, line, up in zip(
        partners, lines.swapaxes(0, 1), height.argmin(axis=1), strict=True
    ):
        level = np.delete(line, seen.axes[up], axis=1)
        if np.linalg.norm(level, axis=1).min() > _SHORTEST_LINE * seen.size:
            yield aimed(Symmetry(seen.axes[up], facing=partner), 2 * _MARGIN)
    if not turned and not askew:
        return
    # Σ a bᵀ over what the tool shows in each demo and in the first, for Procrustes' best spin.
    cross = (
        local[:, :3, :3] @ local[0, :3, :3].T
        if seen.oriented
        else local[:, :3, 3:] * local[0, :3, 3]
    )
    for axis in seen.axes:
        lean = np.abs(frame[:, None, :3, axis] @ transforms.matrix(seen.previous))[:, 0].mean(
            axis=0
        )
        yield aimed(Symmetry(axis, free=int(lean.argmin())), _MARGIN)
        i, j = (axis + 1) % 3, (axis + 2) % 3
        angle = np.arctan2(cross[:, j, i] - cross[:, i, j], cross[:, i, i] + cross[:, j, j])
        for order in _ORDERS:
            counts = np.rint(angle * order / TURN) % order
            # Where the frame stood alike in all demos, a pose that none chose may be out of reach.
            allowed = np.arange(order) if turned else np.unique(counts)
            symmetry = Symmetry(axis, tuple(wrapped(allowed * TURN / order).tolist()))
            spins = transforms.about_axis(axis, counts * TURN / order)
            yield Hypothesis(symmetry, spins, rigid.flips, _MARGIN + seen.evidence * np.log(order))
        if seen.oriented:
            apart = local[0, :3, :3].T @ local[:, :3, :3]
            flips = transforms.about_axis(axis, np.pi * (apart[:, i, i] + apart[:, j, j] < 0))
            yield Hypothesis(
                Symmetry(flip=axis), rigid.spins, flips, _MARGIN + seen.evidence * np.log(2)
            )


def _spread(poses: Array) -> float:
    """About the standard deviation of the rotations, in radians."""
    return float(np.sqrt(transforms.matrix(poses).var(axis=0).sum() / 2))
