"""Demos that do not belong with the others, and means that resemble none of their demos."""

from statistics import median

import numpy as np

from lfd.arrays import Array, Mask
from lfd.errors import LfdError, Option, listed
from lfd.preprocessing.channel_roles import FEWEST
from lfd.preprocessing.grippers import Transitions, compare_end_levels, find_transitions
from lfd.preprocessing.paths import Paths
from lfd.preprocessing.warping import by_arc_length

_OTHER_UNIT = 8.0  # times larger or smaller than the others; centimetres for millimetres are 10
_UNUSUAL = 10.0  # and times the others' usual difference in log size
_TWO, _MANY = 15.0, 4.0  # times the others' spread that make an outlier, beside two and beside many
_SCENE = 3.0  # times as far as its frames lie from the usual, a demo may go
_UNDER_WAY = 0.5  # of its mean speed: a demo that ends faster than this was cut off
_JITTER = 10.0  # times its second differences: a small demo that spans less does not move
_AGREED = 0.7  # of the demos, in which a switch must flip equally often if it is no gripper
_WHOLE_WAY = 0.8  # of the usual way: a demo that travels so far has left no grasp out
# Shares of the typical demo's size:
_ON_PATH = 0.15  # this near to its path, a demo follows it
_FAR = 0.25  # so much of it any demo may leave out, and so far from its end any may stop
# Distances from a mean to its nearest demo, in that demo's RMS radii:
_ALIKE = 0.12  # on the common phase: so near, it resembles the demo
_UNLIKE = 0.45  # at equal arc length: so far, it does not; sound 3-D sets reach 0.43
_A_CHANNEL = 0.04  # more for each channel beyond three, since there is more room to differ
_MOST_ROOM = 0.55


def find_misfits(paths: Paths, origins: Array | None = None) -> dict[int, str]:
    """Why each demo that does not belong is unfit, by its index.

    Args:
        origins: Of each demo's frames, shape (n_demos, n_frames, n_dims). A demo whose scene is
            unusual may go elsewhere than the others.
    """
    demos = paths.demos
    if len(demos) < 2 or not paths.columns.size:
        return {}
    reasons = _find_wrong_sizes(paths)
    grippers = find_transitions(demos, paths.layout)
    for transitions in grippers:
        reasons = _find_missing_grips(transitions, paths) | reasons
    rest = [index for index in range(len(demos)) if index not in reasons]
    if len(rest) >= 3:
        scenes = None if origins is None else origins[rest] / paths.units.max()
        found = _find_incomplete(
            paths.select(rest), scenes, _measure_retreats(paths, grippers)[rest]
        )
        reasons |= {rest[row]: why for row, why in found.items()}
    return dict(sorted(reasons.items())) if len(reasons) < len(demos) else {}


def find_strays(paths: Paths) -> Mask:
    """The demos whose path is somewhere far from those of the rest, timing aside."""
    if len(paths.demos) < 3:
        return np.zeros(len(paths.demos), bool)
    curves, medoid = _compare_to_medoid(paths)
    return _find_outliers(np.linalg.norm(curves - curves[medoid], axis=1).max(axis=1))


def find_fallback(route: Paths) -> int | None:
    """The medoid of demos on a common phase, if their mean resembles none of them."""
    demos, layout = route.demos, route.layout
    if len(demos) < 2 or not route.columns.size:
        return None
    paths = np.concatenate([route.values.sum(axis=0, keepdims=True) / len(demos), route.values])
    room = min(_A_CHANNEL * max(len(layout.names) - 3, 0), _MOST_ROOM)
    if _distance_to_nearest(paths) < _ALIKE + 1.5 * room:
        return None
    paths = by_arc_length(paths)
    if _distance_to_nearest(paths) < _UNLIKE + room:
        return None
    if find_transitions(demos, layout):  # shared grasps show one task, however far apart
        return None
    # Straight moves in all directions have a short mean, and yet are one skill.
    share = np.linspace(0, 1, paths.shape[2])
    bends = paths - paths[..., :1] * (1 - share) - paths[..., -1:] * share
    if np.linalg.norm(bends[1:], axis=1).max() < _ON_PATH:
        return None
    return _find_medoid(paths[1:])


