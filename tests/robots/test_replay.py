import signal
import time
import tracemalloc

import numpy as np
import pytest

import lfd
from lfd import InfeasibleError, LfdError, LfdWarning, Limits, Trajectory
from lfd.robots import StoppedError, replay
from tests.robots.fakes import LIMITS, FakeArm, reach
from tests.synthetic import five_reaches

RATES = np.array([2.0, 10.0, 100.0])
slowed = pytest.mark.filterwarnings("ignore:The limits slow")


def play(motion, arm, **options):
    return replay(motion, arm, confirm=False, **options)


def test_a_distant_start_is_reached_by_a_slow_lead_in_and_then_the_whole_motion_runs():
    arm = FakeArm(limits=Limits(lower=-3, upper=3, velocity=0.5))
    motion = reach(1.5, 1.8)

    done = play(motion, arm)

    assert arm.sent[0] == [0.0]
    assert done.plan.lead_in >= 3
    assert arm.peaks()[0] <= 0.5
    np.testing.assert_allclose(arm.sent[-len(motion) :], motion.position, atol=1e-9)


def test_the_gripper_stays_on_the_arms_clock_through_lead_in_and_half_speed():
    arm = FakeArm(("a", "grip"), [0.0, 1.0], grippers=["grip"])
    moving = reach(1.5, 2.0)
    grip = moving.time < 0.995
    motion = Trajectory(moving.time, np.column_stack([moving.position, grip]), arm.joints)

    done = play(motion, arm, speed=0.5)

    (flip,) = np.flatnonzero(np.diff(np.array(arm.sent)[:, 1])) + 1
    assert done.plan.lead_in == pytest.approx(3, abs=0.2)
    assert arm.times[flip] - arm.times[0] == pytest.approx(done.plan.lead_in + 2.0)


@slowed
def test_the_gripper_closes_at_the_same_place_when_limits_slow_the_arm():
    arm = FakeArm(("a", "grip"), grippers=["grip"], limits=Limits(lower=-3, upper=3, velocity=0.3))
    moving = reach(0.0, 2.0)
    grip = np.interp(moving.position[:, 0], [1.5, 1.6], [0.0, 0.08])

    play(Trajectory(moving.time, np.column_stack([moving.position, grip]), arm.joints), arm)

    sent = np.array(arm.sent)
    assert sent[np.argmax(sent[:, 1] > 0.04), 0] == pytest.approx(1.55, abs=0.02)


def test_joints_are_matched_by_name_and_those_left_out_hold_still():
    arm = FakeArm(("c", "b", "a"), [0.7, 0.0, 0.0])

    play(reach([0, 0], [1.0, -0.5], channels=("a", "b")), arm)

    assert arm.sent[-1] == pytest.approx([0.7, -0.5, 1.0])
    assert {sent[0] for sent in arm.sent} == {0.7}


def test_work_in_each_tick_and_a_jump_of_the_wall_clock_do_not_change_the_timing(monkeypatch):
    arm = FakeArm(work=0.003)
    monkeypatch.setattr(time, "time", lambda: arm.now + 30 * (arm.now > 5))

    play(reach(0.0, 1.0, seconds=10), arm)

    assert arm.times[-1] - arm.times[0] == pytest.approx(10, abs=0.0101)
    assert np.diff(arm.times) == pytest.approx(0.01)


def test_a_hiccup_is_made_up_gradually_and_never_in_a_burst():
    arm = FakeArm(work=0.001)
    arm.on_send = lambda: arm.sleep(0.05 * (len(arm.sent) == 100))

    play(reach(0.0, 1.0, seconds=10), arm)

    assert np.diff(arm.times).min() > 0.0098
    assert arm.times[-1] - arm.times[0] == pytest.approx(10, abs=0.0101)


