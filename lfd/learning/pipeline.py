"""From raw demonstrations to a primitive of one backend."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lfd import preprocessing
from lfd.arrays import count
from lfd.errors import LfdError
from lfd.learning.demo_frames import Frames, read_scenes
from lfd.learning.modes import MOST_MODES, find_modes
from lfd.learning.phase_variance import residual_phase_variance
from lfd.learning.task_frames import framed, prepared_in_frames
from lfd.model.task_parameters import FrameGaussians
from lfd.motion import Demonstrations, Demos, Layout, Trajectory, unwrap
from lfd.primitives import Examples, MovementPrimitive, backend
from lfd.stats.threads import one_thread


@one_thread
def fit_backend(
    demos: Demos,
    method: str = "promp",
    *,
    align: bool = True,
    modes: int | str = "auto",
    frames: Frames = None,
    frame_channels: str | Sequence[str] | None = None,
    **options: Any,
) -> MovementPrimitive:
    """``fit`` with a named backend."""
    learner = backend(method)
    settings = learner.check_options(options)
    if frames is None and frame_channels is not None:
        raise LfdError(
            "frame_channels has no effect without frames. Give frames too, such as 'ends'."
        )
    # Among all demos, so that each hole has every donor, whichever mode it ends up in.
    (demos, layout), scenes = preprocessing.repaired(demos), None
    n_modes = _n_modes(modes, len(demos))
    if frames is not None:
        demos, scenes = read_scenes(demos, frames, frame_channels)
        layout = scenes.channels.layout

    def prepared(
        some: Demonstrations, members: list[int]
    ) -> tuple[Demonstrations, FrameGaussians | None]:
        if scenes:
            prepare = preprocessing.align if align else preprocessing.repair
            return prepared_in_frames(some, scenes, members, prepare)
        return preprocessing.aligned(some, layout) if align else some, None

    ready, views = prepared(demos, list(range(len(demos))))
    shown = unwrap(demos, layout) if scenes else None
    groups, fitted = find_modes(ready, layout, n_modes, shown), []
    for members in groups:
        own = demos
        if len(groups) > 1:  # routes that differ say nothing about each other's timing
            own = _some(shown or demos, layout, set(members))
            ready, views = prepared(own, members)
        examples = Examples.of(ready, layout)
        if align and not scenes:
            examples = replace(examples, timing_slack=residual_phase_variance(own, ready))
        mode = learner.fit_mode(examples, settings)
        mode = replace(mode, weight=len(members) / len(demos), members=tuple(members))
        fitted.append(framed(mode, scenes, views) if scenes and views else mode)
    return learner(tuple(fitted))


def _n_modes(modes: int | str, n_demos: int) -> int | None:
    if isinstance(modes, str) and modes.lower() == "auto":
        return None
    return count(modes, f"With {n_demos} demos, modes, unless 'auto',", 1, min(n_demos, MOST_MODES))


def _some(demos: Demonstrations, layout: Layout, members: set[int]) -> Demonstrations:
    """Some of the unwrapped demos, with the names and the kinds that they have among all."""
    return Demonstrations(
        Trajectory(d.time, d.position, d.channels, kinds=layout.kinds, source=demos.name(index))
        for index, d in enumerate(demos)
        if index in members
    )
