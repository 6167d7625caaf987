"""Each feature at ten times its usual size, beside itself at the usual size."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import lfd
from scripts.benchmarks.harness import SMALL, Row, compare, demos
from tests.cyclic import wipes
from tests.tasks import task

LINEAR = 1 / 15  # ten times the size may take 15 times as long


def picks(n_picks: int, n_demos: int = 5, seed: int = 0) -> list[lfd.Trajectory]:
    """Synthetic demos that each pick and place so many objects."""
    places = np.random.default_rng(0).uniform([0.2, -0.3, 0.02], [0.6, 0.4, 0.02], (2 * n_picks, 3))
    return task(places, seed, n_demos=n_demos)


def tenfold(operation: str, what: str, prepare: Callable[[int], Callable[[], object]]) -> Row:
    """``prepare`` gives the call to time, for a factor on the size."""
    return compare(operation, f"10 × the {what}", prepare(10), "the usual", prepare(1), LINEAR)


def run() -> Iterator[Row]:
    yield tenfold("`fit`, pick and place", "demos", lambda k: partial(lfd.fit, picks(1, 5 * k)))
    yield tenfold("`fit`, pick and place", "picks", lambda k: partial(lfd.fit, picks(k)))
    yield tenfold(
        '`fit(frames="grasps")`', "picks", lambda k: partial(lfd.fit, picks(k), frames="grasps")
    )
    skills = {k: lfd.fit(picks(k)) for k in (1, 10)}
    requests = {
        "a goal": {"goal": {"x": 0.1}},
        "a via-point": {"via": lfd.ViaPoint(phase=0.02, position={"z": 0.25})},
        "limits": {"limits": lfd.Limits(velocity=0.3, acceleration=1)},
    }
    for name, request in requests.items():
        yield tenfold(
            f"`reproduce` with {name}",
            "picks",
            lambda k, request=request: partial(lfd.reproduce, skills[k], **request),
        )
    yield tenfold("`sample`", "picks", lambda k: partial(lfd.sample, skills[k], 10))
    yield tenfold("a new `Player`", "picks", lambda k: partial(lfd.Player, skills[k]))
    yield tenfold(
        "`blend`",
        "picks",
        lambda k: partial(lfd.blend, [skills[k], lfd.fit(picks(k, seed=1))], [0.5, 0.5]),
    )
    yield tenfold("`chain`", "picks", lambda k: partial(lfd.chain, [skills[k]] * 2))
    yield tenfold(
        "`fit`, wiping",
        "cycles",
        lambda k: partial(lfd.fit, wipes(np.random.default_rng(0), range(3 * k, 8 * k, k))),
    )
    for method in lfd.primitives.BACKENDS:
        for field in ("n_demos", "n_steps", "n_channels"):
            yield tenfold(f"textbook {method}", field[2:], partial(textbook, method, field))


def textbook(method: str, field: str, factor: int) -> Callable[[], object]:
    size = SMALL._replace(**{field: factor * getattr(SMALL, field)})
    return partial(lfd.fit, demos(size), method, textbook=True)
