"""What a motion must meet: via-points, limits and obstacles."""

from lfd.constraints.limits import Limits
from lfd.constraints.obstacles import Box, Carried, Cylinder, Sphere
from lfd.constraints.via_points import ViaPoint

__all__ = ["Box", "Carried", "Cylinder", "Limits", "Sphere", "ViaPoint"]
