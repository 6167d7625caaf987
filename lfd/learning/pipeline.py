"""The stages from raw demonstrations to a primitive: ``prepare``, then ``learn``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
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


@one_thread
def prepare(demos: Demos, options: Preparation) -> list[Route]:
    """Repair the demos, leave out misfits, separate the routes, and align each on its own."""
    keypoints_given = parse_keypoints(options.keypoints)
    demos, robot = tool_demos.read_robot(Demonstrations(demos), options.robot)
    # All together, so that each hole has every donor, whichever mode it ends up in.
    (demos, layout), scenes = preprocessing.repair_demos(demos), None
    demos, layout = demo_checks.drop_derivatives(demos, layout)
    n_modes = _n_modes(options.modes, len(demos))
    raw, (demos, cycle, n_cycles, members) = demos, _find_cycle(demos, layout, options)
    warp = options.align and not cycle
    if warp:
        demos = preprocessing.cut_retries(demos, layout)
    measured = None
    if options.commands is not None:
        demos, measured = read_commands(demos, options.commands)
        layout = find_layout(demos)
    chain, choices = None, dict[str, Any]()
    if robot:
        demos, measured, chain, choices = tool_demos.on_robot(
            demos, measured, robot, as_poses=options.frames is not None
        )
    if options.frames is not None:
        demos, scenes = read_scenes(demos, options.frames, options.frame_channels)
        layout = scenes.channels.layout
        demos, measured = unwrap(demos, layout), measured and measured.select(layout.names)
    paths = Paths.of_poses(demos, layout)
    if not cycle or may_be_tries(demos, layout, cycle):
        demo_checks.report_long_take(paths, "cycles" if cycle else "one motion")
    misfits = {} if options.keep_all else _find_misfits(paths, scenes, members)
    for index, reason in misfits.items():
        warn(
            f"{demos.name(index)} is left out: {reason}. To keep it, give ",
            demo_checks.KEEP_ALL,
            ".",
        )
    kept = [index for index in range(len(demos)) if index not in misfits]

    def align(members: Sequence[int]) -> Route:
        route = _align_route(demos, measured, layout, members, scenes, warp)
        if not cycle:
            return route
        own = set(layout.names) <= set(raw.channels)
        return replace(
            route,
            keypoints=cycle_keypoints(cycle, route.keypoints),
            recorded=raw.select(layout.names) if own else None,
            cycle=cycle,
            n_cycles=n_cycles,
        )

    routes = [align(kept)]
    together = paths.of_route(routes[0].demos, layout)
    shown = paths.select(kept) if scenes else None
    groups = find_modes(together, n_modes and min(n_modes, len(kept)), shown)
    if len(groups) > 1:
        routes = [align([kept[row] for row in group]) for group in groups]
    for index, route in enumerate(routes):
        insisted = options.keep_all or n_modes is not None or not options.align or bool(scenes)
        if route.framing and route.framing.manipulations:
            continue  # it keeps to its typical demo already
        own = together if len(routes) == 1 else paths.of_route(route.demos, layout)
        typical = demo_checks.check_mean(own, route.members, insisted)
        routes[index] = route if typical is None else align([typical])
    ends = (zip(r.members, r.times[:, -1], strict=True) for r in routes if r.times is not None)
    demo_checks.report_final_rest(
        [demos[index].duration - end for each in ends for index, end in each]
    )
    return [
        replace(
            r,
            keypoints=override_keypoints(r.keypoints, keypoints_given),
            chain=chain,
            choices=choices,
        )
        for r in routes
    ]


@one_thread
def learn(routes: Sequence[Route], method: str, options: Mapping[str, Any]) -> MovementPrimitive:
    """Fit one mode to each route, with a backend and its options."""
    learner = backend(method)
    settings = learner.check_options(options)
    n_demos, modes = sum(len(route.members) for route in routes), []
    for route in routes:
        demos = tool_demos.linearise(route.demos, route.chain) if route.chain else route.demos
        examples = Examples.of(demos, route.layout, route.keypoints, route.recorded, route.cycle)
        mode = learner.fit_mode(replace(examples, phase_spread=route.phase_spread), settings)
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


def _find_misfits(paths: Paths, scenes: Scenes | None, members: Sequence[int]) -> dict[int, str]:
    """Why each demo that does not belong is unfit, by its index. Only the members may belong."""
    rows = list(members)
    origins = scenes.poses[rows, ..., : len(scenes.channels.position), 3] if scenes else None
    found = find_misfits(paths.select(rows), origins)
    others = sorted(set(range(len(paths.demos))) - set(rows))
    reasons = dict.fromkeys(others, "it does not go round the cycle that the others repeat")
    return reasons | {rows[row]: reason for row, reason in found.items()}


def _align_route(
    demos: Demonstrations,
    measured: Demonstrations | None,
    layout: Layout,
    members: Sequence[int],
    scenes: Scenes | None,
    align: bool,
) -> Route:
    own, members, framing = select_demos(demos, layout, members), tuple(members), None
    recorded, measured = own, measured and select_demos(measured, layout, members)
    if scenes:
        own, measured, found, framing = carry_to_mean_scene(
            own, measured, scenes.select(members), align
        )
    elif align:
        found = preprocessing.align_demos(own, layout)
        own, measured = found.demos, measured and replace(found, recorded=measured).demos
    else:
        keypoints = preprocessing.unaligned_keypoints(own, layout)
        return Route(members, own, layout, keypoints, measured=measured)
    slack = 0.0 if scenes else found.phase_spread
    return Route(
        members, own, layout, found.keypoints, found.times, slack, measured, framing, recorded
    )


def _n_modes(modes: int | str, n_demos: int) -> int | None:
    if isinstance(modes, str) and modes.lower() == "auto":
        return None
    return count(modes, f"With {n_demos} demos, modes, unless 'auto',", 1, min(n_demos, MOST_MODES))
