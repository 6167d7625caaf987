import warnings

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import lfd
from lfd import Trajectory, align
from lfd.motion import find_layout
from scripts.accuracy import alignment_gain, resampled
from tests.preprocessing.motions import PICK_AND_PLACE, dips, reach, takes
from tests.synthetic import M, T, five_reaches, minimum_jerk

pytestmark = pytest.mark.filterwarnings("error")
TIME = np.arange(601) / 100


def stacked(demos):
    return np.array([demo.position for demo in demos])


@pytest.mark.parametrize(
    "demos",
    [
        five_reaches(),
        [Trajectory(T, M)],
        [Trajectory(T, gain * M) for gain in (0.5, 1, 1.5)],
        [Trajectory(T, np.c_[M, a * np.sin(np.pi * T) ** 2]) for a in (-1, -0.9, 1, 1.1)],
        [Trajectory(T, 0 * M + 3)] * 2,
    ],
    ids=["bulges", "one", "goals", "routes", "constant"],
)
def test_demos_that_differ_only_in_space_are_left_alone(demos):
    aligned = align(demos)

    assert aligned[0].time == pytest.approx(T)
    assert stacked(aligned) == pytest.approx(stacked(demos), abs=5e-3)
    assert (stacked(aligned)[:, [0, -1]] == stacked(demos)[:, [0, -1]]).all()


@pytest.mark.parametrize("n_keyframes", [2, 5])
def test_keyframes_stay_on_the_curve(n_keyframes):
    time = np.linspace(0, 1, n_keyframes)
    (aligned,) = align(Trajectory(time, minimum_jerk(time)))

    assert np.interp(time, aligned.time, aligned.position[:, 0]) == pytest.approx(
        minimum_jerk(time)
    )


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_idle_ends_go_whatever_a_still_channel_does(noise):
    rng = np.random.default_rng(0)
    hiss, drift = rng.normal(size=(2, 3, 601))
    demos = [
        Trajectory(
            TIME, np.c_[reach(TIME, k + 1) + noise * hiss[k], hiss[k - 1], drift[k].cumsum()]
        )
        for k in range(3)
    ]
    aligned = align(demos)

    assert aligned[0].duration == pytest.approx(1, abs=0.15)
    assert stacked(aligned)[:, [0, -1], 0] == pytest.approx(np.tile([0, 1], (3, 1)), abs=5e-3)
    assert stacked(aligned)[..., 0].std(axis=0).max() < 0.02


@pytest.mark.parametrize(
    "sensor",
    [
        lambda noise: np.convolve(noise, np.hanning(30), "same"),
        lambda noise: np.sin(20 * TIME + 6 * noise[0]),
        lambda noise: np.round(noise / 4),
    ],
    ids=["filtered", "vibration", "dither"],
)
def test_noise_of_any_colour_steers_neither_trimming_nor_warping(sensor):
    noise = np.random.default_rng(0).normal(size=(4, 601))
    paths = [reach(TIME + 0.1 * k * np.sin(TIME), 1 + k / 2, 2) for k in range(4)]
    clean = align(Trajectory(TIME, path) for path in paths)
    noisy = align(Trajectory(TIME, np.c_[paths[k], sensor(noise[k])]) for k in range(4))

    assert stacked(noisy)[..., :1] == pytest.approx(stacked(clean))


@pytest.mark.parametrize(
    "drift",
    [
        lambda k: 1e-4 * TIME,
        lambda k: (k - 1.3) * TIME,
        lambda k: 20 + np.sin(TIME / 2 + 2 * k),
        lambda k: TIME + np.random.default_rng(k).normal(0, 0.2, 601),
    ],
    ids=["tiny", "unshared", "wandering", "faint"],
)
def test_a_drifting_still_channel_does_not_keep_the_idle_ends(drift):
    paths = [reach(TIME, 1 + k / 2, 2) for k in range(4)]
    aligned = align(Trajectory(TIME, np.c_[s, s**2, drift(k)]) for k, s in enumerate(paths))

    assert aligned[0].duration == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_a_sweep_at_constant_speed_is_no_drift(unit):
    aligned = align([Trajectory(TIME, np.c_[unit * TIME, reach(TIME, 2)])] * 3)

    assert aligned[0].duration == pytest.approx(6)


def test_a_slow_start_is_kept():
    (aligned,) = align(Trajectory(TIME, 0.02 * np.clip((TIME - 1) / 2, 0, 1) + reach(TIME, 3)))

    assert aligned.duration == pytest.approx(3, abs=0.1)
    assert aligned.position[0] == pytest.approx(0, abs=1e-4)


def test_a_twitch_does_not_keep_the_idle_time_after_it():
    twitch = 0.01 * np.exp(-(((TIME - 0.5) / 0.1) ** 2))

    assert align(Trajectory(TIME, twitch + reach(TIME, 4)))[0].duration < 1.2


def test_a_gripper_action_outside_the_motion_is_kept():
    grip = (TIME > 1) & (TIME < 4.5)
    (aligned,) = align(Trajectory(TIME, np.c_[reach(TIME, 2), grip]))

    assert np.diff(aligned.position[:, 1]).nonzero()[0].size == 2
    assert set(aligned.position[:, 1]) == {0, 1}
    assert 3.5 < aligned.duration < 4


@pytest.mark.parametrize("seed", range(8))
def test_a_narrow_dip_survives_averaging(seed):
    aligned = align(dips(seed))

    assert stacked(aligned).mean(axis=0)[:, 1].min() < -0.97
    assert all((demo.time == aligned[0].time).all() for demo in aligned)


