"""The stages from raw demonstrations to a primitive: ``prepare``, then ``learn``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from lfd import preprocessing
from lfd.arrays import Array, count
from lfd.errors import LfdError, warn
from lfd.kinematics.tree import SerialChain
from lfd.learning import demo_checks, tool_demos
from lfd.learning.commands import Commands, attach_lead, read_commands
from lfd.learning.demo_frames import Frames, Scenes, is_ratcheted, read_scenes
from lfd.learning.modes import MOST_MODES, find_modes
from lfd.learning.task_frames import attach_frames, carry_to_mean_scene
from lfd.model.cycle import Cycle
from lfd.model.repetition import repeat
from lfd.model.task_parameters import TaskParameters
from lfd.motion import Demonstrations, Demos, Layout, find_layout, unwrap
from lfd.motion.keypoint import Keypoint, Keypoints, override_keypoints, parse_keypoints
from lfd.preprocessing.cycle_alignment import align_cycles, cycle_keypoints
from lfd.preprocessing.cycles import find_cycles, may_be_tries
from lfd.preprocessing.paths import Paths, select_demos
from lfd.preprocessing.screening import find_misfits
from lfd.primitives import Examples, MovementPrimitive, backend
from lfd.stats.threads import one_thread

if TYPE_CHECKING:
    from lfd.kinematics.solver import KinematicsLike


@dataclass(frozen=True)
class Preparation:
    """The options of ``fit`` that belong to no backend."""

    align: bool = True
    modes: int | str = "auto"
    frames: Frames = None
    frame_channels: str | Sequence[str] | None = None
    commands: Commands = None
    keypoints: Keypoints = None
    keep_all: bool = False
    robot: KinematicsLike | None = None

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
        phase_spread: The spread in phase that the model allows for.
        measured: What the robot did, if ``demos`` are what it was sent.
        recorded: ``demos`` before they were aligned.
        chain: If the demos are in a robot's joints, those that move its tool.
        choices: What the mode is to remember of that robot.
        cycle: The step that ``demos`` repeat, all equally often.
        n_cycles: How often the mode is to.
    """

    members: tuple[int, ...]
    demos: Demonstrations
    layout: Layout
    keypoints: tuple[Keypoint, ...] = ()
    times: Array | None = None
    phase_spread: float = 0.0
    measured: Demonstrations | None = None
    framing: TaskParameters | None = None
    recorded: Demonstrations | None = None
    chain: SerialChain | None = None
    choices: Mapping[str, Any] = field(default_factory=dict)
    cycle: Cycle | None = None
    n_cycles: int = 0

    @cached_property
    def examples(self) -> Examples:
        """The demos smoothed, once for all backends that are compared."""
        demos = tool_demos.linearise(self.demos, self.chain) if self.chain else self.demos
        examples = Examples.of(demos, self.layout, self.keypoints, self.recorded, self.cycle)
        return replace(examples, phase_spread=self.phase_spread)


@one_thread
def prepare(demos: Demos, options: Preparation) -> list[Route]:
    """Repair the demos, leave out misfits, separate the routes, and align each on its own."""
    given = parse_keypoints(options.keypoints)
    demos = Demonstrations(demos)
    n_modes = _n_modes(options.modes, len(demos))
    task = _Task.of(demos, options)
    paths = Paths.of_poses(task.demos, task.layout)
    if not task.cycle or may_be_tries(task.demos, task.layout, task.cycle):
        demo_checks.report_long_take(paths, "cycles" if task.cycle else "one motion")
    kept = list(range(len(demos))) if options.keep_all else _leave_out_misfits(task, paths)

    routes = [task.route(kept)]
    together = paths.of_route(routes[0].demos, task.layout)
    shown = paths.select(kept) if task.scenes else None
    groups = find_modes(together, n_modes and min(n_modes, len(kept)), shown)
    if len(groups) > 1:
        routes = [task.route([kept[row] for row in group]) for group in groups]

    insisted = options.keep_all or n_modes is not None or not options.align or bool(task.scenes)
    for index, route in enumerate(routes):
        if route.framing and route.framing.manipulations:
            continue  # it keeps to its typical demo already
        own = together if len(routes) == 1 else paths.of_route(route.demos, task.layout)
        if (typical := demo_checks.check_mean(own, route.members, insisted)) is not None:
            routes[index] = task.route([typical])
    ends = (zip(r.members, r.times[:, -1], strict=True) for r in routes if r.times is not None)
    rests = [task.demos[index].duration - end for each in ends for index, end in each]
    demo_checks.report_final_rest(rests)
    return [replace(r, keypoints=override_keypoints(r.keypoints, given)) for r in routes]


@one_thread
def learn(routes: Sequence[Route], method: str, options: Mapping[str, Any]) -> MovementPrimitive:
    """Fit one mode to each route, with a backend and its options."""
    learner = backend(method)
    settings = learner.check_options(options)
    n_demos, modes = sum(len(route.members) for route in routes), []
    for route in routes:
        examples = route.examples
        mode = learner.fit_mode(examples, settings)
        mode = replace(
            mode,
            weight=len(route.members) / n_demos,
            members=route.members,
            choices={**mode.choices, **route.choices},
        )
        if route.measured:
            mode = attach_lead(mode, route.demos, route.measured)
        mode = attach_frames(mode, route.framing) if route.framing else mode
        if cycle := route.cycle:
            timing = cycle.time_law(cycle.length * examples.duration, 1 / examples.duration)
            mode = repeat(replace(mode, cycle=cycle, timing=timing), route.n_cycles, inner=True)
        modes.append(mode)
    return learner(tuple(modes))


