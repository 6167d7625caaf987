"""The next thing for a first-timer to do, worked out from where the session stands."""

import math

from lfd.teach.messages import Message
from lfd.teach.playback import TARGET_RADIUS
from lfd.teach.session import Session
from lfd.teach.spaces import OBJECTS

_STEPS = (
    "Teach the arm to put the red cube on the round target. Press Record a take.",
    "Drag the green ball onto the red cube. The gripper goes there from above.",
    "Press G to close the gripper.",
    "The gripper holds the cube. Drag the green ball onto the round target.",
    "Press G to let go.",
    "Drag the green ball up and away, and press Finish the take.",
    "Drag the cube or the target elsewhere, and press Play on the arm.",
    "Save the skill, or go on: add obstacles, or record more takes with the cube elsewhere.",
)


def next_step(session: Session) -> Message:
    """One of the steps of a pick and place, or a hint where other demos are open."""
    take, model = session.take, session.state.model
    if session.playback:
        follows = " You may drag the cube and the target." * bool(model and model.frame_names)
        return Message("step", f"The arm is {session.playback.status}.{follows}", "Playing")
    recording = f"Recording: {take.duration:.0f} s" if take else ""
    if take and OBJECTS["cube"][0] not in take.channels:
        return Message("step", "Drag the green ball, and then press Finish the take.", recording)
    if not take and model and not model.frame_names:
        return Message("step", "Click the orange path to add a via-point, and drag it.", "Adapt")
    if take and session.cell.closed and session.arm.closed and not session.cell.holding:
        return Message("warning", "The gripper is closed on nothing. G opens it.", recording)
    number = _find_step(session)
    title = f"Step {number} of {len(_STEPS)}" + f" · {recording}" * bool(take)
    return Message("step", _STEPS[number - 1], title)


def gripper_label(session: Session) -> str:
    """What the gripper is at."""
    cell = session.cell
    if cell.holding:
        return "holding the cube"
    return "at the cube" if cell.at_cube else "closed, empty" if cell.closed else ""


def _find_step(session: Session) -> int:
    cell, take = session.cell, session.take
    if not take:
        return 1 if not session.state.model else 8 if session.has_succeeded else 7
    on_target = math.dist(cell.cube, session.state.setup.target) < TARGET_RADIUS
    if cell.holding:
        return 5 if on_target else 4
    return 6 if take.gripped and on_target else 3 if cell.at_cube else 2
