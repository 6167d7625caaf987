"""The player: set-points tick by tick, with replanning and speed scaling."""

from lfd.control.approach import lead_in
from lfd.control.interpolator import SetPoint
from lfd.control.player import Player
from lfd.control.supervisor import Status

__all__ = ["Player", "SetPoint", "Status", "lead_in"]