def _distance_to_nearest(paths: Array) -> float:
    """The RMS distance from the first path to the nearest other, in that one's RMS radii."""
    centred = paths - paths.sum(axis=2, keepdims=True) / paths.shape[2]
    distances, radii = (np.einsum("mcn,mcn->m", x, x) for x in (centred - centred[0], centred))
    return float((distances / (radii + 1e-300))[1:].min() ** 0.5)


def _find_missing_grips(transitions: Transitions, paths: Paths) -> dict[int, str]:
    """The demos in which a gripper does less than in most."""
    layout = paths.layout
    counts, usual = np.array([len(each) for each in transitions.demos]), transitions.usual
    is_gripper, agreed = transitions.columns[0] in layout.grippers, (counts == usual).mean()
    if agreed <= _AGREED and not (is_gripper and (agreed > 0.5 or len(counts) == 2)):
        return {}
    travel = paths.steps.sum(axis=1)
    names, reasons = listed(layout.names[column] for column in transitions.columns), {}
    for index in np.flatnonzero(counts < usual).tolist():
        own = transitions.demos[index]
        lacking = usual - len(own)
        if len(own):
            lacking -= (own[0, 3] > own[0, 2]) != transitions.rising  # ready before the recording
            left_open = lacking == 1 and usual > 3 and compare_end_levels(own[:, 2:]) > 0
            lacking -= left_open
            if lacking % 2 == 0 and travel[index] > _WHOLE_WAY * np.median(travel):
                continue  # it is the others that slipped
        reasons[index] = f"it has {len(own)} of the {usual} changes of {names} that the others have"
    return reasons


