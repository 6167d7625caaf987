from lerobot.teleoperators import TeleoperatorConfig


class So101Config(TeleoperatorConfig):
    type = "so101_leader"
