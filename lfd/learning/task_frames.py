"""Learn what each frame expects of a motion, and carry all demos into the mean scene.

There a backend learns from them as usual: what still varies is what the frames do not explain.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lfd.arrays import Array
from lfd.learning.demo_frames import Scenes
from lfd.learning.frame_weights import learn_views, on_steps
from lfd.model import Mode
from lfd.model.task_parameters import FrameGaussians, TaskParameters
from lfd.motion import Demonstrations, Trajectory, quaternions, unwrap
from lfd.motion.frame import Poses
from lfd.motion.resampling import resample
from lfd.motion.smoothing import COARSEST, common_grid, sensor_noise, smooth
from lfd.preprocessing.gaps import with_samples


def prepared_in_frames(
    demos: Demonstrations,
    scenes: Scenes,
    members: Sequence[int],
    prepare: Callable[[Demonstrations], Demonstrations],
) -> tuple[Demonstrations, FrameGaussians]:
    """The prepared demos as they would have been in the mean scene, and the frames' views there."""
    channels = scenes.channels
    demos = _prepared(demos, scenes, scenes.poses.at(list(members)), prepare)
    homeward = scenes.of(demos, members).towards(scenes.mean)
    phase = np.linspace(0.0, 1.0, max(map(len, demos)))
    values = [_on(demo, phase) for demo in demos]
    points, turns = map(np.array, zip(*map(channels.read, values), strict=True))
    learned = learn_views(points, turns, homeward, scenes)
    views = on_steps(learned, phase)
    center, attitude = views.product()
    carried = []
    for index, demo in enumerate(demos):
        # What the frames fail to predict in the demo's own scene is turned back with them.
        away = homeward.at(index).towards(Poses(0 * homeward.origin[0], np.eye(4)[3]))
        expected, facing = views.moved(away).product()
        back = quaternions.inverse(views.turning(away))
        miss = Poses(center, back).move((points[index] - expected)[:, None])[:, 0]
        twist = quaternions.multiply(turns[index], quaternions.inverse(facing))
        twist = quaternions.multiply(quaternions.multiply(back, twist), quaternions.inverse(back))
        position = channels.written(values[index], miss, quaternions.multiply(twist, attitude))
        carried.append(with_samples(demo, channels.layout, phase * demo.duration, position))
    return _on_one_branch(carried, scenes), learned.relative_to(center, attitude)


def framed(mode: Mode, scenes: Scenes, views: FrameGaussians) -> Mode:
    """The mode with the views on its own grid, rid of the sensor's noise."""
    phase, basis = np.linspace(0.0, 1.0, views.points.shape[1]), mode.basis
    offsets = np.concatenate([views.points, views.turns], axis=2).swapaxes(0, 1)
    flat = offsets.reshape(len(phase), -1)
    fine = np.linspace(0.0, 1.0, max(len(common_grid([phase])), len(basis.grid)))
    curves = smooth(basis, resample(phase, flat, fine)[None], sensor_noise([phase], [flat]))[0]
    offsets = basis.evaluate(curves, basis.grid).reshape(-1, *offsets.shape[1:]).swapaxes(0, 1)
    points, turns = np.split(offsets, [-4], axis=2)
    turns = turns / np.linalg.norm(turns, axis=2, keepdims=True)
    views = on_steps(views._replace(points=points, turns=turns), basis.grid)
    home = scenes.mean
    centred = views.relative_to(*views.product())
    return replace(mode, framing=TaskParameters(scenes.names, scenes.channels, home, home, centred))


def _on(demo: Trajectory, phase: Array) -> Array:
    return resample(demo.time / demo.duration, demo.position, phase)


def _on_one_branch(demos: Sequence[Trajectory], scenes: Scenes) -> Demonstrations:
    layout, heading = scenes.channels.layout, scenes.channels.heading
    if heading is not None:
        layout = replace(layout, periods={**layout.periods, heading: scenes.channels.period})
    return unwrap(demos, layout)


def _prepared(
    demos: Demonstrations,
    scenes: Scenes,
    poses: Poses,
    prepare: Callable[[Demonstrations], Demonstrations],
) -> Demonstrations:
    """Align in the axes in which the demos look most alike: the world's or one frame's."""
    if not poses.turned:
        return prepare(demos)
    columns = list(scenes.channels.position)
    points = np.array([_on(demo, COARSEST.grid)[:, columns] for demo in demos])
    axes = np.concatenate([np.eye(len(columns)) + 0 * poses.matrix[:, :1], poses.matrix], axis=1)
    seen = (points - points.mean(axis=1, keepdims=True))[:, None] @ axes
    axes = axes[:, seen.var(axis=0).sum(axis=(1, 2)).argmin()]

    def turned(demos: Demonstrations, matrices: Array) -> Demonstrations:
        changed = []
        for demo, matrix in zip(demos, matrices, strict=True):
            position = demo.position.copy()
            position[:, columns] = position[:, columns] @ matrix
            changed.append(with_samples(demo, scenes.channels.layout, demo.time, position))
        return Demonstrations(changed)

    return turned(prepare(turned(demos, axes)), axes.swapaxes(1, 2))
