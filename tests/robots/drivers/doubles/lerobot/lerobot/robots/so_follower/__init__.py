from lerobot.robots import RobotConfig


class So101Config(RobotConfig):
    type = "so101_follower"
