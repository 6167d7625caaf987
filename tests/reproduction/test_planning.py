import numpy as np
import pytest

import lfd
from lfd import Trajectory
from lfd.primitives import BACKENDS
from tests.reproduction.measures import tumble
from tests.reproduction.trials import trial
from tests.synthetic import M, T


@pytest.mark.parametrize("method", BACKENDS)
@pytest.mark.parametrize("names", ["x y", "a b c d e f g", "x y z qx qy qz qw"])
def test_feasible_requests_are_met_within_all_limits(method, names):
    channels = names.split()
    rng = np.random.default_rng([len(names), list(BACKENDS).index(method)])
    waves, demos = rng.normal(0, 0.4, (3, len(channels))), []
    for _ in range(5):
        position = np.cos(np.pi * np.outer(M, [1, 2, 3])) @ rng.normal(waves, 0.03)
        if "qw" in channels:
            position[:, 3:] = tumble(rng.normal(1, 0.05) * M).as_quat()
        demos.append(Trajectory(2 * T, position, channels))
    skill = lfd.fit(demos, method)

    for _ in range(6):
        trial(skill, rng)


@pytest.mark.filterwarnings("ignore::lfd.LfdWarning")
def test_a_raw_recording_becomes_a_goal_within_limits(real_data, tmp_path):
    joints = [f"joint{number}" for number in range(6)]
    demos = lfd.load_demos(
        real_data / "ur5e-h5", channels="joint_state_info/joint_positions", names=joints
    )
    skill, limits = lfd.fit(demos), lfd.Limits(velocity=0.3, acceleration=0.5)
    for seed in range(5):
        trial(skill, np.random.default_rng(seed))

    motion = lfd.reproduce(skill, limits=limits)
    lfd.save_trajectory(motion, tmp_path / "goal.yaml", limits=limits)
    (saved,) = lfd.load_demos(tmp_path / "goal.yaml")
    kept = motion.time.searchsorted(saved.time - 1e-8)
    assert saved.duration == pytest.approx(motion.duration, abs=1e-8)
    assert saved.position == pytest.approx(motion.position[kept], abs=2e-8)


def test_the_less_usual_route_is_taken_where_the_usual_one_would_bend_far():
    arcs = (0.3, 0.31, 0.29, 0.305, -0.3, -0.31, -0.29)
    skill = lfd.fit([Trajectory(T, np.c_[M, a * np.sin(np.pi * M)], ["x", "y"]) for a in arcs])

    usual = lfd.reproduce(skill, obstacles=lfd.Sphere([0.5, 0.0], 0.1))
    other = lfd.reproduce(skill, obstacles=lfd.Sphere([0.5, 0.3], 0.15))

    assert usual.position[:, 1].max() == pytest.approx(0.3, abs=0.01)
    assert other.position[:, 1].min() == pytest.approx(-0.3, abs=0.01)