def test_after_a_long_stall_the_motion_is_not_resumed():
    arm = FakeArm()
    arm.on_send = lambda: arm.sleep(2.0 * (len(arm.sent) == 100))

    with pytest.raises(StoppedError, match="stalled"):
        play(reach(0.0, 1.0), arm)

    assert (len(arm.sent), arm.n_stops) == (100, 1)


def test_playback_stops_smoothly_and_says_so_when_the_robot_stops_following(tmp_path):
    arm = FakeArm()
    arm.on_send = lambda: setattr(arm, "stuck", len(arm.sent) > 100)

    with pytest.raises(StoppedError, match=r"stopped following at 1\.\d+ s: a is at"):
        play(reach(0.0, 2.0, seconds=4), arm, record=tmp_path / "did.csv")

    assert len(arm.sent) < 160
    assert (arm.peaks() <= RATES).all()
    assert arm.n_stops == 1
    assert len(lfd.load_demos(tmp_path / "did.csv")[0]) == len(arm.sent)


def test_a_robot_that_only_trails_by_its_latency_is_not_stopped():
    arm = FakeArm()
    arm.read = lambda: arm.sent[-8] if len(arm.sent) >= 8 else [0.0]

    assert play(reach(0.0, 2.0), arm).tracking_error == pytest.approx(0.07 * 1.875, rel=0.02)


@slowed
@pytest.mark.parametrize("tick", [1, 20, 47, 80, 111, 150, 200])
def test_ctrl_c_brakes_along_the_path_within_the_limits_and_keeps_the_grip(tick):
    arm = FakeArm(("a", "b", "grip"), [1.0, 0.0, 0.0], grippers=["grip"])
    t = np.linspace(0.0, 1.0, 201)
    turn = 2 * np.pi * t
    circle = Trajectory(t, np.column_stack([np.cos(turn), np.sin(turn), t > 0.9]), arm.joints)
    arm.on_send = lambda: len(arm.sent) == tick and signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        play(circle, arm)

    sent = np.array(arm.sent)
    assert len(sent) < tick + 120
    assert (arm.peaks() <= RATES * 1.00001).all()
    assert np.hypot(sent[:, 0], sent[:, 1]) == pytest.approx(1, abs=0.005)
    assert not sent[:, 2].any()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.filterwarnings("ignore:The limits slow")
def test_endless_cycles_are_announced_and_go_on_until_ctrl_c():
    t = np.linspace(0.0, 8.0, 401)
    circles = Trajectory(t, 0.1 * np.c_[np.cos(np.pi * t), np.sin(np.pi * t)], ("a", "b"))
    skill, arm = lfd.fit([circles]), FakeArm(("a", "b"), [0.1, 0.0])
    arm.on_send = lambda: len(arm.sent) == 3000 and signal.raise_signal(signal.SIGINT)

    assert "until Ctrl-C" in str(play(skill, arm, cycles=np.inf, dry_run=True))
    with pytest.raises(KeyboardInterrupt):
        play(skill, arm, cycles=np.inf)

    sent = np.array(arm.sent)
    assert np.ptp(sent[2700:3000], axis=0) == pytest.approx([0.2, 0.2], abs=0.01)
    assert len(sent) < 3120
    assert sent[-1] == pytest.approx(sent[-2], abs=1e-5)


@pytest.mark.filterwarnings("ignore:The limits slow")
def test_an_endless_replay_keeps_its_samples_only_for_a_file(tmp_path):
    t = np.linspace(0.0, 4.0, 201)
    circles = Trajectory(t, 0.1 * np.c_[np.cos(2 * np.pi * t), np.sin(2 * np.pi * t)], ("a", "b"))
    skill, arm, used = lfd.fit([circles]), FakeArm(("a", "b"), [0.1, 0.0]), []

    def look():
        if len(arm.sent) == 1:
            tracemalloc.start()
        if len(arm.sent) in (100, 600):
            ours = tracemalloc.Filter(True, "*/lfd/robots/control_loop.py")
            used.append(
                sum(t.size for t in tracemalloc.take_snapshot().filter_traces([ours]).traces)
            )
        if len(arm.sent) == 600:
            signal.raise_signal(signal.SIGINT)

    arm.on_send = look
    for path in (None, tmp_path / "log.csv"):
        arm.sent = []
        with pytest.raises(KeyboardInterrupt):
            play(skill, arm, cycles=np.inf, record=path)
        tracemalloc.stop()

    assert used[1] - used[0] < 5000
    assert used[3] - used[2] < 500 * 40  # a stamp and two joints take 24 bytes
    assert lfd.load_demos(tmp_path / "log.csv")[0].position == pytest.approx(np.array(arm.sent))
    assert (arm.peaks() <= RATES * 1.00001).all()


