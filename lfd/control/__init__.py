"""The player: set-points tick by tick, with replanning and speed scaling."""

from lfd.control.lead_in_motion import lead_in
from lfd.control.player import Player, SetPoint

__all__ = ["Player", "SetPoint", "lead_in"]
