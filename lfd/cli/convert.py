"""``lfd convert``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import lfd
from lfd.cli import option_syntax
from lfd.cli.models import refuse_model
from lfd.cli.options import NO_LOAD_OPTIONS, LoadOptions, Output, Values
from lfd.cli.terminal import say
from lfd.errors import listed, located
from lfd.runs.folder import refuse_inputs


def convert(
    source: list[str],
    /,
    *,
    output: Output,
    robot: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    tool: str | None = None,
    current: Values = None,
    load: LoadOptions = NO_LOAD_OPTIONS,
) -> None:
    """Turn recorded joints into the tool's poses, or poses into joints.

    Args:
        source: Files, folders or globs. If they hold all of the tool's joints, they become poses.
        output: A .csv or .h5 file.
        robot: A URDF or MJCF; the simulated arm by default.
        tool: The link or site whose pose is meant.
        current: The joints near which the first pose is solved.
    """
    from lfd.learning.tool_demos import in_joints, to_poses

    recordings = load.section(source)
    refuse_inputs([output], recordings.files())
    refuse_model(output)
    demos, arm = recordings.load(), lfd.robots.Kinematics(robot, tool)
    if in_joints(demos, arm):
        converted = to_poses(demos, arm)
    else:
        near, solved = option_syntax.settings(current, "--current") if current else None, []
        for index, demo in enumerate(demos):
            with located(demos.name(index)):
                solved.append(arm.to_joints(demo, near))
            near = solved[0].select(arm.joints).position[0]  # so that all are on one branch
        converted = lfd.Demonstrations(solved)
    lfd.save_demos(converted, output)
    say(f"Wrote {output}: {listed(converted.channels)}, for the frame {arm.tool}.")
