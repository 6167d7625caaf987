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


def play(player, ticks, goal):
    """With a new goal, some ticks after the middle of the release. Returns any refusal too."""
    halfway, points, refusal = np.flatnonzero(opened(player.preview().position) < 0.5)[-1], [], ""
    while not player.done:
        points.append(player.step().position)
        if len(points) == halfway + ticks:
            try:
                player.replan(goal=dict(zip("xyz", goal, strict=True)))
            except lfd.InfeasibleError as error:
                refusal = str(error)
    return np.array(points), refusal


@pytest.mark.parametrize("limits", [None, lfd.Limits(velocity=0.8, acceleration=4)])
@pytest.mark.parametrize(
    ("analogue", "ticks", "place"),
    [(True, -35, GOAL), (True, -5, PLACE), (True, 5, PLACE), (False, -5, GOAL), (False, 5, PLACE)],
)
def test_a_release_waits_for_a_new_goal_or_refuses_it_once_begun(limits, analogue, ticks, place):
    player = lfd.Player(ending_at_the_release(analogue), rate=100, limits=limits)

    position, refusal = play(player, ticks, GOAL)

    first, last = (np.flatnonzero(opened(position) < share)[-1] for share in (0.25, 0.9))
    assert np.abs(position[first : last + 10, :3] - place).max() < 0.01
    assert ("release at the old one has begun" in refusal) == (place is PLACE)
    assert position[-1, :3] == pytest.approx(place, abs=0.01 if refusal else 1e-6)


def test_a_goal_that_only_jitters_is_still_followed_during_the_release():
    goal = np.add(PLACE, 0.005)

    position, refusal = play(lfd.Player(ending_at_the_release(True), rate=100), 0, goal)

    assert not refusal
    assert position[-1, :3] == pytest.approx(goal, abs=1e-6)


def test_after_the_end_the_empty_hand_goes_to_any_goal():
    player = lfd.Player(ending_at_the_release(True), rate=100)
    play(player, np.inf, GOAL)

    player.replan(goal=dict(zip("xyz", GOAL, strict=True)))

    assert player.preview().position[-1, :3] == pytest.approx(GOAL, abs=1e-6)