def _find_wrong_sizes(paths: Paths) -> dict[int, str]:
    """The demos that do not move, or that are in another unit."""
    demos, sizes = paths.demos, paths.sizes
    if not (small := sizes < sizes.max() / _OTHER_UNIT).any():
        return {}
    jitter = np.linalg.norm(np.diff(paths.values, 2), axis=1).mean(axis=1)
    still = small & ((sizes == 0) | ((sizes < _JITTER * jitter) & (len(demos[0]) >= FEWEST)))
    reasons = dict.fromkeys(np.flatnonzero(still).tolist(), "it does not move")
    moving = np.flatnonzero(~still)
    logs = np.log(sizes[moving] + 1e-300)
    logs -= np.sort(logs)[len(logs) // 2]
    usual = np.sort(np.abs(logs))[(len(logs) - 1) // 2]
    odd = np.abs(logs) > max(np.log(_OTHER_UNIT), _UNUSUAL * usual)
    if odd.any() and 2 * odd.sum() >= len(odd):
        ratio = np.exp(np.abs(logs).max())
        if ratio < _OTHER_UNIT**2 / 2:  # two may differ that much by design
            return reasons
        raise LfdError(
            f"{listed(demos.name(int(index)) for index in moving[odd])} and the other demos differ "
            f"in size by a factor of {ratio:.0f}. Bring them to one unit, or keep them with ",
            Option("keep_all", True),
            ".",
        )
    for index, log in zip(moving[odd].tolist(), logs[odd], strict=True):
        reasons[index] = f"it is {np.exp(log):.3g} times the size of the others; check its unit"
    return reasons


def _measure_retreats(paths: Paths, grippers: list[Transitions]) -> Array:
    """How far from its last grasp or release each demo ends; 0 if it has none."""
    retreats = np.zeros(len(paths.demos))
    for index, (demo, path) in enumerate(zip(paths.demos, paths.values, strict=True)):
        if times := [time for gripper in grippers for time in gripper.demos[index][-1:, 1]]:
            step = round(max(times) / demo.duration * (path.shape[1] - 1))
            retreats[index] = np.linalg.norm(path[:, -1] - path[:, step])
    return retreats


def _find_incomplete(arm: Paths, origins: Array | None, retreats: Array) -> dict[int, str]:
    """The demos that show only a part of the typical path, or that alone end far from it."""
    paths, medoid = _compare_to_medoid(arm)
    typical, size = paths[medoid], arm.sizes[medoid] or 1.0
    apart = np.sqrt(np.square(paths - typical).sum(axis=1))
    if apart.max() <= _ON_PATH:  # which bounds every distance below
        return {}
    start, end = apart[:, 0], apart[:, -1]
    # The two directed Hausdorff distances: from each path to the typical one, and back.
    some = paths[..., ::2].swapaxes(1, 2)
    squares = (some**2).sum(axis=2)[..., None] - 2 * some @ typical + (typical**2).sum(axis=0)
    strays, missed = (np.sqrt(squares.min(axis=axis).max(axis=1).clip(0)) for axis in (2, 1))
    on_path, missed = strays < _ON_PATH, np.max([missed, start, end], axis=0)
    partial = on_path & (_find_outliers(missed) | _stop_short(paths, medoid, apart))
    elsewhere = _find_outliers(end)
    # To stop in mid-motion where most come to rest, or at a release that most move on from, is
    # evidence in itself.
    last_speed = arm.steps[:, -1] / (arm.steps.mean(axis=1) + 1e-300)
    in_motion = last_speed > max(_UNDER_WAY, 2 * median(last_speed))
    stays = retreats < min(median(retreats) / 2, median(retreats) - _ON_PATH * size)
    cut_off = on_path & (in_motion | stays)
    cut_off &= end > max(_ON_PATH, 2 * end[~cut_off].max())
    reasons = {}
    for index in np.flatnonzero(cut_off | partial | elsewhere).tolist():
        near = _ON_PATH if on_path[index] else max(_ON_PATH, end[index] / 2)
        alike = np.linalg.norm(paths[~cut_off] - paths[index], axis=1).max(axis=1) < near
        is_route = alike.sum() > 1 and not cut_off[index]  # another demo goes there too
        moved = 0 if origins is None else np.abs(origins[index] - origins[medoid]).max() / size
        if not is_route and (missed if on_path[index] else end)[index] > _SCENE * moved:
            reasons[index] = (
                "it shows only a part of what the others do"
                if on_path[index]
                else "it ends far from where all the others end"
            )
    return reasons if 2 * len(reasons) < len(paths) else {}


def _stop_short(paths: Array, medoid: int, apart: Array) -> Mask:
    """Which paths are a beginning of the medoid, and leave out more than a straight way on.

    Args:
        apart: Their distances from it at equal shares of their arc lengths.
    """
    lengths = np.linalg.norm(np.diff(paths), axis=1).sum(axis=1)
    usual = min(lengths[medoid], median(lengths))
    short: Mask = usual - lengths - apart[:, -1] > _FAR
    for index in np.flatnonzero(short):
        steps = (np.arange(paths.shape[2]) * lengths[index] / lengths[medoid]).astype(np.intp)
        beside = np.linalg.norm(paths[index] - paths[medoid][:, steps], axis=0)
        short[index] = beside.mean() < apart[index].mean() / 2
    return short


def _compare_to_medoid(paths: Paths) -> tuple[Array, int]:
    """The paths by arc length, from the medoid's start and in its size; and its index."""
    curves = paths.arm(paths.by_arc_length)
    medoid = _find_medoid(curves)
    return (curves - curves[medoid, :, :1]) / (paths.sizes[medoid] or 1.0), medoid


def _find_medoid(paths: Array) -> int:
    """The path that is nearest to the median one."""
    middle = np.sort(paths, axis=0)[(len(paths) - 1) // 2 : len(paths) // 2 + 1]
    return int(np.abs(paths - (middle[0] + middle[-1]) / 2).sum(axis=(1, 2)).argmin())


def _find_outliers(distances: Array) -> Mask:
    """The demos that are far from the medoid, and far beyond the spread of a majority.

    Each distance is compared with the root mean square of the smaller ones, so that two outliers
    cannot hide each other. Like Student's t, the bar falls as more demos show the spread.
    """
    ranked = np.sort(distances)[1:]  # without the medoid's own
    n_nearer = np.arange(1, len(ranked))
    spread = np.sqrt(np.square(ranked).cumsum()[:-1] / n_nearer)
    bar = np.maximum(spread * (_MANY + (_TWO - _MANY) / n_nearer**2), _FAR)
    beyond = (ranked[1:] > bar) & (2 * (n_nearer + 1) > len(distances))
    return np.asarray(distances >= ranked[1:][beyond].min(initial=np.inf))