@dataclass(frozen=True, eq=False)
class _Task:
    """All demos in the channels that are learned. The fields not listed here are as in ``Route``.

    Args:
        repaired: The demos before their cycles were aligned, or retries and channels cut out.
        members: Those that go round the cycle; all, if there is none.
        warp: Whether their time is still to be warped.
    """

    demos: Demonstrations
    layout: Layout
    repaired: Demonstrations
    members: Sequence[int]
    warp: bool
    measured: Demonstrations | None
    scenes: Scenes | None
    chain: SerialChain | None
    choices: Mapping[str, Any]
    cycle: Cycle | None
    n_cycles: int

    @classmethod
    def of(cls, demos: Demonstrations, options: Preparation) -> Self:
        """Repair them together, so that a hole is filled from the demos of every mode."""
        demos, robot = tool_demos.read_robot(demos, options.robot)
        repaired, layout = demo_checks.drop_derivatives(*preprocessing.repair_demos(demos))
        demos, cycle, n_cycles, members = _find_cycle(repaired, layout, options)
        warp = options.align and not cycle
        if warp:
            demos = preprocessing.cut_retries(demos, layout)
        measured, scenes, chain, choices = None, None, None, dict[str, Any]()
        if options.commands is not None:
            demos, measured = read_commands(demos, options.commands)
            layout = find_layout(demos)
        if robot:
            demos, measured, chain, choices = tool_demos.on_robot(
                demos, measured, robot, as_poses=options.frames is not None
            )
        if options.frames is not None:
            demos, scenes = read_scenes(demos, options.frames, options.frame_channels)
            layout = scenes.channels.layout
            demos, measured = unwrap(demos, layout), measured and measured.select(layout.names)
        return cls(
            demos,
            layout,
            repaired,
            members,
            warp,
            measured,
            scenes,
            chain,
            choices,
            cycle,
            n_cycles,
        )

    def route(self, members: Sequence[int]) -> Route:
        """Some of the demos, aligned to each other."""
        route = replace(self._align(tuple(members)), chain=self.chain, choices=self.choices)
        if not self.cycle:
            return route
        names = self.layout.names
        return replace(
            route,
            keypoints=cycle_keypoints(self.cycle, route.keypoints),
            recorded=self.repaired.select(names)
            if set(names) <= set(self.repaired.channels)
            else None,
            cycle=self.cycle,
            n_cycles=self.n_cycles,
        )

    def _align(self, members: tuple[int, ...]) -> Route:
        layout, framing = self.layout, None
        recorded = select_demos(self.demos, layout, members)
        measured = self.measured and select_demos(self.measured, layout, members)
        if self.scenes:
            demos, measured, found, framing = carry_to_mean_scene(
                recorded, measured, self.scenes.select(members), self.warp
            )
        elif self.warp:
            found = preprocessing.align_demos(recorded, layout)
            demos, measured = found.demos, measured and replace(found, recorded=measured).demos
        else:
            keypoints = preprocessing.unaligned_keypoints(recorded, layout)
            return Route(members, recorded, layout, keypoints, measured=measured)
        spread = 0.0 if self.scenes else found.phase_spread
        return Route(
            members,
            demos,
            layout,
            found.keypoints,
            found.times,
            spread,
            measured,
            framing,
            recorded,
        )


def _find_cycle(
    demos: Demonstrations, layout: Layout, options: Preparation
) -> tuple[Demonstrations, Cycle | None, int, Sequence[int]]:
    """All demos after ``align_cycles``, what else that gives, and which of them have the step."""
    apart = options.frames is not None
    tracks = find_cycles(demos, layout, apart=apart) if options.align else {}
    if not tracks or (options.keep_all and len(tracks) < len(demos)):
        return demos, None, 0, range(len(demos))
    aligned, cycle, typical = align_cycles(demos, layout, tracks, apart=apart)
    if is_ratcheted(aligned, options.frames, cycle):
        return demos, None, 0, range(len(demos))
    new = dict(zip(tracks, aligned, strict=True))
    return (
        Demonstrations(new.get(i, demo) for i, demo in enumerate(demos)),
        cycle,
        typical,
        list(tracks),
    )


def _leave_out_misfits(task: _Task, paths: Paths) -> list[int]:
    """The demos that belong, with a warning for each of the others."""
    rows, scenes, indices = list(task.members), task.scenes, range(len(task.demos))
    origins = scenes.poses[rows, ..., : len(scenes.channels.position), 3] if scenes else None
    others = sorted(set(indices) - set(rows))
    reasons = dict.fromkeys(others, "it does not go round the cycle that the others repeat")
    reasons |= {rows[row]: why for row, why in find_misfits(paths.select(rows), origins).items()}
    for index, reason in reasons.items():
        name = task.demos.name(index)
        warn(f"{name} is left out: {reason}. To keep it, give ", demo_checks.KEEP_ALL, ".")
    return [index for index in indices if index not in reasons]


def _n_modes(modes: int | str, n_demos: int) -> int | None:
    if isinstance(modes, str) and modes.lower() == "auto":
        return None
    return count(modes, f"With {n_demos} demos, modes, unless 'auto',", 1, min(n_demos, MOST_MODES))
