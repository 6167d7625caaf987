"""What blend and chain do with skills that do not quite fit together."""

import numpy as np
import pytest

import lfd
from lfd import InfeasibleError, LfdError, Trajectory, ViaPoint
from tests.synthetic import M, T
from tests.tasks import PICK, PLACE, acts, task


def line(start=0.0, goal=1.0, name="x", seconds=1.0, shape=M, **options):
    return lfd.fit(Trajectory(seconds * T, start + (goal - start) * shape, [name], **options))


@pytest.mark.parametrize(
    "weights", [[1], [1, 2, 3], [1, -1], [0, 0], [1, np.nan], "ab", None, [], lambda s: s]
)
def test_faulty_weights_are_refused(weights):
    with pytest.raises(LfdError, match="weights"):
        lfd.blend([line(), line()], weights)


@pytest.mark.parametrize("combine", [lfd.chain, lambda skills: lfd.blend(skills, [1, 1])])
def test_skills_that_do_not_match_are_refused(combine):
    for skills, message in [
        ([], "list of"),
        (line(), "list of"),
        ([line(), line(name="y")], "Skill 2"),
        ([line()] * 17, "limit"),
    ]:
        with pytest.raises(LfdError, match=message):
            combine(skills)


def test_wrapping_angles_join_and_blend_the_short_way():
    first, second = (line(a, a + 0.1, kinds={"x": "angle radians"}) for a in (3.0, 3.1 - 2 * np.pi))

    assert lfd.chain([first, second]).predict(1.0).mean[0] == pytest.approx([3.2], abs=1e-3)
    assert lfd.blend([first, second], [1, 1]).predict(0.0).mean[0] == pytest.approx(
        [3.05], abs=1e-3
    )


def test_parts_that_were_shown_in_motion_rest_at_the_join_without_overshoot():
    out, back = line(shape=T), line(1.0, 0.0, shape=T)
    motion = lfd.reproduce(lfd.chain([out, back]), rate=1000)

    assert motion.position.max() == pytest.approx(1.0, abs=1e-3)
    assert (
        np.abs(motion.acceleration).max()
        < 1.15 * np.abs(lfd.reproduce(out, rate=1000).acceleration).max()
    )


def test_a_pinned_start_gives_way_to_the_part_before():
    second = lfd.condition(line(1.0, 2.0), start=[1.3], goal=[2.0])
    motion = lfd.reproduce(lfd.chain([line(), second]))

    assert motion.position[[100, 200], 0] == pytest.approx([1.0, 2.0], abs=1e-3)
    assert np.abs(motion.velocity).max() < 2.5


def test_a_join_is_passed_in_motion_if_both_parts_ask_for_one_velocity():
    first = lfd.condition(line(), ViaPoint(phase=1, position=[1.0], velocity=[0.5]))
    second = lfd.condition(line(1.0, 2.0), ViaPoint(phase=0, position=[1.0], velocity=[0.5]))

    assert lfd.reproduce(lfd.chain([first, second])).velocity[100] == pytest.approx([0.5], abs=0.03)
    with pytest.raises(InfeasibleError, match="same one"):
        lfd.chain([first, line()])


def test_a_chain_of_chains_is_the_longer_chain():
    parts = [line(), line(1.0, 0.5, seconds=0.5), line(0.5, 2.0, seconds=2.0)]
    nested, flat = lfd.chain([lfd.chain(parts[:2]), parts[2]]), lfd.chain(parts)

    assert lfd.reproduce(nested).position == pytest.approx(lfd.reproduce(flat).position, abs=1e-3)


def test_a_very_short_part_keeps_its_shape():
    long = lfd.fit([Trajectory(100 * T, M)])
    short = lfd.fit([Trajectory(0.1 * T, 1 + np.sin(np.pi * M))], align=False)

    motion = lfd.reproduce(lfd.chain([long, short]), rate=1000)

    assert motion.position.max() == pytest.approx(2, abs=0.01)
    assert motion.time[motion.position.argmax()] == pytest.approx(long.duration + 0.05, abs=0.005)


def test_a_blend_keeps_a_grasp_that_its_skills_reach_at_different_times():
    demos = task()
    late = [Trajectory(np.minimum(3 * d.time, d.time + 2), d.position, d.channels) for d in demos]
    between = lfd.blend([lfd.fit(demos), lfd.fit(late)], [0.5, 0.5])

    assert acts(lfd.reproduce(between)) == pytest.approx(np.array([PICK, PLACE]), abs=0.003)
    assert [each.kind for each in between.keypoints if each.holds] == ["grasp", "release"]
