"""Repair, trimming and time warping together, beside dtaidistance's bare warping paths."""

import tracemalloc
from collections.abc import Iterator

import numpy as np
from dtaidistance import dtw_ndim

import lfd
from scripts.benchmarks.harness import ARM, LARGE, SMALL, Row, Size, best_times, compare, demos


def run() -> Iterator[Row]:
    """The ratio to the peer, and then how time and memory grow."""
    for size in (SMALL, ARM):
        yield beside_dtw(size)
    yield growth(LARGE, LARGE._replace(n_demos=20))
    many = Size("many short", 2000, 50, 3)
    yield growth(many, many._replace(n_demos=200))
    long = Size("10 minutes at 1 kHz", 5, 600_000, 7)
    yield growth(long, long._replace(n_steps=60_000), rate=1000.0)
    yield splitting()


def splitting() -> Row:
    """An hour of synthetic reaches at 100 Hz, against ten runs on six minutes."""
    (reach,) = demos(Size("", 1, 500, 7))
    there_and_back = np.vstack([reach.position, reach.position[[-1] * 100], reach.position[::-2]])
    whole, part = (
        lfd.Trajectory(np.arange(n) / 100, np.resize(there_and_back, (n, 7)))
        for n in (360_000, 36_000)
    )
    ours, small = best_times(lambda: lfd.split(whole), lambda: lfd.split(part))
    size = Size("an hour at 100 Hz", 1, len(whole), 7)
    return Row(
        "split",
        size,
        ours,
        "ourselves, 10 × a tenth",
        10 * small,
        None,
        f"{len(lfd.split(whole))} demos",
    )


def beside_dtw(size: Size) -> Row:
    """The peer finds one path a demo, to the first one, and does not resample."""
    recorded = demos(size)
    series = [np.array(demo.position) for demo in recorded]
    return compare(
        "align",
        size,
        lambda: lfd.align(recorded),
        "dtaidistance, one path a demo",
        lambda: [dtw_ndim.warping_path(series[0], other, use_c=True) for other in series],
    )


def growth(size: Size, tenth: Size, rate: float = 100.0) -> Row:
    """Against ten runs on a tenth of the data. A ratio near 1 or above is linear growth."""
    whole, part = (
        [lfd.Trajectory(np.arange(len(demo)) / rate, demo.position) for demo in demos(chosen)]
        for chosen in (size, tenth)
    )
    ours, small = best_times(lambda: lfd.align(whole), lambda: lfd.align(part))
    tracemalloc.start()
    lfd.align(whole)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    note = f"peak {peak / 1e6:.0f} MB for {sum(d.position.nbytes for d in whole) / 1e6:.0f} MB"
    return Row("align", size, ours, "ourselves, 10 × a tenth", 10 * small, None, note)
