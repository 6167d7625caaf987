"""A new goal that comes just before a release, or during it (row K3)."""

from functools import cache

import numpy as np
import pytest

import lfd
from tests.tasks import PLACE, task

GOAL = np.array([0.2, 0.5, 0.02])


@cache
def ending_at_the_release(analogue):
    return lfd.fit(task(retreat=False, analogue=analogue))


def opened(position):
    """The gripper's share of the way from its value at the last grasp to that at the end."""
    gripper = position[:, 3]
    closed = gripper[np.abs(gripper - gripper[-1]).argmax()]
    return (gripper - closed) / (gripper[-1] - closed)


@pytest.mark.parametrize("limits", [None, lfd.Limits(velocity=0.8, acceleration=4)])
@pytest.mark.parametrize(
    ("analogue", "ticks", "place"),
    [(True, -35, GOAL), (True, -5, PLACE), (True, 5, PLACE), (False, -5, GOAL), (False, 5, PLACE)],
)
def test_a_release_waits_for_the_new_goal_unless_it_has_begun(limits, analogue, ticks, place):
    player, points = lfd.Player(ending_at_the_release(analogue), rate=100, limits=limits), []
    halfway = np.flatnonzero(opened(player.preview().position) < 0.5)[-1]
    while not player.done:
        points.append(player.step().position)
        if len(points) == halfway + ticks:
            player.replan(goal=dict(zip("xyz", GOAL, strict=True)))

    position = np.array(points)
    first, last = (np.flatnonzero(opened(position) < share)[-1] for share in (0.25, 0.9))
    assert np.abs(position[first : last + 10, :3] - place).max() < 0.01
    assert position[-1, :3] == pytest.approx(GOAL, abs=1e-6)
