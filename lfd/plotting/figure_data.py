"""What a figure shows, worked out once for all its panels."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lfd import preprocessing
from lfd.arrays import Array
from lfd.constraints.obstacles import WORLD, Region
from lfd.errors import LfdError, LfdWarning, unknown
from lfd.model import Mode, Prediction
from lfd.motion import Demonstrations, Demos, Layout, Trajectory, unwrap
from lfd.motion.timing import TimeLaw
from lfd.motion.values import column
from lfd.plotting import style
from lfd.plotting.tool_path import tool_points, tool_skill
from lfd.preprocessing.cycle_alignment import align_cycles
from lfd.preprocessing.cycles import find_cycles
from lfd.preprocessing.outliers import remove_glitches
from lfd.primitives import MovementPrimitive
from lfd.reproduction.cycles import with_cycles
from lfd.reproduction.planning import plan
from lfd.reproduction.request import Request

if TYPE_CHECKING:
    from lfd.kinematics.arm import Arm

MAX_DEMOS = 40
_FEWEST_POINTS, _MOST_POINTS, _PER_SPAN = 241, 20_000, 3  # of a curve; on a span of its spline
_TIMING = ("cycles", "period", "rate")
_REQUEST = ("via", "start", "goal", "duration", "limits", "obstacles", "robot", "current")


class Curve(NamedTuple):
    """Positions, shape (n_steps, n_channels), over phase or over time."""

    at: Array
    position: Array


class PlannedMotion(NamedTuple):
    """The motion that ``reproduce`` gives for a request.

    Attributes:
        position: Of the motion, at ``Scene.phase``.
        spread: The posterior given the via-points; ``None`` if constraints bent its mean.
        via: Over phase; NaN in the channels that a via-point does not name.
    """

    position: Array
    timing: TimeLaw
    spread: Prediction | None
    via: Curve
    obstacles: Sequence[Region]


@dataclass(frozen=True, eq=False)
class Scene:
    """A skill and what to draw with it. Every plot takes one in place of a skill.

    Attributes:
        learned: Each mode at ``phase``.
        demos: Over phase.
        motions: Over their own time.
        arm: For a skill in joints that is shown with a robot.
        recorded: ``demos`` as they were given, and ``align``, for another number of cycles.
    """

    skill: MovementPrimitive
    learned: Sequence[Prediction]
    demos: Sequence[Curve] = ()
    motions: Sequence[Curve] = ()
    requested: PlannedMotion | None = None
    arm: Arm | None = None
    recorded: tuple[Demonstrations, bool] | None = None

    @classmethod
    def of(
        cls,
        skill: MovementPrimitive | Scene,
        *,
        demos: Demos | None = None,
        align: bool = True,
        motions: Demos | None = None,
        **request: Any,
    ) -> Scene:
        """A scene for a skill, or a scene with more in it.

        Args:
            demos: Drawn on the skill's time axis, after the preparation that ``fit`` gives them.
            align: As it was given to ``fit``.
            motions: Any trajectories, such as samples; drawn as they are.
            request: The arguments of ``reproduce``, whose motion is then drawn. With ``robot``,
                the path of a skill in joints is that of its tool.
        """
        if not isinstance(skill, MovementPrimitive | Scene):
            raise LfdError(f"Plots take a fitted skill, not {type(skill).__name__}. Use lfd.fit.")
        scene = skill if isinstance(skill, Scene) else cls(skill, ())
        cycles, period = map(request.get, ("cycles", "period"))
        shown = with_cycles(scene.skill, cycles, period, request.get("duration"))
        if shown is not scene.skill or not scene.learned:
            phase = np.linspace(0.0, 1.0, _n_points(shown))
            scene = replace(scene, skill=shown, learned=[m.predict(phase) for m in shown.modes])
            if demos is None and scene.recorded:
                demos, align = scene.recorded
        for name in request.keys() - {*_REQUEST, *_TIMING}:
            raise unknown("keyword", name, ["demos", "align", "motions", *_REQUEST, *_TIMING])
        asked = Request.parse(scene.skill, **{k: v for k, v in request.items() if k in _REQUEST})
        if asked.robot and not asked.robot.in_poses:
            scene = replace(scene, arm=asked.robot.arm)
        if demos is not None:
            own = _in_channels(Demonstrations(demos), asked)
            scene = replace(scene, demos=_prepare_demos(shown, own, align), recorded=(own, align))
        if motions is not None:
            chosen = _in_channels(Demonstrations(motions), asked).select(scene.skill.channels)
            scene = replace(scene, motions=[_downsample(motion, shown) for motion in chosen])
        if request.keys() <= {"robot"}:
            return scene
        return replace(scene, requested=_plan_request(shown, asked, scene.phase))

    @cached_property
    def in_space(self) -> Scene:
        """The scene in the x, y and z of the robot's tool, if it has one."""
        if (arm := self.arm) is None:
            return self

        def convert(curve: Curve) -> Curve:
            return Curve(curve.at, tool_points(arm, curve.position)[0])

        requested = self.requested
        if requested:
            path = tool_points(arm, requested.position)[0]
            via = Curve(requested.via.at, np.full((len(requested.via.at), 3), np.nan))
            requested = PlannedMotion(path, requested.timing, None, via, requested.obstacles)
        curves = ([*map(convert, each)] for each in (self.demos, self.motions))
        return replace(
            Scene.of(tool_skill(arm, self.skill)),
            demos=next(curves),
            motions=next(curves),
            requested=requested,
        )

    @property
    def phase(self) -> Array:
        """At which the skill and the requested motion are drawn."""
        return self.learned[0].phase

    @property
    def demo_style(self) -> dict[str, Any]:
        """With frames, the skill stands in one scene, and the demos may lie far from its band."""
        if not self.skill.likeliest.framing:
            return style.DEMOS
        return style.DEMOS | {"label": "demonstrations, each in its own scene"}

    @property
    def timing(self) -> TimeLaw:
        """The time law of the time axis: the requested motion's, or else the likeliest mode's."""
        return self.requested.timing if self.requested else self.skill.likeliest.timing

    def columns(self, channels: str | Sequence[str]) -> list[int]:
        """The column index of each channel."""
        names = [channels] if isinstance(channels, str) else channels
        return [column(name, self.skill.channels) for name in names]


