"""The Player beside one step of the peer's DMP, and its recovery from pushes.

Single calls, and the peer, are timed in the process's CPU time, so that its being
descheduled does not count. The pushes are round the letters of ``helloworld``, in the folder that
``LFD_REAL_DATA`` names.
"""

import itertools
import os
import time
import timeit
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from movement_primitives.dmp import DMP
from scipy.spatial import KDTree

import lfd
from scripts.benchmarks.harness import ARM, Row, demos, positions
from tests.control.plants import World, held, picks_among_objects
from tests.control.plants import run as run_on_arm

PEER = "movement_primitives `DMP.step`"
LIMITS = {
    "no limits": None,
    "limits with room": lfd.Limits(lower=-4, upper=4, velocity=2, acceleration=10, jerk=1000),
    "limits that bind": lfd.Limits(lower=-4, upper=4, velocity=0.3, acceleration=0.5, jerk=10),
}


def peer_step() -> float:
    demo = positions(ARM)[0]
    dmp = DMP(7, execution_time=9.99, dt=0.001, n_weights_per_dim=20)
    dmp.imitate(np.arange(1000) / 100, demo)

    def steps() -> None:
        dmp.reset()
        state = demo[0], np.zeros(7)
        for _ in range(1000):
            state = dmp.step(*state)

    return min(timeit.repeat(steps, timer=time.process_time, number=1, repeat=15)) / 1000


def latencies(skill: lfd.MovementPrimitive, n_ticks: int) -> np.ndarray:
    """Seconds for each step of a motion so slow that it is under way throughout."""
    step, clock = lfd.Player(skill, duration=n_ticks / 1000).step, time.perf_counter
    stamps = np.empty(n_ticks + 1)
    stamps[0] = clock()
    for tick in range(1, n_ticks + 1):
        step()
        stamps[tick] = clock()
    return np.diff(stamps)


def replans(
    skill: lfd.MovementPrimitive,
    limits: lfd.Limits | None,
    phase: float,
    n_runs: int,
    n_replans: int,
) -> np.ndarray:
    """Seconds for a replan at every hundredth tick, to a point a few percent of the range off.

    At phase 1 that point is the goal, and before it a via-point.
    """
    rng, point, times = np.random.default_rng(0), skill.predict(phase).mean[0], []
    for _ in range(n_runs):
        player = lfd.Player(skill, limits=limits)
        for _ in range(n_replans):
            for _ in range(100):
                player.step()
            moved = point + rng.normal(0, 0.02, 7)
            via = None if phase == 1 else lfd.ViaPoint(phase=phase, position=moved)
            start = time.process_time()
            player.replan(via, goal=None if via else moved)
            times.append(time.process_time() - start)
    return np.array(times)


def pauses(skill: lfd.MovementPrimitive, limits: lfd.Limits | None) -> np.ndarray:
    """Seconds for each change of speed between 0 and 1, and for each of the 100 ticks after it."""
    rng, times = np.random.default_rng(0), []
    for _ in range(10):
        player = lfd.Player(skill, limits=limits)
        for change in range(16):
            for tick in range(rng.integers(500, 700)):
                start = time.process_time()
                player.step() if tick else setattr(player, "speed", 1 - change % 2)
                times += [time.process_time() - start] * (tick <= 100)
    return np.array(times)


def following(skill: lfd.MovementPrimitive, **request: object) -> np.ndarray:
    """Seconds for each step of a pick and place, in a scene that differs at every tick."""
    rng, times = np.random.default_rng(0), []
    for _ in range(5):
        world = World(slide=(0.2, 1.0, [*rng.uniform(-0.05, 0.05, 2), 0]))
        player = lfd.Player(skill, frames=world.see(0), **request)
        point = player.step()
        while not player.done:
            measured = dict(zip(player.channels, point.position.tolist(), strict=True))
            places = {"cube": world.cube, "tray": world.tray}
            scene = {name: lfd.Frame(rng.normal(place, 1e-3)) for name, place in places.items()}
            start = time.process_time()
            point = player.step(measured, frames=scene)
            times.append(time.process_time() - start)
            world.act(point.time, point.position[:3], point["gripper"])
        if player.status != "done":
            raise RuntimeError(player.reason)
    return np.array(times)


