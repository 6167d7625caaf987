"""What every demo shows is kept, however short or small (rows K7 and K8)."""

import numpy as np
import pytest

import lfd
from tests.preprocessing.motions import reach

pytestmark = pytest.mark.filterwarnings("error")
XYZ = ["x", "y", "z"]


@pytest.mark.parametrize(
    ("total", "width", "rate", "climb"), [(4, 0.03, 1000, 0), (20, 0.1, 200, 0.2)]
)
def test_a_brief_tap_keeps_its_depth(method, total, width, rate, climb):
    rng, demos = np.random.default_rng(0), []
    for _ in range(4):
        time = np.arange(0, total * rng.uniform(0.9, 1.1), 1 / rate)
        u = (time - time[-1] * rng.uniform(0.45, 0.55)) / width
        x = reach(time, 0, time[-1])
        z = climb * x - 0.02 * np.cos(np.pi * u) ** 2 * (np.abs(u) < 0.5)
        position = np.c_[x, 0.1 * np.sin(np.pi * x), z] + rng.normal(0, 5e-5, (len(time), 3))
        demos.append(lfd.Trajectory(time, position, XYZ))

    x, _, z = lfd.reproduce(lfd.fit(demos, method), rate=2000).position.T

    assert (z - climb * x).min() == pytest.approx(-0.02, abs=0.002)


def test_a_far_first_waypoint_that_all_demos_have_is_no_glitch(method):
    s = np.linspace(0, 1, 40)
    rows = np.vstack([[0, -0.3], np.c_[0.3 * s, 0.3 * s**2]])
    demos = [lfd.Trajectory(np.arange(41) / 10, rows + shift) for shift in (0.0, 0.01)]

    assert lfd.reproduce(lfd.fit(demos, method)).position[0, 1] == pytest.approx(-0.295, abs=0.002)


def test_a_slow_insertion_is_no_idle_end(method):
    rng, demos = np.random.default_rng(0), []
    for _ in range(4):
        fast, slow = np.array([2, 5]) * rng.uniform(0.9, 1.1, 2)
        time = np.arange(0, fast + slow + 0.3, 0.01)
        position = np.outer(reach(time, 0, fast), [0.4, 0.3, -0.4])
        position[:, 2] -= 0.002 * reach(time, fast, slow)
        demos.append(lfd.Trajectory(time, position + rng.normal(0, 1e-5, position.shape), XYZ))

    skill = lfd.fit(demos, method)
    motion = lfd.reproduce(skill)

    assert motion.position[-1, 2] == pytest.approx(-0.402, abs=2e-4)
    assert -0.4005 < skill.predict(2.3 / skill.duration).mean[0, 2] < -0.3995  # yet to be inserted
    assert motion.duration > 5.5


@pytest.mark.parametrize("depth", [0.0019, 0.002, 0.0021])
def test_an_insertion_as_small_as_the_idle_threshold_is_kept(depth):
    rng, demos = np.random.default_rng(0), []
    for _ in range(5):
        time = np.arange(0, 5.5, 0.01) * rng.uniform(0.9, 1.1)
        position = np.outer(reach(time, 0, 2), [0.4, 0.3, -0.4 + depth])
        position[:, 2] -= depth * reach(time, 2.5, 1.5)
        demos.append(lfd.Trajectory(time, position + rng.normal(0, 1e-4, position.shape), XYZ))

    assert lfd.fit(demos).predict(1.0).mean[0, 2] == pytest.approx(-0.4, abs=2e-4)


def test_fit_says_how_much_of_a_final_rest_it_trims(method):
    time = np.arange(701) / 100
    demos = [lfd.Trajectory(time, gain * reach(time, 0, 2)) for gain in (0.9, 1.0, 1.1)]

    with pytest.warns(lfd.LfdWarning, match=r"rests at its end; 5\.0 s"):
        assert lfd.fit(demos, method).duration == pytest.approx(2, abs=0.1)
