"""Condition, optimise, retime and compose."""

from lfd.constraints.limit_checks import check_limits
from lfd.reproduction.blending import blend
from lfd.reproduction.chaining import chain
from lfd.reproduction.conditioning import locate
from lfd.reproduction.generate import condition, reproduce, sample
from lfd.reproduction.impedance import stiffness
from lfd.reproduction.placing import place
from lfd.reproduction.retiming.slowing import slow_down

__all__ = [
    "blend",
    "chain",
    "check_limits",
    "condition",
    "locate",
    "place",
    "reproduce",
    "sample",
    "slow_down",
    "stiffness",
]