@pytest.mark.parametrize("fault", [lambda: [np.nan], lambda: 1 / 0])
def test_a_driver_that_fails_in_mid_motion_is_told_to_stop(fault):
    arm = FakeArm()
    arm.on_send = lambda: len(arm.sent) == 50 and setattr(arm, "read", fault)

    with pytest.raises(StoppedError, match=r"FakeArm\.read\(\)"):
        play(reach(0.0, 1.0), arm)

    assert (len(arm.sent), arm.n_stops) == (50, 1)


@pytest.mark.parametrize(
    "recorded", [lambda angle: angle, lambda angle: np.angle(np.exp(1j * angle))]
)
def test_a_continuous_joint_runs_on_from_the_turn_that_it_is_on(recorded):
    arm = FakeArm(position=4 * np.pi, limits=Limits(velocity=3), continuous=["a"])
    turn = reach(0.0, 2 * np.pi, seconds=6)

    play(Trajectory(turn.time, recorded(turn.position), ["a"]), arm)

    assert (np.min(arm.sent), arm.sent[-1][0]) == pytest.approx((4 * np.pi, 6 * np.pi))


def test_a_joint_with_limits_is_never_wrapped():
    arm = FakeArm(position=4 * np.pi, limits=Limits(lower=-20, upper=20, velocity=3))

    play(reach(0.0, 2 * np.pi, seconds=6), arm)

    assert (np.min(arm.sent), arm.sent[-1][0]) == pytest.approx((0, 2 * np.pi))


@slowed
@pytest.mark.parametrize("seed", range(12))
def test_whatever_was_recorded_the_set_points_keep_to_the_limits_and_visit_its_extremes(seed):
    random = np.random.default_rng(seed)
    n_steps, rate = [2, 5, 40, 300][seed % 4], [100, 30, 500][seed % 3]
    time = np.cumsum(random.uniform(0.2, 1.8, n_steps)) * random.uniform(0.2, 3) / n_steps
    wave = np.sin(random.uniform(1, 6) * time) + random.normal(0, 3e-4, n_steps)
    step = 0.8 * (time > np.median(time))  # two values, like a switch, but this is a joint
    arm = FakeArm(("a", "b"), random.uniform(-2, 2, 2), rate=rate)

    done = play(Trajectory(time, np.column_stack([wave, step]), arm.joints), arm)

    played = np.array(arm.sent)[round(done.plan.lead_in * rate) :]
    assert (arm.peaks(rate) <= RATES).all()
    assert played.max(axis=0) == pytest.approx([wave.max(), 0.8], abs=0.01)
    assert played[-1] == pytest.approx([wave[-1], 0.8])


def test_noise_does_not_slow_a_recording():
    clean = reach(0.0, 1.0)
    noise = np.random.default_rng(0).normal(0, 1e-3, clean.position.shape)

    done = play(Trajectory(clean.time, clean.position + noise, ["a"]), FakeArm())

    assert done.plan.motion.duration - done.plan.lead_in < 2.3


def test_slowing_is_reported_and_further_limits_apply():
    arm = FakeArm()

    with pytest.warns(LfdWarning, match="slow the motion from 2.00 s"):
        play(reach(0.0, 1.0), arm, limits=Limits(velocity=0.2))

    assert arm.peaks()[0] <= 0.2


