"""Learn a primitive from raw demonstrations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lfd.learning.commands import Commands
from lfd.learning.demo_frames import Frames
from lfd.learning.pipeline import Preparation, learn, prepare
from lfd.motion import Demonstrations, Demos
from lfd.motion.keypoint import Keypoints
from lfd.primitives import MovementPrimitive, backend
from lfd.stats.threads import one_thread

if TYPE_CHECKING:
    from lfd.kinematics.solver import KinematicsLike


@one_thread
def fit(
    demos: Demos,
    method: str = "promp",
    *,
    align: bool = True,
    modes: int | str = "auto",
    frames: Frames = None,
    frame_channels: str | Sequence[str] | None = None,
    commands: Commands = None,
    keypoints: Keypoints = None,
    keep_all: bool = False,
    robot: KinematicsLike | None = None,
    **options: Any,
) -> MovementPrimitive:
    """Prepare the demos, separate their routes, and learn a primitive from them.

    Args:
        method: "promp", "gmr", "gp" or "dmp"; "auto" for the one that predicts them best.
        align: Trim idle ends and warp time to a common phase. Otherwise time is only scaled.
        modes: How many distinct routes the demos take; "auto" for as many as they clearly show.
        frames: The objects that the motion follows, for ``place``: one dict of ``Frame`` a demo;
            "ends" for each demo's own ``start`` and ``goal``; "grasps" for where it grasps and
            releases; or each frame's channels, as in ``{"cup": "cup_*", "home": "start"}``.
        frame_channels: The position and orientation that frames move, where names do not tell.
        commands: For each measured channel, the one that holds what the robot was sent, as in
            ``{"x": "sent_x"}`` or ``"sent_*"``. The skill's motions are then commands too.
        keypoints: In place of those that are found: each a ``Keypoint``, the phase of a place to
            hold, or a kind to keep of the found ones ("auto" for all). ``[]`` gives none.
        keep_all: Learn also from demos that do not belong, which are otherwise left out.
        robot: A ``Kinematics``, or the path of a URDF or MJCF. Joint demos then keep what they
            agree on at the tool, and with ``frames`` are learned as its poses.
        options: The backend's; each is chosen from the data unless given.
    """
    preparation = Preparation(
        align, modes, frames, frame_channels, commands, keypoints, keep_all, robot
    )
    demos = Demonstrations(demos)
    if str(method).lower() == "auto":
        from lfd.learning.model_selection import select_backend  # a plain fit starts sooner

        method = select_backend(demos, preparation, options)
    backend(method).check_options(options)  # before the work, not after it
    return learn(prepare(demos, preparation), method, options)
