"""Synthetic demos of a pick and place, and simple arms to play them on."""

from typing import NamedTuple

import numpy as np

from lfd import Trajectory
from tests.synthetic import minimum_jerk

CUBE, TRAY, HOME = np.array([[0.4, 0.0, 0.02], [0.4, 0.4, 0.02], [0.0, 0.0, 0.3]])
UP = np.array([0.0, 0.0, 0.18])


def pick_and_place(rng, cube=CUBE, tray=TRAY, retreat=True):
    """Time, the hand, and the gripper, which closes on the cube and opens over the tray."""
    points = [
        HOME + rng.normal(0, 0.01, 3),
        cube + UP,
        cube,
        cube,
        cube + UP,
        tray + UP,
        tray,
        tray,
    ]
    points = np.array(points + [tray + UP] * retreat)
    seconds = rng.uniform(0.6, 0.8, len(points) - 1)
    edges = np.append(0, np.cumsum(seconds))
    time = np.arange(0, edges[-1], 0.01)
    shares = minimum_jerk(((time[:, None] - edges[:-1]) / seconds).clip(0, 1))
    hand = points[0] + shares @ np.diff(points, axis=0) + rng.normal(0, 1e-4, (len(time), 3))
    return time, hand, (time > edges[2:4].mean()) & (time < edges[6:8].mean())


def picks(retreat=True):
    rng = np.random.default_rng(0)
    takes = (pick_and_place(rng, *rng.normal([CUBE, TRAY], 1e-3), retreat) for _ in range(5))
    return [Trajectory(t, np.c_[hand, grip], [*"xyz", "gripper"]) for t, hand, grip in takes]


class Run(NamedTuple):
    """For each tick: the set-point, where the arm then was, and the player's status."""

    sent: np.ndarray
    arm: np.ndarray
    status: list

    def peaks(self, rate):
        """The largest velocity, acceleration and jerk that the arm was sent."""
        sent = np.pad(self.sent[:, : self.arm.shape[1]], [(3, 3), (0, 0)], mode="edge")
        return np.array([np.abs(np.diff(sent, n, axis=0)).max() * rate**n for n in (1, 2, 3)])

    def flips(self):
        """The ticks at which the gripper changes."""
        return np.flatnonzero(np.diff(self.sent[:, -1])) + 1


def run(player, names="xyz", lag=0.0, disturb=None, world=None, seconds=40, sag=0.0):
    """Play on an arm with a first-order lag, which ``disturb(time, arm)`` may put elsewhere."""
    sent, arms, status, arm = [], [], [], None
    while not player.done:
        measured = None if arm is None else dict(zip(names, arm, strict=True))
        point = player.step(measured, frames=world and world.see(len(sent) / player.rate))
        wanted = np.array([point[name] for name in names]) + sag
        before = wanted if arm is None else arm
        arm = wanted + (before - wanted) * (np.exp(-1 / player.rate / lag) if lag else 0.0)
        if disturb and (forced := disturb(point.time, before)) is not None:
            arm = forced
        if world:
            world.act(point.time, arm, point["gripper"])
        sent.append(point.position), arms.append(arm), status.append(player.status)
        assert point.time < seconds, status[-1]
    return Run(np.array(sent), np.array(arms), status)


def held(start, seconds, place=None):
    """Keeps the arm where it is, or at a place, for a while."""
    return lambda time, arm: (
        (arm if place is None else np.array(place)) if start <= time < start + seconds else None
    )


def picks_among_objects():
    """With the positions of the cube and the tray, which stand elsewhere in each demo."""
    rng, demos = np.random.default_rng(1), []
    for _ in range(5):
        cube, tray = rng.normal([CUBE, TRAY], [0.06, 0.06, 0.0])
        time, hand, grip = pick_and_place(rng, cube, tray)
        poses = np.where(grip[:, None], hand, np.where(grip.cumsum()[:, None], tray, cube))
        names = [*"xyz", "gripper", *(f"{name}_{a}" for name in ("cube", "tray") for a in "xyz")]
        demos.append(Trajectory(time, np.c_[hand, grip, poses, tray + 0 * hand], names))
    return demos


class World:
    """A cube that comes along if the gripper closes within 2 cm of it, and a tray.

    Args:
        slide: The start, the end and the shift of a slide of the cube.
        n_slips: How many grasps fail all the same.
        camera: Turns the time and the true scene into what is seen.
    """

    def __init__(self, slide=(0, 1, 0), n_slips=0, camera=lambda time, scene: scene):
        self.cube, self.tray = CUBE + np.array([0.03, -0.04, 0]), TRAY + np.array([-0.05, 0.03, 0])
        self.slide, self.n_slips, self.camera = slide, n_slips, camera
        self.grip, self.closed, self.n_grasps, self.time = None, False, 0, 0.0

    def see(self, time):
        places = {"cube": self.cube, "tray": self.tray}
        scene = {f"{n}_{a}": v for n, p in places.items() for a, v in zip("xyz", p, strict=True)}
        return self.camera(time, scene)

    def act(self, time, hand, gripper):
        start, end, shift = self.slide
        shares = np.interp([self.time, time], [start, end], [0, 1])
        self.cube, self.time = self.cube + (shares[1] - shares[0]) * np.array(shift), time
        if gripper and not self.closed:
            self.n_grasps += 1
            if np.linalg.norm(self.cube - hand) < 0.02 and self.n_grasps > self.n_slips:
                self.grip = self.cube - hand
        self.closed, self.grip = gripper, self.grip if gripper else None
        if self.grip is not None:
            self.cube = hand + self.grip

    @property
    def miss(self):
        """How far the cube is from the tray."""
        return np.linalg.norm(self.cube - self.tray)


class UntidyCamera:
    """Noisy, late, at 10 Hz, and now and then missing, NaN, or wild for one frame."""

    def __init__(self, rng, noise=0.002):
        self.rng, self.noise, self.latency = rng, noise, rng.uniform(0, 0.15)
        self.history, self.frame, self.seen = [], -1, None

    def __call__(self, time, scene):
        self.history.append((time, scene))
        while len(self.history) > 1 and self.history[1][0] <= time - self.latency:
            self.history.pop(0)
        if int(10 * time) != self.frame:
            self.frame, luck, old = int(10 * time), self.rng.random(), self.history[0][1]
            wild = self.frame % 7 == 3 and luck < 0.7
            errors = self.rng.normal(0, 1.0 if wild else self.noise, len(old))
            errors[0] = np.nan if luck > 0.95 and time else errors[0]
            self.seen = dict(zip(old, np.array([*old.values()]) + errors, strict=True))
            self.seen = None if 0.9 < luck < 0.95 and time else self.seen
        return self.seen
