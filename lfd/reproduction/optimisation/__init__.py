"""Position limits and obstacles change the path."""

from lfd.reproduction.optimisation.path_search import bend

__all__ = ["bend"]