def pushes(folder: Path, n_pushes: int) -> tuple[int, float]:
    """How many runs rejoin and finish, and how far from any set-point a letter's worst point is."""
    rng, n_finished, worst = np.random.default_rng(0), 0, 0.0
    files = sorted(folder.glob("*.npy"))
    for index, file in enumerate(files):
        skill = lfd.fit(lfd.load_demos(file, rate=200))
        letter = lfd.reproduce(skill, rate=1000).position
        size, centre = np.ptp(letter, axis=0).max(), letter.mean(axis=0)
        limits = lfd.Limits(velocity=2 * size, acceleration=20 * size)
        for push in range(index, n_pushes, len(files)):
            player = lfd.Player(skill, rate=50, limits=limits if push % 2 else None)
            place = centre + size * rng.uniform(-2, 2, 2)
            disturb = held(rng.uniform(0.02, 0.98) * skill.duration, rng.uniform(0.05, 2), place)
            played = run_on_arm(player, skill.channels, rng.uniform(0, 0.1), disturb, seconds=120)
            # No part of the letter is skipped.
            worst = max(worst, KDTree(played.sent).query(letter)[0].max() / size)
            arrived = np.abs(played.arm[-1] - letter[-1]).max() < 0.02 * size
            n_finished += player.status == "done" and arrived
    return n_finished, worst


def growth(skill: lfd.MovementPrimitive) -> int:
    """Bytes gained over the second half of 200,000 ticks, with a new goal at every hundredth."""
    player, goal, used = lfd.Player(skill, duration=150.0), skill.predict(1.0).mean[0], []
    tracemalloc.start()
    for _, tick in itertools.product(range(2), range(1, 100_001)):
        if tick % 100 == 0:
            player.replan(goal=goal + 0.01 * np.sin(tick))
        player.step()
        if tick == 100_000:
            used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    return used[1] - used[0]


def run() -> Iterator[Row]:
    skill, theirs = lfd.fit(demos(ARM)), peer_step()
    ticks = latencies(skill, 1_000_000)
    tail = "99.9%: {:.0f} µs, 99.99%: {:.0f} µs, worst: {:.0f} µs".format(
        *1e6 * np.percentile(ticks, [99.9, 99.99, 100])
    )
    note = f"{tail}; memory grows by {growth(skill)} bytes in 100,000 ticks"
    yield Row("`step`, mean of a million", "7 joints", ticks.mean(), PEER, theirs, 4, note)
    for name, limits in LIMITS.items():
        median, worst = np.percentile(replans(skill, limits, 1.0, 30, 100), [50, 99.9])
        yield Row(f"`replan`, median, {name}", "7 joints", median, f"20 × {PEER}", 20 * theirs, 1)
        yield Row(f"`replan`, 99.9%, {name}", "7 joints", worst, f"40 × {PEER}", 40 * theirs, 1)
        tail = np.percentile(replans(skill, limits, 0.7, 25, 40), 99.9)
        yield Row(f"`replan` via, 99.9%, {name}", "7 joints", tail, f"40 × {PEER}", 40 * theirs, 1)
        tail = np.percentile(pauses(skill, limits), 99.9)
        yield Row(f"braking, 99.9%, {name}", "7 joints", tail, f"40 × {PEER}", 40 * theirs, 1)
    task = lfd.fit(picks_among_objects(), frames={"cube": "cube_*", "tray": "tray_*"})
    limits = lfd.Limits(lower=-1, upper=1, velocity=0.8, acceleration=4, jerk=80)
    ball = lfd.Sphere({"x": 0.38, "y": 0.2, "z": 0.22}, 0.06)
    for name, request in {
        "free": {},
        "limits and an obstacle": {"limits": limits, "obstacles": ball},
    }.items():
        median, tail = np.percentile(following(task, **request), [50, 99.9])
        yield Row(
            f"`step` in a scene, median, {name}", "2 frames", median, f"5 × {PEER}", 5 * theirs, 1
        )
        yield Row(
            f"`step` in a scene, 99.9%, {name}", "2 frames", tail, f"40 × {PEER}", 40 * theirs, 1
        )
    if root := os.environ.get("LFD_REAL_DATA"):
        start = time.perf_counter()
        n_finished, worst = pushes(Path(root, "helloworld"), 1000)
        note = f"{n_finished} rejoin and finish; set-points pass within {worst:.1%} of every point"
        seconds = (time.perf_counter() - start) / 1000
        yield Row(
            "1,000 pushes, a run",
            "helloworld",
            seconds,
            "none",
            seconds,
            None,
            note,
            n_finished == 1000,
        )
