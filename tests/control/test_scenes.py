import threading
import time
from functools import cached_property

import numpy as np
import pytest

import lfd
from lfd import Frame, LfdError, Limits, Player, Sphere, Trajectory, ViaPoint
from lfd.control.time_slicing import TimeSliced
from tests.control.plants import CUBE, HOME, UntidyCamera, World, held, picks_among_objects, run

RATES = np.array([0.8, 4.0, 80.0])
LIMITS = Limits(lower=-1, upper=1, velocity=RATES[0], acceleration=RATES[1], jerk=RATES[2])
FRAMES = {"cube": "cube_*", "tray": "tray_*", "home": "start"}
CURRENT = dict(zip("xyz", HOME + 0.05, strict=True))
with_and_without_limits = pytest.mark.parametrize("limits", [None, LIMITS], ids=["free", "limited"])


@pytest.fixture(scope="module")
def skill():
    return lfd.fit(picks_among_objects(), frames=FRAMES)


def play(skill, world, rate=50, lag=0.02, disturb=None, **options):
    player = Player(skill, frames=world.see(0.0), current=CURRENT, rate=rate, **options)
    played = run(player, lag=lag, world=world, disturb=disturb)
    assert (
        played.peaks(rate) <= (RATES * 1.0001 if options.get("limits") else [3, 60, np.inf])
    ).all()
    return player, played


def test_the_cube_is_followed_as_it_slides_on_every_backend(method):
    world = World(slide=(0.4, 1.3, [0.05, -0.1, 0]))

    player, played = play(lfd.fit(picks_among_objects(), method, frames=FRAMES), world)

    assert (player.status, world.n_grasps) == ("done", 1)
    assert world.miss < 0.005
    assert played.sent[0, :3] == pytest.approx(HOME + 0.05)
    assert played.arm[1] == pytest.approx(HOME + 0.05, abs=0.002)  # the start frame is here


@with_and_without_limits
@pytest.mark.parametrize("start", [0.8, 1.4])
def test_the_grasp_waits_for_a_cube_that_jumps(skill, limits, start):
    world = World(slide=(start, start + 0.01, [-0.1, 0.15, 0]))

    player, _ = play(skill, world, limits=limits)

    assert (player.status, world.n_grasps) == ("done", 1)
    assert world.miss < 0.005


def test_a_cube_that_is_grasped_off_centre_is_put_on_the_tray_all_the_same(skill):
    def slip(time, hand):
        if world.grip is not None:
            world.grip = np.array([0.015, -0.01, 0.0])

    world = World()
    play(skill, world, disturb=slip)

    assert world.miss < 0.004


@with_and_without_limits
@pytest.mark.parametrize(("n_slips", "status"), [(1, "done"), (2, "done"), (3, "failed")])
def test_a_missed_grasp_is_tried_again_twice_at_most(skill, limits, n_slips, status):
    world = World(n_slips=n_slips)

    player, played = play(skill, world, limits=limits)

    assert (player.status, world.n_grasps) == (status, min(n_slips + 1, 3))
    assert "retrying" in played.status
    assert world.miss < 0.005 if status == "done" else "3 tries" in player.reason


@pytest.mark.parametrize("seed", range(6))
def test_an_untidy_camera_never_breaks_a_limit_or_leads_into_an_obstacle(skill, seed):
    rng, ball = np.random.default_rng(seed), Sphere({"x": 0.38, "y": 0.2, "z": 0.22}, 0.06)
    world = World((0.2, 0.9, [*rng.uniform(-0.08, 0.08, 2), 0]), camera=UntidyCamera(rng))
    disturb = held(rng.uniform(1, 4), 0.5) if seed % 2 else None

    player, played = play(
        skill, world, [20, 50, 250, 30, 50, 100][seed], 0.02, disturb, limits=LIMITS, obstacles=ball
    )

    assert np.linalg.norm(played.sent[:, :3] - [0.38, 0.2, 0.22], axis=1).min() >= 0.06 - 1e-5
    assert (player.status, world.n_grasps) == ("done", 1)
    assert world.miss < 0.015


def test_one_wild_frame_changes_nothing(skill):
    def camera(time, scene):
        if 0.6 <= time < 0.9:  # and then it loses sight of everything
            return None
        return scene | ({"cube_x": 5.0, "tray_y": -3.0} if 0.5 <= time < 0.6 else {})

    assert np.array_equal(play(skill, World(camera=camera))[1].sent, play(skill, World())[1].sent)


def test_a_cube_that_slides_into_an_obstacle_ends_in_a_stop(skill):
    world, ball = (
        World(slide=(0.1, 0.2, [0.0, -0.2, 0])),
        Sphere({"x": 0.43, "y": -0.24, "z": 0.0}, 0.06),
    )

    player, played = play(skill, world, limits=LIMITS, obstacles=ball)

    assert (player.status, world.n_grasps) == ("failed", 0)
    assert "contains the grasp" in player.reason
    assert np.linalg.norm(played.sent[:, :3] - [0.43, -0.24, 0.0], axis=1).min() >= 0.06


