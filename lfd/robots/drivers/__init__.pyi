from .franka import Franka as Franka
from .lerobot_arm import LeRobotArm as LeRobotArm
from .ros2 import Ros2Arm as Ros2Arm
