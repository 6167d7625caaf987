"""Derivative limits change the time law."""

from lfd.reproduction.retiming.time_law_search import Retiming

__all__ = ["Retiming"]
