"""The stages from raw demonstrations to a primitive: ``prepare``, then ``learn``."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from lfd import preprocessing
from lfd.arrays import Array, count
from lfd.errors import LfdError, Option, listed, warn
from lfd.learning.demo_frames import Frames, Scenes, read_scenes
from lfd.learning.modes import MOST_MODES, find_modes
from lfd.learning.task_frames import framed, prepared_in_frames
from lfd.model.task_parameters import FrameGaussians
from lfd.motion import Demonstrations, Demos, Layout, Trajectory, find_layout, unwrap
from lfd.primitives import Examples, MovementPrimitive, backend
from lfd.stats.threads import one_thread


@dataclass(frozen=True)
class Preparation:
    """The options of ``fit`` that belong to no backend."""

    align: bool = True
    modes: int | str = "auto"
    frames: Frames = None
    frame_channels: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.frames is None and self.frame_channels is not None:
            raise LfdError(
                "frame_channels has no effect without frames. Give frames too, such as 'ends'."
            )

    @classmethod
    def split(cls, options: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """These among the keyword arguments of ``fit``, and the rest, which are the backend's."""
        names = {field.name for field in fields(cls)}
        own = {key: value for key, value in options.items() if key in names}
        return cls(**own), {key: value for key, value in options.items() if key not in own}


@dataclass(frozen=True, eq=False)
class Route:
    """The demos of one mode, ready for any backend.

    Args:
        members: Their indices in the input.
        demos: On the common phase and, with frames, in the mean scene.
        times: Each one's own time at each step of phase, if they were aligned.
        timing_slack: The spread in phase that the model allows for.
    """

    members: tuple[int, ...]
    demos: Demonstrations
    layout: Layout
    times: Array | None = None
    timing_slack: float = 0.0
    scenes: Scenes | None = None
    views: FrameGaussians | None = None


@one_thread
def prepare(demos: Demos, options: Preparation) -> list[Route]:
    """Repair the demos, separate their routes, and align each route on its own."""
    # All together, so that each hole has every donor, whichever mode it ends up in.
    (demos, layout), scenes = preprocessing.repair_demos(demos), None
    demos, layout = _drop_derivatives(demos, layout)
    n_modes = _n_modes(options.modes, len(demos))
    if options.frames is not None:
        demos, scenes = read_scenes(demos, options.frames, options.frame_channels)
        layout = scenes.channels.layout
        demos = unwrap(demos, layout)
    whole = _align_route(demos, layout, range(len(demos)), scenes, options)
    groups = find_modes(whole.demos, layout, n_modes, demos if scenes else None)
    if len(groups) == 1:
        return [whole]
    return [_align_route(demos, layout, members, scenes, options) for members in groups]


@one_thread
def learn(routes: Sequence[Route], method: str, options: Mapping[str, Any]) -> MovementPrimitive:
    """Fit one mode to each route, with a backend and its options."""
    learner = backend(method)
    settings = learner.check_options(options)
    n_demos, modes = sum(len(route.members) for route in routes), []
    for route in routes:
        examples = Examples.of(route.demos, route.layout)
        mode = learner.fit_mode(replace(examples, timing_slack=route.timing_slack), settings)
        mode = replace(mode, weight=len(route.members) / n_demos, members=route.members)
        modes.append(
            framed(mode, route.scenes, route.views) if route.scenes and route.views else mode
        )
    return learner(tuple(modes))


def _drop_derivatives(demos: Demonstrations, layout: Layout) -> tuple[Demonstrations, Layout]:
    """A velocity that is learned as a position is wrong at any other duration or goal."""
    names = [layout.names[column] for column in layout.derivatives]
    if not names:
        return demos, layout
    warn(
        f"{listed(names)}: derivatives of other channels are left out, as a motion has its own. ",
        "To learn one as it is, give ",
        Option("kinds", {names[0]: "plain"}),
        ".",
    )
    kept = [name for name in layout.names if name not in names]
    demos = Demonstrations(demo.with_kinds(layout.kinds).select(kept) for demo in demos)
    return demos, find_layout(demos)


def _align_route(
    demos: Demonstrations,
    layout: Layout,
    members: Sequence[int],
    scenes: Scenes | None,
    options: Preparation,
) -> Route:
    own, members = _subset(demos, layout, members), tuple(members)
    if scenes:
        step = preprocessing.align if options.align else preprocessing.repair
        carried, views = prepared_in_frames(own, scenes, members, step)
        return Route(members, carried, layout, scenes=scenes, views=views)
    if not options.align:
        return Route(members, own, layout)
    alignment = preprocessing.align_demos(own, layout)
    return Route(members, alignment.demos, layout, alignment.times, alignment.phase_spread)


def _n_modes(modes: int | str, n_demos: int) -> int | None:
    if isinstance(modes, str) and modes.lower() == "auto":
        return None
    return count(modes, f"With {n_demos} demos, modes, unless 'auto',", 1, min(n_demos, MOST_MODES))


def _subset(demos: Demonstrations, layout: Layout, members: Sequence[int]) -> Demonstrations:
    """Some of the demos, with the names and the kinds that they have among all."""
    if len(members) == len(demos):
        return demos
    return Demonstrations(
        Trajectory(d.time, d.position, d.channels, kinds=layout.kinds, source=demos.name(index))
        for index, d in ((index, demos[index]) for index in members)
    )