def test_a_skill_meets_its_via_points_and_is_bent_to_the_robots_limits():
    arm = FakeArm(("x0",), limits=Limits(**LIMITS | {"upper": 1.21}))
    via = [lfd.ViaPoint(time=2.0, position=[1.2])]

    done = play(lfd.fit(five_reaches()), arm, via=via, goal=[1.2], duration=4.0)

    assert arm.sent[round(100 * (done.plan.lead_in + 2))] == pytest.approx([1.2], abs=1e-6)
    assert np.max(arm.sent) <= 1.21


@pytest.mark.parametrize(
    ("motion", "options", "error", "message"),
    [
        (reach(0.0, 3.5), {}, InfeasibleError, "a reaches 3.5 at 2.000 s"),
        (reach(0.0, 1.0, channels=["b"]), {}, LfdError, "no joint b"),
        (reach(0.0, 1.0, channels=["x"]), {}, LfdError, "description"),
        (reach(0.0, 1.0), {"goal": [2]}, LfdError, "takes no goal"),
        (reach(0.0, 1.0), {"sped": 2}, LfdError, "no argument 'sped'"),
        (reach(0.0, 1.0), {"speed": 0}, LfdError, "speed"),
        (reach(0.0, 1.0), {"speed": 1e-9}, LfdError, "past the limit"),
        (reach(0.0, 1.0), {"record": "did.txt"}, LfdError, "Cannot record"),
        (reach(0.0, 1.0), {"video": "did.gif"}, LfdError, "Only the simulator"),
        ("motion.csv", {}, LfdError, "load_demos"),
    ],
)
def test_a_faulty_request_is_refused_before_anything_is_sent(motion, options, error, message):
    arm = FakeArm()

    with pytest.raises(error, match=message):
        play(motion, arm, **options)

    assert not arm.sent


def test_a_robot_without_a_velocity_limit_is_never_moved():
    with pytest.raises(LfdError, match="no velocity limit for a"):
        play(reach(0.0, 1.0), FakeArm(limits=Limits(lower=-3, upper=3)))


@pytest.mark.parametrize(("answer", "moves"), [("y", True), ("", False), ("no", False)])
def test_a_real_robot_moves_only_after_a_yes(answer, moves, monkeypatch):
    arm = FakeArm()
    monkeypatch.setattr("builtins.input", lambda prompt: answer)

    if moves:
        replay(reach(0.0, 1.0), arm)
    else:
        with pytest.raises(LfdError, match="not confirmed"):
            replay(reach(0.0, 1.0), arm)

    assert bool(arm.sent) == moves


def test_a_robot_that_was_moved_during_the_question_is_not_snapped_back():
    arm = FakeArm()

    def push(plan):
        arm.position = arm.position + 0.3
        return True

    with pytest.raises(LfdError, match=r"a has moved by 0\.300"):
        replay(reach(0.0, 1.0), arm, confirm=push)

    assert not arm.sent


def test_a_dry_run_asks_nothing_and_sends_nothing():
    arm = FakeArm()

    assert "Nothing was moved" in str(replay(reach(0.5, 1.0), arm, dry_run=True))
    assert (arm.sent, arm.n_stops) == ([], 0)


def test_a_lead_in_through_an_obstacle_is_refused():
    skill = lfd.fit([reach(0.0, [1.0, 0.5], channels=("a", "b"))])
    arm = FakeArm(("a", "b"), [-0.5, 0.0])

    with pytest.raises(InfeasibleError, match="would meet Sphere"):
        play(skill, arm, obstacles=[lfd.Sphere([-0.25, 0.0], 0.1)])
    assert not arm.sent


def test_a_skill_is_sent_exactly_as_it_is_planned():
    skill, arm = lfd.fit(five_reaches()), FakeArm(("x0",))
    expected = lfd.reproduce(skill, duration=3.0).position
    arm.position = expected[0]

    play(skill, arm, duration=3.0)

    np.testing.assert_allclose(arm.sent, expected, atol=1e-12)


