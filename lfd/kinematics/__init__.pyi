from .scene import Scene as Scene
from .solver import Kinematics as Kinematics
