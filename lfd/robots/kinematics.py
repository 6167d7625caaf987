"""``Kinematics`` under its public name. A lazy package can only export from its own modules."""

from lfd.kinematics.solver import Kinematics

__all__ = ["Kinematics"]
