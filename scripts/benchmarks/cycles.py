"""Cycles beside a rhythmic DMP, and what more of them cost."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from pydmps import DMPs_rhythmic

import lfd
from lfd.preprocessing import repair_demos
from lfd.preprocessing.cycles import find_cycles
from scripts.benchmarks.harness import Row, compare
from tests.cyclic import stirs

PEER = "pydmps `DMPs_rhythmic`"
RATE = 100


def run() -> Iterator[Row]:
    """Both sides give the same number of samples. The peer is handed one clean lap."""
    skill = lfd.fit(stirs(np.random.default_rng(0)))
    lap = lfd.reproduce(skill, cycles=3, period=1.0).position[RATE : 2 * RATE]
    peer = DMPs_rhythmic(n_dmps=2, n_bfs=25, dt=2 * np.pi / RATE)
    peer.imitate_path(lap.T)
    thirty = partial(peer.rollout, timesteps=30 * RATE)
    requests = {
        "generate": {},
        "with a goal": {"goal": {"x": 0.6}},
        "with a via-point in each": {"via": lfd.ViaPoint(cycle="each", position={"y": 0.08})},
    }
    for name, request in requests.items():
        ours = partial(lfd.reproduce, skill, cycles=30, period=1.0, **request)
        yield compare(name, "30 cycles", ours, PEER, thirty, 5.0)
    for name, request in list(requests.items())[1:]:
        many = partial(lfd.reproduce, skill, cycles=300)
        yield compare(name, "300 cycles", partial(many, **request), "no request", many, None)

    player = lfd.Player(skill, cycles=math.inf)

    def seconds(step: object) -> None:
        for _ in range(2000):
            step()

    ours, theirs = partial(seconds, player.step), partial(seconds, peer.step)
    yield compare("endless `Player.step`", "2,000 steps", ours, PEER, theirs)
    letter = lfd.load_demos("demos_data/letter")
    search = partial(find_cycles, *repair_demos(letter))
    yield compare(
        "search where none is", "6 demos", search, "the whole fit", partial(lfd.fit, letter), None
    )
