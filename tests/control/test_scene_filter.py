"""The pose of an object that is grasped while the tool moves."""

import numpy as np
import pytest

from lfd.control.scene_filter import SceneFilter
from lfd.motion.transforms import from_pose, origin


def test_an_object_that_is_snatched_up_is_seen_in_the_tool_at_once():
    heights = 0.02 * np.abs(np.arange(-10, 6))  # down to it, and straight up again
    tools = from_pose(np.outer(heights, [0, 0, 1]))
    scenes = SceneFilter({"cube": np.eye(4)}, period=0.04, still=0.002)
    for step, tool in enumerate(tools):
        cube = tool if step > 10 else np.eye(4)
        seen = scenes.update({"cube": cube}, tool, ["cube"] * (step > 11))

        assert step <= 11 or origin(seen["cube"]) == pytest.approx(origin(tool), abs=1e-9)
