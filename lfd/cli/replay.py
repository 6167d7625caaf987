"""``lfd replay``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from lfd import robots
from lfd.arrays import count
from lfd.cli import option_syntax
from lfd.cli.models import holds, model_file
from lfd.cli.options import (
    NO_LOAD_OPTIONS,
    Flag,
    LoadOptions,
    Robot,
    Values,
    config_in,
    option_at,
    parsed,
)
from lfd.cli.request_options import GROUP, Poses, RequestOptions
from lfd.cli.terminal import say
from lfd.errors import LfdError
from lfd.motion import Trajectory
from lfd.motion.values import by_channel
from lfd.primitives import MovementPrimitive, load_primitive
from lfd.robots.connect import FACTORY, import_named
from lfd.runs.config import load_config
from lfd.runs.replay_config import ReplayConfig


def _frames(words: list[str], option: str) -> Any:
    """Poses, or the name of a function that gives them."""
    is_function = len(words) == 1 and FACTORY.fullmatch(words[0]) and "{" not in words[0]
    return words[0] if is_function else option_syntax.poses(words, option)


@Parameter(name="*", group=GROUP)
@dataclass(frozen=True)
class ReplayOptions(RequestOptions):
    frames: Poses = parsed(_frames)
    """The scene, as cup=0.5,0.3,0; or a module:function that gives the present one."""
    tool: str | None = None
    """The link or site that follows a Cartesian motion."""
    current: Values = parsed()
    """Where the simulated arm stands at first."""
    speed: Annotated[float | None, Parameter(metavar="FACTOR")] = None
    """0.5 is half as fast."""
    tolerance: Annotated[float | None, Parameter(metavar="RAD")] = None
    """How far a joint may fall behind before playback stops; 0.05 for most robots."""
    resume: Flag = False
    """Wait for a real robot that is beyond the tolerance, and then go on."""


def replay(
    file: str,
    /,
    *,
    robot: Robot = None,
    demo: Annotated[int | None, Parameter(metavar="N")] = None,
    record: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    video: Annotated[Path | None, Parameter(metavar="FILE.gif")] = None,
    cube: Annotated[Values, Parameter(metavar="X,Y")] = None,
    dry_run: Flag = False,
    yes: Annotated[Flag, Parameter(alias="-y")] = False,
    headless: Flag = False,
    load: LoadOptions = NO_LOAD_OPTIONS,
    request: ReplayOptions = ReplayOptions(),
) -> None:
    """Check a recording or a model against a robot's limits, lead in, and play it.

    Args:
        file: A recording, a model or a config, of joints or of a tool's x, y, z and rotation.
        demo: Which of several demos to play, counted from 0; the first by default.
        record: A .csv or .h5 file to which what the robot did is added.
        video: A film of the simulator.
        cube: Where the simulated arm's cube stands; by default, where the motion grasps.
        dry_run: Only check.
        yes: Move a real robot without asking.
        headless: Open no window for the simulator, and run it as fast as possible.
    """
    data = request.data()
    camera = data.pop("frames") if isinstance(data.get("frames"), str) else None
    asked = ReplayConfig.checked(data, option_at).arguments()
    if path := config_in([file], load):
        config = load_config(path)
        source: Trajectory | MovementPrimitive = config.model.fit(config.demos.load())
        asked = (config.replay.arguments() if config.replay else {}) | asked
    else:
        source = _source(file, demo, load)
    if cube and robot:
        raise LfdError("--cube is for the default simulated arm, and does not go with --robot.")
    with robots.opened(robot, window=not (headless or dry_run)) as arm:
        confirm: Any = not yes
        if not robot and "current" in asked:  # before the cube is put in its place
            arm.reset(asked.pop("current"))  # type: ignore[attr-defined]
        if camera:
            asked["frames"] = import_named(camera, "scene")
        if not robot:
            confirm = _set_scene(
                arm, cube and option_syntax.settings(cube, "--cube"), source, asked
            )
        done = robots.replay(
            source, arm, confirm=confirm, dry_run=dry_run, record=record, video=video, **asked
        )
        pose = {} if robot or dry_run else arm.poses()  # type: ignore[attr-defined]
    say(done)
    if pose and "gripper" in source.channels:
        say("The cube ends at {cube_x:.3f}, {cube_y:.3f}, {cube_z:.3f}.".format(**pose))


def _source(file: str, demo: int | None, load: LoadOptions) -> Trajectory | MovementPrimitive:
    if holds(model := model_file(file), "model"):
        if demo is not None or load != NO_LOAD_OPTIONS:
            raise LfdError(f"{file} is a model; --demo and the reading options are for recordings.")
        return load_primitive(model)
    demos = load.load(file)
    if demo is None and len(demos) > 1:
        say(f"{file} holds {len(demos)} demos. This is the first; choose another with --demo.")
    return demos[count(demo or 0, "--demo", 0, len(demos) - 1)]


def _set_scene(arm: Any, cube: Any, source: Any, asked: dict[str, Any]) -> Any:
    """Put the simulator's cube in its place, and return ``confirm``, which may be what does that.

    A skill that knows of a cube follows it. For any other, the cube goes where the motion grasps.
    """
    from lfd.robots.scene import CUBE, grasped_at

    framing = source.likeliest.framing if isinstance(source, MovementPrimitive) else None
    follows = bool(framing and "cube" in framing.sources and not callable(asked.get("frames")))
    scene = dict(asked.get("frames", {})) if follows else {}
    if cube is not None:
        arm.put([*by_channel(cube, ["x", "y"], "--cube"), CUBE[2]])
    elif "cube" in scene:
        arm.put([*scene["cube"].origin[:2], CUBE[2]])
    if framing and follows:
        others = {
            name: frame for name, frame in framing.frames.items() if name not in framing.starts
        }
        asked["frames"] = lambda: others | scene | arm.poses()

    def confirm(plan: robots.Preview) -> bool:
        if cube is None and not follows and (place := grasped_at(plan.motion)) is not None:
            arm.put(place)
            say(f"The cube stands where the motion grasps, at {place[0]:.3f}, {place[1]:.3f}.")
        return True

    return confirm
