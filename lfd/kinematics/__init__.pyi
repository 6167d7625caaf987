from .solver import Kinematics as Kinematics