def _in_channels(motions: Demonstrations, request: Request) -> Demonstrations:
    """As poses, if they are in joints and the skill is not."""
    if not request.robot or not request.robot.in_poses or "x" in motions.channels:
        return motions
    return Demonstrations(map(request.robot.arm.robot.to_poses, motions))


def _prepare_demos(skill: MovementPrimitive, demos: Demonstrations, align: bool) -> list[Curve]:
    """At most ``MAX_DEMOS`` of them, each aligned with the others of its mode."""
    groups = [(mode, mode.members) for mode in skill.modes if mode.members]
    if not groups or max(max(members) for _, members in groups) >= len(demos):
        groups = [(skill.likeliest, tuple(range(len(demos))))]  # not those it was learned from
    curves = []
    with warnings.catch_warnings(action="ignore", category=LfdWarning):  # fit has reported them
        demos = unwrap(remove_glitches(demos.select(skill.channels))[0], skill.layout)
        for mode, members in groups:
            own, layout = preprocessing.repair_demos(demos[i] for i in _subsample(members))
            aligned, marks = _align_with(mode, own, layout) if align else (own, [])
            before, after = np.transpose([(0.0, 0.0), *marks, (1.0, 1.0)])
            for demo in aligned:
                time, position = _downsample(demo, skill)
                curves.append(Curve(np.interp(time / demo.duration, before, after), position))
    return list(_subsample(curves))


def _align_with(
    mode: Mode, demos: Demonstrations, layout: Layout
) -> tuple[Sequence[Trajectory], list[tuple[float, float]]]:
    """The demos on a common phase, and pairs of its values and the mode's that are one moment.

    With a cycle, each demo has its own mean cycle, as often as the mode.
    """
    apart = bool(mode.framing)
    if (cycle := mode.cycle) and (tracks := find_cycles(demos, layout, apart=apart)):
        aligned, own, _ = align_cycles(demos, layout, tracks, apart=apart, count=cycle.count)
        return aligned, [(own.begin, cycle.begin), (own.end, cycle.end)]
    found = preprocessing.align_demos(preprocessing.cut_retries(demos, layout), layout)
    ours, theirs = ([k for k in each.keypoints if k.holds] for each in (found, mode))
    if [k.kind for k in ours] != [k.kind for k in theirs]:
        return found.demos, []
    pairs = zip(ours, theirs, strict=True)
    return found.demos, [p for a, b in pairs for p in ((a.phase, b.phase), (a.until, b.until))]


def _subsample(items: Sequence[Any]) -> Sequence[Any]:
    return items[:: math.ceil(len(items) / MAX_DEMOS)]


def _n_points(skill: MovementPrimitive) -> int:
    """Enough for the finest detail that the skill has."""
    n_spans = max(mode.basis.n_spans for mode in skill.modes)
    return min(max(_FEWEST_POINTS, _PER_SPAN * n_spans), _MOST_POINTS)


def _downsample(motion: Trajectory, skill: MovementPrimitive) -> Curve:
    n_points = min(len(motion), _n_points(skill))
    steps = np.linspace(0, len(motion) - 1, n_points).round().astype(int)
    return Curve(motion.time[steps], motion.position[steps])


def _plan_request(skill: MovementPrimitive, request: Request, phase: Array) -> PlannedMotion:
    best = plan(skill, request)
    assert best.source
    via_points, regions, path = best.source.request.via_points, request.regions, best.path
    mode, phases = best.source.met.mode, np.array(best.source.met.phases)
    if robot := request.robot:
        layout = skill.layout if robot.in_poses else WORLD
        shown = robot.arm.obstacles if set(WORLD.names) <= set(layout.names) else ()
        regions = [_among(each.solid(), layout) for each in shown if not each.carried]
        path = mode.path if robot.in_poses else path
    points = np.reshape([target.position for target in via_points], (-1, len(skill.channels)))
    # Several channel values give one rotation; only the motion's lie on the drawn curve.
    rotational = [column for rotation in skill.layout.rotations for column in rotation.columns]
    if via_points and rotational:
        drawn = path.position(phases)[:, rotational]
        points[:, rotational] = np.where(np.isnan(points[:, rotational]), np.nan, drawn)
    unbent = np.array_equal(path.coefficients, mode.mean)
    spread = mode.predict(phase) if via_points and unbent else None
    position = path.position(phase)
    if robot and robot.in_poses:  # the tool goes where the joints take it
        for name, values in zip(
            "xyz", tool_points(robot.arm, best.path.position(phase))[0].T, strict=True
        ):
            if name in skill.channels:
                position[:, skill.channels.index(name)] = values
    return PlannedMotion(position, best.timing, spread, Curve(phases, points), regions)


def _among(region: Region, layout: Layout) -> Region:
    """A region of the world in a layout's coordinates."""
    plain = [layout.names[column] for column in layout.plain]
    return replace(region, coordinates=np.array([plain.index(n) for n in WORLD.names]))