def test_units_do_not_matter():
    factors = np.array([1e-3, 1e3, 1e6])
    scaled = [Trajectory(demo.time, demo.position * factors + 5) for demo in dips(0)]

    assert (stacked(align(scaled)) - 5) / factors == pytest.approx(
        stacked(align(dips(0))), abs=1e-5
    )


def test_warps_are_smooth_and_keep_the_typical_speed_profile():
    paths = [minimum_jerk(T + a * np.sin(np.pi * T)) for a in (-0.1, 0, 0.1)]
    aligned = align(
        Trajectory(T * d, np.c_[s, s**2]) for d, s in zip((1, 2, 4), paths, strict=True)
    )
    x = stacked(aligned)[..., 0]

    assert aligned[0].duration == pytest.approx(2)
    assert x == pytest.approx(np.tile(M, (3, 1)), abs=0.02)
    assert np.diff(x).min() >= 0
    assert np.abs(np.diff(x, 2)).max() < 1.5 * np.abs(np.diff(M, 2)).max()


def paused(seconds):
    time = np.arange(0, 2.001 + seconds, 0.01)
    return Trajectory(time, np.c_[reach(time), reach(time, 1 + seconds)])


def time_at_rest(demos):
    mean = stacked(demos).mean(axis=0)
    return (np.abs(mean - [1, 0]).max(axis=1) < 0.01).mean() * demos[0].duration


def test_a_shared_pause_stays_and_a_lone_hesitation_goes():
    unbroken = time_at_rest([paused(0)])

    assert time_at_rest(align(map(paused, [0.7, 1, 1.4]))) == pytest.approx(unbroken + 1, abs=0.1)
    assert time_at_rest(align(map(paused, [0, 0, 2, 0, 0]))) < unbroken + 0.2


def test_each_of_two_routes_keeps_its_feature():
    demos = [demo.scale({"z": (-1) ** k}) for k, demo in enumerate(dips(1, width=0.05))]
    z = stacked(align(demos))[..., 1]

    assert z[::2].mean(axis=0).min() < -0.95
    assert z[1::2].mean(axis=0).max() > 0.95


def test_results_keep_their_sources_kinds_and_unit_quaternions():
    turns = [3 * reach(TIME, delay, 2) for delay in (1, 2)]
    demos = [
        Trajectory(
            TIME, np.c_[0 * a, 0 * a, np.sin(a), np.cos(a), (a + 5) % (2 * np.pi)], source="s"
        )
        for a in turns
    ]
    aligned = align(demos)

    assert find_layout(aligned) == find_layout(demos)
    assert np.linalg.norm(stacked(aligned)[..., :4], axis=2) == pytest.approx(1, abs=1e-12)
    assert aligned[1].source == "s"


def test_a_long_repetitive_recording_is_aligned():
    time, rng = np.arange(60_000) / 500, np.random.default_rng(0)
    clocks = [time + rng.uniform(-3, 3) * np.sin(np.pi * time / 120) for _ in range(3)]
    demos = [Trajectory(time, np.c_[np.sin(2 * s), np.sin(0.37 * s)]) for s in clocks]

    assert stacked(align(demos)).std(axis=0).max() < 0.05


def test_the_steps_between_keypoints_stay_in_step():
    for seed in range(3):
        aligned = align(takes([PICK_AND_PLACE + PICK_AND_PLACE[1:]] * 4, seed, noise=5e-4))

        assert stacked(aligned)[..., :3].std(axis=0).max() < 0.015


def test_a_demo_that_wanders_for_most_of_its_time_is_followed():
    demos, rng = [], np.random.default_rng(0)
    for stall in (0, 0, 0, 8):
        time = np.arange(0, 2.001 + stall, 0.01)
        s = np.interp(time, [0, 0.6, 0.6 + stall, 2 + stall], [0, 0.3, 0.3, 1])
        s += 0.03 * np.sin(4 * np.pi * (time - 0.6)) * (time > 0.6) * (time < 0.6 + stall)
        demos.append(Trajectory(time, np.c_[s, np.sin(5 * s)] + rng.normal(0, 1e-3, (len(s), 2))))

    assert stacked(align(demos)).std(axis=0).mean() < 0.01


def test_a_via_point_that_is_merely_early_bends_the_path_little():
    paths = [minimum_jerk(T + a * np.sin(np.pi * T)) for a in (-0.06, -0.02, 0.02, 0.06)]
    skill = lfd.fit([Trajectory(T, np.c_[s, np.sin(2 * np.pi * s)]) for s in paths])

    early = lfd.ViaPoint(phase=0.5, position=[0.56, np.sin(2 * np.pi * 0.56)])
    bent, u = lfd.condition(skill, [early]).predict(T).mean, np.linspace(0, 1, 2000)

    assert cdist(bent, np.c_[u, np.sin(2 * np.pi * u)]).min(axis=1).max() < 0.16


@pytest.mark.parametrize(
    ("source", "channels", "most"),
    [("sawyer-json", "robot/position", 1.0), ("lerobot-v2", None, 1.02)],
)
def test_alignment_helps_widely_spread_recordings_or_hardly_harms(
    real_data, source, channels, most
):
    with warnings.catch_warnings(action="ignore"):
        demos = lfd.preprocessing.repair(lfd.load_demos(real_data / source, channels=channels))

        assert alignment_gain([np.array([resampled(demo) for demo in demos])], 3)[0] < most
