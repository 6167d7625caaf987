"""``lfd replay``."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar

from cyclopts import Parameter

from lfd import robots
from lfd.arrays import count
from lfd.cli.models import holds, model_file
from lfd.cli.options import NO_LOAD_OPTIONS, Flag, LoadOptions, RequestOptions, Values, values
from lfd.cli.terminal import say
from lfd.errors import LfdError
from lfd.motion import Trajectory
from lfd.motion.values import by_channel
from lfd.primitives import MovementPrimitive, load_primitive


@Parameter(name="*", group="What the motion must do")
@dataclass(frozen=True)
class ReplayRequest(RequestOptions):
    rate: ClassVar[None] = None  # type: ignore[misc]  # the robot's; --rate is the recording's


NO_REQUEST = ReplayRequest()


def replay(
    file: str,
    /,
    *,
    robot: str | None = None,
    tool: str | None = None,
    demo: Annotated[int | None, Parameter(metavar="N")] = None,
    speed: Annotated[float, Parameter(metavar="FACTOR")] = 1.0,
    tolerance: Annotated[float | None, Parameter(metavar="RAD")] = None,
    record: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    video: Annotated[Path | None, Parameter(metavar="FILE.gif")] = None,
    cube: Annotated[Values, Parameter(metavar="X,Y")] = None,
    dry_run: Flag = False,
    yes: Annotated[Flag, Parameter(alias="-y")] = False,
    headless: Flag = False,
    load: LoadOptions = NO_LOAD_OPTIONS,
    request: ReplayRequest = NO_REQUEST,
) -> None:
    """Check a recording or a model against a robot's limits, lead in, and play it.

    Args:
        file: A recording or a model, of joints or of a tool's x, y, z and rotation.
        robot: franka:HOST, ros2:CONTROLLER, lerobot:TYPE,port=PORT, module:factory for your own
            driver, or a URDF or MJCF; the simulated arm by default.
        tool: The link or site that follows a Cartesian motion.
        demo: Which of several demos to play, counted from 0; the first by default.
        speed: 0.5 is half as fast.
        tolerance: How far a joint may fall behind before playback stops; 0.05 for most robots.
        record: A .csv or .h5 file to which what the robot did is added.
        video: A film of the simulator.
        cube: Where the simulated arm's cube stands; by default, where the motion grasps.
        dry_run: Only check.
        yes: Move a real robot without asking.
        headless: Open no window for the simulator, and run it as fast as possible.
    """
    source = _source(file, demo, load)
    asked = {k: v for k, v in request.arguments().items() if v not in (None, []) and k != "rate"}
    if cube and robot:
        raise LfdError("--cube is for the default simulated arm, and does not go with --robot.")
    with robots.opened(robot, window=not (headless or dry_run)) as arm:
        done = robots.replay(
            source,
            arm,
            speed=speed,
            tool=tool,
            tolerance=tolerance,
            confirm=not yes if robot else partial(_set_scene, arm, values(cube, "--cube")),
            dry_run=dry_run,
            record=record,
            video=video,
            **asked,
        )
    say(done)


def _source(file: str, demo: int | None, load: LoadOptions) -> Trajectory | MovementPrimitive:
    if holds(model := model_file(file), "model"):
        if demo is not None or load != NO_LOAD_OPTIONS:
            raise LfdError(f"{file} is a model; --demo and the reading options are for recordings.")
        return load_primitive(model)
    demos = load.load(file)
    if demo is None and len(demos) > 1:
        say(f"{file} holds {len(demos)} demos. This is the first; choose another with --demo.")
    return demos[count(demo or 0, "--demo", 0, len(demos) - 1)]


def _set_scene(arm: Any, cube: Any, plan: robots.Preview) -> bool:
    from lfd.robots.scene import CUBE, grasped_at

    if cube is not None:
        arm.put([*by_channel(cube, ["x", "y"], "--cube"), CUBE[2]])
    elif (place := grasped_at(plan.motion)) is not None:
        arm.put(place)
        say(f"The cube stands where the motion grasps, at {place[0]:.3f}, {place[1]:.3f}.")
    return True
