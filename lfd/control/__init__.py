"""The player: set-points tick by tick, with replanning and speed scaling."""

from lfd.control.approach import lead_in
from lfd.control.interpolator import SetPoint
from lfd.control.player import Player

__all__ = ["Player", "SetPoint", "lead_in"]
