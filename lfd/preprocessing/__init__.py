"""From raw recordings to demonstrations on a common phase."""

from lfd.preprocessing.alignment import Alignment, align, align_demos, unaligned_keypoints
from lfd.preprocessing.diagnostics import Health, find_keypoints, health
from lfd.preprocessing.repairs import repair, repair_demos
from lfd.preprocessing.retries import cut_retries
from lfd.preprocessing.splitting import find_repetitions, split

__all__ = [
    "Alignment",
    "Health",
    "align",
    "align_demos",
    "cut_retries",
    "find_keypoints",
    "find_repetitions",
    "health",
    "repair",
    "repair_demos",
    "split",
    "unaligned_keypoints",
]
