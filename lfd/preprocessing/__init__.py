"""From raw recordings to demonstrations on a common phase."""

from lfd.preprocessing.diagnostics import Health, health
from lfd.preprocessing.preparation import align, aligned, repair, repaired

__all__ = ["Health", "align", "aligned", "health", "repair", "repaired"]
