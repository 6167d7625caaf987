"""What the name of a column or dataset says about its job."""

import re
from functools import lru_cache

from lfd.loaders.signals import StatedRate
from lfd.motion import channel_names

_SPELLINGS = {
    1 / 60: "min minute minutes",
    1.0: "s sec secs second seconds",
    1e3: "ms msec msecs milli millis millisec millisecond milliseconds",
    1e6: "us µs μs usec usecs micros microsec microsecond microseconds",
    1e9: "ns nsec nsecs nanos nanosec nanosecs nanosecond nanoseconds",
}
_TICKS = {word: ticks for ticks, spellings in _SPELLINGS.items() for word in spellings.split()}
_DEMO = (
    "demo|demonstration|episode|ep|take|trial|run|traj|trajectory|rollout|recording|rep|repetition"
)
_NUMBER = "id|index|idx|no|nr|num|number"
_TIME = "time|times|timestamp|timestamps|stamp|stamps|datetime|elapsed|zeit|temps|tiempo"

DEMO_LABEL = re.compile(rf"({_DEMO})( ?({_NUMBER}|name))?")
DEMO_GROUP = re.compile(rf"(({_DEMO}) )?\d+")
COUNTER = re.compile(
    rf"(frame|sub frame|seq|sequence|step|time ?step|sample|row|tick|task|packet|loop|cycle)"
    rf"( ?({_NUMBER}|count|counter))?|count|counter|{_NUMBER}|i|k|n|unnamed \d+|"
)
RATE = re.compile(r"((sampl(e|ing)|frame|control) ?)?(rate|freq|frequency)( hz)?|fps|fs|hz")
PERIOD = re.compile(r"(dt|delta t(ime)?|time ?step|sampl(e|ing) (time|period))( \w?s| sec\w*)?")
NAME_LIST = re.compile(r"((joint|channel|column) )?names|name|columns|channels")
IMAGE = re.compile("image|img|depth|rgb|video", re.IGNORECASE)
POSITION = re.compile(r"(joint )?(pos|positions?|angles?)|q|qpos")
DERIVED = re.compile(
    r"(\w+ )*(q?vel|q?acc|accel|velocit(y|ies)|accelerations?|efforts?|torques?|tau|qdd?|d?dq)"
)
_CLOCKS = [
    re.compile(rf"({_TIME})( stamp| data| from start)?"),
    re.compile(r"t|ts"),
    re.compile(rf"(\w+ )*({_TIME}|epoch|unix|utc)( \w+)*|date"),
]
GUESSED_CLOCK = len(_CLOCKS) - 1


@lru_cache(maxsize=4096)
def words(path: str) -> str:
    """The last part of a path, as lower-case words: ``obs/jointPos_2`` gives ``joint pos 2``."""
    return channel_names.words(re.split(r"[/.](?=[^\W\d])(?!s$|[^(\[]*[)\]])", path[-200:])[-1])


def ticks_a_second(name: str) -> float | None:
    """The unit of time that a name or a unit row states, if any."""
    return next((_TICKS[word] for word in words(name).split()[::-1] if word in _TICKS), None)


@lru_cache(maxsize=4096)
def clock_rank(path: str) -> int | None:
    """How surely a name means time stamps: 0 is surest, and ``None`` is not at all."""
    name = words(path)
    bare = " ".join(word for word in name.split() if word not in (*_TICKS, "in", "tv"))
    if not bare:
        return 1 if len(name) > 1 and not name.startswith("min") else None
    if PERIOD.fullmatch(name):
        return None
    return next((rank for rank, clock in enumerate(_CLOCKS) if clock.fullmatch(bare)), None)


def stated_rate(name: str, value: float) -> StatedRate | None:
    """From a single value such as ``fps`` or ``dt``."""
    if not 0 < value < 1e12:
        return None
    if RATE.fullmatch(words(name)):
        return StatedRate(float(value))
    is_period = PERIOD.fullmatch(words(name)) or name.rpartition("/")[2] == "Ts"
    return StatedRate((ticks_a_second(name) or 1.0) / float(value), True) if is_period else None


def is_clock(path: str) -> bool:
    """Whether a name alone is enough to tell that it means time stamps."""
    return clock_rank(path) not in (None, GUESSED_CLOCK)


@lru_cache(maxsize=4096)
def is_bookkeeping(path: str) -> bool:
    """Whether a name suggests time, a rate, a counter or a demo's label rather than a signal."""
    roles = (COUNTER, DEMO_LABEL, RATE, PERIOD)
    return clock_rank(path) is not None or any(role.fullmatch(words(path)) for role in roles)


def natural_order(name: object) -> list[tuple[int, int, str]]:
    """The sort key that puts ``demo_2`` before ``demo_10``."""
    parts = re.split(r"([0-9]{1,30})", str(name).lower())
    return [(1, int(part), "") if odd % 2 else (0, 0, part) for odd, part in enumerate(parts)]