def test_a_via_point_stays_while_the_objects_move(skill):
    world, place = World(slide=(0.1, 0.6, [0.05, -0.1, 0])), [0.3, 0.2, 0.35]
    via = ViaPoint(phase=0.55, position=dict(zip("xyz", place, strict=True)))

    played = play(skill, world, rate=200, via=via)[1]

    assert np.linalg.norm(played.sent[:, :3] - place, axis=1).min() < 0.003
    assert world.miss < 0.005


def test_after_the_end_it_holds_whatever_the_objects_do(skill):
    world = World()
    player, played = play(skill, world)

    for _ in range(50):
        point = player.step(frames={"tray": Frame([0.0, 0.0, 0.0])})

    assert np.array_equal(point.position, played.sent[-1])
    assert player.done


def test_a_faulty_scene_is_a_clear_error(skill):
    with pytest.raises(LfdError, match="Unknown frame 'cup'"):
        Player(skill).step(frames={"cup": Frame([0, 0, 0])})


def test_slow_work_runs_only_in_the_time_that_it_is_given():
    def work():
        for _ in range(300):
            done.append(Frame([0, 0, 0]))
        return "result"

    done = []
    job = TimeSliced(work)
    job.advance(1e-4)
    time.sleep(0.05)
    before = len(done)
    time.sleep(0.05)

    assert len(done) == before < 300
    while not job.advance(1e-3):
        pass
    assert job.future.result() == "result"


@pytest.mark.parametrize("lock", ["cached property", "collision queries"])
def test_slow_work_is_not_suspended_with_a_lock_that_the_loop_needs(lock):
    from lfd.kinematics.shapes import LOCK

    def work():
        begun.set()
        time.sleep(0.02)  # past its share of the tick
        return Frame([0, 0, 0])

    class Lazy:
        value = cached_property(lambda _: work())  # one lock for all instances, in Python 3.11

    def take_lock():
        if lock == "cached property":
            return Lazy().value
        with LOCK:
            return work()

    begun = threading.Event()
    job = TimeSliced(take_lock)
    while not begun.is_set():
        job.advance(1e-3)
    loop = threading.Thread(target=take_lock, daemon=True)
    loop.start()
    loop.join(3.0)

    assert not loop.is_alive()


def test_an_arm_that_is_pushed_away_under_a_noisy_camera_is_led_back(skill):
    world = World(camera=UntidyCamera(np.random.default_rng(0)))

    player, _ = play(skill, world, disturb=held(3.0, 5.0, [0.45, 0.0, 0.6]), limits=LIMITS)

    assert player.status == "done"
    assert world.miss < 0.015


def hiding_the_tray(seconds):
    return lambda time, scene: scene | ({"tray_x": np.nan} if time < seconds else {})


@pytest.mark.parametrize("rate", [20, 250])
def test_a_release_waits_for_a_tray_that_has_not_been_seen_yet(skill, rate):
    world = World(camera=hiding_the_tray(6.0))

    player, played = play(skill, world, rate)

    assert player.status == "done"
    assert played.flips()[-1] > 6.0 * rate
    assert world.miss < 0.005


def test_a_tray_that_is_never_seen_is_named_and_the_cube_is_kept(skill):
    player, played = play(skill, World(camera=hiding_the_tray(np.inf)), patience=1.0)

    assert (player.status, played.sent[-1, -1]) == ("failed", 1)
    assert "'tray' was not seen" in player.reason


def commanded(demo, lead=0.0):
    """With the set-points that a robot was sent, which ran ahead of it by a constant lead."""
    values = np.c_[demo.position, demo.position[:, :3] + lead]
    return Trajectory(demo.time, values, [*demo.channels, "sent_x", "sent_y", "sent_z"])


def test_a_second_try_makes_up_for_how_far_the_arm_was_off_in_the_first():
    skill = lfd.fit([*map(commanded, picks_among_objects())], frames=FRAMES, commands="sent_*")
    world = World()
    player = Player(skill, frames=world.see(0.0), current=CURRENT, rate=50)

    run(player, lag=0.02, world=world, sag=np.array([0.016, 0.016, 0]))

    assert (player.status, world.n_grasps) == ("done", 2)


def test_an_arm_that_ends_off_its_place_is_corrected_but_presses_no_harder():
    time, pressing = np.linspace(0, 1, 50), np.array([0, 0, -0.01])
    way = (time**2 * (3 - 2 * time))[:, None]
    cubes = np.random.default_rng(0).normal(CUBE, 0.05, (5, 3))
    demos = [
        commanded(Trajectory(time, HOME + way * (cube - HOME), [*"xyz"]), way * pressing)
        for cube in cubes
    ]
    skill = lfd.fit(demos, frames="ends", commands="sent_*")
    scene = {"start": Frame(HOME), "goal": Frame(CUBE)}
    player, off = Player(skill, frames=scene, current=HOME, rate=50), np.array([0.01, 0, 0.015])
    sent = HOME

    while not player.done:
        sent = player.step(sent + off, frames=scene).position

    assert sent == pytest.approx(CUBE + pressing - [0.01, 0, 0], abs=0.002)