def test_a_monotonic_clock_that_moves_in_coarse_steps_does_not_hurry_the_ticks(monkeypatch):
    arm = FakeArm(rate=500)
    del arm.clock
    monkeypatch.setattr(time, "sleep", arm.sleep)
    monkeypatch.setattr(time, "perf_counter", arm.monotonic)
    monkeypatch.setattr(time, "monotonic", lambda: arm.now // (1 / 64) / 64)

    play(reach(0.0, 1.0), arm)

    assert np.diff(arm.times) == pytest.approx(0.002)


def test_a_motion_of_the_gripper_alone_is_played():
    arm = FakeArm(("a", "grip"), [0.4, 0.0], grippers=["grip"])

    play(Trajectory([0.0, 0.5, 1.0], [0.0, 0.08, 0.08], ["grip"]), arm)

    assert arm.sent[-1] == pytest.approx([0.4, 0.08])


@pytest.fixture
def three_joints(tmp_path):
    """An arm that turns about z with its hand at a radius of 0.6 m, and a skill that does so."""
    (tmp_path / "arm.xml").write_text("""<mujoco><worldbody><body pos="0 0 .3"><joint name="a"/>
        <geom size=".02"/><body><joint name="b" axis="0 1 0"/><geom size=".02" pos=".15 0 0"/>
        <body pos=".3 0 0"><joint name="c" axis="0 1 0"/><geom size=".03" pos=".3 0 0"/>
        <site name="tool" pos=".3 0 0"/></body></body></body></worldbody></mujoco>""")
    arm = FakeArm(("a", "b", "c"), [-0.5, 0, 0], description=tmp_path / "arm.xml")
    return arm, lfd.fit([reach([-0.5, 0, 0], [0.5, 0, 0], 3.0, [*"abc"])])


def hand(postures):
    a, b, c = np.transpose(postures)
    out = 0.3 * (np.cos(b) + np.cos(b + c))
    return np.column_stack(
        [out * np.cos(a), out * np.sin(a), 0.3 - 0.3 * (np.sin(b) + np.sin(b + c))]
    )


@pytest.mark.filterwarnings("ignore:To clear the obstacles")
def test_an_obstacle_lies_in_the_world_also_for_an_arm_of_three_joints(three_joints):
    arm, skill = three_joints

    play(skill, arm, obstacles=iter([lfd.Sphere([0.6, 0, 0.28], 0.03)]))

    assert np.linalg.norm(hand(arm.sent) - [0.6, 0, 0.28], axis=1).min() > 0.06


def test_a_gripper_that_the_skill_lacks_counts_as_wide_as_it_stands(three_joints):
    path, skill = three_joints[0].description, three_joints[1]
    finger = '<body><joint name="finger" type="slide" axis="1 0 0" range="-.1 .1"/>'
    path.write_text(
        path.read_text().replace("<site", f'{finger}<geom size=".02" pos=".3 0 0"/></body><site')
    )
    arm = FakeArm((*"abc", "finger"), [-0.5, 0, 0, 0], description=path, grippers=["finger"])
    ball = lfd.Sphere([0.7 * np.cos(0.5), 0.7 * np.sin(0.5), 0.3], 0.02)
    play(skill, arm, obstacles=ball, dry_run=True)

    arm.position[3] = 0.09
    with pytest.raises(InfeasibleError, match=r"At the end.*would hit Sphere"):
        play(skill, arm, obstacles=ball, dry_run=True)


@pytest.mark.filterwarnings("ignore:The limits slow")
def test_a_joint_motion_keeps_a_limit_on_its_tool(three_joints):
    arm, skill = three_joints

    for source in (skill, lfd.reproduce(skill)):
        arm.sent = []
        play(source, arm, limits=Limits(velocity={"y": 0.1}))

        assert 0.09 < 100 * np.abs(np.diff(hand(arm.sent)[:, 1])).max() <= 0.1
