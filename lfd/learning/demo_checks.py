"""What ``fit`` checks in the demos and in its result, and the warnings that it gives."""

from collections.abc import Sequence
from statistics import median

from lfd.errors import Option, listed, warn
from lfd.motion import Demonstrations, Layout, find_layout
from lfd.preprocessing.paths import Paths
from lfd.preprocessing.screening import find_fallback
from lfd.preprocessing.splitting import find_long_take

KEEP_ALL = Option("keep_all", True)
_LONG_REST = 1.5  # seconds; reaching for the stop button takes less


def drop_derivatives(demos: Demonstrations, layout: Layout) -> tuple[Demonstrations, Layout]:
    """A velocity that is learned as a position is wrong at any other duration or goal."""
    names = [layout.names[column] for column in layout.derivatives]
    if not names:
        return demos, layout
    warn(
        f"{listed(names)}: derivatives of other channels are left out, as a motion has its own. ",
        "To learn one as it is, give ",
        Option("kinds", {names[0]: "plain"}),
        ".",
    )
    kept = [name for name in layout.names if name not in names]
    demos = Demonstrations(demo.with_kinds(layout.kinds).select(kept) for demo in demos)
    return demos, find_layout(demos)


def report_long_take(paths: Paths, learned: str) -> None:
    """Warn if a demo looks like several."""
    if found := find_long_take(paths):
        index, n_repetitions = found
        warn(
            f"{paths.demos.name(index)} looks like {n_repetitions} demos in one take, and is "
            f"learned as {learned}. To cut it into them, use ",
            Option("split", True, python="lfd.split(demos)"),
            ".",
        )


def check_mean(route: Paths, members: Sequence[int], insisted: bool) -> int | None:
    """The demo to learn from alone, if the mean of a route resembles none of its demos."""
    row = find_fallback(route)
    if row is None:
        return None
    problem = f"The mean of demos {listed(members)} resembles none of them"
    if insisted:
        warn(f"{problem}. Look at a plot of the skill before you run it.")
        return None
    name = route.demos[row].source or f"demo {members[row]}"
    warn(
        f"{problem}, so only the most typical one, {name}, is learned. If they show different "
        "routes, give their number with ",
        Option("modes"),
        "; to average them even so, give ",
        KEEP_ALL,
        ".",
    )
    return members[row]


def report_final_rest(rests: Sequence[float]) -> None:
    """Warn if every demo lost a long rest at its end. It may be meant, as when glue has to set."""
    if rests and min(rests) > _LONG_REST:
        warn(
            f"Every demo rests at its end; {median(rests):.1f} s of that are trimmed. To keep the "
            "rest, give ",
            Option("align", False),
            ".",
        )
