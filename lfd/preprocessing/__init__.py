"""From raw recordings to demonstrations on a common phase."""

from lfd.preprocessing.alignment import Alignment, align, align_demos
from lfd.preprocessing.diagnostics import Health, health
from lfd.preprocessing.repairs import repair, repair_demos

__all__ = ["Alignment", "Health", "align", "align_demos", "health", "repair", "repair_demos"]
